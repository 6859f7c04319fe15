"""What one search changes as it runs, and what it and Python tell each other."""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, f8, i4, i8, struct, u1, u8
from ctcfusion.search.frames import Frames
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.lattice import Lattice
from ctcfusion.search.limits import Limits
from ctcfusion.search.memo import Memo
from ctcfusion.search.scan import Rows

# Why a kernel returned. After any but DONE, Python sees to the cause and calls it again.
DONE = 0
PAUSED = 1  # so that Python can notice Ctrl-C
BAD_ROW = 2  # it holds NaN or +inf
ASKING_PYTHON = 3  # the memo holds questions for a language model in Python
TIME_TO_COMMIT = 4  # the old part of the lattice can be let go
FRAMES_FULL = 5
CANDIDATES_FULL = 6
LINKS_FULL = 7
TEXT_FULL = 8
MEMO_FULL = 9
DEAD_END = 10  # no prefix can take the frame: a known text has left the lexicon, or no text matches the pattern

# What `Control.tasks` asks for besides searching the rows, in the order in which it is done
BEGIN = 1
RECONFIGURE = 2  # the config has been replaced in the middle of the utterance
FINISH_WORD = 4
FINISH_TEXT = 8
WRITE_STABLE = 16
WRITE_TEXT = 32

FINISH = FINISH_WORD | FINISH_TEXT
WHOLE_UTTERANCE = BEGIN | FINISH | WRITE_TEXT

WORK_BETWEEN_PAUSES = 1 << 20
"""Extensions tried or frames aligned: some hundredths of a second, after which Python can see Ctrl-C."""
NEVER = 1 << 62
"""In place of a time or a limit. It can still be added to."""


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
    hotword_part: f8  # of the phrases that have a given weight
    suited_part: f8  # of the others, before `Doubt.bonus_scale`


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
    follower_place: i8
    leading: f8
    log_scale: f8
    divisor: f8


@struct
class Trail(Struct):
    """The latest checkpoints, in a ring. See `going_back`."""

    checkpoints: Array[Checkpoint]
    prefixes: Array[Prefix]  # [place in the beam, checkpoint]
    doubts: Array[Doubt]
    first: int  # checkpoints are numbered from the start of the utterance
    end: int
    due: int  # the time of the next
    reach: int  # rows since the first, when the kernel was last done
    labels: int  # frames led by a label since the last
    trouble_time: int  # the latest at which the leader paid too much


class WalkStep(Record):
    state: i4
    node: i4


class QueuedUtterance(Record):
    address: i8  # of its values
    size: i8
    columns: i8
    stride: i8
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
class Control(Struct):
    """What the loop has been asked to do, and how far it has come."""

    tasks: int
    status: int
    detailed: int  # The frames and the losers of recombination are kept, for times and n-best lists.
    cursor: int  # This is the next frame.
    progress: int  # It counts the frames ever searched.
    work: int  # It counts the extensions tried since Python last ran.

    # On passing either limit, Python is asked to commit. The frame limit starts at `commit_interval`.
    link_limit: int
    frame_limit: int
    commit_interval: int


@struct
class Beam(Struct):
    """The prefixes that have survived the last frame."""

    prefixes: Array[Prefix]
    size: int
    leading: float  # This is the best rank, without credit.
    # `pruning` says what these two are for.
    follower_place: int
    finishing_label: int


@struct
class Candidates(Struct):
    """The prefixes that the present frame makes of the beam."""

    prefixes: Array[Prefix]
    count: int
    best: float  # This is the best rank so far, without credit.
    cutoff: float  # A lower rank does not survive the frame.
    required_entry: int  # `Frame` explains it.


@struct
class Settling(Struct):
    time: int  # The next settling is due at this row.
    old_links: int  # The lattice had so many links at the last one.


@struct
class KeyTable(Struct):
    """A hash table that finds prefixes by their keys. A slot holds `epoch` + index, so raising the epoch empties it."""

    slots: Array[i8]
    mask: int
    epoch: int


@struct
class WantedLabels(Struct):
    """The labels below the floor that go on with a hotword in the next row, and the stack that finds them."""

    labels: Array[i4]
    count: int
    walk: Array[WalkStep]


@struct
class Scratch(Struct):
    """Working space. Nothing in these arrays lasts from one frame to the next."""

    label_p: Array[f8]  # The frame's probabilities lie here by label. It is all zeros between frames.
    parents: Array[i4]
    ranks: Array[f8]
    word: Array[WordByte]
    empty: Array[Prefix]  # This is one prefix of all zeros.


@struct
class Search(Struct):
    """All the parts of one search. A function that needs only a few of them takes just those."""

    _rebound_ = ("config",)

    # What it is given
    tables: Tables
    config: SearchConfig
    control: Control
    queue: Queue

    # The input, and what it says about the weights and limits
    rows: Rows
    frames: Frames
    wanted: WantedLabels
    doubt: Array[Doubt]  # There is one.
    limits: Limits

    # The search of one frame
    beam: Beam
    candidates: Candidates
    key_table: KeyTable
    memo: Memo
    scratch: Scratch

    # What it leaves behind
    lattice: Lattice
    trail: Trail
    settling: Settling
    best_text: BestText


def live_prefixes(search: Search) -> list[np.ndarray]:
    """Return views of the beam and of the beams of the checkpoints. Only Python calls this."""
    trail = search.trail
    places = [number % CHECKPOINTS for number in range(trail.first, trail.end)]
    sizes = trail.checkpoints["size"]
    return [
        search.beam.prefixes[: search.beam.size],
        *(trail.prefixes[place::CHECKPOINTS][: sizes[place]] for place in places),
    ]
