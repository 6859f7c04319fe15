"""Flashlight's files: lists of tokens and words, and lexicons. Only ASCII spaces and tabs separate anything."""

import os
from collections.abc import Iterable

from ctcfusion.files.text import numbered_lines, read_text
from ctcfusion.support.messages import some_of
from ctcfusion.text.lexicon import Lexicon

UNNAMED = "column "
"""With its index, the name of a column past the list of tokens. No entry of a file has a space."""


def _read_fields(path: str | os.PathLike[str]) -> dict[int, list[str]]:
    lines = numbered_lines(read_text(path))
    return {number: [field for field in line.replace("\t", " ").split(" ") if field] for number, line in lines}


class Dictionary:
    """Entries by index, with the methods of Flashlight's. In a file, the entries of one line share an index."""

    def __init__(self, source: str | os.PathLike[str] | Iterable[str], default: str | None = None) -> None:
        if isinstance(source, str | os.PathLike):
            lines = list(_read_fields(source).values())
        else:
            lines = [[entry] for entry in source]
        self.entries = [line[0] for line in lines]
        self._default = default
        # Of a repeated entry, the first index stays.
        self._indices = {entry: index for index, line in reversed(list(enumerate(lines))) for entry in line}

    def get_entry(self, index: int) -> str:
        return self.entries[index]

    def get_index(self, entry: str) -> int:
        if entry in self._indices:
            return self._indices[entry]
        if entry.startswith(UNNAMED):
            return int(entry.removeprefix(UNNAMED))
        if self._default in self._indices:
            return self._indices[self._default]
        raise ValueError(f"{entry!r} is not among {some_of(self.entries)}")

    def contains(self, entry: str) -> bool:
        return entry in self._indices

    def index_size(self) -> int:
        return len(self.entries)


def read_lexicon(path: str | os.PathLike[str], tokens: Dictionary, blank: int) -> tuple[Lexicon, list[str]]:
    """Return the words that can be written, with each token under the first name of its index, and all the words.

    PyLaia's lexicon lists the blank as a word, which no path writes.
    """
    origin = f"The lexicon {path}"
    lines = _read_fields(path)
    if bare := [number for number, fields in lines.items() if len(fields) == 1]:
        raise ValueError(f"{origin} has no spelling on line {bare[0]}: each line must be a word and its tokens")
    first_names = {name: tokens.entries[index] for name, index in tokens._indices.items()}
    pairs = [(word, [first_names.get(name, name) for name in names]) for word, *names in lines.values()]
    written = [(word, " ".join(names)) for word, names in pairs if tokens.entries[blank] not in names]
    words = [word for word, _ in written]
    spellings = [spelling for _, spelling in written]
    return Lexicon(words, spellings, origin=origin, keeps_separators=True), [word for word, _ in pairs]
