"""The best alignment of a graph with the frames, and the sum over all alignments. Only live states are visited."""

import numpy as np

from ctcfusion.jit import compiled, inline, kernel
from ctcfusion.jit.arithmetic import larger
from ctcfusion.search.frames import Frame, Frames
from ctcfusion.search.results import wide_floats
from ctcfusion.search.results.aligner import (
    CORRIDOR_STEP,
    DEAREST_SKIP,
    NO_CELL,
    SKIP_OPENING,
    Aligner,
    Arc,
    Cell,
    Visit,
)


@inline
def begin(aligner: Aligner) -> None:
    """Start on arc 0, which is the blank before the first label."""
    first = aligner.cells[0]
    first.best = 0.0
    wide_floats.set_one(first.total)
    first.arc = 0
    first.visit = 0
    aligner.count = 1
    aligner.visit_count = 1
    aligner.stop = 0
    aligner.first_arc = 0
    aligner.end_arc = len(aligner.arcs)
    aligner.heard = aligner.blank


@inline
def _next_cell(aligner: Aligner, arc: int) -> Cell:
    """Return the arc's cell in the coming frame. It is made on first use."""
    place = aligner.cell_of[arc]
    if place >= aligner.next_count or aligner.next_cells[place].arc != arc:
        place = aligner.next_count
        aligner.next_count += 1
        aligner.cell_of[arc] = place
        cell = aligner.next_cells[place]
        cell.arc = arc
        cell.best = -np.inf
        wide_floats.set_zero(cell.total)
    return aligner.next_cells[place]


@inline
def _logp(aligner: Aligner, arc: Arc) -> float:
    logp = aligner.label_tokens[arc.label].logp
    return aligner.absent if logp == -np.inf else logp * arc.rate


@inline
def _relax(aligner: Aligner, source: Cell, arc: int, cost: float) -> None:
    """Let the paths of a cell go on by an arc."""
    logp = _logp(aligner, aligner.arcs[arc]) - cost
    if logp == -np.inf or arc < aligner.first_arc:
        return
    cell = _next_cell(aligner, arc)
    if aligner.sums:
        wide_floats.add_to(cell.total, source.total)
    if source.best + logp > cell.best:
        cell.best = source.best + logp
        cell.visit = source.visit


@inline
def _is_best_to_pass(aligner: Aligner, arc: int, score: float, cost: float) -> bool:
    """Say whether no better paths have skipped this way in this frame.

    Without this check, time would grow with the square of the text.
    """
    passed = aligner.passed[arc]
    if passed.step != aligner.steps:
        passed.step = aligner.steps
        passed.score = -np.inf
        passed.score_less_cost = -np.inf
    is_best = (score > passed.score) | (score - cost > passed.score_less_cost)
    passed.score = larger(passed.score, score)
    passed.score_less_cost = larger(passed.score_less_cost, score - cost)
    return is_best


@inline
def _relax_following(aligner: Aligner, source: Cell) -> None:
    """Let a cell's paths go on by the arcs that follow.

    The same label again would be the same arc going on, so it must wait for a blank.
    """
    arc = aligner.arcs[source.arc]
    label = arc.label
    skipped = 0.0
    cost = 0.0
    while arc.first_next < aligner.end_arc:
        for following in range(arc.first_next, arc.end_next):
            if aligner.arcs[following].label != label or (label == aligner.blank and following != source.arc):
                _relax(aligner, source, following, cost + aligner.arcs[following].cost)
        if not arc.skip:
            return
        skipped += arc.skip_cost
        cost = min(SKIP_OPENING + skipped, DEAREST_SKIP) if skipped else 0.0
        if skipped and not _is_best_to_pass(aligner, arc.skip, source.best, cost):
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
        visit.spread = aligner.spread
        visit.previous_score = cell.best - _logp(aligner, aligner.arcs[cell.arc])
        cell.visit = aligner.visit_count
        aligner.visit_count += 1
    visit = aligner.visits[cell.visit]
    visit.peak = max(visit.peak, token.p / frame.total)


@inline
def _step(aligner: Aligner, frame: Frame) -> None:
    aligner.next_count = 0
    aligner.steps += 1
    for index in range(aligner.count):
        source = aligner.cells[index]
        _relax(aligner, source, source.arc, 0.0)
        _relax_following(aligner, source)

    best = -np.inf
    for index in range(aligner.next_count):
        best = larger(best, aligner.next_cells[index].best)

    count = 0
    for index in range(aligner.next_count):
        if aligner.next_cells[index].best >= best - aligner.threshold:
            aligner.cells[count] = aligner.next_cells[index]
            cell = aligner.cells[count]
            count += 1
            _record_visit(aligner, cell, frame)
            if aligner.sums:
                wide_floats.multiply(cell.total, aligner.label_tokens[aligner.arcs[cell.arc].label].p)
    aligner.count = count
    aligner.stop = frame.stop


