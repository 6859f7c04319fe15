"""Printing a `Hotword` as its user wrote it, in place of the spelling that was heard."""

import bisect
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import APOSTROPHES, UNSPACED, is_mark

_UNIT = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_PLAIN_APOSTROPHES = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))


class _Unit(NamedTuple):
    """A word without the punctuation around it, or a character of a script without spaces."""

    key: str
    start: int
    end: int


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


class Respeller:
    """Where spellings overlap, the first in the text is replaced, and of those that start there the longest."""

    def __init__(self, printed_by_spelling: Mapping[str, str], orthography: Orthography) -> None:
        self._lower = orthography.lower
        self._printed = {
            _joined(self._units(orthography.write(spelling))): " ".join(printed.split())
            for spelling, printed in printed_by_spelling.items()
        }
        self._keys = sorted(self._printed)

    def _units(self, text: str) -> list[_Unit]:
        units = []
        for match in _UNIT.finditer(text):
            start, end = match.span()
            while start < end and is_mark(text[start]):
                start += 1
            while start < end and is_mark(text[end - 1]):
                end -= 1
            if start < end:
                units.append(_Unit(self._lower(text[start:end]).translate(_PLAIN_APOSTROPHES), start, end))
        return units

    def _starts_spelling(self, key: str) -> bool:
        place = bisect.bisect_left(self._keys, key)
        return place < len(self._keys) and self._keys[place].startswith(key)

    def replacements(self, text: str, may_go_on: bool = False) -> Iterator[Replacement]:
        """If the text may go on, what could still become a spelling is replaced by nothing."""
        units = self._units(text)
        first = 0
        while first < len(units):
            found, end = None, first + 1
            while end <= len(units) and self._starts_spelling(key := _joined(units[first:end])):
                found = end if key in self._printed else found
                end += 1
            if may_go_on and end > len(units):
                yield Replacement(units[first].start, len(text), "")
                return
            if found:
                yield Replacement(units[first].start, units[found - 1].end, self._printed[_joined(units[first:found])])
            first = found or first + 1

    def respell(self, text: str, may_go_on: bool = False) -> str:
        for start, end, printed in reversed(list(self.replacements(text, may_go_on))):
            text = text[:start] + printed + text[end:]
        return text.rstrip(" ")


def _joined(units: list[_Unit]) -> str:
    return " ".join(unit.key for unit in units)
