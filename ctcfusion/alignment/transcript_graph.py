"""A transcript as people write it, as a graph that allows for its flaws.

Any run of words can be skipped, at a cost that soon stops growing with its length. Beside its labels, the graph has a
*wildcard*, which takes any speech at a price for each letter that is heard:

- between two words, for speech that the text lacks; and next to free where a word stands that the labels cannot spell;
- at a higher price in place of any word, as for "Mr.", which is not said as it is written.

So words are aligned where they fit the speech better than the wildcard does. Case, punctuation and the ends of lines
play no part.
"""

import functools
import re
import warnings
from typing import NamedTuple

import numpy as np

from ctcfusion.alignment.graph import ExtraArc, Graph, build_graph, text_positions
from ctcfusion.runtime.engine import Engine
from ctcfusion.support.messages import some_of
from ctcfusion.text.letters import SPOKEN_SIGNS
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import APOSTROPHES, word_length
from ctcfusion.text.word_list import to_bytes
from ctcfusion.text.written import NOTE, Piece, is_abbreviation, pieces_of


class _Price(NamedTuple):
    """The price of the wildcard in place of a word."""

    cost: float  # for starting it
    rate: float  # the factor on its price for each letter, which keeps it from taking long speech


# In nats. With these, words are found both in clear speech and in speech with every other word misheard.
UNLIKELIEST = 10.0  # what a frame can cost at most, so that one slip cannot outweigh a line
_LETTER_PRICE = 5.0  # of the wildcard
_HIGHEST_PRICE = 7.0  # for a word piece; above UNLIKELIEST, blanks would take speech more cheaply
_GAP = 20.0  # for starting it between two words; more than a chance match of one short word gains
_GAP_OF_UNSPELLABLE = 1.0
_MISSPELLED_WORD = _Price(8.0, 1.3)
_ABBREVIATION = _Price(3.0, 1.05)
_SKIPPED_WORD = 4.0

_MOST_UNSPELLABLE = 0.8  # as a share of the words, where there are more than a few
_FEW_WORDS = 20  # a short transcript may well be all numbers

# These may be speech or not: a remark in brackets, and a speaker's name before a line or a sentence.
_REMARK = r"[(（\[][^()（）\[\]]{1,100}[)）\]]"
_SPEAKER = r"(?:^|(?<=[.!?。！？\])”]\s))[->\s]{0,3}[^\W\da-z][\w.'’-]{0,20}(?: [^\Wa-z][\w.'’-]*){0,2}(?::(?!\S)|：)"
_MAY_BE_NOTE = re.compile(f"{_REMARK}|{_SPEAKER}", re.MULTILINE)


class WrittenWord(NamedTuple):
    """A word of the transcript."""

    piece: Piece
    line: int
    spelled: str | None  # as the labels write it: "" if it is not spoken, and None if they cannot
    may_be_note: bool


def written_words(lines: list[str], orthography: Orthography) -> list[WrittenWord]:
    text = "\n".join(lines)
    is_in_note = np.zeros(len(text) + 1, bool)
    for match in _MAY_BE_NOTE.finditer(text):
        is_in_note[match.start() : match.end()] = True
    spelled = functools.cache(functools.partial(_spelled, orthography))
    words = []
    line_start = 0
    for number, line in enumerate(lines):
        place = line_start
        for piece in pieces_of(line):
            place += len(piece.before) + len(piece.text)
            words.append(WrittenWord(piece, number, spelled(piece.text), is_in_note.item(place - len(piece.text))))
        line_start += len(line) + 1

    unspellable = [word.piece.text for word in words if word.spelled is None]
    if len(unspellable) > _MOST_UNSPELLABLE * max(len(words), _FEW_WORDS):
        warnings.warn(
            f"The labels cannot spell most of the transcript, such as {some_of(unspellable)}. "
            "Is it in another language? With phones, use a lexicon and align",
            stacklevel=2,
        )
    return words


def _spelled(orthography: Orthography, word: str) -> str | None:
    if NOTE.match(word):
        return ""
    parts = [stripped for part in orthography.write(word).split() if (stripped := part.strip(APOSTROPHES))]
    if all(map(orthography.can_spell, parts)):
        return (" " if orthography.has_spaces else "").join(parts)
    is_spoken = any(character.isalnum() or character in SPOKEN_SIGNS for character in word)
    return None if is_spoken else ""


def wildcard_prices(pieces: list[str]) -> np.ndarray:
    """Return the wildcard's price for each label that may be heard."""
    prices = [_LETTER_PRICE * word_length(piece.strip()) for piece in pieces]
    return np.minimum(prices, _HIGHEST_PRICE).astype(np.float32)


def graph_of_transcript(engine: Engine, words: list[WrittenWord]) -> Graph:
    """Build the graph.

    Each word that the labels can spell is its bytes and then a space, which may be skipped for nothing.
    """
    wildcard = engine.tables.closing_label
    text = bytearray()
    extras = []
    starts = []
    gap_costs = {}
    skips = []
    for word in words:
        start = len(text)
        starts.append(start)
        if word.spelled is None and not word.may_be_note:
            gap_costs[start] = _GAP_OF_UNSPELLABLE
        elif word.spelled:
            text += to_bytes(word.spelled) + b" "
            gap_costs.setdefault(start, _GAP)
            skips.append((start, len(text), 0.0 if word.may_be_note else _SKIPPED_WORD))
            price = _ABBREVIATION if is_abbreviation(word.piece.text) else _MISSPELLED_WORD
            if not word.may_be_note:
                extras.append(ExtraArc(start, len(text), wildcard, len(text) - 1, *price))
    gap_costs.setdefault(len(text), _GAP)
    extras += [ExtraArc(place, place, wildcard, cost=cost) for place, cost in gap_costs.items()]

    positions = text_positions(bytes(text))
    spaces = np.flatnonzero(positions["byte"] == ord(" "))
    positions["skip"][spaces] = spaces + 1
    for start, end, cost in skips:
        positions["skip"][start] = end
        positions["skip_cost"][start] = cost
    arcs, first_arcs = build_graph(engine.assembly, positions, extras, notes_positions=True)
    return Graph(arcs, first_arcs, 0, np.array([*starts, len(text)]))  # the speech may end anywhere in the text
