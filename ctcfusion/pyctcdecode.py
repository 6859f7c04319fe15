"""pyctcdecode's names, and those of its ways that `Decoder` does not share."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ctcfusion.decoder import Decoder
from ctcfusion.hypothesis import Hypothesis
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.weights import DEFAULT_ALPHA, DEFAULT_BETA
from ctcfusion.options import SearchOptions
from ctcfusion.stream import Stream
from ctcfusion.text.alphabet import Alphabet

_DEFAULTS = SearchOptions()
_NO_FRAMES = (-1, -1)
_FRAME_INTERVAL = 512  # every call aligns all that is not settled, so settle soon


@dataclass(frozen=True)
class HotwordScorer:
    """Hotwords and their weight, for `partial_decode_beams`."""

    hotwords: Any = None
    weight: float | None = _DEFAULTS.hotword_weight

    @classmethod
    def build_scorer(cls, hotwords: Any = None, weight: float | None = _DEFAULTS.hotword_weight) -> "HotwordScorer":
        return cls(hotwords if hotwords is None or isinstance(hotwords, str | dict) else list(hotwords), weight)


@dataclass
class _Progress:
    stream: Stream
    options: SearchOptions
    offset: int = 0  # `processed_frames` of the first chunk


@dataclass(frozen=True)
class LMBeam:
    """A hypothesis of a stream: `text` is its finished words, and `partial_word` the one being written."""

    text: str = ""
    next_word: str = ""
    partial_word: str = ""
    last_char: str | None = None
    text_frames: list[tuple[int, int]] = field(default_factory=list)
    partial_frames: tuple[int, int] = _NO_FRAMES
    logit_score: float = 0.0
    lm_score: float = 0.0
    progress: _Progress | None = field(default=None, repr=False, compare=False)


class BeamSearchDecoderCTC(Decoder):
    """A `Decoder` with the rest of pyctcdecode's methods."""

    def cleanup(self) -> None:
        """Nothing to do: a decoder frees its language model when it is dropped."""

    @classmethod
    def clear_class_models(cls) -> None:
        """Nothing to do: there is no registry of models."""

    def get_starting_state(self) -> tuple[list[LMBeam], dict, dict]:
        """The beams and two caches to pass to `partial_decode_beams`. The caches stay empty."""
        return [LMBeam()], {}, {}

    def partial_decode_beams(
        self,
        logits: Any,
        cached_lm_scores: dict,
        cached_p_lm_scores: dict,
        beams: list[LMBeam],
        processed_frames: int,
        beam_width: int | None = _DEFAULTS.beam_width,
        beam_prune_logp: float | None = _DEFAULTS.beam_prune_logp,
        token_min_logp: float | None = _DEFAULTS.token_min_logp,
        prune_history: bool = False,
        hotword_scorer: HotwordScorer | None = None,
        force_next_word: bool = False,
        is_end: bool = False,
    ) -> list[LMBeam]:
        """Decode one more chunk. `beams` are those that the last call returned; they stand for its stream."""
        scorer = hotword_scorer or HotwordScorer()
        options = SearchOptions(beam_width, beam_prune_logp, token_min_logp, scorer.hotwords, scorer.weight)
        progress = self._continue(beams, options, processed_frames)
        stream = progress.stream
        stream.feed(logits)
        if force_next_word:
            stream.end_word()
        found = (stream.finish if is_end else stream.hypotheses)(prune_history=prune_history)
        return [self._as_beam(hypothesis, progress) for hypothesis in found]

    def _continue(self, beams: list[LMBeam], options: SearchOptions, processed_frames: int) -> _Progress:
        progress = beams[0].progress if beams else None
        if progress is None:
            return _Progress(
                Stream(self._engine, self._config(options), _FRAME_INTERVAL), options, offset=processed_frames
            )
        if options != progress.options:
            progress.stream._switch(self._config(options))
            progress.options = options
        return progress

    def _as_beam(self, hypothesis: Hypothesis, progress: _Progress) -> LMBeam:
        text, frames = hypothesis.text, list(map(operator.itemgetter(1), hypothesis.text_frames))
        if progress.offset:
            frames = [(start + progress.offset, end + progress.offset) for start, end in frames]
        last, partial_word, partial_frames = hypothesis._labels.last(), "", _NO_FRAMES
        is_open = (
            last is not None
            and not self.alphabet.pieces[last].endswith(" ")
            and not self._engine.tables.has_pronunciations
        )
        if is_open and frames:
            (text, _, partial_word), partial_frames = text.rpartition(" "), frames.pop()
        last_char = None if last is None else self.alphabet.labels[last]
        scores = hypothesis.logit_score, hypothesis.lm_score
        return LMBeam(text, "", partial_word, last_char, frames, partial_frames, *scores, progress)


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: Any = None,
    unigrams: Iterable[str] | None = None,
    alpha: float = DEFAULT_ALPHA,
    beta: float = DEFAULT_BETA,
    unk_score_offset: float | None = None,
    lm_score_boundary: bool = True,
) -> BeamSearchDecoderCTC:
    """`build_decoder` with pyctcdecode's arguments."""
    alphabet, weights = Alphabet.build_alphabet(labels), (alpha, beta, unk_score_offset, lm_score_boundary)
    model = None if kenlm_model_path is None else LanguageModel(kenlm_model_path, unigrams, *weights)
    return BeamSearchDecoderCTC(alphabet, model)
