"""Runs the search kernel for one utterance at a time, and owns the memory that it works in."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

import numpy as np

from ctcfusion.jit import preload
from ctcfusion.runtime import emissions
from ctcfusion.runtime.memo_store import MemoStore
from ctcfusion.runtime.nbest_reader import NBestReader
from ctcfusion.runtime.python_models import PythonModels
from ctcfusion.search import status
from ctcfusion.search.beam.lattice import Lattice, Lead, Link, compact, mark_alive
from ctcfusion.search.beam.prefixes import SMALLEST_TABLE
from ctcfusion.search.beam.state import (
    CHECKPOINTS,
    Checkpoint,
    Prefix,
    Queue,
    QueuedUtterance,
    Search,
    Trail,
    Transcript,
    WalkStep,
    live_prefixes,
)
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.loop import COMMIT_INTERVAL, run
from ctcfusion.search.results.best_text import find_anchor
from ctcfusion.search.scan.frames import Frame, Frames, Token
from ctcfusion.search.scan.rows import new_rows
from ctcfusion.search.trie import ROOT

_NO_ROWS = np.zeros(0, np.float32)
_NO_QUEUE = Queue(utterances=QueuedUtterance.zeros(0))
_EMPTY_PREFIX = Prefix.zeros(1)

# Arrays start small, and double when the kernel finds them full.
_USUAL_SIZES = 512, 4096  # and rows of the memo: the answers of some dozens of utterances, within the cache
_SMALL_SIZES = 64, 64
_MOST_HOTWORD_LABELS = 256  # in a frame. It does not grow, so it must be the same for streams and offline.
_NEVER = 1 << 62
_LARGEST_KEPT = 1 << 24  # bytes; a workspace that has grown past this is not kept for the next utterance


class DeadEndError(emissions.LogitsValueError):
    """No text that is allowed fits the frames."""


class Workspace:
    """Not for two threads at once. After an exception it must not be used again."""

    def __init__(self, tables: Tables, python_models: PythonModels | None, is_small: bool) -> None:
        # A longer input or another float type must not be what first sets the compiler off.
        preload(run, find_anchor, mark_alive, emissions.transpose, emissions.widen)
        columns = tables.closing_label
        size, memo_rows = _SMALL_SIZES if is_small else _USUAL_SIZES
        self.search = Search(
            tables=tables,
            rows=new_rows(columns),
            frames=Frames(frames=Frame.zeros(size), tokens=Token.zeros(size + columns)),
            lattice=Lattice(links=Link.zeros(size), leads=Lead.zeros(size), path=np.zeros(size, np.int32)),
            transcript=Transcript(text=np.zeros(size, np.uint8)),
            queue=_NO_QUEUE,
            trail=Trail(checkpoints=Checkpoint.zeros(CHECKPOINTS), prefixes=Prefix.zeros(0)),
            empty=_EMPTY_PREFIX,
            beam=Prefix.zeros(0),
            label_p=np.zeros(len(tables.labels)),
            walk=WalkStep.zeros(_MOST_HOTWORD_LABELS),
            wanted_labels=np.zeros(_MOST_HOTWORD_LABELS, np.int32),
            epoch=1,
        )
        self._set_candidates(size // 4)
        self.memo = MemoStore(self.search, python_models, memo_rows)
        self.reader = NBestReader()
        self.bookmark = 0  # a link that keeps its meaning when the lattice is compacted, or else becomes 0
        self.is_oversized = False
        self.stop: threading.Event | None = None  # set from another thread, it ends a long search
        self._config: SearchConfig | None = None
        self._recent_values = _NO_ROWS  # of the rows that the search may go back to

    def begin(self, config: SearchConfig, detailed: bool, commit_interval: int = COMMIT_INTERVAL) -> None:
        """`detailed` keeps what the reader needs, and commits it every `commit_interval` frames or so."""
        search = self.search
        if config is not self._config:
            search.config = self._config = config
        search.tasks = status.BEGIN
        search.detailed = detailed
        self._recent_values = _NO_ROWS
        search.commit_interval = commit_interval
        if detailed:
            self.reader.clear()
            self.bookmark = 0
        if self.memo.python_models:
            self.memo.restart(config.python_start)

    def switch(self, config: SearchConfig) -> None:
        """Go on under another config. Hotwords under way are given up."""
        search = self.search
        if config.pattern is not search.config.pattern:
            raise ValueError("The pattern of a stream cannot be changed")
        if config.hotwords is not search.config.hotwords:
            beam = search.beam[: search.size]
            beam["hot_state"] = np.where(beam["node"] == ROOT, config.hotwords.start, ROOT)
            for name in ("rank", "look_ahead", "credit"):
                beam[name] -= beam["credit"]
        search.config = self._config = config
        search.tasks |= status.RECONFIGURE

    def feed(self, matrix: np.ndarray | None, tasks: int = 0) -> None:
        """Search the rows of a matrix, if there is one, then do the tasks."""
        if matrix is not None:
            self.search.rows.columns = matrix.shape[1]
        if matrix is not None and emissions.is_ready(matrix):
            self._feed_values(matrix.ravel(), tasks)
            return
        for values in () if matrix is None else emissions.converted_blocks(matrix):
            self._feed_values(values, 0)
        self._feed_values(_NO_ROWS, tasks)

    def _feed_values(self, values: np.ndarray, tasks: int) -> None:
        """The search may go back past their start, so the rows since its oldest checkpoint are put before them."""
        search = self.search
        if len(self._recent_values):
            search.rows.block_start = len(self._recent_values)
            values = np.concatenate((self._recent_values, values))
        self.do(tasks, values)
        if not tasks & status.FINISH_TEXT:
            self._recent_values = values[len(values) - search.trail.reach * search.rows.columns :].copy()

    def do(self, tasks: int, values: np.ndarray = _NO_ROWS, kernel: Callable[..., int] = run) -> None:
        """Call a kernel until it is done."""
        search = self.search
        search.tasks |= tasks
        while outcome := kernel(search, values):
            self._see_to(outcome)
        search.tasks = 0

    def _written(self) -> str:
        transcript = self.search.transcript
        return transcript.text[: transcript.size].tobytes().decode("utf-8", "replace")

    def text(self, config: SearchConfig) -> str:
        """The best text, after WRITE_TEXT."""
        return _printed(self._written(), config)

    def best_texts(self, matrices: Sequence[np.ndarray], configs: Sequence[SearchConfig]) -> list[str]:
        """Each matrix under each config, in one call of the kernel. The matrices must be `emissions.is_ready`."""
        places = range(len(configs))
        rows = [(matrix.ctypes.data, matrix.size, matrix.shape[1], place) for matrix in matrices for place in places]
        self.begin(configs[0], detailed=False)
        self.search.queue = Queue(utterances=np.array(rows, QueuedUtterance.dtype), configs=configs)
        self.do(status.WHOLE_UTTERANCE)
        self.search.queue = _NO_QUEUE
        self._config = None  # the kernel has changed it
        return list(map(_printed, self._written().split("\0"), itertools.cycle(configs)))

    def score_labels(self, config: SearchConfig, labels: np.ndarray) -> tuple[float, float, float, int]:
        """Search `TimedLabel`s as if each were certain. Returns the best prefix's parts and its row of the memo.

        On a DeadEndError, the `stop` of the frame at the cursor is the number of labels taken and refused.
        """
        self.begin(config, detailed=True, commit_interval=_NEVER)
        self.do(0)
        frames, count = self.search.frames, 2 * len(labels)
        frames.reserve("frames", count + 2)
        frames.reserve("tokens", count + 2)
        records, tokens = frames.frames[:count], frames.tokens[:count]
        tokens[:] = self.search.tables.blank, 0.0, 1.0
        tokens["label"][::2] = labels["label"]
        records[:] = 0
        records["first_token"] = np.arange(count)
        records["end_token"] = records["first_token"] + 1
        records["stop"] = records["first_token"] // 2 + 1
        records["required_entry"][::2] = labels["entry"]
        if len(ends := np.flatnonzero(records["required_entry"] > 0)):  # the last word may end at a later separator
            records["required_entry"][ends[-1] :] = -records["required_entry"][ends[-1]]
        frames.count = frames.token_count = count
        frames.time = len(labels)
        self.do(status.FINISH)
        beam = self.search.beam[: self.search.size]
        return beam[["lm_part", "word_part", "hotword_part", "lm_state"]][beam["rank"].argmax()].item()

    def _see_to(self, outcome: int) -> None:
        search = self.search
        if self.stop and self.stop.is_set():
            raise CancelledError
        match outcome:
            case status.ASKING_PYTHON:
                self.memo.ask_python()
                return
            case status.BAD_ROW:
                raise emissions.not_finite_error(search.frames.time)
            case status.DEAD_END:
                raise self._dead_end_error()
            case status.MEMO_FULL:
                self.memo.make_room()
            case status.TIME_TO_COMMIT:
                self._commit()
            case status.CANDIDATES_FULL:
                self._set_candidates(2 * len(search.candidates))
            case status.TEXT_FULL:
                search.transcript.grow("text")
            case status.LINKS_FULL:
                for name in ("links", "leads", "path"):
                    search.lattice.grow(name)
            case status.FRAMES_FULL:
                search.frames.grow("frames" if search.frames.count == len(search.frames.frames) else "tokens")
        largest = search.beam[:], search.lattice.links[:], search.frames.tokens[:]
        self.is_oversized = sum(array.nbytes for array in largest) > _LARGEST_KEPT

    def _dead_end_error(self) -> ValueError:
        search = self.search
        config = search.queue.configs[0] if len(search.queue.utterances[:]) else search.config
        if not config.pattern.source:
            return DeadEndError("No text of the lexicon fits")
        fewest = int(config.pattern.states["distance"][0])
        cause = f"{search.frames.time} frames are too few, since its shortest match has {fewest} labels"
        if search.frames.time >= 2 * fewest or not search.tasks & status.FINISH_TEXT:
            cause = "the lexicon, or a word that was ended in the stream, allows no match"
        return DeadEndError(f"{config.pattern.source.name} cannot match: {cause}")

    def _set_candidates(self, size: int) -> None:
        search = self.search
        search.reserve("beam", size)
        search.trail.reserve("prefixes", CHECKPOINTS * size)
        search.candidates = Prefix.zeros(size)
        search.ranks = np.zeros(size)
        search.parents = np.zeros(size, np.int32)
        search.slots = np.zeros(max(4 * size, SMALLEST_TABLE), np.int64)

    def _commit(self) -> None:
        """Let go of the part of the lattice, and the frames, that all prefixes have long agreed on."""
        search, lattice = self.search, self.search.lattice
        anchor, labels_before = find_anchor(search)
        if search.detailed and search.cursor <= search.frame_limit:
            anchor = 0  # alternatives are kept for some minutes, however fast dead links pile up
        elif search.detailed:
            if anchor:
                self._drop_frames_before(self.reader.commit(search, labels_before))
            search.frame_limit = search.commit_interval + 2 * search.cursor
        beams = live_prefixes(search)
        roots = np.concatenate([beam["link"] for beam in beams])
        numbers, lattice.count = compact(lattice.links[: lattice.count], roots, anchor, lattice.leads)
        for beam in beams:
            beam["link"] = numbers[beam["link"]]
        search.transcript.stable_link = numbers[search.transcript.stable_link]
        self.bookmark = int(numbers[self.bookmark])
        search.link_limit = COMMIT_INTERVAL + 2 * lattice.count

    def _drop_frames_before(self, time: int) -> None:
        frames = self.search.frames
        records = frames.frames[: frames.count]
        dropped = int(records["start"].searchsorted(time))
        first_token = int(records["first_token"][dropped])
        frames.count -= dropped
        frames.token_count -= first_token
        frames.frames[: frames.count] = records[dropped:]
        frames.tokens[: frames.token_count] = frames.tokens[first_token:][: frames.token_count]
        for name in ("first_token", "end_token"):
            records[name] -= first_token
        self.search.cursor -= dropped


def _printed(text: str, config: SearchConfig) -> str:
    respeller = config.hotwords.respeller
    return respeller.respell(text.strip(" ")) if respeller else text.strip(" ")
