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

from ctcfusion.jit import Record, f8, i8, inline
from ctcfusion.search.results.margins import WIDEST_MARGIN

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
    """Where the doubt is spread over many labels, few of them make words, and a known word is the likelier for it."""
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
    """From the text's timed words and labels. Under a pattern, each label has its number of letters or FREE."""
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
    """From the mean probability of its labels."""
    return 1.0, fit


def written_line_features(word_confidences: list[float]) -> tuple[float, ...]:
    return 1.0, math.log(_doubt_about(np.array(word_confidences)) + _LEAST_DOUBT)


def _doubt_about(confidences: np.ndarray) -> float:
    """The negative logarithm of the chance that all these words are right."""
    return float(-np.log(confidences.clip(sys.float_info.min)).sum())


@inline
def logistic(coefficients: tuple[float, ...], features: tuple[float, ...]) -> float:
    log_odds = 0.0
    for at in range(len(features)):
        log_odds += coefficients[at] * features[at]
    return 1 / (1 + math.exp(min(-log_odds, _LARGEST_EXPONENT)))
