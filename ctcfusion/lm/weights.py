"""The weights that fuse a language model's scores with the acoustic score."""

import math
from typing import Any, NamedTuple

from ctcfusion.support import checks

USUAL_ALPHA = 0.5
USUAL_BETA = 1.5
USUAL_UNK_SCORE_OFFSET = -4.0

WEIGHT_NAMES = ("alpha", "beta", "unk_score_offset", "score_boundary")

STAND_INS = {"alpha": USUAL_ALPHA, "beta": USUAL_BETA, "unk_score_offset": USUAL_UNK_SCORE_OFFSET}
"""The numbers that take the place of weights which are left out, wherever those cannot set themselves."""

_LOWEST_OFFSET = -1e5  # stands in for -inf, which times a zero would be NaN


class Coefficients(NamedTuple):
    """All that is fitted about the weights that set themselves. benchmarks/coefficients.py fits them together.

    Attributes:
        alpha_per_doubt: alpha, at one doubtful frame for each character.
        prior_doubt, prior_characters: before the first frame, it is as if so many characters had had so many doubtful
            frames each.
        per_character, per_weighted_character: the acoustic model has paid for each label, the more the more labels
            it has, and the language model pays for them again. So a share of each character's information is given
            back: the first as it is, and the second times alpha.
        per_word: in nats, times alpha. It is negative, since a word that is cut in two makes two errors.
    """

    alpha_per_doubt: float = 0.64
    prior_doubt: float = 0.6
    prior_characters: float = 20.0
    per_character: float = 0.1
    per_weighted_character: float = 0.2
    per_word: float = -2.5


class FusionWeights(NamedTuple):
    """The weights of one model. One that is None sets itself. `share` is the model's part in a mixture."""

    alpha: float | None = None
    beta: float | None = None
    unk_score_offset: float | None = None
    score_boundary: bool = True
    share: float = 1.0

    def updated(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        score_boundary: bool | None = None,
    ) -> "FusionWeights":
        """Check the changes that are not None, and return the weights with them."""
        if score_boundary not in (None, True, False):
            raise TypeError(f"score_boundary must be True or False, not {score_boundary!r}")
        offset = self.unk_score_offset
        if unk_score_offset is not None:
            offset = max(checks.number("unk_score_offset", unk_score_offset, least=-math.inf), _LOWEST_OFFSET)
        return self._replace(
            alpha=self.alpha if alpha is None else checks.number("alpha", alpha),
            beta=self.beta if beta is None else checks.number("beta", beta),
            unk_score_offset=offset,
            score_boundary=self.score_boundary if score_boundary is None else bool(score_boundary),
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The weights by name, as `reset_params` takes them."""
        return {name: getattr(self, name) for name in WEIGHT_NAMES}

    @property
    def left_out(self) -> list[str]:
        """The names of the weights that set themselves."""
        return [name for name in STAND_INS if getattr(self, name) is None]

    @property
    def fixed(self) -> "FixedWeights":
        """The weights with a stand-in for each that is left out."""
        return FixedWeights._make(STAND_INS[name] if own is None else own for name, own in self._asdict().items())


class FixedWeights(NamedTuple):
    """`FusionWeights` that are all numbers."""

    alpha: float
    beta: float
    unk_score_offset: float
    score_boundary: bool
    share: float

    @property
    def settings(self) -> dict[str, Any]:
        return FusionWeights(*self).settings

    @property
    def scale(self) -> float:
        """The factor from the model's log10 scores to the total."""
        return self.share * self.alpha * math.log(10)


def in_words(weight: float | None) -> str:
    return "automatic" if weight is None else f"{weight:g}"
