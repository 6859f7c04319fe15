"""The one search loop. Offline decoding is a stream of one chunk; batches and tuning come here too.

A kernel here returns a status from `state`. After any but DONE, it is called again and goes on where it stopped.
"""

import math

from ctcfusion.jit import ReadOnly, compiled, f4, inline, int64, kernel
from ctcfusion.jit.arithmetic import SEED
from ctcfusion.jit.lanes import LANES
from ctcfusion.jit.memory import floats_at
from ctcfusion.search.doubt import (
    are_weights_due,
    begin_doubt,
    count_frame,
    follow_recent_doubt,
    set_bonus_scale,
    settle_weights,
)
from ctcfusion.search.frames import ANY_ENTRY, SEVERAL, add_frame, add_lone_label, clear, divide, has_room
from ctcfusion.search.fusion import word_look_ahead
from ctcfusion.search.going_back import begin_widening, note_reach, review_frame, take_checkpoint, widen
from ctcfusion.search.hotword_matching import find_hotword_labels, hotwords_pass_floor
from ctcfusion.search.inputs import Tables
from ctcfusion.search.lattice import NO_WORD, new_link
from ctcfusion.search.limits import RIVAL
from ctcfusion.search.memo import set_start
from ctcfusion.search.objective import NO_LABEL, adjust_tokens, normalises, opening_label
from ctcfusion.search.prefixes import merge_key
from ctcfusion.search.pruning import NONE, find_finisher
from ctcfusion.search.results.best_text import begin_text, write_best, write_stable
from ctcfusion.search.scan import (
    LOGITS,
    UNDECIDED,
    Rows,
    count_from,
    ensure_label,
    gather_tokens,
    has_more,
    is_listed,
    is_padding,
    prefetch_row,
    raised_floor,
    relative_logp,
    rewind,
    row_start,
    scan_block,
    weigh,
)
from ctcfusion.search.settling import begin_settling, settle
from ctcfusion.search.state import (
    BAD_ROW,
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
    Control,
    Search,
)
from ctcfusion.search.step import step

COMMIT_INTERVAL = 1 << 13
"""Links, or frames, before the lattice is first compacted: some minutes of speech, and still within the cache."""


@inline
def _take(control: Control, task: int) -> bool:
    is_asked = control.tasks & task != 0
    control.tasks &= ~task
    return is_asked


@inline
def _begin_beam(search: Search) -> None:
    """Put the empty text into the beam, after the objective's opening frame if there is one."""
    search.beam.size = 1
    search.beam.prefixes[0] = search.scratch.empty[0]
    prefix = search.beam.prefixes[0]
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
        search.control.cursor = 1
        prefix.emitting = 1.0
        prefix.last = opening
        prefix.link = new_link(search.lattice, 0, opening, NO_WORD, 0)
    prefix.key = merge_key(search.tables, search.memo, prefix)


@compiled
def _begin(search: Search) -> None:
    search.rows.kind = UNDECIDED
    clear(search.frames)
    set_start(search.memo, search.tables, search.config)
    begin_text(search.best_text)
    search.lattice.count = 1
    search.control.cursor = 0
    search.control.link_limit = COMMIT_INTERVAL
    search.control.frame_limit = search.control.commit_interval
    search.beam.follower_place = 0
    search.candidates.required_entry = ANY_ENTRY
    search.beam.finishing_label = NO_LABEL
    search.beam.leading = 0.0
    begin_doubt(search)
    begin_widening(search)
    begin_settling(search.settling)
    _begin_beam(search)


@inline
def _has_input(control: Control, rows: Rows) -> bool:
    return has_more(rows) or control.tasks & FINISH != 0


