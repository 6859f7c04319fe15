"""Decoding frames as they arrive."""

import codecs
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ctcfusion import checks
from ctcfusion.hypothesis import Hypothesis, Word, delayed
from ctcfusion.runtime.emissions import Logits, as_matrix, not_finite_error
from ctcfusion.runtime.endpoints import Endpointer
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.live_words import LiveWords
from ctcfusion.runtime.workspace import Workspace
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.loop import COMMIT_INTERVAL
from ctcfusion.search.status import FINISH, FINISH_WORD, WRITE_STABLE, WRITE_TEXT
from ctcfusion.text.respelling import Respeller

MAX_FRAMES = 2**31 - 1


class Partial:
    """The state of a stream. Its parts are made when they are read, at a cost that does not grow with the stream."""

    __slots__ = ("__weakref__", "_respeller", "_stable", "_unstable", "_words")

    def __init__(
        self, stable: np.ndarray, unstable: bytes, respeller: Respeller | None, read_words: Callable[[], list[Word]]
    ) -> None:
        self._respeller = respeller
        self._stable = stable
        self._unstable = unstable
        self._words: list[Word] | Callable[[], list[Word]] = read_words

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


def _whole_characters(data: Any) -> str:
    return codecs.utf_8_decode(data, "replace", False)[0].strip(" ")


