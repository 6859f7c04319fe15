"""pyctcdecode's decoder."""

from __future__ import annotations

import functools
import multiprocessing.pool
import os
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from ctcfusion.building import open_model
from ctcfusion.decoder import Decoder
from ctcfusion.lm.language_model import ModelSource, Unigrams, as_given
from ctcfusion.options import SearchOptions
from ctcfusion.pyctcdecode.alphabet import Alphabet
from ctcfusion.pyctcdecode.beams import OutputBeam, OutputBeamMPSafe
from ctcfusion.pyctcdecode.constants import DEFAULT_ALPHA, DEFAULT_BETA, Unchosen
from ctcfusion.pyctcdecode.language_model import HotwordScorer, LanguageModel
from ctcfusion.pyctcdecode.partial import (
    EMPTY_START_BEAM,
    NULL_FRAMES,
    Beam,
    Frames,
    LMBeam,
    OpenUtterance,
    as_beam,
    utterance_of,
)
from ctcfusion.runtime.logits import Logits
from ctcfusion.saving import ALPHABET_FILE, MODEL_FOLDER
from ctcfusion.streaming.stream import Stream
from ctcfusion.support.pools import Pool
from ctcfusion.text import alphabet
from ctcfusion.text.label_sources import LabelSource

__all__ = [
    "EMPTY_START_BEAM",
    "NULL_FRAMES",
    "Beam",
    "BeamSearchDecoderCTC",
    "Frames",
    "LMBeam",
    "LMScoreCache",
    "LMScoreCacheKey",
    "LMScoreCacheValue",
    "LMState",
    "OutputBeam",
    "OutputBeamMPSafe",
    "WordFrames",
    "build_ctcdecoder",
]

WordFrames = tuple[str, Frames]
LMState = object
LMScoreCacheKey = tuple[str, bool]
LMScoreCacheValue = tuple[float, float, LMState]
LMScoreCache = dict[LMScoreCacheKey, LMScoreCacheValue]

_COMMIT_INTERVAL = 512  # frames; every call aligns all that is not committed, so commit soon


class _ModelContainer(Mapping[int, Any]):
    """The language model of each decoder, by its `_model_key`. It keeps no decoder alive."""

    def __init__(self) -> None:
        self.decoders: weakref.WeakValueDictionary[int, Decoder] = weakref.WeakValueDictionary()

    def __getitem__(self, key: int) -> Any:
        model = self.decoders[key].language_model
        return model and as_given(model)

    def __iter__(self) -> Iterator[int]:
        return iter(self.decoders)

    def __len__(self) -> int:
        return len(self.decoders)


