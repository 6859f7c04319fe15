"""The values and indices of each frame's likeliest labels, as `topk` gives them, in place of whole rows."""

import functools
import math
from typing import Any

import numpy as np

from ctcfusion.jit import Array, ReadOnly, f4, float32, i4, inline, kernel
from ctcfusion.search.scan import FEW_COLUMNS, LARGEST_SUM

_NEGLIGIBLE = 10.0  # nats
_NEARLY_UNIFORM = 1.2  # times the share of one label; rounding and a few labels that the model lacks stay within it


def is_top_k(logits: Any) -> bool:
    """Say whether this is a pair of values and indices.

    Two rows of a matrix are a pair too, but have one dimension each.
    """
    if not isinstance(logits, tuple | list) or len(logits) != 2:
        return False
    return all(getattr(part, "ndim", 0) >= 2 for part in logits) and "int" in str(logits[1].dtype)


def listed_rows(values: np.ndarray, indices: np.ndarray, labels: int) -> np.ndarray:
    """Return the listed rows of `search.scan`, as records. The values must be float32, and the indices in range."""
    rows = np.empty(len(values), _listed_type(values.shape[1]))
    _list(values.ravel(), indices.astype(np.int32).ravel(), values.shape[1], labels, rows.view(np.float32))
    return rows


@functools.cache
def _listed_type(count: int) -> np.dtype:
    return np.dtype([("values", "f4", (count,)), ("share", "f4"), ("labels", "f4", (count,)), ("others", "f4")])


def expand(rows: np.ndarray, labels: int) -> np.ndarray:
    """Return the whole rows of listed ones."""
    matrix = np.repeat(rows["share"], labels).reshape(len(rows), labels)
    np.put_along_axis(matrix, rows["labels"].astype(np.intp), rows["values"], axis=1)
    return matrix


@inline
def _is_padding(values: ReadOnly[f4], first: int, count: int, labels: int) -> bool:
    """Say whether the whole row was one value, as far as its top shows: padding, before or after a softmax."""
    value = values[first]
    for at in range(first + 1, first + count):
        if values[at] != value:
            return False
    if count > FEW_COLUMNS or value < -_NEGLIGIBLE or (value == 0 and count > 1):
        return True
    probability = value if value > 0 else math.exp(value)
    return labels > FEW_COLUMNS and probability * labels < _NEARLY_UNIFORM


@inline
def _are_probabilities(values: ReadOnly[f4], count: int, labels: int) -> bool:
    for first in range(0, len(values), count):
        total = 0.0
        for at in range(first, first + count):
            total += values[at] if values[at] >= 0 else np.inf
        if not 0 < total <= LARGEST_SUM and not _is_padding(values, first, count, labels):
            return False
    return True


@kernel
def _list(values: ReadOnly[f4], indices: Array[i4], count: int, labels: int, rows: Array[f4]) -> None:
    """Fill in listed rows.

    The labels that are left out share the rest of the probability, but none gets more than a listed one.

    Raw logits do not say how much the rest is, and rounding may leave none. Then it is taken to be next to nothing.
    """
    are_probabilities = _are_probabilities(values, count, labels)
    others = max(labels - count, 1)
    for frame in range(len(values) // count):
        first = frame * count
        row = rows[2 * frame * (count + 1) : 2 * (frame + 1) * (count + 1)]
        rest = 1.0
        least = np.inf
        most = -np.inf
        for column in range(count):
            logp = math.log(values[first + column]) if are_probabilities else values[first + column]
            row[column] = logp
            row[count + 1 + column] = indices[first + column]
            rest -= math.exp(float32(logp))
            least = min(least, logp)
            most = max(most, logp)
        log_rest = math.log(rest) if rest > 0 else min(least, most - _NEGLIGIBLE)
        row[count] = min(log_rest - math.log(others), least)
        row[2 * count + 1] = others
        if _is_padding(values, first, count, labels):
            for column in range(count + 1):
                row[column] = 0.0


def top_k(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-probabilities and the columns of each row's likeliest labels, given logits."""
    indices = np.argsort(-matrix, axis=1, kind="stable")[:, :count]
    totals = np.logaddexp.reduce(matrix.astype(np.float32), axis=1, keepdims=True)
    values = np.take_along_axis(matrix, indices, axis=1) - totals
    return values.astype(np.float16), indices.astype(np.min_scalar_type(matrix.shape[1]))
