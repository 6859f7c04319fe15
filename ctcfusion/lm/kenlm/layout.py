"""Where everything lies in a KenLM binary (format version 5).

A file is a header, the hashes of the words, one table for each n-gram order, and the words as strings.
N-grams are keyed newest word first, so that one walk meets every suffix of a history.
"""

import struct as packing
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctcfusion.jit import Array, Record, Struct, float32, i8, struct, u1

MAGIC = b"mmap lm http://kheafield.com/code "
MAX_ORDER = 64
MAX_WORDS = 2**30
PROBABILITY_BITS = 31  # in a trie: a float whose sign is implied
VOCABULARY_ENTRY = 12  # probing: a 64-bit hash and a word id

_VERSION = MAGIC + b"format version 5\n"
_PROBE = packing.pack("<56s3f3IQ", _VERSION, 0.0, 1.0, -0.5, 1, 2**32 - 1, 0, 1)  # reveals the byte order
_PARAMETERS = packing.Struct("<B3xfI?3xI")
_PROBING, _REST_COSTS, _TRIE, _QUANTISED, _COMPRESSED, _QUANTISED_COMPRESSED = range(6)


class Level(Record):
    """The table of one order. Offsets are in bytes from the start of the file."""

    offset: i8
    size: i8  # probing: buckets; trie: entries
    stride: i8  # of an entry: bits in a trie above the unigrams, else bytes
    # The rest describes tries. An entry is a word id, its weights, and where its children start.
    word_bits: i8
    probability_bits: i8
    backoff_bits: i8
    child_bits: i8
    probability_bins: i8  # quantised weights are indices into floats at these offsets; else 0
    backoff_bins: i8
    high_bits: i8  # compressed pointers: the first entry whose child pointer has each value of its high bits
    high_bits_size: i8


@struct
class Ngrams(Struct):
    """An n-gram model as compiled code sees it."""

    data: Array[u1]
    levels: Array[Level]
    is_trie: int
    words: int  # ids run from 0, which is <unk>
    vocabulary: int  # offset of the words' hashes
    vocabulary_size: int


@dataclass(frozen=True)
class Header:
    counts: Sequence[int]
    kind: int = _PROBING
    multiplier: float = 1.5
    has_strings: bool = True

    @classmethod
    def from_bytes(cls, data: np.ndarray) -> "Header":
        start = data[: len(_PROBE)].tobytes()
        if start.startswith(MAGIC + b"incomplete"):
            raise ValueError("it is truncated: build_binary did not finish it")
        first_line, newline, _ = start.removeprefix(MAGIC).partition(b"\n")
        if newline and not start.startswith(_VERSION):
            found = first_line.decode("ascii", "replace").strip()
            raise ValueError(f"it has KenLM's {found}, and only version 5 can be read; rebuild it from ARPA")
        order, multiplier, kind, has_strings, version = _unpack(_PARAMETERS.format, data, len(_PROBE))
        if start != _PROBE:
            raise ValueError("its header is damaged, or it was built on a machine with another byte order")
        if kind > _QUANTISED_COMPRESSED or version != (kind >= _TRIE):
            raise ValueError(f"its layout {kind}, version {version}, is not one that KenLM 0.3 writes")
        if not 2 <= order <= MAX_ORDER:
            raise ValueError(f"its header gives order {order}; binaries have orders 2 to {MAX_ORDER}")
        counts = _unpack(f"<{order}Q", data, len(_PROBE) + _PARAMETERS.size)
        if not 0 < counts[0] < MAX_WORDS or max(counts) >= 2**48 or not 1 <= multiplier < 1e6:
            raise ValueError(f"its header is damaged: the n-gram counts {counts} cannot match its body")
        return cls(counts, kind, multiplier, has_strings)

    def to_bytes(self) -> bytes:
        order = len(self.counts)
        version = self.kind >= _TRIE
        parameters = _PARAMETERS.pack(order, self.multiplier, self.kind, self.has_strings, version)
        fields = _PROBE + parameters + packing.pack(f"<{order}Q", *self.counts)
        return fields + bytes(-len(fields) % 8)

    def buckets(self, entries: int) -> int:
        return max(entries + 1, int(float32(self.multiplier) * float32(entries)))