class BeamSearchDecoderCTC(Decoder):
    """A `Decoder`, with the same arguments, the rest of pyctcdecode's methods, and what Hugging Face reads of it.

    Example:
        >>> BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), model).decode(logits[:30])
        'THE OLD'
    """

    model_container: ClassVar[_ModelContainer] = _ModelContainer()
    _ALPHABET_SERIALIZED_FILENAME = ALPHABET_FILE
    _LANGUAGE_MODEL_SERIALIZED_DIRECTORY = MODEL_FOLDER
    _model_class = LanguageModel

    @property
    def _alphabet(self) -> alphabet.Alphabet:
        return self.alphabet

    @property
    def _model_key(self) -> int:
        """The decoder's key in the container.

        It enters when the key is asked for, so copies and pickles need no care.
        """
        self.model_container.decoders[id(self)] = self
        return id(self)

    @property
    def _language_model(self) -> Any:
        return self.model_container[self._model_key]

    def _with_defaults(self, options: SearchOptions) -> SearchOptions:
        chosen = SearchOptions._make(None if isinstance(value, Unchosen) else value for value in options)
        return super()._with_defaults(chosen)

    def _pool(self, pool: Pool) -> Pool:
        """Use threads in place of a pool.

        pyctcdecode's users pass one to use their cores, and as many threads do that without copying anything.
        """
        if type(pool) is multiprocessing.pool.Pool and self._engine.gains_from_threads:
            return pool._processes  # type: ignore[attr-defined]
        return super()._pool(pool)

    @functools.wraps(Decoder.decode_beams)
    def decode_beams(self, *arguments: Any, **keywords: Any) -> Any:
        return [OutputBeam._from_fields(vars(own)) for own in super().decode_beams(*arguments, **keywords)]

    @functools.wraps(Decoder.decode_beams_batch)
    def decode_beams_batch(self, *arguments: Any, **keywords: Any) -> Any:
        lists = super().decode_beams_batch(*arguments, **keywords)
        return [[OutputBeamMPSafe._from_fields(vars(own)) for own in found] for found in lists]

    def cleanup(self) -> None:
        """Leave `model_container`. The language model is freed when the decoder is dropped."""
        self.model_container.decoders.pop(id(self), None)

    @classmethod
    def clear_class_models(cls) -> None:
        """Empty `model_container`. Every decoder keeps working."""
        cls.model_container.decoders.clear()

    @staticmethod
    def parse_directory_contents(filepath: str | os.PathLike[str]) -> dict[str, str | None]:
        """Return the paths of the "alphabet" in the folder `filepath`, and of its "language_model" or else None."""
        labels = Path(filepath, ALPHABET_FILE)
        model = Path(filepath, MODEL_FOLDER)
        if not labels.is_file():
            raise ValueError(f"{filepath} has no {ALPHABET_FILE}; is it a saved decoder?")
        return {"alphabet": str(labels), "language_model": str(model) if model.is_dir() else None}

    def get_starting_state(self) -> tuple[list[Beam], LMScoreCache, dict[str, float]]:
        """Return the beams and the two caches with which `partial_decode_beams` starts. The caches stay empty."""
        return [EMPTY_START_BEAM], {}, {}

    def partial_decode_beams(
        self,
        logits: Logits,
        cached_lm_scores: LMScoreCache,
        cached_p_lm_scores: dict[str, float],
        beams: list[Beam],
        processed_frames: int,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        prune_history: bool = False,
        hotword_scorer: HotwordScorer | None = None,
        force_next_word: bool = False,
        is_end: bool = False,
    ) -> list[LMBeam]:
        """Decode one more chunk. `Decoder.stream` does the same more quickly.

        Args:
            logits: the chunk.
            cached_lm_scores, cached_p_lm_scores: from `get_starting_state`; they are not used.
            beams: from `get_starting_state` or the last call. After `is_end`, they start a new utterance.
            processed_frames: the number that the chunk's first frame has in the results.
            beam_width, beam_prune_logp, token_min_logp, prune_history: as for `decode_beams`.
            hotword_scorer: the hotwords from here on.
            force_next_word: whether a word ends with the chunk.
            is_end: whether the utterance does.

        Returns:
            The beams, best first.

        Example:
            >>> peer = build_ctcdecoder(labels)
            >>> beams, *caches = peer.get_starting_state()
            >>> peer.partial_decode_beams(logits[:30], *caches, beams, 0, is_end=True)[0].text
            'THE OLD'
        """
        scorer = hotword_scorer or HotwordScorer()
        options = SearchOptions(beam_width, beam_prune_logp, token_min_logp, scorer.hotwords, scorer.weight)
        utterance = utterance_of(beams)
        if utterance is None:
            stream = Stream(self._job(options), commit_interval=_COMMIT_INTERVAL)
            utterance = OpenUtterance(stream, options)
        stream = utterance.stream
        if options != utterance.options:
            stream._switch(self._with_defaults(options))
            utterance.options = options
        utterance.note_time(processed_frames)
        stream.feed(logits)
        utterance.calls += 1
        utterance.has_ended = is_end
        if force_next_word:
            stream.end_word()
        found = stream.finish(None, prune_history) if is_end else stream.hypotheses(None, prune_history)
        return [as_beam(hypothesis, utterance, self._engine) for hypothesis in found]


def build_ctcdecoder(
    labels: LabelSource,
    kenlm_model_path: ModelSource | None = None,
    unigrams: Unigrams | None = None,
    alpha: float = DEFAULT_ALPHA,
    beta: float = DEFAULT_BETA,
    unk_score_offset: float | None = None,
    lm_score_boundary: bool = True,
    *,
    blank: int | str | None = None,
    space: int | str | None = None,
) -> BeamSearchDecoderCTC:
    """Call `build_decoder` with pyctcdecode's arguments, and its way of reading a list of labels.

    Args:
        labels, unigrams, alpha, beta, unk_score_offset, lm_score_boundary, blank, space: as for `build_decoder`.
        kenlm_model_path: the language model, as its `kenlm_path`.

    Returns:
        The decoder.

    Example:
        >>> build_ctcdecoder(labels, "data/books3-small.arpa.gz", alpha=0.5, beta=1.0).decode(logits[:30])
        'THE OLD'
    """
    model = open_model(kenlm_model_path, unigrams, LanguageModel)
    decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(labels, blank, space), model)
    decoder.reset_params(alpha, beta, unk_score_offset, lm_score_boundary)
    return decoder
