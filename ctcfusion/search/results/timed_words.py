"""From timed labels to words, each with its times and the evidence for its confidence."""

import math

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f8, i8, inline, kernel, struct, u1
from ctcfusion.search.inputs import BOUNDARY, UNIT, UNKNOWN_ENTRY, Tables
from ctcfusion.search.results.best_text import NO_ROOM, write_label
from ctcfusion.search.results.margins import WIDEST_MARGIN
from ctcfusion.search.results.viterbi import TimedLabel

# A logistic model of a word being right, fitted by benchmarks/confidence.py
_INTERCEPT, _PER_MARGIN, _PER_CERTAINTY, _IF_UNKNOWN = -1.13, 0.35, 0.4, -1.9


class TimedWord(Record):
    start: i8
    stop: i8
    confidence: f8
    first_label: i8
    margin: f8  # the lead over the best text that lacks the word
    peak: f8  # the highest probability of its weakest label
    is_unknown: i8


@struct
class TimedText(Struct):
    text: Array[u1]
    size: int
    words: Array[TimedWord]
    word_count: int


@inline
def _rate(word: TimedWord) -> None:
    certainty = -math.log(1.001 - min(word.peak, 1.0))
    odds = _INTERCEPT + _PER_MARGIN * min(word.margin, WIDEST_MARGIN) + _PER_CERTAINTY * certainty
    odds += _IF_UNKNOWN * word.is_unknown
    word.confidence = 1 / (1 + math.exp(-odds))


@inline
def _role(tables: Tables, timed: TimedLabel, symbol: int) -> tuple[bool, bool]:
    """Whether a symbol of a label is part of a word, and whether it ends one."""
    label, kind = tables.labels[timed.label], tables.symbols[symbol].kind
    if tables.has_pronunciations:
        return kind != UNIT and not label.is_separator, timed.entry > 0 and symbol == label.end_symbol - 1
    return kind != BOUNDARY and kind != UNIT, kind == BOUNDARY


@inline
def _open_word(word: TimedWord, timed: TimedLabel, first_label: int, margin: float) -> None:
    word.start = timed.start
    word.first_label = first_label
    word.margin = margin
    word.peak = 1.0
    word.is_unknown = False


@inline
def _add_to_word(word: TimedWord, timed: TimedLabel) -> None:
    word.stop = timed.stop
    word.margin = min(word.margin, timed.margin)
    word.peak = min(word.peak, timed.peak)


@compiled
def add_words(output: TimedText, tables: Tables, labels: Array[TimedLabel], first: int, end: int) -> bool:
    """Append the text and words of `labels[first:end]`. False if there is no room."""
    size, count = output.size, output.word_count
    is_open = False
    margin_before = np.inf
    for index in range(first, end):
        timed = labels[index]
        size = write_label(tables, timed.label, timed.entry, output.text, output.size, size)
        is_in_word = False
        for symbol in range(tables.labels[timed.label].first_symbol, tables.labels[timed.label].end_symbol):
            spells, ends = _role(tables, timed, symbol)
            if spells and not is_open:
                if count == len(output.words):
                    return False
                _open_word(output.words[count], timed, index - first, margin_before)
                count += 1
                is_open = True
                margin_before = np.inf
            if spells:
                _add_to_word(output.words[count - 1], timed)
                is_in_word = True
            if ends and is_open:
                output.words[count - 1].is_unknown = tables.knows_words and timed.entry == UNKNOWN_ENTRY
                is_open = False
        if not is_in_word:  # doubt about a space is doubt about both its neighbours
            margin_before = min(margin_before, timed.margin)
            if count > output.word_count:
                output.words[count - 1].margin = min(output.words[count - 1].margin, timed.margin)
    for index in range(output.word_count, count):
        _rate(output.words[index])
    output.size = size
    output.word_count = count
    return size != NO_ROOM


@kernel
def write_words(output: TimedText, tables: Tables, labels: Array[TimedLabel]) -> bool:
    output.size = 0
    output.word_count = 0
    return add_words(output, tables, labels, 0, len(labels))
