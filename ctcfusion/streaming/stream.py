"""Decoding frames as they arrive."""

from __future__ import annotations

import weakref

import numpy as np

from ctcfusion.hypothesis import Groups, Hypothesis, Word, delayed
from ctcfusion.options import SearchOptions, checked_nbest
from ctcfusion.rescoring.first_pass import KeptRows
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.runtime.engine import Job
from ctcfusion.runtime.logits import Logits, as_matrix, check_finite
from ctcfusion.runtime.workspace import DeadEndError, Workspace
from ctcfusion.search.loop import COMMIT_INTERVAL
from ctcfusion.search.state import FINISH, FINISH_WORD, WRITE_STABLE, WRITE_TEXT
from ctcfusion.streaming.endpoints import LONGEST_SEGMENT, Endpointer, was_spoken
from ctcfusion.streaming.partial import LiveWords, Partial, RespelledStart
from ctcfusion.support import checks
from ctcfusion.text.hotwords import HotwordList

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
        job: Job,
        endpoint_frames: int | None = None,
        max_segment_frames: int | None = None,
        rescorer: Rescorer | None = None,
        commit_interval: int = COMMIT_INTERVAL,
    ) -> None:
        self._job = job
        self._engine = job.engine
        self._rescorer = rescorer
        self._commit_interval = commit_interval
        self._endpointer = None
        if endpoint_frames is not None or max_segment_frames is not None:
            silence = None if endpoint_frames is None else checks.count("endpoint_frames", endpoint_frames)
            longest = LONGEST_SEGMENT if max_segment_frames is None else max_segment_frames
            self._endpointer = Endpointer(job.engine.alphabet, silence, checks.count("max_segment_frames", longest))
        self._columns = job.engine.columns
        self._frames = 0
        self._after_feed = (
            0  # A caller who has asked for the text will ask again, so the next call of the kernel writes it.
        )
        self._previous_text = ""  # of the last segment
        self._partials: list[weakref.ref[Partial]] = []  # of the present state
        workspace = job.engine.take_workspace(is_lent_for_long=True)
        self._begin_segment(workspace, None)
        self._workspace: Workspace | None = workspace

    def _begin_segment(self, workspace: Workspace, lm_state: object) -> None:
        self._lm_state = lm_state
        self._is_written = False  # It says whether the kernel's best text is up to date.
        self._segment_start = self._frames
        self._live_words = LiveWords(self._frames)
        self._respelled_start = RespelledStart()
        self._kept_rows = KeptRows() if self._rescorer else None
        workspace.begin(self._job.config_after(lm_state), detailed=True, commit_interval=self._commit_interval)
        workspace.do(0)

    def __repr__(self) -> str:
        state = f"{self.partial().text[-60:]!r} so far" if self._workspace else "finished"
        return f"<Stream: {self._frames:,} frames, {state}>"

    def _take(self) -> Workspace:
        """Take the workspace for one call.

        It is put back only if the call succeeds, so a failed one ends the stream.
        """
        workspace = self._workspace
        if workspace is None:
            raise ValueError("This stream has finished or failed; start another with decoder.stream()")
        self._workspace = None
        return workspace

    def _take_to_change(self) -> Workspace:
        """Take the workspace, after partial results that are still held have read their words from it."""
        while self._partials:
            partial = self._partials.pop()()
            if partial is not None:
                partial.words  # noqa: B018
        self._is_written = False
        return self._take()

    def feed(self, chunk: Logits) -> list[Hypothesis]:
        """Search the next frames.

        Args:
            chunk: of shape (frames, labels). One that is refused, for its shape or a NaN, changes nothing.

        Returns:
            With `endpoint_frames`, the segments that have ended in this chunk. Their times count from the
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
                self._search(workspace, rows)
                segment = self._end_segment(workspace)
                if segment.text:
                    segments.append(segment)
        self._search(workspace, matrix)
        self._workspace = workspace
        return segments

    def _search(self, workspace: Workspace, rows: np.ndarray) -> None:
        if len(rows):
            workspace.feed(rows, self._after_feed)
            self._is_written = bool(self._after_feed)
            self._after_feed = 0
            self._frames += len(rows)
            if self._kept_rows:
                self._kept_rows.add(rows)

    def _end_segment(self, workspace: Workspace) -> Hypothesis:
        """End a segment.

        A pause ends a word, and need not end the sentence. With a pattern, each segment is a whole match.
        """
        has_pattern = self._job.options.pattern is not None
        best = self._final_texts(workspace, 1, prune_history=False, ends_text=has_pattern)[0]
        self._previous_text = best.text or self._previous_text
        self._begin_segment(workspace, None if has_pattern else best.last_lm_state)
        return best

    def _final_texts(
        self, workspace: Workspace, nbest: int | None, prune_history: bool, ends_text: bool
    ) -> list[Hypothesis]:
        """Return the best texts of the present segment.

        One in which no match of the pattern was spoken has the empty text.
        """
        may_be_nothing = self._endpointer is not None and self._job.options.pattern is not None
        try:
            workspace.finish(FINISH if ends_text else FINISH_WORD)
            found = self._engine.hypotheses(workspace, nbest, prune_history)
        except DeadEndError:
            if not may_be_nothing:
                raise
            found = []
        # Partial results that are still held point into the text, so it is left to them.
        workspace.search.best_text.text = np.zeros(_NEW_TEXT_SIZE, np.uint8)
        if may_be_nothing and not (found and was_spoken(found[0], self._engine.alphabet)):
            groups = Groups()
            groups.names = self._job.config.pattern.source.group_names
            return [Hypothesis("", None, [], 0.0, 0.0, groups=groups)]
        if self._rescorer and self._kept_rows and self._frames > self._segment_start:
            first_pass = self._rescorer._first_pass(self._job, prune_history)
            parts = self._kept_rows.search(first_pass, self._lm_state, ends_text)
            found = self._rescorer._rescore_inputs([parts], self._engine.orthography, nbest, self._previous_text)[0]
        return [delayed(hypothesis, self._segment_start) for hypothesis in found]

    def partial(self) -> Partial:
        """Return the best text so far, its timed words, and the part of it that can no longer change.

        Example:
            >>> stream.partial().text.startswith(stream.partial().stable)
            True
        """
        workspace = self._take()
        self._after_feed = WRITE_STABLE | WRITE_TEXT
        if not self._is_written:
            workspace.do(self._after_feed)
        self._workspace = workspace
        best_text = workspace.search.best_text
        text = best_text.text
        stable_size = best_text.stable_size
        if workspace.respeller:
            self._respelled_start = self._respelled_start.extended(text[:stable_size], workspace.respeller)
        start = self._respelled_start
        unstable = text[stable_size : best_text.size].tobytes()
        partial = Partial(start, text[start.heard_bytes : stable_size], unstable, workspace.respeller, self._read_words)
        if self._partials:
            self._partials = [held for held in self._partials if held()]
        self._partials.append(weakref.ref(partial))
        return partial

    def _read_words(self) -> list[Word]:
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
        if self._kept_rows and self._job.options.pattern is None:
            self._kept_rows.end_word()
        self._workspace = workspace

    def set_hotwords(self, hotwords: HotwordList | None, hotword_weight: float | None = None) -> None:
        """Favour other phrases from the next word on. What has been heard keeps its bonuses and its spelling.

        Args:
            hotwords: as for `Decoder.decode`. They replace the stream's own, and None leaves it without any.
            hotword_weight: as for `Decoder.decode`. By default it stays as it is.

        Example:
            >>> stream.set_hotwords(["Okonkwo", "Lisbon"])
        """
        options = self._job.options
        weight = options.hotword_weight if hotword_weight is None else hotword_weight
        self._switch(options._replace(hotwords=hotwords, hotword_weight=weight))

    def _switch(self, options: SearchOptions) -> None:
        """Go on with other options. If they are refused, the stream stays as it was."""
        job = self._job.with_options(options)
        workspace = self._take_to_change()
        workspace.switch(job.config)
        self._job = job
        self._workspace = workspace

    def hypotheses(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """Return the texts in the beam. Their last words may be unfinished, and then have no language model score.

        Args:
            nbest, prune_history: as for `Decoder.decode_beams`.

        Returns:
            Hypotheses, best first.

        Example:
            >>> len(stream.hypotheses(nbest=1))
            1
        """
        nbest = checked_nbest(nbest)
        workspace = self._take()
        hypotheses = self._engine.hypotheses(workspace, nbest, prune_history, only_beam=True)
        self._workspace = workspace
        return [delayed(hypothesis, self._segment_start) for hypothesis in hypotheses]

    def finish(self, nbest: int | None = None, prune_history: bool = False) -> list[Hypothesis]:
        """End the stream.

        Args:
            nbest, prune_history: as for `Decoder.decode_beams`.

        Returns:
            What `Decoder.decode_beams` gives for all its frames, or for those after the last segment.

        Example:
            >>> best = stream.finish()[0]
        """
        nbest = checked_nbest(nbest)
        workspace = self._take_to_change()
        hypotheses = self._final_texts(workspace, nbest, prune_history, ends_text=True)
        self._kept_rows = None
        self._engine.give_back(workspace)
        return hypotheses
