"""The best alignment of known labels or a known text with the frames, and the sum over all alignments.

What is known comes as a graph: each position has an arc for the blank, and one for each label that can
follow. A state is the arc last taken. Only states that can still matter are visited.
"""

import math

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, f8, i4, inline, kernel, struct
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.scan.frames import Frame, Frames, Token

NO_CELL = -1
CORRIDOR_STEP = 16  # rows

_NEGLIGIBLE = 37  # nats; a term this much smaller than another is lost in double precision


class Arc(Record):
    label: i4
    entry: i4  # the word that it finishes, or NO_WORD
    first_next: i4  # the arcs of the position that it leads to
    end_next: i4
    skip: i4  # the blank of a later position whose arcs may follow as well, or 0
    cost: f4  # of taking it
    rate: f4  # a factor on its label's log probability


class Bounds(Record):
    """The arcs that a path may be on."""

    first_arc: i4
    end_arc: i4


class Cell(Record):
    best: f8
    total: f8  # only if `Aligner.sums`
    arc: i4
    visit: i4  # the last on the best path here


class Visit(Record):
    """A path takes an arc. The fields `parent` and `rival` let `lattice.compact` collect these."""

    parent: i4
    rival: i4
    arc: i4
    start: i4
    previous_stop: i4
    peak: f4  # the highest probability of its label while it lasted
    previous_score: f8


class TimedLabel(Record):
    label: i4
    entry: i4
    start: i4
    stop: i4
    peak: f4
    margin: f4  # the lead over the best text that differs here
    cost: f4  # how much less likely it is than the best labels of its frames
    blank_cost: f4  # the same for the blanks before it


@struct
class Aligner(Struct):
    arcs: Array[Arc]
    blank: int
    sums: int
    threshold: float
    absent: float  # the log probability of a label that the scan dropped
    label_tokens: Array[Token]  # in the current frame; between frames they have p = 0 and logp = -inf
    corridor: Array[Bounds]  # for every CORRIDOR_STEP rows, if there is one
    first_arc: int  # its bounds in the current frame
    end_arc: int
    # If there are prices, one more label than the alphabet's is a wildcard. It pays for each new label that is heard.
    wildcard_prices: Array[f4]
    heard: int
    cells: Array[Cell]  # as many as arcs
    count: int
    next_cells: Array[Cell]
    next_count: int
    cell_of: Array[i4]  # by arc: its place in `next_cells`, if that cell says so too
    visits: Array[Visit]
    visit_count: int
    stop: int  # of the last frame
    timed: Array[TimedLabel]


@inline
def begin(aligner: Aligner) -> None:
    """Arc 0 is the blank before the first label."""
    first = aligner.cells[0]
    first.best = first.total = 0.0
    first.arc = first.visit = 0
    aligner.count = 1
    aligner.visit_count = 1
    aligner.stop = 0
    aligner.first_arc = 0
    aligner.end_arc = len(aligner.arcs)
    aligner.heard = aligner.blank


@inline
def _log_add(a: float, b: float) -> float:
    gap = abs(a - b)
    return max(a, b) + (math.log1p(math.exp(-gap)) if gap < _NEGLIGIBLE else 0.0)


@inline
def _next_cell(aligner: Aligner, arc: int) -> Cell:
    """The arc's cell in the coming frame. It is made on first use."""
    place = aligner.cell_of[arc]
    if place >= aligner.next_count or aligner.next_cells[place].arc != arc:
        place = aligner.cell_of[arc] = aligner.next_count
        aligner.next_count += 1
        cell = aligner.next_cells[place]
        cell.arc = arc
        cell.best = cell.total = -np.inf
    return aligner.next_cells[place]


@inline
def _logp(aligner: Aligner, arc: Arc) -> float:
    logp = aligner.label_tokens[arc.label].logp
    return aligner.absent if logp == -np.inf else logp * arc.rate


@inline
def _relax(aligner: Aligner, source: Cell, arc: int, cost: float) -> None:
    logp = _logp(aligner, aligner.arcs[arc]) - cost
    if logp == -np.inf or arc < aligner.first_arc:
        return
    cell = _next_cell(aligner, arc)
    if aligner.sums:
        cell.total = _log_add(cell.total, source.total + logp)
    if source.best + logp > cell.best:
        cell.best = source.best + logp
        cell.visit = source.visit


@inline
def _relax_following(aligner: Aligner, source: Cell) -> None:
    """The same label again would be the same arc going on, so it must wait for a blank."""
    arc = aligner.arcs[source.arc]
    label = arc.label
    while arc.first_next < aligner.end_arc:
        for following in range(arc.first_next, arc.end_next):
            if aligner.arcs[following].label != label or (label == aligner.blank and following != source.arc):
                _relax(aligner, source, following, aligner.arcs[following].cost)
        if not arc.skip:
            return
        arc = aligner.arcs[arc.skip]


@inline
def _record_visit(aligner: Aligner, cell: Cell, frame: Frame) -> None:
    token = aligner.label_tokens[aligner.arcs[cell.arc].label]
    if aligner.visits[cell.visit].arc != cell.arc:
        visit = aligner.visits[aligner.visit_count]
        visit.parent = cell.visit
        visit.arc = cell.arc
        visit.start = frame.start
        visit.previous_stop = aligner.stop
        visit.peak = 0.0
        visit.previous_score = cell.best - _logp(aligner, aligner.arcs[cell.arc])
        cell.visit = aligner.visit_count
        aligner.visit_count += 1
    visit = aligner.visits[cell.visit]
    visit.peak = max(visit.peak, token.p / frame.total)


