"""Tuning a rescorer's weights. The neural model scores each text once, and every point of the grid reuses that."""

import functools
import itertools
from dataclasses import dataclass, field

import numpy as np

from ctcfusion.decoder import Decoder
from ctcfusion.hypothesis import Hypothesis
from ctcfusion.metrics import ErrorCounts
from ctcfusion.options import NO_OPTIONS
from ctcfusion.rescoring.first_pass import search_each_in_parts
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.rescoring.weights import USUAL_WEIGHTS, RescoringWeights
from ctcfusion.tuning.outcomes import cross_validated, mean_cost, total_errors
from ctcfusion.tuning.tuning_set import TuningSet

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


def tune_rescorer(rescorer: Rescorer, decoder: Decoder, tuning_set: TuningSet, seed: int) -> RescoringResult:
    ngram_shares = _NGRAM_SHARES if decoder.language_model else (1.0,)
    product = itertools.product(_WEIGHTS, ngram_shares, _WORD_BONUSES)
    # Of equal points the first wins, so one must beat the first pass and then the rescorer's own weights.
    grid = [_FIRST_PASS, USUAL_WEIGHTS._replace(**rescorer._given), *itertools.starmap(RescoringWeights, product)]
    outcomes = _outcomes(rescorer.with_weights(*USUAL_WEIGHTS), decoder, tuning_set, np.array(grid))

    best = int(outcomes["cost"].sum(axis=1).argmin())
    held_out = cross_validated(outcomes, seed)
    fair = outcomes[best] if held_out is None else held_out
    sizes = tuning_set.judge.sizes(fair)
    return RescoringResult(
        rescorer=rescorer.with_weights(*grid[best]),
        weights=grid[best],
        errors=total_errors(outcomes[best]),
        cross_validated=total_errors(fair),
        gain=mean_cost(outcomes[0], sizes) - mean_cost(fair, sizes),
        gain_interval=tuning_set.judge.gain_interval(outcomes[0], fair, seed),
    )


def _outcomes(rescorer: Rescorer, decoder: Decoder, tuning_set: TuningSet, grid: np.ndarray) -> np.ndarray:
    """Return outcomes of shape (points, utterances).

    Each row of the grid is a `RescoringWeights`. The rescorer needs a weight.
    """
    job = decoder._job(NO_OPTIONS)
    matrices = [utterance.matrix for utterance in tuning_set.utterances]
    found = list(tuning_set.map(functools.partial(search_each_in_parts, rescorer._first_pass(job)), matrices))
    lists = [rescorer._candidates(part) for parts in found for part in parts]
    neural_scores = rescorer._neural_scores(lists, job.engine.orthography)
    choices = map(functools.partial(_chosen_texts, grid), lists, neural_scores)

    columns = []
    for utterance, parts in zip(tuning_set.utterances, found, strict=True):
        by_point = zip(*itertools.islice(choices, len(parts)), strict=True)
        columns.append(tuning_set.judged(utterance, [" ".join(filter(None, texts)) for texts in by_point]))
    return np.stack(columns, axis=1)


def _chosen_texts(grid: np.ndarray, candidates: list[Hypothesis], neural: list[float]) -> list[str]:
    """Return the best text at each point."""
    weighted = [neural, [each.lm_part for each in candidates], [len(each.text_frames) for each in candidates]]
    unweighted = [each.lm_score - each.lm_part for each in candidates]
    chosen = (grid @ np.array(weighted) + unweighted).argmax(axis=1)
    return [candidates[place].text for place in chosen.tolist()]
