"""What one search changes as it runs."""

import math

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, f8, i4, i8, inline, int64, struct, u1, u2, u8
from ctcfusion.jit.memory import bits_of_f8
from ctcfusion.search.beam.lattice import Gap, Link
from ctcfusion.search.beam.memo import Memo
from ctcfusion.search.inputs import Settings, Tables
from ctcfusion.search.scan.frames import Frames

# Why a kernel returned. After any but the first, Python sees to the cause and calls it again.
(
    DONE, PAUSED, BAD_FRAME, TIME_TO_SETTLE, FRAMES_FULL, CANDIDATES_FULL, LINKS_FULL, TEXT_FULL, MEMO_FULL,
    ASKING_PYTHON,
) = range(10)  # fmt: skip

# What `Search.tasks` asks for besides searching the frames
BEGIN, FINISH_WORD, FINISH_TEXT, WRITE_TEXT, WRITE_STABLE = (1 << bit for bit in range(5))


class Prefix(Record):
    """A text so far. Its score is log(blank + emitting) + base.

    The masses are linear, so adding paths needs no logarithm. The scores that weights can make huge are
    in `base`, so the masses stay in range.
    """

    blank: f8  # mass of the paths that end in a blank
    emitting: f8  # and of those that end in `last`
    base: f8  # the three parts below, plus whatever was divided out of the masses
    rank: f8  # roughly the score, plus `outlook`
    outlook: f4  # the look-ahead and `credit`
    credit: f4  # for hotwords under way
    text: u8  # a hash
    tail: u8  # the last labels, 16 bits each
    key: u8  # equal for prefixes that are to be merged
    last: i4
    link: i4  # the labels so far; while `is_new`, without the last
    lm_state: i4  # a row of the memo
    node: i4  # the word being written
    letters: i4
    hot_state: i4
    entry: i4  # what the last label finished: an entry, or `NO_WORD`
    marks: u2  # punctuation since the last letter
    skipped_marks: u1  # flags: which of the tries had no way on for one of them
    is_new: u1
    lm_part: f8
    word_part: f8
    hotword_part: f8
    padding: f8  # to two cache lines


class Errand(Record):
    """A whole utterance in a queue."""

    address: i8  # of its values
    size: i8
    settings: i8


@struct
class Search(Struct):
    tables: Tables
    settings: Settings
    frames: Frames
    memo: Memo
    tasks: int
    status: int
    detailed: int  # keep the frames and the losers of recombination, for times and n-best lists
    replaying: int  # the frames were scanned before, and are searched again
    cursor: int  # the next frame
    steps: int  # in this utterance
    progress: int  # frames ever searched

    # Taking the GIL back after each short utterance would cost threads more than they gain.
    queue: Array[Errand]
    queue_settings: Array[Settings]
    queue_tasks: int
    queued: int  # the errands left

    beam: Array[Prefix]
    size: int
    keeper: int  # with hotwords or a lexicon, the prefix that pruning must spare; else -1
    candidates: Array[Prefix]
    count: int
    best: float  # rank among the candidates, without credit
    threshold: float  # that of the settings, or less while the width of the beam is what prunes
    cutoff: float
    label_p: Array[f8]  # the frame's probabilities by label; zero between frames
    parents: Array[i4]
    ranks: Array[f8]
    slots: Array[i8]  # a hash table of `epoch` + index, so that raising the epoch empties it
    slot_mask: int
    epoch: int

    links: Array[Link]
    gaps: Array[Gap]
    link_count: int
    link_limit: int  # settle on passing either
    frame_limit: int
    frame_interval: int

    text: Array[u1]
    text_begin: int  # the texts of a queue follow each other, each ended by a zero byte
    text_size: int
    stable_size: int
    stable_link: int  # the last label written into the stable part of the text
    path: Array[i4]


@inline
def rough_log(mass: float) -> float:
    """Within 0.06 of the logarithm, and monotonic: a float's bits are its exponent, then a fraction."""
    return (bits_of_f8(mass) - (1023 << 52)) * (math.log(2) / 2**52)


@inline
def larger(a: float, b: float) -> float:
    """One instruction; `max` also looks out for NaN."""
    return a if a > b else b


@inline
def add_paths(s: Search, a: float, b: float) -> float:
    return larger(a, b) if s.settings.best_path else a + b


@inline
def exact_score(s: Search, prefix: Prefix) -> float:
    return math.log(add_paths(s, prefix.blank, prefix.emitting)) + prefix.base


@inline
def empty_slots(s: Search, count: int) -> None:
    """Make room for `count` prefixes, in no more of the table than they need."""
    s.epoch, s.slot_mask = s.epoch + len(s.slots), 1023
    while s.slot_mask < 4 * count - 1:
        s.slot_mask = 2 * s.slot_mask + 1


@inline
def claim_slot(s: Search, prefixes: Array[Prefix], index: int) -> int:
    """The earlier prefix that has the key of this one. If there is none, this one."""
    key, mask = prefixes[index].key, s.slot_mask
    slot = int64(key >> np.uint64(36)) & mask
    while s.slots[slot] >= s.epoch:
        other = s.slots[slot] - s.epoch
        if prefixes[other].key == key:
            return other
        slot = (slot + 1) & mask
    s.slots[slot] = s.epoch + index
    return index
