"""Dividing items into the chunks that workers are handed.

A chunk must be long enough to hide the cost of handing it over, and short enough to even out the workers' loads.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ctcfusion.runtime.workers import usual_chunk_count

_SMALLEST_CHUNK = 16  # utterances: about a millisecond of work
_LARGEST_CHUNK = 256  # so that Ctrl-C and errors are seen soon
# What a chunk of a lazy source may hold: about a megabyte
_LAZY_CHUNK_ITEMS = 32
_LAZY_CHUNK_VALUES = 1 << 18


def _values(item: Any) -> int:
    return math.prod(getattr(item, "shape", ()))


def is_too_little_to_share(items: Sequence[Any]) -> bool:
    """Whether decoding takes less time than starting threads."""
    if len(items) < 2:
        return True
    return len(items) < _LAZY_CHUNK_ITEMS and sum(map(_values, items)) < _LAZY_CHUNK_VALUES // 2


def numbered(chunks: Iterable[Sequence[Any]]) -> Iterator[tuple[int, Sequence[Any]]]:
    """Each chunk with the index of its first item."""
    first = 0
    for chunk in chunks:
        yield first, chunk
        first += len(chunk)


def shrinking_chunks(items: Sequence[Any], smallest: int = _SMALLEST_CHUNK) -> Iterator[Sequence[Any]]:
    """They shrink towards the end, so that no core is left alone with a long one."""
    parts = usual_chunk_count()
    start = 0
    while start < len(items):
        size = min((len(items) - start) // parts + smallest, len(items) // parts + 1, _LARGEST_CHUNK)
        yield items[start : start + size]
        start += size


def lazy_chunks(items: Iterable[Any], first_size: int = 1) -> Iterator[Sequence[Any]]:
    """Chunks of bounded memory. The first are small, so that the first results come soon.

    If the source fails, the items that it gave come before its error.
    """
    chunk: list[Any] = []
    values = 0
    size = first_size
    try:
        for item in items:
            chunk.append(item)
            values += _values(item)
            if len(chunk) >= size or values >= _LAZY_CHUNK_VALUES:
                yield chunk
                chunk = []
                values = 0
                size = min(size + 1, _LAZY_CHUNK_ITEMS)
    except Exception:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk
