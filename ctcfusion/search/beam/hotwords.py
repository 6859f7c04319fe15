"""Following the hotwords' automaton as a prefix grows."""

from ctcfusion.jit import compiled, inline
from ctcfusion.search.beam.state import Prefix
from ctcfusion.search.inputs import BOUNDARY, BREAK, LETTER, MARK, SPACE, Hotwords, Tables
from ctcfusion.search.trie import OUTSIDE, ROOT, child


@inline
def has_phrases(hotwords: Hotwords) -> bool:
    return len(hotwords.states) > 0


@inline
def next_hot_state(hotwords: Hotwords, state: int, byte: int) -> int:
    following = child(hotwords.trie, state, byte)
    while following == OUTSIDE and state != ROOT:
        state = hotwords.states[state].fallback
        following = child(hotwords.trie, state, byte)
    return ROOT if following == OUTSIDE else following


@inline
def advance_hotwords(hotwords: Hotwords, prefix: Prefix, byte: int) -> None:
    prefix.hot_state = next_hot_state(hotwords, prefix.hot_state, byte)
    state = hotwords.states[prefix.hot_state]
    prefix.hotword_part += state.bonus
    prefix.base += state.bonus
    prefix.credit = state.credit


@inline
def _is_between_words(hotwords: Hotwords, state: int) -> bool:
    """Every phrase starts with a space, so after a space the state is one that a space leads to."""
    return hotwords.trie.bytes[state] == SPACE


@inline
def end_hot_word(hotwords: Hotwords, prefix: Prefix) -> None:
    if not _is_between_words(hotwords, prefix.hot_state):
        advance_hotwords(hotwords, prefix, SPACE)


@compiled
def credit_gained(hotwords: Hotwords, tables: Tables, prefix: Prefix, label: int) -> float:
    """What the label would add to the prefix's rank by going on with a phrase or starting one. Otherwise zero."""
    state = prefix.hot_state
    bonus = 0.0
    for at in range(tables.labels[label].first_symbol, tables.labels[label].end_symbol):
        symbol = tables.symbols[at]
        if symbol.kind == LETTER:
            state = child(hotwords.trie, state, symbol.hotword_byte)
            if state == OUTSIDE:
                return 0.0
        elif symbol.kind == MARK and child(hotwords.trie, state, symbol.hotword_byte) != OUTSIDE:
            state = child(hotwords.trie, state, symbol.hotword_byte)
        elif (symbol.kind == BOUNDARY or (symbol.kind == BREAK and symbol.value)) and not _is_between_words(
            hotwords, state
        ):
            state = next_hot_state(hotwords, state, SPACE)
            bonus += hotwords.states[state].bonus
    return bonus + hotwords.states[state].credit - prefix.credit
