"""Decoding frames as they arrive."""

from __future__ import annotations

import weakref
from collections.abc import Callable

import numpy as np

from ctcfusion.hypothesis import Hypothesis, Word, delayed
from ctcfusion.options import checked_nbest
from ctcfusion.partial import Partial
from ctcfusion.runtime.emissions import Logits, as_matrix, check_finite
from ctcfusion.runtime.endpoints import Endpointer
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.live_words import LiveWords
from ctcfusion.runtime.workspace import Workspace
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.loop import COMMIT_INTERVAL
from ctcfusion.search.status import FINISH, FINISH_WORD, WRITE_STABLE, WRITE_TEXT
from ctcfusion.support import checks

MAX_FRAMES = 2**31 - 1  # results keep times in 32 bits

_NEW_TEXT_SIZE = 1024  # bytes; it doubles when full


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
        self._columns = engine.columns
        self._frames = 0
        self._partials: list[weakref.ref[Partial]] = []  # of the present state
        workspace = engine.take_workspace(is_lent_for_long=True)
        self._begin_segment(workspace, configure(None))
        self._workspace: Workspace | None = workspace

    def _begin_segment(self, workspace: Workspace, config: SearchConfig) -> None:
        self._respeller = config.hotwords.respeller
        self._segment_start = self._frames
        self._live_words = LiveWords(self._frames)
        workspace.begin(config, detailed=True, commit_interval=self._commit_interval)
        workspace.do(0)

    def __repr__(self) -> str:
        state = f"{self.partial().text[-60:]!r} so far" if self._workspace else "finished"
        return f"<Stream: {self._frames:,} frames, {state}>"

    def _take(self) -> Workspace:
        """The workspace is put back after each call that succeeds, so a failed one ends the stream."""
        workspace = self._workspace
        if workspace is None:
            raise ValueError("This stream has finished or failed; start another with decoder.stream()")
        self._workspace = None
        return workspace

    def _take_to_change(self) -> Workspace:
        """Partial results that are still held must read their words before the search moves on."""
        while self._partials:
            partial = self._partials.pop()()
            if partial is not None:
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
        matrix = as_matrix(chunk, self._columns)
        check_finite(matrix, self._frames)
        if self._frames + len(matrix) > MAX_FRAMES:
            raise ValueError(f"A stream can take {MAX_FRAMES:,} frames; finish this one and start another")
        if not self._frames and len(matrix):
            self._columns = self._columns.settled_at(matrix.shape[1])

        workspace = self._take_to_change()
        segments = []
        if self._endpointer:
            *ended, matrix = np.split(matrix, self._endpointer.find(matrix))
            for rows in ended:
                workspace.feed(rows)
                self._frames += len(rows)
                segment = self._end_segment(workspace)
                if segment.text:
                    segments.append(segment)
        if len(matrix):
            workspace.feed(matrix)
            self._frames += len(matrix)
        self._workspace = workspace
        return segments

    def _end_segment(self, workspace: Workspace) -> Hypothesis:
        """A pause ends a word, and need not end the sentence. With a pattern, each segment is a whole match."""
        has_pattern = bool(workspace.search.config.pattern.source)
        workspace.finish(FINISH if has_pattern else FINISH_WORD)
        best = delayed(self._engine.hypotheses(workspace, 1, prune_history=False)[0], self._segment_start)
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
        best_text = workspace.search.best_text
        text = best_text.text
        stable_size = best_text.stable_size
        partial = Partial(
            text[:stable_size], text[stable_size : best_text.size].tobytes(), self._respeller, self._read_words
        )
        self._partials.append(weakref.ref(partial))
        return partial

    def _read_words(self) -> list[Word]:
        if self._respeller:  # a phrase may be printed as other words, so the text is needed whole
            return self._list(self._take(), 1, prune_history=False, only_beam=True)[0].words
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
        workspace.finish(FINISH_WORD)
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
        nbest = checked_nbest(nbest)
        return self._list(self._take(), nbest, prune_history, only_beam=True)

    def finish(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """End the stream.

        Args:
            nbest, prune_history: as for `Decoder.decode_beams`.

        Returns:
            What `Decoder.decode_beams` gives for all its frames.

        Example:
            >>> best = stream.finish()[0]
        """
        nbest = checked_nbest(nbest)
        workspace = self._take_to_change()
        workspace.finish(FINISH)
        hypotheses = self._list(workspace, nbest, prune_history, only_beam=False)
        _leave_text(self._take())
        self._engine.give_back(workspace)
        return hypotheses

    def _list(self, workspace: Workspace, nbest: int | None, prune_history: bool, only_beam: bool) -> list[Hypothesis]:
        """Puts the workspace back."""
        hypotheses = self._engine.hypotheses(workspace, nbest, prune_history, only_beam)
        self._workspace = workspace
        return [delayed(hypothesis, self._segment_start) for hypothesis in hypotheses]


def _leave_text(workspace: Workspace) -> None:
    """To the partial results that still point into it."""
    workspace.search.best_text.text = np.zeros(_NEW_TEXT_SIZE, np.uint8)
