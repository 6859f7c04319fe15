"""A KenLM probing binary being filled, from ARPA lines or by training."""

import numpy as np

from ctcfusion.lm.kenlm import filling
from ctcfusion.lm.kenlm.arpa_lines import Lines
from ctcfusion.lm.kenlm.layout import MAX_WORDS, Header, locate, probing_levels
from ctcfusion.lm.kenlm.probing import BACKOFF, PROBABILITY
from ctcfusion.text.word_list import WordList

_MISSING_UNKNOWN = -100.0  # KenLM's log10 probability for a model without <unk>
_FULLEST = 0.9  # that a table may get; beyond that, probing is slow


class CrowdedError(Exception):
    """The model lacks more lower-order n-grams than its tables have room for."""


def quote_line(lines: Lines, start: int) -> str:
    return repr(lines.text[start : start + 200].tobytes().splitlines()[0].decode("utf-8", "replace"))


class ProbingBinary:
    """A probing binary that is being filled. `room` multiplies the size of the middle orders' tables."""

    def __init__(self, counts: list[int], room: int) -> None:
        if counts[0] >= MAX_WORDS:
            raise ValueError(f"it has {counts[0]:,} words, and the limit is {MAX_WORDS:,}")
        self._only_unigrams = len(counts) == 1
        middle = [count * room + room - 1 for count in counts[1:-1]]
        header = Header([counts[0], *middle, 0 if self._only_unigrams else counts[-1]])
        start = header.to_bytes()
        self._data = np.zeros(probing_levels(header)[1], np.uint8)
        self._data[: len(start)] = np.frombuffer(start, np.uint8)
        self._word_count = self._data[len(start) : len(start) + 8].view(np.uint32)[1:]  # after a version number
        self._word_count[0] = 1
        self.model = locate(header, self._data)[0]
        levels = self.model.levels
        self._data[levels["offset"][0] :][:8].view(np.float32)[:] = _MISSING_UNKNOWN, -0.0
        usable = (levels["size"] * _FULLEST).astype(np.int64) - 1
        self._spare = np.maximum(usable - [*counts, 0][: len(levels)], 0)
        self._strings = [b"<unk>\0"]

    def add(self, lines: Lines, words: np.ndarray) -> None:
        if lines.order == 1:
            self._add_unigrams(lines)
        elif filling.add_ngrams(self.model, lines, words, self._spare) == filling.CROWDED:
            raise CrowdedError

    def _add_unigrams(self, lines: Lines) -> None:
        if self._only_unigrams:
            lines.backoffs[:] = 0
        strings = np.zeros(lines.size, np.uint8)
        line, size = filling.add_unigrams(self.model, lines, strings)
        if line != filling.FILLED:
            raise ValueError(f"the 1-gram {quote_line(lines, lines.starts[line])} has a zero byte")
        self._strings.append(strings[:size].tobytes())

    def add_words(self, words: WordList, hashes: np.ndarray) -> None:
        """Add the first words of a list that starts with <unk>. They keep their ids; `store` gives them weights."""
        lines = Lines(text=words.text, size=len(words.text), order=1, count=len(hashes), hashes=hashes)
        lines.starts = words.bounds
        lines.ends = words.bounds[1:] - 1
        lines.probabilities = np.zeros(len(hashes), np.float32)
        lines.backoffs = np.zeros(len(hashes), np.float32)
        self._add_unigrams(lines)

    def store(self, order: int, probabilities: np.ndarray, backoffs: np.ndarray) -> None:
        """Store arrays of `filling.Value`. An n-gram's two weights may come in either sequence."""
        filling.store_values(self.model, order, probabilities, PROBABILITY)
        filling.store_values(self.model, order, backoffs, BACKOFF)

    def finish(self) -> tuple[np.ndarray, bytes]:
        self._word_count[0] = self.model.words
        return self._data, b"".join(self._strings)
