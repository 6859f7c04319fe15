"""The one way from any text to what a set of labels writes.

The words of language models and lexicons, hotwords, patterns, texts to align, training text and references all
come through `Orthography.write`. It changes a character only where the labels lack it, or have another case.
"""

import functools
import re
import unicodedata
from collections.abc import Iterable

from ctcfusion.support.locks import cached_property
from ctcfusion.text.letters import ALSO_TYPED_AS, SEPARATORS, CharacterMap, Letters
from ctcfusion.text.scripts import APOSTROPHES
from ctcfusion.text.word_list import to_bytes

_FINAL_SIGMA = re.compile(rf"(?<=\w)σ(?![\w{APOSTROPHES}])")
_QUOTED = re.compile(rf"(?<![\w{APOSTROPHES}])['‘]([^{APOSTROPHES}\s].*?)['’](?![\w{APOSTROPHES}])")
_LONE_QUOTE = re.compile(r"(?m)‘(?<![^\n]‘)|['’](?<=[,.!?;:].)(?!\w)")


def without_quotes(text: str) -> str:
    """Remove single quotation marks, which look like apostrophes.

    They come in pairs, open a line, or follow punctuation.
    """
    return _LONE_QUOTE.sub("", _QUOTED.sub(r"\1", text))


def _if_unwritable(letters: Letters, character: str) -> str | None:
    return None if character in SEPARATORS or letters.has(character) else character


class Orthography:
    """How a set of labels writes text. It is made from what each label prints, or from a list of words."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = list(pieces)
        joined = "".join(self._pieces)
        self.has_spaces = " " in joined
        self.characters = frozenset(joined) - set(SEPARATORS)
        letters = Letters(self.characters)
        self.case = letters.case
        self.lower = letters.lower
        self.upper = letters.upper
        self._nearest = CharacterMap(letters.nearest)
        self._unwritable = CharacterMap(functools.partial(_if_unwritable, letters))
        # Normal form C takes some characters apart, such as Devanagari's letters with a dot.
        normal_forms = {unicodedata.normalize("NFC", character): character for character in self.characters}
        normal_forms |= {apart: whole for whole, apart in ALSO_TYPED_AS.items() if whole in self.characters}
        self._wholes = {apart: whole for apart, whole in normal_forms.items() if len(apart) > 1}

    def write(self, text: str) -> str:
        """Return the text as the labels would write it. Punctuation that they lack becomes a space."""
        text = unicodedata.normalize("NFC", text)
        for apart, whole in self._wholes.items():
            text = text.replace(apart, whole)
        text = text.translate(self._nearest)
        return _FINAL_SIGMA.sub("ς", text) if "ς" in self.characters and "σ" in text else text

    def write_words(self, text: str) -> list[str]:
        """Return the words of running text, as the labels would write them."""
        return self.write(without_quotes(text)).split()

    def missing(self, written: str) -> set[str]:
        """Return the characters that `write` had to leave as they were."""
        return set(written.translate(self._unwritable))

    def can_spell(self, word: str) -> bool:
        """Say whether some labels print the word, once it has been through `write`."""
        written = self.write(word).strip()
        if self._lone_characters.issuperset(written):
            return bool(written)
        wanted = to_bytes(f" {written} ")
        reached = {0, 1}  # places in it; the spaces at its ends need not be printed
        for start in range(len(wanted)):
            if start in reached:
                ends = range(start + 1, min(start + self._longest_piece, len(wanted)) + 1)
                reached.update(end for end in ends if wanted[start:end] in self._piece_bytes)
        return max(reached) >= len(wanted) - 1

    @cached_property
    def _lone_characters(self) -> frozenset[str]:
        return frozenset(piece for piece in self._pieces if len(piece) == 1) | {" "}

    @cached_property
    def _piece_bytes(self) -> frozenset[bytes]:
        return frozenset(map(to_bytes, self._pieces))

    @cached_property
    def _longest_piece(self) -> int:
        return max(map(len, self._piece_bytes))
