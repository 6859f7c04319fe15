"""Reading the best texts of a search: the words that have been committed, and then a path of the lattice.

The n-best kernel runs in memory that grows to fit. All the searches of one thread share that memory.
"""

import threading

import numpy as np

from ctcfusion.hypothesis import KEPT_LABEL, WORD_SPAN
from ctcfusion.jit import Struct, preload
from ctcfusion.runtime.hypotheses import (
    NO_WORDS,
    Scores,
    WordRun,
    decoded_text,
    joined,
    new_timed_text,
    read_words,
    whole_words,
    with_fields_of,
)
from ctcfusion.search.inputs import Tables
from ctcfusion.search.results import nbest
from ctcfusion.search.results.aligner import Arc, TimedLabel, new_aligner
from ctcfusion.search.results.confidence import write_words
from ctcfusion.search.results.nbest import Ends, NBest
from ctcfusion.search.results.paths import FINALISTS, Detour, Fork, Paths, PathScores
from ctcfusion.search.state import Search

NO_LABELS = TimedLabel.zeros(0)


class NBestReader:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.clear()

    def clear(self) -> None:
        self._runs: list[WordRun] = []
        self._open_word = NO_LABELS  # the last committed word may go on, so its labels are left to each path
        self._unread: list[np.ndarray] = []

    def commit(self, labels: np.ndarray) -> None:
        """Keep these `TimedLabel`s, with which the best path starts, for good."""
        self._unread.append(labels.copy())
        if sum(map(len, self._unread)) > len(self._open_word):  # a word that never ends is not read again each time
            self._read_words()

    def committed(self) -> tuple[WordRun, np.ndarray]:
        """Give the whole words that have left the lattice, and the labels after them that have left it too."""
        if self._unread:
            self._read_words()
        if len(self._runs) > 1:
            self._runs = [joined(self._runs)]
        return self._runs[0] if self._runs else NO_WORDS, self._open_word

    def list_best(self, search: Search, wanted: int, takes_detours: bool) -> list[tuple[WordRun, Scores]]:
        committed, opening = self.committed()
        output = list_paths(search, wanted, takes_detours, opening)
        text = output.timed_text.text[: output.timed_text.size].tobytes()
        spans = with_fields_of(WORD_SPAN, output.timed_text.words[: output.timed_text.word_count])
        labels = labels_to_keep(output)

        runs = []
        text_at = 0
        word_at = 0
        label_at = 0
        for text_end, word_end, label_end in output.ends[: output.count].tolist():
            own = WordRun(decoded_text(text[text_at:text_end]), spans[word_at:word_end], (labels[label_at:label_end],))
            runs.append(own if committed is NO_WORDS else joined([committed, own]))
            text_at = text_end
            word_at = word_end
            label_at = label_end
        return list(zip(runs, output.scores[: output.count].tolist(), strict=True))

    def _read_words(self) -> None:
        labels = np.concatenate([self._open_word, *self._unread])
        text, words = read_words(self._tables, labels)
        word_count, label_count = whole_words(words)
        whole_text = " ".join(text.split(" ")[:word_count])
        spans = with_fields_of(WORD_SPAN, words[:word_count])
        self._runs.append(WordRun(whole_text, spans, (with_fields_of(KEPT_LABEL, labels[:label_count]),)))
        self._open_word = labels[label_count:].copy()
        self._unread = []


# --- The kernel and its memory.

# Sizes at the start, which hold ten texts of an ordinary utterance
_FIRST_LABELS = 1024
_FIRST_TEXTS = 32
_MOST_GROWTH = 16  # of the output at one time, in case far fewer texts are found than are wanted
_SPARE = 1.1  # later texts may be longer
_LARGEST_KEPT = 1 << 16  # links or labels of output, each with a few visits

_of_thread = threading.local()


