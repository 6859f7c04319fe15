"""Printing a `Hotword` as its user wrote it, in place of the spelling that was heard."""

import bisect
import copy
import re
from collections.abc import Iterable, Iterator, Mapping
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


class _Spellings(NamedTuple):
    """One list of hotwords. It holds for the phrases that begin at `start` in the text or later."""

    start: int
    printed: dict[str, str]  # by the key of a spelling
    keys: list[str]  # sorted


class Respeller:
    """Where spellings overlap, the first in the text is replaced, and of those that start there the longest.

    A method may be given only the end of a text. Then `offset` is the number of characters before that.
    """

    def __init__(self, printed_by_spelling: Mapping[str, str], orthography: Orthography) -> None:
        self._lower = orthography.lower
        printed = {
            _joined(self._units(orthography.write(spelling))): " ".join(text.split())
            for spelling, text in printed_by_spelling.items()
        }
        self._lists = [_Spellings(0, printed, sorted(printed))]

    def _units(self, text: str) -> list[_Unit]:
        matches = _UNIT.finditer(text.translate(_WITHOUT_JOINTS))
        return [_Unit(self._lower(match[0]), *match.span()) for match in matches]

    def _longest_match(self, units: list[_Unit], first: int, offset: int) -> tuple[int | None, str, bool]:
        """Where the longest spelling from this unit on ends, what it prints, and whether a longer one may follow."""
        place = bisect.bisect(self._lists, offset + units[first].start, key=lambda spellings: spellings.start)
        spellings = self._lists[place - 1]
        found = None
        printed = ""
        for end in range(first + 1, len(units) + 1):
            key = _joined(units[first:end])
            if not has_word_starting_with(spellings.keys, key):
                return found, printed, False
            if key in spellings.printed:
                found = end
                printed = spellings.printed[key]
        return found, printed, True

    def replacements(self, text: str, may_go_on: bool = False, offset: int = 0) -> Iterator[Replacement]:
        """If the text may go on, what could still become a spelling is replaced by nothing."""
        units = self._units(text)
        first = 0
        while first < len(units):
            end, printed, is_open = self._longest_match(units, first, offset)
            if may_go_on and is_open:
                yield Replacement(units[first].start, len(text), "")
                return
            if end:
                yield Replacement(units[first].start, units[end - 1].end, printed)
            first = end or first + 1

    def respell(self, text: str, may_go_on: bool = False, offset: int = 0) -> str:
        return replaced(text, self.replacements(text, may_go_on, offset)).rstrip(" ")

    def settled_length(self, text: str, offset: int, in_whole_words: bool) -> int:
        """That of a start of the text which is respelled the same by itself, whatever follows."""
        cuts = [unit.start for unit in self._units(text) if text[unit.start - 1] == " " or not in_whole_words]
        for start, end, printed in self.replacements(text, True, offset):
            cuts = [cut for cut in cuts if cut <= start or (cut >= end and printed)]
        return max(cuts, default=0)


def continued(earlier: Respeller | None, text: str, later: Respeller | None) -> Respeller | None:
    """One that treats the text so far as `earlier` does, and what follows it as `later` does."""
    both = copy.copy(earlier or later)
    if both:
        nothing = [_Spellings(0, {}, [])]
        before = [own for own in (earlier._lists if earlier else nothing) if own.start < len(text)]
        both._lists = [*before, (later._lists if later else nothing)[-1]._replace(start=len(text))]
    return both


def replaced(text: str, replacements: Iterable[Replacement]) -> str:
    parts = []
    done = 0
    for start, end, printed in replacements:
        parts += [text[done:start], printed]
        done = end
    return "".join([*parts, text[done:]])


def _joined(units: list[_Unit]) -> str:
    return " ".join(unit.key for unit in units)
