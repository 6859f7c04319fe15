"""`tune`: decoding a set with references at many points, to find the best."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from tqdm import tqdm

from ctcfusion.decoder import Decoder
from ctcfusion.metrics import Scoring, checked_references, normalise
from ctcfusion.options import NO_OPTIONS, given_options, options_among
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.runtime.batches import Batch, Lengths, utterances_of
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.jobs import Job
from ctcfusion.runtime.workers import Pool
from ctcfusion.support.progress import progress_bar
from ctcfusion.text.hotwords import HotwordList
from ctcfusion.tuning import axes, grid
from ctcfusion.tuning.grid import Point
from ctcfusion.tuning.outcomes import Judge, Metric, cross_validated
from ctcfusion.tuning.rescoring import tune_rescorer
from ctcfusion.tuning.result import TuningResult, decoder_at
from ctcfusion.tuning.summary import summarise
from ctcfusion.tuning.tuning_set import TuningSet

_ALPHA_SAMPLE = 32  # utterances, which tell where the search for alpha starts


def tune(
    decoder: Decoder,
    logits_list: Batch,
    references: Iterable[str],
    alphas: Iterable[float] | None = None,
    betas: Iterable[float] | None = None,
    *,
    unk_score_offsets: Iterable[float] | None = None,
    hotword_weights: Iterable[float] | None = None,
    beam_widths: Iterable[int] | None = None,
    beam_prune_logps: Iterable[float] | None = None,
    token_min_logps: Iterable[float] | None = None,
    mixture_weights: Iterable[float] | None = None,
    rescorer: Rescorer | None = None,
    metric: Literal["wer", "cer"] | Metric | None = None,
    normaliser: Callable[[str], str] | None = None,
    lengths: Lengths | None = None,
    pool: Pool = None,
    progress: bool | None = None,
    seed: int = 0,
    beam_width: int | None = None,
    beam_prune_logp: float | None = None,
    token_min_logp: float | None = None,
    hotwords: HotwordList | None = None,
    hotword_weight: float | None = None,
    lm_start_state: object = None,
    pattern: str | re.Pattern[str] | None = None,
) -> TuningResult:
    """Find the weights with which a decoder makes the fewest errors.

    Without a grid of weights, it starts from those that set themselves, and leaves them only if other weights make
    fewer errors on utterances that they were not chosen on, by more than noise. With a grid, it takes the best point.

    Args:
        decoder: it is not changed.
        logits_list: a matrix for each utterance. They are read once, so this may be a generator.
        references: what was said in each.
        alphas, betas: the values to try. One that is left out is searched for, coarse to fine.
        unk_score_offsets: the same. It is searched for only if `alphas` and `betas` are left out too.
        hotword_weights, beam_widths, beam_prune_logps, token_min_logps: further axes of the grid.
        mixture_weights: shares to try for the last model of a mixture; the others keep their proportions. For
            `mix_language_models`, they are searched for if `alphas` and `betas` are left out too.
        rescorer: its weights are searched for at the best point. By default, the decoder's own.
        metric: what to minimise: "wer", "cer", or the mean of a function `metric(text, reference)` over the
            utterances. The function gets both as they are written. By default, the rate that `evaluate` leads with.
        normaliser: applied to texts and references before their errors are counted. By default they are compared as
            in `evaluate`.
        lengths, pool: as for `Decoder.decode_batch`.
        progress: whether to show a bar; by default, on a terminal.
        seed: for the bootstrap and the cross-validation.
        beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight, lm_start_state, pattern: search options
            that are the same at every point.

    Returns:
        The best point, all that were tried, and how much of the gain is real. Print it for a report.

    Example:
        >>> result = tune(decoder, utterances, references)
        >>> result.wer < result.without_lm.wer
        True
        >>> tuned = result.tuned_decoder()
    """
    if not callable(metric) and metric not in (None, "wer", "cer"):
        raise ValueError(f"metric must be 'wer', 'cer' or a function of a text and its reference, not {metric!r}")
    arguments = locals()
    matrices = utterances_of(logits_list, lengths)
    references = checked_references(references, matrices, normaliser or normalise)
    decoder = decoder.with_options(**given_options(options_among(arguments)), rescorer=rescorer or decoder.rescorer)
    given = axes.given_axes(decoder, {name: arguments[f"{name}s"] for name in grid.AXES})
    scoring = Scoring.suited_to(decoder._engine.orthography, references)
    judge = Judge(metric or scoring.rate, normaliser, scoring)
    tuning_set = TuningSet(matrices, references, _without_model(decoder), judge, decoder._engine.default_pool(pool))

    with progress_bar(progress, desc="Tuning", total=0, unit=" decodes") as bar:
        trials = _Trials(decoder if axes.has_grid(given) else decoder._automatic(), tuning_set, bar)
        result = trials.tune(given, seed)
    if not decoder.rescorer:
        return result
    rescoring = tune_rescorer(decoder.rescorer, decoder_at(trials.decoder, result.best), tuning_set, seed)
    return dataclasses.replace(result, rescoring=rescoring)


class _Trials:
    """The points that have been tried on one decoder, each with its outcomes."""

    def __init__(self, decoder: Decoder, tuning_set: TuningSet, bar: tqdm) -> None:
        self.decoder = decoder
        self._tuning_set = tuning_set
        self._bar = bar
        self._tried: dict[Point, np.ndarray] = {}

    def tune(self, given: dict[str, list], seed: int) -> TuningResult:
        decoder = self.decoder
        automatic = decoder._automatic()._job(NO_OPTIONS)
        is_free = decoder.language_model is not None and not axes.has_grid(given)
        untuned = grid.explore(axes.own_axes(decoder, given), self._costs_at) if is_free else None
        searches = axes.searched_axes(decoder, given, self._mean_alpha(automatic))
        best = self._best_of(grid.explore(each, self._costs_at) for each in searches)
        if is_free and decoder._engine.tables.knows_words:
            best = self._best_of([best, grid.explore(axes.offsets_at(best), self._costs_at)])

        if untuned:
            baseline = self._tried[untuned]
            held_out = cross_validated(np.stack(list(self._tried.values())), seed)
            if held_out is None or self._tuning_set.judge.gain_interval(baseline, held_out, seed)[0] <= 0:
                best = untuned
        else:
            baseline = self._tuning_set.outcomes([automatic], self._bar)[0]
        edges = grid.edges(searches[-1], best)
        return summarise(decoder, _job_at(decoder, best), self._tuning_set, self._tried, best, baseline, edges, seed)

    def _mean_alpha(self, job: Job) -> float:
        utterances = self._tuning_set.utterances
        sample = [each.matrix for each in utterances[:: len(utterances) // _ALPHA_SAMPLE + 1]]
        return float(np.mean([found[0].alpha or 0 for found in job.beams(1, False, sample, None)]))

    def _best_of(self, points: Iterable[Point]) -> Point:
        return min(points, key=lambda point: self._tried[point]["cost"].sum())

    def _costs_at(self, points: list[Point]) -> list[float]:
        if new := [point for point in dict.fromkeys(points) if point not in self._tried]:
            outcomes = self._tuning_set.outcomes([_job_at(self.decoder, point) for point in new], self._bar)
            self._tried.update(zip(new, outcomes, strict=True))
        return [self._tried[point]["cost"].sum() for point in points]


def _job_at(decoder: Decoder, point: Point) -> Job:
    return decoder_at(decoder, point)._job(NO_OPTIONS)


def _without_model(decoder: Decoder) -> Job:
    engine = decoder._engine
    return Job(Engine(engine.alphabet, (), engine.lexicon) if engine.lexicon else engine.plain, (), decoder._options)
