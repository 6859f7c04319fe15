"""Tuning a rescorer's weights. The neural model scores each text once, and every point of the grid reuses that."""

import functools
import itertools
from dataclasses import dataclass, field

import numpy as np

from ctcfusion.decoder import Decoder
from ctcfusion.metrics import ErrorCounts
from ctcfusion.options import NO_OPTIONS
from ctcfusion.rescoring.rescorer import Rescorer, RescoringWeights
from ctcfusion.tuning import statistics
from ctcfusion.tuning.corpus import Corpus, total_errors

_WEIGHTS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0, 1.25, 1.5, 2.0)
_NGRAM_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2, 0.0)
_WORD_BONUSES = (0.0, -0.5, 0.5, -1.0, 1.0, -2.0, 2.0, -3.0, 3.0)
_FIRST_PASS = RescoringWeights(0.0, 1.0, 0.0)


@dataclass(frozen=True)
class RescoringResult:
    """What `tune` found for a rescorer, at the best point of the first pass.

    Attributes:
        rescorer: with the best weights.
        weights: those weights: `weight`, `ngram_share` and `word_bonus`.
        errors: over the whole corpus.
        cross_validated: the errors when each fifth of the data is rescored with the best weights for the rest.
        gain: the metric of the first pass, minus the cross-validated one.
        gain_interval: the paired 95% bootstrap interval of the gain.
    """

    rescorer: Rescorer = field(compare=False)
    weights: RescoringWeights
    errors: ErrorCounts
    cross_validated: ErrorCounts
    gain: float
    gain_interval: tuple[float, float]

    @property
    def gain_is_real(self) -> bool:
        """Whether the interval lies above zero."""
        return self.gain_interval[0] > 0


def tune_rescorer(rescorer: Rescorer, decoder: Decoder, corpus: Corpus, seed: int) -> RescoringResult:
    job = decoder._job(NO_OPTIONS, rescorer)
    found = corpus.map(functools.partial(job.beams, rescorer.nbest, False), [each.matrix for each in corpus.utterances])
    lists = [rescorer._candidates(hypotheses) for hypotheses in found]
    product = itertools.product(_WEIGHTS, _NGRAM_SHARES if job.weights else (1.0,), _WORD_BONUSES)
    grid = [_FIRST_PASS, rescorer._weights(decoder.alpha), *itertools.starmap(RescoringWeights, product)]
    weights, columns = np.array(grid), []
    scored = zip(corpus.utterances, lists, rescorer._neural_scores(lists, job.engine.orthography), strict=True)
    for utterance, candidates, neural in scored:
        parts = [neural, [each.lm_part for each in candidates], [len(each.text_frames) for each in candidates]]
        rest = [each.lm_score - each.lm_part for each in candidates]
        chosen = (weights @ np.array(parts) + rest).argmax(axis=1)
        columns.append(corpus.judged(utterance, [each.text for each in candidates])[chosen])
    outcomes = np.stack(columns, axis=1)
    best = int(outcomes["cost"].sum(axis=1).argmin())
    held_out = statistics.cross_validated(outcomes["cost"], seed)
    fair = outcomes[best] if held_out is None else outcomes[held_out, np.arange(len(columns))]
    sizes = corpus.judge.sizes(fair)
    low, high = statistics.gain_intervals(outcomes["cost"][:1], fair["cost"], sizes, seed)[0].tolist()
    return RescoringResult(
        rescorer.with_weights(*grid[best]),
        grid[best],
        total_errors(outcomes[best]),
        total_errors(fair),
        float((outcomes["cost"][0].sum() - fair["cost"].sum()) / max(sizes.sum(), 1)),
        (low, high),
    )
