"""A Python regular expression as a nondeterministic automaton over the characters that the labels print.

Python's own parser reads the expression, so the syntax is exactly that of `re`. The automaton is Thompson's. Its
branches keep their order, so that following it finds the groups that `re.fullmatch` would. Case never counts.
"""

import re
from collections.abc import Callable, Sequence
from re import _constants as op  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from ctcfusion.support.messages import quoted
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import is_later_byte, is_lone_byte
from ctcfusion.text.word_list import to_bytes, to_text

MAX_NODES = 500_000

# Kinds of node
CHARACTER = 0  # `value` is the set that it takes
SPLIT = 1  # `value` is the nodes to try, in order
SAVE = 2  # `value` is a group's name, and whether this is its end
ASSERT = 3  # `value` is one of the parser's AT_ codes
MATCH = 4

# What lies on one side of a place in the text
EDGE = 0
WORD = 1
OTHER = 2

_CATEGORIES = {
    op.CATEGORY_DIGIT: r"\d",
    op.CATEGORY_NOT_DIGIT: r"\D",
    op.CATEGORY_SPACE: r"\s",
    op.CATEGORY_NOT_SPACE: r"\S",
    op.CATEGORY_WORD: r"\w",
    op.CATEGORY_NOT_WORD: r"\W",
}
_NOT_REGULAR = {
    op.GROUPREF: "a backreference",
    op.GROUPREF_EXISTS: "a conditional group",
    op.ASSERT: "a lookahead or lookbehind",
    op.ASSERT_NOT: "a lookahead or lookbehind",
    op.FAILURE: "a lookahead or lookbehind",
    op.ATOMIC_GROUP: "an atomic group",
    op.POSSESSIVE_REPEAT: "a possessive repeat",
}
_LEADING_FLAGS = re.compile(r"\(\?([a-z]+)\)")
_SOME_WIDE_CHARACTER = "\u4e2d"  # a set that takes it is taken to allow any character of several bytes
_MOST_LATER_BYTES = 3  # of a character in UTF-8


class NfaNode(NamedTuple):
    kind: int
    value: Any = None
    next: int = 0


def side_of(character: str) -> int:
    return WORD if character.isalnum() or character == "_" or is_lone_byte(character) else OTHER


def holds(assertion: object, before: int, after: int) -> bool:
    if assertion in (op.AT_BEGINNING, op.AT_BEGINNING_STRING):
        return before == EDGE
    if assertion in (op.AT_END, op.AT_END_STRING):
        return after == EDGE
    return ((before == WORD) != (after == WORD)) == (assertion == op.AT_BOUNDARY)


def pattern_text(pattern: re.Pattern[str]) -> str:
    """As a string that means the same. Of the flags, only that for verbose expressions matters here."""
    is_verbose = pattern.flags & re.VERBOSE and not re.match(r"\(\?\w*x", pattern.pattern)
    return f"(?x){pattern.pattern}" if is_verbose else pattern.pattern


def any_of(patterns: Sequence[str]) -> str:
    """One expression for several. The flags at the start of each come to hold for that one alone."""
    branches = []
    for pattern in patterns:
        flags = _LEADING_FLAGS.match(pattern)
        body = pattern[flags.end() :] if flags else pattern
        branches.append(f"(?x:{body}\n)" if flags and "x" in flags[1] else f"(?:{body})")
    return "|".join(branches)