@inline
def _read_input(search: Search) -> int:
    """Read the next row or, after the last row, the next closing label that the tasks ask for."""
    if has_more(search.rows):
        if are_weights_due(search.config, search.doubt[0]):
            follow_recent_doubt(search)
            widen(search, search.limits.widening)
        skip_repeats(search, min(search.trail.due, search.settling.time))
        if not has_more(search.rows):
            return DONE
        if search.frames.time >= search.settling.time:
            settle(search)
        if search.frames.time >= search.trail.due:
            take_checkpoint(search)
        search.control.work += search.rows.columns // LANES
        return read_row(search)
    if not has_room(search.frames, 1):
        return FRAMES_FULL
    if _take(search.control, FINISH_WORD):
        settle_weights(search)
        widen(search, search.limits.widening)
        add_lone_label(search.frames, search.tables.closing_label, 0, 1.0)
    elif _take(search.control, FINISH_TEXT):
        add_lone_label(search.frames, search.tables.closing_label + 1, 0, 1.0)
    return DONE


@inline
def _search_frame(search: Search) -> int:
    frames = search.frames
    if search.lattice.count > search.control.link_limit or search.control.cursor > search.control.frame_limit:
        return TIME_TO_COMMIT if write_stable(search) else TEXT_FULL
    frame = frames.frames[search.control.cursor]
    search.control.work += search.beam.size + frame.end_token - frame.first_token
    step(search, frame)
    if search.control.status:
        return search.control.status
    search.control.progress += 1
    if search.control.detailed:
        search.control.cursor += 1
    else:  # nothing will read the frame again
        search.control.cursor = 0
        frames.count = 0
        frames.token_count = 0
    review_frame(search, frames.tokens[frame.first_token].label)
    return DONE


@inline
def _write_texts(search: Search) -> int:
    if search.control.tasks & WRITE_STABLE and not write_stable(search):
        return TEXT_FULL
    if search.control.tasks & WRITE_TEXT and not write_best(search):
        return TEXT_FULL
    return DONE


@compiled
def _search_rows(search: Search) -> int:
    """Search the rest of `search.rows`, and do `control.tasks`."""
    if _take(search.control, BEGIN):
        _begin(search)
    if _take(search.control, RECONFIGURE):
        set_bonus_scale(search.config, search.doubt[0], search.doubt[0].bonus_scale)
        begin_widening(search)
    while search.control.cursor < search.frames.count or _has_input(search.control, search.rows):
        if search.control.work > WORK_BETWEEN_PAUSES:
            return PAUSED
        status = _search_frame(search) if search.control.cursor < search.frames.count else _read_input(search)
        if status:
            return status
    status = _write_texts(search)
    if status == DONE:
        rewind(search.rows)
        note_reach(search.frames, search.trail)
    return status


@inline
def _search_queue(search: Search) -> int:
    """Write the best text of each utterance after that of the one before."""
    queue = search.queue
    while queue.done < len(queue.utterances):
        utterance = queue.utterances[queue.done]
        search.rows.values = floats_at(utterance.address, utterance.size)
        search.rows.columns = utterance.columns
        search.rows.stride = utterance.stride
        search.config = queue.configs[utterance.config]
        status = _search_rows(search)
        if status:
            return status
        queue.done += 1
        search.best_text.begin = search.best_text.size + 1
        search.control.tasks = WHOLE_UTTERANCE
    search.best_text.begin = 0
    return DONE


@kernel
def run(search: Search, values: ReadOnly[f4]) -> int:
    """Work off `search.queue` if anything waits there. Else search `values`, a flattened matrix, and do the tasks."""
    search.control.work = 0
    search.control.status = DONE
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


# --- From the next row to a frame. It gets the labels that pass the floor, and those below that the beam needs.

_FLAT = 0.999  # only a row whose mean relative probability is above this can be padding


@compiled
def _add_ways_on(search: Search, end: int) -> int:
    """Add the blank and the pattern's next label to the frame, and return the new end of its tokens.

    A lexicon or a pattern may forbid every label that passed the floor.
    """
    rows = search.rows
    tables = search.tables
    finisher = find_finisher(search, search.beam.prefixes, search.beam.size)
    search.beam.finishing_label = NO_LABEL
    if finisher != NONE:
        label = search.config.pattern.states[search.beam.prefixes[finisher].pattern_state].toward
        search.beam.finishing_label = label
        end = ensure_label(rows, search.frames, label, label, end)
    return ensure_label(rows, search.frames, tables.blank, _blank_column(tables, rows), end)


