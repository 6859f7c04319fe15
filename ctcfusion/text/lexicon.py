"""A closed vocabulary: the only words that may be written, and perhaps how each is spelled."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from ctcfusion.files.tables import read_list
from ctcfusion.support.locks import cached_property
from ctcfusion.support.messages import quoted
from ctcfusion.text.patterns import pattern_text

LexiconSource: TypeAlias = (
    str | os.PathLike[str] | Iterable[str | re.Pattern[str]] | Mapping[str, Iterable[str | Sequence[str]]]
)

_VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # CMUdict's one(2)
_COMMENT_LINE = re.compile(r";;;|# [^|]*\w\w")
_PATTERN_LINE = re.compile(r"/(.+)/")
_SEVERAL_WORDS = re.compile(r"[^\W\d][,;]\s*\w|\w[,;]$")


@dataclass(frozen=True)
class Lexicon:
    """A closed vocabulary.

    `spellings[i]` is the labels of `words[i]`, by name and joined by spaces. A word may come again.

    Without spellings, a word is whatever labels print it, and so is whatever matches one of `patterns`.
    """

    words: list[str]
    spellings: list[str] | None = None
    patterns: list[str] = field(default_factory=list)
    origin: str = "The lexicon"
    unlisted: str | None = None  # if given, it is written for any spelling that stops short of a word
    keeps_separators: bool = False  # at the start of a spelling; otherwise they are taken for those between words

    def __post_init__(self) -> None:
        if not self.words and not self.patterns:
            raise ValueError(f"{self.origin} has no words")

    @cached_property
    def word_set(self) -> frozenset[str]:
        return frozenset(self.words)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "word_set"}

    @classmethod
    def from_source(cls, source: "LexiconSource | Lexicon") -> "Lexicon":
        if isinstance(source, Lexicon):
            return source
        if isinstance(source, str | os.PathLike):
            return cls.from_file(source)
        words = []
        if isinstance(source, Mapping):
            spellings = []
            for word, ways in source.items():
                for way in [ways] if isinstance(ways, str) else ways:
                    words.append(_checked_word(word))
                    spellings.append(way if isinstance(way, str) else " ".join(way))
            return cls(words, spellings)
        patterns = []
        for entry in source:
            if isinstance(entry, re.Pattern):
                patterns.append(pattern_text(entry))
            elif entry != "":
                words.append(_checked_word(entry))
        return cls(words, patterns=patterns)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Lexicon":
        """Read a word or a /pattern/ on each line; or a word and then the labels of a spelling, as Flashlight does."""
        origin = f"The lexicon {path}"
        patterns = []
        words: dict[int, str] = {}  # by line number, as the spellings are
        spellings: dict[int, str] = {}
        for number, cells in read_list(path):
            if _COMMENT_LINE.match(cells[0]):
                continue
            line = " ".join(cells)
            if match := _PATTERN_LINE.fullmatch(line):
                patterns.append(match[1])
                continue
            words[number], _, spelling = line.strip(" ").partition(" ")
            if spelling:
                spellings[number] = spelling

        if not spellings:
            for number, word in words.items():
                if _SEVERAL_WORDS.search(word):
                    raise ValueError(f"{origin} has {quoted(word)} on line {number}; put one bare word on each line")
            return cls(list(words.values()), None, patterns, origin)
        if bare := words.keys() - spellings.keys():
            raise ValueError(f"{origin} has a spelling on line {min(spellings)}, but none on line {min(bare)}")
        if patterns:
            raise ValueError(f"{origin} has a spelling on line {min(spellings)}, and so cannot have patterns")
        return cls([_VARIANT.sub("", word) for word in words.values()], list(spellings.values()), origin=origin)


def _checked_word(word: object) -> str:
    if not isinstance(word, str):
        raise TypeError(f"A lexicon's words must be strings, not {word!r}")
    if len(word.split()) != 1 or "\0" in word:
        raise ValueError(f"The lexicon's entry {word!r} is not one word")
    return word.strip()
