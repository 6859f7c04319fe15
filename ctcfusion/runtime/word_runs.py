"""Timed words as Python holds them, between the kernels that find them and the `Hypothesis` that shows them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.hypothesis import WORD_SPAN
from ctcfusion.search.inputs import Tables
from ctcfusion.search.results.confidence import TimedWord
from ctcfusion.search.results.timed_words import TimedText, write_words

_FIRST_TEXT_SIZE = 1024  # bytes; it doubles when full
_BYTES_PER_WORD = 4  # at the least, as a rule


class WordRun(NamedTuple):
    """Whole words in a row."""

    text: str
    spans: np.ndarray  # of WORD_SPAN, one for each word
    labels: tuple[np.ndarray, ...]  # in runs, which the hypotheses of a long input share


NO_WORDS = WordRun("", np.zeros(0, WORD_SPAN), ())


def joined(runs: Sequence[WordRun]) -> WordRun:
    text = " ".join(run.text for run in runs if run.text)
    spans = np.frombuffer(b"".join(run.spans.tobytes() for run in runs), WORD_SPAN)  # far quicker than by fields
    return WordRun(text, spans, tuple(labels for run in runs for labels in run.labels))


def with_fields_of(dtype: np.dtype, records: np.ndarray) -> np.ndarray:
    """A copy with fewer fields."""
    kept = np.empty(len(records), dtype)
    for name in dtype.names or ():
        kept[name] = records[name]
    return kept


def decoded_text(text: bytes | memoryview) -> str:
    return str(text, "utf-8", "replace").strip(" ")


def new_timed_text() -> TimedText:
    words = TimedWord.zeros(_FIRST_TEXT_SIZE // _BYTES_PER_WORD)
    return TimedText(text=np.zeros(_FIRST_TEXT_SIZE, np.uint8), words=words)


def text_and_words(output: TimedText) -> tuple[str, np.ndarray]:
    """The one text that has been written, and its `TimedWord`s."""
    return decoded_text(output.text[: output.size].data), output.words[: output.word_count]


def read_words(tables: Tables, labels: np.ndarray) -> tuple[str, np.ndarray]:
    """The text of `TimedLabel`s, and its `TimedWord`s."""
    output = new_timed_text()
    while not write_words(output, tables, labels):
        output.grow("text")
        output.grow("words")
    return text_and_words(output)


def whole_words(words: np.ndarray) -> tuple[int, int]:
    """How many of these `TimedWord`s have surely ended, and how many labels those have."""
    count = max(len(words) - 1, 0)
    while count and words["stop"][count - 1] > words["start"][count]:  # one label is in both
        count -= 1
    return count, int(words["first_label"][count]) if count else 0
