"""From the keys of hotwords to the spans of text that their trie is built of, each with its bonus.

A phrase is matched with a space on either side, which stands for any word boundary. Each word of a longer phrase
is a span too, without a bonus, since it need not be spelled wherever it stands.
"""

import math

from ctcfusion.jit import Array, ReadOnly, Record, Struct, f4, f8, i4, inline, kernel, struct, u1
from ctcfusion.search.beam.hotwords import letters_in
from ctcfusion.search.inputs import SPACE
from ctcfusion.tables.symbols import SCRIPT_BREAK

_BREAK = ord(SCRIPT_BREAK)


class Weight(Record):
    """What one form of a phrase earns."""

    given: f8  # for each word; NaN if it is left to us
    suited: f8  # for the whole phrase, in that case
    words: i4  # 0 for as many as the form has


class Span(Record):
    """A phrase, or a word of one, in `Spans.text`."""

    start: i4
    end: i4
    slope: f4  # the bonus for each letter
    listed_letters: i4  # those of a word, unless its weight is negative
    bonus: f8  # NaN for a word of a longer phrase
    is_suited: i4


@struct
class Spans(Struct):
    text: Array[u1]  # keys, with single spaces
    size: int
    spans: Array[Span]
    count: int


@inline
def _add_span(found: Spans, start: int, listed_letters: int) -> None:
    span = found.spans[found.count]
    span.start = start
    span.end = found.size
    span.slope = 0.0
    span.listed_letters = listed_letters
    span.bonus = math.nan
    found.count += 1


@inline
def _append(found: Spans, byte: int) -> None:
    found.text[found.size] = byte
    found.size += 1


@inline
def _copy_word(found: Spans, keys: Array[u1], at: int) -> tuple[int, int]:
    """Copy up to the next space or zero byte, and add a space. Returns the place of that byte, and the letters."""
    text = found.text
    size = found.size
    letters = 0
    while keys[at] != SPACE and keys[at] != 0:
        text[size] = SPACE if keys[at] == _BREAK else keys[at]
        letters += letters_in(text[size])
        size += (keys[at] != _BREAK) | (text[size - 1] != SPACE)
        at += 1
    found.size = size
    if text[size - 1] != SPACE:
        _append(found, SPACE)
    return at, letters


@inline
def _set_bonus(span: Span, weight: Weight, words: int) -> None:
    span.is_suited = math.isnan(weight.given)
    span.bonus = weight.suited if span.is_suited else weight.given * (weight.words or words)
    span.slope = max(span.bonus, 0.0) / (span.end - span.start - 2)


@kernel
def find_spans(found: Spans, keys: ReadOnly[u1], weights: Array[Weight]) -> None:
    """Copy each phrase of `keys`, and note its span and those of its words."""
    at = 0
    for phrase in range(len(weights)):
        weight = weights[phrase]
        start = found.size
        first_span = found.count
        _append(found, SPACE)
        while keys[at] != 0:
            word_start = found.size - 1
            at, letters = _copy_word(found, keys, at)
            if found.size - 1 > word_start:
                _add_span(found, word_start, 0 if weight.given < 0 else letters)
            at += keys[at] == SPACE
        at += 1
        words = found.count - first_span
        if words > 1:
            _add_span(found, start, 0)
        if words:
            _set_bonus(found.spans[found.count - 1], weight, words)
