"""From the rows of a matrix to frames, which hold only the labels that are worth trying.

A vectorised pass over a block of rows finds each row's best label. In most rows no other label is near it, and then
the best text needs no `exp`. No branch in that pass depends on a value, so the processor works on several rows at once.
The other rows are *weighed*: their probabilities are worked out, and the labels that pass the floor become tokens.

A wide row is read from memory once. That pass leaves a bound on each group of its columns, and every later pass looks
only into the groups that can hold a likely label.

A *listed* row holds a top k: its k values, the value of each other label, its k labels, and the number of the others.
It has k + 1 columns, and is twice as long.
"""

import math
from typing import Any

import numpy as np

from ctcfusion.jit import Array, Struct, compiled, f4, float32, i4, inline, int64, lanes, struct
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

_GROUP = 256  # columns that share a bound
_BLOCK = 1 << 12  # padded values in a block; they stay in the first-level cache
_PREFETCHED = 1 << 11  # values of a row; the processor fetches the rest of a longer one by itself
_SUM_TOLERANCE = 0.015  # covers bfloat16, and thirds written as .33
_JUST_NEGATIVE = -1e-30
FEW_COLUMNS = 8  # a uniform distribution over so few can be meant; over more it is padding


@struct
class Rows(Struct):
    _rebound_ = ("values",)

    values: Array[f4]  # This is the matrix, row after row.
    columns: int
    stride: int  # A row has so many values. They are more than its columns if it is listed.
    padded_columns: int
    kind: int
    is_classified: int  # `kind` takes these values into account
    floor: float  # at which the block was scanned
    block_start: int  # in `values`
    block_size: int  # in rows
    next_row: int  # of the block

    # These have an entry for each row of the block.
    tops: Array[f4]
    lone_labels: Array[i4]  # the only one that passes the floor; SEVERAL in the rows that have been weighed
    weighed_rows: Array[i4]
    relative: Array[f4]  # [row, padded column]: probabilities over that of the best
    bounds: Array[f4]  # [row, group, lane]: of the values, or once the row has been weighed, of `relative`
    totals: Array[f4]  # of `relative`; NaN where a value is NaN or +inf