@inline
def _price_wildcard(aligner: Aligner, heard: int) -> None:
    wildcard = aligner.label_tokens[len(aligner.wildcard_prices)]
    wildcard.logp = -aligner.wildcard_prices[heard] * (heard != aligner.heard)
    aligner.heard = heard


@inline
def _enter_tokens(aligner: Aligner, frames: Frames, frame: Frame) -> None:
    best = frames.tokens[frame.first_token]
    aligner.label_tokens[best.label] = best
    second = 0.0
    for at in range(frame.first_token + 1, frame.end_token):
        aligner.label_tokens[frames.tokens[at].label] = frames.tokens[at]
        second = larger(second, frames.tokens[at].p)
    aligner.spread = larger(1 - (best.p + second) / frame.total, 0.0)


@compiled
def advance(aligner: Aligner, frames: Frames, first: int, end: int) -> int:
    """Go through the frames until `end`, or until the visits are full. Return the frame reached."""
    for index in range(first, end):
        if aligner.visit_count + len(aligner.arcs) > len(aligner.visits):
            return index
        frame = frames.frames[index]
        _enter_tokens(aligner, frames, frame)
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


@inline
def _is_final(aligner: Aligner, cell: Cell, first_final_arc: int) -> bool:
    """Say whether a cell's paths have reached the position of that arc, or a later one."""
    return aligner.arcs[cell.arc].first_next >= first_final_arc


@compiled
def best_final_cell(aligner: Aligner, first_final_arc: int) -> int:
    """Return the best cell at the end of the graph, or NO_CELL if no path has reached it."""
    winner = NO_CELL
    best = -np.inf
    for index in range(aligner.count):
        cell = aligner.cells[index]
        if cell.best > best and _is_final(aligner, cell, first_final_arc):
            winner = index
            best = cell.best
    return winner


@kernel
def align_frames(aligner: Aligner, frames: Frames, first: int, end: int) -> int:
    if aligner.visit_count == 0:
        begin(aligner)
    return advance(aligner, frames, first, end)


@kernel
def drop_dead_visits(aligner: Aligner) -> None:
    """Keep only the visits that the best path of some cell leads through."""
    visits = aligner.visits
    for index in range(aligner.count):
        visit = aligner.cells[index].visit
        while visit and not visits[visit].new_place:
            visits[visit].new_place = 1
            visit = visits[visit].parent

    count = 1
    for visit in range(1, aligner.visit_count):
        if visits[visit].new_place:
            visits[visit].new_place = count
            visits[visit].parent = visits[visits[visit].parent].new_place
            count += 1
    for index in range(aligner.count):
        aligner.cells[index].visit = visits[aligner.cells[index].visit].new_place

    for visit in range(1, aligner.visit_count):
        place = visits[visit].new_place
        if place:
            visits[visit].new_place = 0
            visits[place] = visits[visit]
    aligner.visit_count = count


@kernel
def finish_alignment(aligner: Aligner, first_final_arc: int) -> tuple[int, float]:
    """Return the number of labels written to `aligner.timed`, or -1 if the text does not fit, and the summed score."""
    winner = best_final_cell(aligner, first_final_arc)
    if winner == NO_CELL:
        return -1, -np.inf
    total = aligner.next_cells[0].total  # no frame follows, so that cell is free
    wide_floats.set_zero(total)
    for index in range(aligner.count):
        if _is_final(aligner, aligner.cells[index], first_final_arc):
            wide_floats.add_to(total, aligner.cells[index].total)
    return trace(aligner, winner, 0), wide_floats.logarithm(total)


# --- The visits of the best cell give the times of its labels, and how well each fits its frames.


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
    """Write the labels of a cell's best path into `aligner.timed` from `first` on, and return where they end."""
    index = aligner.cells[winner].visit
    end = first + _count_labels(aligner, index)
    at = end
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
            timed.spread = visit.spread
            timed.margin = np.inf
            timed.cost = max(visit.previous_score - score, 0.0)
            timed.blank_cost = _blank_cost(aligner, visit)
        stop = visit.previous_stop
        score = visit.previous_score
        index = visit.parent
    return end
