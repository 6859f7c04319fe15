"""How well models predict a text, and the mixture of them that predicts it best."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.files.running_text import Text, read_blocks
from ctcfusion.jit import Array, f8, i4, kernel
from ctcfusion.lm.kenlm.layout import Ngrams
from ctcfusion.lm.kenlm.lookup import Context, score_word
from ctcfusion.lm.source import Source, plain_ids
from ctcfusion.text.label_styles import SPACE_NAMES, are_mostly_characters, space_token
from ctcfusion.text.orthography import without_quotes
from ctcfusion.text.scripts import is_mark
from ctcfusion.text.word_list import WordList

_END = "</s>"
_MOST_ROUNDS = 500  # of EM
_CONVERGED = 1e-6  # the largest change of a share in a round


class Predictions(NamedTuple):
    """What models say of a text.

    The arrays have the shape (models, words), and the end of each sentence counts as a word.
    """

    log10: np.ndarray
    is_known: np.ndarray

    @property
    def probabilities(self) -> np.ndarray:
        """Each model's probability of each word. A model that lacks a word gives it nothing."""
        return 10**self.log10 * self.is_known


def model_words(source: Source, text: str) -> list[str]:
    """Return the words of a text as the model would be asked for them: without outer punctuation, and in any case."""
    if source.words is None:
        return text.split()
    marks = "".join(filter(is_mark, set(text)))
    words = []
    for written in without_quotes(text).split():
        word = written if written in SPACE_NAMES or written.startswith("<") else written.strip(marks)
        words += [word] if word.startswith("<") else source.orthography.write(word).split()
    return words


def _as_characters(source: Source, words: list[str]) -> list[str]:
    """Divide a text for a model of characters. One that is divided into them already stays as it is."""
    if all(len(word) == 1 or word in SPACE_NAMES for word in words):
        return words
    space = space_token(source.likeliest_words)
    return [unit for word in words for unit in (*space, *word)][len(space) :]


@kernel
def _score_text(
    model: Ngrams, ids: Array[i4], ends: Array[i4], start: int, contexts: Array[Context], log10: Array[f8]
) -> None:
    """Score each word.

    `contexts` has room for three histories, and the first holds that of a sentence's start, of length `start`.
    """
    size = len(contexts) // 3
    first = 0
    for sentence in range(len(ends)):
        history = 0
        length = start
        for at in range(first, ends[sentence]):
            result = 2 * size if history == size else size
            log10[at], length = score_word(model, contexts, history, length, ids[at], result)
            history = result
        first = ends[sentence]


def _predict_one(source: Source, sentences: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    words = [word for sentence in sentences for word in (*sentence, _END)]
    ends = np.cumsum([len(sentence) + 1 for sentence in sentences], dtype=np.int32)
    ids = source.word_ids(WordList.from_strings(words), source.own_key)
    log10 = np.zeros(len(words))
    if model := source.ngrams:
        ids[ends - 1] = model.sentence_end
        start = model.history(model.start())
        contexts = np.concatenate([start, Context.zeros(3 * model.history_size - len(start))])
        _score_text(model.layout, plain_ids(ids), ends, len(start), contexts, log10)
        return log10, ids >= 0
    ids[ends - 1] = 0
    for sentence, end in zip(sentences, ends.tolist(), strict=True):
        state = source.model.start(True)
        for at, word in enumerate(sentence, end - 1 - len(sentence)):
            log10[at], state = source.model.score(state, word)
        log10[end - 1] = source.model.finish(state)
    return log10, ids >= 0


def predict(sources: Sequence[Source], text: Text) -> Predictions:
    """Ask each model about each word. The text is divided as the model with the most words would have it."""
    largest = max(sources, key=lambda source: source.size)
    lines = "".join(read_blocks(text)).splitlines()
    sentences = [words for line in lines if (words := model_words(largest, line))]
    if largest.likeliest_words and are_mostly_characters(largest.likeliest_words):
        sentences = [_as_characters(largest, words) for words in sentences]
    if not sentences:
        raise ValueError("The text has no words")
    log10, is_known = zip(*(_predict_one(source, sentences) for source in sources), strict=True)
    return Predictions(np.array(log10), np.array(is_known))


def perplexity(log10: np.ndarray) -> float:
    return float(10 ** min(-log10.mean(), sys.float_info.max_10_exp))


def interpolated(predictions: Predictions, shares: Sequence[float], fallback: int) -> np.ndarray:
    """Mix the predictions as the search does. Model `fallback` scores the words that all lack."""
    mixed = np.asarray(shares) @ predictions.probabilities
    return np.where(mixed > 0, np.log10(np.maximum(mixed, sys.float_info.min)), predictions.log10[fallback])


def fit_shares(predictions: Predictions) -> list[float]:
    """Fit the shares by expectation maximisation, over the words that some model knows."""
    probabilities = predictions.probabilities
    probabilities = probabilities[:, probabilities.any(axis=0)]
    shares = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(_MOST_ROUNDS):
        before = shares
        shares = before * (probabilities / (before @ probabilities)).mean(axis=1)
        if abs(shares - before).max() < _CONVERGED:
            break
    return shares.tolist()
