"""Runs the search kernel for one utterance at a time, and sees to whatever makes it return."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

import numpy as np

from ctcfusion.jit import entry_point, preload
from ctcfusion.runtime import conversion, search_memory
from ctcfusion.runtime.conversion import is_ready
from ctcfusion.runtime.emissions import LogitsValueError, not_finite_error
from ctcfusion.runtime.memo_store import MemoStore
from ctcfusion.runtime.nbest_memory import list_paths
from ctcfusion.runtime.nbest_reader import NBestReader
from ctcfusion.runtime.python_models import PythonModels
from ctcfusion.runtime.recent_rows import RecentRows
from ctcfusion.runtime.search_memory import NO_QUEUE, Sizes
from ctcfusion.runtime.word_runs import decoded_text
from ctcfusion.search import status
from ctcfusion.search.beam.lattice import compact, mark_alive
from ctcfusion.search.beam.settling import SETTLING_ROWS
from ctcfusion.search.beam.state import Queue, QueuedUtterance, live_prefixes
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.loop import COMMIT_INTERVAL, run
from ctcfusion.search.results.best_text import find_anchor
from ctcfusion.search.scan.frames import blank_out, drop_frames_before
from ctcfusion.search.trie import ROOT
from ctcfusion.text.respelling import Respeller, continued

_NO_ROWS = np.zeros(0, np.float32)
_LONG_CHUNK = 1 << 14  # values, of which a stream should not keep a copy until its next chunk
_ROWS_AROUND_LABEL = 16  # of a long pause, which stay as they are


class DeadEndError(LogitsValueError):
    """No text that is allowed fits the frames."""


class Workspace:
    """Not for two threads at once. After any exception but a `DeadEndError`, it must not be used again."""

    def __init__(self, tables: Tables, python_models: PythonModels | None, sizes: Sizes) -> None:
        self._run = entry_point(run)
        # A longer input or another float type must not be what first sets the compiler off.
        preload(find_anchor, mark_alive, conversion.transpose, conversion.widen)
        self.search = search_memory.new_search(tables, sizes)
        self.memo = MemoStore(self.search, python_models, sizes.memo_rows)
        self.reader = NBestReader(tables)
        self.bookmark = 0  # a link that keeps its meaning when the lattice is compacted, or else becomes 0
        self.compactions = 0  # each gives the other links new numbers
        self.respeller: Respeller | None = None
        self.is_oversized = False
        self.stop: threading.Event | None = None  # set from another thread, it ends a long search
        self._config: SearchConfig | None = None  # that of the search, unless the kernel has changed it
        self._recent = RecentRows(self.search)

    def begin(self, config: SearchConfig, detailed: bool, commit_interval: int = COMMIT_INTERVAL) -> None:
        """Start an utterance. This and the kernel's task BEGIN reset all that an earlier one has left.

        `detailed` keeps what the reader needs, and commits it every `commit_interval` frames or so.
        """
        search = self.search
        if config is not self._config:
            search.config = config
            self._config = config
        search.tasks = status.BEGIN
        search.detailed = detailed
        search.commit_interval = commit_interval
        self._recent.size = 0
        self.respeller = config.hotwords.respeller
        self.reader.clear()
        self.bookmark = 0
        if self.memo.python_models:
            self.memo.restart(config.python_start)

    def switch(self, config: SearchConfig) -> None:
        """Go on under another config. It must have the same pattern. Hotwords under way are given up."""
        search = self.search
        if config.hotwords is not search.config.hotwords:
            if self.respeller or config.hotwords.respeller:
                self.do(status.WRITE_TEXT)
                self.respeller = continued(self.respeller, self._heard_text(), config.hotwords.respeller)
            beam = search.beam[: search.size]
            beam["hot_state"] = np.where(beam["node"] == ROOT, config.hotwords.start, ROOT)
            beam["rank"] -= beam["credit"]
            beam["look_ahead"] -= beam["credit"]
            beam["credit"] = 0
        search.config = config
        self._config = config
        search.tasks |= status.RECONFIGURE

    def search_whole(self, matrix: np.ndarray, tasks: int) -> None:
        """Search all the rows of an utterance, then do the tasks."""
        if is_ready(matrix):
            self.search.rows.columns = matrix.shape[1]
            self.do(tasks, matrix.ravel())
        else:
            self.feed(matrix)
            self.finish(tasks)

    def feed(self, chunk: np.ndarray) -> None:
        """Search rows that more may follow."""
        self.search.rows.columns = chunk.shape[1]
        if chunk.size <= _LONG_CHUNK and is_ready(chunk):
            self.do(0, self._recent.followed_by(chunk.ravel()))
            return
        for values in conversion.converted_blocks(chunk):
            self.do(0, self._recent.followed_by(values))
        if chunk.size > _LONG_CHUNK:
            self._recent.trim()

    def finish(self, tasks: int) -> None:
        """End the word or the text, after `feed`."""
        self.do(tasks, self._recent.followed_by(_NO_ROWS))

    def do(self, tasks: int, values: np.ndarray = _NO_ROWS, kernel: Callable[..., int] | None = None) -> None:
        """Call a kernel, by default the search, until it is done."""
        search = self.search
        search.tasks |= tasks
        kernel = kernel or self._run
        while outcome := kernel(search, values):
            self._see_to(outcome)
        search.tasks = 0

    @property
    def scale(self) -> float:
        """The search's `Doubt.scale`."""
        return self.search.doubt["scale"].item(0)

    def text(self) -> str:
        """The best text, after WRITE_TEXT."""
        text = self._heard_text()
        return self.respeller.respell(text) if self.respeller else text

    def _heard_text(self) -> str:
        best_text = self.search.best_text
        return decoded_text(best_text.text[: best_text.size].tobytes())

    def best_texts(self, matrices: Sequence[np.ndarray], configs: Sequence[SearchConfig]) -> list[str]:
        """Each matrix under each config, in one call of the kernel. Each matrix must be one that `is_ready`."""
        utterances = np.empty((len(matrices), len(configs)), QueuedUtterance.dtype)
        descriptions = [(matrix.ctypes.data, matrix.size, matrix.shape[1], 0) for matrix in matrices]
        utterances[:] = np.array(descriptions, QueuedUtterance.dtype)[:, None]
        utterances["config"] = np.arange(len(configs))

        search = self.search
        self.begin(configs[0], detailed=False)
        search.queue = Queue(utterances=utterances.ravel(), configs=configs)
        self.do(status.WHOLE_UTTERANCE)
        search.queue = NO_QUEUE
        self._config = None

        texts = map(decoded_text, search.best_text.text[: search.best_text.size].tobytes().split(b"\0"))
        respellers = itertools.cycle([config.hotwords.respeller for config in configs])
        return [own.respell(text) if own else text for text, own in zip(texts, respellers, strict=False)]

    def _see_to(self, outcome: int) -> None:
        search = self.search
        if self.stop and self.stop.is_set():
            raise CancelledError
        match outcome:
            case status.PAUSED:
                pass
            case status.ASKING_PYTHON:
                self.memo.ask_python()
            case status.BAD_ROW:
                raise not_finite_error(search.frames.time)
            case status.DEAD_END:
                raise self._dead_end_error()
            case status.MEMO_FULL:
                self.memo.make_room()
            case status.TIME_TO_COMMIT:
                self._commit()
            case _:
                search_memory.grow(search, outcome)
                self.is_oversized = search_memory.is_oversized(search)

    def _dead_end_error(self) -> ValueError:
        search = self.search
        config = search.config if search.queue is NO_QUEUE else search.queue.configs[0]
        if not config.pattern.source:
            return DeadEndError("No text of the lexicon fits")
        fewest = int(config.pattern.states["distance"][0])
        # A label and a blank each would always do.
        if search.tasks & status.FINISH_TEXT and search.frames.time < 2 * fewest:
            cause = f"{search.frames.time} frames are too few, since its shortest match has {fewest} labels"
        else:
            cause = "the lexicon, or a word that was ended in the stream, allows no match"
        return DeadEndError(f"{config.pattern.source.name} cannot match: {cause}")

    def _commit(self) -> None:
        """Let go of the part of the lattice, and the frames, that all prefixes have long agreed on."""
        search = self.search
        anchor, labels_before = find_anchor(search)
        if search.detailed and search.cursor <= search.frame_limit:
            anchor = 0  # alternatives are kept for some minutes, however fast dead links pile up
        elif search.detailed:
            self._let_frames_go(labels_before if anchor else None)
            search.frame_limit = search.commit_interval + 2 * search.cursor

        beams = live_prefixes(search)
        numbers = compact(search.lattice, np.concatenate([beam["link"] for beam in beams]), anchor)
        for beam in beams:
            beam["link"] = numbers[beam["link"]]
        search.best_text.stable_link = numbers[search.best_text.stable_link]
        search.old_links = 1 + int(np.count_nonzero(numbers[: search.old_links]))
        self.bookmark = int(numbers[self.bookmark])
        self.compactions += 1
        search.link_limit = COMMIT_INTERVAL + 2 * search.lattice.count

    def _let_frames_go(self, committed: int | None) -> None:
        """Those of the labels that are committed, and those of the pauses between the others that are settled."""
        search = self.search
        frames = search.frames
        output = list_paths(search)
        labels = output.aligner.timed[: output.label_count]
        if committed is not None:
            self.reader.commit(labels[:committed])
            search.cursor -= drop_frames_before(frames, int(labels["start"][committed]))

        records = frames.frames[: frames.count]
        labels_begun = np.searchsorted(labels["start"] - _ROWS_AROUND_LABEL, records["stop"])
        labels_ended = np.searchsorted(labels["stop"] + _ROWS_AROUND_LABEL, records["start"], "right")
        is_settled = records["stop"] < frames.time - 2 * SETTLING_ROWS
        is_pause = is_settled & (labels_begun == labels_ended)
        if is_pause.any():
            search.cursor -= blank_out(frames, is_pause, search.tables.blank)
