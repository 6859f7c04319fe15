"""Runs the n-best kernel and hands its output to Python, joined to the words that have been committed."""

import threading
from typing import NamedTuple

import numpy as np

from ctcfusion.jit import Struct, preload
from ctcfusion.search.beam.state import Search
from ctcfusion.search.inputs import Tables
from ctcfusion.search.results import nbest
from ctcfusion.search.results.confidence import TimedWord
from ctcfusion.search.results.nbest import Ends, NBest
from ctcfusion.search.results.paths import FINALISTS, Detour, Fork, Paths, PathScores
from ctcfusion.search.results.timed_words import TimedText, write_words
from ctcfusion.search.results.viterbi import Aligner, Arc, Cell, TimedLabel, Visit
from ctcfusion.search.scan.frames import Token

Scores = tuple[float, float, float, float, int]
"""The fields of `PathScores`."""

NO_LABELS = TimedLabel.zeros(0)
_FIRST_SIZE = 1024  # of the output's arrays, which double when full
_MOST_GROWTH = 16
_SPARE = 1.1
_LARGEST_KEPT = 1 << 16  # links, or labels of output

# The kernel's memory is needed only during a call, so all the searches of a thread share it.
_of_thread = threading.local()


SPAN = np.dtype([("start", np.int32), ("stop", np.int32), ("confidence", np.float64)])
"""What a result keeps of a `TimedWord`."""


class WordRun(NamedTuple):
    """Whole words in a row. Those that are committed are read once, and shared by all hypotheses."""

    text: str
    spans: np.ndarray  # one for each word
    labels: tuple[np.ndarray, ...]  # runs of TimedLabel

    @classmethod
    def from_words(cls, text: str, words: np.ndarray, labels: np.ndarray) -> "WordRun":
        return cls(text, _spans(words), (labels,))

    def followed_by(self, other: "WordRun") -> "WordRun":
        if not self.labels:
            return other
        spans = np.frombuffer(self.spans.tobytes() + other.spans.tobytes(), SPAN)
        return WordRun(f"{self.text} {other.text}".strip(" "), spans, self.labels + other.labels)


_NO_WORDS = WordRun("", np.zeros(0, SPAN), ())


