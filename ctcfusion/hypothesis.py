"""What a search returns."""

import copy
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from ctcfusion.search.results.aligner import TimedLabel
from ctcfusion.search.results.confidence import TEXT_COEFFICIENTS, logistic, text_features

SCORES = "lm_score", "logit_score", "lm_part", "word_bonus", "hotword_bonus", "neural_part"
"""The total of a hypothesis, and its parts."""
KEPT_LABEL = np.dtype(
    [(name, TimedLabel.dtype[name]) for name in ("label", "start", "stop", "margin", "cost", "blank_cost")]
)
"""What it needs of a `TimedLabel`."""
DECIMALS = 4
"""That numbers have in JSON."""


class Word(NamedTuple):
    """A word of a hypothesis.

    Attributes:
        text: the word.
        start: its first frame.
        end: the frame after its last.
        confidence: an estimate of the probability that it is right.
    """

    text: str
    start: int
    end: int
    confidence: float


WORD_MEASURES = Word._fields[3:]
"""These are what a word has beside its text and its frames. Each is a field of `TimedWord` too."""
WORD_SPAN = np.dtype([("start", np.int32), ("stop", np.int32), *((name, np.float64) for name in WORD_MEASURES)])
"""A result keeps its words in an array of these, each a `Word` without its text, and makes `Word`s on request."""


class Group(str):
    """The text that a named group of a pattern matched. It is a string, with its frames as attributes.

    Attributes:
        start: its first frame.
        end: the frame after its last.

    Example:
        >>> boat = decoder.decode_beams(logits[:50], pattern="the (?P<boat>.*)")[0].groups["boat"]
        >>> boat.text, boat.start < boat.end
        ('OLD FERRY', True)
    """

    start: int
    end: int

    def __new__(cls, text: str, start: int = 0, end: int = 0) -> "Group":
        group = super().__new__(cls, text)
        group.start = start
        group.end = end
        return group

    @property
    def text(self) -> str:
        """The text as a plain string."""
        return str(self)

    def __repr__(self) -> str:
        return f"Group({self.text!r}, start={self.start}, end={self.end})"


class Groups(dict[str, Group]):
    """The groups that took part in a match. Asking for another of the pattern's groups gives None, as in `re`."""

    names: Collection[str] = ()

    def __missing__(self, name: str) -> None:
        if name not in self.names:
            raise KeyError(name)


def timed_words(text: str, spans: np.ndarray) -> list[Word]:
    fields = zip(text.split(" "), *(spans[name].tolist() for name in WORD_SPAN.names or ()), strict=False)
    return [tuple.__new__(Word, own) for own in fields]  # This takes half the time of Word's own constructor.


class TimedLabels(NamedTuple):
    """The labels of a hypothesis, in runs that long transcripts share with each other."""

    runs: tuple[np.ndarray, ...] = ()  # each with the fields of KEPT_LABEL, or more
    columns: int = 0

    def read(self, *names: str) -> list[np.ndarray]:
        """Return these fields, without the labels that only end a word or the text."""
        is_column = self.field("label") < self.columns
        return [self.field(name)[is_column] for name in names]

    def joined(self) -> np.ndarray:
        """Return all the labels in one array."""
        if len(self.runs) == 1:
            return self.runs[0]
        return np.rec.fromarrays([self.field(name) for name in KEPT_LABEL.names or ()], KEPT_LABEL)

    def field(self, name: str) -> np.ndarray:
        if len(self.runs) == 1:
            return self.runs[0][name]
        return np.concatenate([np.zeros(0, KEPT_LABEL[name]), *(run[name] for run in self.runs)])

    def last(self) -> int | None:
        """Find the last label. There is none at the start, or after a forced word boundary."""
        if not self.runs or not len(self.runs[-1]):
            return None
        label = int(self.runs[-1]["label"][-1])
        return label if label < self.columns else None


