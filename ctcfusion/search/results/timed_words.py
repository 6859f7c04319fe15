"""From timed labels to words with times and confidence."""

import numpy as np

from ctcfusion.jit import Array, Struct, compiled, inline, kernel, struct, u1
from ctcfusion.search.inputs import BOUNDARY, MARK, UNIT, UNKNOWN_ENTRY, Tables
from ctcfusion.search.results.aligner import TimedLabel
from ctcfusion.search.results.best_text import NO_ROOM, write_label
from ctcfusion.search.results.confidence import WORD_COEFFICIENTS, TimedWord, logistic, word_features


@struct
class TimedText(Struct):
    text: Array[u1]
    size: int
    words: Array[TimedWord]
    word_count: int


@inline
def _role(tables: Tables, timed: TimedLabel, symbol: int) -> tuple[bool, bool]:
    """Whether a symbol of a label is part of a word, and whether it ends one."""
    label, kind = tables.labels[timed.label], tables.symbols[symbol].kind
    if tables.has_pronunciations:
        return kind != UNIT and not label.is_separator, timed.entry > 0 and symbol == label.end_symbol - 1
    return kind <= MARK, kind == BOUNDARY


@inline
def _open_word(word: TimedWord, start: int, first_label: int, margin_before: float, cost_before: float) -> None:
    word.start = start
    word.first_label = first_label
    word.margin = margin_before
    word.peak = 1.0
    word.is_unknown = False
    word.labels = 0
    word.cost = 0.0
    word.cost_around = cost_before


@inline
def _add_to_word(word: TimedWord, timed: TimedLabel) -> None:
    word.stop = timed.stop
    word.margin = min(word.margin, timed.margin)
    word.peak = min(word.peak, timed.peak)
    word.cost += timed.cost
    if word.labels:
        word.cost += timed.blank_cost
    word.labels += 1


@compiled
def add_words(output: TimedText, tables: Tables, labels: Array[TimedLabel], first: int, end: int) -> bool:
    """Append the text and words of `labels[first:end]`. False if there is no room.

    Doubt about what lies between two words, a space or blanks, is doubt about both of them.
    """
    words, first_word = output.words, output.word_count
    size, count = output.size, first_word
    is_open = False
    margin_between = np.inf
    cost_between = 0.0
    for index in range(first, end):
        timed = labels[index]
        size = write_label(tables, timed.label, timed.entry, output.text, output.size, size)
        is_in_word = False
        for symbol in range(tables.labels[timed.label].first_symbol, tables.labels[timed.label].end_symbol):
            spells, ends = _role(tables, timed, symbol)
            if spells and not is_open:
                if count == len(words):
                    return False
                if count > first_word:
                    words[count - 1].cost_around += timed.blank_cost
                _open_word(words[count], timed.start, index - first, margin_between, cost_between + timed.blank_cost)
                count += 1
                is_open = True
                margin_between = np.inf
                cost_between = 0.0
            if spells and (not is_in_word or words[count - 1].labels == 0):
                _add_to_word(words[count - 1], timed)
                is_in_word = True
            if ends and is_open:
                words[count - 1].is_unknown = tables.knows_words and timed.entry == UNKNOWN_ENTRY
                is_open = False
        if not is_in_word:
            margin_between = min(margin_between, timed.margin)
            cost_between += timed.blank_cost + timed.cost
            if count > first_word:
                words[count - 1].margin = min(words[count - 1].margin, timed.margin)
                words[count - 1].cost_around += timed.blank_cost + timed.cost
    for index in range(first_word, count):
        words[index].confidence = logistic(WORD_COEFFICIENTS, word_features(words[index]))
    output.size = size
    output.word_count = count
    return size != NO_ROOM


@kernel
def write_words(output: TimedText, tables: Tables, labels: Array[TimedLabel]) -> bool:
    output.size = 0
    output.word_count = 0
    return add_words(output, tables, labels, 0, len(labels))
