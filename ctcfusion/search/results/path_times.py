"""Times for a path of the lattice, which holds only its labels. They are aligned with the frames as a chain."""

import numpy as np

from ctcfusion.jit import compiled, inline
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.beam.state import Search
from ctcfusion.search.results import viterbi
from ctcfusion.search.results.aligner import NO_CELL, Aligner, Arc
from ctcfusion.search.results.backtrace import trace
from ctcfusion.search.results.paths import Paths

# Tries at aligning a path: the log probability of a label that the scan dropped, and the threshold. The search
# found a way through the kept labels, so only a path that was recombined can need the later tries.
_ALIGNMENT_TRIES = ((-np.inf, 50.0), (-700.0, 5000.0), (-700.0, np.inf))


@inline
def _set_arc(arc: Arc, label: int, entry: int, position: int, last_position: int) -> None:
    """An arc to a position of a chain. The last position has only its blank."""
    arc.label = label
    arc.entry = entry
    arc.first_next = 2 * position
    arc.end_next = 2 * position + 1 + (position < last_position)
    arc.rate = 1.0


@inline
def _set_chain(aligner: Aligner, paths: Paths, search: Search) -> None:
    """Arc 2n is the blank at position n, and arc 2n + 1 the label that leads on from there."""
    length = paths.length
    for position in range(length + 1):
        _set_arc(aligner.arcs[2 * position], aligner.blank, NO_WORD, position, length)
    for position in range(length):
        link = search.lattice.links[paths.links[length - 1 - position]]
        _set_arc(aligner.arcs[2 * position + 1], link.label, link.entry, position + 1, length)


@inline
def _spread_evenly(aligner: Aligner, search: Search, length: int, first: int) -> None:
    """For more labels than frames, which a recombined path can have on the tightest input."""
    for position in range(length):
        timed = aligner.timed[first + position]
        arc = aligner.arcs[2 * position + 1]
        frame = search.frames.frames[position * search.cursor // length]
        timed.label = arc.label
        timed.entry = arc.entry
        timed.start = frame.start
        timed.stop = frame.stop
        timed.peak = 0.0
        timed.margin = 0.0
        timed.cost = 0.0
        timed.blank_cost = 0.0


@compiled
def time_path(aligner: Aligner, paths: Paths, search: Search, first_frame: int, first: int) -> bool:
    """Time the labels of the current path, into `aligner.timed` from `first` on. False if the visits are full."""
    _set_chain(aligner, paths, search)
    for absent, threshold in _ALIGNMENT_TRIES:
        aligner.absent = absent
        aligner.threshold = threshold
        viterbi.begin(aligner)
        if viterbi.advance(aligner, search.frames, first_frame, search.cursor) < search.cursor:
            return False
        winner = viterbi.best_final_cell(aligner, 2 * paths.length)
        if winner != NO_CELL:
            trace(aligner, winner, first)
            return True
    _spread_evenly(aligner, search, paths.length, first)
    return True
