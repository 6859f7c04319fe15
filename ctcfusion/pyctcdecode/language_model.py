"""pyctcdecode's language models, their states, and its hotword scorer."""

from __future__ import annotations

import abc
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctcfusion.files.transaction import committed_files
from ctcfusion.lm import folder, language_model, mixtures
from ctcfusion.lm.source import Source
from ctcfusion.lm.unknown_words import unknown_cost
from ctcfusion.options import SearchOptions, checked
from ctcfusion.pyctcdecode.constants import DEFAULT_ALPHA, DEFAULT_BETA, DEFAULT_HOTWORD_WEIGHT
from ctcfusion.support.locks import cached_property
from ctcfusion.text.hotwords import HotwordList
from ctcfusion.text.word_list import has_word_starting_with


class AbstractLMState:
    """Base of the states of a language model of your own."""

    def get_mp_safe_state(self) -> AbstractLMState | None:
        """Return what may be sent between processes in the state's place."""
        return None


class KenlmState(AbstractLMState):
    """Holds a `kenlm.State`, for a language model of your own."""

    def __init__(self, state: object) -> None:
        self.state = state


class MultiLanguageModelState(AbstractLMState):
    """Holds the states of several models, for a language model of your own."""

    def __init__(self, states: Sequence[object]) -> None:
        self.states = states


class AbstractLanguageModel(abc.ABC):
    """Base of language models that apply their own weights. The search calls `get_start_state` and `score`."""

    @property
    @abc.abstractmethod
    def order(self) -> int:
        """The length of its longest n-grams."""

    @abc.abstractmethod
    def get_start_state(self) -> Any:
        """Return the state before the first word."""

    @abc.abstractmethod
    def score(self, prev_state: Any, word: str, is_last_word: bool = False) -> tuple[float, Any]:
        """Return the weighted score of a word, in natural logarithms, and the state after it."""

    def score_partial_token(self, partial_token: str) -> float:
        """Return what an unfinished word is expected to score."""
        return 0.0

    def reset_params(self, **params: Any) -> None:  # noqa: B027
        """Change its weights."""

    def save_to_dir(self, filepath: str) -> None:
        """Write it into a folder."""
        raise NotImplementedError(f"{type(self).__name__} cannot be saved")

    @classmethod
    def load_from_dir(cls, filepath: str) -> AbstractLanguageModel:
        """Read it from a folder."""
        raise NotImplementedError(f"{cls.__name__} cannot be loaded")


class LanguageModel(language_model.LanguageModel):
    """A `ctcfusion.LanguageModel` with pyctcdecode's default alpha and beta, and the rest of its methods.

    Example:
        >>> from ctcfusion.pyctcdecode import LanguageModel
        >>> LanguageModel("data/books3-small.arpa.gz").score_partial_token("FERR")
        0.0
    """

    def __init__(
        self,
        kenlm_model: language_model.ModelSource,
        unigrams: language_model.Unigrams | None = None,
        alpha: float | None = DEFAULT_ALPHA,
        beta: float | None = DEFAULT_BETA,
        unk_score_offset: float | None = None,
        score_boundary: bool = True,
    ) -> None:
        super().__init__(kenlm_model, unigrams, alpha, beta, unk_score_offset, score_boundary)

    @cached_property
    def _sorted_words(self) -> list[str]:
        return sorted(self._sources[0].known_words())

    def score_partial_token(self, partial_token: str) -> float:
        """Return 0 if a known word starts with `partial_token`, and else the log10 cost of an unknown word."""
        is_known = has_word_starting_with(self._sorted_words, partial_token)
        return 0.0 if is_known else unknown_cost(self._weights[0].fixed.unk_score_offset, partial_token)

    @property
    def serializable_attrs(self) -> dict[str, float]:
        """The weights, as a saved folder has them."""
        return self._weights[0].fixed.settings

    @staticmethod
    def parse_directory_contents(filepath: str | os.PathLike[str]) -> dict[str, str]:
        """Return the three files of the saved model in `filepath`, under the keys json_attrs, unigrams and kenlm."""
        files = committed_files(Path(filepath))
        if missing := {folder.WEIGHTS_FILE, folder.UNIGRAMS_FILE} - files.keys():
            raise ValueError(f"{filepath} has no {min(missing)}; is it a saved language model?")
        names = {
            "json_attrs": folder.WEIGHTS_FILE,
            "unigrams": folder.UNIGRAMS_FILE,
            "kenlm": folder.find_model(files, ""),
        }
        return {key: str(files[name]) for key, name in names.items()}


class MultiLanguageModel(mixtures.MultiLanguageModel):
    """A `ctcfusion.MultiLanguageModel` with the rest of pyctcdecode's methods."""

    def score_partial_token(self, partial_token: str) -> float:
        """Return the weighted mean of what the models expect of an unfinished word."""
        models: list[Any] = [language_model.as_given(model) for model in self.language_models]
        return sum(
            share * own.score_partial_token(partial_token) for share, own in zip(self.weights, models, strict=True)
        )


AbstractLanguageModel.register(language_model.LanguageModel)
AbstractLanguageModel.register(mixtures.MultiLanguageModel)


@dataclass(frozen=True)
class HotwordScorer:
    """Hotwords and their weight, for `partial_decode_beams`. Make one with `build_scorer`.

    Example:
        >>> HotwordScorer.build_scorer(["new york"], weight=3).score("in new york")
        6.0
    """

    hotwords: HotwordList | None = None
    weight: float = DEFAULT_HOTWORD_WEIGHT

    @classmethod
    def build_scorer(cls, hotwords: HotwordList | None = None, weight: float = DEFAULT_HOTWORD_WEIGHT) -> HotwordScorer:
        """Make a scorer of `hotwords` and their `weight`, as `Decoder.decode` takes them."""
        return cls(checked(SearchOptions(hotwords=hotwords)).hotwords, weight)

    @cached_property
    def _phrases(self) -> list[list[str]]:
        given: Iterable[Any] = self.hotwords or ()  # type: ignore[assignment]
        return [words for phrase in given if (words := getattr(phrase, "text", phrase).split())]

    @cached_property
    def _words(self) -> list[str]:
        return sorted({word for phrase in self._phrases for word in phrase})

    def __contains__(self, item: str) -> bool:
        return has_word_starting_with(self._words, item)

    def score(self, text: str) -> float:
        """Return the weight, times the words of the whole phrases that `text` has as they are written."""
        words = text.split()
        found = (
            phrase for phrase in self._phrases for at in range(len(words)) if words[at : at + len(phrase)] == phrase
        )
        return float(self.weight * sum(map(len, found)))

    def score_partial_token(self, token: str) -> float:
        """Return the share of the weight that `token` has earned, as the start of the shortest word it can become."""
        lengths = [len(word) for word in self._words if word.startswith(token)]
        return self.weight * len(token) / min(lengths) if lengths else 0.0


def load_unigram_set_from_arpa(arpa_path: str | os.PathLike[str]) -> set[str]:
    """Return the words of a language model.

    Args:
        arpa_path: an ARPA file or a KenLM binary.

    Returns:
        Its 1-grams, with <s>, </s> and <unk>.

    Example:
        >>> "FERRY" in load_unigram_set_from_arpa("data/books3-small.arpa.gz")
        True
    """
    words = Source.from_arguments(arpa_path, None).words
    if words is None:
        raise ValueError(f"The language model {arpa_path} was built without its word strings")
    return set(words.strings())
