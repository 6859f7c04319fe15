"""How printed text is matched with a vocabulary: letter case and punctuation."""

import functools
import unicodedata
from collections.abc import Callable, Collection

from ctcfusion.search.inputs import BOUNDARY, LETTER, MARK
from ctcfusion.text.alphabet import UNKNOWN, Alphabet
from ctcfusion.text.word_list import WordList, to_bytes

SymbolFields = tuple[int, int, int, int, int]

_NOT_MARKS = "'’" + UNKNOWN  # apostrophes are part of words
_STRAY_CASE = 0.02  # the share of words in another case, such as I or [NOISE], in a model that is not cased


def is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("P") and character not in _NOT_MARKS


def common_case(alphabet: Alphabet, sample: Collection[str]) -> Callable[[str], str]:
    """The conversion under which labels and words meet. If both are cased, that is none."""
    if alphabet.case != "mixed":
        return alphabet.in_own_case
    if sum(word != word.lower() for word in sample) <= _STRAY_CASE * len(sample):
        return _lower
    return str.upper if sum(word != word.upper() for word in sample) <= _STRAY_CASE * len(sample) else str


def _lower(text: str) -> str:
    """Labels are converted one at a time, so the result must not depend on the place in the word."""
    return text.lower().replace("ς", "σ")


class Speller:
    """Turns printed text into symbols for a trie of `words`, which are in the case that `fold` gives."""

    def __init__(self, fold: Callable[[str], str], words: WordList) -> None:
        self._fold, self._words = fold, words
        self._symbols = functools.cache(self._symbols_of)

    def symbols(self, text: str) -> list[SymbolFields]:
        return [symbol for character in text for symbol in self._symbols(character)]

    def hotword_bytes(self, text: str) -> bytes:
        if text.isascii():
            return text.lower().encode()
        return bytes(symbol[2] for symbol in self.symbols(text))

    def _occurs(self, character: str) -> bool:
        return to_bytes(character) in self._words.terminated()

    def _symbols_of(self, character: str) -> list[SymbolFields]:
        if character == " ":
            return [(BOUNDARY, 0, ord(" "), 0, 0)]
        printed, kind = to_bytes(character), MARK if is_mark(character) else LETTER
        if character == "’" and not self._occurs(character):
            character = "'"
        matched, lower = to_bytes(self._fold(character)), to_bytes(_lower(character))
        if kind == MARK and len(printed) > 1:
            # Half a character cannot be passed over, so a wide mark is either a letter or matches nothing.
            if self._occurs(character):
                kind = LETTER
            else:
                matched = lower = bytes(len(printed))
        values = list(printed) if len(printed) == len(matched) else [ord(character) + 256] * len(matched)
        lower = lower if len(lower) == len(matched) else matched
        starts = [index == 0 and byte & 0xC0 != 0x80 for index, byte in enumerate(matched)]
        return list(zip([kind] * len(matched), matched, lower, starts, values, strict=True))
