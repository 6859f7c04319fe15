"""All the ways in which labels can write a given text, as a graph for the aligner."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.inputs import FIRST_ENTRY
from ctcfusion.search.results.viterbi import Arc
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.vocabulary import read_spellings, separator_label
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.word_list import to_bytes

Positions = list[list[tuple[int, int, int]]]
"""For each position, its arcs as (label, entry, next position)."""


class Graph(NamedTuple):
    arcs: np.ndarray
    first_final_arc: int  # the text is complete at the positions from this arc's on


def build_graph(alphabet: Alphabet, assembly: Assembly, text: str) -> Graph:
    if assembly.lexicon and assembly.tables.has_pronunciations:
        positions, final_positions = _spelled(alphabet, assembly, assembly.lexicon, text.split()), 1
    else:
        positions, final_positions = _printed(alphabet, alphabet.in_own_case(text).split()), 1 + bool(text.split())
    firsts = np.cumsum([0, *(len(arcs) + 1 for arcs in positions)]).tolist()
    rows = [
        (label, entry, firsts[to], firsts[to + 1])
        for position, arcs in enumerate(positions)
        for label, entry, to in [(alphabet.blank, NO_WORD, position), *arcs]
    ]
    return Graph(np.array(rows, Arc.dtype), firsts[-1 - final_positions])


def _printed(alphabet: Alphabet, words: list[str]) -> Positions:
    """Positions are those in the text's bytes. The space after the last word may be left out."""
    for word in words:
        if not alphabet.can_spell(word):
            raise ValueError(f"The labels cannot spell {word!r}")
    text = to_bytes("".join(f"{word} " for word in words))
    labels = {to_bytes(alphabet.pieces[label]): label for label in alphabet.canonical if label != alphabet.blank}
    longest = max(map(len, labels), default=0)

    def arcs(at: int) -> Iterator[tuple[int, int, int]]:
        # At the start of a word, a label may print a space that the text has had already.
        for spare in (b"", b" ") if at == 0 or text[at - 1 : at] == b" " else (b"",):
            for end in range(at, min(at + longest, len(text)) + 1):
                if spare + text[at:end] in labels:
                    yield labels[spare + text[at:end]], NO_WORD, end

    return [list(arcs(at)) for at in range(len(text) + 1)]


def _spelled(alphabet: Alphabet, assembly: Assembly, lexicon: Lexicon, words: list[str]) -> Positions:
    """Each spelling of each word is a chain. The last word's may stop before its separator."""
    entries = {word: entry for entry, word in enumerate(assembly.words.strings(), FIRST_ENTRY)}
    spellings, separator = _spellings(alphabet, lexicon, words), separator_label(alphabet)
    positions: Positions = [[]]
    for place, word in enumerate(words, 1):
        ways = {way[:-1] if place == len(words) and way[-1] == separator else way for way in spellings[word]}
        start = len(positions) - 1
        end = start + 1 + sum(len(way) - 1 for way in ways)
        positions[start] += [] if separator is None else [(separator, NO_WORD, start)]
        for way in sorted(ways):
            at = start
            for label in way[:-1]:
                positions[at].append((label, NO_WORD, len(positions)))
                at = len(positions)
                positions.append([])
            positions[at].append((way[-1], entries[word], end))
        positions.append([])
    positions[-1] += [] if separator is None else [(separator, NO_WORD, len(positions) - 1)]
    return positions


def _spellings(alphabet: Alphabet, lexicon: Lexicon, words: list[str]) -> dict[str, list[tuple[int, ...]]]:
    found: dict[str, list[tuple[int, ...]]] = {word: [] for word in words}
    if missing := found.keys() - set(lexicon.words):
        raise ValueError(f"{min(missing)!r} is not in the lexicon")
    if pairs := [pair for pair in zip(lexicon.words, lexicon.spellings or (), strict=True) if pair[0] in found]:
        used = Lexicon([word for word, _ in pairs], [spelling for _, spelling in pairs])
        for word, labels in zip(used.words, read_spellings(alphabet, used), strict=True):
            found[word].append(labels)
    return found
