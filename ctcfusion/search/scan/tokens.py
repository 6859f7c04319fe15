"""From a row to a frame: the labels that pass the floor, the best first."""

import math

import numpy as np

from ctcfusion.jit import compiled, inline, lanes
from ctcfusion.jit.lanes import LANES
from ctcfusion.jit.memory import lowest_bit, prefetch
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.objective import adjust_tokens, normalises
from ctcfusion.search.scan.frames import (
    SEVERAL,
    Frames,
    Token,
    add_frame,
    add_lone_label,
    divide,
    has_room,
    swap_tokens,
)
from ctcfusion.search.scan.rows import LOGITS, MASK_BITS, PROBABILITIES, Rows, is_padding, row_start, scan_block, weigh
from ctcfusion.search.status import BAD_ROW, DONE, FRAMES_FULL

SMALLEST = math.exp(-600)
"""Relative probabilities below this count as zero. It leaves room to multiply by a prefix's mass."""

_SMALLEST_SINGLE = 1e-30  # below this, single precision is close to its limit
_FLAT = 0.999  # only a row whose mean relative probability is above this can be padding


@inline
def _set_token(token: Token, rows: Rows, row: int, column: int) -> None:
    token.label = column
    token.p = rows.relative[row * rows.padded_columns + column]
    if rows.kind == PROBABILITIES:
        token.logp = math.log(token.p)
    else:
        token.logp = rows.values[row_start(rows, row) + column] - rows.tops[row]
    if token.p < _SMALLEST_SINGLE:
        token.p = math.exp(np.float64(token.logp))


@inline
def _passing_columns(rows: Rows, row: int, first_column: int, least: float) -> int:
    """A bit for each of MASK_BITS columns, set where the relative probability is at least `least`."""
    first = row * rows.padded_columns + first_column
    mask = 0
    for lane in range(0, MASK_BITS, LANES):
        block = lanes.load(rows.relative, first + lane, first + MASK_BITS, 0.0)
        mask |= lanes.not_below(block, lanes.splat(least)) << lane
    remaining = rows.columns - first_column
    return mask & ((1 << remaining) - 1) if remaining < MASK_BITS else mask


@inline
def _gather(rows: Rows, frames: Frames, tables: Tables, row: int, least: float) -> tuple[int, bool]:
    """Append the columns that pass, the best first. Returns where they end, and whether any is an alias."""
    tokens, first = frames.tokens, frames.token_count
    best = end = first
    has_alias = False
    for first_column in range(0, rows.columns, MASK_BITS):
        mask = _passing_columns(rows, row, first_column, least)
        while mask:
            column = first_column + lowest_bit(mask)
            mask &= mask - 1
            _set_token(tokens[end], rows, row, column)
            has_alias |= tables.canonical[column] != column
            best = end if tokens[end].p > tokens[best].p else best
            end += tokens[end].p >= SMALLEST
    swap_tokens(tokens[first], tokens[best])
    return end, has_alias


@compiled
def _add_up_aliases(frames: Frames, tables: Tables, end: int) -> int:
    """Columns that print the same become one token. Returns the new end of the frame's tokens."""
    tokens = frames.tokens
    at = frames.token_count
    while at < end:
        label = tables.canonical[tokens[at].label]
        if label != tokens[at].label:
            tokens[at].label = label
            for other in range(frames.token_count, end):
                if other != at and tokens[other].label == label:
                    kept = tokens[min(at, other)]
                    kept.p = tokens[at].p + tokens[other].p
                    kept.logp = math.log(kept.p)
                    end -= 1
                    tokens[max(at, other)] = tokens[end]
                    at -= 1
                    break
        at += 1
    return end


@compiled
def _ensure_blank(rows: Rows, frames: Frames, blank: int, row: int, end: int) -> int:
    """A lexicon may forbid every other label, and there must be a way on. Returns the new end of the tokens."""
    for at in range(frames.token_count, end):
        if frames.tokens[at].label == blank:
            return end
    token = frames.tokens[end]
    _set_token(token, rows, row, blank)
    if token.p < SMALLEST:
        token.p = SMALLEST
        token.logp = math.log(SMALLEST)
    return end + 1


@inline
def _add_weighed_row(rows: Rows, frames: Frames, tables: Tables, config: SearchConfig, floor: float) -> None:
    row = rows.next_row
    blank_leads = rows.relative[row * rows.padded_columns + tables.blank] >= 1
    floor = min(floor, config.floor if blank_leads else config.floor_off_blank, config.hotword_floor)
    total = rows.totals[row]
    end, has_alias = _gather(rows, frames, tables, row, min(floor * total, 1.0))  # the best label always passes
    if has_alias:
        end = _add_up_aliases(frames, tables, end)
    end = adjust_tokens(config.objective, frames, end)
    if tables.closed:
        end = _ensure_blank(rows, frames, tables.blank, row, end)
    add_frame(frames, end, total)
    if rows.kind != LOGITS or normalises(config.objective):
        divide(frames, total)
    else:
        frames.log_scale += rows.tops[row]


@inline
def _prefetch_row(rows: Rows, row: int) -> None:
    start = row_start(rows, row)
    for at in range(start, start + rows.columns, LANES):
        prefetch(rows.values, min(at, len(rows.values) - 1))


@inline
def read_row(rows: Rows, frames: Frames, tables: Tables, config: SearchConfig, floor: float, needs_scale: bool) -> int:
    """Add the next row to the frames. `floor` may be lower than that of the config.

    Without `needs_scale`, `log_scale` may miss the row. On BAD_ROW, `frames.time` is the row at fault.
    """
    if not has_room(frames, rows.columns):
        return FRAMES_FULL
    if rows.next_row == rows.block_size:
        scan_block(rows, min(config.floor, config.hotword_floor), needs_scale or tables.closed != 0)
    row = rows.next_row
    _prefetch_row(rows, row + rows.block_size)  # the next block arrives while this one is searched
    if floor < config.floor and rows.lone_columns[row] != SEVERAL:
        weigh(rows, row)
    if rows.lone_columns[row] != SEVERAL:
        add_lone_label(frames, tables.canonical[rows.lone_columns[row]], 1, 1.0)
    elif not rows.totals[row] < _FLAT * rows.columns and is_padding(rows, row_start(rows, row)):
        frames.time += 1
    elif math.isnan(rows.totals[row]):
        return BAD_ROW
    else:
        _add_weighed_row(rows, frames, tables, config, floor)
    rows.next_row += 1
    return DONE
