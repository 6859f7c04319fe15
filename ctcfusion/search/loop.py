"""The one search loop. Offline decoding is a stream of one chunk; batches and tuning come here too.

A kernel here returns a status of `status`. After any but DONE, it is called again and goes on where it stopped.
"""

from ctcfusion.jit import ReadOnly, compiled, f4, inline, kernel
from ctcfusion.jit.lanes import LANES
from ctcfusion.jit.memory import floats_at
from ctcfusion.search.arithmetic import SEED
from ctcfusion.search.beam.doubt import (
    are_weights_due,
    begin_doubt,
    follow_recent_doubt,
    set_bonus_scale,
    settle_weights,
)
from ctcfusion.search.beam.fusion import word_look_ahead
from ctcfusion.search.beam.lattice import NO_WORD, new_link
from ctcfusion.search.beam.limits import set_limits
from ctcfusion.search.beam.memo import set_start
from ctcfusion.search.beam.prefixes import merge_key
from ctcfusion.search.beam.settling import begin_settling, settle
from ctcfusion.search.beam.state import Search
from ctcfusion.search.beam.step import step
from ctcfusion.search.beam.widening import begin_widening, note_reach, review_frame, take_checkpoint
from ctcfusion.search.objective import NO_LABEL, opening_label
from ctcfusion.search.reading import read_row, skip_repeats
from ctcfusion.search.results.best_text import begin_text, write_best, write_stable
from ctcfusion.search.scan.frames import ANY_ENTRY, add_lone_label, clear, has_room
from ctcfusion.search.scan.rows import UNDECIDED, has_more, rewind
from ctcfusion.search.status import (
    BEGIN,
    DONE,
    FINISH,
    FINISH_TEXT,
    FINISH_WORD,
    FRAMES_FULL,
    PAUSED,
    RECONFIGURE,
    TEXT_FULL,
    TIME_TO_COMMIT,
    WHOLE_UTTERANCE,
    WORK_BETWEEN_PAUSES,
    WRITE_STABLE,
    WRITE_TEXT,
)

COMMIT_INTERVAL = 1 << 13
"""Links, or frames, before the lattice is first compacted: some minutes of speech, and still within the cache."""


@inline
def _take(search: Search, task: int) -> bool:
    is_asked = search.tasks & task != 0
    search.tasks &= ~task
    return is_asked


@inline
def _begin_beam(search: Search) -> None:
    """It holds the empty text, after the objective's opening frame if there is one."""
    search.size = 1
    search.beam[0] = search.empty[0]
    prefix = search.beam[0]
    prefix.text = SEED
    prefix.hot_state = search.config.hotwords.start
    prefix.look_ahead = word_look_ahead(search, prefix)
    prefix.rank = prefix.look_ahead
    opening = opening_label(search.config.objective)
    if opening == NO_LABEL:
        prefix.blank = 1.0
        prefix.last = search.tables.blank
    else:
        add_lone_label(search.frames, opening, 1, 1.0)
        search.cursor = 1
        prefix.emitting = 1.0
        prefix.last = opening
        prefix.link = new_link(search.lattice, 0, opening, NO_WORD, 0)
    prefix.key = merge_key(search, prefix)


@compiled
def _begin(search: Search) -> None:
    search.rows.kind = UNDECIDED
    clear(search.frames)
    set_start(search.memo, search.tables, search.config)
    begin_text(search.best_text)
    search.lattice.count = 1
    search.cursor = 0
    search.steps = 0
    search.link_limit = COMMIT_INTERVAL
    search.frame_limit = search.commit_interval
    search.follower_place = 0
    search.required_entry = ANY_ENTRY
    search.finishing_label = NO_LABEL
    search.leading = 0.0
    begin_doubt(search)
    begin_widening(search)
    begin_settling(search)
    _begin_beam(search)


@inline
def _has_input(search: Search) -> bool:
    return has_more(search.rows) or search.tasks & FINISH != 0


