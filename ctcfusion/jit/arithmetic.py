"""Small numerical tools: the 64-bit hashes by which texts and states are compared, and quick logarithms."""

import math
from typing import Any

import numpy as np

from ctcfusion.jit import inline, int64, u8
from ctcfusion.jit.memory import bits_of_f8

SEED = np.uint64(0x243F6A8885A308D3)  # digits of pi; any value but zero would do

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which spreads neighbours furthest apart

# The layout of a double-precision float
FRACTION_BITS = 52
EXPONENT_BIAS = 1023


@inline
def mix(state: u8, value: Any) -> u8:
    """Add a value to a hash.

    The shift keeps the hash from being a polynomial, which long regular texts could collide.
    """
    return (state ^ (state >> np.uint64(29)) ^ np.uint64(value)) * _ODD


@inline
def home_slot(key: u8, mask: int) -> int:
    """Return a key's place in a hash table of `mask` + 1 slots. The high bits of a product are the well mixed ones."""
    return int64(key >> np.uint64(36)) & mask


@inline
def rough_log(mass: float) -> float:
    """Return the logarithm within 0.06. It is monotonic, since a float's bits are its exponent and then a fraction."""
    return (bits_of_f8(mass) - (EXPONENT_BIAS << FRACTION_BITS)) * (math.log(2) / 2**FRACTION_BITS)


@inline
def binary_exponent(number: float) -> int:
    """Return the whole part of a positive number's logarithm to base two."""
    return (bits_of_f8(number) >> FRACTION_BITS) - EXPONENT_BIAS


@inline
def larger(a: float, b: float) -> float:
    """Return the larger number in one instruction. `max` takes more, since it looks out for NaN."""
    return a if a > b else b


@inline
def smaller(a: float, b: float) -> float:
    return a if a < b else b
