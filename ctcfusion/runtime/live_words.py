"""The timed words of a stream's best text. Those that can no longer change are aligned once and kept."""

from ctcfusion.hypothesis import Word
from ctcfusion.runtime.nbest_reader import NO_LABELS, WordRun, decoded_text, list_paths, whole_words
from ctcfusion.runtime.workspace import Workspace


class LiveWords:
    """`offset` is added to all times."""

    def __init__(self, offset: int) -> None:
        self._offset = offset
        self._final: list[Word] = []
        self._final_time = 0

    def read(self, workspace: Workspace) -> list[Word]:
        """The stable part of the text must be up to date."""
        search, opening = workspace.search, NO_LABELS
        if not workspace.bookmark:  # no word is final yet, or the lattice has been let go past it
            committed, opening = workspace.reader.committed(search.tables)
            self._final = self._words(committed)
            self._final_time = 0
        first_frame = int(search.frames.frames["start"][: search.cursor].searchsorted(self._final_time))
        output = list_paths(search, 1, False, opening, workspace.bookmark, first_frame)
        records = output.timed_text.words[: output.timed_text.word_count]
        text = decoded_text(output.timed_text.text[: output.timed_text.size].tobytes())
        words = self._words(WordRun.from_words(text, records, NO_LABELS))
        all_words = self._final + words

        links = output.paths.links[: output.paths.length][::-1]
        stable_labels = len(opening) + int(links.searchsorted(search.transcript.stable_link, "right"))
        count, labels = whole_words(records[: records["first_label"].searchsorted(stable_labels)])
        if labels > len(opening):
            self._final += words[:count]
            self._final_time = int(output.aligner.timed["stop"][labels - 1])
            workspace.bookmark = int(links[labels - len(opening) - 1])
        return all_words

    def _words(self, run: WordRun) -> list[Word]:
        pairs = zip(run.text.split(" "), run.spans.tolist(), strict=False)
        return [Word(text, start + self._offset, end + self._offset, own) for text, (start, end, own) in pairs]
