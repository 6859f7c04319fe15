"""The two questions asked of an n-gram model in any layout: a word's id, and its score after a history."""

import numpy as np

from ctcfusion.jit import Array, Record, compiled, f4, float32, i4, inline, int64, kernel, u1, u8
from ctcfusion.jit.memory import bits_of_f4, load_f4, load_i4, load_u8, prefetch
from ctcfusion.lm.kenlm.layout import VOCABULARY_ENTRY, Ngrams
from ctcfusion.lm.kenlm.packed_trie import children, entry_weights, find_entry
from ctcfusion.lm.kenlm.probing import BACKOFF, KEY_SIZE, find_bucket, hash_word, home_bucket, prepend_word

UNKNOWN_WORD = 0
LOWEST_LOG10 = -1e4
"""Scores are kept between this and its negative, so that -inf or damage cannot turn a sum into NaN."""

_MINUS_ZERO = -(2**31)  # its bits
_FIRST_CHILD = 8  # in a trie, where a unigram has that pointer


class Context(Record):
    """One word of a history, newest first, with the back-off of the n-gram from it to the newest."""

    word: i4
    backoff: f4


@inline
def probed_id(model: Ngrams, key: u8) -> int:
    bucket = find_bucket(model.data, model.vocabulary, model.vocabulary_size, VOCABULARY_ENTRY, key)
    word = load_i4(model.data, bucket + KEY_SIZE)
    return word if load_u8(model.data, bucket) == key and 0 < word < model.words else UNKNOWN_WORD


@inline
def _sorted_id(model: Ngrams, key: u8) -> int:
    """Find a word by interpolation search, in single precision.

    Of a word that is there twice, this finds the one that KenLM does.
    """
    below = -1
    above = model.vocabulary_size
    low_key = np.uint64(0)
    high_key = np.uint64(2**64 - 1)
    while above - below > 1:
        width = above - below - 1
        share = float32(key - low_key) / float32(high_key - low_key)
        guess = below + 1 + (min(int64(share * float32(width)), width - 1) if share >= 0 else 0)
        found = load_u8(model.data, model.vocabulary + 8 * guess)
        if found == key:
            return guess + 1
        if found < key:
            below = guess
            low_key = found
        else:
            above = guess
            high_key = found
    return UNKNOWN_WORD


@kernel
def find_words(model: Ngrams, text: Array[u1], bounds: Array[i4], ids: Array[i4]) -> None:
    """Fill in the ids of the words of a `WordList`."""
    for index in range(len(ids)):
        key = hash_word(text, bounds[index], bounds[index + 1] - 1)
        ids[index] = _sorted_id(model, key) if model.is_trie else probed_id(model, key)


@inline
def prefetch_entries(model: Ngrams, contexts: Array[Context], history: int, length: int, word: int) -> None:
    """Ask ahead for an n-gram's buckets.

    In a hash table those of all orders are known in advance, so their cache misses can overlap.
    """
    prefetch(model.data, model.levels[0].offset + word * model.levels[0].stride)
    if model.is_trie:
        return
    key = np.uint64(word)
    for depth in range(length):
        level = model.levels[depth + 1]
        key = prepend_word(key, contexts[history + depth].word)
        prefetch(model.data, level.offset + home_bucket(level.size, key) * level.stride)


@compiled
def score_word(
    model: Ngrams, contexts: Array[Context], history: int, length: int, word: int, result: int
) -> tuple[float, int]:
    """Return log10 P(word | the `length` contexts at `history`), and the length of the new history at `result`.

    P is that of the longest n-gram found, times the back-offs of the longer histories. The new history
    stops where no n-gram continues it, which KenLM marks with a back-off of minus zero.
    """
    data = model.data
    longest = len(model.levels) - 1
    unigram = model.levels[0].offset + word * model.levels[0].stride
    begin = 0
    end = 0
    if model.is_trie:
        begin = int64(load_u8(data, unigram + _FIRST_CHILD))
        end = int64(load_u8(data, unigram + model.levels[0].stride + _FIRST_CHILD))
    else:
        prefetch_entries(model, contexts, history, length, word)
    probability = load_f4(data, unigram)
    backoff = load_f4(data, unigram + BACKOFF)
    key = np.uint64(word)
    older = word
    matched = 0
    kept = 0
    while matched < longest:
        contexts[result + matched].word = older
        contexts[result + matched].backoff = backoff
        if bits_of_f4(backoff) != _MINUS_ZERO:
            kept = matched + 1
        if matched == length:
            break
        older = contexts[history + matched].word
        level = model.levels[matched + 1]
        if model.is_trie:
            entry = find_entry(model, level, begin, end, older)
            if entry < 0:
                break
            probability, backoff = entry_weights(data, level, entry)
            if matched + 1 < length:
                begin, end = children(data, level, entry)
        else:
            if bits_of_f4(probability) < 0:  # the sign bit says that no longer n-gram ends this way
                break
            key = prepend_word(key, older)
            bucket = find_bucket(data, level.offset, level.size, level.stride, key)
            if load_u8(data, bucket) != key:
                break
            probability = load_f4(data, bucket + KEY_SIZE)
            if matched + 1 < longest:
                backoff = load_f4(data, bucket + KEY_SIZE + BACKOFF)
        matched += 1
    score = -abs(np.float64(probability))
    for depth in range(matched, length):
        score += contexts[history + depth].backoff
    return (min(score, -LOWEST_LOG10) if score > LOWEST_LOG10 else LOWEST_LOG10), kept


@kernel
def score_after(model: Ngrams, contexts: Array[Context], length: int, word: int) -> tuple[float, int]:
    """Call `score_word` for Python. The new history is written straight after the old."""
    return score_word(model, contexts, 0, length, word, length)
