"""The one way from any text to what a set of labels writes.

The words of language models and lexicons, hotwords, patterns, texts to align, training text and references all
come through `Orthography.write`. It changes a character only where the labels lack it, or have another case.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ctcfusion.support.locks import cached_property
from ctcfusion.text.scripts import APOSTROPHES, is_mark
from ctcfusion.text.word_list import to_bytes

SEPARATORS = " \n\0"
"""They pass unchanged, so that many words or lines can be written in one call."""

SPOKEN_SIGNS = "&%#@§‰"  # Unicode calls them punctuation, but leaving one out would leave out a word
_LOOK_ALIKES = (APOSTROPHES, "-‐‑", '"“”„«»', "σς", "şș", "ţț", "ŞȘ", "ŢȚ")
# Letters that Unicode does not take apart into a plain letter and an accent
_PLAIN = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h", "ı": "i"}
_CHANGES_SOUND = (8, 9)  # combining classes that are more than accents: kana's voicing marks, and viramas

_MIXED_SHARE = 0.25  # of the letters must come in both cases, or the others are strays
_MOST_TURKIC_LETTERS = 64  # a larger set that has a dotless i serves many languages, in most of which I is i

_FINAL_SIGMA = re.compile(rf"(?<=\w)σ(?![\w{APOSTROPHES}])")
_QUOTED = re.compile(rf"(?<![\w{APOSTROPHES}])['‘]([^{APOSTROPHES}\s].*?)['’](?![\w{APOSTROPHES}])")


class CharacterMap(dict[int, Any]):
    """A table for `str.translate` that works out each character's entry when it is first met."""

    def __init__(self, convert: Callable[[str], str | None]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str | None:
        self[code] = self._convert(chr(code))
        return self[code]


def lower(text: str, is_turkic: bool) -> str:
    """Lower case that does not depend on the place in a word, and never adds a dot."""
    text = text.replace("I", "ı") if is_turkic else text
    return text.replace("İ", "i").lower().replace("ς", "σ")


def has_turkic_letters(text: Iterable[str]) -> bool:
    return "ı" in text or "İ" in text


def without_quotes(text: str) -> str:
    """Single quotation marks look like apostrophes, and are told from them by coming in pairs around words."""
    return _QUOTED.sub(r"\1", text)


class _Letters:
    """The characters that there are, and the nearest that they come to any other."""

    def __init__(self, characters: frozenset[str]) -> None:
        self.characters = characters
        cased = [c for c in characters if c.lower() != c.upper()]
        self.is_turkic = has_turkic_letters(characters) and len({*map(str.lower, cased)}) <= _MOST_TURKIC_LETTERS
        small = {self.lower(c) for c in cased if c.islower()}
        capitals = {self.lower(c) for c in cased if c.isupper()}
        if len(small & capitals) >= _MIXED_SHARE * len(small | capitals):
            self.case = "mixed" if cased else "none"
        else:
            self.case = "upper" if len(capitals) > len(small) else "lower"
        self._variants = {unicodedata.normalize("NFKC", c): c for c in sorted(characters)}  # such as full-width ones
        self._bytes = {to_bytes(c)[0] for c in characters if "\udc80" <= c <= "\udcff"}

    def lower(self, text: str) -> str:
        return lower(text, self.is_turkic)

    def has(self, text: str) -> bool:
        return all(c in self.characters or self._bytes.issuperset(to_bytes(c)) for c in text)

    def _in_each_case(self, character: str) -> Iterator[str]:
        small = character if character.islower() else self.lower(character)
        capital = "İ" if self.is_turkic and character == "i" else character.upper()
        if self.case == "upper" and (len(capital) == 1 or character not in self.characters):  # ß may be a label
            yield capital
        yield small if self.case == "lower" else character
        yield from (character, small, capital)

    def _find(self, character: str) -> str | None:
        """The character or one that looks like it, in any case."""
        for form in character + next((group for group in _LOOK_ALIKES if character in group), ""):
            for cased in self._in_each_case(form):
                if self.has(written := cased if self.has(cased) else self._variants.get(cased, cased)):
                    return written
        return None

    def nearest(self, character: str) -> str:
        """What cannot be written at all comes back as it is."""
        if character in SEPARATORS:
            return character
        if character.isspace():
            return " "
        if (found := self._find(character)) is not None:
            return found
        is_accent = unicodedata.combining(character) not in (0, *_CHANGES_SOUND)
        if is_accent or character in APOSTROPHES or unicodedata.category(character) == "Cf":
            return ""
        if is_mark(character) and character not in SPOKEN_SIGNS:
            return " "
        parts = self._taken_apart(character)
        written = character if parts == character else "".join(map(self.nearest, parts))
        return written if self.has(written.replace(" ", "")) else character

    def _taken_apart(self, character: str) -> str:
        """A letter and its accents. One accent stays on the letter, if there is such a label."""
        if plain := _PLAIN.get(character.lower()):
            return plain if character.islower() else plain.upper()
        base, *accents = list(unicodedata.normalize("NFKD", character))
        for at, accent in enumerate(accents):
            letter = unicodedata.normalize("NFC", base + accent)
            if len(letter) == 1 and letter != character and self._find(letter):
                return "".join([letter, *accents[:at], *accents[at + 1 :]])
        return "".join([base, *accents])


class Orthography:
    """How a set of labels writes text. It is made from what each label prints, or from a list of words."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = list(pieces)
        joined = "".join(self._pieces)
        self.has_spaces = " " in joined
        self.characters = frozenset(joined) - set(SEPARATORS)
        letters = _Letters(self.characters)
        self.case = letters.case
        """One of upper, lower, mixed and none."""
        self.lower = letters.lower
        self._nearest = CharacterMap(letters.nearest)
        self._unwritable = CharacterMap(lambda c: None if c in SEPARATORS or letters.has(c) else c)
        # Normal form C takes some characters apart, such as Devanagari's letters with a dot.
        self._wholes = {apart: c for c in self.characters if len(apart := unicodedata.normalize("NFC", c)) > 1}

    def write(self, text: str) -> str:
        """The text as the labels would write it. Punctuation that they lack becomes a space."""
        text = unicodedata.normalize("NFC", text)
        for apart, whole in self._wholes.items():
            text = text.replace(apart, whole)
        text = text.translate(self._nearest)
        return _FINAL_SIGMA.sub("ς", text) if "ς" in self.characters and "σ" in text else text

    def write_words(self, text: str) -> list[str]:
        """The words of running text."""
        return self.write(without_quotes(text)).split()

    def missing(self, written: str) -> set[str]:
        """The characters that `write` had to leave as they were."""
        return set(written.translate(self._unwritable))

    def can_spell(self, word: str) -> bool:
        """Whether some labels print the word, once it has been through `write`."""
        written = self.write(word).strip()
        if self._lone_characters.issuperset(written):
            return bool(written)
        wanted = to_bytes(f" {written} ")
        reached = {0, 1}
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
