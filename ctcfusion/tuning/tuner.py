"""`tune`: decoding a set with references at many points, to find the best."""

from __future__ import annotations

import dataclasses
import functools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from ctcfusion.alignment.known_text import is_search_error
from ctcfusion.decoder import Decoder
from ctcfusion.lm.mixtures import LinearMixture, MultiLanguageModel
from ctcfusion.metrics import Scoring, as_labels_write, checked_references, normalise
from ctcfusion.options import NO_OPTIONS, SearchOptions, given_options, names_the_options
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.runtime.batches import Batch, Lengths, utterances_of
from ctcfusion.runtime.engine import Engine, Job
from ctcfusion.support import checks
from ctcfusion.support.pools import Pool
from ctcfusion.support.progress import progress_bar
from ctcfusion.tuning.grid import (
    AXES,
    FREE_ALPHA,
    FREE_BETA,
    FREE_OFFSET,
    FREE_SHARE,
    OPTION_AXES,
    WEIGHT_AXES,
    Axes,
    Free,
    Point,
    edges,
    explore,
)
from ctcfusion.tuning.outcomes import GridRow, Judge, Metric, cross_validated, gain_intervals, mean_cost, total_errors
from ctcfusion.tuning.rescoring import tune_rescorer
from ctcfusion.tuning.result import TuningResult, decoder_at
from ctcfusion.tuning.tuning_set import TuningSet

_ALPHA_SAMPLE = 32  # utterances, which tell where the search for alpha starts


@names_the_options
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
    **options: Any,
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
        options: any of the search options of `Decoder.decode`, which are then the same at every point.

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
    if unknown := options.keys() - set(SearchOptions._fields):
        raise TypeError(f"tune() got an unexpected keyword argument {min(unknown)!r}")
    arguments = locals()
    matrices = utterances_of(logits_list, lengths)
    references = checked_references(references, matrices, normaliser or normalise)
    decoder = decoder.with_options(**given_options(SearchOptions(**options)), rescorer=rescorer or decoder.rescorer)
    given = _given_axes(decoder, {name: arguments[f"{name}s"] for name in AXES})
    scoring = Scoring.suited_to(decoder._engine.orthography, references)
    judge = Judge(metric or scoring.rate, normaliser, scoring)
    tuning_set = TuningSet(matrices, references, _without_model(decoder), judge, decoder._engine.default_pool(pool))

    with progress_bar(progress, desc="Tuning", total=0, unit=" decodes") as bar:
        trials = _Trials(decoder if _has_grid(given) else decoder._automatic(), tuning_set, bar)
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
        is_free = decoder.language_model is not None and not _has_grid(given)
        untuned = explore(_own_axes(decoder, given), self._costs_at) if is_free else None
        searches = _searched_axes(decoder, given, self._mean_alpha(automatic))
        best = self._best_of(explore(each, self._costs_at) for each in searches)
        if is_free and decoder._engine.tables.knows_words:
            best = self._best_of([best, explore(_offsets_at(best), self._costs_at)])

        if untuned:
            baseline = self._tried[untuned]
            held_out = cross_validated(np.stack(list(self._tried.values())), seed)
            if held_out is None or self._tuning_set.judge.gain_interval(baseline, held_out, seed)[0] <= 0:
                best = untuned
        else:
            baseline = self._tuning_set.outcomes([automatic], self._bar)[0]
        on_edges = edges(searches[-1], best)
        return _summarise(
            decoder, _job_at(decoder, best), self._tuning_set, self._tried, best, baseline, on_edges, seed
        )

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


# --- From the outcomes of all points to a `TuningResult`.


def _summarise(
    decoder: Decoder,
    best_job: Job,
    tuning_set: TuningSet,
    tried: dict[Point, np.ndarray],
    best: Point,
    automatic: np.ndarray,
    edges: list[str],
    seed: int,
) -> TuningResult:
    """Make the result.

    `automatic` are the outcomes of the weights that set themselves. If those stay, nothing has been fitted.
    """
    outcomes = np.stack(list(tried.values()))
    sizes = tuning_set.judge.sizes(tried[best])
    greedy, without_lm = tuning_set.baselines()
    costs = np.vstack([without_lm["cost"], outcomes["cost"]])
    gain, *distances = gain_intervals(costs, tried[best]["cost"], sizes, seed).tolist()
    rows = {
        point: GridRow(**vars(point), errors=total_errors(own), cost=mean_cost(own, sizes), ties_with_best=low <= 0)
        for (point, own), (low, _) in zip(tried.items(), distances, strict=True)
    }
    held_out = automatic if tried[best] is automatic else cross_validated(outcomes, seed)
    metric = tuning_set.judge.metric
    return TuningResult(
        best=rows[best],
        grid=list(rows.values()),
        metric=metric if isinstance(metric, str) else "cost",
        automatic=total_errors(automatic) if decoder.language_model else None,
        greedy=total_errors(greedy),
        without_lm=total_errors(without_lm),
        gain=mean_cost(without_lm, sizes) - rows[best].cost,
        gain_interval=tuple(gain),
        cross_validated=None if held_out is None else total_errors(held_out),
        search_errors=_search_errors(tuning_set, best_job, tried[best]),
        unknown_word_rate=_unknown_word_rate(best_job, tuning_set),
        edges=edges,
        _decoder=decoder,
    )


