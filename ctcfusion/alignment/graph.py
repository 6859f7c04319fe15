"""All the ways in which labels can write a given text, as a graph for the aligner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, i4, inline, int64, kernel, struct, u1
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.inputs import FIRST_ENTRY, SPACE
from ctcfusion.search.results.aligner import Arc
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie, child
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.pronunciations import read_spellings, separator_label
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.word_list import to_bytes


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


class ExtraArc(Record):
    """An arc that does not come from the text's bytes. See `viterbi.Arc`."""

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
    extras: Array[ExtraArc]  # sorted by source
    first_arcs: Array[i4]
    arcs: Array[Arc]  # none on the first pass, which only counts
    count: int


def build_graph(
    assembly: Assembly, positions: np.ndarray, extras: Sequence[tuple], notes_positions: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The arcs, and the first of each position. The first arc of a position is its blank."""
    builder = _Builder(labels=assembly.label_trie, blank=assembly.tables.blank, notes_positions=notes_positions)
    builder.positions = positions
    builder.extras = np.array(sorted(extras), ExtraArc.dtype)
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


def graph_of_words(assembly: Assembly, words: list[str]) -> Graph:
    """For words that have been through the orthography. The space after the last may be left out."""
    if assembly.lexicon and assembly.tables.has_pronunciations:
        return _graph_of_pronunciations(assembly, assembly.lexicon, words)
    orthography = assembly.alphabet._orthography
    for word in dict.fromkeys(words):
        if not orthography.can_spell(word):
            raise ValueError(f"The labels cannot spell {word!r}; align_transcript takes text of any kind")
    spelled = [to_bytes(word) + b" " * orthography.has_spaces for word in words]
    arcs, first_arcs = build_graph(assembly, text_positions(b"".join(spelled)), ())
    final_positions = 1 + (orthography.has_spaces and bool(words))
    return Graph(arcs, first_arcs, first_arcs[-1 - final_positions], np.cumsum([0, *map(len, spelled)]))


def _graph_of_pronunciations(assembly: Assembly, lexicon: Lexicon, words: list[str]) -> Graph:
    """Each spelling of each word is a chain. The last word's may stop before its separator."""
    separator, spellings = separator_label(assembly.alphabet), _spellings(assembly, lexicon, words)
    extras, starts = [], [0]
    for place, word in enumerate(words, 1):
        entry, ways = spellings[word]
        ways = {way[:-1] if place == len(words) and way[-1] == separator else way for way in ways}
        start, free = starts[-1], starts[-1] + 1
        starts.append(free + sum(len(way) - 1 for way in ways))
        for way in sorted(ways):
            path = [start, *range(free, free + len(way) - 1), starts[-1]]
            entries = [NO_WORD] * (len(way) - 1) + [entry]
            extras += [(*fields, 0.0, 1.0) for fields in zip(path[:-1], path[1:], way, entries, strict=True)]
            free += len(way) - 1
    if separator is not None:
        extras += [(start, start, separator, NO_WORD, 0.0, 1.0) for start in starts]
    arcs, first_arcs = build_graph(assembly, np.zeros(starts[-1] + 1, Position.dtype), extras)
    return Graph(arcs, first_arcs, first_arcs[-2], np.array(starts))


def _spellings(assembly: Assembly, lexicon: Lexicon, words: list[str]) -> dict[str, tuple[int, set[tuple[int, ...]]]]:
    """The entry and the spellings of each word. It is the lexicon's word as it stands, or else in another case."""
    listed, key = assembly.vocabulary.words, assembly.vocabulary.speller.caseless_keys
    entries = {word: entry for entry, word in enumerate(listed.strings(), FIRST_ENTRY)}
    own_form = {word: word for word in words if word in entries}
    if missing := set(words) - own_form.keys():
        by_key = dict(zip(listed.converted(key).strings(), listed.strings(), strict=True))
        if unlisted := [word for word in missing if key(word) not in by_key]:
            raise ValueError(f"{min(unlisted)!r} is not in the lexicon")
        own_form |= {word: by_key[key(word)] for word in missing}
    ways: dict[str, set[tuple[int, ...]]] = {form: set() for form in own_form.values()}
    if pairs := [pair for pair in zip(lexicon.words, lexicon.spellings or (), strict=True) if pair[0] in ways]:
        used = Lexicon([word for word, _ in pairs], [spelling for _, spelling in pairs])
        for word, labels in zip(used.words, read_spellings(assembly.alphabet, used), strict=True):
            ways[word].add(labels)
    return {word: (entries[form], ways[form]) for word, form in own_form.items()}


@inline
def _add_arc(builder: _Builder, label: int, entry: int, target: int, cost: float, rate: float) -> None:
    if len(builder.arcs):
        arc, skip = builder.arcs[builder.count], builder.positions[target].skip
        arc.label = label
        arc.entry = entry
        arc.first_next = builder.first_arcs[target]
        arc.end_next = builder.first_arcs[target + 1]
        arc.skip = builder.first_arcs[skip]
        arc.cost = cost
        arc.rate = rate
    builder.count += 1


@inline
def _add_label_arcs(builder: _Builder, node: int, position: int) -> None:
    """For each label that prints what leads to `node`, and then the text from the position on."""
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
