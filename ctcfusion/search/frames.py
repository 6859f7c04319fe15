"""Frames as the search sees them: each row's likely labels, as tokens.

Probabilities are relative to the frame's best label. What that leaves out is the same for every path, and
adds up in `log_scale` and `divisor`.
"""

import math

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, f8, i4, i8, inline, struct

SEVERAL = -1
"""In place of a label: the frame has more than one."""

ANY_ENTRY = 0

_LARGEST_DIVISOR = 1e200  # far enough from overflow for one more factor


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
    # Where a known text is scored by its pronunciations, the word that must end here; negated, the only one that
    # may end. It holds until a later frame has its own.
    required_entry: i4


@struct
class Frames(Struct):
    frames: Array[Frame]
    count: int
    tokens: Array[Token]  # those of the frame being made start at `token_count`
    token_count: int
    time: int  # rows seen
    lone_label: int  # of the last frame, or SEVERAL
    log_scale: float
    divisor: float  # a product is cheaper than a logarithm for each row


@inline
def clear(frames: Frames) -> None:
    frames.count = 0
    frames.token_count = 0
    frames.time = 0
    frames.lone_label = SEVERAL
    frames.log_scale = 0.0
    frames.divisor = 1.0


@inline
def drop_frames_from(frames: Frames, time: int) -> None:
    while frames.count and frames.frames[frames.count - 1].start >= time:
        frames.count -= 1
        frames.token_count = frames.frames[frames.count].first_token
    if frames.count:
        last = frames.frames[frames.count - 1]
        last.stop = min(last.stop, time)
    frames.time = time
    frames.lone_label = SEVERAL


@inline
def has_room(frames: Frames, columns: int) -> bool:
    """Say whether one more frame fits. A row may lack the column of a label that must be added."""
    return (frames.count < len(frames.frames)) & (frames.token_count + columns + 2 < len(frames.tokens))


@inline
def divide(frames: Frames, total: float) -> None:
    frames.divisor *= total
    if frames.divisor > _LARGEST_DIVISOR:
        frames.log_scale -= math.log(frames.divisor)
        frames.divisor = 1.0


@inline
def left_out_score(frames: Frames) -> float:
    """Return the term that turns a score over these frames into a log probability."""
    return frames.log_scale - math.log(frames.divisor)


@inline
def _append(frames: Frames, end_token: int, duration: int, total: float) -> None:
    frame = frames.frames[frames.count]
    frame.first_token = frames.token_count
    frame.end_token = end_token
    frame.start = frames.time
    frame.stop = frames.time + duration
    frame.total = total
    frame.required_entry = ANY_ENTRY
    frames.count += 1
    frames.token_count = end_token
    frames.time += duration


@inline
def add_lone_label(frames: Frames, label: int, duration: int, total: float) -> None:
    """Add rows that hold one label alone.

    The same label again would change no prefix, so it only lengthens the last frame.
    """
    if label == frames.lone_label:
        frames.time += duration
        frames.frames[max(frames.count - 1, 0)].stop = frames.time
        return
    token = frames.tokens[frames.token_count]
    token.label = label
    token.logp = 0.0
    token.p = 1.0
    frames.lone_label = label
    _append(frames, frames.token_count + 1, duration, total)


@inline
def add_frame(frames: Frames, end_token: int, total: float) -> None:
    """Make a frame of the tokens from `token_count` up to `end_token`."""
    if end_token == frames.token_count + 1:
        token = frames.tokens[frames.token_count]
        frames.log_scale += token.logp
        add_lone_label(frames, token.label, 1, total)
    else:
        frames.lone_label = SEVERAL
        _append(frames, end_token, 1, total)


@inline
def swap_tokens(a: Token, b: Token) -> None:
    a.label, b.label = b.label, a.label
    a.logp, b.logp = b.logp, a.logp
    a.p, b.p = b.p, a.p


@compiled
def keep_likeliest_tokens(frames: Frames, end: int, wanted: int) -> int:
    """Keep the likeliest tokens of the frame being made, by selection sort, and return their new end."""
    tokens = frames.tokens
    first = frames.token_count
    if end - first <= wanted:
        return end
    for place in range(first + 1, first + wanted):
        best = place
        for at in range(place + 1, end):
            best = at if tokens[at].p > tokens[best].p else best
        swap_tokens(tokens[place], tokens[best])
    return first + wanted


def frame_at(frames: Frames, time: int) -> int:
    """Return the first frame that starts at this time or later. Only Python calls this."""
    return int(frames.frames["start"][: frames.count].searchsorted(time))


def drop_frames_before(frames: Frames, time: int) -> int:
    """Drop the frames before a time, and return how many they were. Only Python calls this."""
    dropped = frame_at(frames, time)
    dropped_tokens = int(frames.frames["first_token"][dropped])
    kept = frames.frames[dropped : frames.count]
    kept["first_token"] -= dropped_tokens
    kept["end_token"] -= dropped_tokens
    kept_tokens = frames.tokens[dropped_tokens : frames.token_count]

    frames.count = len(kept)
    frames.token_count = len(kept_tokens)
    frames.frames[: frames.count] = kept
    frames.tokens[: frames.token_count] = kept_tokens
    return dropped


def blank_out(frames: Frames, is_blanked: np.ndarray, blank: int) -> int:
    """Turn each run of these frames into one frame of the blank alone, and return how many fewer there are.

    Only Python calls this.
    """
    records = frames.frames[: frames.count]
    follows_blanked = np.append(False, is_blanked[:-1])
    firsts = np.flatnonzero(~(is_blanked & follows_blanked))
    kept = records[firsts]
    kept["stop"] = records["stop"][np.append(firsts[1:], len(records)) - 1]
    is_blank = is_blanked[firsts]
    kept["total"][is_blank] = 1.0

    sizes = np.where(is_blank, 1, kept["end_token"] - kept["first_token"])
    ends = np.cumsum(sizes)
    tokens = frames.tokens[np.arange(ends[-1]) + np.repeat(kept["first_token"] - (ends - sizes), sizes)]
    kept["first_token"] = ends - sizes
    kept["end_token"] = ends
    tokens[kept["first_token"][is_blank]] = (blank, 0.0, 1.0)

    frames.count = len(kept)
    frames.token_count = len(tokens)
    frames.frames[: frames.count] = kept
    frames.tokens[: frames.token_count] = tokens
    return len(records) - len(kept)
