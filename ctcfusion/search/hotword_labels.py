"""The labels below the token floor that are worth trying because they go on with a hotword.

Lowering the floor for all labels would make every frame slow. So for each prefix, the hotwords' trie and a trie of
the labels are walked together, which meets only the few labels that continue a phrase or start one.
"""

import numpy as np

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.beam.hotwords import is_between_words, next_hot_state, worth
from ctcfusion.search.beam.state import Search
from ctcfusion.search.inputs import SPACE
from ctcfusion.search.scan.rows import relative_logp
from ctcfusion.search.trie import OUTSIDE, ROOT, child


@inline
def hotwords_pass_floor(search: Search) -> bool:
    """Whether a bonus can make up for a label below the floor."""
    return search.doubt[0].credit_scale * search.config.hotwords.largest_bonus > -search.config.log_floor


@inline
def _want_labels(search: Search, node: int, least: float) -> None:
    """Those that end at a node of the labels' trie, if their log probability reaches `least`."""
    hotwords = search.config.hotwords
    entry = hotwords.labels.nodes[node].entry
    while entry:
        label = entry - 1
        has_room = search.wanted_count < len(search.wanted_labels)
        if label < search.rows.columns and has_room and least <= relative_logp(search.rows, label) < 0:
            search.wanted_labels[search.wanted_count] = label
            search.wanted_count += 1
        entry = hotwords.alike[label]


@compiled
def _walk(search: Search, state: int, node: int, slack: float) -> None:
    """From a state of the hotwords and a node of the labels. Without credit, that is `slack` above the cutoff."""
    hotwords = search.config.hotwords
    scale = search.doubt[0].credit_scale
    stack = search.walk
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
    """Fill `search.wanted_labels` for the next row."""
    hotwords = search.config.hotwords
    log_floor = search.config.log_floor
    scale = search.doubt[0].credit_scale
    after_space = child(hotwords.labels, ROOT, SPACE)
    starts_words = after_space != OUTSIDE and hotwords.labels.nodes[after_space].children > 0
    slack_at_start = -np.inf
    for index in range(search.size):
        prefix = search.beam[index]
        state = int64(prefix.hot_state)
        slack = prefix.rank - prefix.credit - search.leading + search.threshold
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
