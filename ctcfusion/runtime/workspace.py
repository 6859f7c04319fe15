"""A workspace runs the search for one utterance at a time, and owns the memory that the search works in.

Compiled code cannot allocate, or call Python. When it needs either, the kernel returns a status, `Workspace.do` sees
to the cause, and the kernel is called again.
"""

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from ctcfusion.jit import entry_point, preload
from ctcfusion.runtime.hypotheses import decoded_text
from ctcfusion.runtime.logits import (
    FLOAT32,
    LogitsValueError,
    converted_blocks,
    is_ready,
    layout_of,
    not_finite_error,
    transpose,
    widen_halves,
)
from ctcfusion.runtime.memo_store import MemoStore, PythonModels
from ctcfusion.runtime.nbest_reader import NBestReader, list_paths
from ctcfusion.search import state
from ctcfusion.search.frames import Frame, Frames, Token, blank_out, drop_frames_before
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.lattice import Lattice, Lead, Link, compact, mark_alive
from ctcfusion.search.limits import Limits
from ctcfusion.search.loop import COMMIT_INTERVAL, run
from ctcfusion.search.prefixes import SLOTS_PER_PREFIX, SMALLEST_TABLE
from ctcfusion.search.results.best_text import find_anchor
from ctcfusion.search.scan import new_rows
from ctcfusion.search.settling import SETTLING_ROWS
from ctcfusion.search.state import (
    CHECKPOINTS,
    Beam,
    BestText,
    Candidates,
    Checkpoint,
    Control,
    Doubt,
    KeyTable,
    Prefix,
    Queue,
    QueuedUtterance,
    Scratch,
    Search,
    Settling,
    Trail,
    WalkStep,
    WantedLabels,
    WordByte,
    live_prefixes,
)
from ctcfusion.search.trie import ROOT
from ctcfusion.search.unknown_words import LONGEST_SPELLED
from ctcfusion.text.hotwords import Respeller, continued

NO_QUEUE = Queue(utterances=QueuedUtterance.zeros(0))

_EMPTY_PREFIX = Prefix.zeros(1)
_MOST_HOTWORD_LABELS = 256  # in a frame. It does not grow, so it must be the same for streams and offline.
_WORD_BYTES = 3 * LONGEST_SPELLED + 2  # letters take up to three as a rule, and a space stands at either end
_LARGEST_KEPT = 1 << 24  # bytes; a search that has grown past this is not kept for the next utterance


class Sizes(NamedTuple):
    frames: int  # and tokens, links and bytes of text
    candidates: int
    memo_rows: int


USUAL_SIZES = Sizes(512, 128, 4096)  # the memo holds the answers of some dozens of utterances, within the cache
SMALL_SIZES = Sizes(64, 16, 64)  # for streams, of which there may be thousands


def new_search(tables: Tables, sizes: Sizes) -> Search:
    """Make a search without its memo, which a `MemoStore` gives it."""
    columns = tables.closing_label
    size = sizes.frames
    search = Search(
        tables=tables,
        rows=new_rows(columns),
        frames=Frames(frames=Frame.zeros(size), tokens=Token.zeros(size + columns)),
        lattice=Lattice(links=Link.zeros(size), leads=Lead.zeros(size), path=np.zeros(size, np.int32)),
        best_text=BestText(text=np.zeros(size, np.uint8)),
        queue=NO_QUEUE,
        trail=Trail(
            checkpoints=Checkpoint.zeros(CHECKPOINTS), prefixes=Prefix.zeros(0), doubts=Doubt.zeros(CHECKPOINTS)
        ),
        doubt=Doubt.zeros(1),
        control=Control(commit_interval=COMMIT_INTERVAL),
        limits=Limits(),
        beam=Beam(prefixes=Prefix.zeros(0)),
        candidates=Candidates(),
        key_table=KeyTable(epoch=1),
        settling=Settling(),
        wanted=WantedLabels(labels=np.zeros(_MOST_HOTWORD_LABELS, np.int32), walk=WalkStep.zeros(_MOST_HOTWORD_LABELS)),
        scratch=Scratch(label_p=np.zeros(len(tables.labels)), word=WordByte.zeros(_WORD_BYTES), empty=_EMPTY_PREFIX),
    )
    _reserve_candidates(search, sizes.candidates)
    return search


