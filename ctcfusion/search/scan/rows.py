"""The scan: one vectorised pass that checks a matrix and turns its rows into frames."""

import math

import numpy as np

from ctcfusion.jit import ReadOnly, compiled, f4, float32, inline, int64, lanes
from ctcfusion.jit.lanes import LANES
from ctcfusion.jit.memory import count_bits, load_u8, lowest_bit, prefetch, store_u2
from ctcfusion.search.beam.state import BAD_FRAME, DONE
from ctcfusion.search.inputs import Settings, Tables
from ctcfusion.search.scan.frames import (
    LOGITS,
    MASK_BITS,
    PROBABILITIES,
    UNDECIDED,
    Frames,
    Token,
    add_certain_frame,
    add_frame,
    padded_width,
)

Values = ReadOnly[f4]
"""A matrix of shape (frames, columns), flattened."""

SMALLEST = math.exp(-600)
"""Relative probabilities below this count as zero. It leaves room to multiply by a prefix's mass."""

_SUM_TOLERANCE = 0.015  # covers bfloat16, and thirds written as .33
_FEW_COLUMNS = 8  # a uniform distribution over so few can be meant; over more it is padding


@compiled
def _is_padding(values: Values, start: int, end: int) -> bool:
    value, columns = values[start], end - start
    for at in range(start, end):
        if values[at] != value:
            return False
    is_uniform = abs(value * columns - 1) < _SUM_TOLERANCE or abs(value + math.log(columns)) < _SUM_TOLERANCE
    return value < np.inf and not (is_uniform and columns <= _FEW_COLUMNS)


@compiled
def _kind_of(values: Values, columns: int) -> int:
    """Probabilities only if every row is one: a single row of logits can look like it by chance."""
    kind = UNDECIDED
    for start in range(0, len(values), columns):
        total, negative = lanes.splat(0), 0
        for at in range(start, start + columns, LANES):
            block = lanes.load(values, at, start + columns, 0.0)
            total = lanes.add(total, block)
            negative |= lanes.not_below(lanes.splat(-1e-30), block)
        if not negative and abs(lanes.total(total) - 1) < _SUM_TOLERANCE:
            kind = PROBABILITIES
        elif not _is_padding(values, start, start + columns):
            return LOGITS
    return kind


@inline
def _find_tops(f: Frames, t: Tables, s: Settings, values: Values, rows: int, needs_scale: bool) -> int:
    """Find each row's best value. Lists the rows that need `_weigh`, and counts them.

    In most rows nothing else is near the best, and then the best text needs no `exp`. No branch here or in
    `_weigh` depends on a value, so the processor overlaps the rows.
    """
    columns, count = f.columns, 0
    floor, log_floor = float32(s.scan_floor), float32(math.log(s.scan_floor))
    for row in range(rows):
        start = f.position + row * columns
        end, largest, passed, lone = start + columns, lanes.splat(-np.inf), 0, 0
        for at in range(start, end, LANES):
            largest = lanes.maximum(lanes.load(values, at, end, -np.inf), largest)
        f.tops[row] = top = lanes.largest(largest)
        least = lanes.splat(top * floor if f.kind == PROBABILITIES else top + log_floor)
        for column in range(0, columns, LANES):
            mask = lanes.not_below(lanes.load(values, start + column, end, -np.inf), least)
            passed, lone = passed + count_bits(mask), lone + (mask != 0) * (column + lowest_bit(mask))
        is_listed = (passed != 1) | (top == np.inf) | needs_scale | (t.closed != 0)
        f.lone_columns[row], f.listed_rows[count] = lone | -int(is_listed), row
        count += is_listed
    return count


@inline
def _weigh(f: Frames, t: Tables, s: Settings, values: Values, row: int) -> None:
    """Fill in a row's relative probabilities and their total, and apply the floor to the normalised ones."""
    start, first, top = f.position + row * f.columns, row * padded_width(f), lanes.splat(f.tops[row])
    end, total = start + f.columns, lanes.splat(0)
    for column in range(0, f.columns, LANES):
        if f.kind == PROBABILITIES:
            block = lanes.divide(lanes.load(values, start + column, end, 0.0), top)
        else:
            block = lanes.exp(lanes.subtract(lanes.load(values, start + column, end, -np.inf), top))
        lanes.store(f.relative, first + column, block)
        total = lanes.add(total, block)
    f.totals[row] = lanes.total(total)
    floor = s.scan_floor_off_blank if t.closed and f.relative[first + t.blank] < 1 else s.scan_floor
    least = lanes.splat(min(floor * f.totals[row], 1.0))  # the best label always passes
    for at in range(first, first + f.columns, LANES):
        store_u2(f.passing, at >> 3, lanes.not_below(lanes.load(f.relative, at, at + LANES, 0.0), least))


