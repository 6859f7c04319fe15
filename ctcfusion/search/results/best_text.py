"""The best text so far, as UTF-8. Its stable part is written once, so a stream never goes over it again."""

import numpy as np

from ctcfusion.jit import Array, compiled, inline, int64, kernel, u1
from ctcfusion.search.going_back import checkpoint, saved_place
from ctcfusion.search.inputs import BOUNDARY, MARK, SPACE, UNIT, Tables
from ctcfusion.search.lattice import JOIN, Lattice, Link
from ctcfusion.search.prefixes import expected_score
from ctcfusion.search.state import BestText, Search

_UNCOMMITTED_LABELS = 256
"""Agreed labels that stay in the lattice, as room for alternatives and context for alignment."""


@inline
def begin_text(best_text: BestText) -> None:
    best_text.size = best_text.begin
    best_text.stable_size = best_text.begin
    best_text.stable_link = 0


@compiled
def _write_after_stable(search: Search, last: int) -> int:
    """Write the labels from the stable part up to the link `last`. Return the text's new size, or NO_ROOM."""
    lattice = search.lattice
    best_text = search.best_text
    count = 0
    while last != best_text.stable_link:
        lattice.path[count] = last
        count += lattice.links[last].label != JOIN
        last = lattice.links[last].parent
    size = best_text.stable_size
    for at in range(count - 1, -1, -1):
        link = lattice.links[lattice.path[at]]
        size = write_label(search.tables, link.label, link.entry, best_text.text, best_text.begin, size)
    return size


@inline
def _meet(lattice: Lattice, a: int, b: int) -> int:
    """Return the last link that two share. A link's number is higher than its parent's, so the higher steps back."""
    while a != b:
        later = max(a, b)
        b = min(a, b)
        a = lattice.links[later].parent
    return a


@compiled
def _common_ancestor(search: Search) -> int:
    """Return the last link that is shared by every prefix that the search has or may go back to.

    All of those descend from the prefixes of the oldest checkpoint.
    """
    trail = search.trail
    ancestor = search.beam.prefixes[0].link
    if trail.first == trail.end:
        for index in range(search.beam.size):
            ancestor = _meet(search.lattice, ancestor, search.beam.prefixes[index].link)
    else:
        for index in range(checkpoint(trail, trail.first).size):
            ancestor = _meet(search.lattice, ancestor, trail.prefixes[saved_place(trail.first, index)].link)
    return ancestor


@inline
def write_stable(search: Search) -> bool:
    """Extend the stable part to the last label that all prefixes share. Return False if the text is full."""
    ancestor = _common_ancestor(search)
    size = _write_after_stable(search, int64(ancestor))
    if size == NO_ROOM:
        return False
    search.best_text.stable_link = ancestor
    search.best_text.stable_size = size
    return True


@inline
def write_best(search: Search) -> bool:
    """Write the leading prefix, and a zero byte after it. Return False if the text is full."""
    leader = 0
    best = -np.inf
    for index in range(search.beam.size):
        score = expected_score(search.config, search.beam.prefixes[index])
        if score > best:
            leader = index
            best = score
    size = _write_after_stable(search, int64(search.beam.prefixes[leader].link))
    if size == NO_ROOM or size == len(search.best_text.text):
        return False
    search.best_text.last_link = search.beam.prefixes[leader].link
    search.best_text.size = size
    search.best_text.text[size] = 0
    return True


@kernel
def find_anchor(search: Search) -> tuple[int, int]:
    """Return the link before which the lattice can be let go, and the number of labels before it."""
    links = search.lattice.links
    link = search.best_text.stable_link
    anchor = 0
    labels = 0
    while link:
        if links[link].label != JOIN:
            labels += 1
            anchor = link if labels == _UNCOMMITTED_LABELS else anchor
        link = links[link].parent
    return anchor, max(labels - _UNCOMMITTED_LABELS, 0)


# --- A link prints its label's text or, where the lexicon has pronunciations, the word that it finished.

NO_ROOM = -1
"""In place of a text's size."""


@inline
def write_label(tables: Tables, label: int, entry: int, text: Array[u1], begin: int, size: int) -> int:
    """Append what a label prints, without leading or doubled spaces. Return the new size, or NO_ROOM."""
    strings = tables.pronunciations.texts if tables.has_pronunciations else tables.label_texts
    index = max(entry, 0) if tables.has_pronunciations else label
    first = strings.bounds[index]
    end = strings.bounds[index + 1] - 1
    if size == NO_ROOM or size + end - first > len(text):
        return NO_ROOM
    for at in range(first, end):
        byte = strings.text[at]
        if byte != SPACE or (size > begin and text[size - 1] != SPACE):
            text[size] = byte
            size += 1
    return size


@inline
def prints_same(tables: Tables, a: Link, b: Link) -> bool:
    return a.label == b.label and (not tables.has_pronunciations or a.entry == b.entry)


@inline
def role_of_symbol(tables: Tables, label: int, entry: int, symbol: int) -> tuple[bool, bool]:
    """Return whether a symbol of a label is part of a word, and whether it ends one."""
    kind = tables.symbols[symbol].kind
    if not tables.has_pronunciations:
        return kind <= MARK, kind == BOUNDARY
    spells = kind != UNIT and not tables.labels[label].is_separator
    return spells, entry > 0 and symbol == tables.labels[label].end_symbol - 1
