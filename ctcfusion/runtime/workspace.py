"""Runs the kernels for one utterance at a time, and owns the memory that they work in."""

import threading
import zlib
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from ctcfusion.jit import preload
from ctcfusion.lm.kenlm.lookup import Context
from ctcfusion.runtime import emissions
from ctcfusion.runtime.nbest_reader import Reader
from ctcfusion.runtime.python_models import PythonModels
from ctcfusion.search.beam import lattice as links
from ctcfusion.search.beam import state
from ctcfusion.search.beam.lattice import Gap, Link
from ctcfusion.search.beam.memo import Answer, Memo, Row
from ctcfusion.search.beam.state import BEGIN, FINISH_TEXT, FINISH_WORD, WRITE_TEXT, Errand, Prefix, Search
from ctcfusion.search.inputs import Settings, Tables
from ctcfusion.search.loop import SETTLING_INTERVAL, run, scan_only
from ctcfusion.search.results.best_text import find_anchor
from ctcfusion.search.scan.frames import Frame, Frames, Token, new_frames
from ctcfusion.search.trie import ROOT

FINISH = FINISH_WORD | FINISH_TEXT
NO_FRAMES = np.zeros(0, np.float32)

_MEMO_ROWS = 1 << 12
_LARGEST_KEPT = 1 << 24  # bytes


