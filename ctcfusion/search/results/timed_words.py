"""From timed labels to words with times and confidence."""

import numpy as np

from ctcfusion.jit import Array, Struct, compiled, inline, kernel, struct, u1
from ctcfusion.search.inputs import UNKNOWN_ENTRY, Tables
from ctcfusion.search.results.aligner import TimedLabel
from ctcfusion.search.results.confidence import WORD_COEFFICIENTS, TimedWord, logistic, word_features
from ctcfusion.search.results.printing import NO_ROOM, role_of_symbol, write_label


@struct
class TimedText(Struct):
    text: Array[u1]
    size: int
    words: Array[TimedWord]
    word_count: int
    # While the words of one text are added
    first_word: int
    is_in_word: int
    margin_between: float  # of the labels since the last word
    cost_between: float


@inline
def _clear_gap(output: TimedText) -> None:
    output.margin_between = np.inf
    output.cost_between = 0.0


@inline
def _open_word(output: TimedText, timed: TimedLabel, first_label: int) -> None:
    if output.word_count > output.first_word:
        output.words[output.word_count - 1].cost_around += timed.blank_cost
    word = output.words[output.word_count]
    word.start = timed.start
    word.first_label = first_label
    word.margin = output.margin_between
    word.doubt = 0.0
    word.spread = 0.0
    word.is_known = False
    word.is_unknown = False
    word.labels = 0
    word.cost = 0.0
    word.cost_around = output.cost_between + timed.blank_cost
    output.word_count += 1
    output.is_in_word = True
    _clear_gap(output)


@inline
def _add_to_word(word: TimedWord, timed: TimedLabel) -> None:
    word.stop = timed.stop
    word.margin = min(word.margin, timed.margin)
    word.doubt += max(1 - timed.peak, 0.0)
    word.spread += timed.spread
    word.cost += timed.cost
    if word.labels:
        word.cost += timed.blank_cost
    word.labels += 1


@inline
def _add_to_gap(output: TimedText, timed: TimedLabel) -> None:
    """Doubt about what lies between two words, a space or blanks, is doubt about both of them."""
    output.margin_between = min(output.margin_between, timed.margin)
    output.cost_between += timed.blank_cost + timed.cost
    if output.word_count > output.first_word:
        word = output.words[output.word_count - 1]
        word.margin = min(word.margin, timed.margin)
        word.cost_around += timed.blank_cost + timed.cost


@inline
def _add_label(output: TimedText, tables: Tables, timed: TimedLabel, place: int) -> bool:
    """A word piece may be part of several words, and counts once in each. False if there is no room."""
    last_word = -1  # that it has been added to
    for symbol in range(tables.labels[timed.label].first_symbol, tables.labels[timed.label].end_symbol):
        spells, ends = role_of_symbol(tables, timed.label, timed.entry, symbol)
        if spells and not output.is_in_word:
            if output.word_count == len(output.words):
                return False
            _open_word(output, timed, place)
        if spells and last_word != output.word_count - 1:
            last_word = output.word_count - 1
            _add_to_word(output.words[last_word], timed)
        if ends and output.is_in_word:
            word = output.words[output.word_count - 1]
            word.is_unknown = tables.knows_words and timed.entry == UNKNOWN_ENTRY
            word.is_known = (len(tables.models) > 0 or tables.closed != 0) and not word.is_unknown
            output.is_in_word = False
    if last_word < 0:
        _add_to_gap(output, timed)
    return True


@compiled
def add_words(output: TimedText, tables: Tables, labels: Array[TimedLabel], first: int, end: int) -> bool:
    """Append the text and words of `labels[first:end]`. False if there is no room."""
    output.first_word = output.word_count
    output.is_in_word = False
    _clear_gap(output)
    size = output.size
    for index in range(first, end):
        size = write_label(tables, labels[index].label, labels[index].entry, output.text, output.size, size)
        if size == NO_ROOM or not _add_label(output, tables, labels[index], index - first):
            return False
    output.size = size
    for index in range(output.first_word, output.word_count):
        output.words[index].confidence = logistic(WORD_COEFFICIENTS, word_features(output.words[index]))
    return True


@kernel
def write_words(output: TimedText, tables: Tables, labels: Array[TimedLabel]) -> bool:
    output.size = 0
    output.word_count = 0
    return add_words(output, tables, labels, 0, len(labels))
