"""What a search returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ctcfusion.runtime.nbest_reader import Passage, Scores, WordFrames


class Word(NamedTuple):
    text: str
    start: int
    """The first frame."""
    end: int
    """The frame after the last."""
    confidence: float
    """An estimate of the probability that the word is right."""


class TimedLabels(NamedTuple):
    """The labels of a hypothesis, in runs that long transcripts share with each other."""

    runs: tuple[np.ndarray, ...] = ()
    columns: int = 0

    def read(self, name: str) -> list[int]:
        return [value for run in self.runs for value in run[name][run["label"] < self.columns].tolist()]

    def last(self) -> int | None:
        """None at the start, and after a forced word boundary."""
        label = int(self.runs[-1]["label"][-1]) if self.runs and len(self.runs[-1]) else self.columns
        return label if label < self.columns else None


@dataclass(frozen=True)
class Hypothesis:
    """A text with its scores, in natural logarithms, and its times, in frames.

    `lm_score = logit_score + lm_part + word_bonus + hotword_bonus`. As in pyctcdecode, a hypothesis also
    unpacks as `text, last_lm_state, text_frames, logit_score, lm_score`.
    """

    text: str
    last_lm_state: Any = field(repr=False)
    """Pass it as `lm_start_state` to continue the text."""
    text_frames: list[WordFrames] = field(repr=False)
    logit_score: float
    """The acoustic part: log P(text) under the CTC model."""
    lm_score: float
    """The total, by which hypotheses are ranked."""
    lm_part: float = 0.0
    """The language model's weighted score, with the cost of unknown words."""
    word_bonus: float = 0.0
    hotword_bonus: float = 0.0
    confidences: list[float] = field(default_factory=list, repr=False, compare=False)
    timed_labels: TimedLabels = field(default=TimedLabels(), repr=False, compare=False)

    _TUPLE: ClassVar[tuple[str, ...]] = ("text", "last_lm_state", "text_frames", "logit_score", "lm_score")

    @property
    def words(self) -> list[Word]:
        pairs = zip(self.text_frames, self.confidences, strict=False)
        return [tuple.__new__(Word, (text, start, end, confidence)) for (text, (start, end)), confidence in pairs]

    @property
    def tokens(self) -> list[int]:
        """Label indices, with repeats and blanks collapsed."""
        return self.timed_labels.read("label")

    @property
    def token_frames(self) -> list[tuple[int, int]]:
        """The first frame of each token, and the frame after its last."""
        return list(zip(self.timed_labels.read("start"), self.timed_labels.read("stop"), strict=True))

    def get_mp_safe_beam(self) -> "BatchHypothesis":
        """Without the language model's state, which may not survive the way between processes."""
        return _new(BatchHypothesis, **vars(self) | {"last_lm_state": None})

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._TUPLE)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __len__(self) -> int:
        return len(self._TUPLE)


class BatchHypothesis(Hypothesis):
    """From a batch. It unpacks without the state, as `text, text_frames, logit_score, lm_score`."""

    _TUPLE = ("text", "text_frames", "logit_score", "lm_score")


def _new(kind: type, **fields: Any) -> Any:
    """A frozen dataclass's own constructor takes longer than aligning the hypothesis does."""
    hypothesis: Any = object.__new__(kind)
    hypothesis.__dict__.update(fields)
    return hypothesis


def from_passage(passage: Passage, scores: Scores, last_lm_state: Any, columns: int) -> Hypothesis:
    total, lm_part, word_bonus, hotword_bonus, _ = scores
    return _new(
        Hypothesis,
        text=passage.text,
        last_lm_state=last_lm_state,
        text_frames=passage.text_frames,
        logit_score=total - lm_part - word_bonus - hotword_bonus,
        lm_score=total,
        lm_part=lm_part,
        word_bonus=word_bonus,
        hotword_bonus=hotword_bonus,
        confidences=passage.confidences,
        timed_labels=TimedLabels(passage.labels, columns),
    )
