"""Many words in one buffer. A vocabulary is handled in this form, since a million `str` are slow to make."""

import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctcfusion.jit.memory import BYTE_LANES


def to_bytes(text: str) -> bytes:
    """Encode as UTF-8, in which a byte that is no part of a character survives a round trip through `to_text`."""
    return text.encode("utf-8", "surrogateescape")


def to_text(data: Any) -> str:
    return str(data, "utf-8", "surrogateescape")


def has_word_starting_with(sorted_words: Sequence[str], start: str) -> bool:
    place = bisect.bisect_left(sorted_words, start)
    return place < len(sorted_words) and sorted_words[place].startswith(start)


@dataclass(frozen=True)
class WordList:
    """Many words in one array of bytes.

    Word i is `text[bounds[i] : bounds[i + 1] - 1]`. The text is padded for code that reads in blocks.
    """

    text: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_terminated(cls, data: bytes) -> "WordList":
        """Make a list of words that each end in a zero byte."""
        if len(data) >= 2**31:
            raise ValueError("the words take more than 2 GB")
        text = np.frombuffer(bytearray(data + bytes(BYTE_LANES)), np.uint8)
        return cls(text, np.append(0, np.flatnonzero(text[: len(data)] == 0) + 1).astype(np.int32))

    @classmethod
    def from_bytes(cls, words: Sequence[bytes]) -> "WordList":
        text = np.frombuffer(bytearray(b"\0".join([*words, bytes(BYTE_LANES)])), np.uint8)
        return cls(text, np.cumsum([0, *(len(word) + 1 for word in words)], dtype=np.int32))

    @classmethod
    def from_strings(cls, words: Iterable[str]) -> "WordList":
        return cls.from_bytes([to_bytes(word) for word in words])

    def terminated(self) -> bytes:
        return self.text[: self.bounds[-1]].tobytes()

    def strings(self) -> list[str]:
        return to_text(self.terminated()).split("\0")[:-1]

    def converted(self, convert: Callable[[str], str]) -> "WordList":
        """Return a list with every word changed. `convert` gets them all at once, each ended by a zero character."""
        before = to_text(self.terminated())
        after = convert(before)
        return self if after == before else WordList.from_terminated(to_bytes(after))

    def take(self, indices: np.ndarray) -> "WordList":
        """Return the words at these places."""
        starts = self.bounds[indices]
        sizes = self.bounds[indices + 1] - starts
        places = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
        return WordList.from_terminated(self.text[places].tobytes())

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: int) -> str:
        return to_text(self.text[self.bounds[index] : self.bounds[index + 1] - 1])
