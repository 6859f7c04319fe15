"""What a stream has heard so far."""

import json
from collections.abc import Callable

import numpy as np

from ctcfusion.hypothesis import Word, word_fields
from ctcfusion.runtime.live_words import RespelledStart, whole_characters
from ctcfusion.text.respelling import Respeller


class Partial:
    """The state of a stream. Its parts are made when they are read, and only what is new takes any work.

    Example:
        >>> _ = stream.feed(logits[:50])
        >>> partial = stream.partial()
        >>> partial.text, partial.words[0].text
        ('THE OLD FERRY', 'THE')
    """

    __slots__ = ("__weakref__", "_respeller", "_stable", "_start", "_unstable", "_words")

    def __init__(
        self,
        start: RespelledStart,
        stable: np.ndarray,
        unstable: bytes,
        respeller: Respeller | None,
        words: list[Word] | Callable[[], list[Word]],
    ) -> None:
        """`stable` is the UTF-8 of the stable text after `start`, and `unstable` is that of the rest."""
        self._start = start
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
        return self._printed(whole_characters(self._stable.tobytes() + self._unstable), may_go_on=False)

    @property
    def stable(self) -> str:
        """The start of `text` that can no longer change. It may end inside a word."""
        return self._printed(whole_characters(self._stable), may_go_on=True)

    def _printed(self, heard: str, may_go_on: bool) -> str:
        if self._respeller:
            heard = self._start.text + self._respeller.respell(heard, may_go_on, self._start.heard_characters)
        return heard.strip(" ")

    def to_json(self, frame_duration: float | None = None) -> str:
        """Make a JSON object of `text`, `stable` and `words`.

        Args:
            frame_duration: the seconds that one frame covers. With it, times are in seconds too.

        Returns:
            The object, on one line.

        Example:
            >>> stream.partial().to_json()
            '{"text": "", "stable": "", "words": []}'
        """
        fields = {"text": self.text, "stable": self.stable, "words": word_fields(self.words, frame_duration)}
        return json.dumps(fields, ensure_ascii=False)

    def __repr__(self) -> str:
        return f"Partial(text={self.text!r}, stable={self.stable!r})"

    def __reduce__(self) -> tuple:
        return Partial, (self._start, self._stable, self._unstable, self._respeller, self.words)
