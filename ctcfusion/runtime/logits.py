"""A model's output, whatever holds it, as the single-precision rows that the scan reads.

`as_matrix` checks one utterance and gives it the shape (frames, labels). `converted_blocks` then hands it over a block
at a time, if its type or order must be changed.
"""

import math
import sys
from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ctcfusion.jit import Array, ReadOnly, f4, float32, kernel, u2
from ctcfusion.jit.memory import f4_of_bits
from ctcfusion.runtime.top_k import expand, is_top_k, listed_rows
from ctcfusion.search.scan import LARGEST_SUM
from ctcfusion.text.alphabet import Columns

_MOST_ADDED_LABELS = 4  # that tokenizers add to a vocabulary file

# What shows that column 0 is the blank, where the last was taken for it
_FEWEST_COLUMNS = 10  # among fewer labels, any of them may come as often
_FEWEST_RUNS = 3
_LEAST_SHARE = 0.3  # of the frames
_LEAST_LEAD = 4  # times the frames of the last column


class Tensor(Protocol):
    """A torch tensor, on any device."""

    def detach(self) -> "Tensor": ...


Logits: TypeAlias = ArrayLike | Tensor | tuple[ArrayLike | Tensor, ArrayLike | Tensor]
"""Logits, log-probabilities or probabilities of shape (frames, labels), or the values and indices of their top k."""


class LogitsError(Exception):
    """A fault in one utterance's logits. Whoever knows which utterance that is fills in `utterance`."""

    utterance: int | str | None = None

    def __str__(self) -> str:
        fault = super().__str__()
        return fault if self.utterance is None else f"utterance {self.utterance}: {fault}"


class LogitsValueError(LogitsError, ValueError):
    pass


class LogitsTypeError(LogitsError, TypeError):
    pass


def to_numpy(values: Any) -> np.ndarray:
    """Convert an array or a tensor. Tensors are recognised by their methods, so that torch is never imported."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()
    if hasattr(values, "__cuda_array_interface__") and hasattr(values, "get"):  # CuPy
        return values.get()
    return np.asarray(values)


def holds_tensors(value: object) -> bool:
    """Say whether the input is made of tensors. Lists, and the pairs of a top k, go by their first item."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def shape_of(logits: Any) -> tuple[int, ...]:
    """Return the shape of a matrix, or of the values of a top k."""
    array = logits[0] if is_top_k(logits) else logits
    return tuple(array.shape) if hasattr(array, "shape") else np.shape(array)


def as_rows(logits: Any, columns: Columns, fewest_left_out: float = 0) -> np.ndarray:
    """Return what `as_matrix` does, or listed rows for a top k that leaves out more than `fewest_left_out` labels."""
    if type(logits) is not np.ndarray and is_top_k(logits):
        logits = _listed(logits, columns.widths[-1])
    if type(logits) is np.ndarray and _is_listed(logits) and columns.unlisted_blank != "last":
        left_out = columns.widths[-1] - logits.dtype["values"].shape[0]
        if left_out > fewest_left_out:
            return logits
    return as_matrix(logits, columns)


def _is_listed(rows: np.ndarray) -> bool:
    return rows.ndim == 1 and "others" in (rows.dtype.names or ())


def layout_of(rows: np.ndarray) -> tuple[int, int]:
    """Return the `columns` and the `stride` of rows, as `search.scan` takes them."""
    if rows.ndim == 2:
        return rows.shape[1], rows.shape[1]
    stride = rows.itemsize // FLOAT32.itemsize
    return stride // 2, stride


