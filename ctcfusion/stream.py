"""Decoding frames as they arrive."""

import codecs
from typing import Any

import numpy as np

from ctcfusion import checks
from ctcfusion.hypothesis import Hypothesis
from ctcfusion.runtime.emissions import Logits, as_matrix, not_finite_error
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.workspace import Workspace
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.loop import COMMIT_INTERVAL
from ctcfusion.search.status import FINISH, FINISH_WORD, WRITE_STABLE, WRITE_TEXT
from ctcfusion.text.respelling import Respeller

MAX_FRAMES = 2**31 - 1


class Partial:
    """The state of a stream. Its strings are made when they are read, so asking for it takes constant time."""

    __slots__ = ("_respeller", "_stable", "_unstable")

    def __init__(self, stable: np.ndarray, unstable: bytes, respeller: Respeller | None) -> None:
        self._respeller = respeller
        self._stable = stable
        self._unstable = unstable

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
        >>> stream.feed(logits[:50])
        >>> stream.partial().text
        'THE OLD FERRY'
    """

    def __init__(self, engine: Engine, config: SearchConfig, commit_interval: int = COMMIT_INTERVAL) -> None:
        self._engine = engine
        self._respeller = config.hotwords.respeller
        self._widths = engine.widths
        self._frames = 0
        self._workspace: Workspace | None = engine.take_workspace()
        self._workspace.begin(config, True, commit_interval)
        self._workspace.do(0)

    def __repr__(self) -> str:
        state = f"{self.partial().text[-60:]!r} so far" if self._workspace else "finished"
        return f"<Stream: {self._frames:,} frames, {state}>"

    def _take(self) -> Workspace:
        """The workspace is put back after each call that succeeds, so a failed one ends the stream."""
        workspace, self._workspace = self._workspace, None
        if workspace is None:
            raise ValueError("This stream has finished or failed; start another with decoder.stream()")
        return workspace

    def feed(self, chunk: Logits) -> None:
        """Search the next frames.

        Args:
            chunk: of shape (frames, labels). One that is refused, for its shape or a NaN, changes nothing.

        Example:
            >>> stream.feed(logits[:25])
        """
        matrix = as_matrix(chunk, self._widths)
        if len(matrix) and not matrix.max() < np.inf:
            raise not_finite_error(self._frames + int(np.argmin((matrix < np.inf).all(axis=1))))
        if self._frames + len(matrix) > MAX_FRAMES:
            raise ValueError(f"A stream can take {MAX_FRAMES:,} frames; finish this one and start another")
        workspace = self._take()
        workspace.feed(matrix)
        self._frames += len(matrix)
        if len(self._widths) > 1 and len(matrix):  # all chunks must be as wide as the first
            self._widths = range(matrix.shape[1], matrix.shape[1] + 1)
        self._workspace = workspace

    def partial(self) -> Partial:
        """The best text so far, and the part of it that can no longer change.

        Example:
            >>> stream.partial().text.startswith(stream.partial().stable)
            True
        """
        workspace = self._take()
        workspace.do(WRITE_STABLE | WRITE_TEXT)
        self._workspace = workspace
        transcript = workspace.search.transcript
        stable_size = transcript.stable_size
        return Partial(
            transcript.text[:stable_size], transcript.text[stable_size : transcript.size].tobytes(), self._respeller
        )

    def end_word(self) -> None:
        """Put a word boundary here, as when the speaker changes.

        Example:
            >>> stream.end_word()
        """
        workspace = self._take()
        workspace.feed(None, FINISH_WORD)
        self._workspace = workspace

    def _switch(self, config: SearchConfig) -> None:
        workspace = self._take()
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
        return self._list(nbest, prune_history, 0)

    def finish(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """End the stream.

        Args:
            nbest, prune_history: as for `Decoder.decode_beams`.

        Returns:
            What `Decoder.decode_beams` gives for all its frames.

        Example:
            >>> best = stream.finish()[0]
        """
        hypotheses = self._list(nbest, prune_history, FINISH)
        workspace = self._take()
        transcript = workspace.search.transcript
        transcript.text = np.zeros(1024, np.uint8)  # partial results still point into the old one
        self._engine.give_back(workspace)
        return hypotheses

    def _list(self, nbest: int | None, prune_history: bool, tasks: int) -> list[Hypothesis]:
        nbest = None if nbest is None else checks.count("nbest", nbest)
        workspace = self._take()
        workspace.feed(None, tasks)
        hypotheses = self._engine.hypotheses(workspace, nbest, prune_history, only_beam=not tasks)
        self._workspace = workspace
        return hypotheses
