"""A closed vocabulary: the only words that may be written, and perhaps how each is spelled."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from ctcfusion.files.rows import read_list
from ctcfusion.support.locks import cached_property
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
    """`spellings[i]` is the labels of `words[i]`, by name and joined by spaces. A word may come again.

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
        if not isinstance(source, Mapping):
            entries = [entry for entry in source if entry != ""]
            patterns = [pattern_text(entry) for entry in entries if isinstance(entry, re.Pattern)]
            return cls([_checked_word(entry) for entry in entries if not isinstance(entry, re.Pattern)], None, patterns)
        pairs = [
            (_checked_word(word), spelling if isinstance(spelling, str) else " ".join(spelling))
            for word, options in source.items()
            for spelling in ([options] if isinstance(options, str) else options)
        ]
        return cls([word for word, _ in pairs], [spelling for _, spelling in pairs])

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Lexicon":
        """A word or a /pattern/ on each line; or a word and then the labels of one spelling, as in Flashlight's."""
        origin = f"The lexicon {path}"
        rows = [(number, " ".join(cells)) for number, cells in read_list(path) if not _COMMENT_LINE.match(cells[0])]
        patterns = [match[1] for _, line in rows if (match := _PATTERN_LINE.fullmatch(line))]
        lines = {number: line.strip(" ").partition(" ") for number, line in rows if not _PATTERN_LINE.fullmatch(line)}
        bare = [number for number, (_, _, spelling) in lines.items() if not spelling]
        if len(bare) == len(lines):
            for number, (word, _, _) in lines.items():
                if _SEVERAL_WORDS.search(word):
                    raise ValueError(f"{origin} has {word[:40]!r} on line {number}; put one bare word on each line")
            return cls([word for word, _, _ in lines.values()], None, patterns, origin)
        spelled = next(number for number in lines if number not in bare)
        if bare:
            raise ValueError(f"{origin} has a spelling on line {spelled}, but none on line {bare[0]}")
        if patterns:
            raise ValueError(f"{origin} has a spelling on line {spelled}, and so cannot have patterns")
        words = [_VARIANT.sub("", word) for word, _, _ in lines.values()]
        return cls(words, [spelling for _, _, spelling in lines.values()], origin=origin)


def _checked_word(word: object) -> str:
    if not isinstance(word, str):
        raise TypeError(f"A lexicon's words must be strings, not {word!r}")
    if len(word.split()) != 1 or "\0" in word:
        raise ValueError(f"The lexicon's entry {word!r} is not one word")
    return word.strip()
