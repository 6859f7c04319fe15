"""Checks of the numbers that users pass. Each error names the argument."""

import math
import operator
from typing import Any

LARGEST_WEIGHT = 1e6  # far beyond any useful one, and far from overflow


def number(name: str, value: Any, least: float = -LARGEST_WEIGHT, most: float = LARGEST_WEIGHT) -> float:
    if isinstance(value, str | bytes | bool) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if math.isnan(value):
        raise ValueError(f"{name} must be a number, not NaN")
    if not least <= float(value) <= most:
        wanted = f"at most {most:g}" if least == -math.inf else f"between {least:g} and {most:g}"
        raise ValueError(f"{name} must be {wanted}, not {value}")
    return float(value)


def count(name: str, value: Any, most: float = math.inf) -> int:
    if isinstance(value, float) and value.is_integer():  # as from np.linspace
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not 1 <= value <= most:
        wanted = "at least 1" if value < 1 else f"at most {most:,}"
        raise ValueError(f"{name} must be {wanted}, not {value}")
    return operator.index(value)
