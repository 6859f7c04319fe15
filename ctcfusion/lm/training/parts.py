"""Dividing a corpus into parts that can be counted and smoothed apart from each other.

A *row* is a word and those before it, newest first. Rows are divided by the word just before the newest. An n-gram
shares that word with its longer and shorter forms and with the other n-grams of its context, so each part holds
all that Kneser-Ney needs to know of its n-grams, but for the unigrams and the discounts.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ctcfusion.jit import Array, i4, i8, kernel
from ctcfusion.lm.training.corpus import END, START, Corpus, ScratchFile
from ctcfusion.support.pools import Pool, map_lazily

T = TypeVar("T")

NO_WORD = -1  # in a row, before <s>

_PART_ROWS = 1 << 15  # so that a part's tables fit in a core's cache
_BYTES_PER_ID = 48  # what a part takes at most while it is smoothed, for each id of its rows
_LARGEST_CHUNK = 1 << 21  # ids that are sorted at a time


@kernel
def _sort_rows(ids: Array[i4], order: int, part_of: Array[i4], ends: Array[i8], rows: Array[i4]) -> None:
    """Sort a chunk's rows by part, by counting. `ends` must be zeros, and gets the end of each part's rows."""
    for at in range(order - 1, len(ids)):
        ends[part_of[ids[at - 1]]] += order * (ids[at] != START)
    total = 0
    for part in range(len(ends)):
        size = ends[part]
        ends[part] = total
        total += size
    for at in range(order - 1, len(ids)):
        if ids[at] != START:
            part = part_of[ids[at - 1]]
            word = ids[at]
            for depth in range(order):
                rows[ends[part] + depth] = word
                word = NO_WORD if word == START or word == NO_WORD else ids[max(at - depth - 1, 0)]  # noqa: SIM109
            ends[part] += order


class Parts:
    """The rows of a corpus in parts, on disk.

    Those under way take about `memory` bytes, or as much as the largest one needs.
    """

    def __init__(self, corpus: Corpus, order: int, memory: int) -> None:
        self._order = order
        self._most_ids = memory // _BYTES_PER_ID
        self._file = ScratchFile()
        followers = corpus.counts.copy()
        followers[END] = 0
        part_of = np.unique(np.cumsum(followers) // _PART_ROWS, return_inverse=True)[1].astype(np.int32)
        self._bounds = order * np.append(0, np.cumsum(np.bincount(part_of, followers))).astype(np.int64)
        filled = self._bounds[:-1].tolist()
        for ids in corpus.chunks(min(max(self._most_ids // order, _PART_ROWS), _LARGEST_CHUNK), order - 1):
            ends = np.zeros(len(filled), np.int64)
            rows = np.empty(order * len(ids), np.int32)
            _sort_rows(ids, order, part_of, ends, rows)
            for part, (start, end) in enumerate(itertools.pairwise([0, *ends.tolist()])):
                self._file.write(filled[part], rows[start:end])
                filled[part] += end - start

    def map(self, function: Callable[[np.ndarray], T], pool: Pool) -> Iterator[tuple[int, T]]:
        """Yield, for each part in turn, its number of rows and what the function makes of them."""
        for wave in self._waves():
            chunks = ([self._file.read(start, end).reshape(-1, self._order)] for start, end in wave)
            yield from map_lazily(functools.partial(_for_each_part, function), chunks, pool)

    def _waves(self) -> list[list[tuple[int, int]]]:
        """Divide the parts into runs that fit in memory together."""
        waves: list[list[tuple[int, int]]] = []
        for start, end in itertools.pairwise(np.unique(self._bounds).tolist()):
            if not waves or end - waves[-1][0][0] > self._most_ids:
                waves.append([])
            waves[-1].append((start, end))
        return waves


def _for_each_part(
    function: Callable[[np.ndarray], T], batch: Sequence[np.ndarray], stop: threading.Event | None
) -> list[tuple[int, T]]:
    return [(len(rows), function(rows)) for rows in batch]
