"""How much of a difference between error rates is noise. Utterances are the unit that is resampled."""

import numpy as np

_RESAMPLES = 1000  # the usual number for a 95% interval
_BATCH = 25  # resamples at a time, which bounds the memory
_CONFIDENCE = 0.95
_FOLDS = 5


def gain_intervals(costs: np.ndarray, best: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    """For each row of `costs`, the paired bootstrap interval of its rate minus the rate of `best`."""
    random = np.random.default_rng(seed)
    count = len(sizes)
    table = np.vstack([costs - best, sizes]).T.astype(float)
    gains = []
    for _ in range(_RESAMPLES // _BATCH):
        picks = random.integers(count, size=(_BATCH, count)) + count * np.arange(_BATCH)[:, None]
        sums = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float) @ table
        gains.append(sums[:, :-1] / np.maximum(sums[:, -1:], 1))
    return np.quantile(np.vstack(gains), [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2], axis=0).T


def cross_validated(costs: np.ndarray, seed: int) -> np.ndarray | None:
    """For each utterance, the row of `costs` that is best on the folds that the utterance is not in."""
    count = costs.shape[1]
    if count < 2:
        return None
    totals = costs.sum(axis=1)
    chosen = np.zeros(count, int)
    for fold in np.array_split(np.random.default_rng(seed).permutation(count), min(_FOLDS, count)):
        chosen[fold] = np.argmin(totals - costs[:, fold].sum(axis=1))
    return chosen
