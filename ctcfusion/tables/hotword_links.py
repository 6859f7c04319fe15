"""What turns the hotwords' trie into an Aho-Corasick automaton: each state's fallback, bonus and credit."""

import math

from ctcfusion.jit import Array, compiled, float32, i4, inline, kernel
from ctcfusion.search.beam.hotwords import letters_in, next_hot_state, worth
from ctcfusion.search.inputs import SPACE, HotState, Hotwords
from ctcfusion.search.trie import ROOT
from ctcfusion.tables.hotword_spans import Span, Spans


@compiled
def _link_child(hotwords: Hotwords, parent: int, index: int, depth: int) -> None:
    """Complete a state from its longest suffix. Credit grows with the letters, and at the end becomes the bonus."""
    trie = hotwords.trie
    own = hotwords.states[index]
    above = hotwords.states[parent]
    node = trie.nodes[index]
    byte = trie.bytes[index]
    slope = node.best_below
    if parent != ROOT and (above.fallback != ROOT or byte == SPACE):
        own.fallback = next_hot_state(hotwords, above.fallback, byte)
    if byte == SPACE:
        slope = float32(0)
        for below in range(node.first_child, node.first_child + node.children):
            slope = max(slope, trie.nodes[below].best_below)
    suffix = hotwords.states[own.fallback]
    own.credit = max(slope * (depth - 1), suffix.credit)
    own.letters = above.letters + letters_in(byte)
    own.bonus += suffix.bonus
    own.suited_bonus += suffix.suited_bonus
    own.listed_letters = max(own.listed_letters, suffix.listed_letters)
    above.next_credit = max(above.next_credit, worth(own) - above.credit)


@inline
def _enter_span(hotwords: Hotwords, span: Span, state: HotState) -> None:
    """Of the phrases that end in one state, the last counts."""
    state.listed_letters = max(state.listed_letters, span.listed_letters)
    if not math.isnan(span.bonus):
        state.bonus = 0.0 if span.is_suited else span.bonus
        state.suited_bonus = span.bonus if span.is_suited else 0.0
        hotwords.follows_frames |= span.is_suited
        hotwords.largest_bonus = max(hotwords.largest_bonus, span.bonus)
        hotwords.largest_given_bonus = max(hotwords.largest_given_bonus, state.bonus)


@kernel
def link_states(hotwords: Hotwords, found: Spans, ends: Array[i4], queue: Array[i4]) -> None:
    """Breadth first, so that a state's suffixes are done before it. `queue` holds pairs of a state and its depth."""
    states = hotwords.states
    for at in range(found.count):
        _enter_span(hotwords, found.spans[at], states[ends[at]])
    queue[0] = ROOT
    queue[1] = 0
    taken = 0
    queued = 2
    while taken < queued:
        parent = queue[taken]
        depth = queue[taken + 1]
        taken += 2
        node = hotwords.trie.nodes[parent]
        for index in range(node.first_child, node.first_child + node.children):
            _link_child(hotwords, parent, index, depth + 1)
            queue[queued] = index
            queue[queued + 1] = depth + 1
            queued += 2
        own = states[parent]
        suffix = states[own.fallback]
        own.next_credit = max(own.next_credit, suffix.next_credit + suffix.credit - own.credit)
        hotwords.largest_step = max(hotwords.largest_step, own.next_credit)
    hotwords.start = next_hot_state(hotwords, ROOT, SPACE)
