"""From the rows of a matrix to frames, which hold only the labels that are worth trying.

A vectorised pass over a block of rows finds each row's best label. In most rows no other label is near it, and then
the best text needs no `exp`. No branch in that pass depends on a value, so the processor works on several rows at once.
The other rows are *weighed*: their probabilities are worked out, and the labels that pass the floor become tokens.
"""

import math

import numpy as np

from ctcfusion.jit import Array, Struct, compiled, f4, float32, i4, inline, lanes, struct
from ctcfusion.jit.lanes import LANES
from ctcfusion.jit.memory import count_bits, lowest_bit, prefetch
from ctcfusion.search.frames import SEVERAL, Frames, Token, swap_tokens
from ctcfusion.search.inputs import Tables

# What the values are
UNDECIDED = 0
LOGITS = 1  # or log-probabilities
PROBABILITIES = 2

MASK_BITS = 64  # columns that are compared with the floor in one go

LARGEST_SUM = 1.5  # of a row of probabilities, which rounding may have raised

_BLOCK = 1 << 12  # padded values in a block; they stay in the first-level cache
_SUM_TOLERANCE = 0.015  # covers bfloat16, and thirds written as .33
_JUST_NEGATIVE = -1e-30
FEW_COLUMNS = 8  # a uniform distribution over so few can be meant; over more it is padding


@struct
class Rows(Struct):
    _rebound_ = ("values",)

    values: Array[f4]  # a matrix of shape (rows, columns), flattened
    columns: int
    padded_columns: int
    kind: int
    is_classified: int  # `kind` takes these values into account
    floor: float  # at which the block was scanned
    block_start: int  # in `values`
    block_size: int  # in rows
    next_row: int  # of the block

    # For each row of the block
    tops: Array[f4]
    lone_columns: Array[i4]  # the only one that passes the floor; SEVERAL in the rows that have been weighed
    weighed_rows: Array[i4]
    relative: Array[f4]  # [row, padded column]: probabilities over that of the best
    totals: Array[f4]  # of `relative`; NaN where a value is NaN or +inf


