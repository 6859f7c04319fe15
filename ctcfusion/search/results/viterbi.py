"""The best alignment of known labels or a known text with the frames, and the sum over all alignments.

What is known comes as a graph: each position has an arc for the blank, and one for each label that can
follow. A state is the arc last taken. Only states that can still matter are visited.
"""

import math

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, f8, i4, inline, kernel, struct
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.scan.frames import Frame, Frames, Token


class Arc(Record):
    label: i4
    entry: i4  # the word that it finishes, or NO_WORD
    first_next: i4  # the arcs of the position that it leads to
    end_next: i4


class Cell(Record):
    best: f8
    total: f8  # only if `Aligner.sums`
    arc: i4
    visit: i4  # the last on the best path here


class Visit(Record):
    """A path takes an arc. The fields `parent` and `rival` let `links.compact` collect these."""

    parent: i4
    rival: i4
    arc: i4
    start: i4
    previous_stop: i4
    peak: f4  # the highest probability of its label while it lasted


class TimedLabel(Record):
    label: i4
    entry: i4
    start: i4
    stop: i4
    peak: f4
    margin: f4  # the lead over the best text that differs here


@struct
class Aligner(Struct):
    arcs: Array[Arc]
    blank: int
    sums: int
    threshold: float
    absent: float  # the log probability of a label that the scan dropped
    label_tokens: Array[Token]  # in the current frame; between frames they have p = 0 and logp = -inf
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
def begin(a: Aligner) -> None:
    """Arc 0 is the blank before the first label."""
    first = a.cells[0]
    first.best, first.total, first.arc, first.visit = 0.0, 0.0, 0, 0
    a.count, a.visit_count, a.stop = 1, 1, 0


@inline
def _log_add(a: float, b: float) -> float:
    gap = abs(a - b)
    return max(a, b) + (math.log1p(math.exp(-gap)) if gap < 37 else 0.0)


@inline
def _relax(a: Aligner, source: Cell, arc: int) -> None:
    logp = max(a.label_tokens[a.arcs[arc].label].logp, a.absent)
    if logp == -np.inf:
        return
    place = a.cell_of[arc]
    if place >= a.next_count or a.next_cells[place].arc != arc:
        place = a.cell_of[arc] = a.next_count
        a.next_count += 1
        cell = a.next_cells[place]
        cell.arc, cell.best, cell.total = arc, -np.inf, -np.inf
    cell = a.next_cells[place]
    if a.sums:
        cell.total = _log_add(cell.total, source.total + logp)
    if source.best + logp > cell.best:
        cell.best, cell.visit = source.best + logp, source.visit


@inline
def _step(a: Aligner, frame: Frame) -> None:
    a.next_count, best = 0, -np.inf
    for index in range(a.count):
        source = a.cells[index]
        arc = a.arcs[source.arc]
        _relax(a, source, source.arc)
        for following in range(arc.first_next, arc.end_next):
            if a.arcs[following].label != arc.label:
                _relax(a, source, following)
    for index in range(a.next_count):
        best = max(best, a.next_cells[index].best)
    a.count = 0
    for index in range(a.next_count):
        cell = a.next_cells[index]
        if cell.best >= best - a.threshold:
            if a.visits[cell.visit].arc != cell.arc:
                visit = a.visits[a.visit_count]
                visit.parent, visit.arc, visit.start, visit.previous_stop = (cell.visit, cell.arc, frame.start, a.stop)
                cell.visit, visit.peak, a.visit_count = a.visit_count, 0.0, a.visit_count + 1
            visit = a.visits[cell.visit]
            visit.peak = max(visit.peak, a.label_tokens[a.arcs[cell.arc].label].p / frame.total)
            a.cells[a.count] = cell
            a.count += 1
    a.stop = frame.stop


@compiled
def advance(a: Aligner, f: Frames, first: int, end: int) -> int:
    """Go through the frames until `end`, or until the visits are full. Returns the frame reached."""
    for index in range(first, end):
        if a.visit_count + len(a.arcs) > len(a.visits):
            return index
        frame = f.frames[index]
        for at in range(frame.first_token, frame.end_token):
            a.label_tokens[f.tokens[at].label] = f.tokens[at]
        _step(a, frame)
        for at in range(frame.first_token, frame.end_token):
            token = a.label_tokens[f.tokens[at].label]
            token.logp, token.p = -np.inf, 0.0
    return end


@compiled
def conclude(a: Aligner, last_position: int) -> tuple[int, float]:
    """The best cell at the position whose arcs start at `last_position` (or -1), and their summed score."""
    winner, total = -1, -np.inf
    for index in range(a.count):
        cell = a.cells[index]
        if a.arcs[cell.arc].first_next >= last_position:
            total = _log_add(total, cell.total) if a.sums else total
            if winner < 0 or cell.best > a.cells[winner].best:
                winner = index
    return winner, total


@compiled
def trace(a: Aligner, winner: int, first: int) -> int:
    """Write the labels of a cell's best path into `a.timed` from `first` on. Returns where they end."""
    end, index = first, a.cells[winner].visit
    while index:
        end += a.arcs[a.visits[index].arc].label != a.blank
        index = a.visits[index].parent
    at, index, stop = end, a.cells[winner].visit, a.stop
    while index:
        visit = a.visits[index]
        if a.arcs[visit.arc].label != a.blank:
            at -= 1
            timed = a.timed[at]
            timed.label, timed.entry = a.arcs[visit.arc].label, a.arcs[visit.arc].entry
            timed.start, timed.stop, timed.peak, timed.margin = visit.start, stop, visit.peak, np.inf
        index, stop = visit.parent, visit.previous_stop
    return end


@inline
def set_chain_label(a: Aligner, position: int, label: int, entry: int) -> None:
    """Make `label` the only way on from `position`, in a graph that is one sequence of labels."""
    blank, arc = a.arcs[2 * position], a.arcs[2 * position + 1]
    blank.label, blank.entry, blank.first_next, blank.end_next = (a.blank, NO_WORD, 2 * position, 2 * position + 2)
    arc.label, arc.entry, arc.first_next, arc.end_next = label, entry, 2 * position + 2, 2 * position + 4


@kernel
def align_frames(a: Aligner, f: Frames, first: int, end: int) -> int:
    if a.visit_count == 0:
        begin(a)
    return advance(a, f, first, end)


@kernel
def finish_alignment(a: Aligner, last_position: int) -> tuple[int, float]:
    """The number of labels written to `a.timed` (-1 if the text does not fit), and the summed score."""
    winner, total = conclude(a, last_position)
    return (trace(a, winner, 0) if winner >= 0 else -1), total
