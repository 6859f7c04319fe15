"""Text as people write it: its words, with the punctuation around them, and where its sentences end."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ctcfusion.text.scripts import UNSPACED, continues_letter

NOTE = re.compile(r"\[[^\[\]]*\]|<[^<>]*>")
"""Such as [Applause], which is not speech."""

_OPENING = "“‘«(（《〈「『【"
_SIGNS = rf"[^\w\s\[<{_OPENING}{UNSPACED}]*"
# A word ends at a space or after a dash. In a script without spaces, each character is one.
_WORD = re.compile(
    rf"(?:{NOTE.pattern}){_SIGNS}|[^\w\s\[<{UNSPACED}]*[{UNSPACED}]{_SIGNS}"
    rf"|[^\s{UNSPACED}]+?(?:(?:--+|—+){_SIGNS}|(?=[\s{UNSPACED}]|[{_OPENING}]+[{UNSPACED}]|$))"
)
_SHORT_FORM = re.compile(r"\W*(?:[A-Z]?[b-df-hj-np-tv-xz]{1,4}|Prof|etc)\.\W*")
_SENTENCE_END = re.compile(r"[.!?…。！？؟।۔][\W_]*$")
_CLAUSE_END = re.compile(r"(?:[,;:，、；：،؛)）\]—–”»」』]|--)[\W_]*$")


class Piece(NamedTuple):
    """A word as it is written, with its frames if it was heard."""

    before: str  # the white space between it and the word before
    text: str
    start: int | None = None
    end: int | None = None
    confidence: float = 0.0
    is_note: bool = False  # it is shown, and is not speech


def pieces_of(text: str) -> list[Piece]:
    """Cut a text into pieces. Joined again, they are the text without the white space at its end."""
    pieces: list[Piece] = []
    done = 0
    for match in _WORD.finditer(text):
        if pieces and match.start() == done and continues_letter(match[0][0]):
            pieces[-1] = pieces[-1]._replace(text=pieces[-1].text + match[0])
        else:
            pieces.append(Piece(text[done : match.start()], match[0]))
        done = match.end()
    return pieces


def joined(pieces: Iterable[Piece]) -> str:
    return "".join(piece.before + piece.text for piece in pieces).lstrip()


def is_abbreviation(word: str) -> bool:
    """Say whether a word is like Mr., which is said otherwise and ends no sentence."""
    return _SHORT_FORM.fullmatch(word) is not None


def ends_sentence(word: str) -> bool:
    return _SENTENCE_END.search(word) is not None and not is_abbreviation(word)


def ends_clause(word: str) -> bool:
    return ends_sentence(word) or _CLAUSE_END.search(word) is not None
