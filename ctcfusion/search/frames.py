"""The scan: one vectorised pass that checks a matrix and keeps each frame's likely labels.

Probabilities are kept relative to the frame's best label. What that leaves out is the same for every
path, and adds up in `log_scale`.
"""

import math
from typing import Annotated, Any

import numpy as np
from numba import types

from ctcfusion.jit import Array, Record, Struct, compiled, f4, f8, i4, i8, inline, lanes, struct
from ctcfusion.jit.lanes import LANES
from ctcfusion.jit.memory import lowest_bit
from ctcfusion.search.tables import Settings, Tables

Values = Annotated[Any, types.Array(types.float32, 1, "C", readonly=True)]
"""A matrix of shape (frames, columns), flattened."""

SMALLEST = math.exp(-600)
"""Relative probabilities below this count as zero. It leaves room to multiply by a prefix's mass."""

UNDECIDED, LOGITS, PROBABILITIES = range(3)
SCANNED, NOT_FINITE, FULL = range(3)

_BLOCK = 1 << 14  # values scanned in one go, so that the search finds their frames in the cache
_SUM_TOLERANCE = 0.015  # covers bfloat16, and thirds written as .33
_FEW_COLUMNS = 8  # a uniform distribution over so few can be meant; over more it is padding


class Token(Record):
    label: i4
    logp: f4
    p: f8


class Frame(Record):
    """One row, or a run of rows in which the same single label is all there is."""

    first_token: i4  # the best
    end_token: i4
    start: i8
    stop: i8
    total: f4  # of the relative probabilities


@struct
class Frames(Struct):
    frames: Array[Frame]
    count: int
    tokens: Array[Token]
    token_count: int
    columns: int
    relative: Array[f4]  # the row being scanned, padded to whole lanes
    kind: int
    position: int  # in the values being scanned
    time: int  # rows seen
    lone_label: int  # of the last frame, or -1 if it had several
    log_scale: float
    divisor: float  # totals whose logarithm is still to be taken off `log_scale`


@inline
def clear(f: Frames) -> None:
    f.count = f.token_count = f.position = f.time = 0
    f.kind, f.lone_label, f.log_scale, f.divisor = UNDECIDED, -1, 0.0, 1.0


@inline
def has_room(f: Frames) -> bool:
    return f.count + 2 <= len(f.frames) and f.token_count + f.columns + 2 <= len(f.tokens)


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
            negative |= lanes.at_least(lanes.splat(-1e-30), block)
        if not negative and abs(lanes.total(total) - 1) < _SUM_TOLERANCE:
            kind = PROBABILITIES
        elif not _is_padding(values, start, start + columns):
            return LOGITS
    return kind


@inline
def _fill_relative(f: Frames, values: Values, start: int) -> tuple[float, float]:
    """Returns the row's largest value and the sum of `relative`, which is NaN if a value is NaN or +inf."""
    end, relative = start + f.columns, f.relative
    largest = lanes.splat(-np.inf)
    for at in range(start, end, LANES):
        largest = lanes.maximum(lanes.load(values, at, end, -np.inf), largest)
    top, total = lanes.largest(largest), lanes.splat(0)
    for at in range(start, end, LANES):
        if f.kind == PROBABILITIES:
            block = lanes.divide(lanes.load(values, at, end, 0.0), lanes.splat(top))
        else:
            block = lanes.exp(lanes.subtract(lanes.load(values, at, end, -np.inf), lanes.splat(top)))
        lanes.store(relative, at - start, block)
        total = lanes.add(total, block)
    return top, lanes.total(total)


@inline
def _set_token(token: Token, f: Frames, column: int, value: float, top: float) -> None:
    token.label, token.p = column, f.relative[column]
    token.logp = math.log(token.p) if f.kind == PROBABILITIES else value - top
    if token.p < 1e-30:  # too small for single precision
        token.p = math.exp(np.float64(token.logp))


@inline
def _swap(a: Token, b: Token) -> None:
    a.label, a.logp, a.p, b.label, b.logp, b.p = b.label, b.logp, b.p, a.label, a.logp, a.p


@inline
def _gather(f: Frames, t: Tables, values: Values, start: int, top: float, least: float) -> tuple[int, bool]:
    """Append the columns of at least `least`, the best first. Also tells whether any is an alias."""
    tokens, first, end, has_alias = f.tokens, f.token_count, f.token_count, False
    best = first
    for block in range(0, f.columns, LANES):
        mask = lanes.at_least(lanes.load(f.relative, block, len(f.relative), 0.0), lanes.splat(least))
        mask &= (1 << min(f.columns - block, LANES)) - 1
        while mask:
            column = block + lowest_bit(mask)
            mask &= mask - 1
            _set_token(tokens[end], f, column, values[start + column], top)
            has_alias |= t.canonical[column] != column
            best = end if tokens[end].p > tokens[best].p else best
            end += tokens[end].p >= max(least * (1 - 1e-6), SMALLEST)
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
def _apply_special_rules(
    f: Frames, t: Tables, s: Settings, values: Values, start: int, top: float, end: int
) -> int:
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
        _set_token(tokens[end], f, t.blank, values[start + t.blank], top)
        if tokens[end].p < SMALLEST:
            tokens[end].p, tokens[end].logp = SMALLEST, math.log(SMALLEST)
        end += 1
    return end


@inline
def _add_frame(f: Frames, end_token: int, duration: int, total: float) -> None:
    token = f.tokens[f.token_count]
    lone_label = token.label if end_token == f.token_count + 1 else -1
    if lone_label >= 0:
        f.log_scale += token.logp
        token.p, token.logp = 1.0, 0.0
    if lone_label < 0 or lone_label != f.lone_label:
        frame = f.frames[f.count]
        frame.first_token, frame.end_token, frame.start, frame.total = f.token_count, end_token, f.time, total
        f.count, f.token_count, f.lone_label = f.count + 1, end_token, lone_label
    f.time += duration
    if f.count:
        f.frames[f.count - 1].stop = f.time


@inline
def add_closing_frame(f: Frames, label: int) -> None:
    token = f.tokens[f.token_count]
    token.label, token.logp = label, 0.0
    _add_frame(f, f.token_count + 1, 0, 1.0)


@compiled
def scan(f: Frames, t: Tables, s: Settings, values: Values) -> int:
    """Scan the next rows of `values`. On NOT_FINITE, `f.time` is the row at fault."""
    if not has_room(f):
        return FULL
    if f.position == 0 and f.kind != LOGITS:
        f.kind = _kind_of(values, f.columns)
    has_special_rules = t.closed or s.most_labels or s.separator_bonus != 0
    stop = min(f.position + _BLOCK, len(values))
    while f.position < stop and has_room(f):
        start = f.position
        f.position += f.columns
        top, total = _fill_relative(f, values, start)
        if not total < 0.999 * f.columns:
            if _is_padding(values, start, f.position):
                f.time += 1
                continue
            if math.isnan(total):
                return NOT_FINITE
        floor = s.scan_floor_off_blank if t.closed and f.relative[t.blank] < 1 else s.scan_floor
        end, has_alias = _gather(f, t, values, start, top, min(floor * total, 1.0))
        if has_alias:
            end = _add_up_aliases(f, t, end)
        if has_special_rules:
            end = _apply_special_rules(f, t, s, values, start, top, end)
        _add_frame(f, end, 1, total)
        if s.unnormalised and f.kind == LOGITS:
            f.log_scale += top
        else:
            f.divisor *= total
            if f.divisor > 1e200:
                f.log_scale, f.divisor = f.log_scale - math.log(f.divisor), 1.0
    return SCANNED
