"""Following the hotwords' automaton as a prefix grows."""

from ctcfusion.jit import compiled, inline
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.inputs import FILLER, SPACE, HotState, Hotwords
from ctcfusion.search.trie import OUTSIDE, ROOT, child
from ctcfusion.text.scripts import WIDE_LETTERS

_MOST_LISTED = 0xFF  # what `Prefix.listed_letters` can hold


@inline
def has_phrases(hotwords: Hotwords) -> bool:
    return len(hotwords.states) > 0


@inline
def worth(state: HotState) -> float:
    """The most that reaching a state adds to a rank."""
    return state.credit + state.bonus + state.suited_bonus


@inline
def next_hot_state(hotwords: Hotwords, state: int, byte: int) -> int:
    following = child(hotwords.trie, state, byte)
    while following == OUTSIDE and state != ROOT:
        state = hotwords.states[state].fallback
        following = child(hotwords.trie, state, byte)
    return ROOT if following == OUTSIDE else following


@inline
def advance_hotwords(search: Search, prefix: Prefix, byte: int) -> None:
    hotwords = search.config.hotwords
    doubt = search.doubt[0]
    prefix.hot_state = next_hot_state(hotwords, prefix.hot_state, byte)
    state = hotwords.states[prefix.hot_state]
    prefix.hotword_part += state.bonus
    prefix.suited_part += state.suited_bonus
    prefix.base += state.bonus + doubt.bonus_scale * state.suited_bonus
    prefix.credit = doubt.credit_scale * state.credit


@inline
def is_between_words(hotwords: Hotwords, state: int) -> bool:
    """Every phrase starts with a space, so after a space the state is one that a space leads to."""
    return hotwords.trie.bytes[state] == SPACE


@compiled
def end_hot_word(search: Search, prefix: Prefix) -> None:
    """At a space, and at each other place where a name may begin or end."""
    hotwords = search.config.hotwords
    if not is_between_words(hotwords, prefix.hot_state):
        advance_hotwords(search, prefix, SPACE)
        listed = min(hotwords.states[prefix.hot_state].listed_letters, prefix.letters, _MOST_LISTED)
        prefix.listed_letters = max(prefix.listed_letters, listed)


@compiled
def pass_joint(search: Search, prefix: Prefix, byte: int) -> None:
    """Punctuation or an apostrophe parts words. It is followed where a phrase has it, and else passed over."""
    end_hot_word(search, prefix)
    if child(search.config.hotwords.trie, prefix.hot_state, byte) != OUTSIDE:
        advance_hotwords(search, prefix, byte)
        end_hot_word(search, prefix)


@inline
def letters_in(byte: int) -> int:
    """What a byte of a key adds to the length of its word, as `scripts.word_length` counts it."""
    if byte in (SPACE, FILLER) or byte & 0xC0 == 0x80:  # the last are the later bytes of UTF-8
        return 0
    return WIDE_LETTERS if 0xE3 <= byte <= 0xE9 or byte == 0xF0 else 1
