"""A model that has just been trained, and its ARPA text.

A probing table keeps only hashes of its n-grams. To spell them out, the model goes through its corpus again.
"""

import functools
import itertools
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctcfusion.jit import Array, Record, f4, i4, i8, inline, int64, kernel, u1
from ctcfusion.jit.memory import load_f4, load_u8, store_u8
from ctcfusion.lm.kenlm.filling import AHEAD, find_weights, prefetch_weights
from ctcfusion.lm.kenlm.layout import Ngrams
from ctcfusion.lm.kenlm.model import NgramModel
from ctcfusion.lm.kenlm.probing import BACKOFF
from ctcfusion.lm.training.corpus import Corpus
from ctcfusion.support.pools import map_lazily

_CHUNK = 1 << 16  # ids
_DECIMALS = 6
_LONGEST_NUMBERS = 32  # bytes of a line beside its words
_TAB, _LINE_END, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n -.0"


class Line(Record):
    bucket: i8
    first: i4  # where its words start in the chunk
    probability: f4
    backoff: f4


@kernel
def _find_lines(model: Ngrams, ids: Array[i4], order: int, firsts: Array[i8], lines: Array[Line]) -> int:
    """Of the n-grams that start at these places in a chunk, list those that the model has, and return their number."""
    level = model.levels[order - 1]
    size = 0
    for number in range(len(firsts)):
        prefetch_weights(model, ids, firsts[min(number + AHEAD, len(firsts) - 1)], order)
        at, is_there = find_weights(model, ids, firsts[number], order)
        if is_there:
            lines[size].bucket = (at - level.offset) // level.stride
            lines[size].first = firsts[number]
            lines[size].probability = -abs(load_f4(model.data, at))
            lines[size].backoff = load_f4(model.data, at + BACKOFF) if order < len(model.levels) else 0
            size += 1
    return size


@kernel
def _drop_seen(lines: Array[Line], seen: Array[u1]) -> int:
    """Keep only the first line of each n-gram, and return how many are left. `seen` has a bit for each bucket."""
    size = 0
    for number in range(len(lines)):
        byte = lines[number].bucket >> 3
        bit = 1 << (lines[number].bucket & 7)
        lines[size] = lines[number]
        size += seen[byte] & bit == 0
        seen[byte] |= bit
    return size


@inline
def _write_number(text: Array[u1], size: int, number: float) -> int:
    """Write a number that is zero or between -100 and zero, and return the text's new size."""
    digits = int64(-np.float64(number) * 10**_DECIMALS + 0.5)
    if digits == 0:
        text[size] = _ZERO
        return size + 1
    text[size] = _MINUS
    point = size + 2 + (digits >= 10 ** (_DECIMALS + 1))
    for at in range(point + _DECIMALS, size, -1):
        text[at] = _POINT if at == point else _ZERO + digits % 10
        digits = digits if at == point else digits // 10
    return point + _DECIMALS + 1


@kernel
def _write_lines(
    lines: Array[Line],
    ids: Array[i4],
    order: int,
    has_backoffs: bool,
    strings: Array[u1],
    bounds: Array[i4],
    text: Array[u1],
) -> int:
    size = 0
    for number in range(len(lines)):
        line = lines[number]
        size = _write_number(text, size, line.probability)
        for at in range(line.first, line.first + order):
            text[size] = _TAB if at == line.first else _SPACE
            start = bounds[ids[at]]
            length = bounds[ids[at] + 1] - bounds[ids[at]]
            for offset in range(0, length, 8):
                store_u8(text, size + 1 + offset, load_u8(strings, start + offset))
            size += length
        if has_backoffs:
            text[size] = _TAB
            size = _write_number(text, size + 1, line.backoff)
        text[size] = _LINE_END
        size += 1
    return size


class TrainedModel(NgramModel):
    """A model that lives in memory. A copy in another process has no corpus, and so no ARPA text."""

    def __init__(self, data: np.ndarray, strings: bytes, corpus: Corpus | None = None) -> None:
        self.path = Path("trained")
        self._corpus = corpus
        self._use(data, strings)

    def is_unchanged_at(self, path: Path) -> bool:
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        assert self.words
        return TrainedModel, (self._table_bytes, self.words.terminated())

    def arpa_blocks(self) -> Iterator[Any]:
        if self._corpus is None:
            raise ValueError("Only the process that trained a model can save it as ARPA; save_binary works here")
        counts = self.counts
        yield "".join(["\\data\\\n", *(f"ngram {order}={count}\n" for order, count in enumerate(counts, 1))]).encode()
        kept: list[np.ndarray] = []
        for order in range(1, self.order + 1):
            yield f"\n\\{order}-grams:\n".encode()
            yield from map_lazily(functools.partial(self._texts, order), self._new_lines(order, kept))
        yield b"\n\\end\\\n"

    def _new_lines(self, order: int, kept: list[np.ndarray]) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
        """Yield each chunk with the lines of the n-grams that are new in it.

        For each chunk, `kept` has a bit for each word at which an n-gram of the order below ends. The model has no
        longer n-gram that ends elsewhere. It is updated for this order.
        """
        assert self._corpus
        chunks = self._corpus.chunks(_CHUNK, order - 1) if order > 1 else [np.arange(self.counts[0], dtype=np.int32)]
        tasks = ([task] for task in itertools.zip_longest(chunks, kept.copy() if order > 2 else ()))
        seen = np.zeros(self.layout.levels["size"][order - 1] // 8 + 1, np.uint8)
        kept.clear()
        for ids, lines, ends in map_lazily(functools.partial(self._look_up, order), tasks):
            kept.append(ends)
            yield [(ids, lines[: _drop_seen(lines, seen)])]

    def _look_up(self, order: int, batch: Sequence[tuple], stop: threading.Event | None) -> Iterator[tuple]:
        for ids, kept in batch:
            count = len(ids) - order + 1
            firsts = np.arange(count) if kept is None else np.flatnonzero(np.unpackbits(kept).view(bool))
            lines = np.empty(len(firsts), Line.dtype)
            lines = lines[: _find_lines(self.layout, ids, order, firsts, lines)]
            is_kept = np.zeros(count, bool)
            is_kept[lines["first"]] = True
            yield ids, lines, np.packbits(is_kept)

    def _texts(self, order: int, batch: Sequence[tuple], stop: threading.Event | None) -> Iterator[Any]:
        assert self._corpus
        words = self._corpus.words
        for ids, lines in batch:
            letters = int((words.bounds[ids + 1] - words.bounds[ids]).sum())
            text = np.empty(order * letters + _LONGEST_NUMBERS * (len(lines) + 1), np.uint8)
            yield text[: _write_lines(lines, ids, order, order < self.order, words.text, words.bounds, text)].data
