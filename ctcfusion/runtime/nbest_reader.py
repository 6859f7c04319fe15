"""Runs the n-best kernel and hands its output to Python, joined to the words that have been settled."""

from typing import NamedTuple

import numpy as np

from ctcfusion.jit import preload
from ctcfusion.search.beam.state import Search
from ctcfusion.search.inputs import Tables
from ctcfusion.search.results import nbest
from ctcfusion.search.results.nbest import Detour, Lister, Meeting, Result
from ctcfusion.search.results.timed_words import TimedWord, Wording, write_words
from ctcfusion.search.results.viterbi import Aligner, Arc, Cell, TimedLabel, Visit
from ctcfusion.search.scan.frames import Token

_NO_LABELS = TimedLabel.zeros(0)


WordFrames = tuple[str, tuple[int, int]]
Scores = tuple[float, float, float, float, int]
"""The total, the parts of the models, the word bonus and the hotwords, and the row of the last state."""


class Passage(NamedTuple):
    """Whole words. Those that are settled are read once, and shared by all hypotheses."""

    text: str
    text_frames: list[WordFrames]
    confidences: list[float]
    labels: tuple[np.ndarray, ...]  # runs of TimedLabel

    def followed_by(self, other: "Passage") -> "Passage":
        if not self.labels:
            return other
        frames, confidences = self.text_frames + other.text_frames, self.confidences + other.confidences
        return Passage(f"{self.text} {other.text}".strip(" "), frames, confidences, self.labels + other.labels)


_NOTHING = Passage("", [], [], ())


def new_aligner(tables: Tables, arcs: np.ndarray) -> Aligner:
    aligner = Aligner(blank=tables.blank, label_tokens=Token.zeros(len(tables.labels)))
    aligner.label_tokens["logp"][:] = -np.inf
    aligner.arcs, aligner.cell_of = arcs, np.zeros(len(arcs), np.int32)
    aligner.cells, aligner.next_cells = Cell.zeros(len(arcs)), Cell.zeros(len(arcs))
    aligner.visits, aligner.timed = Visit.zeros(4 * len(arcs)), TimedLabel.zeros(1024)
    return aligner


def _new_wording() -> Wording:
    return Wording(text=np.zeros(2048, np.uint8), words=TimedWord.zeros(512))


def read_words(tables: Tables, labels: np.ndarray) -> tuple[str, np.ndarray]:
    """The text of timed labels, and its `TimedWord`s."""
    wording = _new_wording()
    while not write_words(wording, tables, labels):
        wording.grow("text")
        wording.grow("words")
    return _decoded(wording.text[: wording.text_size].tobytes()), wording.words[: wording.word_count]


def to_passage(text: str, words: np.ndarray, labels: np.ndarray) -> Passage:
    frames = list(zip(text.split(" "), _spans(words), strict=False))
    return Passage(text, frames, words["confidence"].tolist(), (labels,))


def _decoded(text: bytes) -> str:
    return text.decode("utf-8", "replace").strip(" ")


def _spans(words: np.ndarray) -> list[tuple[int, int]]:
    return list(zip(words["start"].tolist(), words["stop"].tolist(), strict=True))


class Reader:
    def __init__(self) -> None:
        self.lister = Lister(path=np.zeros(0, np.int32), heap=np.zeros(0, np.int32))
        self.clear()

    def clear(self) -> None:
        self._read, self._open_word = _NOTHING, _NO_LABELS
        self._unread: list[np.ndarray] = []

    def settle(self, s: Search, count: int) -> int:
        """Keep the first `count` labels of the best path for good. Returns the time of the one after."""
        labels = self._list(s, 1, False, _NO_LABELS).aligner.timed
        self._unread.append(labels[:count].copy())
        return int(labels["start"][count])

    def list_best(self, s: Search, wanted: int, takes_detours: bool) -> list[tuple[Passage, Scores]]:
        if self._unread:
            self._read_settled(s.tables)
        n = self._list(s, wanted, takes_detours, self._open_word)
        all_text, words = n.wording.text[: n.wording.text_size].tobytes(), n.wording.words[: n.wording.word_count]
        spans, confidences = _spans(words), words["confidence"].tolist()
        # Copying a structured array goes field by field; going through bytes is many times faster.
        labels = np.frombuffer(n.aligner.timed[: n.label_count].tobytes(), TimedLabel.dtype)
        found, text_at, word_at, label_at = [], 0, 0, 0
        for row in n.results[: n.count].tolist():
            scores, (text_end, word_end, label_end) = row[:5], row[5:8]
            text = _decoded(all_text[text_at:text_end])
            frames = list(zip(text.split(" "), spans[word_at:word_end], strict=False))
            own = Passage(text, frames, confidences[word_at:word_end], (labels[label_at:label_end],))
            found.append((self._read.followed_by(own), scores))
            text_at, word_at, label_at = text_end, word_end, label_end
        return found

    def _read_settled(self, tables: Tables) -> None:
        """The last settled word may go on, so its labels are left to each path."""
        labels, self._unread = np.concatenate([self._open_word, *self._unread]), []
        text, words = read_words(tables, labels)
        count = max(len(words) - 1, 0)
        while count and words["stop"][count - 1] > words["start"][count]:  # one label is in both
            count -= 1
        cut = words["first_label"][count] if count else 0
        whole = to_passage(" ".join(text.split(" ")[:count]), words[:count], labels[:cut])
        self._read, self._open_word = self._read.followed_by(whole), labels[cut:]

    def _list(self, s: Search, wanted: int, takes_detours: bool, opening: np.ndarray) -> Lister:
        n = self.lister
        if len(n.path) < len(s.links):
            self.lister = n = self._new_lister(s)
        if len(n.heap) < len(s.beam):
            n.detours, n.heap = Detour.zeros(2 * len(s.beam)), np.zeros(2 * len(s.beam), np.int32)
        if opening is not n.opening:
            n.opening = opening
        n.wanted, n.takes_detours, status = wanted, takes_detours, nbest.LISTED
        while status := nbest.list_best(n, s, status == nbest.PAUSED):
            if status == nbest.DETOURS_FULL:
                n.grow("detours")
                n.grow("heap")
            elif status == nbest.VISITS_FULL:
                n.aligner.grow("visits")
            elif status == nbest.OUTPUT_FULL:
                for owner, name in ((n, "results"), (n.aligner, "timed"), (n.wording, "text"), (n.wording, "words")):
                    owner.grow(name)
        return n

    @staticmethod
    def _new_lister(s: Search) -> Lister:
        preload(nbest.list_best, write_words)
        longest = len(s.links)
        n = Lister(aligner=new_aligner(s.tables, Arc.zeros(2 * longest + 2)), wording=_new_wording())
        n.path, n.rival_path = np.zeros((2, longest), np.int32)
        n.results, n.meetings, n.opening = Result.zeros(32), Meeting.zeros(longest), _NO_LABELS
        n.finalists, n.heap = np.zeros(nbest.FINALISTS, np.int32), np.zeros(0, np.int32)
        return n
