"""The prefixes that pruning spares, however badly they rank.

The *fallback* is the best prefix that could end here without its hotword credit, so there is always a result.

The *follower* is the best prefix that has just taken the frames' own leading label. A leader that is stuck in
a word of the lexicon loses no more on each frame than the fallback does, so the fallback alone would never
overtake it. The follower starts from the fallback, writes the next word as it is spoken, and so catches up.

The *finisher* is the prefix that is fewest labels short of matching the pattern. Each frame offers it the next of
those labels, so a match is reached even where the frames hold none. Then the next finisher is taken from near the
leader, and so the fallback keeps up with that.
"""

import numpy as np

from ctcfusion.jit import Array, compiled, inline
from ctcfusion.search.beam.extension import can_end
from ctcfusion.search.beam.hotwords import has_phrases
from ctcfusion.search.beam.patterns import accepts, is_given
from ctcfusion.search.beam.state import Prefix, Search

NONE = -1


@compiled
def _find_fallback(search: Search, prefixes: Array[Prefix], count: int) -> int:
    fallback = NONE
    best = -np.inf
    for index in range(count):
        prefix = prefixes[index]
        if prefix.rank - prefix.credit > best and can_end(search, prefix):
            fallback = index
            best = prefix.rank - prefix.credit
    return fallback


@inline
def _place(prefix: Prefix) -> int:
    return (prefix.node << 32) + prefix.pattern_state


@compiled
def _find_follower(search: Search, prefixes: Array[Prefix], count: int, label: int) -> int:
    """`label` leads the frame. While that is the blank, or the label goes on, the follower keeps its place."""
    follower = NONE
    best = -np.inf
    for index in range(count):
        prefix = prefixes[index]
        has_label = prefix.last == label
        has_stayed = (_place(prefix) == search.follower_place) & (has_label | (label == search.tables.blank))
        if prefix.rank > best and (has_stayed | (prefix.is_new & has_label)):
            follower = index
            best = prefix.rank
    if follower != NONE:
        search.follower_place = _place(prefixes[follower])
    return follower


@inline
def _has_finished(search: Search, prefixes: Array[Prefix], count: int) -> bool:
    """Whether the finisher's label has just completed a match. A space after a match completes nothing."""
    for index in range(count):
        prefix = prefixes[index]
        has_label = prefix.is_new and prefix.last == search.finishing_label
        if has_label and accepts(search.config.pattern, prefix.pattern_state):
            return not search.tables.labels[prefix.last].is_separator
    return False


@compiled
def find_finisher(search: Search, prefixes: Array[Prefix], count: int) -> int:
    pattern = search.config.pattern
    if not is_given(pattern):
        return NONE
    least_rank = search.cutoff if _has_finished(search, prefixes, count) else -np.inf
    finisher = NONE
    nearest = np.inf
    for index in range(count):
        prefix = prefixes[index]
        state = pattern.states[prefix.pattern_state]
        # The same label again must wait for a blank. NaN is the rank of a prefix that has been merged.
        distance = state.distance + 0.5 * (prefix.last == state.toward and prefix.blank == 0)
        is_nearer = distance < nearest or (distance == nearest and prefix.rank > prefixes[finisher].rank)
        if state.distance > 0 and is_nearer and prefix.rank >= least_rank:
            finisher = index
            nearest = distance
    return finisher


@inline
def find_spared(search: Search, prefixes: Array[Prefix], count: int, label: int) -> tuple[int, int, int]:
    """The fallback, the follower and the finisher, each NONE where it is not needed."""
    if search.config.is_constrained:
        fallback = _find_fallback(search, prefixes, count)
        return fallback, _find_follower(search, prefixes, count, label), find_finisher(search, prefixes, count)
    if has_phrases(search.config.hotwords):
        return _find_fallback(search, prefixes, count), NONE, NONE
    return NONE, NONE, NONE


@inline
def is_spared(spared: tuple[int, int, int], index: int) -> bool:
    return (index == spared[0]) | (index == spared[1]) | (index == spared[2])