@inline
def _blank_column(tables: Tables, rows: Rows) -> int:
    """Return the blank's column. A matrix that ends before the blank has a control label in its place."""
    return tables.blank if tables.blank < rows.columns or is_listed(rows) else tables.first_silent_column


@inline
def _least_relative(search: Search, rivals: int) -> float:
    """Return the relative probability from which the labels of the next row are tried."""
    rows = search.rows
    pruning = search.config.pruning
    floor = search.limits.floor
    if pruning.floor_off_blank < floor and relative_logp(rows, _blank_column(search.tables, rows)) < 0:
        floor = pruning.floor_off_blank
    least = floor * rows.totals[rows.next_row]
    may_be_too_many = least < RIVAL or rivals >= pruning.most_labels
    return raised_floor(rows, least, pruning.most_labels) if pruning.most_labels and may_be_too_many else least


@inline
def _add_weighed_row(search: Search) -> None:
    rows = search.rows
    frames = search.frames
    config = search.config
    row = rows.next_row
    total = rows.totals[row]
    rivals = count_from(rows, row, RIVAL) - 1
    end = gather_tokens(rows, frames, search.tables, _least_relative(search, rivals))
    count_frame(search, int64(frames.tokens[frames.token_count].label), rivals)
    for at in range(search.wanted.count):
        label = int64(search.wanted.labels[at])
        end = ensure_label(rows, frames, label, label, end)
    end = adjust_tokens(config.objective, frames, end)
    if config.is_constrained:
        end = _add_ways_on(search, end)
    add_frame(frames, end, total)
    if rows.kind != LOGITS or normalises(config.objective):
        divide(frames, total)
    else:
        frames.log_scale += rows.tops[row]


@inline
def skip_repeats(search: Search, until: int) -> None:
    """Pass the rows of this block that only repeat the last frame's lone label, up to a time. Most rows do."""
    rows = search.rows
    frames = search.frames
    may_want_more = search.limits.floor < rows.floor or hotwords_pass_floor(search.config, search.doubt[0])
    if frames.lone_label == SEVERAL or may_want_more:
        return
    row = rows.next_row
    end = min(rows.block_size, row + until - frames.time)
    while row < end and rows.lone_labels[row] == frames.lone_label:
        prefetch_row(rows, row + rows.block_size)
        row += 1
    if row > rows.next_row:
        add_lone_label(frames, frames.lone_label, row - rows.next_row, 1.0)
        rows.next_row = row


@inline
def read_row(search: Search) -> int:
    """Add the next row to the frames. On BAD_ROW, `frames.time` is the row at fault.

    Unless the search is detailed, `frames.log_scale` misses the rows in which one label is all there is.
    """
    rows = search.rows
    frames = search.frames
    config = search.config
    if not has_room(frames, rows.columns):
        return FRAMES_FULL
    if rows.next_row == rows.block_size:
        weighs_all = search.control.detailed != 0 or config.is_constrained != 0
        scan_block(rows, min(search.limits.floor, config.scan_floor), weighs_all)
    row = rows.next_row
    prefetch_row(rows, row + rows.block_size)  # the next block arrives while this one is searched
    search.wanted.count = 0
    if hotwords_pass_floor(config, search.doubt[0]):
        find_hotword_labels(search)
    if (search.limits.floor < rows.floor or search.wanted.count) and rows.lone_labels[row] != SEVERAL:
        weigh(rows, row)
    if rows.lone_labels[row] != SEVERAL:
        label = int64(search.tables.canonical[rows.lone_labels[row]])
        count_frame(search, label, 0)
        add_lone_label(frames, label, 1, 1.0)
    elif not rows.totals[row] < _FLAT * rows.columns and is_padding(rows, row_start(rows, row)):
        frames.time += 1
    elif math.isnan(rows.totals[row]):
        return BAD_ROW
    else:
        _add_weighed_row(search)
    rows.next_row += 1
    return DONE
