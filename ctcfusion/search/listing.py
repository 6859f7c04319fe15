"""Runs the n-best kernel and hands its output to Python, joined to the words that have been settled."""

from typing import NamedTuple

import numpy as np

from ctcfusion.jit import preload
from ctcfusion.search import nbest
from ctcfusion.search.alignment import Aligner, Arc, Cell, TimedLabel, Visit
from ctcfusion.search.frames import Token
from ctcfusion.search.nbest import Detour, Lister, Meeting, Result
from ctcfusion.search.state import Search
from ctcfusion.search.tables import Tables
from ctcfusion.search.wording import TimedWord, Wording, write_words

_NO_LABELS = TimedLabel.zeros(0)


class Passage(NamedTuple):
    text: str
    words: np.ndarray  # of TimedWord
    labels: np.ndarray  # of TimedLabel


class Listing(NamedTuple):
    """Each result is `opening`, then its own stretch of `text`, `words` and `labels`."""

    opening: Passage | None
    results: np.ndarray
    text: bytes
    words: np.ndarray
    labels: np.ndarray


def new_aligner(tables: Tables, arcs: np.ndarray) -> Aligner:
    aligner = Aligner(blank=tables.blank, label_tokens=Token.zeros(len(tables.labels)))
    aligner.label_tokens["logp"][:] = -np.inf
    aligner.arcs, aligner.cell_of = arcs, np.zeros(len(arcs), np.int32)
    aligner.cells, aligner.next_cells = Cell.zeros(len(arcs)), Cell.zeros(len(arcs))
    aligner.visits, aligner.timed = Visit.zeros(4 * len(arcs)), TimedLabel.zeros(1024)
    return aligner


def _new_wording() -> Wording:
    return Wording(text=np.zeros(2048, np.uint8), words=TimedWord.zeros(512))


def read_passage(tables: Tables, labels: np.ndarray) -> Passage:
    wording = _new_wording()
    while not write_words(wording, tables, labels):
        wording.grow("text")
        wording.grow("words")
    text = str(wording.text[: wording.text_size], "utf-8", "replace").strip(" ")
    return Passage(text, wording.words[: wording.word_count], labels)


class Reader:
    def __init__(self) -> None:
        self.settled: list[np.ndarray] = []
        self._lister = Lister(path=np.zeros(0, np.int32), heap=np.zeros(0, np.int32))

    def settle(self, s: Search, count: int) -> int:
        """Keep the first `count` labels of the best path for good. Returns the time of the one after."""
        labels = self._list(s, 1, False, _NO_LABELS).aligner.timed
        self.settled.append(labels[:count].copy())
        return int(labels["start"][count])

    def list_best(self, s: Search, wanted: int, takes_detours: bool) -> Listing:
        opening, open_word = self._whole_settled_words(s.tables) if self.settled else (None, _NO_LABELS)
        n = self._list(s, wanted, takes_detours, open_word)
        w = n.wording
        text, labels = w.text[: w.text_size].tobytes(), n.aligner.timed[: n.label_count]
        # Copying a structured array goes field by field; going through bytes is many times faster.
        own_labels = np.frombuffer(labels.tobytes(), labels.dtype)
        return Listing(opening, n.results[: n.count], text, w.words[: w.word_count], own_labels)

    def _whole_settled_words(self, tables: Tables) -> tuple[Passage, np.ndarray]:
        """The last settled word may go on, so its labels are left to each path."""
        self.settled = [np.concatenate(self.settled)]
        text, words, labels = read_passage(tables, self.settled[0])
        count = max(len(words) - 1, 0)
        while count and words["stop"][count - 1] > words["start"][count]:  # one label is in both
            count -= 1
        cut = words["first_label"][count] if count else 0
        return Passage(" ".join(text.split(" ")[:count]), words[:count], labels[:cut]), labels[cut:]

    def _list(self, s: Search, wanted: int, takes_detours: bool, opening: np.ndarray) -> Lister:
        n = self._lister
        if len(n.path) < len(s.links):
            self._lister = n = self._new_lister(s)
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
