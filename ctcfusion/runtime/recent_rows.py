"""The last rows that were fed, to which the search may still go back when the next ones come."""

import numpy as np

from ctcfusion.search.beam.state import Search

_SPARE = 1 << 11  # values of room after them, so that short chunks are appended without moving anything


class RecentRows:
    def __init__(self, search: Search) -> None:
        self._rows = search.rows
        self._trail = search.trail
        self._values = np.zeros(0, np.float32)
        self.size = 0  # in values

    def followed_by(self, chunk: np.ndarray) -> np.ndarray:
        """The values to search next. The search is told that it starts at the chunk."""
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
