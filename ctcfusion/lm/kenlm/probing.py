"""KenLM's hash tables: linear probing over 64-bit keys, with 0 for an empty bucket."""

import numpy as np

from ctcfusion.jit import Array, inline, int64, u1, u8
from ctcfusion.jit.memory import load_u8

EMPTY = np.uint64(0)
KEY_SIZE = 8  # bytes, with which a bucket starts
# After an n-gram's key, or at a unigram's place
PROBABILITY = 0
BACKOFF = 4


_MURMUR = np.uint64(0xC6A4A7935BD1E995)
_KEY_FACTOR = np.uint64(8978948897894561157)
_WORD_FACTOR = np.uint64(17894857484156487943)


@inline
def hash_word(text: Array[u1], start: int, end: int) -> u8:
    """Compute MurmurHash64A with seed 0. The text must be readable for 8 bytes past `end`."""
    shift = np.uint64(47)
    tail = (end - start) & 7
    state = np.uint64(end - start) * _MURMUR
    for at in range(start, end - tail, 8):
        block = load_u8(text, at) * _MURMUR
        state = (state ^ (block ^ (block >> shift)) * _MURMUR) * _MURMUR
    if tail:
        state = (state ^ (load_u8(text, end - tail) & np.uint64((1 << 8 * tail) - 1))) * _MURMUR
    state = (state ^ (state >> shift)) * _MURMUR
    return state ^ (state >> shift)


@inline
def prepend_word(key: u8, word: int) -> u8:
    """Return the key of an n-gram with one older word. A unigram's key is its word id."""
    return (key * _KEY_FACTOR) ^ (np.uint64(word + 1) * _WORD_FACTOR)


@inline
def home_bucket(buckets: int, key: u8) -> int:
    return int64(key % np.uint64(buckets))


@inline
def find_bucket(data: Array[u1], offset: int, buckets: int, stride: int, key: u8) -> int:
    """Return the offset of the bucket that holds `key`, or else of the empty one that would."""
    bucket = home_bucket(buckets, key)
    for _ in range(buckets):  # a damaged table may have no empty bucket
        stored = load_u8(data, offset + bucket * stride)
        if stored == key or stored == EMPTY:  # noqa: SIM109
            break
        bucket = bucket + 1 if bucket + 1 < buckets else 0
    return offset + bucket * stride