def grow(search: Search, full: int) -> None:
    """Double the arrays that a status names as full."""
    match full:
        case state.CANDIDATES_FULL:
            _reserve_candidates(search, 2 * len(search.candidates.prefixes))
        case state.TEXT_FULL:
            search.best_text.grow("text")
        case state.LINKS_FULL:
            for name in ("links", "leads", "path"):
                search.lattice.grow(name)
        case state.FRAMES_FULL:
            search.frames.grow("frames" if search.frames.count == len(search.frames.frames) else "tokens")


def _is_oversized(search: Search) -> bool:
    largest = search.beam.prefixes[:], search.lattice.links[:], search.frames.tokens[:]
    return sum(array.nbytes for array in largest) > _LARGEST_KEPT


def _reserve_candidates(search: Search, size: int) -> None:
    search.beam.reserve("prefixes", size)
    search.trail.reserve("prefixes", CHECKPOINTS * size)
    search.candidates.prefixes = Prefix.zeros(size)
    search.scratch.ranks = np.zeros(size)
    search.scratch.parents = np.zeros(size, np.int32)
    search.key_table.slots = np.zeros(max(SLOTS_PER_PREFIX * size, SMALLEST_TABLE), np.int64)


_SPARE = 1 << 11  # values of room after them, so that short chunks are appended without moving anything


class RecentRows:
    def __init__(self, search: Search) -> None:
        self._rows = search.rows
        self._trail = search.trail
        self._values = np.zeros(0, np.float32)
        self.size = 0  # in values

    def followed_by(self, chunk: np.ndarray) -> np.ndarray:
        """Append a chunk, and return the values to search next. The search is told that it starts at the chunk."""
        if self.size + len(chunk) > len(self._values):
            self.trim(room=len(chunk))
        start = self.size
        self.size += len(chunk)
        self._values[start : self.size] = chunk
        self._rows.block_start = start
        return self._values[: self.size]

    def trim(self, room: int = 0) -> None:
        """Drop the rows before the oldest checkpoint, and leave room for at least so many values."""
        count = min(self._trail.reach * self._rows.columns, self.size)
        kept = self._values[self.size - count : self.size]
        self._values = np.empty(count + max(room, _SPARE), np.float32)
        self._values[:count] = kept
        self.size = count


_NO_ROWS = np.zeros(0, np.float32)
_LONG_CHUNK = 1 << 14  # values, of which a stream should not keep a copy until its next chunk
_ROWS_AROUND_LABEL = 16  # of a long pause, which stay as they are


class DeadEndError(LogitsValueError):
    """No text that is allowed fits the frames."""


