"""The weights that fuse a language model's scores with the acoustic score."""

import math
from typing import Any, NamedTuple

from ctcfusion.support import checks

DEFAULT_ALPHA = 0.5
DEFAULT_BETA = 1.5
USUAL_UNK_SCORE_OFFSET = -4.0

WEIGHT_NAMES = ("alpha", "beta", "unk_score_offset", "score_boundary")

_LOWEST_OFFSET = -1e5  # stands in for -inf, which times a zero would be NaN


class FusionWeights(NamedTuple):
    """The weights of one model. `share` is its part in a mixture."""

    alpha: float = DEFAULT_ALPHA
    beta: float = DEFAULT_BETA
    unk_score_offset: float = USUAL_UNK_SCORE_OFFSET
    score_boundary: bool = True
    share: float = 1.0

    def updated(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        score_boundary: bool | None = None,
    ) -> "FusionWeights":
        """With the changes that are not None, checked."""
        if score_boundary not in (None, True, False):
            raise TypeError(f"score_boundary must be True or False, not {score_boundary!r}")
        offset = self.unk_score_offset if unk_score_offset is None else unk_score_offset
        return self._replace(
            alpha=self.alpha if alpha is None else checks.number("alpha", alpha),
            beta=self.beta if beta is None else checks.number("beta", beta),
            unk_score_offset=max(checks.number("unk_score_offset", offset, least=-math.inf), _LOWEST_OFFSET),
            score_boundary=self.score_boundary if score_boundary is None else bool(score_boundary),
        )

    @property
    def settings(self) -> dict[str, Any]:
        """By name, as `reset_params` takes them and a folder keeps them."""
        return {name: getattr(self, name) for name in WEIGHT_NAMES}

    @property
    def scale(self) -> float:
        """From the model's log10 scores to the total."""
        return self.share * self.alpha * math.log(10)
