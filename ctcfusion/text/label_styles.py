"""The ways in which label sets mark words, and their one normal form.

The normal form is pyctcdecode's. The blank is "". A word boundary is " " among characters, and "▁" among word
pieces. A byte that is only part of a character is written <0xC3>.
"""

import functools
import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal, get_args

from ctcfusion.text.scripts import UNKNOWN, is_unspaced
from ctcfusion.text.word_list import to_bytes, to_text

Style = Literal[
    "characters", "sentencepiece", "underscore", "byte-level", "wordpiece", "word-final", "subword-nmt", "words"
]

WORD_START = "▁"
SPACE_NAMES = ("|", "<space>", "<SPACE>", "[SPACE]", "[space]", "<sp>", WORD_START)

_BLANK = re.compile(r"|[<\[](pad|blank|blk|ctc[-_]?blank|ctc|eps|epsilon)[>\]]", re.IGNORECASE)
_UNKNOWN = re.compile(r"[<\[]unk[>\]]", re.IGNORECASE)
_CONTROL = re.compile(r"(?!</w>$)<[^<>]+>|\[[^\[\]]+\]")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_ARPABET = re.compile(r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?|[CDJSTZ]H|HH|NG|[BDFGKLMNPRSTVWYZ]")

_MARKED: dict[Style, re.Pattern[str]] = {
    "sentencepiece": re.compile("▁.+|.+▁.*"),
    "underscore": re.compile(r"_[^\W\d_].*"),
    "byte-level": re.compile("Ġ.+"),
    "wordpiece": re.compile("##.*[^#].*"),
    "word-final": re.compile(".*</w>"),
    "subword-nmt": re.compile(".*[^@].*@@"),
}
_LEAST_SHARE = 0.1  # of the labels with several characters must have a mark, or those that do are strays
_CHARACTER_SHARE = 0.95
_SMALL_SET = 20  # in fewer labels than this, even one with a mark may be meant


def is_blank_name(name: str) -> bool:
    return _BLANK.fullmatch(name) is not None


def is_unknown_name(name: str) -> bool:
    return _UNKNOWN.fullmatch(name) is not None


def are_mostly_characters(words: Collection[str]) -> bool:
    """Whether they are single characters or names of the space, as in a model of characters."""
    return sum(len(word) == 1 or word in SPACE_NAMES for word in words) >= _CHARACTER_SHARE * len(words)


def guess_blank(names: Sequence[str], space: int | None) -> int:
    """Its column, which is one after the labels if none of them looks like it.

    A control label such as <s> need not be found: it counts as a blank anyway, and then that column may be missing.
    """
    found = [column for column, name in enumerate(names) if is_blank_name(name)]
    if len(found) > 1:
        choices = " or ".join(f"{names[column]!r} (column {column})" for column in found[:4])
        raise ValueError(f"The blank could be {choices}: say which with blank=")
    if found:
        return found[0]
    others = [name for column, name in enumerate(names) if column != space]
    if "blank" in others and (names[0] == "blank" or sum(len(name) == 1 for name in names) > 0.9 * len(names)):
        return names.index("blank")  # PaddleOCR's; among word pieces it would be a piece
    if "_" in others and _is_underscore_blank(names):
        return names.index("_")
    return 0 if names[0] == "-" and space != 0 else len(names)  # torchaudio's models start with "-"


def _is_underscore_blank(names: Sequence[str]) -> bool:
    """Not where it marks word pieces, or is one sign among others and there is a likelier place for the blank."""
    if names[0] == "_":
        return sum(1 for name in names if _MARKED["underscore"].fullmatch(name)) < 2
    if any(mark.fullmatch(name) for name in names for mark in _MARKED.values()) or names[0].lower() in ("<b>", "[b]"):
        return False
    has_signs = any(len(name) == 1 and not name.isalnum() and name not in "_ |'’-" for name in names)
    return not has_signs or (names[-1] == "_" and all(printed(name) or is_unknown_name(name) for name in names))


def guess_style(names: Sequence[str]) -> Style:
    """From what most of the labels look like. `names` are without the blank."""
    printing = [name for name in names if name and not _CONTROL.fullmatch(name)]
    longer = [name for name in printing if len(name) > 1]
    counts = {style: sum(1 for name in longer if mark.fullmatch(name)) for style, mark in _MARKED.items()}
    if not _byte_of_character().keys() >= set("".join(printing)):
        counts["byte-level"] = 0
    least = max(_LEAST_SHARE * len(longer), 1 if len(printing) < _SMALL_SET else 2)
    likely = sorted((style for style in counts if counts[style] >= least), key=lambda style: -counts[style])
    if len(likely) > 1 and counts[likely[0]] < 2 * counts[likely[1]] and likely[0] != "sentencepiece":
        raise ValueError(f"The labels could be in the style {likely[0]!r} or {likely[1]!r}: say which with style=")
    if likely:
        return likely[0]
    if any(WORD_START in name for name in printing):  # which is no letter of any script
        return "sentencepiece"
    has_space = any(name == " " or name in SPACE_NAMES for name in names)
    are_phones = longer and all(map(_ARPABET.fullmatch, printing))
    return "words" if are_phones and not has_space else "characters"


def guess_space(names: Sequence[str], style: Style) -> int | None:
    """The column of a "|" that stands for the space. The other names of the space need no guessing."""
    has_other = any(name == " " or name in SPACE_NAMES[1:] for name in names)
    return names.index("|") if "|" in names and style in ("characters", "words") and not has_other else None


def normal_labels(names: Sequence[str], style: Style, blank: int, space: int | None) -> list[str]:
    if style not in get_args(Style):
        raise ValueError(f"style must be one of {', '.join(get_args(Style))}, not {style!r}")
    boundary = " " if style == "characters" else WORD_START

    def normal(column: int, name: str) -> str:
        if column == blank:
            return ""
        if (space is not None and name == names[space]) or (name in SPACE_NAMES and len(name) > 1):
            return boundary
        if is_unknown_name(name):
            return UNKNOWN if style == "characters" else WORD_START + UNKNOWN + WORD_START
        if not name:  # only the blank may be "", so that its column can be told from the normal form
            return "<pad>"
        return name if _CONTROL.fullmatch(name) else _REWRITE[style](name)

    return [normal(column, name) for column, name in enumerate(names)]


def printed(label: str) -> str:
    """What a label in normal form prints, with a space for each word boundary."""
    if _BYTE.search(label):
        label = to_text(to_bytes(_BYTE.sub(lambda byte: to_text(bytes.fromhex(byte[1])), label)))
    elif _CONTROL.fullmatch(label):
        return ""
    return re.sub(rf"[\s{WORD_START}]+", " ", label).replace("\0", "")


def _from_wordpiece(name: str) -> str:
    """A piece without ## starts a word, unless its script has no spaces."""
    if name.startswith("##") and name[2:]:
        return name[2:]
    return name if is_unspaced(name[0]) or name[0] == WORD_START else WORD_START + name


def _from_subword_nmt(name: str) -> str:
    """A piece without @@ ends a word, unless its script has no spaces."""
    if name.endswith("@@") and name[:-2]:
        return name[:-2]
    return name if is_unspaced(name[-1]) else name + WORD_START


def _from_byte_level(name: str) -> str:
    text = to_text(b"".join(_byte_of_character().get(character, to_bytes(character)) for character in name))
    return re.sub("[\udc80-\udcff]", lambda byte: f"<0x{ord(byte[0]) & 255:02X}>", text).replace(" ", WORD_START)


@functools.cache
def _byte_of_character() -> dict[str, bytes]:
    """GPT-2 writes each byte as a character: a visible Latin-1 one as itself, the others from U+0100 on."""
    hidden = [byte for byte in range(256) if not chr(byte).isprintable() or byte == ord(" ")]
    return {chr(256 + hidden.index(byte) if byte in hidden else byte): bytes([byte]) for byte in range(256)}


_REWRITE: dict[Style, Callable[[str], str]] = {
    "characters": str,
    "sentencepiece": str,
    "underscore": lambda name: WORD_START + name[1:] if name.startswith("_") else name,
    "byte-level": _from_byte_level,
    "wordpiece": _from_wordpiece,
    "word-final": lambda name: name.replace("</w>", WORD_START),
    "subword-nmt": _from_subword_nmt,
    "words": lambda name: WORD_START + name,
}
