"""Where machine code is kept between processes.

Numba's own cache watches only the file of the function called, so it would run stale helpers after an
upgrade, and it fails where nothing is writable. Ours is a folder named after all the package's source.
"""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

_PACKAGE = Path(__file__).parent.parent


def open_cache(function: Callable[..., Any]) -> Any:
    """The cache of one kernel; one that keeps nothing if no folder will do."""
    return _Cache(function) if _folder(function.__name__) else caching.NullCache()


@functools.cache
def _version() -> str:
    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if b"ctcfusion.jit" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


def _roots() -> Iterator[Path]:
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
        return
    yield _PACKAGE / "__pycache__"
    import platformdirs

    with contextlib.suppress(RuntimeError):  # no home folder
        yield platformdirs.user_cache_path("ctcfusion")


def _folder(name: str) -> Path | None:
    """The first folder that holds the kernel already, as in a read-only image, or that can take it."""
    for root in _roots():
        folder = root / f"ctcfusion-{_version()}"
        with contextlib.suppress(OSError):
            if not any(folder.glob(f"*.{name}-*.nbi")):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


class _Locator(caching.InTreeCacheLocator):
    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator":
        locator = cls(function, source)
        locator._cache_path = os.fspath(_folder(function.__name__) or "")
        return locator

    def get_source_stamp(self) -> str:
        return _version()


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads all of Numba's typing rules, which only compiling needs.
        with contextlib.suppress(Exception):  # a damaged file is compiled afresh
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # a full or read-only disk only costs the next process time
            super().save_overload(signature, result)
