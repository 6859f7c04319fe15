"""The decoder that users call."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any, TypeVar

from ctcfusion.decoder_settings import DecoderSettings
from ctcfusion.hypothesis import BatchHypothesis, Hypothesis
from ctcfusion.options import SearchOptions, checked_nbest, options_among
from ctcfusion.rescoring.long_inputs import Parts, search_each_in_parts, search_in_parts
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.runtime.batches import Batch, Lengths, listed_utterances, snapshots
from ctcfusion.runtime.chunks import lazy_chunks
from ctcfusion.runtime.emissions import Logits
from ctcfusion.runtime.jobs import Job
from ctcfusion.runtime.pools import map_all, map_lazily
from ctcfusion.runtime.workers import Pool, Task
from ctcfusion.stream import Stream
from ctcfusion.support.locks import LOADING
from ctcfusion.support.progress import progress_bar
from ctcfusion.text.hotwords import HotwordList

if TYPE_CHECKING:
    from ctcfusion.alignment.segments import AlignedTranscript

# In pyctcdecode's order
_LIMITS = "beam_width", "beam_prune_logp", "token_min_logp"
_LATER_OPTIONS = "hotwords", "hotword_weight", "lm_start_state"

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


class Decoder(DecoderSettings):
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
            pattern: a regular expression that the whole text must match. Case counts if the labels have both.
            rescorer: a neural language model that chooses among the best texts.

        Returns:
            The words, with single spaces between them.

        Example:
            >>> decoder.decode(logits[:50], hotwords=["ferry"])
            'THE OLD FERRY'
        """
        engine = self._engine
        if rescorer or self._rescorer:
            return self.decode_beams(logits, **options_among(locals())._asdict(), rescorer=rescorer)[0].text
        # Gathering the options would be a fifth of the time for a short utterance, and most calls give none.
        has_no_limits = beam_width is beam_prune_logp is token_min_logp is None
        if has_no_limits and hotwords is hotword_weight is lm_start_state is pattern is None:
            return engine.best_text(logits, engine.configs.get_own(self._weights, self._options))
        options = SearchOptions(
            beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern
        )
        return engine.best_text(logits, self._config(options))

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
        """`decode_beams` for a source of any length."""
        rescorer = self._chosen_rescorer(rescorer)
        task = _listing_task(self._job(options), nbest, prune_history=False, rescorer=rescorer)
        lists: Iterator[Any] = map_lazily(task, lazy_chunks(snapshots(iterable)), self._pool(workers))
        return self._rescored(lists, rescorer, nbest) if rescorer else lists

    def _rescored(self, inputs: Iterable[Parts], rescorer: Rescorer, nbest: int | None) -> Iterator[list[Any]]:
        """The neural model runs in this process, on some inputs at a time."""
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
            beam_width, beam_prune_logp, token_min_logp: these have no effect here.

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


def _listing_task(job: Job, nbest: int | None, prune_history: bool, rescorer: Rescorer | None) -> Task[Any]:
    """It gives each input's hypotheses, or with a rescorer its `Parts`."""
    if rescorer:
        return functools.partial(search_each_in_parts, rescorer._first_pass(job, prune_history))
    return functools.partial(job.beams, nbest, prune_history)