class Nfa:
    """Node 0 is the match. Each part of the expression is built from its end, given the node that follows it."""

    def __init__(self, pattern: str | re.Pattern[str], orthography: Orthography) -> None:
        text, flags = (pattern.pattern, pattern.flags) if isinstance(pattern, re.Pattern) else (pattern, 0)
        self.name = f"The pattern {quoted(text)}"
        try:
            parsed = _parser.parse(text, flags)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{self.name} is not a valid regular expression: {error}") from None
        self._orthography = orthography
        self._characters = orthography.characters | {" "}
        self._by_key: dict[str, frozenset[str]] = {}
        for character in self._characters:
            key = self._orthography.fold(character)
            self._by_key[key] = self._by_key.get(key, frozenset()) | {character}
        self._later_bytes = frozenset(filter(is_later_byte, self._characters))
        self._first_bytes = frozenset(filter(is_lone_byte, self._characters)) - self._later_bytes
        self._literals: dict[int, str] = {}
        self._sets: dict[str, tuple[frozenset[str], bool]] = {}
        self._names = {number: name for name, number in parsed.state.groupdict.items()}
        self.group_names = list(parsed.state.groupdict)
        self.nodes = [NfaNode(MATCH)]
        self.start = self._sequence(parsed.data, 0)

    def _add(self, kind: int, value: Any, following: int = 0) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise ValueError(f"{self.name} is too large: with its repeats written out it has over {MAX_NODES:,} parts")
        self.nodes.append(NfaNode(kind, value, following))
        return len(self.nodes) - 1

    def _sequence(self, items: Sequence[tuple[Any, Any]], following: int) -> int:
        for code, argument in reversed(items):
            following = self._item(code, argument, following)
        return following

    def _item(self, code: Any, argument: Any, following: int) -> int:
        if code is op.LITERAL:
            return self._literal(argument, following)
        if code is op.IN:
            return self._set(argument, following)
        if code is op.ANY:
            return self._set([(op.NEGATE, None)], following)
        if code is op.NOT_LITERAL:
            return self._set([(op.NEGATE, None), (op.LITERAL, argument)], following)
        if code is op.BRANCH:
            return self._add(SPLIT, [self._sequence(branch.data, following) for branch in argument[1]])
        if code is op.SUBPATTERN:
            name = self._names.get(argument[0])
            items = argument[-1].data
            if name is None:
                return self._sequence(items, following)
            end = self._add(SAVE, (name, True), following)
            return self._add(SAVE, (name, False), self._sequence(items, end))
        if code in (op.MAX_REPEAT, op.MIN_REPEAT):
            least, most, items = argument
            return self._repeat(lambda after: self._sequence(items.data, after), least, most, code, following)
        if code is op.AT:
            return self._add(ASSERT, argument, following)
        raise ValueError(f"{self.name} has {_NOT_REGULAR.get(code, code)}, which no finite automaton here can follow")

    def _repeat(self, build: Callable[[int], int], least: int, most: int, code: Any, following: int) -> int:
        def in_order(again: int) -> list[int]:
            return [again, following] if code is op.MAX_REPEAT else [following, again]

        start = following
        if most is op.MAXREPEAT:
            start = self._add(SPLIT, [])
            self.nodes[start].value.extend(in_order(build(start)))
        else:
            for _ in range(most - least):
                start = self._add(SPLIT, in_order(build(start)))
        for _ in range(min(least, MAX_NODES)):
            start = build(start)
        return start

    def _literal(self, code: int, following: int) -> int:
        """Punctuation that the labels lack may be a space or nothing."""
        if code not in self._literals:
            self._literals[code] = self._orthography.write(chr(code).replace("\n", " "))
            if self._orthography.missing(self._literals[code]):
                raise ValueError(f"{self.name} has {chr(code)!r}, which the labels cannot spell")
        written = self._literals[code]
        start = following
        for character in reversed(written):
            start = self._character(character, start)
        return self._add(SPLIT, [start, following]) if written == " " and not chr(code).isspace() else start

    def _character(self, character: str, following: int) -> int:
        whole = self._add(CHARACTER, self._by_key.get(self._orthography.fold(character), frozenset()), following)
        if character.isascii() or not self._first_bytes:
            return whole
        for byte in reversed(to_bytes(character)):  # labels that hold parts of characters
            following = self._add(CHARACTER, frozenset(to_text(bytes([byte]))), following)
        return self._add(SPLIT, [whole, following])

    def _set(self, items: list[tuple[Any, Any]], following: int) -> int:
        if (description := repr(items)) not in self._sets:
            self._sets[description] = self._members(items)
        members, takes_any_wide = self._sets[description]
        start = self._add(CHARACTER, members, following)
        if not self._first_bytes:
            return start
        if takes_any_wide:
            rest = self._repeat(
                lambda after: self._add(CHARACTER, self._later_bytes, after),
                1,
                _MOST_LATER_BYTES,
                op.MAX_REPEAT,
                following,
            )
            return self._add(SPLIT, [start, self._add(CHARACTER, self._first_bytes, rest)])
        listed = [chr(value) for code, value in items if code is op.LITERAL and not chr(value).isascii()]
        return self._add(SPLIT, [start, *(self._character(character, following) for character in listed)])

    def _members(self, items: list[tuple[Any, Any]]) -> tuple[frozenset[str], bool]:
        """The labels' characters that are in a set, and whether it takes others without naming them."""
        is_negated = items[0][0] is op.NEGATE
        body = "".join(map(_set_part, items[is_negated:]))
        listed = {
            self._orthography.fold(self._orthography.write(chr(value))) for code, value in items if code is op.LITERAL
        }
        test = re.compile(f"[{body}]" if body else "(?!)", re.IGNORECASE).match
        whole = self._characters - self._first_bytes - self._later_bytes
        named = {own for own in whole if test(own) or (own != " " and self._orthography.fold(own) in listed)}
        members = frozenset(whole - named if is_negated else named)
        if not members and not is_negated and not self._first_bytes:
            raise ValueError(f"{self.name} has [{body}], of which the labels can spell nothing")
        return members, bool(test(_SOME_WIDE_CHARACTER)) != is_negated

    def find_groups(self, characters: Sequence[str]) -> dict[str, tuple[int, int]]:
        """The span of each group that takes part in the match. Depth first, and never twice at one node and place."""
        sides = [EDGE, *map(side_of, characters), EDGE]
        stack: list[tuple[int, int, tuple]] = [(self.start, 0, ())]
        seen = set()
        while stack:
            number, at, saves = stack.pop()
            if (number, at) in seen:
                continue
            seen.add((number, at))
            kind, value, following = self.nodes[number]
            if kind == SPLIT:
                stack += [(branch, at, saves) for branch in reversed(value)]
            elif kind == SAVE:
                stack.append((following, at, (*saves, (value, at))))
            elif kind == ASSERT and holds(value, sides[at], sides[at + 1]):
                stack.append((following, at, saves))
            elif kind == CHARACTER and at < len(characters) and characters[at] in value:
                stack.append((following, at + 1, saves))
            elif kind == MATCH and at == len(characters):
                places = dict(saves)
                return {name: (places[name, False], end) for (name, is_end), end in places.items() if is_end}
        return {}


def _set_part(item: tuple[Any, Any]) -> str:
    code, value = item
    if code is op.RANGE:
        return f"{re.escape(chr(value[0]))}-{re.escape(chr(value[1]))}"
    return _CATEGORIES[value] if code is op.CATEGORY else re.escape(chr(value))
