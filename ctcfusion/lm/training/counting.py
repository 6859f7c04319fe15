"""The distinct n-grams of a part, order by order. Each is a shorter one with an older word put before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctcfusion.jit import Array, ReadOnly, Record, i4, i8, inline, kernel
from ctcfusion.jit.arithmetic import SEED, home_slot, mix
from ctcfusion.lm.training.corpus import START
from ctcfusion.lm.training.parts import NO_WORD

HISTOGRAM_SIZE = 6  # adjusted counts of 0 to 4, and of more


class Ngram(Record):
    suffix: i4  # its number in the order below; of a bigram, the id of its newest word
    word: i4  # its oldest
    count: i4
    row: i4  # one where it occurs
    extensions: i4  # the number of distinct words before it
    most_extended: i4  # the highest count of an n-gram that it is the suffix of


class CountedOrder(NamedTuple):
    """The n-grams of one order."""

    ngrams: np.ndarray
    of_row: np.ndarray  # the number of each row's n-gram, or NO_WORD where the sentence has no such n-gram


@inline
def _find_slot(slots: Array[i4], ngrams: Array[Ngram], suffix: int, word: int) -> int:
    """Find an n-gram's slot. A slot holds the n-gram's number plus one."""
    mask = len(slots) - 1
    slot = home_slot(mix(SEED, suffix << 32 | word), mask)
    while slots[slot] and (ngrams[slots[slot] - 1].suffix != suffix or ngrams[slots[slot] - 1].word != word):
        slot = (slot + 1) & mask
    return slot


@kernel
def _extend(
    words: ReadOnly[i4],
    stride: int,
    suffixes: Array[Ngram],
    suffix_of_row: Array[i4],
    slots: Array[i4],
    ngrams: Array[Ngram],
    of_row: Array[i4],
) -> int:
    """Number the pairs of each row's suffix and `words[row * stride]`, and return how many there are."""
    size = 0
    for row in range(len(of_row)):
        word = words[row * stride]
        suffix = suffix_of_row[row]
        if word == NO_WORD:
            of_row[row] = NO_WORD
            continue
        number = size
        if len(suffixes) == 0 or suffixes[suffix].count > 1:  # most long n-grams occur once, and need no table
            slot = _find_slot(slots, ngrams, suffix, word)
            slots[slot] = slots[slot] or size + 1
            number = slots[slot] - 1
        ngram = ngrams[number]
        if number == size:
            size += 1
            ngram.suffix = suffix
            ngram.word = word
            ngram.row = row
            ngram.count = 0
            ngram.extensions = 0
            ngram.most_extended = 0
        ngram.count += 1
        of_row[row] = number
    if len(suffixes) == 0:
        return size
    for number in range(size):
        shorter = suffixes[ngrams[number].suffix]
        shorter.extensions += 1
        shorter.most_extended = max(shorter.most_extended, ngrams[number].count)
    return size


def counted_orders(rows: np.ndarray, newest: int) -> Iterator[CountedOrder]:
    """Yield the orders of the n-grams that end in this column, from the bigrams up.

    Each comes when its extensions are counted.
    """
    count, order = rows.shape
    level = CountedOrder(Ngram.zeros(0), rows[:, newest].copy())
    for column in range(newest + 1, order):
        slots = np.zeros(2 << count.bit_length(), np.int32)
        ngrams = np.empty(count, Ngram.dtype)
        of_row = np.empty(count, np.int32)
        size = _extend(rows.ravel()[column:], order, level.ngrams, level.of_row, slots, ngrams, of_row)
        if column > newest + 1:
            yield level
        level = CountedOrder(ngrams[:size], of_row)
    if order > newest + 1:
        yield level


@inline
def adjusted_count(ngram: Ngram) -> int:
    """Return Kneser-Ney's count, which is of the words before an n-gram.

    For the highest order, and after <s>, there are none to count.
    """
    return ngram.count if ngram.word == START or ngram.extensions == 0 else ngram.extensions


@kernel
def _tally(ngrams: Array[Ngram], threshold: int, histogram: Array[i8]) -> int:
    kept = 0
    for number in range(len(ngrams)):
        histogram[min(adjusted_count(ngrams[number]), HISTOGRAM_SIZE - 1)] += 1
        kept += ngrams[number].count > threshold
    return kept


class Tally(NamedTuple):
    """What must be known of all parts before any can be smoothed. Its arrays are indexed by order minus one."""

    histograms: np.ndarray  # of the adjusted counts
    kept: np.ndarray  # n-grams that pruning leaves
    bigram_ends: np.ndarray  # the newest word of each distinct bigram
    kept_bigram_ends: np.ndarray


def tally_part(thresholds: list[int], rows: np.ndarray) -> Tally:
    histograms = np.zeros((len(thresholds), HISTOGRAM_SIZE), np.int64)
    kept = np.zeros(len(thresholds), np.int64)
    for below, level in enumerate(counted_orders(rows, 0), 1):
        kept[below] = _tally(level.ngrams, thresholds[below], histograms[below])
        if below == 1:
            ends = level.ngrams["suffix"].copy()
            counts = level.ngrams["count"].copy()
    return Tally(histograms, kept, ends, ends[counts > thresholds[1]])