def _search_errors(tuning_set: TuningSet, job: Job, outcomes: np.ndarray) -> int:
    word_errors = outcomes["substitutions"] + outcomes["deletions"] + outcomes["insertions"]
    wrong = np.flatnonzero(word_errors)
    pairs = [(tuning_set.utterances[at].matrix, tuning_set.utterances[at].reference) for at in wrong]
    is_the_searchs = np.fromiter(tuning_set.map(functools.partial(_blame, job), pairs), bool)
    return int(word_errors[wrong][is_the_searchs].sum())


def _blame(job: Job, batch: Sequence[tuple[np.ndarray, str]], stop: threading.Event | None) -> Iterator[bool]:
    for matrix, reference in batch:
        yield is_search_error(job, matrix, reference)


def _unknown_word_rate(job: Job, tuning_set: TuningSet) -> float | None:
    if not job.engine.tables.scores_words:
        return None
    said = " ".join(utterance.reference for utterance in tuning_set.utterances)
    words = as_labels_write(said, job.engine.orthography).split()
    return len(job.engine.assembly.unknown_words(words)) / max(len(words), 1)


# --- From what the user gave to the axes of the grid.


def _given_axes(decoder: Decoder, arguments: dict[str, Any]) -> dict[str, list]:
    """Check and return the values that were given."""
    given = {name: _checked_values(name, values) for name, values in arguments.items() if values is not None}
    _check_effects(decoder, given)
    return given


def _has_grid(given: dict[str, list]) -> bool:
    """Say whether the user gave a grid of weights. Such a user gets its best point, and no further axes."""
    return any(name in given for name in WEIGHT_AXES)


def _own_axes(decoder: Decoder, given: dict[str, list]) -> dict[str, Sequence | Free]:
    """Return the axes that were given, and for the others the decoder's own value."""
    axes: dict[str, Sequence | Free] = {name: [None] for name in AXES}
    offsets = {own.unk_score_offset for own in decoder._weights}
    if len(offsets) == 1:
        axes["unk_score_offset"] = list(offsets)
    axes |= {name: [getattr(decoder._options, name)] for name in OPTION_AXES} | given
    return axes if decoder.language_model else axes | {"alpha": [0.0], "beta": [0.0]}


def _searched_axes(decoder: Decoder, given: dict[str, list], alpha: float) -> list[Axes]:
    """List the searches to make. `alpha` is where that axis starts."""
    axes = _own_axes(decoder, given)
    if decoder.language_model is None:
        return [axes]
    step = FREE_ALPHA.steps[-1]
    free_alpha = {"alpha": dataclasses.replace(FREE_ALPHA, start=round(round(alpha / step) * step, 6))}
    free_both = free_alpha | {"beta": FREE_BETA}
    if _has_grid(given):
        return [axes | free_both | given]
    if isinstance(decoder.language_model, LinearMixture) and "mixture_weight" not in given:
        axes["mixture_weight"] = dataclasses.replace(FREE_SHARE, start=decoder.language_model.weights[-1])
    return [axes, axes | free_alpha, axes | free_both]


def _offsets_at(point: Point) -> Axes:
    """Return axes that try a cost by length in place of unknown words' spelling, with all else as at this point."""
    return {name: [value] for name, value in vars(point).items()} | {"unk_score_offset": FREE_OFFSET}


def _check_effects(decoder: Decoder, given: dict[str, list]) -> None:
    """Refuse an axis that changes nothing, since it would give a best point that means nothing."""
    if "mixture_weight" in given and not isinstance(decoder.language_model, MultiLanguageModel):
        raise ValueError("mixture_weights need a mixture of language models")
    if "hotword_weight" in given and not decoder._options.hotwords:
        raise ValueError("hotword_weights need hotwords=")
    if decoder.language_model is None:
        if given.keys().isdisjoint(OPTION_AXES) and not decoder.rescorer:
            raise ValueError("The decoder has no language model, so alpha and beta would change nothing")
    elif decoder.with_params(alpha=0)._weights == decoder.with_params(alpha=1)._weights:
        raise TypeError("This language model applies its own weights; give LanguageModel a WordScorer to tune it")


def _checked_values(name: str, values: Any) -> list:
    check: Any = checks.count if name == "beam_width" else functools.partial(checks.number, least=-math.inf)
    given = values if np.iterable(values) else [values]
    listed = list(dict.fromkeys(check(name, value) for value in given))
    if not listed:
        raise ValueError(f"The list of values for {name} is empty")
    return listed
