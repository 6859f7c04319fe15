"""Compiled insertion of n-grams into KenLM's probing layout.

Two flags ride on sign bits. A probability is stored positive once a longer n-gram ends with its n-gram;
a zero back-off is stored as plus zero once a longer n-gram starts with it.
"""

from typing import Any

import numpy as np

from ctcfusion.jit import Array, Record, compiled, f4, i4, i8, inline, int64, kernel, u1, u8
from ctcfusion.jit.memory import load_f4, load_u8, prefetch, store_f4, store_i4, store_u8
from ctcfusion.lm.kenlm.arpa_lines import Lines
from ctcfusion.lm.kenlm.layout import VOCABULARY_ENTRY, Ngrams
from ctcfusion.lm.kenlm.lookup import UNKNOWN_WORD, probed_id
from ctcfusion.lm.kenlm.probing import BACKOFF, EMPTY, KEY_SIZE, find_bucket, hash_word, home_bucket, prepend_word

# What the kernels return. Any other result is the number of a line that is at fault.
FILLED = -1
CROWDED = -2

_UNKNOWN_SPELLINGS: Any = np.frombuffer(b"<unk><UNK>" + bytes(8), np.uint8)
_USUAL_PROBE = 48  # bytes past its bucket that a search may run on to
AHEAD = 16  # lines, or words, between asking for a bucket and using it


@inline
def _is_unknown(key: u8) -> bool:
    return (key == hash_word(_UNKNOWN_SPELLINGS, 0, 5)) | (key == hash_word(_UNKNOWN_SPELLINGS, 5, 10))


@inline
def _store_weights(model: Ngrams, order: int, at: int, probability: float, backoff: float) -> None:
    store_f4(model.data, at, -abs(probability))
    if order < len(model.levels):
        store_f4(model.data, at + BACKOFF, backoff if backoff != 0 else -0.0)


@kernel
def add_unigrams(model: Ngrams, lines: Lines, strings: Array[u1]) -> tuple[int, int]:
    """Number the words and copy them to `strings`. Return the outcome and the bytes copied."""
    data = model.data
    size = 0
    for line in range(lines.count):
        key = lines.hashes[line]
        word = UNKNOWN_WORD
        if not _is_unknown(key):
            bucket = find_bucket(data, model.vocabulary, model.vocabulary_size, VOCABULARY_ENTRY, key)
            if load_u8(data, bucket) != EMPTY:  # of repeated lines the first counts, as in KenLM
                continue
            word = model.words
            model.words += 1
            store_u8(data, bucket, key)
            store_i4(data, bucket + KEY_SIZE, word)
            for at in range(lines.starts[line], lines.ends[line]):
                if lines.text[at] == 0:
                    return line, size
                strings[size] = lines.text[at]
                size += 1
            size += 1
        _store_weights(
            model,
            1,
            model.levels[0].offset + model.levels[0].stride * word,
            lines.probabilities[line],
            lines.backoffs[line],
        )
    return FILLED, size


@kernel
def number_words(model: Ngrams, lines: Lines, words: Array[i4]) -> int:
    """Turn the hashes of the lines into word ids."""
    count = lines.count * lines.order
    for index in range(count):
        coming = lines.hashes[min(index + AHEAD, count - 1)]
        prefetch(model.data, model.vocabulary + home_bucket(model.vocabulary_size, coming) * VOCABULARY_ENTRY)
        words[index] = probed_id(model, lines.hashes[index])
        if words[index] == UNKNOWN_WORD and not _is_unknown(lines.hashes[index]):
            return index // lines.order
    return FILLED


@inline
def _key(words: Array[i4], first: int, order: int) -> u8:
    key = np.uint64(words[first + order - 1])
    for position in range(order - 2, -1, -1):
        key = prepend_word(key, words[first + position])
    return key


