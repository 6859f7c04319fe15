"""Following the hotwords' automaton as a prefix grows, and finding the unlikely labels that go on with a hotword.

A prefix earns a phrase's bonus when the phrase ends. Until then it has *credit*, a share of the bonus that grows with
the letters. Credit only keeps it from being pruned, and is in no score.
"""

import numpy as np

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.inputs import FILLER, SPACE, HotState, Hotwords, SearchConfig
from ctcfusion.search.scan import relative_logp
from ctcfusion.search.state import Doubt, Prefix, Search
from ctcfusion.search.trie import OUTSIDE, ROOT, child
from ctcfusion.text.scripts import WIDE_LETTERS

_MOST_LISTED = 0xFF  # what `Prefix.listed_letters` can hold


@inline
def has_phrases(hotwords: Hotwords) -> bool:
    return len(hotwords.states) > 0


@inline
def worth(state: HotState) -> float:
    """Return the most that reaching a state adds to a rank."""
    return state.credit + state.bonus + state.suited_bonus


@inline
def next_hot_state(hotwords: Hotwords, state: int, byte: int) -> int:
    following = child(hotwords.trie, state, byte)
    while following == OUTSIDE and state != ROOT:
        state = hotwords.states[state].fallback
        following = child(hotwords.trie, state, byte)
    return ROOT if following == OUTSIDE else following


@inline
def advance_hotwords(config: SearchConfig, doubt: Doubt, prefix: Prefix, byte: int) -> None:
    hotwords = config.hotwords
    prefix.hot_state = next_hot_state(hotwords, prefix.hot_state, byte)
    state = hotwords.states[prefix.hot_state]
    prefix.hotword_part += state.bonus
    prefix.suited_part += state.suited_bonus
    prefix.base += state.bonus + doubt.bonus_scale * state.suited_bonus
    prefix.credit = doubt.credit_scale * state.credit


@inline
def is_between_words(hotwords: Hotwords, state: int) -> bool:
    """Say whether a state follows a space. Every phrase starts with one, so a space always leads to such a state."""
    return hotwords.trie.bytes[state] == SPACE


@compiled
def end_hot_word(config: SearchConfig, doubt: Doubt, prefix: Prefix) -> None:
    """End a word for the hotwords. That happens at a space, and wherever else a name may begin or end."""
    hotwords = config.hotwords
    if not is_between_words(hotwords, prefix.hot_state):
        advance_hotwords(config, doubt, prefix, SPACE)
        listed = min(hotwords.states[prefix.hot_state].listed_letters, prefix.letters, _MOST_LISTED)
        prefix.listed_letters = max(prefix.listed_letters, listed)


@compiled
def pass_joint(config: SearchConfig, doubt: Doubt, prefix: Prefix, byte: int) -> None:
    """Pass punctuation or an apostrophe, which parts words.

    It is followed where a phrase has it, and else passed over.
    """
    end_hot_word(config, doubt, prefix)
    if child(config.hotwords.trie, prefix.hot_state, byte) != OUTSIDE:
        advance_hotwords(config, doubt, prefix, byte)
        end_hot_word(config, doubt, prefix)


@inline
def letters_in(byte: int) -> int:
    """Return what a byte of a key adds to the length of its word, as `scripts.word_length` counts it."""
    if byte in (SPACE, FILLER) or byte & 0xC0 == 0x80:  # the last are the later bytes of UTF-8
        return 0
    return WIDE_LETTERS if 0xE3 <= byte <= 0xE9 or byte == 0xF0 else 1


# --- The labels below the token floor that are worth trying because they go on with a hotword.
#
# Lowering the floor for all labels would make every frame slow. So for each prefix, the hotwords' trie and a trie of
# the labels are walked together, which meets only the few labels that continue a phrase or start one.


@inline
def hotwords_pass_floor(config: SearchConfig, doubt: Doubt) -> bool:
    """Say whether a bonus can make up for a label below the floor."""
    return doubt.credit_scale * config.hotwords.largest_bonus > -config.pruning.log_floor


@inline
def _want_labels(search: Search, node: int, least: float) -> None:
    """Add to the wanted labels those that end at a node of the labels' trie and reach the log probability `least`."""
    hotwords = search.config.hotwords
    entry = hotwords.labels.nodes[node].entry
    while entry:
        label = entry - 1
        has_room = search.wanted.count < len(search.wanted.labels)
        if has_room and least <= relative_logp(search.rows, label) < 0:
            search.wanted.labels[search.wanted.count] = label
            search.wanted.count += 1
        entry = hotwords.alike[label]


@compiled
def _walk(search: Search, state: int, node: int, slack: float) -> None:
    """Walk the hotwords and the labels' trie together, from a state and a node.

    Without credit, the prefix at that state is `slack` above the cutoff.
    """
    hotwords = search.config.hotwords
    scale = search.doubt[0].credit_scale
    stack = search.wanted.walk
    stack[0].state = state
    stack[0].node = node
    size = 1
    while size:
        size -= 1
        state = int64(stack[size].state)
        node = int64(stack[size].node)
        first = hotwords.trie.nodes[state].first_child
        for following in range(first, first + hotwords.trie.nodes[state].children):
            below = child(hotwords.labels, node, hotwords.trie.bytes[following])
            if below == OUTSIDE:
                continue
            gain = scale * worth(hotwords.states[following])
            _want_labels(search, below, -min(slack + gain, scale * hotwords.largest_bonus))
            if hotwords.labels.nodes[below].children and size + 1 < len(stack):
                stack[size].state = following
                stack[size].node = below
                size += 1


@compiled
def find_hotword_labels(search: Search) -> None:
    """Fill `search.wanted` for the next row."""
    hotwords = search.config.hotwords
    log_floor = search.config.pruning.log_floor
    scale = search.doubt[0].credit_scale
    after_space = child(hotwords.labels, ROOT, SPACE)
    starts_words = after_space != OUTSIDE and hotwords.labels.nodes[after_space].children > 0
    slack_at_start = -np.inf
    for index in range(search.beam.size):
        prefix = search.beam.prefixes[index]
        state = int64(prefix.hot_state)
        slack = prefix.rank - prefix.credit - search.beam.leading + search.limits.threshold
        most = prefix.credit + scale * hotwords.states[state].next_credit if search.tables.most_symbols == 1 else np.inf
        if state != ROOT and slack + most > -log_floor:
            _walk(search, state, int64(ROOT), slack)
        if starts_words:  # most prefixes are at the same state after a space, and one walk serves them all
            following = state if is_between_words(hotwords, state) else next_hot_state(hotwords, state, SPACE)
            earned = hotwords.states[following].bonus + hotwords.states[following].suited_bonus
            slack += scale * earned * (following != state)
            if following != hotwords.start and hotwords.trie.nodes[following].children:
                _walk(search, following, after_space, slack)
            slack_at_start = max(slack_at_start, slack)
    if starts_words:
        _walk(search, hotwords.start, after_space, slack_at_start)
