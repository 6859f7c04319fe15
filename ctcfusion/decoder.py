"""The decoder that users call."""

from __future__ import annotations

import copy
import functools
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from ctcfusion.hypothesis import BatchHypothesis, Hypothesis
from ctcfusion.lm.language_model import LanguageModel, as_language_model
from ctcfusion.lm.mixtures import MultiLanguageModel
from ctcfusion.lm.weights import FusionWeights, in_words
from ctcfusion.options import (
    KEEP,
    NO_OPTIONS,
    SearchOptions,
    checked,
    checked_nbest,
    given_options,
    options_among,
    with_defaults,
)
from ctcfusion.rescoring.first_pass import Parts, search_each_in_parts, search_in_parts
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.runtime.batches import Batch, Lengths, listed_utterances, snapshots
from ctcfusion.runtime.engine import Engine, Job
from ctcfusion.runtime.logits import Logits
from ctcfusion.saving import DecoderParts, download_decoder, load_decoder, save_decoder
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.streaming.stream import Stream
from ctcfusion.support import checks
from ctcfusion.support.locks import LOADING
from ctcfusion.support.pools import Pool, Task, lazy_chunks, map_all, map_lazily
from ctcfusion.support.progress import progress_bar
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.hotwords import HotwordList
from ctcfusion.text.lexicon import Lexicon, LexiconSource

if TYPE_CHECKING:
    from ctcfusion.alignment.segments import AlignedTranscript

# In pyctcdecode's order
_LIMITS = "beam_width", "beam_prune_logp", "token_min_logp"
_LATER_OPTIONS = "hotwords", "hotword_weight", "lm_start_state"

_SHORTEST_FRAME = 1e-9  # seconds
_RESCORED_TOGETHER = 32  # utterances, which is enough to fill the neural model's rows

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def _also_by_position(*names: str) -> Callable[[F], F]:
    """Let a batch call take these keywords by position too, as pyctcdecode's does, with or without `lengths` first."""

    def decorate(method: Any) -> Any:
        @functools.wraps(method)
        def call(self: Any, /, *args: Any, **keywords: Any) -> Any:
            has_lengths = len(args) > 2 and (args[2] is None or isinstance(args[2], Sized))
            own_count = 3 if has_lengths else 2  # with the pool and the batch
            first = args[:own_count]
            rest = args[own_count:]
            if len(rest) > len(names):
                raise TypeError(f"{method.__qualname__}() got too many positional arguments")
            return method(self, *first, **dict(zip(names, rest, strict=False)), **keywords)

        return call

    return decorate


