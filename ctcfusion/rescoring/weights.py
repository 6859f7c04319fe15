"""A rescorer's weights, and its defaults. Like alpha, those follow how doubtful the frames are."""

from typing import NamedTuple

from ctcfusion.hypothesis import Hypothesis
from ctcfusion.lm.weights import USUAL_ALPHA

# Values of the alpha that suits the frames. Below the first, the acoustic model and the n-gram model together know
# better than a general neural model does. From the second on, it is asked about all texts within the margin.
_SURE_ALPHA = 0.35
_DOUBTFUL_ALPHA = 0.4


class RescoringWeights(NamedTuple):
    """A text scores `logit_score + ngram_share * lm_part + weight * neural + word_bonus * words`, and its bonuses."""

    weight: float
    ngram_share: float
    word_bonus: float


USUAL_WEIGHTS = RescoringWeights(0.7, 0.4, 0.0)
"""The best weights on read, accented and out-of-domain speech lie near these; see benchmarks/rescoring.py."""


def suited_weights(hypothesis: Hypothesis) -> RescoringWeights:
    """Choose the weights by the doubt of the frames.

    Where the neural model is the only one, it has a say on sure frames too, but a small one.
    """
    if hypothesis.alpha is not None:
        return USUAL_WEIGHTS
    doubt = hypothesis._suited_alpha / USUAL_ALPHA
    return USUAL_WEIGHTS._replace(weight=USUAL_WEIGHTS.weight * min(doubt**2, doubt**0.5))


def suited_reach(hypothesis: Hypothesis) -> float:
    """Return the share of the margin within which rivals of this text are worth judging."""
    if hypothesis.alpha is None:
        return 1.0
    return min(max((hypothesis._suited_alpha - _SURE_ALPHA) / (_DOUBTFUL_ALPHA - _SURE_ALPHA), 0.0), 1.0)
