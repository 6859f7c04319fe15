"""Files of emissions. Nothing here unpickles, and matrices are read one at a time."""

import functools
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np


class EmissionFiles(Mapping[str, np.ndarray]):
    """Matrices by id, from a .npy, .npz or .safetensors file, or a folder of .npy files."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._path.stat()
        self._readers: dict[str, Callable[[], np.ndarray]] = self._guarded(self._path, self._open)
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
            try:
                import ml_dtypes  # noqa: F401  # teaches NumPy bfloat16
                from safetensors import safe_open
            except ImportError as error:
                raise ImportError("it needs the packages that the 'safetensors' extra installs") from error

            tensors = safe_open(path, "numpy")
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

    def __getitem__(self, name: str) -> np.ndarray:
        return self._guarded(f"{name} in {self._path}", self._readers[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
