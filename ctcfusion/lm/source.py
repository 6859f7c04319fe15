"""Where scores come from: a model, and the words that count as known to it."""

import itertools
import os
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ctcfusion.files.tables import read_list
from ctcfusion.lm.adapters import adapt_kenlm_model
from ctcfusion.lm.kenlm.lookup import LOWEST_LOG10, UNKNOWN_WORD
from ctcfusion.lm.kenlm.model import NgramModel
from ctcfusion.support.locks import cached_property
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.word_list import WordList, to_text

UNKNOWN_ID = ~UNKNOWN_WORD
"""In `Source.word_ids`, a word that the model lacks."""
TYPICAL_LOG10 = -3.0
"""The look-ahead's guess for a word of a model whose unigrams cannot be read."""

SAMPLE_SIZE = 1000
"""The words from which the unit, case and language of a model or a lexicon are judged."""


_LEAST_LOG10 = -99  # so that no probability is zero


@runtime_checkable
class WordScorer(Protocol):
    """A language model in Python. States are any objects, and are never changed once made.

    Hypotheses whose states are hashable and equal are recombined, which makes the search cheaper.
    If the model has `__contains__`, words that are not in it pay the unknown-word offset. If it has
    `estimate(word)`, that log10 probability is the look-ahead for each word of `unigrams` or the lexicon.

    Example:
        >>> class ShortWords:
        ...     def start(self, sentence_start):
        ...         return None
        ...
        ...     def score(self, state, word):
        ...         return -0.5 * len(word), None
        ...
        ...     def finish(self, state):
        ...         return 0.0
        >>> build_decoder(labels, ShortWords()).decode(logits[:30])
        'THE OLD'
    """

    def start(self, sentence_start: bool, /) -> Any:
        """Return the state before the first word: that of a `sentence_start`, or else one with no context."""

    def score(self, state: Any, word: str, /) -> tuple[float, Any]:
        """Return log10 P(word | state), and the state after the word."""

    def finish(self, state: Any, /) -> float:
        """Return log10 P(end of sentence | state)."""


