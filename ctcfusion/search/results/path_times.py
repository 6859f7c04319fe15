"""Times for a path of the lattice, which holds only its labels. They are aligned with the frames as a chain.

Most texts of a list differ from an earlier one in a word or two. Only that stretch is aligned again. It starts and
ends next to a frame that has a single label, through which every alignment must pass.
"""

import numpy as np

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.frames import Frames
from ctcfusion.search.lattice import NO_WORD, Lattice, Link
from ctcfusion.search.results import viterbi
from ctcfusion.search.results.aligner import NO_CELL, Aligner, Arc, TimedLabel
from ctcfusion.search.results.paths import Paths
from ctcfusion.search.results.viterbi import trace
from ctcfusion.search.state import Control, Search

# Tries at aligning a path: the log probability of a label that the scan dropped, and the threshold. The search
# found a way through the kept labels, so only a path that was recombined can need the later tries.
_ALIGNMENT_TRIES = ((-np.inf, 50.0), (-700.0, 5000.0), (-700.0, np.inf))
_SHARED_LABELS = 2  # that are aligned again on either side of a difference, since it may move them
_NO_FRAME = -1


@inline
def _link_at(paths: Paths, lattice: Lattice, position: int) -> Link:
    return lattice.links[paths.links[paths.length - 1 - position]]


@inline
def _set_arc(arc: Arc, label: int, entry: int, position: int, last_position: int) -> None:
    """Set an arc to a position of a chain. The last position has only its blank."""
    arc.label = label
    arc.entry = entry
    arc.first_next = 2 * position
    arc.end_next = 2 * position + 1 + (position < last_position)
    arc.rate = 1.0


@compiled
def _set_chain(aligner: Aligner, paths: Paths, lattice: Lattice, begin: int, end: int) -> None:
    """Make a chain of some labels of the current path.

    Arc 2n is the blank at position n, and arc 2n + 1 is the label after it.
    """
    length = end - begin
    for position in range(length + 1):
        _set_arc(aligner.arcs[2 * position], aligner.blank, NO_WORD, position, length)
    for position in range(length):
        link = _link_at(paths, lattice, begin + position)
        _set_arc(aligner.arcs[2 * position + 1], link.label, link.entry, position + 1, length)


@inline
def _spread_evenly(aligner: Aligner, control: Control, frames: Frames, length: int, first: int) -> None:
    """Time a path that has more labels than frames, as a recombined path can on the tightest input."""
    for position in range(length):
        timed = aligner.timed[first + position]
        arc = aligner.arcs[2 * position + 1]
        frame = frames.frames[position * control.cursor // length]
        timed.label = arc.label
        timed.entry = arc.entry
        timed.start = frame.start
        timed.stop = frame.stop
        timed.peak = 0.0
        timed.spread = 0.0
        timed.margin = 0.0
        timed.cost = 0.0
        timed.blank_cost = 0.0


@compiled
def time_path(aligner: Aligner, paths: Paths, search: Search, first_frame: int, first: int) -> bool:
    """Time the labels of the current path, into `aligner.timed` from `first` on.

    Return False if the visits are full.
    """
    _set_chain(aligner, paths, search.lattice, int64(0), paths.length)
    for absent, threshold in _ALIGNMENT_TRIES:
        aligner.absent = absent
        aligner.threshold = threshold
        viterbi.begin(aligner)
        if viterbi.advance(aligner, search.frames, first_frame, search.control.cursor) < search.control.cursor:
            return False
        winner = viterbi.best_final_cell(aligner, 2 * paths.length)
        if winner != NO_CELL:
            trace(aligner, winner, first)
            return True
    _spread_evenly(aligner, search.control, search.frames, paths.length, first)
    return True


@inline
def _is_same(link: Link, timed: TimedLabel) -> bool:
    return link.label == timed.label and link.entry == timed.entry


@compiled
def _sure_frame_after(search: Search, timed: TimedLabel) -> int:
    """Return the frame that follows a label if it has a single token, and otherwise _NO_FRAME."""
    frames = search.frames.frames
    low = 0
    high = search.control.cursor
    while low < high:
        middle = (low + high) // 2
        if frames[middle].start < timed.stop:
            low = middle + 1
        else:
            high = middle
    takes_time = timed.stop > timed.start  # a closing label does not, so its own frame would be found
    is_sure = takes_time and low < search.control.cursor and frames[low].end_token == frames[low].first_token + 1
    return low if is_sure else _NO_FRAME


@inline
def _shared_ends(aligner: Aligner, paths: Paths, search: Search, earlier: int, earlier_end: int) -> tuple[int, int]:
    """Return how many labels at the start of the current path, and at its end, can keep the earlier text's times."""
    timed = aligner.timed
    shortest = min(paths.length, earlier_end - earlier)
    head = 0
    while head < shortest and _is_same(_link_at(paths, search.lattice, head), timed[earlier + head]):
        head += 1
    tail = 0
    while head + tail < shortest:
        if not _is_same(_link_at(paths, search.lattice, paths.length - 1 - tail), timed[earlier_end - 1 - tail]):
            break
        tail += 1

    head = max(head - _SHARED_LABELS, 0)
    while head and _sure_frame_after(search, timed[earlier + head - 1]) == _NO_FRAME:
        head -= 1
    tail = max(tail - _SHARED_LABELS, 0)
    while tail and _sure_frame_after(search, timed[earlier_end - 1 - tail]) == _NO_FRAME:
        tail -= 1
    return head, tail


@inline
def _copy_times(aligner: Aligner, source: int, target: int, count: int) -> None:
    for at in range(count):
        aligner.timed[target + at] = aligner.timed[source + at]
        aligner.timed[target + at].margin = np.inf


@compiled
def time_difference(aligner: Aligner, paths: Paths, search: Search, earlier: int, earlier_end: int, first: int) -> bool:
    """Do what `time_path` does, but only where the path differs from an earlier text that has been timed.

    Return False if the path must be aligned whole after all.
    """
    timed = aligner.timed
    head, tail = _shared_ends(aligner, paths, search, earlier, earlier_end)
    first_frame = _sure_frame_after(search, timed[earlier + head - 1]) if head else 0
    end_frame = _sure_frame_after(search, timed[earlier_end - 1 - tail]) if tail else search.control.cursor
    end = paths.length - tail

    _set_chain(aligner, paths, search.lattice, head, end)
    aligner.absent, aligner.threshold = _ALIGNMENT_TRIES[0]
    viterbi.begin(aligner)
    if viterbi.advance(aligner, search.frames, first_frame, end_frame) < end_frame:
        return False
    winner = viterbi.best_final_cell(aligner, 2 * (end - head))
    if winner == NO_CELL:
        return False
    trace(aligner, winner, first + head)
    if tail and timed[first + end - 1].stop != timed[earlier_end - 1 - tail].stop:  # the two have not met again
        return False
    _copy_times(aligner, earlier, first, head)
    _copy_times(aligner, earlier_end - tail, first + end, tail)
    return True
