"""From the next row to a frame: the labels that pass the floor, and those below it that the beam has a use for."""

import math

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.beam.doubt import RIVAL, count_frame
from ctcfusion.search.beam.spared import NONE, find_finisher
from ctcfusion.search.beam.state import Search
from ctcfusion.search.hotword_labels import find_hotword_labels, hotwords_pass_floor
from ctcfusion.search.objective import NO_LABEL, adjust_tokens, normalises
from ctcfusion.search.scan.frames import SEVERAL, add_frame, add_lone_label, divide, has_room
from ctcfusion.search.scan.rows import LOGITS, count_rivals, is_padding, prefetch_row, row_start, scan_block, weigh
from ctcfusion.search.scan.tokens import ensure_label, gather_tokens
from ctcfusion.search.status import BAD_ROW, DONE, FRAMES_FULL

_FLAT = 0.999  # only a row whose mean relative probability is above this can be padding


@compiled
def _add_ways_on(search: Search, end: int) -> int:
    """A lexicon or a pattern may forbid every label that passed. Returns the new end of the tokens."""
    rows = search.rows
    tables = search.tables
    finisher = find_finisher(search, search.beam, search.size)
    search.finishing_label = NO_LABEL
    if finisher != NONE:
        label = search.config.pattern.states[search.beam[finisher].pattern_state].toward
        search.finishing_label = label
        end = ensure_label(rows, search.frames, label, label, end)
    return ensure_label(rows, search.frames, tables.blank, _blank_column(search), end)


@inline
def _blank_column(search: Search) -> int:
    """A matrix that ends before the blank has a control label in its place."""
    return search.tables.blank if search.tables.blank < search.rows.columns else search.tables.first_silent_column


@inline
def _add_weighed_row(search: Search) -> None:
    rows = search.rows
    frames = search.frames
    config = search.config
    row = rows.next_row
    total = rows.totals[row]
    blank_leads = rows.relative[row * rows.padded_columns + _blank_column(search)] >= 1
    floor = search.floor if blank_leads else min(search.floor, config.floor_off_blank)
    end = gather_tokens(rows, frames, search.tables, floor * total)
    count_frame(search, int64(frames.tokens[frames.token_count].label), count_rivals(rows, row, RIVAL))
    for at in range(search.wanted_count):
        label = int64(search.wanted_labels[at])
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
    if frames.lone_label == SEVERAL or search.floor < rows.floor or hotwords_pass_floor(search):
        return
    row = rows.next_row
    end = min(rows.block_size, row + until - frames.time)
    while row < end and rows.lone_columns[row] == frames.lone_label:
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
        scan_block(rows, min(search.floor, config.scan_floor), search.detailed != 0 or config.is_constrained != 0)
    row = rows.next_row
    prefetch_row(rows, row + rows.block_size)  # the next block arrives while this one is searched
    search.wanted_count = 0
    if hotwords_pass_floor(search):
        find_hotword_labels(search)
    if (search.floor < rows.floor or search.wanted_count) and rows.lone_columns[row] != SEVERAL:
        weigh(rows, row)
    if rows.lone_columns[row] != SEVERAL:
        label = int64(search.tables.canonical[rows.lone_columns[row]])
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
