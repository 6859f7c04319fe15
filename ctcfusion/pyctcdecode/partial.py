"""The beams of `partial_decode_beams`. They describe a stream's hypotheses, and stand for the stream itself."""

import bisect
from dataclasses import dataclass, field

from ctcfusion.hypothesis import Hypothesis
from ctcfusion.options import SearchOptions
from ctcfusion.runtime.engine import Engine
from ctcfusion.streaming.stream import Stream

Frames = tuple[int, int]
NULL_FRAMES: Frames = (-1, -1)


@dataclass
class OpenUtterance:
    """An utterance under way."""

    stream: Stream
    options: SearchOptions
    calls: int = 0
    has_ended: bool = False
    # The caller counts frames, and may leave some out. From each of our times on, theirs is so much later.
    times: list[int] = field(default_factory=list)
    shifts: list[int] = field(default_factory=list)

    def note_time(self, processed_frames: int) -> None:
        own = self.stream._frames
        if self.shifts[-1:] != [processed_frames - own]:
            self.times.append(own)
            self.shifts.append(processed_frames - own)

    def shifted(self, spans: list[Frames]) -> list[Frames]:
        def shift(frame: int) -> int:
            return self.shifts[bisect.bisect(self.times, frame) - 1]

        return spans if self.shifts == [0] else [(start + shift(start), end + shift(end - 1)) for start, end in spans]


@dataclass(frozen=True)
class Beam:
    """A hypothesis of a stream: `text` is its finished words, and `partial_word` the one being written."""

    text: str
    next_word: str
    partial_word: str
    last_char: str | None
    text_frames: list[Frames]
    partial_frames: Frames
    logit_score: float
    _origin: tuple[OpenUtterance, int] | None = field(default=None, repr=False, compare=False, kw_only=True)

    @classmethod
    def from_lm_beam(cls, lm_beam: "LMBeam") -> "Beam":
        """Return the same beam without `lm_score`."""
        return Beam(**{name: value for name, value in vars(lm_beam).items() if name != "lm_score"})


@dataclass(frozen=True)
class LMBeam(Beam):
    """A `Beam` with its total score."""

    lm_score: float


EMPTY_START_BEAM = Beam("", "", "", None, [], NULL_FRAMES, 0.0)


def utterance_of(beams: list[Beam]) -> OpenUtterance | None:
    """Return the utterance that the beams continue, or None if they start one."""
    if not beams or beams[0]._origin is None:
        if any(beam.text or beam.partial_word for beam in beams):
            raise ValueError("beams must come from get_starting_state or from the last call of partial_decode_beams")
        return None
    utterance, calls = beams[0]._origin
    if calls != utterance.calls:
        raise ValueError("These beams have been used already; pass those that the last call returned")
    return None if utterance.has_ended else utterance


def as_beam(hypothesis: Hypothesis, utterance: OpenUtterance, engine: Engine) -> LMBeam:
    text = hypothesis.text
    frames = utterance.shifted([span for _, span in hypothesis.text_frames])
    partial_word = ""
    partial_frames = NULL_FRAMES
    last = hypothesis._labels.last()
    is_in_word = last is not None and not engine.alphabet.pieces[last].endswith(" ")
    if is_in_word and frames and not engine.tables.has_pronunciations:
        text, _, partial_word = text.rpartition(" ")
        partial_frames = frames.pop()
    last_char = None if last is None else engine.alphabet._labels[last]
    scores = hypothesis.logit_score, hypothesis.lm_score
    return LMBeam(
        text, "", partial_word, last_char, frames, partial_frames, *scores, _origin=(utterance, utterance.calls)
    )
