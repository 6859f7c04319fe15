"""Keeping a tuning set's matrices, so that they can be searched many times."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ctcfusion.runtime.emissions import LogitsError, as_matrix
from ctcfusion.text.alphabet import Columns

_ALIGNMENT = 64  # bytes


def keep_matrices(source: Iterable[Any], columns: Columns) -> list[np.ndarray]:
    """Those of a list or an array stay where they are.

    Those of a generator or a file may not fit in memory, so they go into a temporary file that is mapped.
    """
    if isinstance(source, list | tuple) or hasattr(source, "shape"):
        return list(_checked(source, columns))
    places = []
    with tempfile.TemporaryFile() as file:
        for matrix in _checked(source, columns):
            places.append((matrix.shape, matrix.dtype, file.tell()))
            file.write(matrix.tobytes() + bytes(_ALIGNMENT - matrix.nbytes % _ALIGNMENT))
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if places else b""
    return [np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in places]


def _checked(source: Iterable[Any], columns: Columns) -> Iterator[np.ndarray]:
    for index, logits in enumerate(source):
        try:
            yield as_matrix(logits, columns)
        except LogitsError as error:
            error.utterance = index
            raise
