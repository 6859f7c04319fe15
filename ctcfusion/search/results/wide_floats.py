"""Positive numbers with an exponent of their own, so that the probability of an hour of frames cannot underflow.

Adding two takes a few instructions. In logarithms it would take an `exp` and a `log`.
"""

import math

from ctcfusion.jit import Record, f8, i8, inline
from ctcfusion.jit.arithmetic import EXPONENT_BIAS, FRACTION_BITS, binary_exponent
from ctcfusion.jit.memory import f8_of_bits

_EXPONENT_OF_ZERO = -(1 << 60)  # below any other, and far enough from overflow to subtract one from it


class WideFloat(Record):
    """The number `fraction * 2 ** exponent`."""

    fraction: f8
    exponent: i8


@inline
def _power_of_two(exponent: int) -> float:
    """Return a power of two, or zero if it is too small for a float."""
    return f8_of_bits(max(exponent + EXPONENT_BIAS, 0) << FRACTION_BITS)


@inline
def set_zero(number: WideFloat) -> None:
    number.fraction = 0.0
    number.exponent = _EXPONENT_OF_ZERO


@inline
def set_one(number: WideFloat) -> None:
    number.fraction = 1.0
    number.exponent = 0


@inline
def add_to(total: WideFloat, term: WideFloat) -> None:
    exponent = max(total.exponent, term.exponent)
    total.fraction *= _power_of_two(total.exponent - exponent)
    total.fraction += term.fraction * _power_of_two(term.exponent - exponent)
    total.exponent = exponent


@inline
def multiply(number: WideFloat, factor: float) -> None:
    """Multiply, and bring the fraction back to between 1 and 2."""
    product = number.fraction * factor
    shift = binary_exponent(product)
    number.fraction = product * _power_of_two(-shift)
    number.exponent += shift


@inline
def logarithm(number: WideFloat) -> float:
    return math.log(number.fraction) + number.exponent * math.log(2)
