"""Flashlight's lists of tokens and words."""

import os
from collections.abc import Iterable

from ctcfusion.files.text import numbered_lines, read_text


class Dictionary:
    """Entries by index. In a file, the entries of one line share an index."""

    def __init__(self, source: str | os.PathLike[str] | Iterable[str], default: str | None = None) -> None:
        if isinstance(source, str | os.PathLike):
            lines = [line.split() for _, line in numbered_lines(read_text(source))]
        else:
            lines = [[entry] for entry in source]
        self.entries, self._default = [line[0] for line in lines], default
        self._indices = {entry: index for index, line in reversed(list(enumerate(lines))) for entry in line}

    def get_entry(self, index: int) -> str:
        return self.entries[index]

    def get_index(self, entry: str) -> int:
        if entry not in self._indices and self._default not in self._indices:
            raise ValueError(f"{entry!r} is not among {', '.join(map(repr, self.entries[:8]))}, ...")
        return self._indices[entry if entry in self._indices else str(self._default)]

    def contains(self, entry: str) -> bool:
        return entry in self._indices

    def index_size(self) -> int:
        return len(self.entries)

    @property
    def has_aliases(self) -> bool:
        return len(self._indices) > len(self.entries)