def as_matrix(logits: Any, columns: Columns) -> np.ndarray:
    widths, unlisted_blank = columns
    if type(logits) is np.ndarray:
        matrix = expand(logits, widths[-1]) if _is_listed(logits) else logits
    elif is_top_k(logits):
        matrix = expand(_listed(logits, widths[-1]), widths[-1])
    else:
        matrix = to_numpy(logits)

    if matrix.dtype is not FLOAT32 and not _is_real(matrix.dtype):
        raise LogitsTypeError(f"logits must be an array of real numbers, not {type(logits).__name__} of {matrix.dtype}")
    if matrix.ndim == 2 and matrix.shape[1] in widths:
        if unlisted_blank == "last" and matrix.shape[1] == widths[-1] and _has_blank_first(matrix):
            raise LogitsValueError(
                "The labels do not list the blank, and in these logits it is not the last column but the first, as "
                "in PaddleOCR's and EasyOCR's models. Pass blank=0"
            )
        return matrix
    if matrix.ndim == 2 and unlisted_blank == "first" and matrix.shape[1] == widths[0] - 1:
        return _with_silent_first_label(matrix)
    if matrix.ndim == 3 and len(matrix) == 1:
        return as_matrix(matrix[0], columns)
    if matrix.shape == (0,):
        return matrix.reshape(0, widths[-1])
    raise LogitsValueError(_shape_fault(matrix.shape, widths[-1]))


def _has_blank_first(matrix: np.ndarray) -> bool:
    """Say whether column 0 leads the frames as only a blank does: at either end, and again and again between."""
    frames, width = matrix.shape
    if not frames or width < _FEWEST_COLUMNS or (matrix[0, 0] <= matrix[0, -1] and matrix[-1, 0] <= matrix[-1, -1]):
        return False
    leaders = matrix.argmax(axis=1)
    is_first = leaders == 0
    runs = np.count_nonzero(np.diff(is_first.astype(np.int8), prepend=0) == 1)
    least = max(_LEAST_SHARE * frames, _LEAST_LEAD * np.count_nonzero(leaders == width - 1))
    return bool((is_first[0] or is_first[-1]) and runs >= _FEWEST_RUNS and is_first.sum() >= least)


def _with_silent_first_label(matrix: np.ndarray) -> np.ndarray:
    """Insert a column that is never chosen.

    The matrix has no column more than the labels, so the first of them was a name for the blank after all.
    """
    may_be_probabilities = matrix.min(initial=0) >= 0 and matrix.sum(axis=1).max(initial=0) <= LARGEST_SUM
    return np.insert(matrix.astype(np.float32), 1, 0.0 if may_be_probabilities else -np.inf, axis=1)


def _is_real(dtype: np.dtype) -> bool:
    """Say whether a type holds real numbers.

    bfloat16 and its like come from other packages, and are known only by name.
    """
    return dtype.kind in "fiu" or "float" in dtype.name


def _listed(pair: Any, labels: int) -> np.ndarray:
    values, indices = map(to_numpy, pair)
    if values.shape != indices.shape or not values.shape[-1]:
        raise LogitsValueError(f"top-k values and indices must have one shape, not {values.shape} and {indices.shape}")
    if indices.size and not 0 <= indices.min() <= indices.max() < labels:
        raise LogitsValueError(f"top-k indices run from {indices.min()} to {indices.max()}; there are {labels} labels")
    if values.ndim > 3 or (values.ndim == 3 and len(values) != 1):
        raise LogitsValueError(_shape_fault((*values.shape[:-1], labels), labels))
    return listed_rows(flat_float32(values).reshape(-1, values.shape[-1]), indices, labels)


def _shape_fault(shape: tuple[int, ...], labels: int) -> str:
    if len(shape) != 2:
        hint = "; decode_batch takes several utterances" if len(shape) == 3 else ""
        return f"logits must have the shape (frames, {labels}), not {shape}{hint}"
    fault = f"logits have {shape[1]} columns (shape {shape}), but there are {labels} labels, with the blank."
    surplus = shape[1] - labels
    if surplus == -1:
        return f"{fault} If one of the labels is the blank, name its column with blank=."
    if 0 < surplus <= _MOST_ADDED_LABELS:
        return (
            f"{fault} For PaddleOCR's dictionary, pass blank=0. Or the model has labels that its vocabulary file "
            'lacks, such as <s> and </s>, <unk>, or "" for the blank: pass its tokenizer, or add them.'
        )
    return f"{fault} The matrix looks transposed: it must be (frames, labels)." if shape[0] == labels else fault