def new_rows(columns: int) -> Rows:
    padded_columns = columns + -columns % MASK_BITS
    size = max(_BLOCK // padded_columns, 1)
    rows = Rows(columns=columns, padded_columns=padded_columns, relative=np.zeros(size * padded_columns, np.float32))
    rows.tops = np.zeros(size, np.float32)
    rows.totals = np.zeros(size, np.float32)
    rows.lone_columns = np.zeros(size, np.int32)
    rows.weighed_rows = np.zeros(size, np.int32)
    return rows


@inline
def rewind(rows: Rows) -> None:
    """Get ready for another matrix."""
    rows.is_classified = False
    rows.block_start = 0
    rows.block_size = 0
    rows.next_row = 0


@inline
def row_start(rows: Rows, row: int) -> int:
    return rows.block_start + row * rows.columns


@inline
def step_back(rows: Rows, count: int) -> None:
    """So that the last `count` rows are read again."""
    rows.block_start = row_start(rows, rows.next_row - count)
    rows.block_size = 0
    rows.next_row = 0


@inline
def has_more(rows: Rows) -> bool:
    return row_start(rows, rows.next_row) < len(rows.values)


@compiled
def is_padding(rows: Rows, start: int) -> bool:
    value = rows.values[start]
    columns = rows.columns
    for at in range(start, start + columns):
        if rows.values[at] != value:
            return False
    is_uniform = abs(value * columns - 1) < _SUM_TOLERANCE or abs(value + math.log(columns)) < _SUM_TOLERANCE
    return value < np.inf and not (is_uniform and columns <= FEW_COLUMNS)


@compiled
def _kind_of_values(rows: Rows) -> int:
    """Probabilities if no value is negative and no row sums to much more than 1.

    They may have been rounded, scaled or cut to the top few. Logits like that would all be next to equal.
    """
    kind = UNDECIDED
    for start in range(rows.block_start, len(rows.values), rows.columns):
        end = start + rows.columns
        total = lanes.splat(0)
        negatives = 0
        for at in range(start, end, LANES):
            block = lanes.load(rows.values, at, end, 0.0)
            total = lanes.add(total, block)
            negatives |= lanes.not_below(lanes.splat(_JUST_NEGATIVE), block)
        if not negatives and 0 < lanes.total(total) <= LARGEST_SUM:
            kind = PROBABILITIES
        elif not is_padding(rows, start):
            return LOGITS
    return kind


@inline
def _find_tops(rows: Rows, floor: float, weighs_all: bool) -> int:
    """Find each row's best value. Lists the rows that must be weighed, and returns their number."""
    values = rows.values
    columns = rows.columns
    log_floor = float32(math.log(floor))
    count = 0
    for row in range(rows.block_size):
        start = row_start(rows, row)
        end = start + columns
        largest = lanes.splat(-np.inf)
        for at in range(start, end, LANES):
            largest = lanes.maximum(lanes.load(values, at, end, -np.inf), largest)
        top = lanes.largest(largest)
        least = lanes.splat(top * float32(floor) if rows.kind == PROBABILITIES else top + log_floor)
        passed = 0
        lone_column = 0
        for column in range(0, columns, LANES):
            mask = lanes.not_below(lanes.load(values, start + column, end, -np.inf), least)
            passed += count_bits(mask)
            lone_column += (mask != 0) * (column + lowest_bit(mask))
        is_weighed = (passed != 1) | (top == np.inf) | weighs_all
        rows.tops[row] = top
        rows.lone_columns[row] = lone_column
        rows.weighed_rows[count] = row
        count += is_weighed
    return count


@inline
def weigh(rows: Rows, row: int) -> None:
    """Fill in a row's relative probabilities and their total."""
    start = row_start(rows, row)
    end = start + rows.columns
    top = lanes.splat(rows.tops[row])
    total = lanes.splat(0)
    for column in range(0, rows.columns, LANES):
        if rows.kind == PROBABILITIES:
            block = lanes.divide(lanes.load(rows.values, start + column, end, 0.0), top)
        else:
            block = lanes.exp(lanes.subtract(lanes.load(rows.values, start + column, end, -np.inf), top))
        lanes.store(rows.relative, row * rows.padded_columns + column, block)
        total = lanes.add(total, block)
    rows.totals[row] = lanes.total(total)
    rows.lone_columns[row] = SEVERAL


@compiled
def scan_block(rows: Rows, floor: float, weighs_all: bool) -> None:
    """Move on to the next block. Rows in which one label alone passes the floor are weighed only on request."""
    rows.block_start = row_start(rows, rows.block_size)
    if not rows.is_classified and rows.kind != LOGITS:
        rows.kind = _kind_of_values(rows)
        rows.is_classified = True
    rows.block_size = min(len(rows.tops), (len(rows.values) - rows.block_start) // rows.columns)
    rows.next_row = 0
    rows.floor = floor
    for at in range(_find_tops(rows, floor, weighs_all)):
        weigh(rows, rows.weighed_rows[at])


@inline
def count_rivals(rows: Rows, row: int, least: float) -> int:
    """The labels of a weighed row, beside its best, that have at least this relative probability."""
    if rows.totals[row] < 1 + least:
        return 0
    first = row * rows.padded_columns
    count = 0
    for at in range(first, first + rows.columns, LANES):
        count += count_bits(lanes.not_below(lanes.load(rows.relative, at, at + LANES, 0.0), lanes.splat(least)))
    return count - 1


@inline
def prefetch_row(rows: Rows, row: int) -> None:
    start = row_start(rows, row)
    for at in range(start, start + rows.columns, LANES):
        prefetch(rows.values, min(at, len(rows.values) - 1))


@inline
def relative_logp(rows: Rows, column: int) -> float:
    """In the next row, against its best column."""
    value = rows.values[row_start(rows, rows.next_row) + column]
    top = rows.tops[rows.next_row]
    return math.log(value / top) if rows.kind == PROBABILITIES else value - top


# --- From a weighed row to the tokens of a frame, the best first.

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
