"""What a stream has heard so far."""

import codecs
from collections.abc import Callable
from typing import Any

import numpy as np

from ctcfusion.hypothesis import Word
from ctcfusion.text.respelling import Respeller


class Partial:
    """The state of a stream. Its parts are made when they are read, at a cost that does not grow with the stream.

    Example:
        >>> _ = stream.feed(logits[:50])
        >>> partial = stream.partial()
        >>> partial.text, partial.words[0].text
        ('THE OLD FERRY', 'THE')
    """

    __slots__ = ("__weakref__", "_respeller", "_stable", "_unstable", "_words")

    def __init__(
        self,
        stable: np.ndarray,
        unstable: bytes,
        respeller: Respeller | None,
        words: list[Word] | Callable[[], list[Word]],
    ) -> None:
        self._stable = stable
        self._unstable = unstable
        self._respeller = respeller
        self._words = words

    @property
    def words(self) -> list[Word]:
        """The words of `text`, each with its frames and confidence."""
        if callable(self._words):
            self._words = self._words()
        return self._words

    @property
    def text(self) -> str:
        """The best text so far."""
        text = _whole_characters(self._stable.tobytes() + self._unstable)
        return self._respeller.respell(text) if self._respeller else text

    @property
    def stable(self) -> str:
        """The start of `text` that can no longer change. It may end inside a word."""
        text = _whole_characters(self._stable)
        return self._respeller.respell(text, may_go_on=True) if self._respeller else text

    def __repr__(self) -> str:
        return f"Partial(text={self.text!r}, stable={self.stable!r})"

    def __reduce__(self) -> tuple:
        return Partial, (self._stable, self._unstable, self._respeller, self.words)


def _whole_characters(data: Any) -> str:
    """A label may hold only the first bytes of a character, and those wait for the rest."""
    return codecs.utf_8_decode(data, "replace", False)[0].strip(" ")
