"""The ways in which label sets mark words, and their one normal form.

The normal form is pyctcdecode's. The blank is "". A word boundary is " " among characters, and "▁" among word
pieces. A byte that is only part of a character is written <0xC3>.
"""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, get_args

from ctcfusion.text.scripts import LONE_BYTES, UNKNOWN, is_unspaced
from ctcfusion.text.word_list import to_bytes, to_text

Style = Literal[
    "characters", "sentencepiece", "underscore", "byte-level", "wordpiece", "word-final", "subword-nmt", "words"
]

WORD_START = "▁"
SPACE_TOKEN = "<space>"
SURE_SPACE_NAMES = (SPACE_TOKEN, "<SPACE>", "[SPACE]", "[space]", "<sp>", WORD_START)
SPACE_NAMES = ("|", *SURE_SPACE_NAMES)  # a bar may also be a sign like any other
SPACE_TOKENS = (*SPACE_NAMES, "_")  # in a language model of characters

_BLANK = re.compile(r"|[<\[](pad|blank|blk|ctc[-_]?blank|ctc|eps|epsilon)[>\]]", re.IGNORECASE)
_UNKNOWN = re.compile(r"[<\[]unk[>\]]", re.IGNORECASE)
CONTROL = re.compile(r"(?!</w>$)<[^<>]+>|\[[^\[\]]+\]")

_BYTE = re.compile(r"<0x([0-9A-F]{2})>")

_CHARACTER_SHARE = 0.95  # a model of characters may still have a few names, such as noises


def is_blank_name(name: str) -> bool:
    return _BLANK.fullmatch(name) is not None


def is_unknown_name(name: str) -> bool:
    return _UNKNOWN.fullmatch(name) is not None


def are_mostly_characters(words: Collection[str]) -> bool:
    """Say whether most labels are single characters or names of the space, as in a model of characters."""
    return sum(len(word) == 1 or word in SPACE_NAMES for word in words) >= _CHARACTER_SHARE * len(words)


def space_token(likeliest_first: Iterable[str]) -> list[str]:
    """Return what a model of characters has for the space: one token, or none.

    Its text may have had a bar as a sign, too.
    """
    return [word for word in likeliest_first if word in SPACE_TOKENS][:1]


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
        return name if CONTROL.fullmatch(name) else _REWRITE[style](name)

    return [normal(column, name) for column, name in enumerate(names)]


def printed(label: str) -> str:
    """Return what a label in normal form prints, with a space for each word boundary."""
    if _BYTE.search(label):
        label = to_text(to_bytes(_BYTE.sub(lambda byte: to_text(bytes.fromhex(byte[1])), label)))
    elif CONTROL.fullmatch(label):
        return " " if label in SURE_SPACE_NAMES else ""
    return re.sub(rf"[\s{WORD_START}]+", " ", label).replace("\0", "")


def _from_wordpiece(name: str) -> str:
    """Convert WordPiece labels, in which a piece without ## starts a word unless its script has no spaces."""
    if name.startswith("##") and name[2:]:
        return name[2:]
    return name if is_unspaced(name[0]) or name[0] == WORD_START else WORD_START + name


def _from_subword_nmt(name: str) -> str:
    """Convert subword-nmt labels, in which a piece without @@ ends a word unless its script has no spaces."""
    if name.endswith("@@") and name[:-2]:
        return name[:-2]
    return name if is_unspaced(name[-1]) else name + WORD_START


def _from_byte_level(name: str) -> str:
    text = to_text(b"".join(byte_of_character().get(character, to_bytes(character)) for character in name))
    return re.sub(f"[{LONE_BYTES}]", lambda byte: f"<0x{ord(byte[0]) & 255:02X}>", text).replace(" ", WORD_START)


@functools.cache
def byte_of_character() -> dict[str, bytes]:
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
