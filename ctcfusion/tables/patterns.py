"""A pattern as the deterministic automaton that the search follows, by the subset construction.

Labels may print spaces before, after and doubled between words, which the text does not have. So a state after a
space also remembers whether the text could have ended before it, and further spaces change nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ctcfusion.jit import Array, i4, inline, kernel
from ctcfusion.search.inputs import Pattern, PatternArc, PatternState, Tables
from ctcfusion.search.patterns import DEAD, NO_CLASS, SPACE_CLASS, follow_pattern, next_state
from ctcfusion.search.results.confidence import FREE
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.patterns import ASSERT, CHARACTER, EDGE, OTHER, SAVE, SPLIT, Nfa, holds, side_of

NO_PATTERN = Pattern(source=None)

MAX_STATES = 200_000

_MOST_WORK = 4_000_000  # nodes and arcs visited: about a second
_MOST_PRESCRIBED = 4  # characters that count as no choice, such as a letter in its cases
_FAR = 1 << 30  # the distance of a state from which no match has been found

_AFTER_SPACE = 4  # beside the sides of `text.patterns`

State = tuple[frozenset[int], int, bool]
"""The nodes reached, the side that the last character showed, and after a space whether the text may end."""


def compile_patterns(patterns: Sequence[str | re.Pattern[str]], tables: Tables, alphabet: Alphabet) -> Pattern:
    """Build the automaton of the texts that match any of the patterns."""
    nfa = Nfa(patterns, alphabet._orthography)
    builder = _SubsetBuilder(nfa, alphabet._orthography.characters)
    compiled = Pattern(source=nfa)
    compiled.states, compiled.arcs = builder.build()
    characters = tables.symbols["character"].tolist()
    compiled.classes = np.array([builder.classes[chr(code)] if code else NO_CLASS for code in characters], np.int32)
    _measure(compiled, tables, alphabet, builder.classes)
    if compiled.states["distance"][0] == _FAR:
        cause = f"they have nothing of {nfa.empty_sets[0]}" if nfa.empty_sets else "words are parted by single spaces"
        raise ValueError(f"{nfa.name} matches no text that the labels can spell: {cause}")
    return compiled


class _SubsetBuilder:
    """Makes an automaton deterministic.

    Characters that every node treats alike are one *class*, and arcs go by class.
    """

    def __init__(self, nfa: Nfa, characters: frozenset[str]) -> None:
        self._nfa = nfa
        self._has_assertions = any(node.kind == ASSERT for node in nfa.nodes)
        sets = {node.value for node in nfa.nodes if node.kind == CHARACTER}
        memberships = {own: [own == " ", self._side(own)] for own in (" ", *sorted(characters))}
        for number, members in enumerate(sets):
            for character in members & memberships.keys():
                memberships[character].append(number)
        numbers: dict[tuple, int] = {}
        self.classes = {own: numbers.setdefault(tuple(facts), len(numbers)) for own, facts in memberships.items()}
        self._sizes = Counter(self.classes.values())
        self._sides = {number: self._side(character) for character, number in self.classes.items()}
        self._distinct_sides = set(self._sides.values())
        self._classes_of = {members: {self.classes[own] for own in members & memberships.keys()} for members in sets}
        self._work = 0

    def _side(self, character: str) -> int:
        """Return what assertions see of a character.

        Without assertions, telling sides apart would only make more states.
        """
        return side_of(character) if self._has_assertions else OTHER

    def build(self) -> tuple[np.ndarray, np.ndarray]:
        states: list[State] = [(frozenset([self._nfa.start]), EDGE, False)]
        numbers = {states[0]: 0}
        rows = []
        arcs: list[tuple[int, int]] = []
        free: set[int] = set()
        after_space: dict[int, int] = {}
        for state in states:  # which grows meanwhile
            targets, accepts = self._follow(state)
            rows.append((len(arcs), len(arcs) + len(targets), 0 if accepts else _FAR, 0, False))
            characters: Counter[int] = Counter()  # by target
            for character_class in sorted(targets):
                target = targets[character_class]
                if target not in numbers:
                    numbers[target] = len(states)
                    states.append(target)
                arcs.append((character_class, numbers[target]))
                characters[numbers[target]] += self._sizes[character_class]
            if SPACE_CLASS in targets:
                after_space[numbers[state]] = numbers[targets[SPACE_CLASS]]
            free.update(number for number, count in characters.items() if count > _MOST_PRESCRIBED)
            if len(states) > MAX_STATES or self._work + len(arcs) > _MOST_WORK:
                raise ValueError(
                    f"{self._nfa.name} is too large: its automaton may have {MAX_STATES:,} states, and take "
                    f"{_MOST_WORK:,} steps to build. Counted repeats after .* are a common cause"
                )
        free.update([after_space[number] for number in free & after_space.keys()])  # a free word may end
        records = np.array(rows, PatternState.dtype)
        records["is_free"][list(free)] = True
        return records, np.array(arcs, PatternArc.dtype)

    def _follow(self, state: State) -> tuple[dict[int, State], bool]:
        """Return the state that each class leads to, and whether this state accepts."""
        reached, last, could_end = state
        before = OTHER if last == _AFTER_SPACE else last
        moves = defaultdict(list)
        for after in self._distinct_sides:
            takers, accepts = self._closure(reached, before, after)
            for _, members, following in takers:
                for character_class in self._classes_of[members]:
                    if self._sides[character_class] == after:
                        moves[character_class].append(following)
                self._work += len(self._classes_of[members])
        if self._has_assertions:
            accepts = self._closure(reached, before, EDGE)[1]
        after_space = moves.pop(SPACE_CLASS, ())
        targets = {own: (frozenset(nodes), self._sides[own], False) for own, nodes in moves.items()}
        if last in (EDGE, _AFTER_SPACE):
            targets[SPACE_CLASS] = state
        elif after_space or accepts:
            targets[SPACE_CLASS] = frozenset(after_space), _AFTER_SPACE, accepts
        return targets, could_end if last == _AFTER_SPACE else accepts

    def _closure(self, reached: frozenset[int], before: int, after: int) -> tuple[list, bool]:
        """Return the nodes that take the next character, and whether the match is reached without one."""
        nodes = self._nfa.nodes
        seen = set()
        stack = list(reached)
        takers = []
        while stack:
            if (number := stack.pop()) in seen:
                continue
            seen.add(number)
            node = nodes[number]
            if node.kind == CHARACTER:
                takers.append(node)
            elif node.kind == SPLIT:
                stack += node.value
            elif node.kind == SAVE or (node.kind == ASSERT and holds(node.value, before, after)):
                stack.append(node.next)
        self._work += len(seen)
        return takers, 0 in seen


def _measure(pattern: Pattern, tables: Tables, alphabet: Alphabet, classes: dict[str, int]) -> None:
    """Set each state's distance, and end the arcs to states from which no labels reach a match."""
    labels = np.array(alphabet._printing_labels, np.int32)
    # A label can follow a state only if its first letter can, so labels are grouped by that.
    firsts = np.array([classes[(alphabet.pieces[label].strip() or " ")[0]] for label in labels], np.int32)
    order = np.argsort(firsts, kind="stable")
    bounds = np.searchsorted(firsts[order], np.arange(len(classes) + 1)).astype(np.int32)
    while _shorten_distances(pattern, tables, labels[order], bounds):
        pass
    targets = pattern.arcs["target"]
    targets[pattern.states["distance"][targets] == _FAR] = DEAD


