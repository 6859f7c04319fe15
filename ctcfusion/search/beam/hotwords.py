"""Following the hotwords' automaton as a prefix grows."""

from ctcfusion.jit import inline
from ctcfusion.search.beam.state import Prefix
from ctcfusion.search.inputs import SPACE, Hotwords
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
def is_between_words(hotwords: Hotwords, state: int) -> bool:
    """Every phrase starts with a space, so after a space the state is one that a space leads to."""
    return hotwords.trie.bytes[state] == SPACE


@inline
def end_hot_word(hotwords: Hotwords, prefix: Prefix) -> None:
    if not is_between_words(hotwords, prefix.hot_state):
        advance_hotwords(hotwords, prefix, SPACE)
