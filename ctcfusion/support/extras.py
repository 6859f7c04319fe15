"""Packages that only an extra installs."""

import importlib
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {module}: pip install 'ctcfusion[{extra}]'") from error


def best_device() -> str:
    """Return the device on which a model runs unless its user says otherwise."""
    torch = import_extra("torch", "models", "A neural model")
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
