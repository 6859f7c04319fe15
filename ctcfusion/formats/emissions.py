"""Files of emissions. Nothing here unpickles, and matrices are read one at a time."""

import functools
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ctcfusion.files.atomic import atomic_write
from ctcfusion.runtime.top_k import top_k
from ctcfusion.support.extras import import_extra

_SUFFIXES = (".npy", ".npz", ".safetensors")
_TOP_K_PARTS = (".values", ".indices")  # after an id, in the names of its two arrays


def holds_emissions(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES or any(file.suffix.lower() == ".npy" for file in path.glob("*"))


def write_emissions(path: Path, utterances: Iterable[tuple[str, np.ndarray]], count: int | None) -> None:
    """Write a .npz of half-precision logits, or of the `count` likeliest labels of each frame, as they come."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, matrix in utterances:
            for part, array in _stored_arrays(matrix, count).items():
                with archive.open(f"{name}{part}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)


def _stored_arrays(matrix: np.ndarray, count: int | None) -> dict[str, np.ndarray]:
    """Return the arrays to store, by what follows the id in their names."""
    if count:
        return dict(zip(_TOP_K_PARTS, top_k(matrix, count), strict=True))
    return {"": matrix.astype(np.float16)}


def _paired(readers: dict[str, Callable[[], Any]]) -> dict[str, Callable[[], Any]]:
    """Put the two arrays of each top k under their one id."""
    paired: dict[str, Callable[[], Any]] = {}
    for name, read in readers.items():
        stem = name.rpartition(".")[0]
        names = [stem + part for part in _TOP_K_PARTS]
        if name in names and readers.keys() >= set(names):
            paired[stem] = functools.partial(_read_all, [readers[each] for each in names])
        else:
            paired[name] = read
    return paired


def _read_all(readers: list[Callable[[], np.ndarray]]) -> tuple[np.ndarray, ...]:
    return tuple(read() for read in readers)


class EmissionFiles(Mapping[str, Any]):
    """Matrices by id, from a .npy, .npz or .safetensors file, or a folder of .npy files."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._path.stat()
        self._readers = _paired(self._guarded(self._path, self._open))
        if not self._readers:
            raise ValueError(f"{path} holds no emissions")

    def _open(self) -> dict[str, Callable[[], np.ndarray]]:
        path = self._path
        if path.is_dir():
            files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".npy" and file.name[0] != ".")
            return {file.stem: functools.partial(np.load, file) for file in files}
        if path.suffix.lower() == ".npy":
            return {path.stem: functools.partial(np.load, path, mmap_mode="r")}
        if path.suffix.lower() == ".npz":
            zipfile.ZipFile(path).close()  # np.load would take anything else for a pickle
            archive = np.load(path)
            return {name: functools.partial(archive.__getitem__, name) for name in archive.files}
        if path.suffix.lower() == ".safetensors":
            import_extra("ml_dtypes", "safetensors", "it")  # teaches NumPy bfloat16
            tensors = import_extra("safetensors", "safetensors", "it").safe_open(path, "numpy")
            return {name: functools.partial(tensors.get_tensor, name) for name in tensors.keys()}  # noqa: SIM118
        raise ValueError("emissions must be .npy, .npz or .safetensors, or a folder of .npy files")

    @staticmethod
    def _guarded(name: object, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except OSError:
            raise
        except Exception as error:  # each library has errors of its own for a damaged file
            reason = "it is not a plain array of numbers" if re.search("pickle|Python objects", str(error)) else error
            raise ValueError(f"Cannot read {name}: {reason}") from error

    def __getitem__(self, name: str) -> Any:
        return self._guarded(f"{name} in {self._path}", self._readers[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