class NBestReader:
    """Reads the results of one search."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._committed = _NO_WORDS
        self._open_word = NO_LABELS  # the last committed word may go on, so its labels are left to each path
        self._unread: list[np.ndarray] = []

    def commit(self, search: Search, count: int) -> int:
        """Keep the first `count` labels of the best path for good. Returns the time of the one after."""
        labels = list_paths(search, 1, False, NO_LABELS).aligner.timed
        self._unread.append(labels[:count].copy())
        return int(labels["start"][count])

    def committed(self, tables: Tables) -> tuple[WordRun, np.ndarray]:
        """The whole words that have left the lattice, and the labels after them that have too."""
        if self._unread:
            self._read_committed(tables)
        return self._committed, self._open_word

    def list_best(self, search: Search, wanted: int, takes_detours: bool) -> list[tuple[WordRun, Scores]]:
        output = list_paths(search, wanted, takes_detours, self.committed(search.tables)[1])
        all_text = output.timed_text.text[: output.timed_text.size].tobytes()
        spans = _spans(output.timed_text.words[: output.timed_text.word_count])
        labels = output.aligner.timed[: output.label_count]
        if output is getattr(_of_thread, "output", None):  # which the next call writes over
            labels = np.frombuffer(labels.tobytes(), TimedLabel.dtype)  # many times faster than a copy by fields
        found = []
        text_at = word_at = label_at = 0
        rows = zip(output.scores[: output.count].tolist(), output.ends[: output.count].tolist(), strict=True)
        for scores, (text_end, word_end, label_end) in rows:
            own = WordRun(
                decoded_text(all_text[text_at:text_end]), spans[word_at:word_end], (labels[label_at:label_end],)
            )
            found.append((self._committed.followed_by(own), scores))
            text_at, word_at, label_at = text_end, word_end, label_end
        return found

    def _read_committed(self, tables: Tables) -> None:
        labels = np.concatenate([self._open_word, *self._unread])
        text, words = read_words(tables, labels)
        count, cut = whole_words(words)
        whole = WordRun.from_words(" ".join(text.split(" ")[:count]), words[:count], labels[:cut])
        self._committed = self._committed.followed_by(whole)
        self._open_word = labels[cut:]
        self._unread = []


def whole_words(words: np.ndarray) -> tuple[int, int]:
    """How many of these `TimedWord`s have surely ended, and how many labels those have."""
    count = max(len(words) - 1, 0)
    while count and words["stop"][count - 1] > words["start"][count]:  # one label is in both
        count -= 1
    return count, int(words["first_label"][count]) if count else 0


def read_words(tables: Tables, labels: np.ndarray) -> tuple[str, np.ndarray]:
    """The text of timed labels, and its `TimedWord`s."""
    output = _new_timed_text()
    while not write_words(output, tables, labels):
        output.grow("text")
        output.grow("words")
    return decoded_text(output.text[: output.size].tobytes()), output.words[: output.word_count]


def new_aligner(tables: Tables, arcs: np.ndarray) -> Aligner:
    label_tokens = Token.zeros(len(tables.labels))
    label_tokens["logp"] = -np.inf
    return Aligner(
        blank=tables.blank,
        label_tokens=label_tokens,
        arcs=arcs,
        cell_of=np.zeros(len(arcs), np.int32),
        cells=Cell.zeros(len(arcs)),
        next_cells=Cell.zeros(len(arcs)),
        visits=Visit.zeros(4 * len(arcs)),
        timed=TimedLabel.zeros(_FIRST_SIZE),
    )


def decoded_text(text: bytes) -> str:
    return text.decode("utf-8", "replace").strip(" ")


def _spans(words: np.ndarray) -> np.ndarray:
    spans = np.empty(len(words), SPAN)
    for name in ("start", "stop", "confidence"):
        spans[name] = words[name]
    return spans


def _new_timed_text() -> TimedText:
    return TimedText(text=np.zeros(_FIRST_SIZE, np.uint8), words=TimedWord.zeros(_FIRST_SIZE // 4))


def _new_nbest(search: Search) -> NBest:
    preload(nbest.list_best, write_words)
    longest, detours = max(len(search.lattice.links), _FIRST_SIZE), 2 * len(search.beam)
    paths = Paths(
        detours=Detour.zeros(detours),
        heap=np.zeros(detours, np.int32),
        finalists=np.zeros(FINALISTS, np.int32),
        links=np.zeros(longest, np.int32),
        forks=Fork.zeros(longest),
    )
    return NBest(
        opening=NO_LABELS,
        paths=paths,
        aligner=new_aligner(search.tables, Arc.zeros(2 * longest + 2)),
        timed_text=_new_timed_text(),
        scores=PathScores.zeros(32),
        ends=Ends.zeros(32),
        seen=np.zeros(64, np.uint64),
    )


def _fits(output: NBest, search: Search) -> bool:
    return (
        len(output.paths.links) >= search.lattice.count
        and len(output.paths.heap) >= search.size
        and len(output.aligner.label_tokens) >= len(search.tables.labels)
    )


def list_paths(
    search: Search, wanted: int, takes_detours: bool, opening: np.ndarray, first_link: int = 0, first_frame: int = 0
) -> NBest:
    """The kernel's output. It holds until this thread's next call."""
    output = vars(_of_thread).pop("output", None)  # an exception leaves it half used, so it is put back only after
    if output is None or not _fits(output, search):
        output = _new_nbest(search)
    if opening is not output.opening:
        output.opening = opening
    output.aligner.blank = search.tables.blank
    output.paths.first_link = first_link
    output.first_frame = first_frame
    output.wanted = wanted
    output.takes_detours = takes_detours
    outcome = nbest.LISTED
    while outcome := nbest.list_best(output, search, outcome == nbest.PAUSED):
        _make_room(output, outcome)
    if max(len(output.paths.links), len(output.aligner.timed)) <= _LARGEST_KEPT:
        _of_thread.output = output
    return output


def _make_room(output: NBest, outcome: int) -> None:
    if outcome == nbest.DETOURS_FULL:
        output.paths.grow("detours")
        output.paths.grow("heap")
    elif outcome == nbest.VISITS_FULL:
        output.aligner.grow("visits")
    elif outcome == nbest.OUTPUT_FULL:
        # The listing starts again, so room is made for as many texts as may come, judging by those that fitted.
        texts = min(output.wanted, _MOST_GROWTH * max(output.count, 1))
        factor = max(_SPARE * texts / output.count, 1) if output.count else 0
        if output.count == len(output.scores):
            for name in ("scores", "ends", "seen"):
                _enlarge(output, name, _MOST_GROWTH * len(getattr(output, name)))
        text = output.timed_text
        for owner, name, used in (
            (output.aligner, "timed", output.label_count),
            (text, "text", text.size),
            (text, "words", text.word_count),
        ):
            size = len(getattr(owner, name))
            _enlarge(owner, name, max(int(factor * used), 2 * size))


def _enlarge(owner: Struct, name: str, size: int) -> None:
    """Without its content. Pages that are never written take no memory."""
    setattr(owner, name, np.zeros(size, getattr(owner, name).dtype))
