"""A Python regular expression as a nondeterministic automaton over the characters that the labels print.

Python's own parser reads the expression, so the syntax is exactly that of `re`. The automaton is Thompson's. Its
branches keep their order, so that following it finds the groups that `re.fullmatch` would.

Flags mean what they do in `re`. Labels that have only one case cannot show case, so for them IGNORECASE is on.
"""

import functools
import re
from collections import defaultdict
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
ASSERT = 3  # `value` is one of the parser's AT_ codes, and whether only ASCII letters make words
MATCH = 4

# What lies on one side of a place in the text
EDGE = 0
ASCII_WORD = 1
WIDER_WORD = 2
OTHER = 3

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
_FLAG_LETTERS = {re.ASCII: "a", re.IGNORECASE: "i", re.VERBOSE: "x"}  # the others are about line breaks
_CHARACTER_FLAGS = re.ASCII | re.IGNORECASE
_SOME_WIDE_CHARACTER = "\u4e2d"  # a set that takes it is taken to allow any character of several bytes
_MOST_LATER_BYTES = 3  # of a character in UTF-8


class NfaNode(NamedTuple):
    kind: int
    value: Any = None
    next: int = 0


class _Set(NamedTuple):
    """What a set of characters takes."""

    members: frozenset[str]  # those that the labels have
    written_otherwise: list[str]  # those that it names, and the labels write in another way
    takes_any_wide: bool  # it takes characters of several bytes without naming them


def side_of(character: str) -> int:
    if character.isalnum() or character == "_" or is_lone_byte(character):
        return ASCII_WORD if character.isascii() else WIDER_WORD
    return OTHER


def holds(assertion: tuple[object, bool], before: int, after: int) -> bool:
    code, is_ascii = assertion
    if code in (op.AT_BEGINNING, op.AT_BEGINNING_STRING):
        return before == EDGE
    if code in (op.AT_END, op.AT_END_STRING):
        return after == EDGE
    in_word = (ASCII_WORD,) if is_ascii else (ASCII_WORD, WIDER_WORD)
    return ((before in in_word) != (after in in_word)) == (code == op.AT_BOUNDARY)


def pattern_text(pattern: re.Pattern[str]) -> str:
    """Return a string that means the same as the compiled expression."""
    letters = "".join(letter for flag, letter in _FLAG_LETTERS.items() if pattern.flags & flag)
    return f"(?{letters}){pattern.pattern}" if letters else pattern.pattern


