"""Following a pattern's automaton: that of the whole text, or that of the words which a lexicon lets through."""

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.inputs import Pattern, Tables

DEAD = -1
"""In place of a state: no match is possible any more."""

NO_CLASS = -1
"""Of a symbol that starts no character."""

SPACE_CLASS = 0


@inline
def is_given(pattern: Pattern) -> bool:
    return len(pattern.states) > 0


@inline
def accepts(pattern: Pattern, state: int) -> bool:
    return state != DEAD and pattern.states[state].distance == 0


@compiled
def _search_arcs(pattern: Pattern, state: int, character_class: int) -> int:
    begin = int64(pattern.states[state].first_arc)
    end = int64(pattern.states[state].end_arc)
    while begin < end:
        middle = (begin + end) // 2
        arc = pattern.arcs[middle]
        if arc.character_class == character_class:
            return arc.target
        if arc.character_class < character_class:
            begin = middle + 1
        else:
            end = middle
    return DEAD


@inline
def next_state(pattern: Pattern, state: int, character_class: int) -> int:
    if state == DEAD or character_class == NO_CLASS:
        return int64(state)
    return _search_arcs(pattern, int64(state), int64(character_class))


@inline
def follow_pattern(pattern: Pattern, tables: Tables, state: int, label: int) -> int:
    for at in range(tables.labels[label].first_symbol, tables.labels[label].end_symbol):
        state = next_state(pattern, state, pattern.classes[at])
    return state
