"""Confidence: the chance that a word, or a whole text, is right. Each is a logistic model of a few features.

Two things can make a text wrong. A *rival* may be right, which is another text that the decoder could write and that
scores nearly as well. Or the right text is not among those at all, and then this one fits the frames badly. That shows
as a *cost*: how much less likely a stretch of the path is than the best labels of its frames.

A pattern *prescribes* a label where it leaves next to no choice. Such a label may be heard badly and yet be right, so
it is not judged by itself. What the prescribed labels cost tells whether the pattern fits the input: per letter, and
in the dearest word, since something else may have been said in one slot alone.

benchmarks/confidence.py fits the coefficients, on speech and on lines of text, and reports each domain under a fit
that was made without it.
"""

import math
import sys

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f8, i8, inline, kernel, struct, u1
from ctcfusion.search.inputs import UNKNOWN_ENTRY, Tables
from ctcfusion.search.results.aligner import TimedLabel
from ctcfusion.search.results.best_text import NO_ROOM, role_of_symbol, write_label
from ctcfusion.search.results.paths import WIDEST_MARGIN

# One for each of `word_features`, and of `text_features`
WORD_COEFFICIENTS = (-0.97, 0.30, 0.49, -0.46, -1.03, -2.40, 7.68)
TEXT_COEFFICIENTS = (-0.14, -0.45, -0.61, -0.66, -0.10)

# The same for the words and lines of a transcript. That its writer heard them too makes them likelier.
WRITTEN_WORD_COEFFICIENTS = (-0.90, 7.55)
WRITTEN_LINE_COEFFICIENTS = (-0.09, -1.70)

FREE = -1
"""Of a label that no pattern prescribes, in place of the number of its letters."""

_LEAST_DOUBT = 0.001  # below this, a probability says no more about being right
_LARGEST_EXPONENT = 700.0  # that `exp` can take


class TimedWord(Record):
    start: i8
    stop: i8
    first_label: i8
    confidence: f8

    # The evidence
    margin: f8  # the lead over the best text that lacks the word
    doubt: f8  # what its labels lack of being certain, summed
    spread: f8  # that of its labels, summed
    is_known: i8  # to a language model or a lexicon
    is_unknown: i8  # although there is one
    labels: i8
    cost: f8  # from its first label to its last
    cost_around: f8  # of the blanks and spaces on either side, which rises where speech has been skipped


@inline
def word_features(word: TimedWord) -> tuple[float, ...]:
    """Return what a word's confidence is made of.

    Where the doubt is spread over many labels, few of them make words, and a known word is the likelier for it.
    """
    return (
        1.0,
        min(word.margin, WIDEST_MARGIN),
        -math.log(word.doubt + _LEAST_DOUBT),
        float(word.is_unknown),
        math.log1p(word.cost / word.labels),
        math.log1p(word.cost_around / word.labels),
        word.is_known * word.spread / word.labels,
    )


def text_features(words: np.ndarray, labels: np.ndarray, prescribed: np.ndarray | None) -> tuple[float, ...]:
    """Return what a text's confidence is made of, from its timed words and labels.

    Under a pattern, each label has its number of letters, or FREE.
    """
    if prescribed is None:
        prescribed = np.full(len(labels), FREE)
    margins = labels["margin"].astype(float)
    distinct = margins[np.append(True, margins[1:] != margins[:-1])[: len(margins)]]  # one rival may span many labels
    rivalry = np.logaddexp(0, -distinct).sum()

    last_labels = labels["start"].searchsorted(words["stop"]) - 1
    doubt = _doubt_about(words["confidence"][prescribed[last_labels] == FREE])

    is_counted = (prescribed != FREE) | (len(words) == 0)  # without words, nothing else tells of skipped speech
    costs = (labels["cost"] + labels["blank_cost"]) * is_counted
    misfit = costs.sum() / (prescribed.clip(0).sum() + 1)
    worst_word = np.bincount(words["stop"].searchsorted(labels["start"], "right"), costs, minlength=1).max()
    return 1.0, math.log(rivalry + _LEAST_DOUBT), doubt, float(misfit), float(worst_word)


def written_word_features(fit: float) -> tuple[float, ...]:
    """Return what the confidence of a transcript's word is made of, from the mean probability of its labels."""
    return 1.0, fit


def written_line_features(word_confidences: list[float]) -> tuple[float, ...]:
    return 1.0, math.log(_doubt_about(np.array(word_confidences)) + _LEAST_DOUBT)


def _doubt_about(confidences: np.ndarray) -> float:
    """Return the negative logarithm of the chance that all these words are right."""
    return float(-np.log(confidences.clip(sys.float_info.min)).sum())


@inline
def logistic(coefficients: tuple[float, ...], features: tuple[float, ...]) -> float:
    log_odds = 0.0
    for at in range(len(features)):
        log_odds += coefficients[at] * features[at]
    return 1 / (1 + math.exp(min(-log_odds, _LARGEST_EXPONENT)))


# --- Timed labels are gathered into words, each with its evidence.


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
    """Count doubt about what lies between two words, a space or blanks, as doubt about both of them."""
    output.margin_between = min(output.margin_between, timed.margin)
    output.cost_between += timed.blank_cost + timed.cost
    if output.word_count > output.first_word:
        word = output.words[output.word_count - 1]
        word.margin = min(word.margin, timed.margin)
        word.cost_around += timed.blank_cost + timed.cost


@inline
def _add_label(output: TimedText, tables: Tables, timed: TimedLabel, place: int) -> bool:
    """Add a label to its word, or return False if there is no room.

    A word piece may be part of several words, and counts once in each.
    """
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
    """Append the text and words of `labels[first:end]`. Return False if there is no room."""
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