def list_paths(
    search: Search,
    wanted: int = 1,
    takes_detours: bool = False,
    opening: np.ndarray = NO_LABELS,
    first_link: int = 0,
    first_frame: int = 0,
) -> NBest:
    """List the best paths.

    The output holds until this thread's next call. `NBest` and `Paths` explain the arguments.
    """
    output = vars(_of_thread).pop("output", None)  # an exception leaves it half used, so it is put back only after
    if output is None or not _fits(output, search):
        output = _new_output(search)
    if opening is not output.opening:
        output.opening = opening
    output.aligner.blank = search.tables.blank
    output.paths.first_link = first_link
    output.first_frame = first_frame
    output.wanted = wanted
    output.takes_detours = takes_detours

    outcome = nbest.LISTED
    while outcome := nbest.list_best(output, search, outcome in nbest.RESUMABLE):
        _make_room(output, outcome)
    if max(len(output.paths.links), len(output.aligner.timed), len(output.aligner.visits) // 4) <= _LARGEST_KEPT:
        _of_thread.output = output
    return output


def labels_to_keep(output: NBest) -> np.ndarray:
    """Return the labels of all the output's texts, in a place where the next call cannot write over them."""
    labels = output.aligner.timed[: output.label_count]
    if output is not getattr(_of_thread, "output", None):
        return labels
    return np.frombuffer(labels.tobytes(), TimedLabel.dtype)  # many times faster than a copy by fields


def _fits(output: NBest, search: Search) -> bool:
    return (
        len(output.paths.links) >= search.lattice.count
        and len(output.paths.heap) >= search.beam.size
        and len(output.aligner.label_tokens) >= len(search.tables.labels)
    )


def _new_output(search: Search) -> NBest:
    preload(nbest.list_best, write_words)
    longest = max(1 << search.lattice.count.bit_length(), _FIRST_LABELS)
    detours = len(search.beam.prefixes) + 2 * longest
    paths = Paths(
        detours=Detour.zeros(detours),
        heap=np.zeros(detours, np.int32),
        finalists=np.zeros(FINALISTS, np.int32),
        links=np.zeros(longest, np.int32),
        forks=Fork.zeros(longest),
    )
    arcs = Arc.zeros(2 * (longest + 1))
    aligner = new_aligner(len(search.tables.labels), search.tables.blank, arcs)
    aligner.timed = TimedLabel.zeros(_FIRST_LABELS)
    return NBest(
        opening=NO_LABELS,
        paths=paths,
        aligner=aligner,
        timed_text=new_timed_text(),
        scores=PathScores.zeros(_FIRST_TEXTS),
        ends=Ends.zeros(_FIRST_TEXTS),
        seen=np.zeros(2 * _FIRST_TEXTS, np.uint64),
    )


def _make_room(output: NBest, outcome: int) -> None:
    match outcome:
        case nbest.DETOURS_FULL:
            output.paths.grow("detours")
            output.paths.grow("heap")
        case nbest.VISITS_FULL:
            output.aligner.grow("visits")
        case nbest.OUTPUT_FULL:
            _enlarge_output(output)


def _enlarge_output(output: NBest) -> None:
    """Make room for as many texts as may come, judging by those that fitted, since the listing starts again."""
    if output.count == len(output.scores):
        for name in ("scores", "ends", "seen"):
            _replace(output, name, _MOST_GROWTH * len(getattr(output, name)))
    factor = _SPARE * min(output.wanted / max(output.count, 1), _MOST_GROWTH)
    for owner, name, used in (
        (output.aligner, "timed", output.label_count),
        (output.timed_text, "text", output.timed_text.size),
        (output.timed_text, "words", output.timed_text.word_count),
    ):
        _replace(owner, name, max(int(factor * used), 2 * len(getattr(owner, name))))


def _replace(owner: Struct, name: str, size: int) -> None:
    """Replace a field with an empty array. Pages that are never written take no memory."""
    setattr(owner, name, np.zeros(size, getattr(owner, name).dtype))
