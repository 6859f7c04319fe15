"""Compiled parsing of the n-gram lines of an ARPA file: `log10 probability, words, [back-off]`."""

import numpy as np

from ctcfusion.jit import Array, Struct, compiled, f4, i4, inline, int64, kernel, struct, u1, u8
from ctcfusion.jit.memory import BYTE_LANES, bytes_up_to, load_u8, lowest_bit
from ctcfusion.lm.kenlm.probing import hash_word

# Why `parse_lines` returned
PARSED = 0
BAD_NUMBER = 1
BAD_FIELD_COUNT = 2
POSITIVE = 3

_SPACE, _TAB, _LINE_FEED, _RETURN, _MINUS, _PLUS, _POINT, _COMMA, _ZERO, _E, _HASH = b" \t\n\r-+.,0e#"
_LOWER_CASE = 0x20  # the bit that makes a letter small
_INF = int.from_bytes(b"inf", "little")
_MOST_DECIMALS = 60
_TENTHS = 10.0 ** -np.arange(_MOST_DECIMALS + 1)
_ROUNDING = 1e-3  # some tools write a certain event a hair above zero


@struct
class Lines(Struct):
    """Whole lines of one order, and what they hold. The text ends in a line break, then padding."""

    text: Array[u1]
    size: int
    order: int
    count: int
    line_start: int  # of the line last looked at
    probabilities: Array[f4]
    backoffs: Array[f4]
    hashes: Array[u8]  # `order` to a line, oldest word first
    starts: Array[i4]  # of each line's first word
    ends: Array[i4]  # of each line's last word


@inline
def _ends_line(byte: int) -> bool:
    return (byte == _LINE_FEED) | (byte == _RETURN)


@inline
def _is_gap(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB)


@inline
def _skip_gap(text: Array[u1], at: int) -> int:
    while _is_gap(text[at]):
        at += 1
    return at


@inline
def _field_end(text: Array[u1], at: int) -> int:
    while True:
        mask = bytes_up_to(text, at, _SPACE)
        at += lowest_bit(mask) if mask else BYTE_LANES
        if mask:
            if _is_gap(text[at]) | _ends_line(text[at]):
                return at
            at += 1  # other control characters can be words, as in NeMo's models


@inline
def _digits(text: Array[u1], at: int, value: float) -> tuple[int, float]:
    while 0 <= text[at] - _ZERO <= 9:
        value = value * 10 + (text[at] - _ZERO)
        at += 1
    return at, value


@compiled
def _unusual_number(text: Array[u1], start: int, at: int, end: int, value: float) -> float:
    """Parse a number that has more than digits and a point, which stop at `at`."""
    first_three = (int64(load_u8(text, at)) | _LOWER_CASE * 0x010101) & 0xFFFFFF
    if at == start and first_three == _INF and end - at in (3, 8):  # inf or infinity
        return np.inf
    if at == start or text[at] | _LOWER_CASE != _E:
        return np.nan
    first_digit = at + 1 + (text[at + 1] == _MINUS) + (text[at + 1] == _PLUS)
    stop, exponent = _digits(text, first_digit, 0.0)
    if stop != end or stop == first_digit:
        return np.nan
    return value * 10.0 ** (-exponent if text[at + 1] == _MINUS else exponent)


@inline
def _number(text: Array[u1], start: int, end: int) -> float:
    """Parse the value of a field, which is NaN if it is no number."""
    negative = text[start] == _MINUS
    start += negative | (text[start] == _PLUS)
    at, value = _digits(text, start, 0.0)
    if (text[at] == _POINT) | (text[at] == _COMMA):
        point = at
        at, value = _digits(text, at + 1, value)
        value *= _TENTHS[min(at - point - 1, _MOST_DECIMALS)] if at - start > 1 else np.nan
    if at != end or at == start:
        value = _unusual_number(text, start, at, end, value)
    return -value if negative else value


@kernel
def parse_lines(lines: Lines) -> int:
    """Parse the lines. Return PARSED, or what is wrong with the line at `line_start`."""
    text = lines.text
    order = lines.order
    at = 0
    count = 0
    while at < lines.size:
        at = _skip_gap(text, at)
        lines.line_start = at
        if _ends_line(text[at]) | (text[at] == _HASH):
            while not _ends_line(text[at]):
                at += 1
            at += 1
            continue
        end = _field_end(text, at)
        probability = _number(text, at, end)
        if not probability <= _ROUNDING:
            return POSITIVE if probability > 0 else BAD_NUMBER
        at = _skip_gap(text, end)
        lines.starts[count] = at
        for position in range(order):
            if _ends_line(text[at]):
                return BAD_FIELD_COUNT
            end = _field_end(text, at)
            lines.hashes[count * order + position] = hash_word(text, at, end)
            at = _skip_gap(text, end)
        lines.ends[count] = end
        backoff = 0.0
        if not _ends_line(text[at]):
            end = _field_end(text, at)
            backoff = _number(text, at, end)
            at = _skip_gap(text, end)
            if not _ends_line(text[at]):
                return BAD_FIELD_COUNT
            if not backoff < np.inf:
                return BAD_NUMBER
        lines.probabilities[count] = min(probability, 0.0)
        lines.backoffs[count] = backoff
        count += 1
        lines.count = count
        at += 1
    return PARSED
