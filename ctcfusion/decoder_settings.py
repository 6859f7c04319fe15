"""The half of `Decoder` that holds what it is made of: labels, models, weights and options."""

from __future__ import annotations

import copy
import os
import re
from pathlib import Path
from typing import ClassVar, Self

from ctcfusion.lm.language_model import LanguageModel, as_language_model
from ctcfusion.lm.mixtures import MultiLanguageModel
from ctcfusion.lm.weights import FusionWeights, in_words
from ctcfusion.options import KEEP, NO_OPTIONS, SearchOptions, checked, given_options, options_among, with_defaults
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.jobs import Job
from ctcfusion.runtime.workers import Pool
from ctcfusion.saving.decoder_folder import download_decoder, load_decoder, save_decoder
from ctcfusion.saving.decoder_parts import DecoderParts
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.support import checks
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.hotwords import HotwordList
from ctcfusion.text.lexicon import Lexicon, LexiconSource

_SHORTEST_FRAME = 1e-9  # seconds


class DecoderSettings:
    """See `Decoder`, which adds the calls that search."""

    _model_class: ClassVar[type[LanguageModel]] = LanguageModel  # of the models that it loads

    def __init__(
        self,
        alphabet: Alphabet,
        language_model: LanguageModel | MultiLanguageModel | None = None,
        *,
        lexicon: LexiconSource | Lexicon | None = None,
        lm_unit: LMUnit = "auto",
    ) -> None:
        if not isinstance(alphabet, Alphabet):
            raise TypeError("alphabet must be an Alphabet, such as Alphabet.build_alphabet(labels)")
        if language_model is not None and not isinstance(language_model, MultiLanguageModel):
            language_model = as_language_model(language_model)
        self._model = language_model
        self._options = NO_OPTIONS
        self._rescorer: Rescorer | None = None
        self._frame_duration: float | None = None
        words = None if lexicon is None else Lexicon.from_source(lexicon)
        self._engine = Engine(alphabet, language_model._sources if language_model else (), words, lm_unit)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {'; '.join(self._description)}>"

    @property
    def _description(self) -> list[str]:
        parts = [*self._engine.assembly.description]
        if self._model:
            parts.append(f"alpha={in_words(self.alpha)}, beta={in_words(self.beta)}")
        if isinstance(self._model, MultiLanguageModel):
            parts.append("shares " + ", ".join(f"{share:.3g}" for share in self._model.weights))
        for name, value in given_options(self._options).items():
            parts.append(f"{len(value):,} hotwords" if name == "hotwords" else f"{name}={value!r}")
        if self._rescorer:
            parts.append(repr(self._rescorer))
        if self._frame_duration:
            parts.append(f"frames of {self._frame_duration:g} s")
        return parts

    def __setattr__(self, name: str, value: object) -> None:
        """Setting a weight or an option as an attribute would look as if it worked, so it is refused."""
        if name in ("alpha", "beta", "unk_score_offset", "lm_score_boundary"):
            raise AttributeError(f"{name} cannot be set; call reset_params({name}=...) or with_params({name}=...)")
        if name in SearchOptions._fields:
            raise AttributeError(f"{name} cannot be set; pass it to each call, or use with_options({name}=...)")
        super().__setattr__(name, value)

    @property
    def alphabet(self) -> Alphabet:
        """The labels, as they were read."""
        return self._engine.alphabet

    @property
    def language_model(self) -> LanguageModel | MultiLanguageModel | None:
        """The language model, which holds the weights."""
        return self._model

    @property
    def alpha(self) -> float | None:
        """The weight of the language model; of several, the weighted mean. None if it sets itself, or has no model."""
        return self._mean_weight("alpha")

    @property
    def beta(self) -> float | None:
        """The bonus for each word, in the same way."""
        return self._mean_weight("beta")

    @property
    def options(self) -> SearchOptions:
        """The options of calls that do not give their own. See `with_options`."""
        return checked(self._options)

    @property
    def rescorer(self) -> Rescorer | None:
        """That of calls which do not give their own. See `with_options`."""
        return self._rescorer

    @property
    def frame_duration(self) -> float | None:
        """The seconds that one frame covers, if that is known. See `with_options`."""
        return self._frame_duration

    @property
    def _weights(self) -> tuple[FusionWeights, ...]:
        """Those of each language model at this moment."""
        return self._model._weights if self._model else ()

    def _mean_weight(self, name: str) -> float | None:
        weights = self._weights
        if len({getattr(own, name) for own in weights}) > 1:
            return sum(own.share * getattr(own.fixed, name) for own in weights)
        return getattr(weights[0], name) if weights else None

    def _with_defaults(self, options: SearchOptions) -> SearchOptions:
        return with_defaults(options, self._options)

    def _chosen_rescorer(self, given: Rescorer | None) -> Rescorer | None:
        if given is not None and not isinstance(given, Rescorer):
            raise TypeError(f"rescorer must be a Rescorer, such as Rescorer({given!r})")
        return given or self._rescorer

    def _pool(self, pool: Pool) -> Pool:
        return self._engine.default_pool(pool)

    def _config(self, options: SearchOptions) -> SearchConfig:
        return self._engine.configs.get(self._weights, self._with_defaults(options))

    def _job(self, options: SearchOptions) -> Job:
        return Job(self._engine, self._weights, self._with_defaults(options))

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Change the language model's weights in place. Searches under way keep the old ones.

        Args:
            alpha, beta, unk_score_offset, lm_score_boundary: as for `build_decoder`. One that is None stays as it is.

        Example:
            >>> decoder.reset_params(alpha=0.7)
        """
        weights = {"alpha": alpha, "beta": beta, "unk_score_offset": unk_score_offset}
        FusionWeights().updated(**weights, score_boundary=lm_score_boundary)  # checked even if there is no model
        if self._model:
            self._model.reset_params(**weights, score_boundary=lm_score_boundary)

    def with_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> Self:
        """Make a decoder with other weights. It shares this one's tables, so it costs next to nothing.

        Args:
            alpha, beta, unk_score_offset, lm_score_boundary: as for `build_decoder`. One that is None stays as it is.

        Returns:
            The new decoder. This one is not changed.

        Example:
            >>> decoder.with_params(alpha=0.7).alpha
            0.7
        """
        other = copy.copy(self)
        other._model = copy.copy(self._model)
        other.reset_params(alpha, beta, unk_score_offset, lm_score_boundary)
        return other

    def _automatic(self) -> Self:
        """A copy whose weights all set themselves."""
        other = self.with_params()
        if other._model:
            other._model._leave_out_weights()
        return other

    def with_options(
        self,
        *,
        beam_width: int | None = KEEP,
        beam_prune_logp: float | None = KEEP,
        token_min_logp: float | None = KEEP,
        hotwords: HotwordList | None = KEEP,
        hotword_weight: float | None = KEEP,
        lm_start_state: object = KEEP,
        pattern: str | re.Pattern[str] | None = KEEP,
        rescorer: Rescorer | None = KEEP,
        frame_duration: float | None = KEEP,
    ) -> Self:
        """Make a decoder with other default search options. They are saved with it, and a call's own come first.

        An option that is left out stays as it is, and None clears it.

        Args:
            beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern, rescorer:
                as for `decode`.
            frame_duration: the seconds that one frame covers, for subtitles and other formats with times.

        Returns:
            The new decoder. This one is not changed.

        Example:
            >>> wide = decoder.with_options(beam_width=100, hotwords=["Okonkwo"])
            >>> wide.with_options(hotwords=None).options[:4]
            (100, None, None, None)
        """
        changes = {name: value for name, value in options_among(locals())._asdict().items() if value is not KEEP}
        other = self.with_params()
        other._options = NO_OPTIONS  # so that none that is cleared comes back as a default
        other._options = other._job(self._options._replace(**changes)).options
        if rescorer is not KEEP:
            other._rescorer = None if rescorer is None else self._chosen_rescorer(rescorer)
        if frame_duration is not KEEP:
            other._frame_duration = frame_duration
        if other._frame_duration is not None:
            other._frame_duration = checks.number("frame_duration", other._frame_duration, least=_SHORTEST_FRAME)
        return other

    def save_to_dir(self, filepath: str | os.PathLike[str]) -> None:
        """Write the labels, language model, weights, lexicon and options, in pyctcdecode's folder layout.

        Args:
            filepath: the folder. An earlier save there is replaced, or left whole if this one fails.

        Example:
            >>> decoder.save_to_dir("saved")
        """
        save_decoder(self._parts, bool(self._engine.tables.scores_tokens), Path(filepath).expanduser())

    @property
    def _parts(self) -> DecoderParts:
        engine = self._engine
        return DecoderParts(
            engine.alphabet,
            self._model,
            engine.lexicon,
            engine.lm_unit,
            self._options,
            self._rescorer,
            self._frame_duration,
        )

    @classmethod
    def _from_parts(cls, parts: DecoderParts) -> Self:
        decoder = cls(parts.alphabet, parts.language_model, lexicon=parts.lexicon, lm_unit=parts.lm_unit)
        decoder._options = parts.options
        decoder._rescorer = parts.rescorer
        decoder._frame_duration = parts.frame_duration
        return decoder

    @classmethod
    def load_from_dir(cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None) -> Self:
        """Open a folder that `save_to_dir` or pyctcdecode wrote.

        Args:
            filepath: the folder.
            unigram_encoding: that of its unigrams.txt, if it is not UTF-8.

        Returns:
            The decoder.

        Example:
            >>> decoder.with_params(alpha=0.7).save_to_dir("saved")
            >>> Decoder.load_from_dir("saved").alpha
            0.7
        """
        folder = Path(filepath).expanduser()
        return cls._from_parts(load_decoder(folder, unigram_encoding, cls._model_class))

    @classmethod
    def load_from_hf_hub(cls, model_id: str, cache_dir: str | None = None, **download_options: object) -> Self:
        """Download and open the decoder of a "with LM" model. It needs the extra `hub`.

        Args:
            model_id: the model's name on the Hugging Face Hub.
            cache_dir: where to keep the files, if not in the Hub's usual cache.
            download_options: further arguments of `huggingface_hub.snapshot_download`, such as `revision`.

        Returns:
            The decoder.

        Example:
            >>> Decoder.load_from_hf_hub("patrickvonplaten/wav2vec2-base-100h-with-lm")  # doctest: +SKIP
        """
        return cls.load_from_dir(download_decoder(model_id, cache_dir=cache_dir, **download_options))
