"""`tune`."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from ctcfusion.decoder import Decoder
from ctcfusion.lm.mixtures import LinearMixture, MultiLanguageModel
from ctcfusion.metrics import checked_references, normalise
from ctcfusion.options import NO_OPTIONS, options_among
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.runtime.batches import Batch, Lengths, utterances_of
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.jobs import Job
from ctcfusion.runtime.top_k import is_top_k
from ctcfusion.runtime.workers import Pool
from ctcfusion.support import checks
from ctcfusion.text.hotwords import HotwordList
from ctcfusion.tuning import grid
from ctcfusion.tuning.corpus import Corpus, Judge, Metric
from ctcfusion.tuning.grid import OPTION_AXES, WEIGHT_AXES, Axes, Point
from ctcfusion.tuning.rescoring import tune_rescorer
from ctcfusion.tuning.result import TuningResult, decoder_at
from ctcfusion.tuning.summary import summarise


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
    metric: Literal["wer", "cer"] | Metric = "wer",
    normaliser: Callable[[str], str] = normalise,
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
            utterances. The function gets both as they are written.
        normaliser: applied to texts and references before their errors are counted.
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
    if not callable(metric) and metric not in ("wer", "cer"):
        raise ValueError(f"metric must be 'wer', 'cer' or a function of a text and its reference, not {metric!r}")
    is_whole = lengths is not None or is_top_k(logits_list)
    matrices: Any = utterances_of(logits_list, lengths) if is_whole else logits_list
    references = checked_references(references, matrices, normaliser)
    arguments = locals()
    fixed, given = options_among(arguments), {name: arguments[f"{name}s"] for name in grid.AXES}
    decoder = decoder.with_options(**fixed._asdict(), rescorer=rescorer)
    axes = _axes(decoder, given)
    pool = decoder._engine.default_pool(pool)
    corpus = Corpus(
        matrices, references, _without_model(decoder), Judge(metric, normaliser, decoder._engine.orthography), pool
    )
    tried: dict[Point, np.ndarray] = {}
    with tqdm(desc="Tuning", total=0, unit=" decodes", disable=None if progress is None else not progress) as bar:

        def costs_at(points: list[Point]) -> list[float]:
            if new := [point for point in dict.fromkeys(points) if point not in tried]:
                tried.update(zip(new, corpus.outcomes([job_at(decoder, point) for point in new], bar), strict=True))
            return [tried[point]["cost"].sum() for point in points]

        best = grid.explore(axes, costs_at)
    result = summarise(decoder, job_at(decoder, best), corpus, tried, best, grid.edges(axes, best), seed)
    if not decoder.rescorer:
        return result
    rescoring = tune_rescorer(decoder.rescorer, decoder_at(decoder, best), corpus, seed)
    return dataclasses.replace(result, rescoring=rescoring)


def job_at(decoder: Decoder, point: Point) -> Job:
    return decoder_at(decoder, point)._job(NO_OPTIONS)


def _axes(decoder: Decoder, given: dict[str, Any]) -> Axes:
    """The values that were given, the decoder's own where none were, or else an axis to search."""
    offsets = {own.unk_score_offset for own in decoder._weights}
    offset = offsets.pop() if len(offsets) == 1 else None
    axes: dict[str, Sequence | grid.Free] = {"alpha": grid.FREE_ALPHA, "beta": grid.FREE_BETA}
    axes["unk_score_offset"] = [offset]
    axes |= {name: [getattr(decoder._options, name)] for name in OPTION_AXES}
    axes["mixture_weight"] = [None]
    model, has_no_grid = decoder.language_model, all(given[name] is None for name in WEIGHT_AXES)
    if isinstance(model, LinearMixture) and has_no_grid:
        axes["mixture_weight"] = dataclasses.replace(grid.FREE_SHARE, start=model.weights[-1])
    if given["mixture_weight"] is not None and not isinstance(model, MultiLanguageModel):
        raise ValueError("mixture_weights need a mixture of language models")
    if offset is not None and decoder._engine.tables.knows_words and has_no_grid:
        axes["unk_score_offset"] = dataclasses.replace(grid.FREE_OFFSET, start=offset, most=max(offset, 0.0))
    axes |= {name: _checked_values(name, values) for name, values in given.items() if values is not None}
    if given["hotword_weight"] is not None and not decoder._options.hotwords:
        raise ValueError("hotword_weights need hotwords=")
    if decoder.language_model is None:
        if all(given[name] is None for name in OPTION_AXES) and not decoder.rescorer:
            raise ValueError("The decoder has no language model, so alpha and beta would change nothing")
        axes |= {"alpha": [0.0], "beta": [0.0]}
    elif decoder.with_params(alpha=0)._weights == decoder.with_params(alpha=1)._weights:
        raise TypeError("This language model applies its own weights; give LanguageModel a WordScorer to tune it")
    return axes


def _checked_values(name: str, values: Any) -> list:
    check: Any = checks.count if name == "beam_width" else functools.partial(checks.number, least=-math.inf)
    listed = list(dict.fromkeys(check(name, value) for value in (values if np.iterable(values) else [values])))
    if not listed:
        raise ValueError(f"The list of values for {name} is empty")
    return listed


def _without_model(decoder: Decoder) -> Job:
    engine = decoder._engine
    return Job(Engine(engine.alphabet, (), engine.lexicon) if engine.lexicon else engine.plain, (), decoder._options)