@inline
def find_weights(model: Ngrams, words: Array[i4], first: int, order: int) -> tuple[int, bool]:
    """Return where the weights of an n-gram lie or would lie, and whether it is there."""
    level = model.levels[order - 1]
    if order == 1:
        return level.offset + level.stride * words[first], True
    bucket = find_bucket(model.data, level.offset, level.size, level.stride, _key(words, first, order))
    return bucket + KEY_SIZE, load_u8(model.data, bucket) != EMPTY


@inline
def prefetch_weights(model: Ngrams, words: Array[i4], first: int, order: int) -> None:
    if order > 1:
        level = model.levels[order - 1]
        bucket = level.offset + home_bucket(level.size, _key(words, first, order)) * level.stride
        prefetch(model.data, bucket)
        prefetch(model.data, min(bucket + _USUAL_PROBE, len(model.data) - 1))


@inline
def _flag_parts(data: Array[u1], context: int, suffix: int) -> None:
    store_f4(data, suffix, abs(load_f4(data, suffix)))
    backoff = load_f4(data, context + BACKOFF)
    store_f4(data, context + BACKOFF, backoff if backoff != 0 else 0.0)


@compiled
def _add_missing_parts(model: Ngrams, words: Array[i4], first: int, order: int, spare: Array[i8]) -> bool:
    """Add the parts of an n-gram that pruning removed, with the scores that backing off gives them."""
    for length in range(2, order):
        for start in range(first, first + order - length + 1):
            at, present = find_weights(model, words, start, length)
            if not present:
                if spare[length - 1] == 0:
                    return False
                spare[length - 1] -= 1
                context = find_weights(model, words, start, length - 1)[0]
                suffix = find_weights(model, words, start + 1, length - 1)[0]
                probability = load_f4(model.data, context + BACKOFF) - abs(load_f4(model.data, suffix))
                store_u8(model.data, at - KEY_SIZE, _key(words, start, length))
                _store_weights(model, length, at, probability, 0.0)
                _flag_parts(model.data, context, suffix)
    return True


@kernel
def add_ngrams(model: Ngrams, lines: Lines, words: Array[i4], spare: Array[i8]) -> int:
    """Add parsed n-grams to the tables. `spare` counts the room that each order has left for missing parts."""
    order = lines.order
    for line in range(lines.count):
        first = line * order
        coming = min(line + AHEAD, lines.count - 1) * order
        prefetch_weights(model, words, coming, order)
        prefetch_weights(model, words, coming, order - 1)
        prefetch_weights(model, words, coming + 1, order - 1)
        while True:
            context, has_context = find_weights(model, words, first, order - 1)
            suffix, has_suffix = find_weights(model, words, first + 1, order - 1)
            if has_context and has_suffix:
                break
            if not _add_missing_parts(model, words, first, order, spare):
                return CROWDED
        _flag_parts(model.data, context, suffix)
        at, present = find_weights(model, words, first, order)
        if not present:
            store_u8(model.data, at - KEY_SIZE, _key(words, first, order))
            _store_weights(model, order, at, lines.probabilities[line], lines.backoffs[line])
    return FILLED


class Value(Record):
    """One weight of an n-gram, as it is stored."""

    key: u8
    log10: f4


@kernel
def store_values(model: Ngrams, order: int, values: Array[Value], field: int) -> None:
    """Set a weight of each n-gram, adding those that are not there yet."""
    level = model.levels[order - 1]
    data = model.data
    for index in range(len(values)):
        key = values[index].key
        if order == 1:
            store_f4(data, level.offset + level.stride * int64(key) + field, values[index].log10)
            continue
        coming = values[min(index + AHEAD, len(values) - 1)].key
        prefetch(data, level.offset + home_bucket(level.size, coming) * level.stride)
        bucket = find_bucket(data, level.offset, level.size, level.stride, key)
        if load_u8(data, bucket) == EMPTY:
            store_u8(data, bucket, key)
            _store_weights(model, order, bucket + KEY_SIZE, 0.0, 0.0)
        store_f4(data, bucket + KEY_SIZE + field, values[index].log10)