@inline
def _step(aligner: Aligner, frame: Frame) -> None:
    aligner.next_count = 0
    for index in range(aligner.count):
        source = aligner.cells[index]
        _relax(aligner, source, source.arc, 0.0)
        _relax_following(aligner, source)
    best = -np.inf
    for index in range(aligner.next_count):
        best = max(best, aligner.next_cells[index].best)
    aligner.count = 0
    for index in range(aligner.next_count):
        cell = aligner.next_cells[index]
        if cell.best >= best - aligner.threshold:
            _record_visit(aligner, cell, frame)
            aligner.cells[aligner.count] = cell
            aligner.count += 1
    aligner.stop = frame.stop


@inline
def _price_wildcard(aligner: Aligner, heard: int) -> None:
    wildcard = aligner.label_tokens[len(aligner.wildcard_prices)]
    wildcard.logp = -aligner.wildcard_prices[heard] * (heard != aligner.heard)
    aligner.heard = heard


@compiled
def advance(aligner: Aligner, frames: Frames, first: int, end: int) -> int:
    """Go through the frames until `end`, or until the visits are full. Returns the frame reached."""
    for index in range(first, end):
        if aligner.visit_count + len(aligner.arcs) > len(aligner.visits):
            return index
        frame = frames.frames[index]
        for at in range(frame.first_token, frame.end_token):
            aligner.label_tokens[frames.tokens[at].label] = frames.tokens[at]
        if len(aligner.corridor):
            aligner.first_arc = aligner.corridor[frame.start // CORRIDOR_STEP].first_arc
            aligner.end_arc = aligner.corridor[(frame.stop - 1) // CORRIDOR_STEP].end_arc
        if len(aligner.wildcard_prices):
            _price_wildcard(aligner, frames.tokens[frame.first_token].label)
        _step(aligner, frame)
        for at in range(frame.first_token, frame.end_token):
            token = aligner.label_tokens[frames.tokens[at].label]
            token.logp = -np.inf
            token.p = 0.0
    return end


@compiled
def conclude(aligner: Aligner, first_final_arc: int) -> tuple[int, float]:
    """The best cell at the positions from that arc's on, or NO_CELL, and the summed score of all of them."""
    winner = NO_CELL
    total = -np.inf
    for index in range(aligner.count):
        cell = aligner.cells[index]
        arc = aligner.arcs[cell.arc]
        while arc.skip:
            arc = aligner.arcs[arc.skip]
        if arc.first_next >= first_final_arc:
            total = _log_add(total, cell.total) if aligner.sums else total
            if winner == NO_CELL or cell.best > aligner.cells[winner].best:
                winner = index
    return winner, total


@inline
def _count_labels(aligner: Aligner, visit: int) -> int:
    count = 0
    while visit:
        count += aligner.arcs[aligner.visits[visit].arc].label != aligner.blank
        visit = aligner.visits[visit].parent
    return count


@inline
def _blank_cost(aligner: Aligner, visit: Visit) -> float:
    before = aligner.visits[visit.parent]
    return max(before.previous_score - visit.previous_score, 0.0) * (aligner.arcs[before.arc].label == aligner.blank)


@compiled
def trace(aligner: Aligner, winner: int, first: int) -> int:
    """Write the labels of a cell's best path into `aligner.timed` from `first` on. Returns where they end."""
    index = aligner.cells[winner].visit
    at = end = first + _count_labels(aligner, index)
    stop = aligner.stop
    score = aligner.cells[winner].best
    while index:
        visit = aligner.visits[index]
        arc = aligner.arcs[visit.arc]
        if arc.label != aligner.blank:
            at -= 1
            timed = aligner.timed[at]
            timed.label = arc.label
            timed.entry = arc.entry
            timed.start = visit.start
            timed.stop = stop
            timed.peak = visit.peak
            timed.margin = np.inf
            timed.cost = max(visit.previous_score - score, 0.0)
            timed.blank_cost = _blank_cost(aligner, visit)
        stop = visit.previous_stop
        score = visit.previous_score
        index = visit.parent
    return end


@inline
def _set_arc(arc: Arc, label: int, entry: int, position: int, last_position: int) -> None:
    """An arc to a position of a chain. The last position has only its blank."""
    arc.label = label
    arc.entry = entry
    arc.first_next = 2 * position
    arc.end_next = 2 * position + 1 + (position < last_position)
    arc.rate = 1.0


@inline
def set_chain_position(aligner: Aligner, position: int, label: int, entry: int, last_position: int) -> None:
    """In a graph that is one sequence of labels, arc 2n is the blank at position n and arc 2n + 1 its label."""
    _set_arc(aligner.arcs[2 * position], aligner.blank, NO_WORD, position, last_position)
    _set_arc(aligner.arcs[2 * position + 1], label, entry, position + 1, last_position)


@kernel
def align_frames(aligner: Aligner, frames: Frames, first: int, end: int) -> int:
    if aligner.visit_count == 0:
        begin(aligner)
    return advance(aligner, frames, first, end)


@kernel
def finish_alignment(aligner: Aligner, first_final_arc: int) -> tuple[int, float]:
    """The number of labels written to `aligner.timed` (-1 if the text does not fit), and the summed score."""
    winner, total = conclude(aligner, first_final_arc)
    return (-1 if winner == NO_CELL else trace(aligner, winner, 0)), total
