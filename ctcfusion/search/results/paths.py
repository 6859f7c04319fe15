"""The paths of the lattice, best first.

Every path is a prefix of the beam plus its *detours*: the joins at which it takes the rival's side. Each detour
costs the lead that the winner had there, so a heap yields the paths in order.
"""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, f8, i4, i8, inline, int64, struct
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.lattice import JOIN, Lattice
from ctcfusion.search.prefixes import exact_score, expected_score
from ctcfusion.search.results.aligner import TimedLabel
from ctcfusion.search.results.best_text import prints_same
from ctcfusion.search.state import Beam, Doubt, Search

FINALISTS = 16
"""The best prefixes of the beam, which count as rivals for confidence. More change it by nothing measurable."""


class Detour(Record):
    """A path, as the last detour that it adds to an earlier one."""

    score: f8
    prefix: i4
    join: i4  # 0 for the prefix itself
    previous: i4
    text: i4  # its place in the list, once it is there


class Fork(Record):
    """A join that the current path passes, with `later` labels still to come."""

    later: i4
    rival: i4  # the side that the path did not take
    lead: f4


class PathScores(Record):
    total: f8
    lm_part: f8
    word_part: f8
    hotword_part: f8
    lm_state: i8


@struct
class Paths(Struct):
    detours: Array[Detour]
    detour_count: int
    heap: Array[i4]  # of detours
    heap_size: int
    finalists: Array[i4]  # best first

    first_link: int  # paths are followed back only to this link, which all of them share

    # The current path
    links: Array[i4]  # those that have labels, last first
    length: int
    forks: Array[Fork]
    fork_count: int


