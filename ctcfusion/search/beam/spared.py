"""The prefixes that pruning spares, however badly they rank.

The *fallback* is the best prefix that could end here without its hotword credit, so there is always a result.

The *follower* is the best prefix that has just taken the frames' own leading label. A leader that is stuck in
a word of the lexicon loses no more on each frame than the fallback does, so the fallback alone would never
overtake it. The follower starts from the fallback, writes the next word as it is spoken, and so catches up.
"""

import numpy as np

from ctcfusion.jit import Array, compiled, inline
from ctcfusion.search.beam.hotwords import has_phrases
from ctcfusion.search.beam.spelling import can_end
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


@compiled
def _find_follower(search: Search, prefixes: Array[Prefix], count: int, label: int) -> int:
    """`label` leads the frame. While that is the blank, or the label goes on, the follower keeps its node."""
    follower = NONE
    best = -np.inf
    for index in range(count):
        prefix = prefixes[index]
        has_stayed = (prefix.node == search.follower_node) & ((label == search.tables.blank) | (prefix.last == label))
        if prefix.rank > best and (has_stayed | (prefix.is_new & (prefix.last == label))):
            follower = index
            best = prefix.rank
    if follower != NONE:
        search.follower_node = prefixes[follower].node
    return follower


@inline
def find_spared(search: Search, prefixes: Array[Prefix], count: int, label: int) -> tuple[int, int]:
    """The fallback and the follower, each NONE where it is not needed."""
    if search.tables.closed:
        return _find_fallback(search, prefixes, count), _find_follower(search, prefixes, count, label)
    return (_find_fallback(search, prefixes, count) if has_phrases(search.config.hotwords) else NONE), NONE
