"""The best distinct texts of the lattice, each with its scores, its alignment and its words."""

from ctcfusion.jit import Array, Record, Struct, i8, inline, kernel, struct, u8
from ctcfusion.jit.arithmetic import SEED, home_slot, mix
from ctcfusion.search.frames import left_out_score
from ctcfusion.search.inputs import SPACE, SearchConfig, Tables
from ctcfusion.search.lattice import Lattice
from ctcfusion.search.results.aligner import Aligner, TimedLabel
from ctcfusion.search.results.best_text import NO_ROOM, write_label
from ctcfusion.search.results.confidence import TimedText, add_words
from ctcfusion.search.results.path_times import time_difference, time_path
from ctcfusion.search.results.paths import Paths, PathScores, begin_paths, follow, pop, push_detours, set_margins
from ctcfusion.search.state import WORK_BETWEEN_PAUSES, Beam, Search

# Why `list_best` returned
LISTED = 0
PAUSED = 1
DETOURS_FULL = 2
VISITS_FULL = 3
OUTPUT_FULL = 4
RESUMABLE = PAUSED, DETOURS_FULL


class Ends(Record):
    """Where the output for one text ends, and that of the next begins."""

    text: i8
    words: i8
    labels: i8


@struct
class NBest(Struct):
    wanted: int
    takes_detours: int  # otherwise only the prefixes of the beam are listed
    opening: Array[TimedLabel]  # committed labels of a word that the paths continue
    first_frame: int  # the one after the label of `Paths.first_link`; 0 unless a single text is wanted
    paths: Paths
    aligner: Aligner  # its `timed` holds the labels of all the texts
    timed_text: TimedText
    scores: Array[PathScores]
    ends: Array[Ends]
    count: int
    label_count: int
    seen: Array[u8]  # a hash set of the texts, with twice as many slots as `scores`


@inline
def _is_new_text(nbest: NBest, tables: Tables, lattice: Lattice) -> bool:
    """Say whether the path's text is not in the output yet, for several paths may print one text.

    If the output has no room to tell, `add_words` will say so.
    """
    text = nbest.timed_text.text
    begin = nbest.timed_text.size
    size = begin
    for at in range(nbest.paths.length - 1, -1, -1):
        link = lattice.links[nbest.paths.links[at]]
        size = write_label(tables, link.label, link.entry, text, begin, size)
    if size == NO_ROOM:
        return True
    if size > begin and text[size - 1] == SPACE:
        size -= 1

    key = SEED
    for at in range(begin, size):
        key = mix(key, text[at])
    mask = len(nbest.seen) - 1
    slot = home_slot(key, mask)
    while nbest.seen[slot]:
        if nbest.seen[slot] == key:
            return False
        slot = (slot + 1) & mask
    nbest.seen[slot] = key
    return True


@inline
def _time_labels(nbest: NBest, search: Search, detour: int, first: int) -> bool:
    """Time the current path, with the help of the earlier text that is most like it.

    For a detour that is the text that it branches from, and for a prefix of the beam it is the best text.
    """
    paths = nbest.paths
    if nbest.count:
        own = paths.detours[detour]
        text = paths.detours[own.previous].text if own.join else 0
        earlier = len(nbest.opening) + (nbest.ends[text - 1].labels if text else 0)
        if time_difference(nbest.aligner, paths, search, earlier, nbest.ends[text].labels, first):
            return True
    return time_path(nbest.aligner, paths, search, nbest.first_frame, first)


@inline
def _add_text(nbest: NBest, search: Search, detour: int) -> int:
    """Append the current path to the output."""
    paths = nbest.paths
    timed = nbest.aligner.timed
    first = nbest.label_count + len(nbest.opening)
    end = first + paths.length
    if end > len(timed):
        return OUTPUT_FULL
    if not _time_labels(nbest, search, detour, first):
        return VISITS_FULL
    set_margins(paths, search, detour, timed, end - 1)
    for at in range(len(nbest.opening)):
        timed[nbest.label_count + at] = nbest.opening[at]
    if not add_words(nbest.timed_text, search.tables, timed, nbest.label_count, end):
        return OUTPUT_FULL
    nbest.scores[nbest.count].total += left_out_score(search.frames)
    ends = nbest.ends[nbest.count]
    ends.text = nbest.timed_text.size
    ends.words = nbest.timed_text.word_count
    ends.labels = end
    paths.detours[detour].text = nbest.count
    nbest.label_count = end
    nbest.count += 1
    return LISTED


@inline
def _begin(nbest: NBest, config: SearchConfig, beam: Beam) -> None:
    nbest.count = 0
    nbest.label_count = 0
    nbest.timed_text.size = 0
    nbest.timed_text.word_count = 0
    for slot in range(len(nbest.seen)):
        nbest.seen[slot] = 0
    begin_paths(nbest.paths, config, beam)


@kernel
def list_best(nbest: NBest, search: Search, resuming: bool) -> int:
    """Fill the output.

    After anything but LISTED, the caller makes room and calls again. It resumes after one of RESUMABLE, and otherwise
    starts again.
    """
    paths = nbest.paths
    if not resuming:
        _begin(nbest, search.config, search.beam)
    work = 0
    while paths.heap_size and nbest.count < nbest.wanted:
        if work > WORK_BETWEEN_PAUSES:
            return PAUSED
        if nbest.count == len(nbest.scores):
            return OUTPUT_FULL
        if paths.detour_count + search.lattice.count > len(paths.detours):  # A path has at most a detour for each link.
            return DETOURS_FULL
        detour = pop(paths)
        follow(paths, search, detour, nbest.scores[nbest.count])
        work += paths.length
        if not _is_new_text(nbest, search.tables, search.lattice):
            continue
        if nbest.takes_detours:
            push_detours(paths, search, detour)
        status = _add_text(nbest, search, detour)
        if status != LISTED:
            return status
        work += search.control.cursor
    return LISTED
