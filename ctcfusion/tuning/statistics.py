"""How much of a difference between error rates is noise. Utterances are the unit that is resampled."""

import numpy as np

_RESAMPLES, _BATCH, _FOLDS = 1000, 25, 5
_CONFIDENCE = 0.95


def gain_intervals(errors: np.ndarray, best: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    """For each row of `errors`, the paired bootstrap interval of its rate minus the rate of `best`."""
    random, count = np.random.default_rng(seed), len(sizes)
    table, gains = np.vstack([errors - best, sizes]).T.astype(float), []
    for _ in range(_RESAMPLES // _BATCH):
        picks = random.integers(count, size=(_BATCH, count)) + count * np.arange(_BATCH)[:, None]
        sums = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float) @ table
        gains.append(sums[:, :-1] / np.maximum(sums[:, -1:], 1))
    return np.quantile(np.vstack(gains), [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2], axis=0).T


def cross_validated(chosen_by: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray | None:
    """The summed `counts` when each fold is decoded with the point that is best on the other folds."""
    utterances = chosen_by.shape[1]
    if utterances < 2:
        return None
    folds = np.array_split(np.random.default_rng(seed).permutation(utterances), min(_FOLDS, utterances))
    totals = chosen_by.sum(axis=1)
    held_out = [counts[np.argmin(totals - chosen_by[:, fold].sum(axis=1)), fold] for fold in folds]
    return np.concatenate(held_out).sum(axis=0)
