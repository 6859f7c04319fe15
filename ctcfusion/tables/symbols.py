"""The *keys* under which what the labels print meets a vocabulary or a hotword, and the symbols that carry them.

A key is text in which characters that should match are equal: apostrophes, and letters whose case does not count.
Each punctuation mark is one byte in a key, so that the search can pass over it in one step.
"""

import functools
import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

from ctcfusion.search.inputs import BOUNDARY, BREAK, FILLER, LETTER, MARK
from ctcfusion.text.letters import CharacterMap
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import (
    APOSTROPHES,
    continues_letter,
    is_later_byte,
    is_mark,
    is_unspaced,
    starts_syllable,
    word_length,
)
from ctcfusion.text.word_list import to_bytes

SCRIPT_BREAK = "\t"
"""In a hotword's key it stands wherever a name may begin or end without a space, and matches any word boundary.

That is around punctuation, apostrophes and each character of a script without spaces, and before a Korean syllable.
"""

_MARK_CODES = [chr(code) for code in range(1, 32) if chr(code) not in "\t\n"]  # no word has these
_BYTE_VALUES = 256
_STRAY_CASE = 0.02  # the share of words in another case, such as I or [NOISE], in a vocabulary that is not cased
_BREAK_BEFORE_SIGN = re.compile("\t([^\t \0]+)")


class SymbolFields(NamedTuple):
    """The fields of `inputs.Symbol`."""

    kind: int
    byte: int = 0
    caseless_byte: int = 0
    hot_byte: int = 0
    opens_hot_word: int = 0
    letters: int = 0
    value: int = 0
    character: int = 0


def is_cased(sample: Collection[str]) -> bool:
    """Say whether words come in both cases, so that their case means something."""
    strays = _STRAY_CASE * len(sample)
    return all(sum(word != convert(word) for word in sample) > strays for convert in (str.lower, str.upper))


class Speller:
    """Turns text into the keys and symbols that the search reads.

    Where the labels have both cases, case counts for words if `keeps_case`, and for hotwords if `reads_case`.
    """

    def __init__(self, orthography: Orthography, keeps_case: bool = False, reads_case: bool = True) -> None:
        self.orthography = orthography
        self.keeps_case = keeps_case and orthography.case == "mixed"
        self.reads_case = reads_case and orthography.case == "mixed"
        marks = sorted(filter(is_mark, orthography.characters))
        wide_marks = [mark for mark in marks if not mark.isascii()]
        codes = {mark: _MARK_CODES[at % len(_MARK_CODES)] for at, mark in enumerate(wide_marks)}
        self.mark_bytes = [ord(codes.get(mark, mark)) for mark in marks]
        self._caseless = CharacterMap(functools.partial(_key, orthography, codes, False))
        self._keys = CharacterMap(functools.partial(_key, orthography, codes, self.keeps_case))
        self._hot = CharacterMap(functools.partial(_key, orthography, codes, self.reads_case))
        self._hotword_keys = CharacterMap(functools.partial(_hotword_key, self._hot))
        self._has_unspaced = any(map(is_unspaced, orthography.characters))
        self._symbols: dict[str, list[SymbolFields]] = {}

    def keys(self, words: str) -> str:
        """Return the keys of any words, each ended by a zero character."""
        return self._written(words).translate(self._keys)

    def caseless_keys(self, words: str) -> str:
        return self._written(words).translate(self._caseless)

    def _written(self, words: str) -> str:
        written = self.orthography.write(words)
        while " \0" in written or "\0 " in written:  # a regular expression would take longer than all the rest
            written = written.replace(" \0", "\0").replace("\0 ", "\0")
        return written.lstrip(" ")

    def word_keys(self, written: str) -> str:
        """Return the vocabulary's keys for text that has been through the orthography."""
        return written.translate(self._keys)

    def hotword_keys(self, written: str) -> str:
        """Return the hotwords' keys for text that has been through the orthography."""
        keys = written.translate(self._hotword_keys)
        return _BREAK_BEFORE_SIGN.sub(_move_break, keys) if self._has_unspaced else keys

    def symbols(self, piece: str) -> list[SymbolFields]:
        """Return the symbols of what a label prints.

        Where scripts without spaces are among the labels, a break comes before each letter that may start a word.
        """
        symbols = []
        may_follow_unspaced = self._has_unspaced
        for character in piece:
            if character == " ":
                may_follow_unspaced = False
            elif not is_mark(character) and not continues_letter(character):
                if is_unspaced(character) or may_follow_unspaced:
                    symbols.append(SymbolFields(BREAK, value=is_unspaced(character)))
                may_follow_unspaced = is_unspaced(character)
            if character not in self._symbols:
                self._symbols[character] = self._symbols_of(character)
            symbols += self._symbols[character]
        return symbols

    def _symbols_of(self, character: str) -> list[SymbolFields]:
        if character == " ":
            return [SymbolFields(BOUNDARY, character=ord(" "))]
        printed = to_bytes(character)
        # A label in a stray case stands for the letter in the usual case.
        written = self.orthography.write(character) if character.lower() != character.upper() else character
        key, caseless, hot = (to_bytes(written.translate(table)) for table in (self._keys, self._caseless, self._hot))
        # Its bytes must count as the same text as labels that hold them one by one. Failing that, no byte may.
        values = printed if len(printed) == len(key) else [ord(character) + _BYTE_VALUES] * len(key)
        kind = MARK if is_mark(character) else LETTER
        fields = zip(key, caseless, hot, values, strict=True)
        symbols = [SymbolFields(kind, *own)._replace(value=value) for *own, value in fields]
        letters = 0 if is_later_byte(character) else word_length(character)
        symbols[0] = symbols[0]._replace(
            opens_hot_word=starts_syllable(character), letters=letters, character=ord(character)
        )
        return symbols


def _key(orthography: Orthography, mark_codes: dict[str, str], keeps_case: bool, character: str) -> str:
    if character in APOSTROPHES:
        return "'"
    if character in mark_codes or orthography.case != "mixed":
        return mark_codes.get(character, character)
    # A label has one run of symbols for both kinds of key, so they must be equally long. Few letters need filling.
    small = orthography.lower(character)
    capitals = {form for form in (small.upper(), "İ", "I") if orthography.lower(form) == small}
    size = max(len(to_bytes(form)) for form in {character, small} | (capitals & orthography.characters))
    key = character if keeps_case else small
    return key + chr(FILLER) * (size - len(to_bytes(key)))


def _hotword_key(keys: CharacterMap, character: str) -> str:
    key = keys[ord(character)]
    if is_unspaced(character) or is_mark(character) or character in APOSTROPHES:
        return SCRIPT_BREAK + key + SCRIPT_BREAK
    return SCRIPT_BREAK + key if starts_syllable(character) else key


def _move_break(match: re.Match[str]) -> str:
    """Keep a vowel sign with the character before it, as the labels' symbols do."""
    following = match[1]
    signs = len(list(itertools.takewhile(continues_letter, following)))
    return following[:signs] + SCRIPT_BREAK + following[signs:]
