"""What Unicode says about single characters: which are punctuation, and which scripts have no spaces."""

import re
import unicodedata

APOSTROPHES = "'’ʼ‘`´′"
UNKNOWN = "⁇"
"""What a label such as <unk> prints."""

WIDE_LETTERS = 4
"""A Chinese or Japanese character says about as much as so many letters, and counts so in a word's length."""

_WIDE = (
    "\u3005-\u3007\u3021-\u3029\u303b"  # 々, 〆, 〇 and other ideographic signs
    "\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # ideographs
    "\udce3-\udce9"  # the first bytes of those, in labels that hold parts of characters
)
UNSPACED = (
    f"{_WIDE}"
    "\u0e00-\u0eff"  # Thai and Lao
    "\u0f00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Tibetan, Myanmar and Khmer
)
"""The body of a character class for the scripts that put no spaces between words."""

SYLLABLES = (
    "\uac00-\ud7a3\u1100-\u115f"  # Korean syllables, and the consonants that start them
    "\udcea-\udced"  # the first bytes of those
)
"""The body of a character class for the letters before which a name may end, since particles are written onto it."""

PARTICLES = {"\u0621-\u064a": "وفبكل", "\u05d0-\u05ea": "והבכלמש"}
"""By the letters of Arabic and Hebrew, the particles that are written onto the front of a name."""

_IS_SYLLABLE = re.compile(f"[{SYLLABLES}]")
_IS_WIDE = re.compile(f"[{_WIDE}]")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")


# A label may hold a byte that is only part of a character. In a string it stands as the surrogate of `to_text`.
LONE_BYTES = "\udc80-\udcff"
"""The body of a character class for them."""


def is_lone_byte(character: str) -> bool:
    return "\udc80" <= character <= "\udcff"


def is_later_byte(character: str) -> bool:
    """Say whether this is a lone byte that continues a character in UTF-8."""
    return "\udc80" <= character <= "\udcbf"


def is_mark(character: str) -> bool:
    """Say whether a character is punctuation. Apostrophes are not, since they are part of words."""
    return unicodedata.category(character).startswith("P") and character not in APOSTROPHES + UNKNOWN


def is_wide(character: str) -> bool:
    """Say whether a character is Chinese or Japanese."""
    return _IS_WIDE.match(character) is not None


def is_unspaced(character: str) -> bool:
    """Say whether a word may start before this letter without a space."""
    return _IS_UNSPACED.match(character) is not None and not continues_letter(character) and not is_mark(character)


def starts_syllable(character: str) -> bool:
    return _IS_SYLLABLE.match(character) is not None


def continues_letter(character: str) -> bool:
    """Say whether a character is an accent, a vowel sign, or a later byte of another character."""
    return unicodedata.category(character).startswith("M") or is_later_byte(character)


def word_length(word: str) -> int:
    return len(word) + (WIDE_LETTERS - 1) * len(_IS_WIDE.findall(word))
