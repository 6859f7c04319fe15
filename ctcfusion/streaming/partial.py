"""What a stream has heard so far. The part that can no longer change is aligned and respelled once, and kept."""

import codecs
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ctcfusion.hypothesis import WORD_SPAN, Word, later_by, timed_words, word_fields
from ctcfusion.runtime.hypotheses import (
    NO_WORDS,
    WordRun,
    joined,
    respelled,
    text_and_words,
    whole_words,
    with_fields_of,
)
from ctcfusion.runtime.nbest_reader import NO_LABELS, list_paths
from ctcfusion.runtime.workspace import Workspace
from ctcfusion.search.frames import frame_at
from ctcfusion.text.hotwords import Respeller, replaced

_RESPELLED_TOGETHER = 64  # bytes of stable text
_PAUSE = 16  # rows after a word, from which further frames without a label do not move it


def whole_characters(data: Any) -> str:
    """Decode the whole characters. A label may hold only the first bytes of one, and those wait for the rest."""
    return codecs.utf_8_decode(data, "replace", False)[0]


class RespelledStart(NamedTuple):
    """The start of a stable text, as it is printed."""

    text: str = ""
    heard_bytes: int = 0
    heard_characters: int = 0

    def extended(self, stable: np.ndarray, respeller: Respeller) -> "RespelledStart":
        if len(stable) < self.heard_bytes + _RESPELLED_TOGETHER:
            return self
        rest = codecs.utf_8_decode(stable[self.heard_bytes :].tobytes(), "surrogateescape", False)[0]
        heard = rest[: respeller.settled_length(rest, self.heard_characters, in_whole_words=False)]
        data = heard.encode("utf-8", "surrogateescape")
        heard = data.decode("utf-8", "replace")
        text = replaced(heard, respeller.replacements(heard, offset=self.heard_characters))
        return RespelledStart(self.text + text, self.heard_bytes + len(data), self.heard_characters + len(heard))


class LiveWords:
    """Times the words of a stream as they come. `offset` is added to all times."""

    def __init__(self, offset: int) -> None:
        self._offset = offset
        self._start_again(NO_WORDS)
        self._last: list[Word] = []
        self._last_path: tuple[int, int] | None = None  # which gave those words, if later frames cannot move them

    def _start_again(self, final: WordRun) -> None:
        self._printed: list[Word] = []  # final, and respelled
        self._printed_characters = 0  # as they were heard
        self._final = final  # the final words after those
        self._final_time = 0

    def read(self, workspace: Workspace) -> list[Word]:
        """Return the timed words. The text and its stable part must be up to date."""
        search = workspace.search
        path = workspace.compactions, search.best_text.last_link
        if path != self._last_path:
            unstable = self._align_new_words(workspace)
            self._print_final_words(workspace.respeller)
            self._last = self._words(joined([self._final, unstable]), workspace.respeller)
            end = self._last[-1].end - self._offset if self._last else 0
            self._last_path = path if search.frames.time > end + _PAUSE else None
        return self._printed + self._last

    def _align_new_words(self, workspace: Workspace) -> WordRun:
        """Time the new words. Add those that are stable to the final ones, and return the others."""
        search = workspace.search
        opening = NO_LABELS
        if not workspace.bookmark:  # no word is final yet, or the lattice has been let go past it
            committed, opening = workspace.reader.committed()
            self._start_again(committed._replace(labels=()))
        first_frame = frame_at(search.frames, self._final_time)
        output = list_paths(search, opening=opening, first_link=workspace.bookmark, first_frame=first_frame)
        text, records = text_and_words(output.timed_text)
        words = WordRun(text, with_fields_of(WORD_SPAN, records), ())

        links = output.paths.links[: output.paths.length][::-1]
        stable_labels = len(opening) + int(links.searchsorted(search.best_text.stable_link, "right"))
        word_count, label_count = whole_words(records[: records["first_label"].searchsorted(stable_labels)])
        if label_count <= len(opening):
            return words
        self._final_time = int(output.aligner.timed["stop"][label_count - 1])
        workspace.bookmark = int(links[label_count - len(opening) - 1])
        stable, unstable = _split(words, word_count)
        self._final = joined([self._final, stable])
        return unstable

    def _print_final_words(self, respeller: Respeller | None) -> None:
        """Print the final words, except those that a hotword's spelling may go on from."""
        count = len(self._final.spans)
        if respeller and count:
            length = respeller.settled_length(self._final.text, self._printed_characters, in_whole_words=True)
            count = self._final.text.count(" ", 0, length)
        if count:
            settled, self._final = _split(self._final, count)
            self._printed += self._words(settled, respeller)
            self._printed_characters += len(settled.text) + 1

    def _words(self, words: WordRun, respeller: Respeller | None) -> list[Word]:
        if respeller:
            words = respelled(words, respeller, self._printed_characters)
        return timed_words(words.text, later_by(self._offset, words.spans))


def _split(words: WordRun, count: int) -> tuple[WordRun, WordRun]:
    texts = words.text.split(" ")
    first = WordRun(" ".join(texts[:count]), words.spans[:count], ())
    return first, WordRun(" ".join(texts[count:]), words.spans[count:], ())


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
