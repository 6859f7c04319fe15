"""Language models together with the weights that fuse them with the acoustic score."""

import copy
import math
import os
import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from ctcfusion import checks
from ctcfusion.lm.adapters import FusedScorer
from ctcfusion.lm.source import Source

DEFAULT_ALPHA = 0.5
DEFAULT_BETA = 1.5
DEFAULT_UNK_SCORE_OFFSET = -4.0

_LOWEST_OFFSET = -1e5  # stands in for -inf, which times a zero would be NaN
_WEIGHTS_LOCK = threading.RLock()  # a search never sees half of an update


class Fusion(NamedTuple):
    """The weights of one model. `share` is its part in a mixture."""

    alpha: float
    beta: float
    unk_score_offset: float
    score_boundary: bool
    share: float = 1.0

    def updated(self, **changes: Any) -> "Fusion":
        """With the changes that are not None, checked."""
        if unknown := changes.keys() - set(self._fields[:4]):
            raise TypeError(f"{min(unknown)!r} is not one of the weights {', '.join(self._fields[:4])}")
        new = self._replace(**{name: value for name, value in changes.items() if value is not None})
        if new.score_boundary not in (True, False):
            raise TypeError(f"score_boundary must be True or False, not {new.score_boundary!r}")
        offset = checks.number("unk_score_offset", new.unk_score_offset, least=-math.inf)
        alpha, beta = checks.number("alpha", new.alpha), checks.number("beta", new.beta)
        return Fusion(alpha, beta, max(offset, _LOWEST_OFFSET), bool(new.score_boundary), new.share)

    @property
    def scale(self) -> float:
        """From the model's log10 scores to the total."""
        return self.share * self.alpha * math.log(10)


class _Weight:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: "LanguageModel | None", owner: type) -> Any:
        return self if model is None else getattr(model.fusions[0], self._name)

    def __set__(self, model: "LanguageModel", value: Any) -> None:
        model.reset_params(**{self._name: value})


