"""From a matrix of any type and order to what the scan reads: single-precision values, row after row."""

from collections.abc import Iterator

import numpy as np

from ctcfusion.jit import Array, ReadOnly, f4, float32, kernel, u2
from ctcfusion.jit.memory import f4_of_bits
from ctcfusion.search.scan.rows import LARGEST_SUM

FLOAT32 = np.dtype(np.float32)

_BLOCK = 1 << 18  # values converted at a time, so that an hour is never copied whole
_FEWEST_ROWS = 16  # in a block, however wide they are
_TILE = 16  # columns that share a cache line of a row
_HALF_EXPONENT_ONES = 0x7C00  # infinity or NaN
_SINGLE_EXPONENT_ONES = 0x7F800000
_EXTRA_FRACTION_BITS = 13  # that single precision has over half
_BIAS_DIFFERENCE = 112  # between their exponents


def is_ready(matrix: np.ndarray) -> bool:
    """Whether the scan can read it as it is."""
    return matrix.dtype is FLOAT32 and matrix.flags.c_contiguous


def as_ready(matrix: np.ndarray) -> np.ndarray:
    """The whole matrix in a form that `is_ready`."""
    if is_ready(matrix):
        return matrix
    return np.concatenate([np.zeros(0, FLOAT32), *converted_blocks(matrix)]).reshape(matrix.shape)


def converted_blocks(matrix: np.ndarray, size: int = _BLOCK) -> Iterator[np.ndarray]:
    """Its rows, as flat runs of about `size` single-precision values."""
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
    if block.dtype is FLOAT32:
        return block.ravel()
    if block.dtype == np.float16:
        values = np.empty(block.size, FLOAT32)
        widen(block.ravel().view(np.uint16), values)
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
def widen(halves: ReadOnly[u2], values: Array[f4]) -> None:
    """Move exponent and fraction into place, and multiply away the difference between the exponents' biases."""
    for at in range(len(halves)):
        magnitude = halves[at] & 0x7FFF
        sign = (halves[at] & 0x8000) << 16
        special = _SINGLE_EXPONENT_ONES * (magnitude >= _HALF_EXPONENT_ONES)
        values[at] = f4_of_bits(sign | special | magnitude << _EXTRA_FRACTION_BITS) * float32(2.0**_BIAS_DIFFERENCE)
