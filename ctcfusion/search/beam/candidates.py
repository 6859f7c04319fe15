"""The candidates of one frame: how an extended prefix becomes one, and how those for the same text are merged."""

import math

import numpy as np

from ctcfusion.jit import compiled, float32, inline
from ctcfusion.search.arithmetic import larger, rough_log
from ctcfusion.search.beam.fusion import word_look_ahead
from ctcfusion.search.beam.prefixes import claim_slot, empty_slots, mass, merge_key
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.objective import add_paths
from ctcfusion.search.trie import prefetch_children

_KEEP_LINK_FACTOR = 8.0
"""How much likelier a new path to the same labels must be to replace the old link, which holds the rivals so far."""
_ROUNDING = 1e-9  # by which the same scores differ when they have been added up in another order


@inline
def offer(search: Search, prefix: Prefix) -> None:
    """Rank the prefix in the first free place among the candidates, and count it if it is good enough."""
    look_ahead = float32(word_look_ahead(search, prefix) + prefix.credit)
    rank = rough_log(prefix.emitting) + prefix.base + look_ahead
    prefix.look_ahead = look_ahead
    prefix.rank = rank
    prefix.key = merge_key(search, prefix)
    prefetch_children(search.tables.trie, prefix.node)
    search.count += rank >= search.cutoff
    search.best = larger(search.best, rank - prefix.credit)


@inline
def _rebase(prefix: Prefix, base: float) -> None:
    factor = math.exp(prefix.base - base)
    prefix.blank *= factor
    prefix.emitting *= factor
    prefix.base = base


@compiled
def _share_base(a: Prefix, b: Prefix) -> None:
    """Rare: one has been rescaled, or a token-level model scored two segmentations differently."""
    base = max(a.base, b.base)
    _rebase(a, base)
    _rebase(b, base)


@inline
def _absorb(search: Search, earlier: int, later: int) -> None:
    """Add the paths of an extension to an earlier candidate for its text. The likelier lends its labels."""
    kept = search.candidates[earlier]
    other = search.candidates[later]
    if abs(kept.base - other.base) > _ROUNDING:
        _share_base(kept, other)
    blank = kept.blank
    emitting = add_paths(search.config.objective, kept.emitting, other.emitting)
    has_same_labels = (kept.tail == other.tail) & (not kept.is_new)
    factor = _KEEP_LINK_FACTOR if has_same_labels else 1.0
    if other.emitting > (kept.blank + kept.emitting) * factor:
        search.candidates[earlier] = other
    kept.blank = blank
    kept.emitting = emitting
    kept.rank = rough_log(mass(search, kept)) + kept.base + kept.look_ahead
    other.rank = np.nan  # which no cutoff lets through


@inline
def merge(search: Search) -> None:
    empty_slots(search, search.count)
    for index in range(search.count):
        first = claim_slot(search, search.candidates, index)
        if first != index:
            _absorb(search, first, index)
