"""From the outcomes of all points to a `TuningResult`."""

import functools
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from ctcfusion.alignment.blame import is_search_error
from ctcfusion.decoder import Decoder
from ctcfusion.metrics import as_labels_write
from ctcfusion.runtime.jobs import Job
from ctcfusion.tuning import statistics
from ctcfusion.tuning.grid import Point
from ctcfusion.tuning.outcomes import cross_validated, mean_cost, total_errors
from ctcfusion.tuning.result import GridRow, TuningResult
from ctcfusion.tuning.tuning_set import TuningSet


def summarise(
    decoder: Decoder,
    best_job: Job,
    tuning_set: TuningSet,
    tried: dict[Point, np.ndarray],
    best: Point,
    automatic: np.ndarray,
    edges: list[str],
    seed: int,
) -> TuningResult:
    """`automatic` are the outcomes of the weights that set themselves. If those stay, nothing has been fitted."""
    outcomes = np.stack(list(tried.values()))
    sizes = tuning_set.judge.sizes(tried[best])
    greedy, without_lm = tuning_set.baselines()
    costs = np.vstack([without_lm["cost"], outcomes["cost"]])
    gain, *distances = statistics.gain_intervals(costs, tried[best]["cost"], sizes, seed).tolist()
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
