"""Compiling ahead of time."""

import importlib

from ctcfusion.jit import preload

_MODULES_WITH_KERNELS = ("decoder", "alignment.transcript", "lm.kenlm.arpa", "lm.training.trainer")


def precompile() -> None:
    """Compile everything now, as when building a container image. What is in the cache is only loaded.

    Example:
        >>> precompile()
    """
    for module in _MODULES_WITH_KERNELS:
        importlib.import_module(f"ctcfusion.{module}")
    preload()