@dataclass(frozen=True, eq=False)
class Source:
    model: WordScorer
    unigrams: WordList | None = None
    is_interpolated: bool = False  # as a part of a linear mixture

    @classmethod
    def from_arguments(cls, model: Any, unigrams: Iterable[str] | os.PathLike[str] | None) -> "Source":
        if isinstance(unigrams, str | os.PathLike):
            unigrams = [word for _, cells in read_list(unigrams) for word in cells[0].split()]
        listed = [] if unigrams is None else sorted(set(unigrams) - {""})
        source = cls(_as_scorer(model), WordList.from_strings(listed) if listed else None)
        if source.ngrams and source.unigrams:
            if not source.is_listed.any():
                raise ValueError(f"None of the unigrams is in the language model {source.ngrams.path}")
            if source.ngrams.words and source.is_listed[source.real_words].all():
                return cls(source.model)  # they say nothing, and would only make pickles large
        return source

    def __reduce__(self) -> tuple:
        return Source, (self.model, self.unigrams, self.is_interpolated)

    @cached_property
    def ngrams(self) -> NgramModel | None:
        return self.model if isinstance(self.model, NgramModel) else None

    @property
    def name(self) -> str:
        return str(self.ngrams.path) if self.ngrams else type(self.model).__name__

    @property
    def description(self) -> str:
        if not self.ngrams:
            return f"{self.name}, in Python"
        return f"{self.name}, a {self.order}-gram model of {self.ngrams.layout.words:,} words"

    def require_ngrams(self, purpose: str) -> NgramModel:
        if not self.ngrams:
            raise TypeError(f"{self.name} is a Python object, and only an n-gram model can {purpose}")
        return self.ngrams

    @property
    def order(self) -> int:
        return getattr(self.model, "order", 1)

    @property
    def size(self) -> int:
        """The number of its words, as far as that is known."""
        return self.ngrams.layout.words if self.ngrams else len(self.unigrams or ())

    @property
    def words(self) -> WordList | None:
        """The vocabulary, if it can be listed."""
        return (self.ngrams and self.ngrams.words) or self.unigrams

    @cached_property
    def real_words(self) -> np.ndarray:
        """A mask by word id of all but <unk>, <s>, </s> and repeated words."""
        model: Any = self.model
        mask = np.ones(model.layout.words, bool)
        mask[[UNKNOWN_WORD, model.sentence_start, model.sentence_end]] = False
        mask &= model.own_ids == np.arange(len(mask))
        return mask

    @cached_property
    def is_listed(self) -> np.ndarray:
        """A mask by word id of the words that pay no unknown-word offset."""
        if self.unigrams is None:
            return self.real_words
        mask = np.zeros_like(self.real_words)
        mask[self._find(self.unigrams, self.own_key)] = True
        return mask & self.real_words

    @cached_property
    def _unigram_set(self) -> frozenset[str] | None:
        return frozenset(self.unigrams.strings()) if self.unigrams else None

    @cached_property
    def orthography(self) -> Orthography:
        """How the model's own words are written. It stands in for that of the labels, where there are none."""
        return Orthography([" ", *(set(to_text(self.words.terminated())) if self.words else ())])

    def own_key(self, text: str) -> str:
        return self.orthography.lower(self.orthography.write(text))

    def _find(self, words: WordList, key: Callable[[str], str] | None) -> np.ndarray:
        """Return the model's ids: of the word itself, else in another case, else of the likeliest with its key."""
        model: Any = self.model
        ids = model.find(words)
        if key is None or ids.all():
            return ids
        if not model.words:  # their keys cannot be made, so the usual cases are tried
            for convert in (str.lower, str.upper, str.title):
                ids = np.where(ids, ids, model.find(words.converted(convert)))
            return ids
        missing = np.flatnonzero(ids == UNKNOWN_WORD)
        keys = words.converted(key).strings()
        wanted = [keys[at] for at in missing.tolist()]
        by_key = self._likeliest_by_key(set(wanted), key)
        ids[missing] = [by_key.get(own, UNKNOWN_WORD) for own in wanted]
        return ids

    def _likeliest_by_key(self, wanted: set[str], key: Callable[[str], str]) -> dict[str, int]:
        model: Any = self.model
        keys = model.words.converted(key).strings()
        found = np.flatnonzero(np.fromiter(map(wanted.__contains__, keys), bool, len(keys)))
        found = found[np.argsort(model.unigram_scores()[found])]  # the last with each key stays
        return dict(zip(map(keys.__getitem__, found.tolist()), model.own_ids[found].tolist(), strict=True))

    @cached_property
    def _has_own_words(self) -> bool:
        return isinstance(self.model, Container)

    def knows(self, word: str) -> bool:
        if self.ngrams:
            return bool(self.is_listed[self.ngrams.find(WordList.from_strings([word]))[0]])
        if self._has_own_words and word not in self.model:  # type: ignore[operator]
            return False
        return self._unigram_set is None or word in self._unigram_set

    def known_words(self) -> list[str]:
        if self.unigrams:
            return self.unigrams.strings()
        return list(itertools.compress(self.words.strings(), self.real_words)) if self.words else []

    def word_ids(self, words: WordList, key: Callable[[str], str] | None) -> np.ndarray:
        """Return the model's id for each word, complemented where the word counts as unknown.

        A word that the model lacks as it stands is matched by `key`, which converts many words at once.
        """
        if not self.ngrams:
            return np.array([0 if self.knows(word) else UNKNOWN_ID for word in words.strings()], np.int32)
        ids = self.ngrams.own_ids if words is self.ngrams.words else self._find(words, key)
        unlisted = np.where(self.real_words[ids], ~ids, UNKNOWN_ID)  # a word outside `unigrams` keeps its n-grams
        return np.where(self.is_listed[ids], ids, unlisted)

    def unigram_scores(self, words: WordList, ids: np.ndarray) -> np.ndarray:
        if self.ngrams:
            return self.ngrams.unigram_scores()[plain_ids(ids)]
        if estimate := getattr(self.model, "estimate", None):
            return np.clip([estimate(word) for word in words.strings()], LOWEST_LOG10, -LOWEST_LOG10)
        return np.full(len(ids), TYPICAL_LOG10, np.float32)

    @cached_property
    def likeliest_words(self) -> dict[str, float]:
        """Return the likeliest words, with their unigram probabilities."""
        if self.words is None:
            return {}
        ids = self.word_ids(self.words, str.lower)
        scores = np.where(ids >= 0, self.unigram_scores(self.words, ids), -np.inf)
        best = np.argpartition(-scores, min(SAMPLE_SIZE, len(scores) - 1))[:SAMPLE_SIZE]
        best = best[np.argsort(-scores[best])]
        pairs = zip(best.tolist(), scores[best].tolist(), strict=True)
        return {self.words[index]: 10 ** max(score, _LEAST_LOG10) for index, score in pairs if score >= LOWEST_LOG10}


def plain_ids(ids: np.ndarray) -> np.ndarray:
    """Take the mark for unknown words off the ids of `Source.word_ids`."""
    return np.maximum(ids, ~ids)


def fallback_model(sources: Sequence[Source], shares: Sequence[float]) -> int:
    """Return the model of a linear mixture that scores the words which all lack.

    It is the largest of those that have a share.
    """
    return max(range(len(sources)), key=lambda model: (shares[model] > 0, sources[model].size))


def _as_scorer(model: Any) -> WordScorer:
    if isinstance(model, str | bytes | os.PathLike):
        return NgramModel(os.fsdecode(model))
    if isinstance(model, WordScorer):
        return model
    if hasattr(model, "BaseScore"):
        return adapt_kenlm_model(model)
    raise TypeError(
        "A language model must be a path, a kenlm.Model, or an object with the methods start, score and "
        f"finish; got {type(model).__name__}"
    )
