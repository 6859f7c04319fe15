"""The best texts of one search: the words that have been committed, and then a path of the lattice."""

import numpy as np

from ctcfusion.hypothesis import KEPT_LABEL, WORD_SPAN
from ctcfusion.runtime.nbest_memory import NO_LABELS, labels_to_keep, list_paths
from ctcfusion.runtime.word_runs import NO_WORDS, WordRun, decoded_text, joined, read_words, whole_words, with_fields_of
from ctcfusion.search.beam.state import Search
from ctcfusion.search.inputs import Tables

Scores = tuple[float, float, float, float, int]
"""The fields of `PathScores`."""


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
        """The whole words that have left the lattice, and the labels after them that have too."""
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