def new_rows(columns: int) -> Rows:
    padded_columns = columns + -columns % MASK_BITS
    size = max(_BLOCK // padded_columns, 1)
    rows = Rows(columns=columns, padded_columns=padded_columns, relative=np.zeros(size * padded_columns, np.float32))
    rows.bounds = np.zeros(size * _groups(padded_columns) * LANES, np.float32)
    rows.tops = np.zeros(size, np.float32)
    rows.totals = np.zeros(size, np.float32)
    rows.lone_labels = np.zeros(size, np.int32)
    rows.weighed_rows = np.zeros(size, np.int32)
    return rows


@inline
def _groups(columns: int) -> int:
    return (columns + _GROUP - 1) // _GROUP


@inline
def _bound_at(rows: Rows, row: int, first_column: int) -> int:
    return (row * _groups(rows.padded_columns) + first_column // _GROUP) * LANES


@inline
def _may_reach(rows: Rows, row: int, first_column: int, least: float) -> bool:
    """Say whether the group that a column is in may hold so high a value, or a NaN."""
    if rows.columns <= _GROUP:
        return True
    at = _bound_at(rows, row, first_column)
    return lanes.not_below(lanes.load(rows.bounds, at, at + LANES, 0.0), lanes.splat(least)) != 0


@inline
def is_listed(rows: Rows) -> bool:
    return rows.stride > rows.columns


@inline
def label_in(rows: Rows, row: int, column: int) -> int:
    return int64(rows.values[row_start(rows, row) + rows.columns + column]) if is_listed(rows) else int64(column)


@inline
def column_of(rows: Rows, label: int) -> int:
    """Return a label's column in the next row. It is past the last one if the matrix is too narrow for the label."""
    if not is_listed(rows):
        return int64(label)
    column = 0
    while column < rows.columns - 1 and label_in(rows, rows.next_row, column) != label:
        column += 1
    return column


@inline
def rewind(rows: Rows) -> None:
    """Get ready for another matrix."""
    rows.is_classified = False
    rows.block_start = 0
    rows.block_size = 0
    rows.next_row = 0


@inline
def row_start(rows: Rows, row: int) -> int:
    return rows.block_start + row * rows.stride


@inline
def step_back(rows: Rows, count: int) -> None:
    """Go back, so that the last `count` rows are read again."""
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
    """Take the values for probabilities if none is negative and no row sums to much more than 1.

    They may have been rounded, scaled or cut to the top few. Logits like that would all be next to equal. So many
    columns as a group has leave no doubt, and then one row decides.
    """
    if is_listed(rows):
        return LOGITS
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
            if rows.columns >= _GROUP and not is_padding(rows, start):
                break
        elif not is_padding(rows, start):
            return LOGITS
    return kind


@inline
def _read_group(rows: Rows, start: int, end: int) -> tuple[Any, Any]:
    """Return the largest value in each lane, and their sum. The sum keeps a NaN, which a maximum would lose."""
    largest = lanes.splat(-np.inf)
    total = lanes.splat(0)
    for at in range(start, end, LANES):
        block = lanes.load(rows.values, at, end, -np.inf)
        largest = lanes.maximum(block, largest)
        total = lanes.add(total, block)
    return largest, total


@inline
def _find_top(rows: Rows, row: int, is_wide: bool) -> float:
    """Return a row's best value. If the row is wide, set its bounds."""
    start = row_start(rows, row)
    end = start + rows.columns
    if not is_wide:
        return lanes.largest(_read_group(rows, start, end)[0])
    top = lanes.splat(-np.inf)
    for first in range(start, end, _GROUP):
        largest, total = _read_group(rows, first, min(first + _GROUP, end))
        lanes.store(rows.bounds, _bound_at(rows, row, first - start), lanes.maximum(largest, total))
        top = lanes.maximum(largest, top)
    return lanes.largest(top)


@inline
def _passing_in_group(rows: Rows, row: int, first: int, end: int, least: float) -> tuple[int, int]:
    """Return how many values in these columns reach `least`, and the column of that value if there is only one."""
    start = row_start(rows, row)
    passed = 0
    lone_column = 0
    for column in range(first, end, LANES):
        mask = lanes.not_below(lanes.load(rows.values, start + column, start + end, -np.inf), lanes.splat(least))
        passed += count_bits(mask)
        lone_column += (mask != 0) * (column + lowest_bit(mask))
    return passed, lone_column


@inline
def _find_passing(rows: Rows, row: int, least: float, is_wide: bool) -> tuple[int, int]:
    """Do the same for a whole row."""
    if not is_wide:
        return _passing_in_group(rows, row, int64(0), rows.columns, least)
    passed = 0
    lone_column = 0
    for first in range(0, rows.columns, _GROUP):
        if _may_reach(rows, row, first, least):
            count, column = _passing_in_group(rows, row, first, min(first + _GROUP, rows.columns), least)
            passed += count
            lone_column += column
    return passed, lone_column


@inline
def _find_tops(rows: Rows, floor: float, weighs_all: bool) -> int:
    """Find each row's best value. List the rows that must be weighed, and return their number."""
    log_floor = float32(math.log(floor))
    is_wide = rows.columns > _GROUP
    count = 0
    for row in range(rows.block_size):
        top = _find_top(rows, row, is_wide)
        least = top * float32(floor) if rows.kind == PROBABILITIES else top + log_floor
        passed, lone_column = _find_passing(rows, row, least, is_wide)
        rows.tops[row] = top
        rows.lone_labels[row] = label_in(rows, row, lone_column * (passed == 1))
        rows.weighed_rows[count] = row
        count += (passed != 1) | (top == np.inf) | weighs_all
    return count


@inline
def weigh(rows: Rows, row: int) -> None:
    """Fill in a row's relative probabilities, their bounds and their total."""
    start = row_start(rows, row)
    end = start + rows.columns
    top = lanes.splat(rows.tops[row])
    total = lanes.splat(0)
    for first in range(0, rows.columns, _GROUP):
        largest = lanes.splat(0)
        for column in range(first, min(first + _GROUP, rows.columns), LANES):
            if rows.kind == PROBABILITIES:
                block = lanes.divide(lanes.load(rows.values, start + column, end, 0.0), top)
            else:
                block = lanes.exp(lanes.subtract(lanes.load(rows.values, start + column, end, -np.inf), top))
            lanes.store(rows.relative, row * rows.padded_columns + column, block)
            largest = lanes.maximum(block, largest)
            total = lanes.add(total, block)
        lanes.store(rows.bounds, _bound_at(rows, row, first), largest)
    rows.totals[row] = lanes.total(total)
    if is_listed(rows):
        rows.totals[row] += relative_of_others(rows, row) * (rows.values[start + rows.stride - 1] - 1)
    rows.lone_labels[row] = SEVERAL


@inline
def relative_of_others(rows: Rows, row: int) -> float:
    """Return the relative probability of each label that a weighed row does not list, or 0 if it lists all."""
    return rows.relative[row * rows.padded_columns + rows.columns - 1] if is_listed(rows) else float32(0)


@compiled
def scan_block(rows: Rows, floor: float, weighs_all: bool) -> None:
    """Move on to the next block. Rows in which one label alone passes the floor are weighed only on request."""
    rows.block_start = row_start(rows, rows.block_size)
    if not rows.is_classified and rows.kind != LOGITS:
        rows.kind = _kind_of_values(rows)
        rows.is_classified = True
    rows.block_size = min(len(rows.tops), (len(rows.values) - rows.block_start) // rows.stride)
    rows.next_row = 0
    rows.floor = floor
    for at in range(_find_tops(rows, floor, weighs_all)):
        weigh(rows, rows.weighed_rows[at])


@inline
def count_from(rows: Rows, row: int, least: float) -> int:
    """Count the labels of a weighed row that have at least this relative probability."""
    if rows.totals[row] < 1 + least:
        return 1
    relative = row * rows.padded_columns
    count = 0
    for first in range(0, rows.columns, _GROUP):
        if _may_reach(rows, row, first, least):
            for at in range(relative + first, relative + min(first + _GROUP, rows.columns), LANES):
                block = lanes.load(rows.relative, at, relative + rows.columns, 0.0)
                count += count_bits(lanes.not_below(block, lanes.splat(least)))
    if is_listed(rows) and relative_of_others(rows, row) >= least:
        count += int64(rows.values[row_start(rows, row + 1) - 1]) - 1
    return count


@inline
def prefetch_row(rows: Rows, row: int) -> None:
    start = row_start(rows, row)
    for at in range(start, start + min(rows.stride, _PREFETCHED), LANES):
        prefetch(rows.values, min(at, len(rows.values) - 1))


@inline
def relative_logp(rows: Rows, label: int) -> float:
    """Return a label's log probability in the next row, against that of the best."""
    column = column_of(rows, label)
    if column >= rows.columns:
        return -np.inf
    value = rows.values[row_start(rows, rows.next_row) + column]
    top = rows.tops[rows.next_row]
    return math.log(value / top) if rows.kind == PROBABILITIES else value - top


# --- From a weighed row to the tokens of a frame, the best first.

SMALLEST = math.exp(-600)
"""Relative probabilities below this count as zero. It leaves room to multiply by a prefix's mass."""

_SMALLEST_SINGLE = 1e-30  # below this, single precision is close to its limit


@inline
def _set_token(token: Token, rows: Rows, row: int, column: int) -> None:
    token.label = label_in(rows, row, column)
    token.p = rows.relative[row * rows.padded_columns + column]
    if rows.kind == PROBABILITIES:
        token.logp = math.log(token.p)
    else:
        token.logp = rows.values[row_start(rows, row) + column] - rows.tops[row]
    if token.p < _SMALLEST_SINGLE:
        token.p = math.exp(np.float64(token.logp))


@inline
def _passing_columns(rows: Rows, row: int, first_column: int, least: float) -> int:
    """Return a bit for each of MASK_BITS columns, set where the relative probability is at least `least`."""
    first = row * rows.padded_columns + first_column
    mask = 0
    for lane in range(0, MASK_BITS, LANES):
        block = lanes.load(rows.relative, first + lane, first + MASK_BITS, 0.0)
        mask |= lanes.not_below(block, lanes.splat(least)) << lane
    remaining = rows.columns - is_listed(rows) - first_column
    return mask & ((1 << remaining) - 1) if remaining < MASK_BITS else mask


@inline
def _gather(rows: Rows, frames: Frames, tables: Tables, row: int, least: float) -> tuple[int, bool]:
    """Append the columns that pass, the best first. Return where they end, and whether any is an alias."""
    tokens = frames.tokens
    first = frames.token_count
    best = first
    end = first
    has_alias = False
    for first_column in range(0, rows.columns, MASK_BITS):
        mask = _passing_columns(rows, row, first_column, least) if _may_reach(rows, row, first_column, least) else 0
        while mask:
            column = first_column + lowest_bit(mask)
            mask &= mask - 1
            _set_token(tokens[end], rows, row, column)
            has_alias |= tables.canonical[tokens[end].label] != tokens[end].label
            best = end if tokens[end].p > tokens[best].p else best
            end += tokens[end].p >= SMALLEST
    swap_tokens(tokens[first], tokens[best])
    return end, has_alias


@inline
def _find_twin(frames: Frames, at: int, end: int) -> int:
    """Return another token of the frame being made that has the same label, or else this one."""
    for other in range(frames.token_count, end):
        if other != at and frames.tokens[other].label == frames.tokens[at].label:
            return other
    return at


@compiled
def _add_up_aliases(frames: Frames, tables: Tables, end: int) -> int:
    """Make one token of the columns that print the same. Return the new end of the frame's tokens."""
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


@compiled
def raised_floor(rows: Rows, least: float, most_labels: int) -> float:
    """Double the least relative probability until no more than so many labels of the next row reach it."""
    least = max(least, _SMALLEST_SINGLE)
    while least < 1 and count_from(rows, rows.next_row, least) > most_labels:
        least *= 2
    return least


@inline
def gather_tokens(rows: Rows, frames: Frames, tables: Tables, least: float) -> int:
    """Start a frame with the next row's labels from a relative probability of `least` on. Return where they end."""
    end, has_alias = _gather(rows, frames, tables, rows.next_row, min(least, 1.0))  # the best label always passes
    return _add_up_aliases(frames, tables, end) if has_alias else end


@compiled
def ensure_label(rows: Rows, frames: Frames, label: int, alias: int, end: int) -> int:
    """Add a label to the frame being made, however unlikely its `alias` is in the row. Return the tokens' new end."""
    for at in range(frames.token_count, end):
        if frames.tokens[at].label == label:
            return end
    column = column_of(rows, alias)
    token = frames.tokens[end]
    _set_token(token, rows, rows.next_row, min(column, rows.columns - 1))
    token.label = label
    if token.p < SMALLEST or column >= rows.columns:
        token.p = SMALLEST
        token.logp = math.log(SMALLEST)
    return end + 1
