"""Printing a `Hotword` as its user wrote it, in place of the spelling that was heard."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ctcfusion.text.letters import CharacterMap
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import APOSTROPHES, SYLLABLES, UNSPACED, is_mark
from ctcfusion.text.word_list import has_word_starting_with

_UNIT = re.compile(rf"[{UNSPACED}]|\S[^\s{UNSPACED}{SYLLABLES}]*")
_WITHOUT_JOINTS = CharacterMap(lambda character: " " if is_mark(character) or character in APOSTROPHES else character)


class _Unit(NamedTuple):
    """The text between two places where a name may begin or end, without punctuation."""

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
        matches = _UNIT.finditer(text.translate(_WITHOUT_JOINTS))
        return [_Unit(self._lower(match[0]), *match.span()) for match in matches]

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
