"""Word and character error rates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

_NOT_WORD = re.compile(r"[^\w\s'⁇]|_")
_SINGLE_QUOTES = re.compile(r"(?<![\w'])'([^'].*?)'(?![\w'])")


def normalise(text: str) -> str:
    """Lower case, single spaces and no punctuation but apostrophes."""
    text = unicodedata.normalize("NFC", text).lower().replace("’", "'").replace("‘", "'")
    text = _NOT_WORD.sub(
        lambda found: " " if unicodedata.category(found[0])[0] == "P" else found[0], _SINGLE_QUOTES.sub(r"\1", text)
    )
    return as_written(text)


def as_written(text: str) -> str:
    return " ".join(text.split())


class ErrorCounts(NamedTuple):
    substitutions: int
    deletions: int
    insertions: int
    character_errors: int
    words: int
    """Of the references, like `characters`."""
    characters: int

    @classmethod
    def of_pair(cls, text: str, reference: str) -> "ErrorCounts":
        words, tags = reference.split(), []
        if text != reference:
            tags = [edit.tag for edit in Levenshtein.editops(words, text.split())]
        edits = tags.count("replace"), tags.count("delete"), tags.count("insert")
        return cls(*edits, Levenshtein.distance(reference, text), len(words), len(reference))

    @property
    def word_errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        return self.word_errors / max(self.words, 1)

    @property
    def cer(self) -> float:
        return self.character_errors / max(self.characters, 1)

    def __str__(self) -> str:
        return (
            f"WER {self.wer:.2%} ({self.substitutions} substitutions, {self.deletions} deletions, "
            f"{self.insertions} insertions in {self.words} words), CER {self.cer:.2%}"
        )


def error_counts(
    texts: Iterable[str], references: Iterable[str], normaliser: Callable[[str], str] = normalise
) -> ErrorCounts:
    """The errors of a whole corpus, after both sides have been through `normaliser`."""
    texts, references = list(texts), list(references)
    if len(texts) != len(references):
        raise ValueError(f"There are {len(texts)} texts but {len(references)} references")
    pairs = [ErrorCounts.of_pair(normaliser(a), normaliser(b)) for a, b in zip(texts, references, strict=True)]
    return ErrorCounts(*map(sum, zip(*pairs, [0] * len(ErrorCounts._fields), strict=True)))


def confusions(texts: Iterable[str], references: Iterable[str]) -> Counter[tuple[str, str]]:
    """How often each (reference word, written word) was an error; "" stands for a missing one."""
    found: Counter[tuple[str, str]] = Counter()
    for text, reference in zip(texts, references, strict=True):
        wanted, written = reference.split(), text.split()
        for edit in Levenshtein.editops(wanted, written):
            lost = "" if edit.tag == "insert" else wanted[edit.src_pos]
            found[lost, "" if edit.tag == "delete" else written[edit.dest_pos]] += 1
    return found
