"""What one search changes as it runs."""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, f8, i4, i8, struct, u1, u8
from ctcfusion.search.beam.lattice import Lattice
from ctcfusion.search.beam.memo import Memo
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.scan.frames import Frames
from ctcfusion.search.scan.rows import Rows

# `Prefix.flags`, about the word being written
VOCABULARY_SKIPPED = 1  # that trie had no way on for one of the marks since the last letter
AFTER_UNSPACED = 2  # the last letter was of a script without spaces
MATCHES_WORD_PATTERN = 4  # up to the last letter, or a mark after it
HAS_JOINT = 8  # an apostrophe, or punctuation between its letters


class Prefix(Record):
    """A text so far. Its score is log(blank + emitting) + base.

    The masses are linear, so adding paths needs no logarithm. The scores that weights can make huge are
    in `base`, so the masses stay in range. `prefixes` says which fields decide its future. It fills two cache lines.
    """

    blank: f8  # mass of the paths that end in a blank
    emitting: f8  # and of those that end in `last`
    base: f8  # the parts below, plus whatever was divided out of the masses
    rank: f8  # roughly the score, plus `look_ahead`
    look_ahead: f4  # the expected score of the word being written, plus `credit`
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
    pattern_state: i4
    word_state: i4  # in the lexicon's pattern
    entry: i4  # what the last label finished: an entry, or NO_WORD
    marks: u1  # punctuation since the last letter
    listed_letters: u1  # of the word being written, those that are a word of a favoured phrase
    flags: u1
    is_new: u1
    lm_part: f8  # before `Doubt.scale`
    word_part: f8
    hotword_part: f4  # of the phrases that have a given weight
    suited_part: f4  # of the others, before `Doubt.bonus_scale`


class Doubt(Record):
    """The counts that alpha and the bonus of hotwords set themselves by. See `doubt`."""

    frames: f8  # that were doubtful
    characters: f8
    labels: f8
    doubtful_labels: f8
    recent_frames: f8
    recent_characters: f8
    recent_labels: f8
    recent_doubtful_labels: f8
    frames_since_label: i8
    characters_since_update: i8
    label: i8  # that led the last row
    suited_alpha: f8  # by all the frames, once they have ended, and whether or not alpha is given
    scale: f8  # the present alpha; 1 where alpha is given, and so is part of the config's scales
    bonus_scale: f8  # the present factor on the bonus of a hotword that has no given weight
    credit_scale: f8  # and on all credit, which is 1 if any weight is given


class WordByte(Record):
    """A byte of the unknown word that is being spelled. See `unknown_words`."""

    spelled: f8  # the log10 probability of the word up to here, letter by letter
    saved: f8  # what parts add to that
    byte: u1
    caseless_byte: u1
    is_joint: u1  # a part may border on it for free


CHECKPOINTS = 3
"""That are kept, so that the search can go back over the word in trouble and two more."""


class Checkpoint(Record):
    """What is needed, beside the beam, to go back to a row."""

    time: i8
    size: i8
    steps: i8
    follower_place: i8
    leading: f8
    log_scale: f8
    divisor: f8


@struct
class Trail(Struct):
    """The latest checkpoints, in a ring. See `widening`."""

    checkpoints: Array[Checkpoint]
    prefixes: Array[Prefix]  # [place in the beam, checkpoint]
    doubts: Array[Doubt]
    first: int  # checkpoints are numbered from the start of the utterance
    end: int
    due: int  # the time of the next
    reach: int  # rows since the first, when the kernel was last done
    labels: int  # frames led by a label since the last
    trouble_time: int  # the latest at which the leader paid too much
    calm_words: int  # since then


class WalkStep(Record):
    state: i4
    node: i4


class QueuedUtterance(Record):
    address: i8  # of its values
    size: i8
    columns: i8
    config: i8  # a place in `Queue.configs`


@struct
class Queue(Struct):
    """Whole utterances for one call. Taking the GIL back after each would cost threads more than they gain."""

    utterances: Array[QueuedUtterance]
    configs: Array[SearchConfig]
    done: int


@struct
class BestText(Struct):
    """The best text, as UTF-8."""

    text: Array[u1]
    begin: int  # the texts of a queue follow each other, each ended by a zero byte
    size: int
    stable_size: int
    stable_link: int  # the last label written into the stable part
    last_link: int  # and into the whole text


@struct
class Search(Struct):
    _rebound_ = ("config",)

    tables: Tables
    config: SearchConfig
    rows: Rows
    frames: Frames
    memo: Memo
    lattice: Lattice
    best_text: BestText
    queue: Queue
    trail: Trail
    doubt: Array[Doubt]  # one

    tasks: int
    status: int
    detailed: int  # keep the frames and the losers of recombination, for times and n-best lists
    cursor: int  # the next frame
    steps: int  # in this utterance
    progress: int  # frames ever searched
    work: int  # extensions tried since Python last ran

    # Ask Python to commit on passing either limit.
    link_limit: int
    frame_limit: int
    commit_interval: int  # the frame limit at the start

    # See `settling`
    settling_time: int  # of the next
    old_links: int  # those that the lattice had at the last

    empty: Array[Prefix]  # one, all zeros
    beam: Array[Prefix]
    size: int
    candidates: Array[Prefix]
    count: int
    best: float  # rank among the candidates, without credit
    leading: float  # the same after the last frame
    cutoff: float  # the least rank that survives this frame
    follower_place: int  # see `spared`
    finishing_label: int
    required_entry: int  # see `Frame`

    # The limits of the config, at the present alpha and widening
    widening: float
    beam_width: int
    floor: float
    full_threshold: float
    threshold: float  # less than that while the width of the beam is what prunes
    history_margin: float  # how far behind the best prefix of its trie node one may be, when the beam is too full
    allowance: float
    list_threshold: float  # how far behind the best text those of an n-best list may be

    # Scratch space
    label_p: Array[f8]  # the frame's probabilities by label; zero between frames
    parents: Array[i4]
    word: Array[WordByte]
    walk: Array[WalkStep]
    wanted_labels: Array[i4]  # see `hotword_labels`
    wanted_count: int
    ranks: Array[f8]
    slots: Array[i8]  # a hash table of `epoch` + index, so that raising the epoch empties it
    slot_mask: int
    epoch: int


def live_prefixes(search: Search) -> list[np.ndarray]:
    """For Python: views of the beam and of the beams of the checkpoints."""
    trail = search.trail
    places = [number % CHECKPOINTS for number in range(trail.first, trail.end)]
    sizes = trail.checkpoints["size"]
    return [search.beam[: search.size], *(trail.prefixes[place::CHECKPOINTS][: sizes[place]] for place in places)]
