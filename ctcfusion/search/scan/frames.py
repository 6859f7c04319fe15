"""Frames as the search sees them: each row's likely labels.

Probabilities are relative to the frame's best label. What that leaves out is the same for every path, and
adds up in `log_scale`.
"""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, f8, i4, i8, inline, struct, u1

UNDECIDED, LOGITS, PROBABILITIES = range(3)
MASK_BITS = 64  # columns in one word of `Frames.passing`

_BLOCK = 1 << 12  # padded values scanned in one go; they stay in the first-level cache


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
    # The block of rows being scanned. Each is padded to whole words of 64 columns.
    relative: Array[f4]
    passing: Array[u1]  # a bit for each column that passes the floor
    tops: Array[f4]
    lone_columns: Array[i4]  # the only one that passes; -1 in the rows that are listed
    listed_rows: Array[i4]
    totals: Array[f4]  # NaN where a value is NaN or +inf
    kind: int
    position: int  # in the values being scanned
    time: int  # rows seen
    lone_label: int  # of the last frame, or -1 if it had several
    log_scale: float
    divisor: float  # totals whose logarithm is still to be taken off `log_scale`


def new_frames(columns: int) -> Frames:
    width = columns + -columns % MASK_BITS
    rows = max(_BLOCK // width, 1)
    f = Frames(columns=columns, frames=Frame.zeros(512), tokens=Token.zeros(4 * rows * columns))
    f.relative, f.passing = np.zeros(rows * width, np.float32), np.zeros(rows * width // 8, np.uint8)
    f.tops, f.totals = np.zeros((2, rows), np.float32)
    f.lone_columns, f.listed_rows = np.zeros((2, rows), np.int32)
    return f


@inline
def clear(f: Frames) -> None:
    f.count = f.token_count = f.position = f.time = 0
    f.kind, f.lone_label, f.log_scale, f.divisor = UNDECIDED, -1, 0.0, 1.0


@inline
def has_room(f: Frames) -> bool:
    rows = len(f.tops)
    return f.count + rows <= len(f.frames) and f.token_count + rows * f.columns < len(f.tokens)


@inline
def padded_width(f: Frames) -> int:
    return (f.columns + MASK_BITS - 1) & -MASK_BITS


@inline
def add_frame(f: Frames, end_token: int, duration: int, total: float) -> None:
    """From the tokens after the last frame's. A run of one lone label is a single frame."""
    lone_label = f.tokens[f.token_count].label | -int(end_token > f.token_count + 1)
    is_new = (lone_label < 0) | (lone_label != f.lone_label)
    frame = f.frames[f.count]
    frame.first_token, frame.end_token, frame.start, frame.total = f.token_count, end_token, f.time, total
    f.count, f.token_count = f.count + is_new, f.token_count + is_new * (end_token - f.token_count)
    f.lone_label, f.time = lone_label, f.time + duration
    f.frames[max(f.count - 1, 0)].stop = f.time


@inline
def add_certain_frame(f: Frames, label: int, duration: int) -> None:
    token = f.tokens[f.token_count]
    token.label, token.logp, token.p = label, 0.0, 1.0
    add_frame(f, f.token_count + 1, duration, 1.0)
