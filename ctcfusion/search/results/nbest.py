"""The best texts in the lattice, each with its alignment and its lead over the rivals.

Every path is a prefix of the beam plus the joins at which it takes the rival's side. Each such detour
costs its gap, so a heap yields the paths best first.
"""

import math

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, f8, i4, i8, inline, int64, kernel, struct, u8
from ctcfusion.search.beam.lattice import JOIN, NO_WORD
from ctcfusion.search.beam.state import Search, exact_score
from ctcfusion.search.hashing import SEED, mix
from ctcfusion.search.inputs import SPACE
from ctcfusion.search.results import viterbi as alignment
from ctcfusion.search.results.best_text import standing, write_label
from ctcfusion.search.results.timed_words import WIDEST_MARGIN, Wording, add_words
from ctcfusion.search.results.viterbi import Aligner, TimedLabel

LISTED, PAUSED, DETOURS_FULL, VISITS_FULL, OUTPUT_FULL = range(5)

FINALISTS = 16  # prefixes of the beam that count as rivals for confidence
_WORK_BETWEEN_PAUSES = 1 << 20  # frames aligned


class Detour(Record):
    standing: f8
    prefix: i4
    join: i4  # 0 for the prefix itself
    previous: i4  # the detour that this one departs from


class Meeting(Record):
    """A path passes a join with `later` labels still to come."""

    later: i4
    rival: i4
    lead: f4


class Result(Record):
    score: f8
    lm_part: f8
    word_part: f8
    hotword_part: f8
    lm_state: i8
    # Where its output ends, and that of the next result begins
    text_end: i8
    words_end: i8
    labels_end: i8
    text: u8


@struct
class Lister(Struct):
    wanted: int
    takes_detours: int
    opening: Array[TimedLabel]  # settled labels of a word that the paths continue
    aligner: Aligner
    wording: Wording
    results: Array[Result]
    count: int
    label_count: int

    detours: Array[Detour]
    detour_count: int
    heap: Array[i4]
    heap_size: int
    finalists: Array[i4]
    path: Array[i4]  # links with labels, last first
    rival_path: Array[i4]
    meetings: Array[Meeting]
    meeting_count: int


@compiled
def _push(n: Lister, score: float, prefix: int, join: int, previous: int) -> None:
    detour = n.detours[n.detour_count]
    detour.standing, detour.prefix, detour.join, detour.previous = score, prefix, join, previous
    at = n.heap_size
    while at and n.detours[n.heap[(at - 1) >> 1]].standing < score:
        n.heap[at] = n.heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    n.heap[at] = n.detour_count
    n.detour_count, n.heap_size = n.detour_count + 1, n.heap_size + 1


@inline
def _comes_first(n: Lister, a: int, b: int) -> bool:
    """Ties go to the earlier prefix, as they do for the best text."""
    return n.detours[a].standing > n.detours[b].standing or (n.detours[a].standing == n.detours[b].standing and a < b)


@compiled
def _pop(n: Lister) -> int:
    top, n.heap_size = n.heap[0], n.heap_size - 1
    moved, at = n.heap[n.heap_size], 0
    while 2 * at + 1 < n.heap_size:
        below = 2 * at + 1
        below += below + 1 < n.heap_size and _comes_first(n, n.heap[below + 1], n.heap[below])
        if _comes_first(n, moved, n.heap[below]):
            break
        n.heap[at], at = n.heap[below], below
    n.heap[at] = moved
    return top


@inline
def _takes(n: Lister, index: int, join: int) -> bool:
    while n.detours[index].join and n.detours[index].join != join:
        index = n.detours[index].previous
    return n.detours[index].join == join


@compiled
def _follow(n: Lister, s: Search, index: int, result: Result) -> int:
    """Collect the labels, joins and scores of a detour's path. Returns the number of labels."""
    prefix = s.beam[n.detours[index].prefix]
    result.score, result.lm_state, result.lm_part = exact_score(s, prefix), prefix.lm_state, prefix.lm_part
    result.word_part, result.hotword_part = prefix.word_part, prefix.hotword_part
    at, length, n.meeting_count = prefix.link, 0, 0
    while at:
        link, gap = s.links[at], s.gaps[at]
        here, at = at, link.parent
        if link.label != JOIN:
            n.path[length] = here
            length += 1
        elif link.rival:
            meeting = n.meetings[n.meeting_count]
            meeting.later, meeting.rival, meeting.lead = length, link.rival, gap.score
            n.meeting_count += 1
            if _takes(n, index, here):
                meeting.rival, meeting.lead, at = link.parent, -gap.score, link.rival
                result.score, result.lm_part = result.score - gap.score, result.lm_part - gap.lm_part
                result.word_part -= gap.word_part
                result.hotword_part -= gap.hotword_part
    return length


@inline
def _push_detours(n: Lister, s: Search, index: int) -> None:
    """Only joins before the detour's own, so that each path comes up once."""
    detour = n.detours[index]
    at = s.links[detour.join].rival if detour.join else s.beam[detour.prefix].link
    least = n.detours[n.finalists[0]].standing - s.settings.list_threshold
    while at:
        if s.links[at].rival and detour.standing - s.gaps[at].score >= least:
            _push(n, detour.standing - s.gaps[at].score, int64(detour.prefix), int64(at), int64(index))
        at = s.links[at].parent


@inline
def _is_new_text(n: Lister, s: Search, length: int, result: Result) -> bool:
    text, begin = n.wording.text, n.wording.text_size
    size, key = begin, SEED
    for at in range(length - 1, -1, -1):
        size = write_label(s.tables, s.links[n.path[at]].label, s.links[n.path[at]].entry, text, begin, size)
    for at in range(begin, size - (size > begin and text[size - 1] == SPACE)):
        key = mix(key, text[at])
    result.text = key
    if n.detour_count > s.size and size >= 0:  # prefixes differ from each other; detours may repeat a text
        for other in range(n.count):
            if n.results[other].text == key:
                return False
    return True


