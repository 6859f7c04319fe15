"""From the best cell back through its visits: the times of its labels, and how well each fits its frames."""

import numpy as np

from ctcfusion.jit import compiled, inline
from ctcfusion.search.results.aligner import Aligner, Visit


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
