"""Word and character error rates."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Literal, NamedTuple, TypeAlias

from rapidfuzz.distance import Levenshtein

from ctcfusion.text.letters import has_turkic_letters, lower, unified
from ctcfusion.text.orthography import Orthography, without_quotes
from ctcfusion.text.scripts import APOSTROPHES, is_mark, is_unspaced

Texts: TypeAlias = str | Iterable[str] | Mapping[str, str]
Normaliser: TypeAlias = Callable[[str], str]
Rate: TypeAlias = Literal["wer", "cer"]

_NOT_WORD = re.compile(r"[^\w\s']|_")
_PLAIN_APOSTROPHES = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))
_FULL_STOPS = frozenset(".。।։።۔")
_COMMAS = frozenset(",，、،፣")


def _without_punctuation(text: str) -> str:
    return _NOT_WORD.sub(_plain_sign, without_quotes(unicodedata.normalize("NFC", text)))


def _plain_sign(match: re.Match[str]) -> str:
    sign = match[0]
    if sign in APOSTROPHES:
        return "'"
    return " " if is_mark(sign) else sign


def normalise(text: str, is_turkic: bool = False) -> str:
    """Return the text in lower case, with one form of each letter, single spaces and no punctuation but apostrophes.

    In Turkish, the small letter of I has no dot.
    """
    text = _without_punctuation(unified(text).replace("ʼ", "'"))
    return " ".join(lower(text, is_turkic or has_turkic_letters(text)).replace("i\u0307", "i").split())


def comparable(text: str, reference: str, normaliser: Normaliser = normalise) -> tuple[str, str]:
    """Normalise two texts together, since one of them may show that both are Turkish."""
    if normaliser is not normalise:
        return normaliser(text), normaliser(reference)
    is_turkic = has_turkic_letters(unicodedata.normalize("NFC", text + reference))
    return normalise(text, is_turkic), normalise(reference, is_turkic)


def as_labels_write(reference: str, orthography: Orthography) -> str:
    """Write a text as the labels would. A decoder is not to blame for an accent or an apostrophe that they lack."""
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
        return described(self, "wer")


def errors_in(counts: ErrorCounts, rate: Rate) -> int:
    """Return the errors that a rate counts."""
    return counts.word_errors if rate == "wer" else counts.character_errors


def described(counts: ErrorCounts, first: str) -> str:
    """Put both rates into words, with the details of the one that comes first."""
    if first == "cer":
        details = f"{counts.character_errors} errors in {counts.characters} characters"
        return f"CER {counts.cer:.2%} ({details}), WER {counts.wer:.2%}"
    edits = f"{counts.substitutions} substitutions, {counts.deletions} deletions, {counts.insertions} insertions"
    return f"WER {counts.wer:.2%} ({edits} in {counts.words} words), CER {counts.cer:.2%}"


def count_pair(text: str, reference: str) -> ErrorCounts:
    """Count the errors between two texts as they are."""
    words = reference.split()
    tags = [] if text == reference else [edit.tag for edit in Levenshtein.editops(words, text.split())]
    edits = tags.count("replace"), tags.count("delete"), tags.count("insert")
    return ErrorCounts(*edits, Levenshtein.distance(reference, text), len(words), len(reference))


class Scoring(NamedTuple):
    """How a decoder's texts are compared with references, where the user has not said.

    Words are compared without case and punctuation. Characters are compared with those, as far as both the labels and
    the references have them.
    """

    orthography: Orthography
    counts_case: bool
    counts_punctuation: bool
    rate: Rate  # the one that says more

    @classmethod
    def suited_to(cls, orthography: Orthography, references: Iterable[str]) -> Scoring:
        said = "".join(references)
        labels = orthography.characters
        counts_case = orthography.case == "mixed" and said not in (said.lower(), said.upper())
        # Many labels for speech have a hyphen or a full stop as part of words, and write no sentences.
        writes_sentences = orthography.case == "mixed" or bool(labels & _FULL_STOPS and labels & _COMMAS)
        counts_punctuation = writes_sentences and any(map(is_mark, labels & set(said)))
        letters = list(filter(str.isalpha, said))
        has_words = orthography.has_spaces and 2 * sum(map(is_unspaced, letters)) <= len(letters)
        rate: Rate = "cer" if counts_case or counts_punctuation or not has_words else "wer"
        return cls(orthography, counts_case, counts_punctuation, rate)

    def words(self, text: str, reference: str) -> tuple[str, str]:
        """Return both texts in the form in which their words are compared."""
        return comparable(as_labels_write(text, self.orthography), as_labels_write(reference, self.orthography))

    def characters(self, text: str, reference: str) -> tuple[str, str]:
        """Return both texts in the form in which their characters are compared."""
        if not self.counts_case and not self.counts_punctuation:
            return self.words(text, reference)
        return self._as_printed(text), self._as_printed(reference)

    def _as_printed(self, text: str) -> str:
        written = self.orthography.write(text if self.counts_punctuation else _without_punctuation(text))
        cased = written if self.counts_case else self.orthography.lower(written)
        return " ".join(unified(cased).translate(_PLAIN_APOSTROPHES).split())

    def errors(self, text: str, reference: str) -> ErrorCounts:
        counts = count_pair(*self.words(text, reference))
        if not self.counts_case and not self.counts_punctuation:
            return counts
        text, reference = self.characters(text, reference)
        return counts._replace(character_errors=Levenshtein.distance(reference, text), characters=len(reference))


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


def confusions(pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> Counter[tuple[str, str]]:
    """Count how often each (wanted, written) was an error, given the words or characters of texts and references.

    "" stands for one that is missing.
    """
    found: Counter[tuple[str, str]] = Counter()
    for written, wanted in pairs:
        for edit in Levenshtein.editops(wanted, written):
            lost = "" if edit.tag == "insert" else wanted[edit.src_pos]
            found[lost, "" if edit.tag == "delete" else written[edit.dest_pos]] += 1
    return found
