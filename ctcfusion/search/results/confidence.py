"""Confidence: logistic models of a word, and of a whole text, being right.

A *cost* here is how much less likely a stretch of the path is than the best labels of its frames. It is zero where
the text is what was heard, and high where a lexicon, a pattern or a language model forced something else.

The coefficients are fitted as in benchmarks/confidence.py: on clear, accented and out-of-domain speech, with
characters and word pieces, and with open, closed and ill-fitting vocabularies.
"""

import math
import sys
from collections.abc import Sequence

import numpy as np

from ctcfusion.jit import Record, f8, i8, inline
from ctcfusion.search.results.margins import WIDEST_MARGIN

# One for each of `word_features`, and of `text_features`
WORD_COEFFICIENTS = (-0.54, 0.33, 0.29, -1.98, -1.67, -1.53)
TEXT_COEFFICIENTS = (-0.27, -1.49, -1.73, 1.51, 4.08)

_MOST_CERTAIN = 0.999  # beyond this, a probability says no more about being right
_LARGEST_EXPONENT = 700.0  # that `exp` can take


class TimedWord(Record):
    start: i8
    stop: i8
    first_label: i8
    confidence: f8

    # The evidence
    margin: f8  # the lead over the best text that lacks the word
    peak: f8  # the highest probability of its weakest label
    is_unknown: i8
    labels: i8
    cost: f8  # from its first label to its last
    cost_around: f8  # of the blanks and spaces on either side, which rises where speech has been skipped


@inline
def word_features(word: TimedWord) -> tuple[float, ...]:
    return (
        1.0,
        min(word.margin, WIDEST_MARGIN),
        -math.log(1 - _MOST_CERTAIN * min(word.peak, 1.0)),
        float(word.is_unknown),
        math.log1p(word.cost / word.labels),
        math.log1p(word.cost_around / word.labels),
    )


def text_features(
    word_confidences: Sequence[float], labels: Sequence[np.ndarray], has_lexicon: bool, has_pattern: bool
) -> tuple[float, ...]:
    """From its words' confidences and its runs of `TimedLabel`. The cost also tells of speech that gave no word.

    Under a lexicon or a pattern, a text that fits the frames at all has few rivals, and is the likelier for it.
    """
    log_all_right = sum(
        math.log(max(confidence, sys.float_info.min)) for confidence in [_MOST_CERTAIN, *word_confidences]
    )
    cost = sum(float(run["cost"].sum() + run["blank_cost"].sum()) for run in labels)
    doubt = math.log(-log_all_right)
    misfit = math.log1p(cost / max(sum(map(len, labels)), 1))
    return 1.0, doubt, misfit, has_lexicon, has_pattern


@inline
def logistic(coefficients: tuple[float, ...], features: tuple[float, ...]) -> float:
    log_odds = 0.0
    for at in range(len(features)):
        log_odds += coefficients[at] * features[at]
    return 1 / (1 + math.exp(min(-log_odds, _LARGEST_EXPONENT)))
