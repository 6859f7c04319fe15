"""The values and indices of each frame's likeliest labels, as `topk` gives them, in place of whole rows."""

from typing import Any

import numpy as np

from ctcfusion.search.scan.rows import LARGEST_SUM


def is_top_k(logits: Any) -> bool:
    """Two rows of a matrix are a pair too, but have one dimension each."""
    if not isinstance(logits, tuple | list) or len(logits) != 2:
        return False
    return all(getattr(part, "ndim", 0) >= 2 for part in logits) and "int" in str(logits[1].dtype)


def expand(values: np.ndarray, indices: np.ndarray, labels: int) -> np.ndarray:
    """Whole rows. The labels that are left out share the rest of the probability.

    Raw logits do not say how much that is, and rounding may leave none. Then those labels together get as much as
    the least of the listed ones.
    """
    values = values.astype(np.float32)
    least, most = values.min(axis=1), values.max(axis=1)
    is_padding = (least == most) & ((values.shape[1] > 1) | (most < -np.log(labels)))
    real = values[~is_padding]
    with np.errstate(all="ignore"):
        if real.size and real.min() >= 0 and 0 < real.sum(axis=1).max() <= LARGEST_SUM:
            values = np.log(values)
            least = np.log(least)
        others = max(labels - values.shape[1], 1)
        rest = np.log(np.maximum(1 - np.exp(values).sum(axis=1), 0) / others)
        share = np.minimum(np.where(rest > -np.inf, rest, np.minimum(least, most - 10) - np.log(others)), least)
    rows = np.empty((len(values), labels), np.float32)
    rows[:] = share[:, None]
    np.put_along_axis(rows, indices.astype(np.intp), values, axis=1)
    rows[is_padding] = 0
    return rows


def top_k(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The log-probabilities and columns of the likeliest labels, from logits."""
    indices = np.argsort(-matrix, axis=1, kind="stable")[:, :count]
    totals = np.logaddexp.reduce(matrix.astype(np.float32), axis=1, keepdims=True)
    values = np.take_along_axis(matrix, indices, axis=1) - totals
    return values.astype(np.float16), indices.astype(np.min_scalar_type(matrix.shape[1]))