class Session:
    """Not for two threads at once. After an exception it must not be used again."""

    def __init__(self, tables: Tables, python_models: PythonModels | None) -> None:
        # A longer input or another float type must not be what first sets the compiler off.
        preload(run, find_anchor, links.mark, emissions.transpose, emissions.widen)
        columns = tables.closing_label
        self._frames = new_frames(columns)
        self.search = s = Search(tables=tables, frames=self._frames, label_p=np.zeros(columns + 2), epoch=1)
        s.links, s.gaps, s.path = Link.zeros(2048), Gap.zeros(2048), np.zeros(2048, np.int32)
        s.text, s.beam = np.zeros(1024, np.uint8), Prefix.zeros(0)
        self._set_candidates(256)
        self._set_memo(_MEMO_ROWS)
        self._python_models, self.reader = python_models, Reader()
        self._settings: Settings | None = None
        self._memo_emptied_at = -1  # in `Search.progress`
        self.is_oversized = False  # then it is not worth keeping for the next utterance
        self.stop: threading.Event | None = None  # set from another thread, it ends a long search

    def begin(self, settings: Settings, detailed: bool, frame_interval: int = SETTLING_INTERVAL) -> None:
        """`detailed` keeps what the reader needs, and settles it every `frame_interval` frames or so."""
        s = self.search
        if settings is not self._settings:
            s.settings = self._settings = settings
        s.tasks, s.detailed = BEGIN, detailed
        if detailed:
            s.frame_interval = frame_interval
            self.reader.clear()
        if self._python_models:  # they may have changed since the last utterance
            self._keep_memo_rows([0])
            self._python_models.reset(settings.python_start)

    def switch(self, settings: Settings) -> None:
        """Go on under other settings. Hotwords under way are given up."""
        s = self.search
        if settings.hotwords is not s.settings.hotwords:
            beam = s.beam[: s.size]
            beam["hot_state"] = np.where(beam["node"] == ROOT, settings.hotwords.start, ROOT)
            for name in ("rank", "outlook", "credit"):
                beam[name] -= beam["credit"]
        s.settings = self._settings = settings

    def feed(self, matrix: np.ndarray, tasks: int = 0, kernel: Any = run) -> None:
        """Search the frames of a matrix, then do the tasks."""
        if emissions.is_ready(matrix):
            self.do(tasks, matrix.ravel(), kernel)
            return
        for values in emissions.converted_blocks(matrix):
            self.do(0, values, kernel)
        self.do(tasks, NO_FRAMES, kernel)

    def do(self, tasks: int, values: np.ndarray = NO_FRAMES, kernel: Any = run) -> None:
        s = self.search
        s.tasks |= tasks
        while status := kernel(s, values):
            self._see_to(status)
        s.tasks = 0

    def text(self) -> str:
        """The best text, after WRITE_TEXT."""
        s = self.search
        return s.text[: s.text_size].tobytes().decode("utf-8", "replace").strip(" ")

    def model_states(self, row: int) -> tuple[list[bytes], tuple]:
        """The histories of all the models at a row of the memo, and the states of those in Python."""
        memo, offsets = self.search.memo, self.search.tables.history_offsets[:].tolist()
        models, first = len(offsets) - 1, row * offsets[-1]
        lengths = memo.answers["history_length"][row * models : (row + 1) * models].tolist()
        histories = [
            memo.contexts[first + at : first + at + n].tobytes() for at, n in zip(offsets, lengths, strict=False)
        ]
        return histories, self._python_models.states[row] if self._python_models else ()

    def scan(self, settings: Settings, matrix: np.ndarray) -> tuple[bytes, bytes]:
        """The frames and tokens of a whole utterance, compressed, for `replay`."""
        self.begin(settings, detailed=False)
        self.feed(matrix, FINISH, scan_only)
        frames, tokens = self._frames.frames[: self._frames.count], self._frames.tokens[: self._frames.token_count]
        frames["start"] = frames["stop"] = 0  # a text needs no times
        return zlib.compress(frames.tobytes(), 1), zlib.compress(tokens.tobytes(), 1)

    def replay(self, scanned: tuple[bytes, bytes], all_settings: list[Settings]) -> list[str]:
        """The best text under each of the settings. The memo carries over from one to the next."""
        frames = np.frombuffer(zlib.decompress(scanned[0]), Frame.dtype)
        tokens = np.frombuffer(zlib.decompress(scanned[1]), Token.dtype)
        s, queue = self.search, Errand.zeros(len(all_settings))
        queue["settings"] = np.arange(len(queue))
        s.frames, s.replaying = Frames(frames=frames, tokens=tokens, count=len(frames)), True
        texts = self._work_off(queue, all_settings, 0)
        s.frames, s.replaying = self._frames, False
        return texts

    def best_texts(self, matrices: Sequence[np.ndarray], settings: Settings) -> list[str]:
        """For matrices that the scan can read as they are, and models that are not in Python."""
        queue = np.array([(matrix.ctypes.data, matrix.size, 0) for matrix in matrices], Errand.dtype)
        return self._work_off(queue, [settings], FINISH)

    def _work_off(self, queue: np.ndarray, all_settings: list[Settings], tasks: int) -> list[str]:
        s = self.search
        self.begin(all_settings[0], detailed=False)
        s.queue, s.queue_settings, s.queued, s.queue_tasks = queue, all_settings, len(queue), BEGIN | WRITE_TEXT | tasks
        self.do(s.queue_tasks)
        s.text_begin, self._settings = 0, None
        return [text.strip(" ") for text in self.text().split("\0")]

    def _see_to(self, status: int) -> None:
        s = self.search
        if self.stop and self.stop.is_set():
            raise CancelledError
        if status == state.BAD_FRAME:
            raise emissions.not_finite_error(s.frames.time)
        if status == state.ASKING_PYTHON and self._python_models:
            self._python_models.answer(s)
        elif status == state.MEMO_FULL:
            self._empty_memo()
        elif status == state.TIME_TO_SETTLE:
            self._settle()
        elif status == state.CANDIDATES_FULL:
            self._set_candidates(2 * len(s.candidates))
        elif status == state.TEXT_FULL:
            s.grow("text")
        elif status == state.LINKS_FULL:
            for name in ("links", "gaps", "path"):
                s.grow(name)
        elif status == state.FRAMES_FULL:
            s.frames.grow("frames" if s.frames.count + len(s.frames.tops) > len(s.frames.frames) else "tokens")
        self.is_oversized = s.beam[:].nbytes + s.links[:].nbytes + s.frames.tokens[:].nbytes > _LARGEST_KEPT

    def _set_candidates(self, size: int) -> None:
        s = self.search
        s.grow("beam", size)
        s.candidates, s.ranks, s.slots = Prefix.zeros(size), np.zeros(size), np.zeros(4 * size, np.int64)
        s.parents = np.zeros(size, np.int32)

    def _set_memo(self, rows: int) -> None:
        t = self.search.tables
        memo = Memo(rows=Row.zeros(rows), answers=Answer.zeros(rows * len(t.models)), count=1, answered=1)
        memo.contexts, memo.slots = Context.zeros(rows * t.history_offsets[-1]), np.zeros(2 * rows, np.int32)
        self.search.memo = memo

    def _empty_memo(self) -> None:
        """Forget all but the states that the beam is in. If that is not enough for one frame, grow."""
        s = self.search
        beam = s.beam[: s.size]
        rows = sorted({0, *beam["lm_state"].tolist()})
        beam["lm_state"] = np.searchsorted(rows, beam["lm_state"])
        self._keep_memo_rows(rows, grows=self._memo_emptied_at == s.progress or 2 * len(rows) > len(s.memo.rows))
        self._memo_emptied_at = s.progress
        if self._python_models:
            self._python_models.keep(rows)

    def _keep_memo_rows(self, rows: list[int], grows: bool = False) -> None:
        old = self.search.memo
        if grows:
            self._set_memo(2 * len(old.rows))
        memo = self.search.memo
        for name in ("rows", "answers", "contexts"):
            kept = getattr(old, name).reshape(len(old.rows), -1)[rows].ravel()
            getattr(memo, name)[: len(kept)] = kept
        memo.slots[:] = 0
        memo.count = memo.answered = len(rows)

    def _settle(self) -> None:
        """Let go of the part of the lattice, and the frames, that all prefixes have long agreed on."""
        s = self.search
        anchor, labels_before = find_anchor(s)
        if s.detailed and s.cursor <= s.frame_limit:
            anchor = 0  # alternatives are kept for some minutes, however fast dead links pile up
        elif s.detailed:
            if anchor:
                self._drop_frames_before(self.reader.settle(s, labels_before))
            s.frame_limit = s.frame_interval + 2 * s.cursor
        beam = s.beam[: s.size]
        numbers, s.link_count = links.compact(s.links[: s.link_count], beam["link"], anchor, s.gaps)
        beam["link"], s.stable_link = numbers[beam["link"]], numbers[s.stable_link]
        s.link_limit = SETTLING_INTERVAL + 2 * s.link_count

    def _drop_frames_before(self, time: int) -> None:
        f = self._frames
        frames = f.frames[: f.count]
        dropped = int(frames["start"].searchsorted(time))
        first_token = int(frames["first_token"][dropped])
        f.count, f.token_count = f.count - dropped, f.token_count - first_token
        f.frames[: f.count], f.tokens[: f.token_count] = (frames[dropped:], f.tokens[first_token:][: f.token_count])
        for name in ("first_token", "end_token"):
            frames[name] -= first_token
        self.search.cursor -= dropped
