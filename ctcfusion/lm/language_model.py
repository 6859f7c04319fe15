"""A language model together with its weights."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, TypeAlias

from ctcfusion.files.running_text import Text
from ctcfusion.lm import folder
from ctcfusion.lm.adapters import FusedScorer, KenlmLike
from ctcfusion.lm.perplexity import model_words, perplexity, predict
from ctcfusion.lm.source import Source, WordScorer
from ctcfusion.lm.unknown_words import unknown_cost
from ctcfusion.lm.weights import STAND_INS, FusionWeights, in_words
from ctcfusion.support.locks import fork_safe_lock
from ctcfusion.text.word_list import WordList

ModelSource: TypeAlias = str | os.PathLike[str] | WordScorer | KenlmLike
Unigrams: TypeAlias = Iterable[str] | os.PathLike[str]

WEIGHTS_LOCK = fork_safe_lock()
"""Held while weights change, so that a search never sees half of an update."""


class _Weight:
    """An attribute that reads one of the model's weights, and sets it through `reset_params`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: LanguageModel | None, owner: type) -> Any:
        return self if model is None else getattr(model._weights[0], self._name)

    def __set__(self, model: LanguageModel, value: float) -> None:
        model.reset_params(**{self._name: value})  # type: ignore[arg-type]


class LanguageModel:
    """One model and its weights. A weight that is left out sets itself in the search, and reads as None.

    With all of them given, a word scores, in natural logarithms,

        alpha * ln(10) * (log10 P(word | history) + unknown(word)) + beta

    where unknown(word) is `unk_score_offset` for a word that the model lacks, and more beyond six letters.

    Args:
        kenlm_model: the path of an ARPA file or KenLM binary, a `kenlm.Model`, or a `WordScorer`.
        unigrams: the words that count as known, or the path of a file of them. By default, all of the model's.
        alpha: the weight of the model.
        beta: the bonus for each word.
        unk_score_offset: see above. If it is left out, such a word is scored by its spelling.
        score_boundary: whether the text is a whole sentence, between <s> and </s>.

    Example:
        >>> model = LanguageModel("data/books3-small.arpa.gz", alpha=0.7)
        >>> build_decoder(labels, model).alpha
        0.7
    """

    alpha = _Weight()
    beta = _Weight()
    unk_score_offset = _Weight()
    score_boundary = _Weight()

    def __init__(
        self,
        kenlm_model: ModelSource,
        unigrams: Unigrams | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        score_boundary: bool = True,
    ) -> None:
        weights = FusionWeights().updated(alpha, beta, unk_score_offset, score_boundary)
        source = Source.from_arguments(kenlm_model, unigrams)
        # Each is a tuple of one, so that a decoder treats this class and a mixture alike.
        self._weights: tuple[FusionWeights, ...] = (weights,)
        self._sources: tuple[Source, ...] = (source,)

    def __repr__(self) -> str:
        weights = ", ".join(f"{name}={in_words(getattr(self, name))}" for name in STAND_INS)
        return f"<{type(self).__name__}: {self._sources[0].description}; {weights}>"

    @property
    def order(self) -> int:
        """The length of its longest n-grams."""
        return self._sources[0].order

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        score_boundary: bool | None = None,
    ) -> None:
        """Change weights in place. Searches under way keep the old ones.

        Args:
            alpha, beta, unk_score_offset, score_boundary: as for the class. One that is None stays as it is.

        Example:
            >>> model.reset_params(alpha=0.8)
        """
        with WEIGHTS_LOCK:
            self._weights = (self._weights[0].updated(alpha, beta, unk_score_offset, score_boundary),)

    def _leave_out_weights(self) -> None:
        """Clear the weights, so that they set themselves."""
        self._weights = (FusionWeights(score_boundary=self.score_boundary),)

    def get_start_state(self) -> object:
        """Return the state before the first word, for `score` or `lm_start_state`.

        Example:
            >>> state = model.get_start_state()
        """
        return self._sources[0].model.start(self.score_boundary)

    def score(self, prev_state: object, word: str, is_last_word: bool = False) -> tuple[float, object]:
        """Score one word. There are no frames here, so weights that are left out count as 0.5, 1.5 and -4.

        Args:
            prev_state: from `get_start_state`, from this method, or a hypothesis's `last_lm_state`.
            word: spelled as the model spells it.
            is_last_word: whether to add the score of the sentence's end.

        Returns:
            The weighted score, as in the class's formula, and the state after the word.

        Example:
            >>> score, state = model.score(model.get_start_state(), "THE")
        """
        (source,) = self._sources
        weights = self._weights[0].fixed
        log10, state = source.model.score(prev_state, word)
        if not source.knows(word):
            log10 += unknown_cost(weights.unk_score_offset, word)
        if is_last_word and weights.score_boundary:
            log10 += source.model.finish(state)
        return weights.scale * log10 + weights.beta, state

    def __contains__(self, word: str) -> bool:
        """Say whether the model knows a word, in any case or normal form."""
        (source,) = self._sources
        words = WordList.from_strings([word] if source.knows(word) else model_words(source, word))
        return len(words) == 1 and bool(source.word_ids(words, source.own_key)[0] >= 0)

    def perplexity(self, sentences: Text) -> float:
        """Measure how well the model predicts a text. Lower is better.

        Args:
            sentences: a list of sentences, or the path of a file with one on each line. Case and punctuation
                are matched as in decoding.

        Returns:
            The perplexity per word, where the end of each sentence counts as one and unknown words score as <unk>.

        Example:
            >>> model.perplexity(["He said that it was late."]) < 200
            True
        """
        return perplexity(predict(self._sources, sentences).log10)

    def save_arpa(self, path: str | os.PathLike[str]) -> None:
        """Write the model as ARPA text. It must have been trained here, or read from ARPA.

        Args:
            path: the file to write. It is compressed if it ends in .gz, .bz2 or .xz, and appears whole or not at all.

        Example:
            >>> train_language_model(["turn on the light"]).save_arpa("commands.arpa.gz")
        """
        self._sources[0].require_ngrams("be saved").save_arpa(path)

    def save_binary(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a KenLM binary, which opens at once and is shared between processes.

        Args:
            path: the file to write. It appears whole or not at all.

        Example:
            >>> model.save_binary("books.bin")
        """
        self._sources[0].require_ngrams("be saved").save(path)

    def save_to_dir(self, filepath: str | os.PathLike[str]) -> None:
        """Write the model and its weights as pyctcdecode's `language_model` folder.

        Args:
            filepath: the folder. It is made if need be, and an earlier save in it is replaced.

        Example:
            >>> model.save_to_dir("books")
        """
        folder.save_model(self._sources[0], self._weights[0], Path(filepath).expanduser())

    @classmethod
    def load_from_dir(cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None) -> Self:
        """Open a folder that `save_to_dir` or pyctcdecode wrote.

        Args:
            filepath: the folder.
            unigram_encoding: that of its unigrams.txt, if it is not UTF-8.

        Returns:
            The model, with its saved weights.

        Example:
            >>> model.save_to_dir("books")
            >>> LanguageModel.load_from_dir("books").order
            3
        """
        return cls(*folder.load_model(Path(filepath).expanduser(), unigram_encoding))


def as_language_model(model: object) -> LanguageModel:
    """Wrap an object that fuses its own scores, as pyctcdecode's custom models do. It is called for each word."""
    if isinstance(model, LanguageModel) and type(model).score is LanguageModel.score:
        return model
    if hasattr(model, "get_start_state") and hasattr(model, "score"):
        return _SelfFused(model)
    raise TypeError(f"language_model must be a LanguageModel, such as LanguageModel(path), not {type(model).__name__}")


def as_given(model: object) -> object:
    """Return the object that `as_language_model` was given."""
    return model._model if isinstance(model, _SelfFused) else model


class _SelfFused(LanguageModel):
    """A wrapper whose weights pass the wrapped model's scores through unchanged."""

    def __init__(self, model: Any) -> None:
        super().__init__(FusedScorer(model), alpha=1 / math.log(10), beta=0, unk_score_offset=0)
        self._model = model

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        score_boundary: bool | None = None,
    ) -> None:
        given = {"alpha": alpha, "beta": beta, "unk_score_offset": unk_score_offset, "score_boundary": score_boundary}
        if changes := {name: value for name, value in given.items() if value is not None}:
            self._model.reset_params(**changes)

    def _leave_out_weights(self) -> None:
        """Do nothing, for the weights are the wrapped model's business."""

    def __copy__(self) -> Self:
        return type(self)(copy.copy(self._model))
