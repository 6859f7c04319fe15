"""KenLM's bit-packed tries. The children of an entry are a run of the next level, sorted by word id."""

import numpy as np

from ctcfusion.jit import Array, inline, int64, u1
from ctcfusion.jit.memory import f4_of_bits, load_f4, load_u8
from ctcfusion.lm.kenlm.layout import PROBABILITY_BITS, Level, Ngrams


@inline
def _bits(data: Array[u1], level: Level, entry: int, skip: int, count: int) -> int:
    position = entry * level.stride + skip
    window = int64(load_u8(data, level.offset + (position >> 3)) >> np.uint64(position & 7))
    return window & ((1 << count) - 1)


@inline
def find_entry(model: Ngrams, level: Level, begin: int, end: int, word: int) -> int:
    """Return the entry for `word` in a run, or -1. Ids are ranks of hashes, so interpolation nearly hits it."""
    begin = max(begin, 0)  # the pointers of a damaged file lead anywhere
    end = min(end, level.size)
    below = -1
    above = model.words
    while begin < end and below < word < above:
        guess = begin + int((end - begin) * ((word - below) / (above - below + 1)))
        found = _bits(model.data, level, guess, 0, level.word_bits)
        if found == word:
            return guess
        if found < word:
            begin = guess + 1
            below = found
        else:
            end = guess
            above = found
    return -1


@inline
def entry_weights(data: Array[u1], level: Level, entry: int) -> tuple[float, float]:
    """Return an entry's log10 probability and back-off."""
    first = level.word_bits
    if level.probability_bins:
        backoff = _bits(data, level, entry, first, level.backoff_bits)
        probability = _bits(data, level, entry, first + level.backoff_bits, level.probability_bits)
        probability_value = load_f4(data, level.probability_bins + 4 * probability)
        return probability_value, load_f4(data, level.backoff_bins + 4 * backoff)
    probability = _bits(data, level, entry, first, PROBABILITY_BITS)
    return -f4_of_bits(probability), f4_of_bits(_bits(data, level, entry, first + PROBABILITY_BITS, level.backoff_bits))


@inline
def _high_bits(data: Array[u1], level: Level, entry: int, least: int) -> int:
    """Return the last place in the level's array of high bits whose value is at most `entry`."""
    size = level.high_bits_size - least
    while size > 1:
        half = size >> 1
        least += half * (load_u8(data, level.high_bits + 8 * (least + half)) <= np.uint64(entry))
        size -= half
    return least


@inline
def children(data: Array[u1], level: Level, entry: int) -> tuple[int, int]:
    """Return the run of an entry's children. It ends where that of the next entry begins."""
    skip = level.stride - level.child_bits
    begin = _bits(data, level, entry, skip, level.child_bits)
    end = _bits(data, level, entry + 1, skip, level.child_bits)
    if level.high_bits:
        high = _high_bits(data, level, entry, 0)
        begin |= high << level.child_bits
        following = level.high_bits + 8 * (high + 1)
        if high + 1 < level.high_bits_size and load_u8(data, following) <= np.uint64(entry + 1):
            high = _high_bits(data, level, entry + 1, high)
        end |= high << level.child_bits
    return begin, end
