"""Several language models as one."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from ctcfusion.files.running_text import Text
from ctcfusion.lm.language_model import WEIGHTS_LOCK, LanguageModel, ModelSource, as_language_model
from ctcfusion.lm.perplexity import Predictions, fit_shares, interpolated, perplexity, predict
from ctcfusion.lm.source import fallback_model
from ctcfusion.lm.unknown_words import unknown_cost
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.support import checks


class MultiLanguageModel:
    """The weighted mean of several models' fused scores, as in pyctcdecode. Each model keeps its own weights.

    A word that one model lacks scores badly however well the others know it. `mix_language_models` is usually better.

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

    def _leave_out_weights(self) -> None:
        for model in self.language_models:
            model._leave_out_weights()

    def get_start_state(self) -> tuple[object, ...]:
        """Return the state before the first word, which is a tuple of the models' states.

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

    def with_weights(self, weights: Sequence[float]) -> Self:
        """Make a mixture of the same models with other shares.

        Args:
            weights: one for each model.

        Returns:
            The new mixture.

        Example:
            >>> mixture.with_weights([3, 1]).weights
            [0.75, 0.25]
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self), _last_weights=([], ()))
        other.language_models = [copy.copy(model) for model in self.language_models]
        other.weights = _shares(weights, len(self.weights))
        return other

    def __copy__(self) -> Self:
        return self.with_weights(self.weights)

    def __contains__(self, word: str) -> bool:
        return any(word in model for model, share in zip(self.language_models, self.weights, strict=True) if share)


class LinearMixture(MultiLanguageModel):
    """The weighted mean of several models' probabilities, which `mix_language_models` makes.

    A model that lacks a word gives it nothing. A word that all lack is scored by the model with the most words.
    The mixture has one set of fusion weights, which are at first those of that model.

    Args:
        language_models, weights: as for `MultiLanguageModel`.

    Example:
        >>> LinearMixture([model, model], weights=[3, 1]).weights
        [0.75, 0.25]
    """

    def __init__(self, language_models: Sequence[LanguageModel], weights: Sequence[float] | None = None) -> None:
        super().__init__([copy.copy(model) for model in language_models], weights)
        self._sources = tuple(dataclasses.replace(source, is_interpolated=True) for source in self._sources)
        weights_of_largest = self.language_models[self._fallback]._weights
        for model in self.language_models:
            model._weights = weights_of_largest

    @property
    def _fallback(self) -> int:
        return fallback_model(self._sources, self.weights)

    def score(
        self, prev_state: Sequence[object], word: str, is_last_word: bool = False
    ) -> tuple[float, tuple[object, ...]]:
        weights = self.language_models[0]._weights[0].fixed
        pairs = zip(self._sources, prev_state, strict=True)
        scores, states = zip(*(source.model.score(state, word) for source, state in pairs), strict=True)
        is_known = [source.knows(word) for source in self._sources]
        log10 = self._mixed(scores, is_known)
        if not np.dot(is_known, self.weights):
            log10 += unknown_cost(weights.unk_score_offset, word)
        if is_last_word and weights.score_boundary:
            endings = [source.model.finish(state) for source, state in zip(self._sources, states, strict=True)]
            log10 += self._mixed(endings, [True] * len(endings))
        return weights.scale * log10 + weights.beta, states

    def _mixed(self, log10: Sequence[float], is_known: Sequence[bool]) -> float:
        predictions = Predictions(np.array(log10)[:, None], np.array(is_known)[:, None])
        return float(interpolated(predictions, self.weights, self._fallback)[0])

    def perplexity(self, sentences: Text) -> float:
        """Measure how well the mixture predicts a text. Lower is better.

        Args:
            sentences: as for `LanguageModel.perplexity`.

        Returns:
            The perplexity per word.

        Example:
            >>> mix_language_models([model, model]).perplexity(["He said so."]) < 200
            True
        """
        return perplexity(interpolated(predict(self._sources, sentences), self.weights, self._fallback))


def mix_language_models(
    models: Sequence[ModelSource | LanguageModel | LinearMixture],
    weights: Sequence[float] | None = None,
    text: Text | None = None,
) -> LinearMixture:
    """Interpolate language models linearly, such as a general one and one of your domain.

    Args:
        models: two or more, as paths or as models, in any layouts.
        weights: the share of each. They are equal by default, and are scaled to sum to 1.
        text: sentences of your domain, or the path of a file of them, to fit the weights to. The models should not
            have been trained on it.

    Returns:
        The mixture, for `build_decoder`. It is saved with the decoder, and `tune` searches its weights.

    Example:
        >>> commands = train_language_model(["turn on the light", "turn off the radio"])
        >>> mix_language_models([model, commands], text=["turn on the radio"]).weights[1] > 0.5
        True
    """
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise TypeError(f"models must be a list of language models or paths, not {type(models).__name__}")
    if weights is not None and text is not None:
        raise ValueError("Give weights, or a text to fit them to, and not both")
    opened = [each if isinstance(each, LanguageModel | LinearMixture) else LanguageModel(each) for each in models]
    parts: list[LanguageModel] = []
    shares: list[float] = []
    for model, share in zip(opened, _shares(weights, len(opened)), strict=True):
        parts += model.language_models if isinstance(model, LinearMixture) else [model]
        shares += [share * own.share for own in model._weights]
    mixture = LinearMixture(parts, shares)
    return mixture if text is None else mixture.with_weights(fit_shares(predict(mixture._sources, text)))


def _shares(weights: Sequence[float] | None, count: int) -> list[float]:
    given = [1.0] * count if weights is None else weights
    shares = [checks.number("weights", share, least=0) for share in given]
    if len(shares) != count or not any(shares):
        raise ValueError(f"weights must be {count} numbers, not all zero; got {shares}")
    return [share / sum(shares) for share in shares]
