"""From a row to a frame: the labels that pass the floor, the best first."""

import math

import numpy as np

from ctcfusion.jit import compiled, inline, lanes
from ctcfusion.jit.lanes import LANES
from ctcfusion.jit.memory import lowest_bit
from ctcfusion.search.inputs import Tables
from ctcfusion.search.scan.frames import Frames, Token, swap_tokens
from ctcfusion.search.scan.rows import MASK_BITS, PROBABILITIES, Rows, row_start

SMALLEST = math.exp(-600)
"""Relative probabilities below this count as zero. It leaves room to multiply by a prefix's mass."""

_SMALLEST_SINGLE = 1e-30  # below this, single precision is close to its limit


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
    tokens = frames.tokens
    first = frames.token_count
    best = first
    end = first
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


@inline
def _find_twin(frames: Frames, at: int, end: int) -> int:
    """Another token of the frame being made that has the same label, or else this one."""
    for other in range(frames.token_count, end):
        if other != at and frames.tokens[other].label == frames.tokens[at].label:
            return other
    return at


@compiled
def _add_up_aliases(frames: Frames, tables: Tables, end: int) -> int:
    """Columns that print the same become one token. Returns the new end of the frame's tokens."""
    tokens = frames.tokens
    at = frames.token_count
    while at < end:
        twin = at
        if tokens[at].label != tables.canonical[tokens[at].label]:
            tokens[at].label = tables.canonical[tokens[at].label]
            twin = _find_twin(frames, at, end)
        if twin == at:
            at += 1
            continue
        kept = tokens[min(at, twin)]
        kept.p = tokens[at].p + tokens[twin].p
        kept.logp = math.log(kept.p)
        end -= 1
        tokens[max(at, twin)] = tokens[end]
    return end


@inline
def gather_tokens(rows: Rows, frames: Frames, tables: Tables, least: float) -> int:
    """Start a frame with the next row's labels from a relative probability of `least` on. Returns where they end."""
    end, has_alias = _gather(rows, frames, tables, rows.next_row, min(least, 1.0))  # the best label always passes
    return _add_up_aliases(frames, tables, end) if has_alias else end


@compiled
def ensure_label(rows: Rows, frames: Frames, label: int, column: int, end: int) -> int:
    """Add a label to the frame being made, however unlikely it is. Returns the new end of the tokens."""
    for at in range(frames.token_count, end):
        if frames.tokens[at].label == label:
            return end
    token = frames.tokens[end]
    _set_token(token, rows, rows.next_row, min(column, rows.columns - 1))
    token.label = label
    if token.p < SMALLEST or column >= rows.columns:
        token.p = SMALLEST
        token.logp = math.log(SMALLEST)
    return end + 1
