"""What an alignment works on: the graph of what is known, the paths through it so far, and the result.

Each position of the graph has an arc for the blank, and one for each label that can follow. A path's state is the
arc that it took last.
"""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, f8, i4, i8, struct
from ctcfusion.search.frames import Token
from ctcfusion.search.results.wide_floats import WideFloat

NO_CELL = -1
CORRIDOR_STEP = 16  # rows

# What it costs to skip text that has a `skip_cost`. A long stretch is no less likely to be unspoken than a sentence is.
SKIP_OPENING = 4.0
DEAREST_SKIP = 20.0

# At the start. One frame can add a visit for each arc, and a short utterance should seldom have to stop for room.
_VISITS_PER_ARC = 4
_LEAST_VISITS = 1 << 12


class Arc(Record):
    label: i4
    entry: i4  # the word that it finishes, or NO_WORD
    first_next: i4  # the arcs of the position that it leads to
    end_next: i4
    skip: i4  # the blank of a later position whose arcs may follow as well, or 0
    skip_cost: f4  # of the text that such a skip passes over
    cost: f4  # of taking it
    rate: f4  # a factor on its label's log probability


class Bounds(Record):
    """The arcs that a path may be on."""

    first_arc: i4
    end_arc: i4


class Cell(Record):
    """The paths that are on one arc after a frame."""

    best: f8  # the log probability of the best of them
    total: WideFloat  # the probability of all the paths here, if `Aligner.sums`
    arc: i4
    visit: i4  # the last on the best path here


class Passing(Record):
    """The best of the paths that have skipped to a position in one frame."""

    step: i8
    score: f8  # before the skip, which decides among those that go on until they pay `DEAREST_SKIP`
    score_less_cost: f8


class Visit(Record):
    """A path takes an arc. A visit comes after its parent, and visit 0 is the start."""

    parent: i4
    new_place: i4  # 0, except while dead visits are being dropped
    arc: i4
    start: i4
    previous_stop: i4
    peak: f4  # the highest probability of its label while it lasted
    spread: f4  # that of its first frame
    previous_score: f8


class TimedLabel(Record):
    label: i4
    entry: i4
    start: i4
    stop: i4
    peak: f4
    spread: f4  # the probability of all but the two best labels, in its first frame
    margin: f4  # the lead over the best text that differs here
    cost: f4  # how much less likely it is than the best labels of its frames
    blank_cost: f4  # the same for the blanks before it


@struct
class Aligner(Struct):
    arcs: Array[Arc]
    blank: int
    sums: int  # only for a graph without costs, rates or wildcard
    threshold: float  # cells further than this behind the best are dropped
    absent: float  # the log probability of a label that the scan dropped
    label_tokens: Array[Token]  # in the current frame; between frames they have p = 0 and logp = -inf
    corridor: Array[Bounds]  # for every CORRIDOR_STEP rows, if there is one
    first_arc: int  # its bounds in the current frame
    end_arc: int
    # If there are prices, one more label than the alphabet's is a wildcard. It pays for each new label that is heard.
    wildcard_prices: Array[f4]
    heard: int
    spread: float  # of the current frame, as in `TimedLabel`
    cells: Array[Cell]  # as many as arcs
    count: int
    next_cells: Array[Cell]
    next_count: int
    passed: Array[Passing]  # by arc, for the blanks that skips lead to
    steps: int
    cell_of: Array[i4]  # by arc: its place in `next_cells`, if that cell says so too
    visits: Array[Visit]
    visit_count: int
    stop: int  # of the last frame
    timed: Array[TimedLabel]


def new_aligner(label_count: int, blank: int, arcs: np.ndarray) -> Aligner:
    label_tokens = Token.zeros(label_count)
    label_tokens["logp"] = -np.inf
    return Aligner(
        arcs=arcs,
        blank=blank,
        label_tokens=label_tokens,
        cells=Cell.zeros(len(arcs)),
        next_cells=Cell.zeros(len(arcs)),
        passed=Passing.zeros(len(arcs) if arcs["skip"].any() else 0),
        cell_of=np.zeros(len(arcs), np.int32),
        visits=Visit.zeros(max(_VISITS_PER_ARC * len(arcs), _LEAST_VISITS)),
    )
