"""A transcript as people write it, as a graph that allows for its flaws.

Beside its labels, the graph has a *wildcard*, which takes any speech at a price for each letter that is heard:

- between lines, and at a higher price between words, for speech that the text lacks;
- in place of a word that the labels cannot spell;
- at a higher price in place of any word, as for "Mr.", which is not said as it is written.

A whole line can be passed over for nothing. So a line is aligned where its words fit the speech better than the
wildcard does. Case and punctuation play no part.
"""

import functools
import re
from typing import NamedTuple

import numpy as np

from ctcfusion.alignment.graph import ExtraArc, Graph, build_graph, text_positions
from ctcfusion.runtime.engine import Engine
from ctcfusion.support.messages import some_of
from ctcfusion.text.letters import SPOKEN_SIGNS
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import APOSTROPHES, UNSPACED, word_length
from ctcfusion.text.word_list import to_bytes


class _Price(NamedTuple):
    """Of the wildcard in place of a word."""

    cost: float  # for starting it
    rate: float  # the factor on its price for each letter, which keeps it from taking long speech


# In nats. With these, lines are found both in clear speech and in speech with every other word misheard.
UNLIKELIEST = 10.0  # what a frame can cost at most, so that one slip cannot outweigh a line
_LETTER_PRICE = 5.0  # of the wildcard
_HIGHEST_PRICE = 7.0  # for a word piece; above UNLIKELIEST, blanks would take speech more cheaply
_GAP_BETWEEN_LINES = 6.0  # for starting it there
_GAP_BETWEEN_WORDS = 25.0  # more than a chance match of one short word gains
_MISSPELLED_WORD = _Price(8.0, 1.3)
_ABBREVIATION = _Price(3.0, 1.05)  # such as Mr., which is likely to be said otherwise
_UNSPELLABLE_WORD = _Price(1.0, 1.02)

_MOST_UNSPELLABLE = 0.8  # as a share of the words, where there are more than a few
_FEW_WORDS = 20  # a short transcript may well be all numbers
_NOTE = re.compile(r"\[[^\[\]]*\]|<[^<>]*>")  # such as [Applause], which is not speech
_SHORT_FORM = re.compile(r"\W*(?:[A-Z]?[b-df-hj-np-tv-xz]{1,4}|Prof|etc)\.\W*")
# A word with the punctuation around it. In a script without spaces, each character is one.
_WORD = re.compile(rf"{_NOTE.pattern}[^\w\s]*|[^\w\s\[<]*[{UNSPACED}][^\w\s\[<]*|[^\s{UNSPACED}]+")


class WrittenWord(NamedTuple):
    """A word of the transcript."""

    text: str
    line: int
    spelled: str | None  # as the labels write it: "" if it is not spoken, and None if they cannot


def written_words(lines: list[str], orthography: Orthography) -> list[WrittenWord]:
    spelled = functools.cache(functools.partial(_spelled, orthography))
    words = [
        WrittenWord(text, number, spelled(text)) for number, line in enumerate(lines) for text in _WORD.findall(line)
    ]
    unspellable = [word.text for word in words if word.spelled is None]
    if len(unspellable) > _MOST_UNSPELLABLE * max(len(words), _FEW_WORDS):
        raise ValueError(
            f"The labels cannot spell most of the transcript, such as {some_of(unspellable)}. "
            "Is it in another language? With phones, use a lexicon and align"
        )
    return words


def _spelled(orthography: Orthography, word: str) -> str | None:
    if _NOTE.match(word):
        return ""
    parts = [stripped for part in orthography.write(word).split() if (stripped := part.strip(APOSTROPHES))]
    if all(map(orthography.can_spell, parts)):
        return (" " if orthography.has_spaces else "").join(parts)
    is_spoken = any(character.isalnum() or character in SPOKEN_SIGNS for character in word)
    return None if is_spoken else ""


def wildcard_prices(pieces: list[str]) -> np.ndarray:
    """For each label that may be heard."""
    prices = [_LETTER_PRICE * word_length(piece.strip()) for piece in pieces]
    return np.minimum(prices, _HIGHEST_PRICE).astype(np.float32)


def _price_in_place_of(word: WrittenWord) -> _Price:
    if word.spelled is None:
        return _UNSPELLABLE_WORD
    return _ABBREVIATION if _SHORT_FORM.fullmatch(word.text) else _MISSPELLED_WORD


def graph_of_transcript(engine: Engine, words: list[WrittenWord]) -> Graph:
    """Each word is its bytes and then a space, which may be skipped. So may each line."""
    wildcard = engine.tables.closing_label
    text = bytearray()
    extras = []
    starts = []
    line_starts: dict[int, int] = {}
    for word in words:
        start = len(text)
        starts.append(start)
        starts_line = line_starts.setdefault(word.line, start) == start
        if word.spelled != "":
            text += to_bytes(word.spelled or "") + b" "
            extras.append(
                ExtraArc(start, start, wildcard, cost=_GAP_BETWEEN_LINES if starts_line else _GAP_BETWEEN_WORDS)
            )
            extras.append(ExtraArc(start, len(text), wildcard, len(text) - 1, *_price_in_place_of(word)))
    extras.append(ExtraArc(len(text), len(text), wildcard, cost=_GAP_BETWEEN_LINES))

    positions = text_positions(bytes(text))
    spaces = np.flatnonzero(positions["byte"] == ord(" "))
    positions["skip"][spaces] = spaces + 1
    bounds = sorted({*line_starts.values(), len(text)})
    positions["skip"][bounds[:-1]] = bounds[1:]
    arcs, first_arcs = build_graph(engine.assembly, positions, extras, notes_positions=True)
    return Graph(arcs, first_arcs, first_arcs[-2], np.array([*starts, len(text)]))
