"""From timed labels to words with times and confidence."""

import math

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f8, i8, inline, kernel, struct, u1
from ctcfusion.search.inputs import BOUNDARY, UNIT, UNKNOWN_ENTRY, Tables
from ctcfusion.search.results.best_text import write_label
from ctcfusion.search.results.viterbi import TimedLabel

WIDEST_MARGIN = 8.0

# A logistic model of a word being right, fitted by benchmarks/confidence.py
_INTERCEPT, _PER_MARGIN, _PER_SURENESS, _IF_UNKNOWN = -1.13, 0.35, 0.4, -1.9


class TimedWord(Record):
    start: i8
    stop: i8
    confidence: f8
    first_label: i8
    margin: f8  # the lead over the best text that lacks the word
    sureness: f8  # -log(1 - p), for the highest probability p of its weakest label
    is_unknown: i8


@struct
class Wording(Struct):
    text: Array[u1]
    text_size: int
    words: Array[TimedWord]
    word_count: int


@inline
def _rate(word: TimedWord) -> None:
    """Until here, `sureness` holds p."""
    word.margin, word.sureness = min(word.margin, WIDEST_MARGIN), -math.log(1.001 - min(word.sureness, 1.0))
    odds = _INTERCEPT + _PER_MARGIN * word.margin + _PER_SURENESS * word.sureness + _IF_UNKNOWN * word.is_unknown
    word.confidence = 1 / (1 + math.exp(-odds))


@inline
def _acts(t: Tables, timed: TimedLabel, at: int) -> tuple[bool, bool]:
    """Whether a symbol of a label is part of a word, and whether it ends one."""
    label, kind = t.labels[timed.label], t.symbols[at].kind
    if t.spelled:
        return kind != UNIT and not label.is_separator, timed.entry > 0 and at == label.end_symbol - 1
    return kind != BOUNDARY and kind != UNIT, kind == BOUNDARY


@compiled
def add_words(w: Wording, t: Tables, labels: Array[TimedLabel], first: int, end: int) -> bool:
    """Append the text and words of `labels[first:end]`. False if there is no room."""
    text_begin, size, first_word, count = w.text_size, w.text_size, w.word_count, w.word_count
    is_open, margin_before = False, np.inf
    for index in range(first, end):
        timed, is_counted = labels[index], False
        size = write_label(t, timed.label, timed.entry, w.text, text_begin, size)
        for at in range(t.labels[timed.label].first_symbol, t.labels[timed.label].end_symbol):
            spells, ends = _acts(t, timed, at)
            if spells and not is_open:
                if count == len(w.words):
                    return False
                word = w.words[count]
                word.start, word.first_label, word.margin = timed.start, index - first, margin_before
                word.sureness, word.is_unknown = 1.0, False
                count, is_open, margin_before = count + 1, True, np.inf
            if spells:
                word, is_counted = w.words[count - 1], True
                word.margin, word.sureness = min(word.margin, timed.margin), min(word.sureness, timed.peak)
                word.stop = timed.stop
            if ends and is_open:
                w.words[count - 1].is_unknown = t.knows_words and timed.entry == UNKNOWN_ENTRY
                is_open = False
        if not is_counted:  # doubt about a space is doubt about both its neighbours
            margin_before = min(margin_before, timed.margin)
            if count > first_word:
                w.words[count - 1].margin = min(w.words[count - 1].margin, timed.margin)
    for index in range(first_word, count):
        _rate(w.words[index])
    w.text_size, w.word_count = size, count
    return size >= 0


@kernel
def write_words(w: Wording, t: Tables, labels: Array[TimedLabel]) -> bool:
    w.text_size = w.word_count = 0
    return add_words(w, t, labels, 0, len(labels))