class Decoder:
    """CTC beam search with shallow fusion. `build_decoder` is the short way to make one.

    In natural logarithms, a text scores

        log P_ctc(text)                         summed over its alignments and tokenisations
        + alpha * ln(10) * log10 P_lm(text)     with the cost of the words that the model lacks
        + beta * words                          or a bonus for each character, where beta sets itself
        + the bonus of each hotword phrase matched

    A decoder may be used from many threads at once.

    Args:
        alphabet: the labels of the CTC model.
        language_model: a `LanguageModel` or a mixture. The decoder follows its weights as they change.
        lexicon: a closed vocabulary: words, a dict from word to spellings, or the path of a file of either.
        lm_unit: whether the language model's words are "word"s or "token"s; "auto" looks at them.

    Example:
        >>> Decoder(Alphabet.build_alphabet(labels), model).decode(logits[:50])
        'THE OLD FERRY'
    """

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

    # --- The calls that search

    def decode(
        self,
        logits: Logits,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        hotwords: HotwordList | None = None,
        hotword_weight: float | None = None,
        lm_start_state: object = None,
        pattern: str | re.Pattern[str] | None = None,
        rescorer: Rescorer | None = None,
    ) -> str:
        """Find the best text for one utterance.

        An option that is left out is the decoder's own (see `with_options`), or else has a default that suits
        the decoder.

        Args:
            logits: logits, log-probabilities or probabilities of shape (frames, labels), in any array or tensor;
                or the values and indices of their `topk`.
            beam_width: the most hypotheses kept after a frame.
            beam_prune_logp: hypotheses further than this below the best are dropped.
            token_min_logp: labels less likely than this are not tried, unless they lead their frame.
            hotwords: a phrase to favour, a list of phrases or `Hotword`s, or a dict from phrase to weight.
            hotword_weight: the bonus for each word of a phrase that has no weight of its own.
            lm_start_state: the `last_lm_state` of the hypothesis that this text continues.
            pattern: a regular expression that the whole text must match.
            rescorer: a neural language model that chooses among the best texts.

        Returns:
            The words, with single spaces between them.

        Example:
            >>> decoder.decode(logits[:50], hotwords=["ferry"])
            'THE OLD FERRY'
        """
        given = beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern
        options = SearchOptions._make(given)
        if rescorer or self._rescorer:
            return self.decode_beams(logits, **options._asdict(), rescorer=rescorer)[0].text
        return self._engine.best_text(logits, self._config(options))

    def decode_greedy(self, logits: Logits) -> str:
        """Take the likeliest label of each frame, without language model or lexicon.

        Args:
            logits: as for `decode`.

        Returns:
            The text of that path.

        Example:
            >>> decoder.decode_greedy(logits[:30])
            'THE OLD'
        """
        return self._engine.plain.best_text(logits, self._engine.greedy_config)

    def decode_beams(
        self,
        logits: Logits,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        prune_history: bool = False,
        hotwords: HotwordList | None = None,
        hotword_weight: float | None = None,
        lm_start_state: object = None,
        pattern: str | re.Pattern[str] | None = None,
        *,
        nbest: int | None = None,
        rescorer: Rescorer | None = None,
    ) -> list[Hypothesis]:
        """Find the best texts for one utterance, with their scores, times and confidence.

        Args:
            logits: as for `decode`.
            beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern:
                as for `decode`.
            prune_history: keep only the best of the texts whose last words are the same to the language model.
            nbest: the most texts to return. By default, the width of the beam.
            rescorer: as for `decode`. Only the texts that it has judged are returned. Those of a long input differ
                only in its last part.

        Returns:
            Hypotheses with distinct texts, best first. The first has the text that `decode` gives.

        Example:
            >>> best = decoder.decode_beams(logits, nbest=3)[0]
            >>> best.words[1].text
            'OLD'
        """
        options = options_among(locals())
        nbest = checked_nbest(nbest)
        rescorer = self._chosen_rescorer(rescorer)
        if rescorer is None:
            return self._engine.best_hypotheses(logits, self._config(options), nbest, bool(prune_history))
        parts = search_in_parts(rescorer._first_pass(self._job(options), bool(prune_history)), logits)
        return next(self._rescored([parts], rescorer, nbest))

    @_also_by_position(*_LIMITS, *_LATER_OPTIONS)
    def decode_batch(
        self,
        pool: Pool,
        logits_list: Batch,
        lengths: Lengths | None = None,
        *,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        hotwords: HotwordList | None = None,
        hotword_weight: float | None = None,
        lm_start_state: object = None,
        pattern: str | re.Pattern[str] | None = None,
        rescorer: Rescorer | None = None,
    ) -> list[str]:
        """`decode` many utterances in parallel.

        Args:
            pool: None for threads on all cores, a number of threads, a multiprocessing pool, or any executor.
            logits_list: a list of matrices, or one array of shape (utterances, frames, labels).
            lengths: the number of frames of each utterance, if the rest is padding.
            rescorer: as for `decode`.
            beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern:
                as for `decode`.

        Returns:
            A text for each utterance, in order.

        Example:
            >>> decoder.decode_batch(None, [logits, logits], lengths=[30, 50])
            ['THE OLD', 'THE OLD FERRY']
        """
        job = self._job(options_among(locals()))
        if rescorer or self._rescorer:
            lists = self.decode_beams_batch(pool, logits_list, lengths, **job.options._asdict(), rescorer=rescorer)
            return [hypotheses[0].text for hypotheses in lists]
        return self._map_batch(job.texts, pool, logits_list, lengths)

    @_also_by_position(*_LIMITS, "prune_history", *_LATER_OPTIONS)
    def decode_beams_batch(
        self,
        pool: Pool,
        logits_list: Batch,
        lengths: Lengths | None = None,
        *,
        nbest: int | None = None,
        prune_history: bool = False,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        hotwords: HotwordList | None = None,
        hotword_weight: float | None = None,
        lm_start_state: object = None,
        pattern: str | re.Pattern[str] | None = None,
        rescorer: Rescorer | None = None,
    ) -> list[list[BatchHypothesis]]:
        """`decode_beams` for many utterances in parallel.

        Args:
            pool, logits_list, lengths: as for `decode_batch`.
            nbest, prune_history, rescorer: as for `decode_beams`.
            beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern:
                as for `decode`.

        Returns:
            A list of hypotheses for each utterance. They have no `last_lm_state`.

        Example:
            >>> [found[0].text for found in decoder.decode_beams_batch(None, [logits[:30]], nbest=2)]
            ['THE OLD']
        """
        nbest = checked_nbest(nbest)
        rescorer = self._chosen_rescorer(rescorer)
        job = self._job(options_among(locals()))
        task = _listing_task(job, nbest, bool(prune_history), rescorer)
        lists = self._map_batch(task, pool, logits_list, lengths)
        return list(self._rescored(lists, rescorer, nbest)) if rescorer else lists

    def _map_batch(self, task: Task[T], pool: Pool, logits_list: Batch, lengths: Lengths | None) -> list[T]:
        return map_all(task, listed_utterances(logits_list, lengths), self._pool(pool))

    def _beams_many(
        self,
        options: SearchOptions,
        iterable: Iterable[Logits],
        workers: Pool,
        nbest: int,
        rescorer: Rescorer | None = None,
    ) -> Iterator[list[Hypothesis]]:
        """Do what `decode_beams` does, for a source of any length."""
        rescorer = self._chosen_rescorer(rescorer)
        task = _listing_task(self._job(options), nbest, prune_history=False, rescorer=rescorer)
        lists: Iterator[Any] = map_lazily(task, lazy_chunks(snapshots(iterable)), self._pool(workers))
        return self._rescored(lists, rescorer, nbest) if rescorer else lists

    def _rescored(self, inputs: Iterable[Parts], rescorer: Rescorer, nbest: int | None) -> Iterator[list[Any]]:
        """Rescore the inputs, some at a time. The neural model runs in this process."""
        previous = ""
        for chunk in lazy_chunks(inputs, first_size=_RESCORED_TOGETHER):
            yield from rescorer._rescore_inputs(chunk, self._engine.orthography, nbest, previous)
            previous = chunk[-1][-1][0].text

    def decode_many(
        self,
        iterable: Iterable[Logits],
        workers: Pool = None,
        progress: bool = False,
        *,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        hotwords: HotwordList | None = None,
        hotword_weight: float | None = None,
        lm_start_state: object = None,
        pattern: str | re.Pattern[str] | None = None,
        rescorer: Rescorer | None = None,
    ) -> Iterator[str]:
        """`decode` a source of any length, lazily and in bounded memory.

        Args:
            iterable: the matrices. It is read a little ahead.
            workers: as the `pool` of `decode_batch`.
            progress: whether to show a progress bar.
            rescorer: as for `decode`.
            beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern:
                as for `decode`.

        Returns:
            An iterator of texts, in order. If the source fails, its error follows the texts of all that it gave.

        Example:
            >>> next(decoder.decode_many(logits[:end] for end in (30, 50)))
            'THE OLD'
        """
        job = self._job(options_among(locals()))
        if rescorer or self._rescorer:
            lists = self._beams_many(job.options, iterable, workers, 1, rescorer)
            texts: Iterator[str] = (hypotheses[0].text for hypotheses in lists)
        else:
            texts = map_lazily(job.texts, lazy_chunks(snapshots(iterable)), self._pool(workers))
        if not progress:
            return texts
        total = len(iterable) if isinstance(iterable, Sized) else None
        return iter(progress_bar(True, texts, total=total, unit=" utterances"))

    def stream(
        self,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        hotwords: HotwordList | None = None,
        hotword_weight: float | None = None,
        lm_start_state: object = None,
        pattern: str | re.Pattern[str] | None = None,
        *,
        endpoint_frames: int | None = None,
        max_segment_frames: int | None = None,
        rescorer: Rescorer | None = None,
    ) -> Stream:
        """Start an utterance that is fed in chunks. It keeps the weights that the decoder has now.

        Args:
            beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern:
                as for `decode`.
            endpoint_frames: after a silence of so many frames, `feed` hands over a finished segment and goes on.
            max_segment_frames: a segment that has no such silence ends between two words before it is longer than
                this. With `endpoint_frames` it is 3,000 by default.
            rescorer: as for `decode`. It chooses the text of each segment, and the final list.

        Returns:
            A stream. Any way of cutting the frames into chunks gives the result of `decode_beams`.

        Example:
            >>> stream = decoder.stream()
            >>> _ = stream.feed(logits[:30])
            >>> stream.finish()[0].text
            'THE OLD'
        """
        job = self._job(options_among(locals()))
        return Stream(job, endpoint_frames, max_segment_frames, self._chosen_rescorer(rescorer))

    def align(
        self,
        logits: Logits,
        text: str,
        *,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        hotwords: HotwordList | None = None,
        hotword_weight: float | None = None,
        lm_start_state: object = None,
        pattern: str | re.Pattern[str] | None = None,
    ) -> Hypothesis:
        """Find the exact score and the word times of a given text.

        Args:
            logits: as for `decode`.
            text: what was said. Its case does not matter, nor does punctuation that the labels lack.
            hotwords, hotword_weight, lm_start_state: as for `decode`; they are part of the score.
            pattern: as for `decode`; the text must match it.
            beam_width, beam_prune_logp, token_min_logp: those of the search for the text's rivals, by which its
                confidence is judged. Its score and its times are exact whatever they are.

        Returns:
            The hypothesis of that text. Its acoustic score is the sum over all alignments and tokenisations.

        Example:
            >>> decoder.align(logits[:50], "the old ferry").words[2].text
            'FERRY'
        """
        with LOADING:  # alignment is not imported sooner, so that the first transcript need not wait for it
            from ctcfusion.alignment.known_text import align_text

        return align_text(self._job(options_among(locals())), logits, text)

    def align_transcript(self, logits: Logits, text: str | Iterable[str] | os.PathLike[str]) -> AlignedTranscript:
        """Find the times of a real transcript, which may lack some speech and have words that were never spoken.

        Args:
            logits: as for `decode`. They may be hours long.
            text: a string with a segment on each line, or a list of segments; or subtitles in SRT or WebVTT; or the
                `Path` of a file of either. Capitals, punctuation, numbers, speakers' names and notes such as
                [Applause] may stay as they are.

        Returns:
            The segments and their words, as you wrote them, with times and confidence; and the speech that they lack.

        Example:
            >>> aligned = decoder.align_transcript(logits[:50], ["Chapter One", "The old ferry,"])
            >>> [(segment.text, segment.start is not None) for segment in aligned.segments]
            [('Chapter One', False), ('The old ferry,', True)]
        """
        with LOADING:
            from ctcfusion.alignment.transcript import align_transcript

        return align_transcript(self._engine, logits, text)

    # --- Its parts, and copies with other settings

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
        """The rescorer of calls that do not give their own. See `with_options`."""
        return self._rescorer

    @property
    def frame_duration(self) -> float | None:
        """The seconds that one frame covers, if that is known. See `with_options`."""
        return self._frame_duration

    @property
    def _weights(self) -> tuple[FusionWeights, ...]:
        """The weights of each language model at this moment."""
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
        if not any(map(operator.is_not, options, NO_OPTIONS)):  # Most calls give none, and then nothing is compared.
            return self._engine.configs.get_own(self._weights, self._options)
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
        """Return a copy whose weights all set themselves."""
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


def _listing_task(job: Job, nbest: int | None, prune_history: bool, rescorer: Rescorer | None) -> Task[Any]:
    """Return a task that gives each input's hypotheses or, with a rescorer, its `Parts`."""
    if rescorer:
        return functools.partial(search_each_in_parts, rescorer._first_pass(job, prune_history))
    return functools.partial(job.beams, nbest, prune_history)