class Workspace:
    """One search and its memory, for one thread at a time.

    After any exception but a `DeadEndError`, it must not be used again.
    """

    def __init__(self, tables: Tables, python_models: PythonModels | None, sizes: Sizes) -> None:
        self._run = entry_point(run)
        # A longer input or another float type must not be what first sets the compiler off.
        preload(find_anchor, mark_alive, transpose, widen_halves)
        self.search = new_search(tables, sizes)
        self._control = self.search.control
        self.memo = MemoStore(self.search, python_models, sizes.memo_rows)
        self.reader = NBestReader(tables)
        self.bookmark = 0  # a link that keeps its meaning when the lattice is compacted, or else becomes 0
        self.compactions = 0  # each gives the other links new numbers
        self.respeller: Respeller | None = None
        self.is_oversized = False
        self.stop: threading.Event | None = None  # set from another thread, it ends a long search
        self._config: SearchConfig | None = None  # that of the search, unless the kernel has changed it
        self._may_go_back = False
        self._layout = 0, 0  # The same holds for this.
        self._recent = RecentRows(self.search)

    def begin(self, config: SearchConfig, detailed: bool, commit_interval: int = COMMIT_INTERVAL) -> None:
        """Start an utterance. This and the kernel's task BEGIN reset all that an earlier one has left.

        `detailed` keeps what the reader needs, and commits it every `commit_interval` frames or so.
        """
        if config is not self._config:
            self._configure(config)
        control = self._control
        control.tasks = state.BEGIN
        control.detailed = detailed
        control.commit_interval = commit_interval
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
                self.do(state.WRITE_TEXT)
                self.respeller = continued(self.respeller, self._heard_text(), config.hotwords.respeller)
            beam = search.beam.prefixes[: search.beam.size]
            beam["hot_state"] = np.where(beam["node"] == ROOT, config.hotwords.start, ROOT)
            beam["rank"] -= beam["credit"]
            beam["look_ahead"] -= beam["credit"]
            beam["credit"] = 0
        self._configure(config)
        search.control.tasks |= state.RECONFIGURE

    def _configure(self, config: SearchConfig) -> None:
        self.search.config = config
        self._config = config
        self._may_go_back = config.pruning.allowance < math.inf

    def expect(self, rows: np.ndarray) -> None:
        """Tell the scan how these rows are laid out."""
        if (layout := layout_of(rows)) != self._layout:
            self._layout = layout
            self.search.rows.columns, self.search.rows.stride = layout

    def search_whole(self, matrix: np.ndarray, tasks: int) -> None:
        """Search all the rows of an utterance, then do the tasks."""
        if is_ready(matrix):
            self.expect(matrix)
            self.do(tasks, matrix.ravel() if matrix.ndim == 2 else matrix.view(FLOAT32))
        else:
            self.feed(matrix)
            self.finish(tasks)

    def feed(self, chunk: np.ndarray, tasks: int = 0) -> None:
        """Search rows that more may follow. The tasks may write texts, and must not finish them."""
        self.expect(chunk)
        if not self._may_go_back and is_ready(chunk):
            self.do(tasks, chunk.ravel())
            return
        if chunk.size <= _LONG_CHUNK and is_ready(chunk):
            self.do(tasks, self._recent.followed_by(chunk.ravel()))
            return
        for values in converted_blocks(chunk):
            self.do(tasks, self._recent.followed_by(values))
        if chunk.size > _LONG_CHUNK:
            self._recent.trim()

    def finish(self, tasks: int) -> None:
        """End the word or the text, after `feed`."""
        self.do(tasks, self._recent.followed_by(_NO_ROWS))

    def do(self, tasks: int, values: np.ndarray = _NO_ROWS, kernel: Callable[..., int] | None = None) -> None:
        """Call a kernel, by default the search, until it is done."""
        search = self.search
        control = self._control
        control.tasks |= tasks
        kernel = kernel or self._run
        while outcome := kernel(search, values):
            self._see_to(outcome)
        control.tasks = 0

    @property
    def scale(self) -> float:
        """The search's `Doubt.scale`."""
        return self.search.doubt["scale"].item(0)

    def text(self) -> str:
        """Return the best text. The task WRITE_TEXT must have been done."""
        text = self._heard_text()
        return self.respeller.respell(text) if self.respeller else text

    def _heard_text(self) -> str:
        best_text = self.search.best_text
        return decoded_text(best_text.text[: best_text.size].tobytes())

    def best_texts(self, matrices: Sequence[np.ndarray], configs: Sequence[SearchConfig]) -> list[str]:
        """Search each matrix under each config, in one call of the kernel. Each matrix must be one that `is_ready`."""
        utterances = np.empty((len(matrices), len(configs)), QueuedUtterance.dtype)
        descriptions = [
            (matrix.ctypes.data, matrix.nbytes // FLOAT32.itemsize, *layout_of(matrix), 0) for matrix in matrices
        ]
        utterances[:] = np.array(descriptions, QueuedUtterance.dtype)[:, None]
        utterances["config"] = np.arange(len(configs))

        search = self.search
        self.begin(configs[0], detailed=False)
        search.queue = Queue(utterances=utterances.ravel(), configs=configs)
        self.do(state.WHOLE_UTTERANCE)
        search.queue = NO_QUEUE
        self._config = None
        self._layout = 0, 0

        texts = map(decoded_text, search.best_text.text[: search.best_text.size].tobytes().split(b"\0"))
        respellers = itertools.cycle([config.hotwords.respeller for config in configs])
        return [own.respell(text) if own else text for text, own in zip(texts, respellers, strict=False)]

    def _see_to(self, outcome: int) -> None:
        search = self.search
        if self.stop and self.stop.is_set():
            raise CancelledError
        match outcome:
            case state.PAUSED:
                pass
            case state.ASKING_PYTHON:
                self.memo.ask_python()
            case state.BAD_ROW:
                raise not_finite_error(search.frames.time)
            case state.DEAD_END:
                raise self._dead_end_error()
            case state.MEMO_FULL:
                self.memo.make_room()
            case state.TIME_TO_COMMIT:
                self._commit()
            case _:
                grow(search, outcome)
                self.is_oversized = _is_oversized(search)

    def _dead_end_error(self) -> ValueError:
        search = self.search
        config = search.config if search.queue is NO_QUEUE else search.queue.configs[0]
        if not config.pattern.source:
            return DeadEndError("No text of the lexicon fits")
        fewest = int(config.pattern.states["distance"][0])
        # A label and a blank each would always do.
        if search.control.tasks & state.FINISH_TEXT and search.frames.time < 2 * fewest:
            cause = f"{search.frames.time} frames are too few, since its shortest match has {fewest} labels"
        else:
            cause = "the lexicon, or a word that was ended in the stream, allows no match"
        return DeadEndError(f"{config.pattern.source.name} cannot match: {cause}")

    def _commit(self) -> None:
        """Let go of the part of the lattice, and the frames, that all prefixes have long agreed on."""
        search = self.search
        anchor, labels_before = find_anchor(search)
        if search.control.detailed and search.control.cursor <= search.control.frame_limit:
            anchor = 0  # alternatives are kept for some minutes, however fast dead links pile up
        elif search.control.detailed:
            self._let_frames_go(labels_before if anchor else None)
            search.control.frame_limit = search.control.commit_interval + 2 * search.control.cursor

        beams = live_prefixes(search)
        numbers = compact(search.lattice, np.concatenate([beam["link"] for beam in beams]), anchor)
        for beam in beams:
            beam["link"] = numbers[beam["link"]]
        search.best_text.stable_link = numbers[search.best_text.stable_link]
        search.settling.old_links = 1 + int(np.count_nonzero(numbers[: search.settling.old_links]))
        self.bookmark = int(numbers[self.bookmark])
        self.compactions += 1
        search.control.link_limit = COMMIT_INTERVAL + 2 * search.lattice.count

    def _let_frames_go(self, committed: int | None) -> None:
        """Drop the frames of the labels that are committed, and of the settled pauses between the others."""
        search = self.search
        frames = search.frames
        output = list_paths(search)
        labels = output.aligner.timed[: output.label_count]
        if committed is not None:
            self.reader.commit(labels[:committed])
            search.control.cursor -= drop_frames_before(frames, int(labels["start"][committed]))

        records = frames.frames[: frames.count]
        labels_begun = np.searchsorted(labels["start"] - _ROWS_AROUND_LABEL, records["stop"])
        labels_ended = np.searchsorted(labels["stop"] + _ROWS_AROUND_LABEL, records["start"], "right")
        is_settled = records["stop"] < frames.time - 2 * SETTLING_ROWS
        is_pause = is_settled & (labels_begun == labels_ended)
        if is_pause.any():
            search.control.cursor -= blank_out(frames, is_pause, search.tables.blank)