class Stream:
    """One utterance, fed in chunks of any size. `Decoder.stream` makes one. Use it from one thread at a time.

    Example:
        >>> stream = decoder.stream()
        >>> _ = stream.feed(logits[:50])
        >>> stream.partial().text
        'THE OLD FERRY'
    """

    def __init__(
        self,
        engine: Engine,
        configure: Callable[[object], SearchConfig],
        endpoint_frames: int | None = None,
        commit_interval: int = COMMIT_INTERVAL,
    ) -> None:
        """`configure` gives the config for a start state of the language model, or for None at the very start."""
        self._engine = engine
        self._configure = configure
        self._commit_interval = commit_interval
        self._endpointer = None
        if endpoint_frames is not None:
            self._endpointer = Endpointer(engine.alphabet, checks.count("endpoint_frames", endpoint_frames))
        self._widths = engine.widths
        self._frames = 0
        self._partials: list[weakref.ref[Partial]] = []  # of the present state
        workspace = engine.take_workspace(is_lent_for_long=True)
        self._begin_segment(workspace, configure(None))
        self._workspace: Workspace | None = workspace

    def _begin_segment(self, workspace: Workspace, config: SearchConfig) -> None:
        self._respeller = config.hotwords.respeller
        self._segment_start = self._frames
        self._live_words = LiveWords(self._frames)
        workspace.begin(config, True, self._commit_interval)
        workspace.do(0)

    def __repr__(self) -> str:
        state = f"{self.partial().text[-60:]!r} so far" if self._workspace else "finished"
        return f"<Stream: {self._frames:,} frames, {state}>"

    def _take(self) -> Workspace:
        """The workspace is put back after each call that succeeds, so a failed one ends the stream."""
        workspace, self._workspace = self._workspace, None
        if workspace is None:
            raise ValueError("This stream has finished or failed; start another with decoder.stream()")
        return workspace

    def _take_to_change(self) -> Workspace:
        """Partial results that are still held must read their words before the search moves on."""
        while self._partials:
            if partial := self._partials.pop()():
                partial.words  # noqa: B018
        return self._take()

    def feed(self, chunk: Logits) -> list[Hypothesis]:
        """Search the next frames.

        Args:
            chunk: of shape (frames, labels). One that is refused, for its shape or a NaN, changes nothing.

        Returns:
            With `endpoint_frames`, the segments that a silence has ended in this chunk. Their times count from the
            start of the stream, and the other methods then tell only of what came after them.

        Example:
            >>> stream = decoder.stream(endpoint_frames=30)
            >>> stream.feed(logits[:25])
            []
        """
        matrix = as_matrix(chunk, self._widths)
        if len(matrix) and not matrix.max() < np.inf:
            raise not_finite_error(self._frames + int(np.argmin((matrix < np.inf).all(axis=1))))
        if self._frames + len(matrix) > MAX_FRAMES:
            raise ValueError(f"A stream can take {MAX_FRAMES:,} frames; finish this one and start another")
        workspace = self._take_to_change()
        segments, start = [], 0
        for end in self._endpointer.find(matrix) if self._endpointer else ():
            workspace.feed(matrix[start:end])
            self._frames += end - start
            segments.append(self._end_segment(workspace))
            start = end
        workspace.feed(matrix[start:] if start else matrix)
        self._frames += len(matrix) - start
        if len(self._widths) > 1 and len(matrix):  # all chunks must be as wide as the first
            self._widths = range(matrix.shape[1], matrix.shape[1] + 1)
        self._workspace = workspace
        return [segment for segment in segments if segment.text] if segments else segments

    def _end_segment(self, workspace: Workspace) -> Hypothesis:
        """A pause ends a word, and need not end the sentence. With a pattern, each segment is a whole match."""
        has_pattern = bool(workspace.search.config.pattern.source)
        workspace.feed(None, FINISH if has_pattern else FINISH_WORD)
        best = delayed(self._engine.hypotheses(workspace, 1, False)[0], self._segment_start)
        _leave_text(workspace)
        self._begin_segment(workspace, self._configure(None if has_pattern else best.last_lm_state))
        return best

    def partial(self) -> Partial:
        """The best text so far, its timed words, and the part of it that can no longer change.

        Example:
            >>> stream.partial().text.startswith(stream.partial().stable)
            True
        """
        workspace = self._take()
        workspace.do(WRITE_STABLE | WRITE_TEXT)
        self._workspace = workspace
        transcript = workspace.search.transcript
        stable_size = transcript.stable_size
        unstable = transcript.text[stable_size : transcript.size].tobytes()
        partial = Partial(transcript.text[:stable_size], unstable, self._respeller, self._read_words)
        self._partials.append(weakref.ref(partial))
        return partial

    def _read_words(self) -> list[Word]:
        if self._respeller:  # a phrase may be printed as other words, so the text is needed whole
            return self._list(self._take(), 1, False, 0)[0].words
        workspace = self._take()
        words = self._live_words.read(workspace)
        self._workspace = workspace
        return words

    def end_word(self) -> None:
        """Put a word boundary here, as when the speaker changes.

        Example:
            >>> stream.end_word()
        """
        workspace = self._take_to_change()
        workspace.feed(None, FINISH_WORD)
        self._workspace = workspace

    def _switch(self, config: SearchConfig) -> None:
        workspace = self._take_to_change()
        workspace.switch(config)
        self._respeller = config.hotwords.respeller
        self._workspace = workspace

    def hypotheses(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """The texts in the beam. Their last words may be unfinished, and then have no language model score.

        Args:
            nbest, prune_history: as for `Decoder.decode_beams`.

        Returns:
            Hypotheses, best first.

        Example:
            >>> len(stream.hypotheses(nbest=1))
            1
        """
        nbest = None if nbest is None else checks.count("nbest", nbest)
        return self._list(self._take(), nbest, prune_history, 0)

    def finish(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """End the stream.

        Args:
            nbest, prune_history: as for `Decoder.decode_beams`.

        Returns:
            What `Decoder.decode_beams` gives for all its frames.

        Example:
            >>> best = stream.finish()[0]
        """
        nbest = None if nbest is None else checks.count("nbest", nbest)
        hypotheses = self._list(self._take_to_change(), nbest, prune_history, FINISH)
        workspace = self._take()
        _leave_text(workspace)
        self._engine.give_back(workspace)
        return hypotheses

    def _list(self, workspace: Workspace, nbest: int | None, prune_history: bool, tasks: int) -> list[Hypothesis]:
        workspace.feed(None, tasks)
        hypotheses = self._engine.hypotheses(workspace, nbest, prune_history, only_beam=not tasks)
        self._workspace = workspace
        return [delayed(hypothesis, self._segment_start) for hypothesis in hypotheses]


def _leave_text(workspace: Workspace) -> None:
    """To the partial results that still point into it."""
    workspace.search.transcript.text = np.zeros(1024, np.uint8)
