"""Decoding frames as they arrive."""

import codecs
from typing import Any

import numpy as np

from ctcfusion import checks
from ctcfusion.hypothesis import Hypothesis
from ctcfusion.runtime.emissions import as_matrix, not_finite_error
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.workspace import FINISH, Session
from ctcfusion.search.beam.state import FINISH_WORD, WRITE_STABLE, WRITE_TEXT
from ctcfusion.search.inputs import Settings
from ctcfusion.search.loop import SETTLING_INTERVAL

MAX_FRAMES = 2**31 - 1


class Partial:
    """The state of a stream. Its strings are made when they are read, so asking for it takes constant time."""

    __slots__ = ("_stable", "_unstable")

    def __init__(self, stable: np.ndarray, unstable: bytes) -> None:
        self._stable, self._unstable = stable, unstable

    @property
    def text(self) -> str:
        """The best text so far."""
        return _whole_characters(self._stable.tobytes() + self._unstable)

    @property
    def stable(self) -> str:
        """The start of `text` that can no longer change. It may end inside a word."""
        return _whole_characters(self._stable)

    def __repr__(self) -> str:
        return f"Partial(text={self.text!r}, stable={self.stable!r})"


def _whole_characters(data: Any) -> str:
    return codecs.utf_8_decode(data, "replace", False)[0].strip(" ")


class Stream:
    """One utterance, fed in chunks of any size. Use each stream from one thread at a time."""

    def __init__(self, engine: Engine, settings: Settings, frame_interval: int = SETTLING_INTERVAL) -> None:
        self._engine, self._settings = engine, settings
        self._session: Session | None = engine.take_session()
        self._session.begin(settings, True, frame_interval)
        self._session.do(0)

    def _take(self) -> Session:
        """The session is put back after each call that succeeds, so a failed one ends the stream."""
        session, self._session = self._session, None
        if session is None:
            raise ValueError("This stream has finished or failed; start another with decoder.stream()")
        return session

    def feed(self, chunk: Any) -> None:
        """Search the next frames, of shape (frames, labels). A chunk that is refused changes nothing."""
        matrix = as_matrix(chunk, self._engine.columns)
        time = self._session.search.frames.time if self._session else 0
        if len(matrix) and not matrix.max() < np.inf:
            raise not_finite_error(time + int(np.argmin((matrix < np.inf).all(axis=1))))
        if time + len(matrix) > MAX_FRAMES:
            raise ValueError(f"A stream can take {MAX_FRAMES:,} frames; finish this one and start another")
        session = self._take()
        session.feed(matrix)
        self._session = session

    def partial(self) -> Partial:
        session = self._take()
        session.do(WRITE_STABLE | WRITE_TEXT)
        self._session, s = session, session.search
        return Partial(s.text[: s.stable_size], s.text[s.stable_size : s.text_size].tobytes())

    def end_word(self) -> None:
        """Put a word boundary here, as when the speaker changes."""
        session = self._take()
        session.do(FINISH_WORD)
        self._session = session

    def switch(self, settings: Settings) -> None:
        """Go on under other settings. Hotwords under way are given up."""
        session = self._take()
        session.switch(settings)
        self._session, self._settings = session, settings

    def hypotheses(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """The texts in the beam. Their last words may be unfinished, and then have no language model score."""
        return self._list(nbest, prune_history, 0)

    def finish(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """End the stream. The result is that of `decode_beams` on all its frames."""
        hypotheses = self._list(nbest, prune_history, FINISH)
        session = self._take()
        session.search.text = np.zeros(1024, np.uint8)  # partial results still point into the old one
        self._engine.give_back(session)
        return hypotheses

    def _list(self, nbest: int | None, prune_history: bool, tasks: int) -> list[Hypothesis]:
        wanted = self._settings.beam_width if nbest is None else checks.count("nbest", nbest)
        session = self._take()
        session.do(tasks)
        hypotheses = self._engine.hypotheses(session, wanted, prune_history, only_beam=not tasks)
        self._session = session
        return hypotheses