@inline
def _set_token(token: Token, f: Frames, values: Values, row: int, column: int) -> None:
    token.label, token.p = column, f.relative[row * padded_width(f) + column]
    if f.kind == PROBABILITIES:
        token.logp = math.log(token.p)
    else:
        token.logp = values[f.position + column] - f.tops[row]
    if token.p < 1e-30:  # too small for single precision
        token.p = math.exp(np.float64(token.logp))


@inline
def _swap(a: Token, b: Token) -> None:
    a.label, a.logp, a.p, b.label, b.logp, b.p = b.label, b.logp, b.p, a.label, a.logp, a.p


@inline
def _gather(f: Frames, t: Tables, values: Values, row: int) -> tuple[int, bool]:
    """Append the columns that pass, the best first. Also tells whether any is an alias."""
    tokens, first, has_alias = f.tokens, f.token_count, False
    best = end = first
    for word in range(0, f.columns, MASK_BITS):
        mask = int64(load_u8(f.passing, (row * padded_width(f) + word) >> 3))
        if f.columns - word < MASK_BITS:
            mask &= (1 << f.columns - word) - 1
        while mask:
            column = word + lowest_bit(mask)
            mask &= mask - 1
            _set_token(tokens[end], f, values, row, column)
            has_alias |= t.canonical[column] != column
            best = end if tokens[end].p > tokens[best].p else best
            end += tokens[end].p >= SMALLEST
    _swap(tokens[first], tokens[best])
    return end, has_alias


@compiled
def _add_up_aliases(f: Frames, t: Tables, end: int) -> int:
    tokens, at = f.tokens, f.token_count
    while at < end:
        label = t.canonical[tokens[at].label]
        if label != tokens[at].label:
            tokens[at].label = label
            for other in range(f.token_count, end):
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
def _apply_special_rules(f: Frames, t: Tables, s: Settings, values: Values, row: int, end: int) -> int:
    """Those of a lexicon, and of Flashlight's objective. Returns the new end of the frame's tokens."""
    tokens, first = f.tokens, f.token_count
    if 0 < s.most_labels < end - first:
        for place in range(first + 1, first + s.most_labels):
            best = place
            for at in range(place + 1, end):
                best = at if tokens[at].p > tokens[best].p else best
            _swap(tokens[place], tokens[best])
        end = first + s.most_labels
    has_blank = False
    for at in range(first, end):
        has_blank |= tokens[at].label == t.blank
        if tokens[at].label == s.separator and s.separator_bonus:
            tokens[at].logp += s.separator_bonus
            tokens[at].p *= math.exp(s.separator_bonus)
    if t.closed and not has_blank:  # a lexicon may forbid every other label, and there must be a way on
        _set_token(tokens[end], f, values, row, t.blank)
        if tokens[end].p < SMALLEST:
            tokens[end].p, tokens[end].logp = SMALLEST, math.log(SMALLEST)
        end += 1
    return end


@inline
def _add_weighed_frame(f: Frames, t: Tables, s: Settings, values: Values, row: int) -> None:
    end, has_alias = _gather(f, t, values, row)
    if has_alias:
        end = _add_up_aliases(f, t, end)
    if t.closed or s.most_labels or s.separator_bonus:
        end = _apply_special_rules(f, t, s, values, row, end)
    if end == f.token_count + 1:
        token = f.tokens[f.token_count]
        f.log_scale, token.logp, token.p = f.log_scale + token.logp, 0.0, 1.0
    add_frame(f, end, 1, f.totals[row])
    if s.unnormalised and f.kind == LOGITS:
        f.log_scale += f.tops[row]
    else:
        f.divisor *= f.totals[row]
        if f.divisor > 1e200:
            f.log_scale, f.divisor = f.log_scale - math.log(f.divisor), 1.0


@compiled
def scan(f: Frames, t: Tables, s: Settings, values: Values, needs_scale: bool) -> int:
    """Scan the next block of rows. On BAD_FRAME, `f.time` is the row at fault."""
    if f.position == 0 and f.kind != LOGITS:
        f.kind = _kind_of(values, f.columns)
    rows = min(len(f.tops), (len(values) - f.position) // f.columns)
    for at in range(_find_tops(f, t, s, values, rows, needs_scale)):
        _weigh(f, t, s, values, f.listed_rows[at])
    for row in range(rows):
        for at in range(f.position + rows * f.columns, f.position + (rows + 1) * f.columns, LANES):
            prefetch(values, min(at, len(values) - 1))  # the next block arrives while this one is searched
        if f.lone_columns[row] >= 0:
            add_certain_frame(f, t.canonical[f.lone_columns[row]], 1)
        elif not f.totals[row] < 0.999 * f.columns and _is_padding(values, f.position, f.position + f.columns):
            f.time += 1
        elif math.isnan(f.totals[row]):
            return BAD_FRAME
        else:
            _add_weighed_frame(f, t, s, values, row)
        f.position += f.columns
    return DONE
