"""Single characters: their case, and the nearest that a set of labels comes to one that it lacks."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from ctcfusion.text.scripts import APOSTROPHES, is_lone_byte, is_mark
from ctcfusion.text.word_list import to_bytes

SEPARATORS = " \n\0"
"""They pass unchanged, so that many words or lines can be written in one call."""
SPOKEN_SIGNS = "&%#@§‰"  # Unicode calls them punctuation, but leaving one out would leave out a word

# Unicode's tables give normal forms, case, digits and invisible characters. These further facts are only in the text of
# its standard, in the chapters on each script. Its list of confusable characters would join letters that differ.
_ONE_LETTER = ("كکڪ", "يی", "şș", "ţț", "ŞȘ", "ŢȚ")  # as two keyboards type it; no language has both
_NEARLY_ONE_LETTER = ("يیى", "هہەھ", "ةۃ", "ۀۂ", "σς")
_LOOK_ALIKES = (APOSTROPHES + "ʻ׳", "-‐‑־", '"“”„«»״', ",،", "?؟", ";؛", *_ONE_LETTER, *_NEARLY_ONE_LETTER)
_STRETCHERS = "\u0640\u07fa"  # of Arabic and N'Ko, which only make a word longer
ALSO_TYPED_AS = {
    **{chillu: f"{letter}\u0d4d\u200d" for chillu, letter in zip("ൺൻർൽൾൿ", "ണനരലളക", strict=True)},
    "ৎ": "ত\u09cd\u200d",
    "ำ": "\u0e4d\u0e32",
    "ຳ": "\u0ecd\u0eb2",
}
"""Letters of Malayalam, Bengali, Thai and Lao, with the sequences that older text has for them."""

# Letters that Unicode does not take apart into a plain letter and an accent
_PLAIN = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h", "ı": "i"}
_CHANGES_SOUND = (8, 9)  # combining classes that are more than accents: kana's voicing marks, and viramas
_MIXED_SHARE = 0.25  # of the letters must come in both cases, or the others are strays
_MOST_TURKIC_LETTERS = 64  # a larger set that has a dotless i serves many languages, in most of which I is i


class CharacterMap(dict[int, Any]):
    """A table for `str.translate` that works out each character's entry when it is first met."""

    def __init__(self, convert: Callable[[str], str | None]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str | None:
        self[code] = self._convert(chr(code))
        return self[code]


def lower(text: str, is_turkic: bool) -> str:
    """Lower the case in a way that does not depend on the place in a word, and never adds a dot."""
    text = text.replace("I", "ı") if is_turkic else text
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _is_silent(character: str) -> bool:
    """Say whether a character is never seen or said, such as a joiner, a soft hyphen or a mark of direction."""
    return unicodedata.category(character) == "Cf" or character in _STRETCHERS


def _unified(character: str) -> str:
    if _is_silent(character):
        return ""
    if character in ALSO_TYPED_AS:
        return ALSO_TYPED_AS[character].translate(_UNIFIED)
    if character.isdecimal():
        return str(int(character))
    if character.isalpha() and (plain := unicodedata.normalize("NFKC", character)) != character:
        return plain.translate(_UNIFIED)
    return next((group[0] for group in _ONE_LETTER if character in group), character)


_UNIFIED = CharacterMap(_unified)


def unified(text: str) -> str:
    """Return the text with one form for each letter and digit, however it was typed. It is for comparing texts."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_UNIFIED))


def has_turkic_letters(text: Iterable[str]) -> bool:
    return "ı" in text or "İ" in text


class Letters:
    """The characters that there are, and the nearest that they come to any other."""

    def __init__(self, characters: frozenset[str]) -> None:
        self.characters = characters
        cased = [character for character in characters if character.lower() != character.upper()]
        self.is_turkic = has_turkic_letters(characters) and len({*map(str.lower, cased)}) <= _MOST_TURKIC_LETTERS
        self.case = self._usual_case(cased)
        # Such as full-width ones
        self._variants = {unicodedata.normalize("NFKC", character): character for character in sorted(characters)}
        self._digits = {int(character): character for character in sorted(characters)[::-1] if character.isdecimal()}
        self._bytes = set(to_bytes("".join(filter(is_lone_byte, characters))))

    def _usual_case(self, cased: list[str]) -> Literal["upper", "lower", "mixed", "none"]:
        if not cased:
            return "none"
        small = {self.lower(letter) for letter in cased if letter.islower()}
        capitals = {self.lower(letter) for letter in cased if letter.isupper()}
        if len(small & capitals) >= _MIXED_SHARE * len(small | capitals):
            return "mixed"
        return "upper" if len(capitals) > len(small) else "lower"

    def lower(self, text: str) -> str:
        return lower(text, self.is_turkic)

    def upper(self, text: str) -> str:
        return (text.replace("i", "İ") if self.is_turkic else text).upper()

    def has(self, text: str) -> bool:
        """Say whether each character is there, whole or byte by byte."""
        return all(character in self.characters or self._bytes.issuperset(to_bytes(character)) for character in text)

    def _in_each_case(self, character: str) -> Iterator[str]:
        small = character if character.islower() else self.lower(character)
        capital = self.upper(character)
        if self.case == "upper" and (len(capital) == 1 or character not in self.characters):  # ß may be a label
            yield capital
        yield small if self.case == "lower" else character
        yield from (character, small, capital)

    def _find(self, character: str) -> str | None:
        """Find the character, or one that looks like it, in any case."""
        look_alikes = "".join(group for group in _LOOK_ALIKES if character in group)
        for form in character + look_alikes:
            for cased in self._in_each_case(form):
                for written in (cased, self._variants.get(cased, cased)):
                    if self.has(written):
                        return written
        return self._digits.get(int(character)) if character.isdecimal() else None

    def nearest(self, character: str) -> str:
        """Return the nearest that the labels come to a character. What cannot be written at all comes back as it is."""
        if character in SEPARATORS:
            return character
        if character.isspace():
            return " "
        if (found := self._find(character)) is not None:
            return found
        is_accent = unicodedata.combining(character) not in (0, *_CHANGES_SOUND)
        if is_accent or character in APOSTROPHES or _is_silent(character):
            return ""
        if is_mark(character) and character not in SPOKEN_SIGNS:
            return " "
        parts = self._taken_apart(character)
        written = character if parts == character else "".join(map(self.nearest, parts))
        return written if self.has(written.replace(" ", "")) else character

    def _taken_apart(self, character: str) -> str:
        """Split a letter from its accents. One accent stays on the letter, if there is such a label."""
        if character in ALSO_TYPED_AS:
            return ALSO_TYPED_AS[character]
        if plain := _PLAIN.get(character.lower()):
            return plain if character.islower() else plain.upper()
        base, *accents = list(unicodedata.normalize("NFKD", character))
        for at, accent in enumerate(accents):
            letter = unicodedata.normalize("NFC", base + accent)
            if len(letter) == 1 and letter != character and self._find(letter):
                return "".join([letter, *accents[:at], *accents[at + 1 :]])
        return "".join([base, *accents])
