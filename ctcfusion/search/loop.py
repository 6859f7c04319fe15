"""The one search loop. Offline decoding is a stream of one chunk; batches and tuning come here too."""

from ctcfusion.jit import inline, kernel
from ctcfusion.jit.memory import floats_at
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.beam.memo import set_start
from ctcfusion.search.beam.prune import new_link
from ctcfusion.search.beam.spelling import look_ahead
from ctcfusion.search.beam.state import (
    BEGIN,
    DONE,
    FINISH_TEXT,
    FINISH_WORD,
    FRAMES_FULL,
    PAUSED,
    TEXT_FULL,
    TIME_TO_SETTLE,
    WRITE_STABLE,
    WRITE_TEXT,
    Search,
)
from ctcfusion.search.beam.step import set_merge_key, step
from ctcfusion.search.hashing import SEED
from ctcfusion.search.results.best_text import write_best, write_stable
from ctcfusion.search.scan import frames
from ctcfusion.search.scan.rows import Values, scan
from ctcfusion.search.trie import ROOT

SETTLING_INTERVAL = 1 << 13  # links, or frames

_WORK_BETWEEN_PAUSES = 1 << 20  # some hundredths of a second, after which Python can see Ctrl-C


@inline
def _begin(s: Search) -> None:
    if not s.replaying:
        frames.clear(s.frames)
    set_start(s.memo, s.tables, s.settings)
    s.cursor = s.steps = s.stable_link = s.keeper = 0
    s.stable_size = s.text_size = s.text_begin
    s.size = s.link_count = 1
    s.link_limit, s.frame_limit = SETTLING_INTERVAL, s.frame_interval
    s.threshold, empty = s.settings.threshold, s.beam[0]
    empty.blank, empty.text, empty.tail, empty.last, empty.node = 1.0, SEED, 0, s.tables.blank, ROOT
    empty.emitting = empty.base = empty.credit = empty.lm_part = empty.word_part = empty.hotword_part = 0.0
    empty.link = empty.lm_state = empty.letters = empty.marks = empty.skipped_marks = empty.is_new = 0
    empty.hot_state = s.settings.hotwords.start
    empty.rank = empty.outlook = look_ahead(s, empty)
    if s.settings.opens_with_separator:
        frames.add_certain_frame(s.frames, s.settings.separator, 1)
        empty.blank, empty.emitting, empty.last, s.cursor = 0.0, 1.0, s.settings.separator, 1
        empty.link = new_link(s, empty.link, empty.last, NO_WORD, 0)
    set_merge_key(s, empty)


@inline
def _take(s: Search, task: int) -> bool:
    is_asked = s.tasks & task != 0
    s.tasks &= ~task
    return is_asked


@inline
def _more_frames(s: Search, values: Values) -> int:
    f = s.frames
    if not frames.has_room(f):
        return FRAMES_FULL
    if f.position < len(values):
        return scan(f, s.tables, s.settings, values, s.detailed != 0)
    is_last = not _take(s, FINISH_WORD) and _take(s, FINISH_TEXT)
    frames.add_certain_frame(f, s.tables.closing_label + is_last, 0)
    return DONE


@inline
def _write_texts(s: Search) -> bool:
    return (not s.tasks & WRITE_STABLE or write_stable(s)) and (not s.tasks & WRITE_TEXT or write_best(s))


@kernel
def run(s: Search, values: Values) -> int:
    """Search `values` from `s.frames.position` on, and do `s.tasks`; or else work off the queue."""
    f, work, s.status = s.frames, 0, DONE
    while work < _WORK_BETWEEN_PAUSES and not s.status:
        if s.queued:
            errand = s.queue[len(s.queue) - s.queued]
            values, s.settings = floats_at(errand.address, errand.size), s.queue_settings[errand.settings]
        if _take(s, BEGIN):
            _begin(s)
        while s.cursor < f.count:
            if s.link_count > s.link_limit or (s.detailed and s.cursor > s.frame_limit):
                return TIME_TO_SETTLE if write_stable(s) else TEXT_FULL
            frame = f.frames[s.cursor]
            work += s.size * (frame.end_token - frame.first_token)
            step(s, frame)
            if s.status:
                return s.status
            s.cursor, s.progress = s.cursor + 1, s.progress + 1
            if work > _WORK_BETWEEN_PAUSES:
                return PAUSED
        if f.position < len(values) or s.tasks & (FINISH_WORD | FINISH_TEXT):
            if not s.detailed and not s.replaying:
                s.cursor = f.count = f.token_count = 0
            s.status, work = _more_frames(s, values), work + len(f.relative) // 16
        elif not _write_texts(s):
            return TEXT_FULL
        elif s.queued > 1:
            f.position, s.text_begin, s.tasks, s.queued = 0, s.text_size + 1, s.queue_tasks, s.queued - 1
        else:
            f.position = s.queued = 0
            return DONE
    return s.status or PAUSED


@kernel
def scan_only(s: Search, values: Values) -> int:
    """Fill `s.frames` without searching them."""
    if _take(s, BEGIN):
        frames.clear(s.frames)
    while s.frames.position < len(values) or s.tasks & (FINISH_WORD | FINISH_TEXT):
        status = _more_frames(s, values)
        if status:
            return status
    s.frames.position = 0
    return DONE
