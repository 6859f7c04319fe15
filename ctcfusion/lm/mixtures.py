"""Several language models as one."""

import copy
from collections.abc import Sequence
from typing import Self

from ctcfusion import checks
from ctcfusion.lm.language_model import WEIGHTS_LOCK, LanguageModel, as_language_model
from ctcfusion.lm.weights import FusionWeights


class MultiLanguageModel:
    """The weighted mean of several models' fused scores, as in pyctcdecode. Each model keeps its own weights.

    Args:
        language_models: two or more, all of words or all of tokens.
        weights: the share of each. They are equal by default, and are scaled to sum to 1.

    Example:
        >>> MultiLanguageModel([model, model], weights=[3, 1]).weights
        [0.75, 0.25]
    """

    def __init__(self, language_models: Sequence[LanguageModel], weights: Sequence[float] | None = None) -> None:
        self.language_models = [as_language_model(model) for model in language_models]
        if len(self.language_models) < 2:
            raise ValueError(f"{type(self).__name__} needs at least two language models")
        self.weights = _shares(weights, len(self.language_models))
        self._sources = tuple(model._sources[0] for model in self.language_models)
        self._last_weights: tuple[list[FusionWeights], tuple[FusionWeights, ...]] = ([], ())

    def __repr__(self) -> str:
        parts = (f"{share:.3g} of {model!r}" for share, model in zip(self.weights, self.language_models, strict=True))
        return f"<{type(self).__name__}: {' and '.join(parts)}>"

    @property
    def _weights(self) -> tuple[FusionWeights, ...]:
        """The models' weights with their shares. Every call to decode asks, so the answer is kept."""
        with WEIGHTS_LOCK:
            own = [model._weights[0] for model in self.language_models]
            if own != self._last_weights[0]:
                pairs = zip(own, self.weights, strict=True)
                self._last_weights = own, tuple(weights._replace(share=share) for weights, share in pairs)
            return self._last_weights[1]

    @property
    def order(self) -> int:
        """The highest of the models' orders."""
        return max(model.order for model in self.language_models)

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        score_boundary: bool | None = None,
    ) -> None:
        """Give every model these weights.

        Args:
            alpha, beta, unk_score_offset, score_boundary: as for `LanguageModel`. One that is None stays as it is.

        Example:
            >>> mixture.reset_params(alpha=0.8)
        """
        with WEIGHTS_LOCK:
            for model in self.language_models:
                model.reset_params(
                    alpha=alpha, beta=beta, unk_score_offset=unk_score_offset, score_boundary=score_boundary
                )

    def get_start_state(self) -> tuple[object, ...]:
        """The state before the first word: a tuple of the models' states.

        Example:
            >>> len(mixture.get_start_state())
            2
        """
        return tuple(model.get_start_state() for model in self.language_models)

    def score(
        self, prev_state: Sequence[object], word: str, is_last_word: bool = False
    ) -> tuple[float, tuple[object, ...]]:
        """Score one word.

        Args:
            prev_state: from `get_start_state`, from this method, or a hypothesis's `last_lm_state`.
            word: spelled as the models spell it.
            is_last_word: whether to add the score of the sentence's end.

        Returns:
            The weighted score, and the state after the word.

        Example:
            >>> score, state = mixture.score(mixture.get_start_state(), "THE")
        """
        pairs = zip(self.language_models, prev_state, strict=True)
        scores, states = zip(*(model.score(state, word, is_last_word) for model, state in pairs), strict=True)
        return sum(score * share for score, share in zip(scores, self.weights, strict=True)), states

    def __copy__(self) -> Self:
        return type(self)([copy.copy(model) for model in self.language_models], self.weights)


def _shares(weights: Sequence[float] | None, count: int) -> list[float]:
    shares = [checks.number("weights", share, least=0) for share in ([1.0] * count if weights is None else weights)]
    if len(shares) != count or not any(shares):
        raise ValueError(f"weights must be {count} numbers, not all zero; got {shares}")
    return [share / sum(shares) for share in shares]