@inline
def _read_input(search: Search) -> int:
    """The next row, or after the last row the next closing label that the tasks ask for."""
    if has_more(search.rows):
        if are_weights_due(search):
            follow_recent_doubt(search)
            set_limits(search, search.widening)
        skip_repeats(search, min(search.trail.due, search.settling_time))
        if not has_more(search.rows):
            return DONE
        if search.frames.time >= search.settling_time:
            settle(search)
        if search.frames.time >= search.trail.due:
            take_checkpoint(search)
        search.work += search.rows.columns // LANES
        return read_row(search)
    if not has_room(search.frames, 1):
        return FRAMES_FULL
    if _take(search, FINISH_WORD):
        settle_weights(search)
        set_limits(search, search.widening)
        add_lone_label(search.frames, search.tables.closing_label, 0, 1.0)
    elif _take(search, FINISH_TEXT):
        add_lone_label(search.frames, search.tables.closing_label + 1, 0, 1.0)
    return DONE


@inline
def _search_frame(search: Search) -> int:
    frames = search.frames
    if search.lattice.count > search.link_limit or search.cursor > search.frame_limit:
        return TIME_TO_COMMIT if write_stable(search) else TEXT_FULL
    frame = frames.frames[search.cursor]
    search.work += search.size * (frame.end_token - frame.first_token)
    step(search, frame)
    if search.status:
        return search.status
    search.progress += 1
    if search.detailed:
        search.cursor += 1
    else:  # nothing will read the frame again
        search.cursor = 0
        frames.count = 0
        frames.token_count = 0
    review_frame(search, frames.tokens[frame.first_token].label)
    return DONE


@inline
def _write_texts(search: Search) -> int:
    if search.tasks & WRITE_STABLE and not write_stable(search):
        return TEXT_FULL
    if search.tasks & WRITE_TEXT and not write_best(search):
        return TEXT_FULL
    return DONE


@compiled
def _search_rows(search: Search) -> int:
    """Search the rest of `search.rows`, and do `search.tasks`."""
    if _take(search, BEGIN):
        _begin(search)
    if _take(search, RECONFIGURE):
        set_bonus_scale(search, search.doubt[0].bonus_scale)
        begin_widening(search)
    while search.cursor < search.frames.count or _has_input(search):
        if search.work > WORK_BETWEEN_PAUSES:
            return PAUSED
        status = _search_frame(search) if search.cursor < search.frames.count else _read_input(search)
        if status:
            return status
    status = _write_texts(search)
    if status == DONE:
        rewind(search.rows)
        note_reach(search)
    return status


@inline
def _search_queue(search: Search) -> int:
    """Write the best text of each utterance after that of the one before."""
    queue = search.queue
    while queue.done < len(queue.utterances):
        utterance = queue.utterances[queue.done]
        search.rows.values = floats_at(utterance.address, utterance.size)
        search.rows.columns = utterance.columns
        search.config = queue.configs[utterance.config]
        status = _search_rows(search)
        if status:
            return status
        queue.done += 1
        search.best_text.begin = search.best_text.size + 1
        search.tasks = WHOLE_UTTERANCE
    search.best_text.begin = 0
    return DONE


@kernel
def run(search: Search, values: ReadOnly[f4]) -> int:
    """Work off `search.queue` if anything waits there. Else search `values`, a flattened matrix, and do the tasks."""
    search.work = 0
    search.status = DONE
    if search.queue.done < len(search.queue.utterances):
        return _search_queue(search)
    search.rows.values = floats_at(values.ctypes.data, len(values))
    return _search_rows(search)


@kernel
def scan_only(search: Search, values: ReadOnly[f4]) -> int:
    """Fill `search.frames` without searching them."""
    search.rows.values = floats_at(values.ctypes.data, len(values))
    while has_more(search.rows):
        status = read_row(search)
        if status:
            return status
    rewind(search.rows)
    return DONE