@dataclass(frozen=True)
class Hypothesis:
    """A text with its scores, in natural logarithms, and its times, in frames.

    As in pyctcdecode, it also unpacks as `text, last_lm_state, text_frames, logit_score, lm_score`.

    Attributes:
        text: the words, with single spaces between them.
        last_lm_state: pass it as `lm_start_state` to continue the text.
        text_frames: a `(word, (start, end))` pair for each word.
        logit_score: the acoustic part of the score: log P(text) under the CTC model.
        lm_score: the total, by which hypotheses are ranked. It is the sum of the parts.
        lm_part: the language model's weighted score, with the cost of unknown words.
        word_bonus: beta times the number of words or, where beta sets itself, the bonus for the characters.
        hotword_bonus: the bonuses of the hotwords in the text.
        neural_part: a rescorer's weighted score. It is 0 where no rescorer was needed.
        groups: by name, what each named group of the pattern matched.
        alpha: the mean weight that the language model had in this text, given or not. None without a model.

    Example:
        >>> best = decoder.decode_beams(logits)[0]
        >>> best.words[0].text
        'THE'
    """

    text: str
    last_lm_state: object = field(repr=False)
    text_frames: list[tuple[str, tuple[int, int]]] = field(repr=False)
    logit_score: float
    lm_score: float
    lm_part: float = 0.0
    word_bonus: float = 0.0
    hotword_bonus: float = 0.0
    groups: Groups = field(default_factory=Groups, repr=False, compare=False)
    neural_part: float = 0.0
    alpha: float | None = None
    _suited_alpha: float = field(default=0.0, repr=False, compare=False)
    _spans: np.ndarray = field(default_factory=lambda: np.zeros(0, WORD_SPAN), repr=False, compare=False)
    _labels: TimedLabels = field(default=TimedLabels(), repr=False, compare=False)
    _confidence: float | None = field(default=None, repr=False, compare=False)  # where its words have been changed
    _segment_start: int = field(default=0, repr=False, compare=False)  # in a stream
    _prescribed: np.ndarray | None = field(default=None, repr=False, compare=False)

    _TUPLE: ClassVar[tuple[str, ...]] = ("text", "last_lm_state", "text_frames", "logit_score", "lm_score")

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        """Make a hypothesis without its constructor, which takes longer than aligning the hypothesis does."""
        hypothesis = object.__new__(cls)
        object.__setattr__(hypothesis, "__dict__", fields)
        return hypothesis

    @property
    def words(self) -> list[Word]:
        """The words, each with its frames and confidence."""
        return timed_words(self.text, self._spans)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            """Make `text_frames` when it is first read. Of a long list, most texts are never asked for it."""
            if name != "text_frames":
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            pairs = zip(self.text.split(" "), self._spans.tolist(), strict=False)
            return vars(self).setdefault(name, [(text, span[:2]) for text, span in pairs])

    @property
    def confidence(self) -> float:
        """An estimate of the probability that the whole text is right."""
        return logistic(TEXT_COEFFICIENTS, self._text_features) if self._confidence is None else self._confidence

    @property
    def _text_features(self) -> tuple[float, ...]:
        return text_features(self._spans, self._labels.joined(), self._prescribed)

    @property
    def tokens(self) -> list[int]:
        """Label indices, with repeats and blanks collapsed."""
        (labels,) = self._labels.read("label")
        return labels.tolist()

    @property
    def token_frames(self) -> list[tuple[int, int]]:
        """The first frame of each token, and the frame after its last."""
        starts, stops = self._labels.read("start", "stop")
        return list(zip(starts.tolist(), stops.tolist(), strict=True))

    def to_json(self, frame_duration: float | None = None) -> str:
        """Make a JSON object of the text, its scores, its confidence, its groups and its timed words.

        Args:
            frame_duration: the seconds that one frame covers. With it, times are in seconds too.

        Returns:
            The object, on one line.

        Example:
            >>> decoder.decode_beams(logits[:30])[0].to_json().startswith('{"text": "THE OLD"')
            True
        """
        return json.dumps(hypothesis_fields(self, frame_duration), ensure_ascii=False)

    def get_mp_safe_beam(self) -> "BatchHypothesis":
        """Return a copy without the language model's state, which may not survive the way between processes.

        Example:
            >>> text, text_frames, logit_score, lm_score = decoder.decode_beams(logits)[0].get_mp_safe_beam()
        """
        return BatchHypothesis._from_fields(vars(self) | {"last_lm_state": None})

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._TUPLE)

    def __getitem__(self, index: int | slice) -> Any:
        return tuple(self)[index] if isinstance(index, slice) else getattr(self, self._TUPLE[index])

    def __len__(self) -> int:
        return len(self._TUPLE)


