"""Answering to the name pyctcdecode, for programs that import it by name."""

import importlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

IMITATED_VERSION = "0.5.0"

_MODULES = ("", ".alphabet", ".constants", ".decoder", ".language_model")


class _Distribution(importlib.metadata.Distribution):
    """The package's metadata, without which programs such as Transformers 4 take it for missing."""

    def __init__(self, name: str) -> None:
        self._name = name

    def read_text(self, filename: str) -> str | None:
        return f"Name: {self._name}\nVersion: {IMITATED_VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(path)


class _MetadataFinder(importlib.metadata.DistributionFinder):
    def find_spec(self, *args: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[_Distribution]:
        name = getattr(context, "name", None)
        if name and getattr(sys.modules.get(name), "__name__", "").startswith("ctcfusion."):
            yield _Distribution(name)


def install() -> None:
    """Make `import pyctcdecode` give this package, in this process. If `kenlm` is missing, it gets a stand-in.

    Call it before the modules that import pyctcdecode: names that they have imported already stay as they are.

    Example:
        >>> import ctcfusion.pyctcdecode
        >>> ctcfusion.pyctcdecode.install()  # doctest: +SKIP
        >>> from pyctcdecode.decoder import build_ctcdecoder  # doctest: +SKIP
    """
    for suffix in _MODULES:
        sys.modules[f"pyctcdecode{suffix}"] = importlib.import_module(f"ctcfusion.pyctcdecode{suffix}")
    if importlib.util.find_spec("kenlm") is None:
        sys.modules["kenlm"] = importlib.import_module("ctcfusion.lm.kenlm.stand_in")
    if not any(isinstance(finder, _MetadataFinder) for finder in sys.meta_path):
        sys.meta_path.append(_MetadataFinder())
    if checks := sys.modules.get("transformers.utils.import_utils"):
        for name in ("pyctcdecode", "kenlm"):
            _tell_transformers(checks, name)


def _tell_transformers(checks: Any, name: str) -> None:
    """Tell Transformers, which may have looked for the package already.

    Version 5 remembers that in a cache, and version 4 in a flag.
    """
    check = getattr(checks, f"is_{name}_available", None)
    if check and hasattr(check, "cache_clear"):
        check.cache_clear()
    if hasattr(checks, f"_{name}_available"):
        setattr(checks, f"_{name}_available", True)
