"""The margin of each label of a path: the path's lead over the best rival that differs from it there."""

import numpy as np

from ctcfusion.jit import Array, compiled, inline, int64
from ctcfusion.search.beam.lattice import JOIN
from ctcfusion.search.beam.state import Search
from ctcfusion.search.results.aligner import TimedLabel
from ctcfusion.search.results.paths import FINALISTS, Paths
from ctcfusion.search.results.printing import prints_same

WIDEST_MARGIN = 8.0
"""Rivals further behind are mostly pruned, so a wider margin would say more about the search than the word."""


@compiled
def _differing_labels(paths: Paths, search: Search, later: int, rival: int) -> tuple[int, int]:
    """The range of `paths.links` in which the current path differs from a rival that joins it at `later`."""
    tables = search.tables
    links = search.lattice.links
    rival_links = search.lattice.path
    # Walk back along both until they share a link.
    end = later
    count = 0
    while rival:
        while end < paths.length and paths.links[end] > rival:
            end += 1
        if end < paths.length and paths.links[end] == rival:
            break
        rival_links[count] = rival
        count += links[rival].label != JOIN
        rival = links[rival].parent
    if not rival:
        end = paths.length
    # Labels at either end may be equal although their links are not.
    shared = 0
    while later < end and shared < count and prints_same(tables, links[paths.links[later]], links[rival_links[shared]]):
        later += 1
        shared += 1
    while later < end and shared < count:
        if not prints_same(tables, links[paths.links[end - 1]], links[rival_links[count - 1]]):
            break
        end -= 1
        count -= 1
    if later < end:
        return later, end
    # The rival inserts labels here: blame the letter before them, or else the one after.
    if end < paths.length and not tables.labels[links[paths.links[end]].label].is_separator:
        return end, end + 1
    return max(end - 1, 0), end


@inline
def _lower(timed: Array[TimedLabel], last: int, differing: tuple[int, int], lead: float) -> None:
    for at in range(differing[0], differing[1]):
        timed[last - at].margin = min(timed[last - at].margin, lead)


@inline
def set_margins(paths: Paths, search: Search, detour: int, timed: Array[TimedLabel], last: int) -> None:
    """For the current path, whose last label is `timed[last]`. Its rivals are at its forks and in the beam."""
    for at in range(paths.fork_count):
        fork = paths.forks[at]
        if fork.lead < WIDEST_MARGIN:
            differing = _differing_labels(paths, search, int64(fork.later), int64(fork.rival))
            _lower(timed, last, differing, np.float64(fork.lead))
    own = paths.detours[detour].prefix
    for at in range(min(search.size, FINALISTS)):
        other = paths.finalists[at]
        lead = paths.detours[own].score - paths.detours[other].score
        if other != own and lead < WIDEST_MARGIN:
            _lower(timed, last, _differing_labels(paths, search, int64(0), int64(search.beam[other].link)), lead)
