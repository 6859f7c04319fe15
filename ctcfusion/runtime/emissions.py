"""The door for a model's output: whatever holds it becomes a NumPy matrix of shape (frames, labels)."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ctcfusion.jit import Array, ReadOnly, f4, float32, kernel, u2
from ctcfusion.jit.memory import f4_of_bits
from ctcfusion.runtime.top_k import expand, is_top_k
from ctcfusion.search.scan.rows import LARGEST_SUM

_MOST_ADDED_LABELS = 4  # that tokenizers add to a vocabulary file
_TILE = 16  # columns that share a cache line of a row
_FLOAT32 = np.dtype(np.float32)
_BLOCK = 1 << 18  # values converted at a time, so that an hour is never copied whole


class Tensor(Protocol):
    """A torch tensor, on any device."""

    def detach(self) -> "Tensor": ...


Logits: TypeAlias = ArrayLike | Tensor | tuple[ArrayLike | Tensor, ArrayLike | Tensor]
"""Logits, log-probabilities or probabilities of shape (frames, labels), or the values and indices of their top k."""
Batch: TypeAlias = Iterable[Logits] | ArrayLike | Tensor
Lengths: TypeAlias = ArrayLike | Tensor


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
    """Tensors are recognised by their methods, so that torch is never imported."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return (values.float() if "bfloat16" in str(values.dtype) else values).numpy()
    return np.asarray(
        values.get() if hasattr(values, "__cuda_array_interface__") and hasattr(values, "get") else values
    )


def as_matrix(logits: Any, widths: range) -> np.ndarray:
    """`widths` are the numbers of columns that it may have."""
    if type(logits) is np.ndarray:
        matrix = logits
    else:
        matrix = _from_top_k(logits, widths[-1]) if is_top_k(logits) else to_numpy(logits)
    if matrix.dtype is not _FLOAT32 and matrix.dtype.kind not in "fiu" and "float" not in matrix.dtype.name:
        raise LogitsTypeError(f"logits must be an array of real numbers, not {type(logits).__name__} of {matrix.dtype}")
    if matrix.ndim == 2 and matrix.shape[1] in widths:
        return matrix
    if matrix.ndim == 3 and len(matrix) == 1:
        return as_matrix(matrix[0], widths)
    if matrix.shape == (0,):
        return matrix.reshape(0, widths[-1])
    raise LogitsValueError(_shape_fault(matrix.shape, widths[-1]))


def _from_top_k(pair: Any, labels: int) -> np.ndarray:
    values, indices = map(to_numpy, pair)
    if values.shape != indices.shape or not values.shape[-1]:
        raise LogitsValueError(f"top-k values and indices must have one shape, not {values.shape} and {indices.shape}")
    if indices.size and not 0 <= indices.min() <= indices.max() < labels:
        raise LogitsValueError(f"top-k indices run from {indices.min()} to {indices.max()}; there are {labels} labels")
    count = values.shape[-1]
    rows = expand(_flat_float32(values).reshape(-1, count), indices, labels)
    return rows.reshape(*values.shape[:-1], labels)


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
            f"{fault} The model may have labels that its vocabulary file lacks, such as <s> and </s> or <unk>: pass "
            "its tokenizer, or add them. If the blank was misjudged, name its column with blank=."
        )
    return f"{fault} The matrix looks transposed: it must be (frames, labels)." if shape[0] == labels else fault


def not_finite_error(frame: int) -> ValueError:
    return LogitsValueError(f"logits have NaN or +inf in frame {frame}")


def is_ready(matrix: np.ndarray) -> bool:
    """Whether the scan can read it as it is."""
    return matrix.dtype is _FLOAT32 and matrix.flags.c_contiguous


def as_ready(matrix: np.ndarray) -> np.ndarray:
    """The whole matrix in a form that `is_ready`."""
    if is_ready(matrix):
        return matrix
    return np.concatenate([np.zeros(0, _FLOAT32), *converted_blocks(matrix)]).reshape(matrix.shape)


def converted_blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Its rows, as flat runs of single-precision values."""
    rows = max(_BLOCK // matrix.shape[1], 16)
    for start in range(0, len(matrix), rows):
        block = matrix[start : start + rows]
        if block.dtype == np.uint8 and block.sum(axis=1).max() <= LARGEST_SUM * 255:  # probabilities, quantised
            block = block / np.float32(255)
        if abs(block.strides[0]) >= abs(block.strides[1]):
            yield _flat_float32(block)
        else:  # as a convolution leaves it. NumPy takes longer to reorder this than we take to search it.
            values = np.empty(block.size, _FLOAT32)
            transpose(_flat_float32(block.T), len(block), values)
            yield values


def _flat_float32(block: np.ndarray) -> np.ndarray:
    if block.dtype is _FLOAT32:
        return block.ravel()
    if block.dtype == np.float16:
        values = np.empty(block.size, _FLOAT32)
        widen(block.ravel().view(np.uint16), values)
        return values
    with np.errstate(over="ignore"):  # a mask of -1e300 becomes -inf, which is what it means
        return np.ascontiguousarray(block, _FLOAT32).ravel()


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
        magnitude = (halves[at] & 0x7FFF) << 13
        special = 0x7F800000 * (magnitude >= 0x7C00 << 13)  # infinity or NaN
        values[at] = f4_of_bits(magnitude | special | (halves[at] & 0x8000) << 16) * float32(2.0**112)


def split_batch(logits_list: Any, lengths: Any = None, stays_here: bool = False) -> list[Any]:
    """The utterances of a list or a padded array, each cut to its length.

    If the work `stays_here`, in this process, a large tensor on a GPU is left there. Each thread then copies its own
    utterances, without their padding, while the others search.
    """
    if not hasattr(logits_list, "__iter__"):
        raise TypeError(f"A batch must be a list or array, not {logits_list!r}; it comes after the pool, or None")
    if is_top_k(logits_list) and logits_list[0].ndim == 3:
        logits_list = zip(*map(to_numpy, logits_list), strict=True)
    elif stays_here and getattr(logits_list, "is_cuda", False) and logits_list.ndim == 3:
        to_numpy(logits_list[:1, :1])  # waits for the caller's stream to have computed it
    elif hasattr(logits_list, "shape"):
        logits_list = to_numpy(logits_list)
        if logits_list.ndim != 3 and logits_list.dtype != object and logits_list.size:
            raise ValueError(f"A batch must have the shape (utterances, frames, labels), not {logits_list.shape}")
    utterances = list(logits_list)
    if lengths is None:
        return utterances
    counts = to_numpy(lengths)
    if counts.shape != (len(utterances),):
        raise ValueError(f"lengths must be one number for each of {len(utterances)} utterances, not {counts.shape}")
    # Lengths of 1.0 and less are how some toolkits give fractions, so floats cannot be trusted.
    if counts.size and (
        counts.dtype.kind not in "iuf" or (counts % 1).any() or (counts.dtype.kind == "f" and counts.max() == 1)
    ):
        raise ValueError(f"lengths must be whole numbers of frames, not {counts[:4].tolist()}")
    return [_cut(utterances[index], count, index) for index, count in enumerate(counts.astype(int).tolist())]


def _cut(logits: Any, count: int, index: int) -> Any:
    if is_top_k(logits):
        return tuple(_cut(part, count, index) for part in logits)
    frames = logits if hasattr(logits, "detach") else to_numpy(logits)
    frames = frames[0] if frames.ndim == 3 and len(frames) == 1 else frames
    if not 0 <= count <= len(frames):
        raise ValueError(f"lengths[{index}] is {count}, but utterance {index} has {len(frames)} frames")
    return frames[:count]
