"""Printing a `Hotword` as its user wrote it, in place of the spelling that was heard."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import UNSPACED, is_mark
from ctcfusion.text.word_list import has_word_starting_with

_UNIT = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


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
        self._fold = orthography.fold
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
                units.append(_Unit(self._fold(text[start:end]), start, end))
        return units

    def _longest_match(self, units: list[_Unit], first: int) -> tuple[int | None, bool]:
        """Where the longest spelling from this unit on ends, and whether further text could make a longer one."""
        found = None
        for end in range(first + 1, len(units) + 1):
            key = _joined(units[first:end])
            if not has_word_starting_with(self._keys, key):
                return found, False
            if key in self._printed:
                found = end
        return found, True

    def replacements(self, text: str, may_go_on: bool = False) -> Iterator[Replacement]:
        """If the text may go on, what could still become a spelling is replaced by nothing."""
        units = self._units(text)
        first = 0
        while first < len(units):
            end, is_open = self._longest_match(units, first)
            if may_go_on and is_open:
                yield Replacement(units[first].start, len(text), "")
                return
            if end:
                yield Replacement(units[first].start, units[end - 1].end, self._printed[_joined(units[first:end])])
            first = end or first + 1

    def respell(self, text: str, may_go_on: bool = False) -> str:
        for start, end, printed in reversed(list(self.replacements(text, may_go_on))):
            text = text[:start] + printed + text[end:]
        return text.rstrip(" ")


def _joined(units: list[_Unit]) -> str:
    return " ".join(unit.key for unit in units)
