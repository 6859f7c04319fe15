"""Where subtitles break: into cues, by dynamic programming over the whole text, and each cue into lines."""

import itertools
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ctcfusion.text.written import ends_clause, ends_sentence

# The usual limits of subtitles
LINE_WIDTH = 42
LONGEST_CUE = 7.0  # seconds
SHORTEST_CUE = 1.0

_PAUSE = 0.4  # seconds, from which one is as good a place to break as a comma
_LONG_PAUSE = 1.0  # inside a cue, it would show words long before they are said

# What a cue costs. One break is free at the end of a sentence, and dearest between two words that run on.
_AT_CLAUSE = 2.0
_BETWEEN_WORDS = 10.0
_INSIDE_WORD = 5.0  # on top of that, in a script whose words we cannot tell apart
_CUE = 1.0
_EMPTINESS = 3.0  # times the square of the share of a cue that is empty, which keeps cues alike in length
_SENTENCE_INSIDE = 2.5
_PAUSE_INSIDE = 8.0  # for each second beyond a long pause
_TOO_SHORT = 4.0
_LONE_WORD = 40.0  # of a longer sentence

# What a break between two lines costs, in characters of imbalance
_LINE_NOT_AT_CLAUSE = 14
_LONE_WORD_LINE = 30


@dataclass
class Atom:
    """Text that is never broken."""

    before: str  # the white space before it
    text: str
    start: float  # in seconds
    end: float
    is_word_end: bool = True  # it surely ends a word
    ends_passage: bool = False  # as at the end of a segment, where a break is welcome
    must_end_cue: bool = False

    def __post_init__(self) -> None:
        self.width = width_of(self.text)


def width_of(text: str) -> int:
    """Return a text's width in columns. A Chinese character takes two, and an accent none."""
    if text.isascii():
        return len(text)
    marks = ("Mn", "Me", "Cf")
    return sum(
        1 + (unicodedata.east_asian_width(own) in "WF") for own in text if unicodedata.category(own) not in marks
    )


def _break_cost(atom: Atom, pause: float) -> float:
    if atom.ends_passage or atom.must_end_cue or ends_sentence(atom.text):
        return 0.0
    if ends_clause(atom.text):
        return _AT_CLAUSE
    cost = _BETWEEN_WORDS + _INSIDE_WORD * (not atom.is_word_end)
    return _AT_CLAUSE + (cost - _AT_CLAUSE) * (1 - min(pause / _PAUSE, 1.0) ** 2)


def cut_into_cues(atoms: Sequence[Atom]) -> list[Sequence[Atom]]:
    pauses = [*(after.start - atom.end for atom, after in itertools.pairwise(atoms)), math.inf]
    break_costs = [_break_cost(atom, max(pause, 0.0)) for atom, pause in zip(atoms, pauses, strict=False)]
    is_whole = [True, *(cost == 0 for cost in break_costs[:-1]), True]  # whether a sentence may start at each place
    totals = [0.0] + [math.inf] * len(atoms)
    firsts = [0] * (len(atoms) + 1)
    for first, opening in enumerate(atoms):
        lines = 1
        line_width = -len(opening.before)
        width = line_width
        inner_cost = 0.0
        for last in range(first, len(atoms)):
            atom = atoms[last]
            width += len(atom.before) + atom.width
            line_width += len(atom.before) + atom.width
            if line_width > LINE_WIDTH and last > first:
                lines += 1
                line_width = atom.width
            if last > first and (lines > 2 or atom.end - opening.start > LONGEST_CUE):
                break
            cost = totals[first] + inner_cost + break_costs[last] + _CUE
            cost += _EMPTINESS * (1 - width / (2 * LINE_WIDTH)) ** 2
            cost += _TOO_SHORT * (atom.end + pauses[last] - opening.start < SHORTEST_CUE)
            cost += _LONE_WORD * (last == first and not (is_whole[first] and is_whole[last + 1]))
            if cost < totals[last + 1]:
                totals[last + 1] = cost
                firsts[last + 1] = first
            if atom.must_end_cue:
                break
            inner_cost += _SENTENCE_INSIDE * is_whole[last + 1] + _PAUSE_INSIDE * max(pauses[last] - _LONG_PAUSE, 0.0)
    cues = []
    end = len(atoms)
    while end:
        cues.append(atoms[firsts[end] : end])
        end = firsts[end]
    return cues[::-1]


def text_of(atoms: Sequence[Atom]) -> str:
    return "".join(atom.before + atom.text for atom in atoms).removeprefix(atoms[0].before)


def cut_into_lines(cue: Sequence[Atom]) -> list[str]:
    """Break a cue into lines. Two lines are of about one length, unless punctuation offers a better place."""
    if len(cue) == 1 or width_of(text_of(cue)) <= LINE_WIDTH:
        return [text_of(cue)]

    def cost(place: int) -> tuple[int, int]:
        upper = width_of(text_of(cue[:place]))
        lower = width_of(text_of(cue[place:]))
        last = cue[place - 1]
        awkwardness = _LINE_NOT_AT_CLAUSE * (not ends_clause(last.text)) * (1 + (not last.is_word_end))
        awkwardness += _LONE_WORD_LINE * (place in (1, len(cue) - 1))
        return max(upper, lower, LINE_WIDTH), abs(upper - lower) + awkwardness

    place = min(range(1, len(cue)), key=cost)
    return [text_of(cue[:place]), text_of(cue[place:])]
