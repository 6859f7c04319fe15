"""The part of a text that each frame can be in, so that aligning takes time in proportion to the length.

A quick decode is compared with the text. Runs of words on which the two agree are *anchors*, and between two
anchors the alignment stays near the stretch of text between them.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from ctcfusion.alignment.graph import Graph
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.results.aligner import CORRIDOR_STEP, Bounds
from ctcfusion.text.scripts import UNSPACED
from ctcfusion.text.word_list import to_bytes

_UNIT = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")  # a word, or a character of a script without spaces
_RUN = 3  # units in an anchor; fewer agree by chance too often
_SPARE_ANCHORS = 1  # on either side, in case the nearest is wrong
_SPARE_POSITIONS = 16  # about three words
_UNITS_PER_ERROR = 8  # a guess, which only speeds up the comparison
_WIDEST = 1000  # positions on either side of an even pace, where there are no anchors: a minute of speech
_HASTE = 1.3  # times the mean pace, at which a path that must write unspoken text catches up


class Heard(NamedTuple):
    """A quick decode."""

    units: list[str]
    unit_times: np.ndarray
    starts: np.ndarray  # of the labels that print something other than a space
    stops: np.ndarray


def hear(engine: Engine, matrix: np.ndarray) -> Heard:
    """The likeliest label of each frame."""
    best = engine.plain.best_hypotheses(matrix, engine.greedy_config, 1)[0]
    return heard_in([engine.alphabet.pieces[token] for token in best.tokens], best.token_frames)


def heard_in(pieces: list[str], spans: list[tuple[int, int]]) -> Heard:
    """From the parts of a text, and their frames."""
    starts, stops = np.array(spans, int).reshape(-1, 2).T
    matches = list(_UNIT.finditer("".join(pieces)))
    times = np.repeat(starts, [len(piece) for piece in pieces])[[match.start() for match in matches]]
    is_speech = np.array([piece != " " for piece in pieces], bool)
    return Heard([match[0].lower() for match in matches], times, starts[is_speech], stops[is_speech])


def find_corridor(heard: Heard, words: Sequence[str], graph: Graph, frames: int, may_skip: bool) -> np.ndarray:
    """`Bounds` for every CORRIDOR_STEP frames. Unless it `may_skip` text, a path needs frames for all of it."""
    last = len(graph.first_arcs) - 2
    times, positions = _anchors(heard, words, graph.word_positions)
    times = np.r_[0, times, frames]
    positions = np.r_[0, positions, last]

    starts = np.arange(0, frames + 1, CORRIDOR_STEP)
    ends = starts + CORRIDOR_STEP
    anchor_before = np.searchsorted(times, starts, "left") - 1 - _SPARE_ANCHORS
    anchor_after = np.searchsorted(times, ends, "right") + _SPARE_ANCHORS
    even_low = np.interp(starts - CORRIDOR_STEP, times, positions) - _WIDEST
    even_high = np.interp(ends + CORRIDOR_STEP, times, positions) + _WIDEST
    low = np.maximum(positions.take(anchor_before, mode="clip"), even_low)
    high = np.minimum(positions.take(anchor_after, mode="clip"), even_high)
    if not may_skip:  # neither side of the corridor may move faster than a path can
        pace = starts * (_HASTE * last / max(frames, 1))
        low = np.minimum.accumulate(low - pace) + pace
        high = np.maximum.accumulate((high - pace)[::-1])[::-1] + pace

    corridor = np.empty(len(starts), Bounds.dtype)
    corridor["first_arc"] = graph.first_arcs.take(low.astype(int) - _SPARE_POSITIONS, mode="clip")
    corridor["end_arc"] = graph.first_arcs.take(high.astype(int) + _SPARE_POSITIONS, mode="clip")
    return corridor


def _anchors(heard: Heard, words: Sequence[str], word_positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their times and positions, both rising."""
    units = []
    positions = []
    for word, start, end in zip(words, word_positions.tolist(), word_positions[1:].tolist(), strict=False):
        bytes_per_character = len(to_bytes(word)) / max(len(word), 1)
        for match in _UNIT.finditer(word):
            units.append(match[0].lower())
            positions.append(min(start + int(match.start() * bytes_per_character), end))
    pairs = [
        (block.src_start + at, block.dest_start + at)
        for block in Levenshtein.opcodes(heard.units, units, score_hint=len(units) // _UNITS_PER_ERROR)
        if block.tag == "equal"
        for at in range(1, block.src_end - block.src_start - 1, _RUN)
    ]
    own_heard, own_written = np.array(pairs, int).reshape(-1, 2).T
    return heard.unit_times[own_heard], np.array(positions, int)[own_written]
