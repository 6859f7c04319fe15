"""The score of a prefix, and when two prefixes count as one.

Prefixes are *merged*, by adding their paths, if they are the same text. They are *recombined*, by keeping the
better, if the rest of the utterance would add the same score to both. Both tests compare 64-bit keys.
"""

import math

import numpy as np

from ctcfusion.jit import Array, inline, u8
from ctcfusion.search.arithmetic import SEED, home_slot, mix
from ctcfusion.search.beam.memo import unknown_word_key
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.beam.unknown_words import is_spelled
from ctcfusion.search.objective import add_paths
from ctcfusion.search.trie import OUTSIDE

_LONG_WORD = 64  # letters; well past where each further one costs an unknown word the same
SLOTS_PER_PREFIX = 4
SMALLEST_TABLE = 1024  # slots; so sparse that a probe rarely collides, and still within the first-level cache


@inline
def mass(search: Search, prefix: Prefix) -> float:
    return add_paths(search.config.objective, prefix.blank, prefix.emitting)


@inline
def exact_score(search: Search, prefix: Prefix) -> float:
    return math.log(mass(search, prefix)) + prefix.base


@inline
def expected_score(search: Search, prefix: Prefix) -> float:
    """The score with the word's look-ahead. Once the text is finished, that is zero."""
    return exact_score(search, prefix) + (np.float64(prefix.look_ahead) - prefix.credit)


@inline
def _mix_position(key: u8, prefix: Prefix) -> u8:
    """Where the prefix stands in CTC's own automaton and in every one that follows the text.

    This is the one list of what its future depends on, apart from the language model.
    """
    key = mix(key, (prefix.node << 32) + prefix.hot_state)
    key = mix(key, (prefix.last << 32) + (prefix.listed_letters << 16) + (prefix.marks << 8) + prefix.flags)
    return mix(key, (prefix.pattern_state << 32) + prefix.word_state)


@inline
def position_key(prefix: Prefix) -> u8:
    return _mix_position(SEED, prefix)


@inline
def merge_key(search: Search, prefix: Prefix) -> u8:
    key = _mix_position(prefix.text, prefix)
    # A token-level model tells the segmentations of one text apart, until the sentence has ended.
    if search.tables.scores_tokens and prefix.last <= search.tables.closing_label:
        key = mix(key, search.memo.rows[prefix.lm_state].state)
    return key


@inline
def recombination_key(search: Search, prefix: Prefix) -> u8:
    """Equal last labels are not needed for an equal future, but make it likely that the masses divide alike."""
    tables = search.tables
    key = mix(search.memo.rows[prefix.lm_state].state, prefix.tail << np.uint64(64 - tables.tail_bits))
    key = _mix_position(key, prefix)
    if prefix.node == OUTSIDE and tables.scores_words:
        spelling = prefix.text if search.config.spells and is_spelled(prefix) else unknown_word_key(tables, prefix.text)
        key = mix(mix(key, min(prefix.letters, _LONG_WORD)), spelling)
    return key


@inline
def empty_slots(search: Search, count: int) -> None:
    """Make room for `count` prefixes, in no more of the table than they need."""
    search.epoch += len(search.slots)
    size = SMALLEST_TABLE
    while size < SLOTS_PER_PREFIX * count:
        size *= 2
    search.slot_mask = size - 1


@inline
def claim_slot(search: Search, prefixes: Array[Prefix], index: int) -> int:
    """The earlier prefix that has the key of this one. If there is none, this one."""
    key = prefixes[index].key
    slot = home_slot(key, search.slot_mask)
    while search.slots[slot] >= search.epoch:
        other = search.slots[slot] - search.epoch
        if prefixes[other].key == key:
            return other
        slot = (slot + 1) & search.slot_mask
    search.slots[slot] = search.epoch + index
    return index
