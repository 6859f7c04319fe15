"""The part of a text that each frame can be in, so that aligning takes time in proportion to the speech and the text.

A quick decode is compared with the text. Runs of words on which the two agree are *anchors*, and between two
anchors the alignment stays near the stretch of text between them.
"""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.alignment.graph import Graph
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.results.aligner import CORRIDOR_STEP, Bounds
from ctcfusion.text.scripts import UNSPACED, is_unspaced, word_length

_UNIT = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")  # a word, or a character of a script without spaces
_RUN = 3  # units in an anchor; fewer agree by chance too often
_MOST_PLACES = 64  # of one run in the text; a commoner one says little, and would take long
_MOST_DRIFT = 3  # units, by which speech and text may differ between two anchors that confirm each other
_SPARE_ANCHORS = 1  # on either side, in case the nearest is wrong
_SPARE_POSITIONS = 16  # about three words
_SPARE_WORDS = 150  # that are kept at either end of a long stretch of text which has no anchor
_WIDEST = 2000  # positions on either side of an even pace, where there are no anchors: two minutes of speech
_HASTE = 1.3  # times the mean pace, at which a path that must write unspoken text catches up


class Heard(NamedTuple):
    """The result of a quick decode."""

    units: list[str]
    unit_times: np.ndarray
    # These describe the labels that print something other than a space.
    starts: np.ndarray
    stops: np.ndarray
    letters: np.ndarray
    opens_word: np.ndarray


class Anchors(NamedTuple):
    """Places in the speech and in the text that belong together. Both rise."""

    units: np.ndarray  # of what was heard
    words: np.ndarray  # of the text


def hear(engine: Engine, matrix: np.ndarray) -> Heard:
    """Decode by taking the likeliest label of each frame."""
    best = engine.plain.best_hypotheses(matrix, engine.greedy_config, 1)[0]
    return heard_in([engine.alphabet.pieces[token] for token in best.tokens], best.token_frames)


def heard_in(pieces: list[str], spans: list[tuple[int, int]]) -> Heard:
    """Make a `Heard` of the parts of a text, and their frames."""
    starts, stops = np.array(spans, int).reshape(-1, 2).T
    matches = list(_UNIT.finditer("".join(pieces)))
    times = np.repeat(starts, [len(piece) for piece in pieces])[[match.start() for match in matches]]
    is_speech = np.array([piece != " " for piece in pieces], bool)
    letters = np.array([word_length(piece.strip()) for piece in pieces], int)
    has_spaces = any(" " in piece for piece in pieces)
    opens_word = np.array(
        [
            not has_spaces or before.endswith(" ") or piece.startswith(" ") or is_unspaced(piece[:1])
            for before, piece in itertools.pairwise([" ", *pieces])
        ],
        bool,
    )
    of_labels = (column[is_speech] for column in (starts, stops, letters, opens_word))
    return Heard([match[0].lower() for match in matches], times, *of_labels)