@inline
def _try_labels(pattern: Pattern, tables: Tables, state: int, via: int, labels: Array[i4], bounds: Array[i4]) -> bool:
    """Try the labels whose first letter has an arc from `via`. Return whether one shortens the distance of `state`."""
    own = pattern.states[state]
    before = own.distance
    for arc in range(pattern.states[via].first_arc, pattern.states[via].end_arc):
        character_class = pattern.arcs[arc].character_class
        for at in range(bounds[character_class], bounds[character_class + 1]):
            target = follow_pattern(pattern, tables, state, labels[at])
            if target != DEAD and pattern.states[target].distance + 1 < own.distance:
                own.distance = pattern.states[target].distance + 1
                own.toward = labels[at]
    return own.distance < before


@kernel
def _shorten_distances(pattern: Pattern, tables: Tables, labels: Array[i4], bounds: Array[i4]) -> bool:
    """Make one pass of Bellman and Ford, from the last state found to the first. Return whether anything changed."""
    has_changed = False
    for state in range(len(pattern.states) - 1, -1, -1):
        has_changed |= _try_labels(pattern, tables, state, state, labels, bounds)
        after_space = next_state(pattern, state, SPACE_CLASS)
        if after_space != DEAD:
            has_changed |= _try_labels(pattern, tables, state, after_space, labels, bounds)
    return has_changed


@kernel
def find_prescribed(pattern: Pattern, tables: Tables, labels: Array[i4], letters: Array[i4]) -> None:
    """Give each label of a matching text the number of its letters if the pattern prescribes it, and else FREE."""
    state = 0
    for at in range(len(labels)):
        label = tables.labels[labels[at]]
        state = follow_pattern(pattern, tables, state, labels[at])
        letters[at] = 0
        for symbol in range(label.first_symbol, label.end_symbol):
            letters[at] += tables.symbols[symbol].letters
        if state == DEAD or pattern.states[state].is_free:
            letters[at] = FREE
