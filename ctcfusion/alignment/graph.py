"""All the ways in which labels can write a given text, as a graph for the aligner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, i4, inline, int64, kernel, struct, u1
from ctcfusion.search.inputs import SPACE
from ctcfusion.search.lattice import NO_WORD
from ctcfusion.search.results.aligner import Arc
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie, child
from ctcfusion.tables.assembly import Assembly


class Graph(NamedTuple):
    arcs: np.ndarray
    first_arcs: np.ndarray  # by position, and last the number of arcs
    first_final_arc: int  # the text is complete at the positions from this arc's on
    word_positions: np.ndarray  # where each word starts, and last the final position


class Position(Record):
    """A place in the text, between two of its bytes."""

    byte: u1  # the next; 0 where no label leads on
    allows_space: u1  # a label may print a space here that the text does not have, or has had already
    skip: i4  # a later position that can be reached without a frame, or 0
    skip_cost: f4


class ExtraArc(NamedTuple):
    """An arc that does not come from the text's bytes. See `Arc`."""

    source: int  # a position
    target: int
    label: int
    entry: int = NO_WORD
    cost: float = 0.0
    rate: float = 1.0


class _ExtraRecord(Record):
    """An `ExtraArc`, for compiled code."""

    source: i4
    target: i4
    label: i4
    entry: i4
    cost: f4
    rate: f4


@struct
class _Builder(Struct):
    labels: Trie  # of what they print; an entry is a label plus one
    blank: int
    notes_positions: int  # the entry of a label's arc is the position that it leads to
    positions: Array[Position]
    extras: Array[_ExtraRecord]  # sorted by source
    first_arcs: Array[i4]
    arcs: Array[Arc]  # none on the first pass, which only counts
    count: int


def build_graph(
    assembly: Assembly, positions: np.ndarray, extras: Sequence[ExtraArc], notes_positions: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the arcs, and the first of each position. The first arc of a position is its blank."""
    builder = _Builder(labels=assembly.label_trie, blank=assembly.tables.blank, notes_positions=notes_positions)
    builder.positions = positions
    builder.extras = np.array(sorted(extras), _ExtraRecord.dtype)
    builder.first_arcs = np.zeros(len(positions) + 1, np.int32)
    _add_arcs(builder)
    builder.arcs = np.empty(builder.count, Arc.dtype)
    _add_arcs(builder)
    return builder.arcs[:], builder.first_arcs[:]


def text_positions(text: bytes) -> np.ndarray:
    positions = np.zeros(len(text) + 1, Position.dtype)
    positions["byte"][:-1] = np.frombuffer(text, np.uint8)
    positions["allows_space"][0] = True
    positions["allows_space"][1:] = positions["byte"][:-1] == SPACE
    return positions


@inline
def _add_arc(builder: _Builder, label: int, entry: int, target: int, cost: float, rate: float) -> None:
    if len(builder.arcs):
        arc = builder.arcs[builder.count]
        skip = builder.positions[target].skip
        arc.label = label
        arc.entry = entry
        arc.first_next = builder.first_arcs[target]
        arc.end_next = builder.first_arcs[target + 1]
        arc.skip = builder.first_arcs[skip]
        arc.skip_cost = builder.positions[target].skip_cost
        arc.cost = cost
        arc.rate = rate
    builder.count += 1


@inline
def _add_label_arcs(builder: _Builder, node: int, position: int) -> None:
    """Add an arc for each label that prints what leads to `node`, and then the text from the position on."""
    while node != OUTSIDE:
        entry = builder.labels.nodes[node].entry
        if entry:
            _add_arc(builder, entry - 1, position if builder.notes_positions else NO_WORD, position, 0.0, 1.0)
        node = child(builder.labels, node, builder.positions[position].byte)
        position += 1


@kernel
def _add_arcs(builder: _Builder) -> None:
    builder.count = 0
    extra = 0
    for position in range(len(builder.positions)):
        builder.first_arcs[position] = builder.count
        _add_arc(builder, builder.blank, NO_WORD, position, 0.0, 1.0)
        _add_label_arcs(builder, int64(ROOT), position)
        if builder.positions[position].allows_space:
            _add_label_arcs(builder, child(builder.labels, ROOT, SPACE), position)
        while extra < len(builder.extras) and builder.extras[extra].source == position:
            arc = builder.extras[extra]
            _add_arc(builder, arc.label, arc.entry, arc.target, arc.cost, arc.rate)
            extra += 1
    builder.first_arcs[len(builder.positions)] = builder.count
