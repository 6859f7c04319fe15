"""The score of a prefix, and when two prefixes count as one.

Prefixes are *merged*, by adding their paths, if they are the same text. They are *recombined*, by keeping the
better, if the rest of the utterance would add the same score to both. Both tests compare 64-bit keys.
"""

import math

import numpy as np

from ctcfusion.jit import Array, compiled, float32, inline, u8
from ctcfusion.jit.arithmetic import home_slot, larger, mix, rough_log
from ctcfusion.search.fusion import word_look_ahead
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.memo import Memo, unknown_word_key
from ctcfusion.search.objective import add_paths
from ctcfusion.search.state import Candidates, KeyTable, Prefix, Search
from ctcfusion.search.trie import OUTSIDE, prefetch_children
from ctcfusion.search.unknown_words import is_spelled

_LONG_WORD = 64  # letters; well past where each further one costs an unknown word the same
SLOTS_PER_PREFIX = 4
SMALLEST_TABLE = 1024  # slots; so sparse that a probe rarely collides, and still within the first-level cache


@inline
def mass(config: SearchConfig, prefix: Prefix) -> float:
    return add_paths(config.objective, prefix.blank, prefix.emitting)


@inline
def exact_score(config: SearchConfig, prefix: Prefix) -> float:
    return math.log(mass(config, prefix)) + prefix.base


@inline
def expected_score(config: SearchConfig, prefix: Prefix) -> float:
    """Return the score with the word's look-ahead. Once the text is finished, the look-ahead is zero."""
    return exact_score(config, prefix) + (np.float64(prefix.look_ahead) - prefix.credit)


@inline
def _mix_position(key: u8, prefix: Prefix) -> u8:
    """Hash where the prefix stands, in CTC's own automaton and in every automaton that follows the text.

    This is the one list of what its future depends on, apart from the language model.
    """
    key = mix(key, (prefix.node << 32) + prefix.hot_state)
    key = mix(key, (prefix.last << 32) + (prefix.listed_letters << 16) + (prefix.marks << 8) + prefix.flags)
    return mix(key, (prefix.pattern_state << 32) + prefix.word_state)


@inline
def merge_key(tables: Tables, memo: Memo, prefix: Prefix) -> u8:
    key = _mix_position(prefix.text, prefix)
    # A token-level model tells the segmentations of one text apart, until the sentence has ended.
    if tables.scores_tokens and prefix.last <= tables.closing_label:
        key = mix(key, memo.rows[prefix.lm_state].state)
    return key


@inline
def recombination_key(search: Search, prefix: Prefix) -> u8:
    """Return a key that is equal for prefixes to which the rest of the utterance would add the same score."""
    tables = search.tables
    key = _mix_position(search.memo.rows[prefix.lm_state].state, prefix)
    if prefix.node == OUTSIDE and tables.scores_words:
        spelling = prefix.text if search.config.spells and is_spelled(prefix) else unknown_word_key(tables, prefix.text)
        key = mix(mix(key, min(prefix.letters, _LONG_WORD)), spelling)
    return key


@inline
def empty_slots(key_table: KeyTable, count: int) -> None:
    """Make room for `count` prefixes, in no more of the table than they need."""
    key_table.epoch += len(key_table.slots)
    size = SMALLEST_TABLE
    while size < SLOTS_PER_PREFIX * count:
        size *= 2
    key_table.mask = size - 1


@inline
def claim_slot(key_table: KeyTable, prefixes: Array[Prefix], index: int) -> int:
    """Return the earlier prefix that has the key of this one. If there is none, enter this one and return it."""
    key = prefixes[index].key
    slot = home_slot(key, key_table.mask)
    while key_table.slots[slot] >= key_table.epoch:
        other = key_table.slots[slot] - key_table.epoch
        if prefixes[other].key == key:
            return other
        slot = (slot + 1) & key_table.mask
    key_table.slots[slot] = key_table.epoch + index
    return index


# --- An extended prefix becomes a candidate for the next beam, and candidates for one text are merged.

_ROUNDING = 1e-9  # by which the same scores differ when they have been added up in another order


@inline
def offer(search: Search, prefix: Prefix) -> None:
    """Rank the prefix in the first free place among the candidates, and count it if it is good enough."""
    look_ahead = float32(word_look_ahead(search, prefix) + prefix.credit)
    rank = rough_log(prefix.emitting) + prefix.base + look_ahead
    prefix.look_ahead = look_ahead
    prefix.rank = rank
    prefix.key = merge_key(search.tables, search.memo, prefix)
    prefetch_children(search.tables.trie, prefix.node)
    search.candidates.count += rank >= search.candidates.cutoff
    search.candidates.best = larger(search.candidates.best, rank - prefix.credit)


@inline
def _rebase(prefix: Prefix, base: float) -> None:
    factor = math.exp(prefix.base - base)
    prefix.blank *= factor
    prefix.emitting *= factor
    prefix.base = base


@compiled
def _share_base(a: Prefix, b: Prefix) -> None:
    """Bring two candidates for one text to the same base.

    They differ only if one has been rescaled, or a token-level model scored two segmentations differently.
    """
    base = max(a.base, b.base)
    _rebase(a, base)
    _rebase(b, base)


@inline
def _absorb(config: SearchConfig, candidates: Candidates, earlier: int, later: int) -> None:
    """Add the paths of an extension to an earlier candidate for its text. The likelier lends its labels."""
    kept = candidates.prefixes[earlier]
    other = candidates.prefixes[later]
    if abs(kept.base - other.base) > _ROUNDING:
        _share_base(kept, other)
    blank = kept.blank
    emitting = add_paths(config.objective, kept.emitting, other.emitting)
    if other.emitting > kept.blank + kept.emitting:
        candidates.prefixes[earlier] = other
    kept.blank = blank
    kept.emitting = emitting
    kept.rank = rough_log(mass(config, kept)) + kept.base + kept.look_ahead
    other.rank = np.nan  # which no cutoff lets through


@inline
def merge(search: Search) -> None:
    empty_slots(search.key_table, search.candidates.count)
    for index in range(search.candidates.count):
        first = claim_slot(search.key_table, search.candidates.prefixes, index)
        if first != index:
            _absorb(search.config, search.candidates, first, index)
