"""What a text costs under the metric. An array of outcomes has one for each utterance, in its last dimension."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ctcfusion.metrics import ErrorCounts, Normaliser, Rate, Scoring, comparable, count_pair, errors_in
from ctcfusion.support import checks
from ctcfusion.tuning import statistics

Metric = Callable[[str, str], float]
"""From an utterance's text and its reference to a cost."""
OUTCOME = np.dtype([*((name, np.int32) for name in ErrorCounts._fields), ("cost", np.float64)])
"""The errors of one text, and its cost under the metric."""

_LARGEST_COST = 1e100  # so that sums of costs stay finite


def total_errors(outcomes: np.ndarray) -> ErrorCounts:
    return ErrorCounts(*(int(outcomes[name].sum()) for name in ErrorCounts._fields))


def mean_cost(outcomes: np.ndarray, sizes: np.ndarray) -> float:
    return float(outcomes["cost"].sum() / max(sizes.sum(), 1))


def cross_validated(outcomes: np.ndarray, seed: int) -> np.ndarray | None:
    """From those of several settings, each utterance's under the setting that is best on the other folds."""
    chosen = statistics.cross_validated(outcomes["cost"], seed)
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
        """By how much the metric of some outcomes is lower than that of others, within noise."""
        low, high = statistics.gain_intervals(before["cost"][None], after["cost"], self.sizes(after), seed)[0].tolist()
        return low, high

    def sizes(self, outcomes: np.ndarray) -> np.ndarray:
        """What the costs are divided by: words, characters or utterances."""
        if callable(self.metric):
            return np.ones(len(outcomes))
        return outcomes["words" if self.metric == "wer" else "characters"]