@compiled
def _align(n: Lister, s: Search, length: int, first: int) -> bool:
    """Time the labels of `n.path`. False if the visits are full."""
    a = n.aligner
    for position in range(length):
        link = s.links[n.path[length - 1 - position]]
        alignment.set_chain_label(a, position, link.label, link.entry)
    alignment.set_chain_label(a, length, a.blank, NO_WORD)
    a.arcs[2 * length].end_next = 2 * length + 1
    if length:
        a.arcs[2 * length - 1].end_next = 2 * length + 1
    # The search found a way through the kept labels; only a recombined path can need the dropped ones.
    for absent, threshold in ((-np.inf, 50.0), (-700.0, 5000.0), (-700.0, np.inf)):
        a.absent, a.threshold = absent, threshold
        alignment.begin(a)
        if alignment.advance(a, s.frames, 0, s.cursor) < s.cursor:
            return False
        winner = alignment.conclude(a, 2 * length)[0]
        if winner >= 0:
            alignment.trace(a, winner, first)
            return True
    for position in range(length):  # more labels than frames: a recombined path, on the tightest input
        timed, arc = a.timed[first + position], a.arcs[2 * position + 1]
        frame = s.frames.frames[position * s.cursor // length]
        timed.label, timed.entry, timed.start, timed.stop = arc.label, arc.entry, frame.start, frame.stop
        timed.peak = timed.margin = 0.0
    return True


@inline
def _same(s: Search, a: int, b: int) -> bool:
    return s.links[a].label == s.links[b].label and (not s.tables.spelled or s.links[a].entry == s.links[b].entry)


@compiled
def _note_rival(n: Lister, s: Search, length: int, last: int, later: int, rival: int, lead: float) -> None:
    """Lower the margin of the labels in which a rival differs. `last` is the place of the path's last label."""
    own, count = later, 0
    while rival:
        while own < length and n.path[own] > rival:
            own += 1
        if own < length and n.path[own] == rival:
            break
        n.rival_path[count] = rival
        count += s.links[rival].label != JOIN
        rival = s.links[rival].parent
    own, shared = own if rival else length, 0
    while later < own and shared < count and _same(s, n.path[later], n.rival_path[shared]):
        later, shared = later + 1, shared + 1
    while later < own and shared < count and _same(s, n.path[own - 1], n.rival_path[count - 1]):
        own, count = own - 1, count - 1
    if later == own:  # the rival inserts labels here: blame the letter before them, or else the one after
        follows_letter = own < length and not s.tables.labels[s.links[n.path[own]].label].is_separator
        later, own = (own, own + 1) if follows_letter else (max(own - 1, 0), own)
    for at in range(later, own):
        timed = n.aligner.timed[last - at]
        timed.margin = min(timed.margin, lead)


@inline
def _note_rivals(n: Lister, s: Search, index: int, length: int, last: int) -> None:
    for at in range(n.meeting_count):
        meeting = n.meetings[at]
        if meeting.lead < WIDEST_MARGIN:
            _note_rival(n, s, length, last, int64(meeting.later), int64(meeting.rival), np.float64(meeting.lead))
    own = n.detours[index].prefix
    for at in range(min(s.size, FINALISTS)):
        other = n.finalists[at]
        lead = n.detours[own].standing - n.detours[other].standing
        if other != own and lead < WIDEST_MARGIN:
            _note_rival(n, s, length, last, 0, int64(s.beam[other].link), lead)


@inline
def _begin(n: Lister, s: Search) -> None:
    """Detour i is prefix i. They go through the heap once to find the finalists."""
    n.count = n.label_count = n.wording.text_size = n.wording.word_count = 0
    for finalists in (min(s.size, FINALISTS), 0):
        n.detour_count = n.heap_size = 0
        for index in range(s.size):
            _push(n, standing(s, index), index, int64(0), int64(0))
        for place in range(finalists):
            n.finalists[place] = _pop(n)


@kernel
def list_best(n: Lister, s: Search, resuming: bool) -> int:
    """Fill `n.results`. After PAUSED, resume; after anything else but LISTED, make room and start again."""
    if not resuming:
        _begin(n, s)
    work = 0
    while n.heap_size and n.count < n.wanted:
        if work > _WORK_BETWEEN_PAUSES:
            return PAUSED
        if n.count == len(n.results):
            return OUTPUT_FULL
        index, result = _pop(n), n.results[n.count]
        length = _follow(n, s, index, result)
        work += length
        if not _is_new_text(n, s, length, result):
            continue
        first = n.label_count + len(n.opening)
        if first + length > len(n.aligner.timed):
            return OUTPUT_FULL
        if n.detour_count + n.meeting_count > len(n.detours):
            return DETOURS_FULL
        if n.takes_detours:
            _push_detours(n, s, index)
        if not _align(n, s, length, first):
            return VISITS_FULL
        _note_rivals(n, s, index, length, first + length - 1)
        for at in range(len(n.opening)):
            n.aligner.timed[n.label_count + at] = n.opening[at]
        if not add_words(n.wording, s.tables, n.aligner.timed, n.label_count, first + length):
            return OUTPUT_FULL
        result.score += s.frames.log_scale - math.log(s.frames.divisor)
        result.text_end, result.words_end = n.wording.text_size, n.wording.word_count
        result.labels_end = n.label_count = first + length
        n.count, work = n.count + 1, work + s.cursor
    return LISTED
