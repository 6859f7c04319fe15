"""Word and character error rates."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import NamedTuple, TypeAlias

from rapidfuzz.distance import Levenshtein

from ctcfusion.text.letters import has_turkic_letters, lower
from ctcfusion.text.orthography import Orthography, without_quotes
from ctcfusion.text.scripts import APOSTROPHES, is_mark

Texts: TypeAlias = str | Iterable[str] | Mapping[str, str]
Normaliser: TypeAlias = Callable[[str], str]

_NOT_WORD = re.compile(r"[^\w\s']|_")


def _without_punctuation(text: str) -> str:
    return _NOT_WORD.sub(_plain_sign, without_quotes(unicodedata.normalize("NFC", text)))


def _plain_sign(match: re.Match[str]) -> str:
    sign = match[0]
    if sign in APOSTROPHES:
        return "'"
    return " " if is_mark(sign) else sign


def normalise(text: str, is_turkic: bool = False) -> str:
    """Lower case, single spaces and no punctuation but apostrophes. In Turkish, the small letter of I has no dot."""
    text = _without_punctuation(text.replace("ʼ", "'"))
    return " ".join(lower(text, is_turkic or has_turkic_letters(text)).replace("i\u0307", "i").split())


def comparable(text: str, reference: str, normaliser: Normaliser = normalise) -> tuple[str, str]:
    """Both normalised. One of them may show that both are Turkish."""
    if normaliser is not normalise:
        return normaliser(text), normaliser(reference)
    is_turkic = has_turkic_letters(unicodedata.normalize("NFC", text + reference))
    return normalise(text, is_turkic), normalise(reference, is_turkic)


def as_labels_write(reference: str, orthography: Orthography) -> str:
    """A decoder is not to blame for an accent or an apostrophe that its labels lack."""
    return " ".join(orthography.write(_without_punctuation(reference)).split())


class ErrorCounts(NamedTuple):
    """The errors of some texts against their references.

    Attributes:
        substitutions, deletions, insertions: of words.
        character_errors: the edit distance in characters, spaces included.
        words, characters: the size of the references.

    Example:
        >>> print(error_counts("the cat", "the bat"))
        WER 50.00% (1 substitutions, 0 deletions, 0 insertions in 2 words), CER 14.29%
    """

    substitutions: int
    deletions: int
    insertions: int
    character_errors: int
    words: int
    characters: int

    @property
    def word_errors(self) -> int:
        """Substitutions, deletions and insertions together."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction."""
        return self.word_errors / max(self.words, 1)

    @property
    def cer(self) -> float:
        """The character error rate, as a fraction."""
        return self.character_errors / max(self.characters, 1)

    def __str__(self) -> str:
        return (
            f"WER {self.wer:.2%} ({self.substitutions} substitutions, {self.deletions} deletions, "
            f"{self.insertions} insertions in {self.words} words), CER {self.cer:.2%}"
        )


def count_pair(text: str, reference: str) -> ErrorCounts:
    """Of two texts as they are."""
    words = reference.split()
    tags = [] if text == reference else [edit.tag for edit in Levenshtein.editops(words, text.split())]
    edits = tags.count("replace"), tags.count("delete"), tags.count("insert")
    return ErrorCounts(*edits, Levenshtein.distance(reference, text), len(words), len(reference))


def total_counts(counts: Iterable[ErrorCounts]) -> ErrorCounts:
    listed = list(counts)
    return ErrorCounts._make(sum(getattr(each, name) for each in listed) for name in ErrorCounts._fields)


def error_counts(texts: Texts, references: Texts, normaliser: Normaliser = normalise) -> ErrorCounts:
    """Count the errors of a whole corpus.

    Args:
        texts: what was decoded: a list of strings, one string, or a dict by id.
        references: what was said, in the same form.
        normaliser: applied to both sides first. By default case and punctuation do not count.

    Returns:
        The counts, with `wer` and `cer`.

    Example:
        >>> error_counts(["the cat sat", "on it"], ["The cat sat.", "On that!"]).wer
        0.2
    """
    return total_counts(count_pair(*comparable(*pair, normaliser)) for pair in _pairs(texts, references))


def _pairs(texts: Texts, references: Texts) -> list[tuple[str, str]]:
    if isinstance(texts, Mapping) != isinstance(references, Mapping):
        raise TypeError("texts and references must both be dicts by id, or both be lists")
    if isinstance(texts, Mapping) and isinstance(references, Mapping):
        if unmatched := texts.keys() ^ references.keys():
            raise ValueError(f"The id {next(iter(unmatched))!r} is in only one of texts and references")
        references = [references[name] for name in texts]
        texts = texts.values()
    written, wanted = ([side] if isinstance(side, str) else list(side) for side in (texts, references))
    if len(written) != len(wanted):
        raise ValueError(f"There are {len(written)} texts but {len(wanted)} references")
    if strays := [text for text in (*written, *wanted) if not isinstance(text, str)]:
        raise TypeError(f"texts and references must be strings, not {type(strays[0]).__name__}")
    return list(zip(written, wanted, strict=True))


def checked_references(references: Iterable[str], logits_list: object, normaliser: Normaliser = normalise) -> list[str]:
    listed = [] if isinstance(references, str | dict) else list(references)
    if isinstance(references, str | dict) or not all(isinstance(reference, str) for reference in listed):
        raise TypeError("references must be a list of strings, one for each logits matrix")
    if isinstance(logits_list, Sized) and len(logits_list) != len(listed):
        raise ValueError(f"There are {len(logits_list)} logits matrices but {len(listed)} references")
    if not any(normaliser(reference) for reference in listed):
        raise ValueError("The references have no words")
    return listed


def confusions(texts: Iterable[str], references: Iterable[str]) -> Counter[tuple[str, str]]:
    """How often each (reference word, written word) was an error; "" stands for a missing one."""
    found: Counter[tuple[str, str]] = Counter()
    for text, reference in zip(texts, references, strict=True):
        wanted = reference.split()
        written = text.split()
        for edit in Levenshtein.editops(wanted, written):
            lost = "" if edit.tag == "insert" else wanted[edit.src_pos]
            found[lost, "" if edit.tag == "delete" else written[edit.dest_pos]] += 1
    return found
