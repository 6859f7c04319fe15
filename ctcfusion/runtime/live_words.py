"""The timed words of a stream's best text. Those that can no longer change are aligned once and kept."""

import numpy as np

from ctcfusion.hypothesis import WORD_SPAN, Word, later_by, timed_words
from ctcfusion.runtime.nbest_memory import NO_LABELS, list_paths
from ctcfusion.runtime.word_runs import text_and_words, whole_words, with_fields_of
from ctcfusion.runtime.workspace import Workspace
from ctcfusion.search.scan.frames import frame_at


class LiveWords:
    """`offset` is added to all times."""

    def __init__(self, offset: int) -> None:
        self._offset = offset
        self._final: list[Word] = []
        self._final_time = 0

    def read(self, workspace: Workspace) -> list[Word]:
        """The stable part of the text must be up to date."""
        search = workspace.search
        opening = NO_LABELS
        if not workspace.bookmark:  # no word is final yet, or the lattice has been let go past it
            committed, opening = workspace.reader.committed()
            self._final = self._words(committed.text, committed.spans)
            self._final_time = 0
        first_frame = frame_at(search.frames, self._final_time)
        output = list_paths(search, opening=opening, first_link=workspace.bookmark, first_frame=first_frame)
        text, records = text_and_words(output.timed_text)
        new_words = self._words(text, with_fields_of(WORD_SPAN, records))
        all_words = self._final + new_words

        links = output.paths.links[: output.paths.length][::-1]
        stable_labels = len(opening) + int(links.searchsorted(search.best_text.stable_link, "right"))
        word_count, label_count = whole_words(records[: records["first_label"].searchsorted(stable_labels)])
        if label_count > len(opening):
            self._final += new_words[:word_count]
            self._final_time = int(output.aligner.timed["stop"][label_count - 1])
            workspace.bookmark = int(links[label_count - len(opening) - 1])
        return all_words

    def _words(self, text: str, spans: np.ndarray) -> list[Word]:
        return timed_words(text, later_by(self._offset, spans))
