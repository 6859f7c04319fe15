"""From a batch in any of its forms to its utterances, without their padding."""

import copy
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ctcfusion.runtime.logits import Logits, Tensor, to_numpy
from ctcfusion.runtime.top_k import is_top_k

Batch: TypeAlias = Iterable[Logits] | ArrayLike | Tensor
Lengths: TypeAlias = ArrayLike | Tensor

_HOLDS_ITS_ITEMS: tuple[type, ...] = (list, tuple, type({}.values()))


def utterances_of(batch: Any, lengths: Lengths | None = None) -> Iterable[Any]:
    """Return the utterances of a batch. Without `lengths`, a generator or another lazy source is left unread."""
    if not hasattr(batch, "__iter__"):
        raise TypeError(f"A batch must be a list or array, not {batch!r}; it comes after the pool, or None")
    if is_top_k(batch) and batch[0].ndim == 3:
        values, indices = map(to_numpy, batch)
        batch = list(zip(values, indices, strict=True))
    elif hasattr(batch, "shape"):
        batch = to_numpy(batch)
        if batch.ndim != 3 and batch.dtype != object and batch.size:
            raise ValueError(f"A batch must have the shape (utterances, frames, labels), not {batch.shape}")
    if lengths is None:
        return batch
    padded = list(snapshots(batch))
    counts = _checked_lengths(lengths, len(padded))
    return [_cut(padded[index], count, index) for index, count in enumerate(counts)]


def listed_utterances(batch: Any, lengths: Lengths | None = None) -> list[Any]:
    return list(snapshots(utterances_of(batch, lengths)))


def snapshots(source: Iterable[Any]) -> Iterable[Any]:
    """Yield the items as they were when the source gave them.

    A lazy source may fill the same array with the next one.
    """
    if type(source) in _HOLDS_ITS_ITEMS or hasattr(source, "shape"):
        return map(_off_the_gpu, source)
    return map(_copied, source)


def _off_the_gpu(logits: Any) -> Any:
    """Copy a tensor to the host.

    The caller's thread must do that, since only its own CUDA stream waits until the tensor has been computed.
    """
    if type(logits) is np.ndarray:
        return logits
    if is_top_k(logits):
        return tuple(map(_off_the_gpu, logits))
    return to_numpy(logits) if getattr(logits, "is_cuda", False) or getattr(logits, "is_mps", False) else logits


def _copied(logits: Any) -> Any:
    if is_top_k(logits):
        return tuple(map(_copied, logits))
    if isinstance(logits, np.ndarray):
        return logits.copy(order="K")
    return to_numpy(logits).copy() if hasattr(logits, "shape") else copy.deepcopy(logits)


def _checked_lengths(lengths: Lengths, utterances: int) -> list[int]:
    counts = to_numpy(lengths)
    if counts.shape != (utterances,):
        raise ValueError(f"lengths must be one number for each of {utterances} utterances, not {counts.shape}")
    if not utterances:
        return []
    are_whole = counts.dtype.kind in "iuf" and not (counts % 1).any()
    may_be_fractions = counts.dtype.kind == "f" and counts.max() == 1  # of the longest, as some toolkits give them
    if not are_whole or may_be_fractions:
        raise ValueError(f"lengths must be whole numbers of frames, not {counts[:4].tolist()}")
    return counts.astype(int).tolist()


def _cut(logits: Any, count: int, index: int) -> Any:
    if is_top_k(logits):
        return tuple(_cut(part, count, index) for part in logits)
    frames = logits if hasattr(logits, "detach") else to_numpy(logits)
    if frames.ndim == 3 and len(frames) == 1:
        frames = frames[0]
    if not 0 <= count <= len(frames):
        raise ValueError(f"lengths[{index}] is {count}, but utterance {index} has {len(frames)} frames")
    return frames[:count]