@compiled
def _push(paths: Paths, score: float, prefix: int, join: int, previous: int) -> None:
    detour = paths.detours[paths.detour_count]
    detour.score = score
    detour.prefix = prefix
    detour.join = join
    detour.previous = previous
    at = paths.heap_size
    while at and paths.detours[paths.heap[(at - 1) // 2]].score < score:
        paths.heap[at] = paths.heap[(at - 1) // 2]
        at = (at - 1) // 2
    paths.heap[at] = paths.detour_count
    paths.detour_count += 1
    paths.heap_size += 1


@inline
def _comes_first(paths: Paths, a: int, b: int) -> bool:
    """Say whether one detour comes before another. Ties go to the earlier prefix, as they do for the best text."""
    first = paths.detours[a].score
    second = paths.detours[b].score
    return first > second or (first == second and a < b)


@compiled
def pop(paths: Paths) -> int:
    """Take the detour of the best path that has not been taken yet."""
    heap = paths.heap
    top = heap[0]
    paths.heap_size -= 1
    moved = heap[paths.heap_size]
    at = 0
    while 2 * at + 1 < paths.heap_size:
        below = 2 * at + 1
        if below + 1 < paths.heap_size and _comes_first(paths, heap[below + 1], heap[below]):
            below += 1
        if _comes_first(paths, moved, heap[below]):
            break
        heap[at] = heap[below]
        at = below
    heap[at] = moved
    return top


@inline
def _push_beam(paths: Paths, config: SearchConfig, beam: Beam) -> None:
    paths.detour_count = 0
    paths.heap_size = 0
    for index in range(beam.size):
        _push(paths, expected_score(config, beam.prefixes[index]), index, int64(0), int64(0))


@inline
def begin_paths(paths: Paths, config: SearchConfig, beam: Beam) -> None:
    """Make detour i of prefix i. These go through the heap once beforehand, to find the finalists."""
    _push_beam(paths, config, beam)
    for place in range(min(beam.size, FINALISTS)):
        paths.finalists[place] = pop(paths)
    _push_beam(paths, config, beam)


@inline
def _lead_at(doubt: Doubt, lattice: Lattice, join: int) -> float:
    """Return a join's lead at the present weights.

    If those have moved so far that the rival would now have won, the two tie.
    """
    lead = lattice.leads[join]
    return max(lead.unscaled + doubt.scale * lead.lm_part + doubt.bonus_scale * lead.suited_part, 0.0)


@inline
def _takes(paths: Paths, index: int, join: int) -> bool:
    while paths.detours[index].join and paths.detours[index].join != join:
        index = paths.detours[index].previous
    return paths.detours[index].join == join


@compiled
def follow(paths: Paths, search: Search, index: int, scores: PathScores) -> None:
    """Make a detour's path the current one, and fill in its scores."""
    prefix = search.beam.prefixes[paths.detours[index].prefix]
    scores.total = exact_score(search.config, prefix)
    scores.lm_part = prefix.lm_part
    scores.word_part = prefix.word_part
    bonus_scale = search.doubt[0].bonus_scale
    scores.hotword_part = prefix.hotword_part + bonus_scale * prefix.suited_part
    scores.lm_state = prefix.lm_state
    paths.length = 0
    paths.fork_count = 0
    at = prefix.link
    while at > paths.first_link:
        link = search.lattice.links[at]
        following = link.parent
        if link.label != JOIN:
            paths.links[paths.length] = at
            paths.length += 1
        elif link.rival:
            lead = search.lattice.leads[at]
            fork = paths.forks[paths.fork_count]
            paths.fork_count += 1
            fork.later = paths.length
            fork.rival = link.rival
            fork.lead = _lead_at(search.doubt[0], search.lattice, at)
            if _takes(paths, index, at):
                following = link.rival
                fork.rival = link.parent
                fork.lead = -fork.lead
                scores.total -= _lead_at(search.doubt[0], search.lattice, at)
                scores.lm_part -= lead.lm_part
                scores.word_part -= lead.word_part
                scores.hotword_part -= lead.hotword_part + bonus_scale * lead.suited_part
        at = following
    scores.lm_part *= search.doubt[0].scale


@inline
def push_detours(paths: Paths, search: Search, index: int) -> None:
    """Push the paths that have one more detour than this one.

    Only the joins before its own count, so that each path comes up once.
    """
    links = search.lattice.links
    detour = paths.detours[index]
    least = paths.detours[paths.finalists[0]].score - search.limits.list_threshold
    at = links[detour.join].rival if detour.join else search.beam.prefixes[detour.prefix].link
    while at:
        if links[at].rival and detour.score - _lead_at(search.doubt[0], search.lattice, at) >= least:
            _push(
                paths,
                detour.score - _lead_at(search.doubt[0], search.lattice, at),
                int64(detour.prefix),
                int64(at),
                int64(index),
            )
        at = links[at].parent


# --- The margin of a label is the path's lead over the best rival that differs from it there.

WIDEST_MARGIN = 8.0
"""Rivals further behind are mostly pruned, so a wider margin would say more about the search than the word."""


@compiled
def _differing_labels(paths: Paths, tables: Tables, lattice: Lattice, later: int, rival: int) -> tuple[int, int]:
    """Return the range of `paths.links` in which the current path differs from a rival that joins it at `later`."""
    links = lattice.links
    rival_links = lattice.path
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
    """Set how far each label of the current path is ahead of its rivals, at the path's forks and in the beam.

    The path's last label is `timed[last]`.
    """
    for at in range(paths.fork_count):
        fork = paths.forks[at]
        if fork.lead < WIDEST_MARGIN:
            differing = _differing_labels(paths, search.tables, search.lattice, int64(fork.later), int64(fork.rival))
            _lower(timed, last, differing, np.float64(fork.lead))
    own = paths.detours[detour].prefix
    for at in range(min(search.beam.size, FINALISTS)):
        other = paths.finalists[at]
        lead = paths.detours[own].score - paths.detours[other].score
        if other != own and lead < WIDEST_MARGIN:
            _lower(
                timed,
                last,
                _differing_labels(
                    paths, search.tables, search.lattice, int64(0), int64(search.beam.prefixes[other].link)
                ),
                lead,
            )
