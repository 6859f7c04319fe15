"""`evaluate`: how many errors a decoder makes, and why."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from ctcfusion.alignment.known_text import is_search_error
from ctcfusion.decoder import Decoder
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.mixtures import LinearMixture
from ctcfusion.metrics import (
    ErrorCounts,
    Rate,
    Scoring,
    checked_references,
    confusions,
    described,
    errors_in,
    total_counts,
)
from ctcfusion.options import NO_OPTIONS
from ctcfusion.runtime.batches import Batch, snapshots, utterances_of
from ctcfusion.support.pools import Pool

_SHOWN = 10
_WORST_SHOWN = 5
_WIDTH = 100  # of an aligned difference
_ROW_TITLES = "said:   ", "written:", "        "
_EDIT_MARKS = {"equal": "", "replace": "S", "delete": "D", "insert": "I"}
_UNITS = {"wer": "word", "cer": "character"}


class UtteranceErrors(NamedTuple):
    """One utterance of an `ErrorReport`. Printing it shows its words aligned.

    Attributes:
        name: its id, or its place in the list.
        text, reference: both as they are compared for `metric`.
        errors: of the one against the other.
        is_search_error: whether the reference scores better than the text, so that a wider search could find it.
        metric: that of the report.
    """

    name: str
    text: str
    reference: str
    errors: ErrorCounts
    is_search_error: bool
    metric: Rate = "wer"

    def __str__(self) -> str:
        cause = "the search's" if self.is_search_error else "the models'"
        size = self.errors.words if self.metric == "wer" else self.errors.characters
        title = f"{self.name}: {errors_in(self.errors, self.metric)} errors in {size} {_UNITS[self.metric]}s, {cause}"
        lines: list[str] = []
        rows = list(_ROW_TITLES)
        for column in self._columns():
            width = max(map(len, column))
            if len(rows[0]) + width >= _WIDTH:
                lines += rows
                rows = list(_ROW_TITLES)
            rows = [f"{row} {cell:{width}}" for row, cell in zip(rows, column, strict=True)]
        return "\n".join([title, *(f"  {line}".rstrip() for line in lines + rows if line.strip())])

    def _columns(self) -> Iterator[tuple[str, str, str]]:
        """Return the columns of the alignment: a word of the reference, the word written for it, and a mark."""
        wanted = self.reference.split()
        written = self.text.split()
        for step in Levenshtein.opcodes(wanted, written):
            sides = wanted[step.src_start : step.src_end], written[step.dest_start : step.dest_end]
            for said, wrote in itertools.zip_longest(*sides, fillvalue="*"):
                yield said, wrote, _EDIT_MARKS[step.tag]


@dataclass(frozen=True, repr=False)
class ErrorReport:
    """What `evaluate` found. Printing it gives a report.

    Attributes:
        errors: over all utterances.
        utterances: each of them, the worst first.
        unknown_words: how often each word of the references occurs that the language model or lexicon lacks.
        perplexity: that of a word-level language model on the references.
        metric: the rate that the report leads with. It is "cer" where the labels and the references have capitals or
            punctuation, which then count for it, and for a script without spaces. Otherwise it is "wer".
    """

    errors: ErrorCounts
    utterances: list[UtteranceErrors]
    unknown_words: Counter[str]
    perplexity: float | None
    metric: Rate = "wer"

    @property
    def search_errors(self) -> int:
        """The word errors in utterances whose reference scores better than the text found."""
        return self._errors_of_search("wer")

    def _errors_of_search(self, rate: Rate) -> int:
        return sum(errors_in(each.errors, rate) for each in self.utterances if each.is_search_error)

    @property
    def model_errors(self) -> int:
        """The other word errors. No search can mend them, and only better models or weights can."""
        return self.errors.word_errors - self.search_errors

    def __repr__(self) -> str:
        return f"<ErrorReport: {len(self.utterances)} utterances, {described(self.errors, self.metric)}>"

    def __str__(self) -> str:
        return self.describe()

    def describe(self, top: int = _SHOWN, worst: int = _WORST_SHOWN) -> str:
        """Put the report into words.

        Args:
            top: how many errors of each kind, and unknown words, to list.
            worst: how many utterances to show.

        Returns:
            The text that printing gives.

        Example:
            >>> "WER" in evaluate(decoder, utterances, references).describe(top=3, worst=1)
            True
        """
        of_search = self._errors_of_search(self.metric)
        of_models = errors_in(self.errors, self.metric) - of_search
        lines = [
            f"{len(self.utterances)} utterances: {described(self.errors, self.metric)}",
            f"{of_search} {_UNITS[self.metric]} errors are the search's, and {of_models} the models'.",
        ]
        if self.perplexity is not None:
            lines.append(f"The language model's perplexity on the references is {self.perplexity:,.1f}.")
        for title, rows in self._commonest_faults().items():
            if rows[:top]:
                lines += ["", title, *(f"{count:6}  {words}" for words, count in rows[:top])]
        if shown := [str(each) for each in self.utterances[:worst] if errors_in(each.errors, self.metric)]:
            lines += ["", "Worst utterances", *shown]
        return "\n".join(lines)

    def _commonest_faults(self) -> dict[str, list[tuple[str, int]]]:
        """Return the lists of the commonest faults, by their titles."""
        split = str.split if self.metric == "wer" else _visible_characters
        errors = confusions((split(each.text), split(each.reference)) for each in self.utterances)
        rows = [(said, written, count) for (said, written), count in errors.most_common()]
        unknown_share = self.unknown_words.total() / max(self.errors.words, 1)
        return {
            "Substitutions (reference -> transcript)": [
                (f"{said} -> {written}", count) for said, written, count in rows if said and written
            ],
            "Deletions": [(said, count) for said, written, count in rows if not written],
            "Insertions": [(written, count) for said, written, count in rows if not said],
            f"Unknown words ({unknown_share:.2%} of the references)": self.unknown_words.most_common(),
        }


def _visible_characters(text: str) -> list[str]:
    return ["(space)" if character == " " else character for character in text]


def evaluate(
    decoder: Decoder, logits_list: Batch, references: Iterable[str], names: Sequence[str] = (), pool: Pool = None
) -> ErrorReport:
    """Decode a test set, and explain the errors.

    Case and punctuation do not count for WER. They count for CER where both the labels and the references have them,
    and the report then leads with CER, as it does for a script without spaces.

    Args:
        decoder: with its own options; see `Decoder.with_options`.
        logits_list: a matrix for each utterance. They are read once, so this may be a generator.
        references: what was said in each.
        names: their ids, for the report.
        pool: as for `Decoder.decode_batch`.

    Returns:
        The counts, each utterance's differences, the unknown words, and whose fault the errors are.

    Example:
        >>> report = evaluate(decoder, utterances, references)
        >>> report.search_errors + report.model_errors == report.errors.word_errors
        True
    """
    batch = utterances_of(logits_list)
    references = checked_references(references, batch)
    names = names or [str(place) for place in range(len(references))]
    job = decoder._job(NO_OPTIONS)
    scoring = Scoring.suited_to(job.engine.orthography, references)
    rate = scoring.rate

    to_decode, to_blame = itertools.tee(snapshots(batch))
    texts = decoder.decode_many(to_decode, pool)
    utterances = []
    for text, logits, reference, name in zip(texts, to_blame, references, names, strict=True):
        errors = scoring.errors(text, reference)
        blames_search = bool(errors_in(errors, rate)) and is_search_error(job, logits, reference)
        utterances.append(UtteranceErrors(name, *scoring.characters(text, reference), errors, blames_search, rate))

    said = [scoring.words("", reference)[1] for reference in references]
    model = decoder.language_model if job.engine.tables.scores_words else None
    return ErrorReport(
        total_counts(each.errors for each in utterances),
        sorted(utterances, key=lambda each: -errors_in(each.errors, rate)),
        Counter(job.engine.assembly.unknown_words(" ".join(said).split())),
        model.perplexity(said) if isinstance(model, LanguageModel | LinearMixture) else None,
        rate,
    )
