"""What a text costs under the metric, and how much of a difference in cost is noise.

An array of outcomes has one for each utterance, in its last dimension. Utterances are the unit that is resampled.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ctcfusion.metrics import ErrorCounts, Normaliser, Rate, Scoring, comparable, count_pair, errors_in
from ctcfusion.support import checks
from ctcfusion.tuning.grid import Point

Metric = Callable[[str, str], float]
"""From an utterance's text and its reference to a cost."""
OUTCOME = np.dtype([*((name, np.int32) for name in ErrorCounts._fields), ("cost", np.float64)])
"""The errors of one text, and its cost under the metric."""

_LARGEST_COST = 1e100  # so that sums of costs stay finite


@dataclass(frozen=True)
class GridRow(Point):
    """A point that was tried: its settings, of which None means automatic or the default, and how it did.

    Attributes:
        alpha, beta, unk_score_offset, mixture_weight: the weights. The last is the share of a mixture's last model.
        hotword_weight, beam_width, beam_prune_logp, token_min_logp: the search options.
        errors: over the whole corpus.
        cost: the value of the metric.
        ties_with_best: whether the paired 95% bootstrap interval of its distance from the best includes zero.
    """

    errors: ErrorCounts
    cost: float
    ties_with_best: bool

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction."""
        return self.errors.wer

    @property
    def cer(self) -> float:
        """The character error rate, as a fraction."""
        return self.errors.cer


def total_errors(outcomes: np.ndarray) -> ErrorCounts:
    return ErrorCounts(*(int(outcomes[name].sum()) for name in ErrorCounts._fields))


def mean_cost(outcomes: np.ndarray, sizes: np.ndarray) -> float:
    return float(outcomes["cost"].sum() / max(sizes.sum(), 1))


def cross_validated(outcomes: np.ndarray, seed: int) -> np.ndarray | None:
    """Take each utterance's outcome under the setting that is best on the other folds."""
    chosen = chosen_by_other_folds(outcomes["cost"], seed)
    return None if chosen is None else outcomes[chosen, np.arange(len(chosen))]


@dataclass(frozen=True)
class Judge:
    metric: Rate | Metric
    normaliser: Normaliser | None  # the user's own, which gets texts as they are
    scoring: Scoring

    def outcome(self, text: str, reference: str) -> tuple:
        if self.normaliser:
            errors = count_pair(*comparable(text, reference, self.normaliser))
        else:
            errors = self.scoring.errors(text, reference)
        if callable(self.metric):
            cost = checks.number("The metric's result", self.metric(text, reference), -_LARGEST_COST, _LARGEST_COST)
            return *errors, cost
        return *errors, errors_in(errors, self.metric)

    def gain_interval(self, before: np.ndarray, after: np.ndarray, seed: int) -> tuple[float, float]:
        """Return by how much the metric of some outcomes is lower than that of others, within noise."""
        low, high = gain_intervals(before["cost"][None], after["cost"], self.sizes(after), seed)[0].tolist()
        return low, high

    def sizes(self, outcomes: np.ndarray) -> np.ndarray:
        """Give what the costs are divided by: words, characters or utterances."""
        if callable(self.metric):
            return np.ones(len(outcomes))
        return outcomes["words" if self.metric == "wer" else "characters"]


_RESAMPLES = 1000  # the usual number for a 95% interval
_BATCH = 25  # resamples at a time, which bounds the memory
_CONFIDENCE = 0.95
_FOLDS = 5


def gain_intervals(costs: np.ndarray, best: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    """Return, for each row of `costs`, the paired bootstrap interval of its rate minus the rate of `best`."""
    random = np.random.default_rng(seed)
    count = len(sizes)
    table = np.vstack([costs - best, sizes]).T.astype(float)
    gains = []
    for _ in range(_RESAMPLES // _BATCH):
        picks = random.integers(count, size=(_BATCH, count)) + count * np.arange(_BATCH)[:, None]
        sums = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float) @ table
        gains.append(sums[:, :-1] / np.maximum(sums[:, -1:], 1))
    return np.quantile(np.vstack(gains), [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2], axis=0).T


def chosen_by_other_folds(costs: np.ndarray, seed: int) -> np.ndarray | None:
    """Return, for each utterance, the row of `costs` that is best on the folds that the utterance is not in."""
    count = costs.shape[1]
    if count < 2:
        return None
    totals = costs.sum(axis=1)
    chosen = np.zeros(count, int)
    for fold in np.array_split(np.random.default_rng(seed).permutation(count), min(_FOLDS, count)):
        chosen[fold] = np.argmin(totals - costs[:, fold].sum(axis=1))
    return chosen
