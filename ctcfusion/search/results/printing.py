"""What a link prints: its label's text or, where the lexicon has pronunciations, the word that it finished."""

from ctcfusion.jit import Array, inline, u1
from ctcfusion.search.beam.lattice import Link
from ctcfusion.search.inputs import BOUNDARY, MARK, SPACE, UNIT, Tables

NO_ROOM = -1
"""In place of a text's size."""


@inline
def write_label(tables: Tables, label: int, entry: int, text: Array[u1], begin: int, size: int) -> int:
    """Append what a label prints, without leading or doubled spaces. Returns the new size, or NO_ROOM."""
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
    """Whether a symbol of a label is part of a word, and whether it ends one."""
    kind = tables.symbols[symbol].kind
    if not tables.has_pronunciations:
        return kind <= MARK, kind == BOUNDARY
    spells = kind != UNIT and not tables.labels[label].is_separator
    return spells, entry > 0 and symbol == tables.labels[label].end_symbol - 1