class Nfa:
    """The automaton of the texts that match any of some expressions.

    Node 0 is the match. Each part of an expression is built from its end, given the node that follows it.
    """

    def __init__(self, patterns: Sequence[str | re.Pattern[str]], orthography: Orthography) -> None:
        self._orthography = orthography
        self._characters = orthography.characters | {" "}
        self._cases = defaultdict(set)
        for character in self._characters:
            self._cases[orthography.lower(character)].add(character)
        self._later_bytes = frozenset(filter(is_later_byte, self._characters))
        self._first_bytes = frozenset(filter(is_lone_byte, self._characters)) - self._later_bytes
        self._literals: dict[str, str] = {}
        self._sets: dict[tuple[str, int], _Set] = {}
        self.group_names: list[str] = []
        self.empty_sets: list[str] = []  # those of which the labels can spell nothing
        self.nodes = [NfaNode(MATCH)]
        self.start = self._add(SPLIT, [self._expression(pattern) for pattern in patterns])

    def _expression(self, pattern: str | re.Pattern[str]) -> int:
        text, flags = (pattern.pattern, pattern.flags) if isinstance(pattern, re.Pattern) else (pattern, 0)
        self.name = f"The pattern {quoted(text)}"
        if len(text) > MAX_NODES:  # even parsing it would take long
            raise ValueError(
                f"{self.name} is too large: it has {len(text):,} characters, and the limit is {MAX_NODES:,}. "
                "Give a long list of words as a lexicon"
            )
        try:
            parsed = _parser.parse(text, flags & ~re.DEBUG)
            self._names = {number: name for name, number in parsed.state.groupdict.items()}
            self.group_names += parsed.state.groupdict
            has_one_case = self._orthography.case != "mixed"
            return self._sequence(parsed.data, parsed.state.flags | re.IGNORECASE * has_one_case, 0)
        except (re.error, OverflowError) as error:
            raise ValueError(f"{self.name} is not a valid regular expression: {error}") from None
        except RecursionError:
            raise ValueError(f"{self.name} has groups that are nested too deeply") from None

    def _add(self, kind: int, value: Any, following: int = 0) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise ValueError(f"{self.name} is too large: with its repeats written out it has over {MAX_NODES:,} parts")
        self.nodes.append(NfaNode(kind, value, following))
        return len(self.nodes) - 1

    def _sequence(self, items: Sequence[tuple[Any, Any]], flags: int, following: int) -> int:
        for code, argument in reversed(items):
            following = self._item(code, argument, flags, following)
        return following

    def _item(self, code: Any, argument: Any, flags: int, following: int) -> int:
        if code is op.LITERAL:
            return self._literal(chr(argument), flags, following)
        if code is op.IN:
            return self._set(argument, flags, following)
        if code is op.ANY:
            return self._set([(op.NEGATE, None)], flags, following)
        if code is op.NOT_LITERAL:
            return self._set([(op.NEGATE, None), (op.LITERAL, argument)], flags, following)
        if code is op.BRANCH:
            return self._add(SPLIT, [self._sequence(branch.data, flags, following) for branch in argument[1]])
        if code is op.SUBPATTERN:
            return self._group(argument, flags, following)
        if code in (op.MAX_REPEAT, op.MIN_REPEAT):
            least, most, items = argument
            return self._repeat(lambda after: self._sequence(items.data, flags, after), least, most, code, following)
        if code is op.AT:
            return self._add(ASSERT, (argument, bool(flags & re.ASCII)), following)
        raise ValueError(f"{self.name} has {_NOT_REGULAR.get(code, code)}, which no finite automaton here can follow")

    def _group(self, group: tuple[int | None, int, int, Any], flags: int, following: int) -> int:
        number, added_flags, removed_flags, items = group
        if added_flags & re.UNICODE:
            removed_flags |= re.ASCII
        flags = (flags | added_flags) & ~removed_flags
        name = self._names.get(number)
        if name is None:
            return self._sequence(items.data, flags, following)
        end = self._add(SAVE, (name, True), following)
        return self._add(SAVE, (name, False), self._sequence(items.data, flags, end))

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
        for _ in range(least):
            later = start
            start = build(later)
            if start == later:  # an empty group adds no node, so no limit would end its repeats
                break
        return start

    def _written(self, character: str) -> str:
        if character not in self._literals:
            self._literals[character] = self._orthography.write(character.replace("\n", " "))
        return self._literals[character]

    def _literal(self, character: str, flags: int, following: int) -> int:
        """Add a literal character. Punctuation that the labels lack may be a space or nothing."""
        written = self._written(character)
        if self._orthography.missing(written):
            raise ValueError(f"{self.name} has {character!r}, which the labels cannot spell")
        start = following
        for own in reversed(written):
            start = self._character(own, flags, start)
        return self._add(SPLIT, [start, following]) if written == " " and not character.isspace() else start

    def _character(self, character: str, flags: int, following: int) -> int:
        members = {character}
        if flags & re.IGNORECASE and (character.isascii() or not flags & re.ASCII):
            members |= self._cases[self._orthography.lower(character)]
        whole = self._add(CHARACTER, frozenset(members), following)
        if character.isascii() or not self._first_bytes:
            return whole
        for byte in reversed(to_bytes(character)):  # labels that hold parts of characters
            following = self._add(CHARACTER, frozenset(to_text(bytes([byte]))), following)
        return self._add(SPLIT, [whole, following])

    def _set(self, items: list[tuple[Any, Any]], flags: int, following: int) -> int:
        key = repr(items), flags
        if key not in self._sets:
            self._sets[key] = self._read_set(items, flags)
        members, written_otherwise, takes_any_wide = self._sets[key]
        ways = [self._add(CHARACTER, members, following)]
        ways += [self._literal(character, flags, following) for character in written_otherwise]
        if takes_any_wide and self._first_bytes:
            later_byte = functools.partial(self._add, CHARACTER, self._later_bytes)
            rest = self._repeat(later_byte, 1, _MOST_LATER_BYTES, op.MAX_REPEAT, following)
            ways.append(self._add(CHARACTER, self._first_bytes, rest))
        return self._add(SPLIT, ways) if len(ways) > 1 else ways[0]

    def _read_set(self, items: list[tuple[Any, Any]], flags: int) -> _Set:
        """Read a set.

        A character that it names stands for what the labels write for it, but one that it forbids does not.
        """
        is_negated = items[0][0] is op.NEGATE
        body = "".join(map(_set_part, items[is_negated:]))
        source = f"[{'^' * is_negated}{body}]" if body else "."
        takes = re.compile(source, flags & _CHARACTER_FLAGS).match
        members = frozenset(filter(takes, self._characters - self._first_bytes - self._later_bytes))

        named = [] if is_negated else [chr(value) for code, value in items if code is op.LITERAL]
        lacked = [own for own in named if own not in members and not self._orthography.missing(self._written(own))]
        # Punctuation may be left out only if the labels have none of the set's characters.
        written_otherwise = [own for own in lacked if self._written(own).strip() or not members]
        if not members and not written_otherwise:
            self.empty_sets.append(source)
        return _Set(members, written_otherwise, bool(takes(_SOME_WIDE_CHARACTER)))

    def find_groups(self, characters: Sequence[str]) -> dict[str, tuple[int, int]]:
        """Return the span of each group that takes part in the match.

        The walk is depth first, and is never twice at one node and place.
        """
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