def not_finite_error(frame: int) -> ValueError:
    return LogitsValueError(f"logits have NaN or +inf in frame {frame}")


def check_finite(matrix: np.ndarray, first_frame: int) -> None:
    """Raise an error for a frame that is not finite, for callers that cannot wait for the search to find it."""
    if len(matrix) and not matrix.item(matrix.argmax()) < math.inf:  # argmax stops at a NaN, and is quicker than max
        raise not_finite_error(first_frame + int(np.argmin((matrix < np.inf).all(axis=1))))


# --- From a matrix of any type and order to single-precision values, row after row.

FLOAT32 = np.dtype(np.float32)

_BLOCK = 1 << 18  # values converted at a time, so that an hour is never copied whole
_FEWEST_ROWS = 16  # in a block, however wide they are
_TILE = 16  # columns that share a cache line of a row
_HALF_EXPONENT_ONES = 0x7C00  # infinity or NaN
_SINGLE_EXPONENT_ONES = 0x7F800000
_EXTRA_FRACTION_BITS = 13  # that single precision has over half
_BIAS_DIFFERENCE = 112  # between their exponents


def is_ready(matrix: np.ndarray) -> bool:
    """Say whether the scan can read the matrix as it is."""
    return (matrix.dtype == FLOAT32 or matrix.ndim == 1) and matrix.flags.c_contiguous


def as_ready(matrix: np.ndarray) -> np.ndarray:
    """Return the whole matrix in a form that `is_ready`."""
    if is_ready(matrix):
        return matrix
    return np.concatenate([np.zeros(0, FLOAT32), *converted_blocks(matrix)]).reshape(matrix.shape)


def converted_blocks(matrix: np.ndarray, size: int = _BLOCK) -> Iterator[np.ndarray]:
    """Yield the matrix's rows as flat runs of about `size` single-precision values."""
    rows = max(size // matrix.shape[1], _FEWEST_ROWS)
    for start in range(0, len(matrix), rows):
        block = matrix[start : start + rows]
        if block.dtype == np.uint8 and block.sum(axis=1).max() <= LARGEST_SUM * 255:  # probabilities, quantised
            block = block / np.float32(255)
        if abs(block.strides[0]) >= abs(block.strides[1]):
            yield flat_float32(block)
        else:  # as a convolution leaves it. NumPy takes longer to reorder this than we take to search it.
            values = np.empty(block.size, FLOAT32)
            transpose(flat_float32(block.T), len(block), values)
            yield values


def flat_float32(block: np.ndarray) -> np.ndarray:
    if block.dtype == FLOAT32:
        return block.ravel()
    if block.dtype == np.float16:
        values = np.empty(block.size, FLOAT32)
        widen_halves(block.ravel().view(np.uint16), values)
        return values
    with np.errstate(over="ignore"):  # a mask of -1e300 becomes -inf, which is what it means
        return np.ascontiguousarray(block, FLOAT32).ravel()


@kernel
def transpose(columns: ReadOnly[f4], rows: int, values: Array[f4]) -> None:
    width = len(values) // rows
    whole = width - width % _TILE
    for first in range(0, whole, _TILE):
        for row in range(rows):
            for column in range(first, first + _TILE):
                values[np.uint64(row * width + column)] = columns[np.uint64(column * rows + row)]
    for column in range(whole, width):
        for row in range(rows):
            values[row * width + column] = columns[column * rows + row]


@kernel
def widen_halves(halves: ReadOnly[u2], values: Array[f4]) -> None:
    """Move exponent and fraction into place, and multiply away the difference between the exponents' biases."""
    for at in range(len(halves)):
        magnitude = halves[at] & 0x7FFF
        sign = (halves[at] & 0x8000) << 16
        special = _SINGLE_EXPONENT_ONES * (magnitude >= _HALF_EXPONENT_ONES)
        values[at] = f4_of_bits(sign | special | magnitude << _EXTRA_FRACTION_BITS) * float32(2.0**_BIAS_DIFFERENCE)