def find_anchors(heard: Heard, words: Sequence[str]) -> Anchors:
    """Find the longest chain of runs that the speech and the text have in the same order."""
    units_by_word = {word: _UNIT.findall(word.lower()) for word in set(words)}
    units = [unit for word in words for unit in units_by_word[word]]
    owners = np.repeat(np.arange(len(words)), [len(units_by_word[word]) for word in words])
    heard_runs = _runs(heard.units)
    wanted = set(heard_runs)
    places = defaultdict(list)
    for place, run in enumerate(_runs(units)):
        if run in wanted:
            places[run].append(place)
    usable = {run: own for run, own in places.items() if len(own) <= _MOST_PLACES}
    pairs = [(at, place) for at, run in enumerate(heard_runs) for place in reversed(usable.get(run, ()))]
    chain = np.array(_longest_rising_chain(pairs), int).reshape(-1, 2)

    # A run that the text has several times may be the wrong one of them, unless a neighbour confirms it.
    is_in_step = np.abs(np.diff(chain[:, 1] - chain[:, 0])) <= _MOST_DRIFT
    is_confirmed = (np.append(is_in_step, False) | np.append(False, is_in_step))[: len(chain)]
    is_unique = np.array([len(usable[heard_runs[at]]) == 1 for at in chain[:, 0].tolist()], bool)
    chain = chain[is_confirmed | is_unique]
    # Of runs that overlap, every third is enough. Each stands for its middle unit.
    middles = chain[np.diff(chain[:, 0] // _RUN, prepend=-1) > 0] + _RUN // 2
    return Anchors(middles[:, 0], owners[middles[:, 1]])


def _runs(units: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(units[shift:] for shift in range(_RUN)), strict=False))


def _longest_rising_chain(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Find the chain by patience sorting.

    The pairs rise in their first number, and where that is equal they fall in the second.
    """
    ends: list[int] = []  # by the length of a chain, the least second number that one ends with
    lasts: list[int] = []  # and the pair that has it
    previous = []
    for index, (_, second) in enumerate(pairs):
        length = bisect.bisect_left(ends, second)
        ends[length : length + 1] = [second]
        lasts[length : length + 1] = [index]
        previous.append(lasts[length - 1] if length else -1)
    chain = []
    index = lasts[-1] if lasts else -1
    while index >= 0:
        chain.append(pairs[index])
        index = previous[index]
    return chain[::-1]


def words_in_reach(heard: Heard, anchors: Anchors, count: int) -> np.ndarray:
    """Pick the words that may have been spoken. The others lie too far from any anchor for the speech."""
    is_in_reach = np.ones(count, bool)
    reaches = 2 * np.diff(np.r_[0, anchors.units, len(heard.units)]) + _SPARE_WORDS
    bounds = np.r_[0, anchors.words, count]
    for stretch in np.flatnonzero(np.diff(bounds) > 2 * reaches):
        is_in_reach[bounds[stretch] + reaches[stretch] : bounds[stretch + 1] - reaches[stretch]] = False
    return np.flatnonzero(is_in_reach)


def find_corridor(heard: Heard, anchors: Anchors, graph: Graph, frames: int, may_skip: bool) -> np.ndarray:
    """Return `Bounds` for every CORRIDOR_STEP frames. Unless it `may_skip` text, a path needs frames for all of it."""
    last = len(graph.first_arcs) - 2
    times = np.r_[0, heard.unit_times[anchors.units], frames]
    positions = np.r_[0, graph.word_positions[anchors.words], last]
    word_ends = np.r_[0, graph.word_positions[anchors.words + 1], last]

    starts = np.arange(0, frames + 1, CORRIDOR_STEP)
    ends = starts + CORRIDOR_STEP
    anchor_before = np.searchsorted(times, starts, "left") - 1 - _SPARE_ANCHORS
    anchor_after = np.searchsorted(times, ends, "right") + _SPARE_ANCHORS
    even_low = np.interp(starts - CORRIDOR_STEP, times, positions) - _WIDEST
    even_high = np.interp(ends + CORRIDOR_STEP, times, word_ends) + _WIDEST
    low = np.maximum(positions.take(anchor_before, mode="clip"), even_low)
    high = np.minimum(word_ends.take(anchor_after, mode="clip"), even_high)
    if not may_skip:  # neither side of the corridor may move faster than a path can
        pace = starts * (_HASTE * last / max(frames, 1))
        low = np.minimum.accumulate(low - pace) + pace
        high = np.maximum.accumulate((high - pace)[::-1])[::-1] + pace

    corridor = np.empty(len(starts), Bounds.dtype)
    corridor["first_arc"] = graph.first_arcs.take(low.astype(int) - _SPARE_POSITIONS, mode="clip")
    corridor["end_arc"] = graph.first_arcs.take(high.astype(int) + _SPARE_POSITIONS, mode="clip")
    return corridor
