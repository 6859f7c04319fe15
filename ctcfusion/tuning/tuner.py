"""`tune`."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, Unpack

import numpy as np
from tqdm import tqdm

from ctcfusion import checks
from ctcfusion.decoder import Decoder
from ctcfusion.metrics import ErrorCounts, normalise
from ctcfusion.options import Options, SearchOptions
from ctcfusion.runtime.emissions import split_batch
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.jobs import Request
from ctcfusion.text.word_list import WordList
from ctcfusion.tuning import grid, statistics
from ctcfusion.tuning.corpus import Corpus
from ctcfusion.tuning.grid import Point
from ctcfusion.tuning.result import GridRow, TuningResult


def tune(
    decoder: Decoder,
    logits_list: Iterable[Any],
    references: Iterable[str],
    alphas: Iterable[float] | None = None,
    betas: Iterable[float] | None = None,
    *,
    unk_score_offsets: Iterable[float] | None = None,
    hotword_weights: Iterable[float] | None = None,
    beam_widths: Iterable[int] | None = None,
    beam_prune_logps: Iterable[float] | None = None,
    token_min_logps: Iterable[float] | None = None,
    metric: str = "wer",
    normaliser: Callable[[str], str] = normalise,
    lengths: Any = None,
    pool: Any = None,
    progress: bool | None = None,
    seed: int = 0,
    **options: Unpack[SearchOptions],
) -> TuningResult:
    """Find the weights with which a decoder makes the fewest errors. The decoder is not changed.

    Args:
        logits_list: read once, so it may be a generator. Only each frame's likely labels are kept.
        alphas, betas: the values to try. One that is left out is searched for, coarse to fine.
        unk_score_offsets, hotword_weights, beam_widths, beam_prune_logps, token_min_logps: further axes.
        metric: "wer" or "cer", the rate to minimise.
        normaliser: applied to texts and references before they are compared.
        pool: None for threads on all cores, a multiprocessing pool, or any executor.
        progress: whether to show a bar; by default, on a terminal.
        options: search options that are the same at every point.
    """
    if metric not in ("wer", "cer"):
        raise ValueError(f"metric must be 'wer' or 'cer', not {metric!r}")
    decoder, references = decoder.with_params(), _checked_references(references, logits_list, normaliser)
    fixed = Request(decoder.engine, decoder.fusions, Options(**options)).options
    given = alphas, betas, unk_score_offsets, hotword_weights, beam_widths, beam_prune_logps, token_min_logps
    axes = _axes(decoder, fixed, dict(zip(Point._fields, given, strict=True)))
    matrices = logits_list if lengths is None else split_batch(logits_list, lengths)
    tried: dict[Point, np.ndarray] = {}
    with tqdm(desc="Tuning", total=0, unit=" decodes", disable=None if progress is None else not progress) as bar:
        corpus = _scan(decoder, fixed, axes, matrices, references, normaliser, decoder.engine.workers(pool), bar)

        def errors_at(points: list[Point]) -> list[float]:
            if new := [point for point in dict.fromkeys(points) if point not in tried]:
                tried.update(zip(new, corpus.errors([_request(decoder, fixed, point) for point in new]), strict=True))
            return [_errors(tried[point], metric).sum() for point in points]

        best = grid.explore(axes, errors_at)
    return _summarise(decoder, corpus, tried, best, grid.edges(axes, best), metric, seed)


def _checked_references(references: Iterable[str], logits_list: Any, normaliser: Callable[[str], str]) -> list[str]:
    listed = [] if isinstance(references, str | dict) else list(references)
    if isinstance(references, str | dict) or not all(isinstance(reference, str) for reference in listed):
        raise TypeError("references must be a list of strings, one for each logits matrix")
    if isinstance(logits_list, Sized) and len(logits_list) != len(listed):
        raise ValueError(f"There are {len(logits_list)} logits matrices but {len(listed)} references")
    if not any(normaliser(reference) for reference in listed):
        raise ValueError("The references have no words")
    return listed


def _axes(decoder: Decoder, fixed: Options, given: dict[str, Any]) -> grid.Axes:
    axes: dict[str, Sequence | None] = {}
    for name, values in given.items():
        if values is None:
            axes[name] = None if name in ("alpha", "beta") else [getattr(fixed, name, None)]
            continue
        check: Any = checks.count if name == "beam_width" else functools.partial(checks.number, least=-np.inf)
        axes[name] = list(dict.fromkeys(check(name, value) for value in (values if np.iterable(values) else [values])))
        if not axes[name]:
            raise ValueError(f"The list of values for {name} is empty")
    if given["hotword_weight"] is not None and not fixed.hotwords:
        raise ValueError("hotword_weights need hotwords=")
    if decoder.language_model is None:
        if all(given[name] is None for name in Point._fields[3:]):
            raise ValueError("The decoder has no language model, so alpha and beta would change nothing")
        axes |= {"alpha": [0.0], "beta": [0.0]}
    elif decoder.with_params(alpha=0).fusions == decoder.with_params(alpha=1).fusions:
        raise TypeError("This language model applies its own weights; give LanguageModel a WordScorer to tune it")
    return axes


def _request(decoder: Decoder, fixed: Options, point: Point) -> Request:
    weights = {"alpha": point.alpha, "beta": point.beta, "unk_score_offset": point.unk_score_offset}
    options = fixed._replace(**{name: getattr(point, name) for name in Point._fields[3:]})
    return Request(decoder.engine, tuple(fusion.updated(**weights) for fusion in decoder.fusions), options)


def _scan(
    decoder: Decoder, fixed: Options, axes: grid.Axes, matrices: Any, references: list[str], *rest: Any
) -> Corpus:
    engine, pairs = (decoder.engine, itertools.product(axes["hotword_weight"] or (), axes["token_min_logp"] or ()))
    floors = [Request(engine, decoder.fusions, fixed._replace(hotword_weight=w, token_min_logp=p)) for w, p in pairs]
    without_model = Engine(engine.alphabet, (), engine.lexicon) if engine.lexicon else engine.greedy[0]
    return Corpus(matrices, references, floors, Request(without_model, (), fixed), *rest)


def _errors(counts: np.ndarray, metric: str) -> np.ndarray:
    """From arrays whose last axis is `ErrorCounts`."""
    return counts[..., :3].sum(axis=-1) if metric == "wer" else counts[..., 3]


def _summarise(
    decoder: Decoder,
    corpus: Corpus,
    tried: dict[Point, np.ndarray],
    best: Point,
    edges: list[str],
    metric: str,
    seed: int,
) -> TuningResult:
    def total(counts: np.ndarray) -> ErrorCounts:
        return ErrorCounts(*counts.sum(axis=0).tolist())

    counts, baselines = np.stack(list(tried.values())), corpus.baseline_errors()
    errors, sizes = (
        np.vstack([_errors(baselines, metric), _errors(counts, metric)]),
        tried[best][:, 4 if metric == "wer" else 5],
    )
    intervals = statistics.gain_intervals(errors, _errors(tried[best], metric), sizes, seed).tolist()
    offset = decoder.fusions[0].unk_score_offset if len({f.unk_score_offset for f in decoder.fusions}) == 1 else None
    rows = {
        point: GridRow(
            *(point._replace(unk_score_offset=offset) if point.unk_score_offset is None else point),
            errors=total(tried[point]),
            ties_with_best=low <= 0,
        )
        for point, (low, _) in zip(tried, intervals[2:], strict=True)
    }
    held_out = statistics.cross_validated(errors[2:], counts, seed)
    return TuningResult(
        best=rows[best],
        grid=list(rows.values()),
        metric=metric,
        greedy=total(baselines[0]),
        without_lm=total(baselines[1]),
        gain_interval=tuple(intervals[1]),
        cross_validated=None if held_out is None else ErrorCounts(*held_out.tolist()),
        unknown_word_rate=_unknown_word_rate(decoder.engine, [each.reference for each in corpus.utterances]),
        edges=edges,
        _decoder=decoder,
    )


def _unknown_word_rate(engine: Engine, references: list[str]) -> float | None:
    if not engine.tables.scores_words:
        return None
    words = WordList.from_strings(" ".join(references).split())
    return float(np.all([source.word_ids(words) < 0 for source in engine.sources], axis=0).mean())