class BatchHypothesis(Hypothesis):
    """A `Hypothesis` from a batch. It unpacks without the state, as `text, text_frames, logit_score, lm_score`."""

    _TUPLE = ("text", "text_frames", "logit_score", "lm_score")


def time_fields(start: int | None, end: int | None, duration: float | None) -> dict[str, object]:
    """Return times for JSON: in frames, and also in seconds if the duration of a frame is known."""
    times: dict[str, object] = {"start": start, "end": end}
    if duration:
        times["start_seconds"] = start and round(start * duration, DECIMALS)
        times["end_seconds"] = end and round(end * duration, DECIMALS)
    return times


def word_fields(words: list[Word], duration: float | None) -> list[dict[str, object]]:
    return [
        {"text": word.text}
        | time_fields(word.start, word.end, duration)
        | {name: round(getattr(word, name), DECIMALS) for name in WORD_MEASURES}
        for word in words
    ]


def hypothesis_fields(hypothesis: Hypothesis, duration: float | None) -> dict[str, object]:
    return {
        "text": hypothesis.text,
        **{key: round(getattr(hypothesis, key), DECIMALS) for key in (*SCORES, "confidence")},
        "alpha": hypothesis.alpha and round(hypothesis.alpha, DECIMALS),
        **({"groups": hypothesis.groups} if hypothesis.groups else {}),
        "words": word_fields(hypothesis.words, duration),
    }


def changed(hypothesis: Hypothesis, **fields: Any) -> Any:
    return hypothesis._from_fields(vars(hypothesis) | fields)


def later_by(frames: int, records: np.ndarray) -> np.ndarray:
    """Return words or labels with later times."""
    if not frames:
        return records
    records = records.copy()
    records["start"] += frames
    records["stop"] += frames
    return records


def delayed(hypothesis: Hypothesis, frames: int) -> Hypothesis:
    """Return the hypothesis with all its times later by so many frames."""
    if not frames:
        return hypothesis
    groups = copy.copy(hypothesis.groups)
    for name, group in hypothesis.groups.items():
        groups[name] = Group(group, group.start + frames, group.end + frames)
    runs = tuple(later_by(frames, run) for run in hypothesis._labels.runs)
    return changed(
        hypothesis,
        text_frames=[(word, (start + frames, end + frames)) for word, (start, end) in hypothesis.text_frames],
        groups=groups,
        _segment_start=hypothesis._segment_start + frames,
        _spans=later_by(frames, hypothesis._spans),
        _labels=hypothesis._labels._replace(runs=runs),
    )


def concatenated(parts: Sequence[Hypothesis]) -> Hypothesis:
    """Make one text of several that follow each other. Their times must count from the same frame."""
    last = parts[-1]
    runs = tuple(run for part in parts for run in part._labels.runs)
    return changed(
        last,
        text=" ".join(part.text for part in parts if part.text),
        text_frames=[pair for part in parts for pair in part.text_frames],
        **{name: sum(getattr(part, name) for part in parts) for name in SCORES},
        alpha=last.alpha and _mean_alpha(parts),
        _segment_start=parts[0]._segment_start,
        _spans=np.concatenate([part._spans for part in parts]),
        _labels=last._labels._replace(runs=runs),
    )


def _mean_alpha(parts: Sequence[Any]) -> float:
    """Average the texts' alphas by their lengths. An alpha that they all have stays exactly as it is."""
    first = parts[0].alpha
    return first + float(np.average([part.alpha - first for part in parts], weights=[len(p.text) + 1 for p in parts]))
