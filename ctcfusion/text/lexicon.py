"""A closed vocabulary: the only words that may be written, and perhaps how each is spelled."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ctcfusion.files.text import numbered_lines, read_text

LexiconSource = str | os.PathLike[str] | Iterable[str] | Mapping[str, Iterable[str | Sequence[str]]]


@dataclass(frozen=True)
class Lexicon:
    """`spellings[i]` is the labels of `words[i]`, by name and joined by spaces. A word may come again.

    Without spellings, a word is whatever labels print it.
    """

    words: list[str]
    spellings: list[str] | None = None
    origin: str = "The lexicon"
    unlisted: str | None = None  # if given, it is written for any spelling that stops short of a word

    def __post_init__(self) -> None:
        if not self.words:
            raise ValueError(f"{self.origin} has no words")

    @classmethod
    def from_source(cls, source: "LexiconSource | Lexicon") -> "Lexicon":
        if isinstance(source, Lexicon):
            return source
        if isinstance(source, str | os.PathLike):
            return cls.from_file(source)
        words = [_checked_word(word) for word in source if word != ""]
        if not isinstance(source, Mapping):
            return cls(words)
        pairs = [
            (word, spelling if isinstance(spelling, str) else " ".join(spelling))
            for word, options in zip(words, source.values(), strict=True)
            for spelling in ([options] if isinstance(options, str) else options)
        ]
        return cls([word for word, _ in pairs], [spelling for _, spelling in pairs])

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Lexicon":
        """One word a line; or Flashlight's format, in which the labels of one spelling follow the word."""
        lines = [(number, line.split(None, 1)) for number, line in numbered_lines(read_text(path))]
        words, origin = [fields[0] for _, fields in lines], f"The lexicon {path}"
        bare = [number for number, fields in lines if len(fields) == 1]
        if len(bare) == len(lines):
            return cls(words, origin=origin)
        if bare:
            spelled = next(number for number, fields in lines if len(fields) > 1)
            raise ValueError(f"{origin} has a spelling on line {spelled}, but none on line {bare[0]}")
        return cls(words, [fields[1] for _, fields in lines], origin)


def _checked_word(word: object) -> str:
    if not isinstance(word, str):
        raise TypeError(f"A lexicon's words must be strings, not {word!r}")
    if len(word.split()) != 1 or "\0" in word:
        raise ValueError(f"The lexicon's entry {word!r} is not one word")
    return word.strip()