def locate(header: Header, data: np.ndarray) -> tuple[Ngrams, int]:
    """Return the model in `data`, and the offset of its word strings. All that the model points at is in bounds."""
    is_trie = header.kind >= _TRIE
    levels, end = _trie_levels(header, data) if is_trie else probing_levels(header)
    _require(data, end)
    start = len(header.to_bytes())
    if is_trie:
        vocabulary_size = _unpack("<Q", data, start)[0]
        words = vocabulary_size + 1
    else:
        words = _unpack("<4xI", data, start)[0]
        vocabulary_size = header.buckets(header.counts[0])
    if not 0 < words <= header.counts[0] + 1:
        raise ValueError(f"its header counts {header.counts[0]} words, but its body has {words}")
    model = Ngrams(data=data, levels=levels, is_trie=is_trie, words=words)
    model.vocabulary = start + 8
    model.vocabulary_size = vocabulary_size
    return model, end


def probing_levels(header: Header) -> tuple[np.ndarray, int]:
    """Lay out unigram weights by word id, then hash tables of (key, weights). The last order has no back-off."""
    weights = 12 if header.kind == _REST_COSTS else 8
    levels = Level.zeros(len(header.counts))
    offset = len(header.to_bytes()) + 8 + VOCABULARY_ENTRY * header.buckets(header.counts[0])
    for order, count in enumerate(header.counts, 1):
        size = count + 1 if order == 1 else header.buckets(count)
        stride = weights if order == 1 else 8 + (4 if order == len(levels) else weights)
        if offset + size * stride >= 2**62:
            raise ValueError(f"its header is damaged: the n-gram counts {header.counts} cannot match its body")
        _describe(levels[order - 1], offset=offset, size=size, stride=stride)
        offset += size * stride
    return levels, offset


def _trie_levels(header: Header, data: np.ndarray) -> tuple[np.ndarray, int]:
    counts = header.counts
    levels = Level.zeros(len(counts))
    levels["probability_bits"] = PROBABILITY_BITS
    levels["backoff_bits"][:-1] = 32
    offset = len(header.to_bytes()) + 8 + 8 * counts[0]
    if header.kind in (_QUANTISED, _QUANTISED_COMPRESSED):
        offset = _place_bins(levels, data, offset)
    _describe(levels[0], offset=offset, size=counts[0], stride=16)
    offset += 16 * (counts[0] + 2)
    for level, count, children in zip(levels[1:], counts[1:], [*counts[2:], None], strict=True):
        _describe(level, size=count, word_bits=counts[0].bit_length(), child_bits=(children or 0).bit_length())
        if children is not None and header.kind in (_COMPRESSED, _QUANTISED_COMPRESSED):
            offset = _place_high_bits(level, children, data, offset)
        stride = int(sum(level[f"{part}_bits"] for part in ("word", "probability", "backoff", "child")))
        _describe(level, offset=offset, stride=stride)
        offset += ((count + 1) * stride + 7) // 8 + 8
    return levels, offset


def _place_bins(levels: np.ndarray, data: np.ndarray, offset: int) -> int:
    version, probability_bits, backoff_bits = _unpack("3B", data, offset)
    if version != 2 or not 0 < probability_bits <= 25 or not 0 < backoff_bits <= 25:
        raise ValueError("its quantisation tables are damaged or of another version")
    offset += 8
    for order, level in enumerate(levels[1:], 2):
        _describe(level, probability_bits=probability_bits, probability_bins=offset)
        offset += 4 << probability_bits
        if order < len(levels):
            _describe(level, backoff_bits=backoff_bits, backoff_bins=offset)
            offset += 4 << backoff_bits
    return offset


def _place_high_bits(level: np.void, children: int, data: np.ndarray, offset: int) -> int:
    version, most = _unpack("2B", data, offset)
    if version != 0:
        raise ValueError("its compressed pointers are damaged or of another version")
    width = children.bit_length()
    entries = int(level["size"]) + 1
    # The file does not say how many bits moved to the array: it is the number that saves most space.
    moved = min(range(min(width, most) + 1), key=lambda bits: 64 * (children >> width - bits) - entries * bits)
    size = (children >> width - moved) + 1
    _describe(level, child_bits=width - moved, high_bits=offset + -offset % 8 + 8, high_bits_size=size)
    return offset + 8 * size + 15


def _describe(level: np.void, **fields: int) -> None:
    for name, value in fields.items():
        level[name] = value


def _require(data: np.ndarray, size: int) -> None:
    if len(data) < size:
        raise ValueError(f"it is truncated: its header's counts need {size:,} bytes and it has {len(data):,}")


def _unpack(fields: str, data: np.ndarray, offset: int) -> tuple:
    _require(data, offset + packing.calcsize(fields))
    return packing.unpack_from(fields, data.data, offset)
