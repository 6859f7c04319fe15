"""From the keys of hotwords to the spans of text that their trie is built of, each with its bonus.

A phrase is matched with a space on either side, which stands for any word boundary. Each word of a longer phrase
is a span too, without a bonus, since it is excused the unknown-word offset wherever it stands.
"""

import math

import numpy as np

from ctcfusion.jit import Array, ReadOnly, Record, Struct, f4, f8, i4, inline, kernel, struct, u1
from ctcfusion.search.inputs import FIRST_ENTRY, SPACE
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie, child
from ctcfusion.tables.hotword_weights import RARE_LOG10, suited_bonus
from ctcfusion.tables.symbols import SCRIPT_BREAK

_BREAK = ord(SCRIPT_BREAK)


class Span(Record):
    """A phrase, or a word of one, in `Spans.text`."""

    start: i4
    end: i4
    slope: f4  # the bonus for each letter
    bonus: f8  # NaN for a word of a longer phrase
    is_wanted: i4  # its weight is not negative


@struct
class Spans(Struct):
    text: Array[u1]  # keys, with single spaces
    size: int
    spans: Array[Span]
    count: int
    # For default weights
    has_pieces: int
    vocabulary: Trie
    scores: Array[f4]  # by word; none where the language model's words are not known


@inline
def _add_span(found: Spans, start: int, end: int, bonus: float, is_wanted: bool) -> None:
    span = found.spans[found.count]
    span.start = start
    span.end = end
    span.bonus = bonus
    span.slope = bonus / (end - start - 2) if bonus > 0 else 0.0
    span.is_wanted = is_wanted
    found.count += 1


@inline
def _append(found: Spans, byte: int) -> None:
    found.text[found.size] = byte
    found.size += 1


@inline
def _end_word(found: Spans) -> None:
    if found.text[found.size - 1] != SPACE:
        _append(found, SPACE)


@inline
def _copy_word(found: Spans, keys: Array[u1], at: int) -> int:
    """Copy up to the next space or zero byte, and return its place."""
    text = found.text
    size = found.size
    while keys[at] != SPACE and keys[at] != 0:
        text[size] = SPACE if keys[at] == _BREAK else keys[at]
        size += (keys[at] != _BREAK) | (text[size - 1] != SPACE)
        at += 1
    found.size = size
    _end_word(found)
    return at


@inline
def _unigram_score(found: Spans, start: int) -> float:
    """Of the word that has just been copied; or a bound on it, once that is low enough for the word to be rare."""
    node = ROOT
    for at in range(start + 1, found.size - 1):
        node = child(found.vocabulary, node, found.text[at])
        if node == OUTSIDE or found.vocabulary.nodes[node].best_below <= RARE_LOG10:
            return RARE_LOG10
    entry = found.vocabulary.nodes[node].entry
    return found.scores[entry - FIRST_ENTRY] if entry else RARE_LOG10


@kernel
def find_spans(found: Spans, keys: ReadOnly[u1], weights: Array[f8], word_counts: Array[i4]) -> None:
    """Copy each phrase of `keys`, and note its span and those of its words."""
    at = 0
    for phrase in range(len(weights)):
        start = found.size
        first_span = found.count
        is_wanted = not weights[phrase] < 0
        log10 = 0.0
        _append(found, SPACE)
        while keys[at] != 0:
            word_start = found.size - 1
            at = _copy_word(found, keys, at)
            if found.size - 1 > word_start:
                log10 += _unigram_score(found, word_start) if len(found.scores) else RARE_LOG10
                _add_span(found, word_start, found.size, np.nan, is_wanted)
            at += keys[at] == SPACE
        at += 1
        words = found.count - first_span
        if words:
            found.count -= words == 1  # the word is the phrase
            letters = found.size - start - words - 1
            bonus = weights[phrase] * (word_counts[phrase] or words)
            if math.isnan(bonus):
                bonus = suited_bonus(len(weights), words, letters, log10, found.has_pieces != 0)
            _add_span(found, start, found.size, bonus, is_wanted)