class LanguageModel:
    """One model and its weights. A word scores

        alpha * ln(10) * (log10 P(word | history) + unknown(word)) + beta

    where unknown(word) is `unk_score_offset * max(1, len(word) / 6)` for a word that the model lacks.

    Args:
        kenlm_model: the path of an ARPA file or KenLM binary, a `kenlm.Model`, or a `WordScorer`.
        unigrams: the words that count as known. By default, all of the model's.
        score_boundary: whether the text is a whole sentence, between <s> and </s>.
    """

    alpha, beta, unk_score_offset, score_boundary = _Weight(), _Weight(), _Weight(), _Weight()

    def __init__(
        self,
        kenlm_model: Any,
        unigrams: Iterable[str] | os.PathLike[str] | None = None,
        alpha: float = DEFAULT_ALPHA,
        beta: float = DEFAULT_BETA,
        unk_score_offset: float = DEFAULT_UNK_SCORE_OFFSET,
        score_boundary: bool = True,
    ) -> None:
        self.fusions: tuple[Fusion, ...] = (Fusion(alpha, beta, unk_score_offset, score_boundary).updated(),)
        self.sources: tuple[Source, ...] = (Source.from_arguments(kenlm_model, unigrams),)

    @property
    def order(self) -> int:
        return self.sources[0].order

    def reset_params(self, **weights: Any) -> None:
        """Change any of alpha, beta, unk_score_offset and score_boundary."""
        with _WEIGHTS_LOCK:
            self.fusions = (self.fusions[0].updated(**weights),)

    def get_start_state(self) -> Any:
        return self.sources[0].model.start(self.score_boundary)

    def score(self, prev_state: Any, word: str, is_last_word: bool = False) -> tuple[float, Any]:
        """The fused score of a word as the model spells it, and the state after it."""
        (source,), (fusion,) = self.sources, self.fusions
        log10, state = source.model.score(prev_state, word)
        if not source.knows(word):
            log10 += fusion.unk_score_offset * max(1, len(word) / 6)
        if is_last_word and fusion.score_boundary:
            log10 += source.model.finish(state)
        return fusion.scale * log10 + fusion.beta, state

    def save_binary(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a KenLM binary, which opens at once and is shared between processes."""
        if not self.sources[0].ngrams:
            raise TypeError(f"{self.sources[0].name} is not an n-gram model from a file")
        self.sources[0].ngrams.save(path)

    def save_to_dir(self, filepath: str | os.PathLike[str]) -> None:
        """Write pyctcdecode's `language_model` folder."""
        from ctcfusion.formats.saved_decoder import save_language_model

        save_language_model(self, filepath)

    @classmethod
    def load_from_dir(cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None) -> "LanguageModel":
        from ctcfusion.formats.saved_decoder import load_language_model

        return load_language_model(filepath, unigram_encoding)


class MultiLanguageModel:
    """The weighted mean of several models' fused scores, such as a general model's and a domain's.

    `weights` are equal by default, and are scaled to sum to 1. A state is a tuple of the models' states.
    """

    def __init__(self, language_models: Sequence[LanguageModel], weights: Sequence[float] | None = None) -> None:
        self.language_models = [as_language_model(model) for model in language_models]
        if len(self.language_models) < 2:
            raise ValueError("MultiLanguageModel needs at least two language models")
        given = [1.0] * len(self.language_models) if weights is None else weights
        shares = [checks.number("weights", share, least=0) for share in given]
        if len(shares) != len(self.language_models) or not any(shares):
            raise ValueError(f"weights must be {len(self.language_models)} numbers, not all zero; got {shares}")
        self.weights = [share / sum(shares) for share in shares]
        self.sources = tuple(model.sources[0] for model in self.language_models)
        self._seen: tuple[list, tuple[Fusion, ...]] = ([], ())

    @property
    def fusions(self) -> tuple[Fusion, ...]:
        with _WEIGHTS_LOCK:
            current = [model.fusions[0] for model in self.language_models]
            if current != self._seen[0]:
                shared = zip(current, self.weights, strict=True)
                self._seen = current, tuple(fusion._replace(share=share) for fusion, share in shared)
            return self._seen[1]

    @property
    def order(self) -> int:
        return max(model.order for model in self.language_models)

    def reset_params(self, **weights: Any) -> None:
        """Give every model these weights."""
        with _WEIGHTS_LOCK:
            for model in self.language_models:
                model.reset_params(**weights)

    def get_start_state(self) -> tuple:
        return tuple(model.get_start_state() for model in self.language_models)

    def score(self, prev_state: Sequence[Any], word: str, is_last_word: bool = False) -> tuple[float, tuple]:
        pairs = zip(self.language_models, prev_state, strict=True)
        scores, states = zip(*(model.score(state, word, is_last_word) for model, state in pairs), strict=True)
        return sum(score * share for score, share in zip(scores, self.weights, strict=True)), states

    def __copy__(self) -> Self:
        return type(self)([copy.copy(model) for model in self.language_models], self.weights)


def as_language_model(model: Any) -> LanguageModel:
    """An object that fuses its own scores, as pyctcdecode's custom models do, is called for each word."""
    if isinstance(model, LanguageModel) and type(model).score is LanguageModel.score:
        return model
    if hasattr(model, "get_start_state") and hasattr(model, "score"):
        return _SelfFused(model)
    raise TypeError(f"language_model must be a LanguageModel, such as LanguageModel(path), not {type(model).__name__}")


class _SelfFused(LanguageModel):
    def __init__(self, model: Any) -> None:
        super().__init__(FusedScorer(model), alpha=1 / math.log(10), beta=0, unk_score_offset=0)
        self._model = model

    def reset_params(self, **weights: Any) -> None:
        self._model.reset_params(**{name: value for name, value in weights.items() if value is not None})

    def __copy__(self) -> Self:
        return type(self)(copy.copy(self._model))
