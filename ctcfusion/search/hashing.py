"""Texts and states are compared by 64-bit hashes."""

from typing import Any

import numpy as np

from ctcfusion.jit import inline, u8

SEED = np.uint64(0x243F6A8885A308D3)
_ODD = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(state: u8, value: Any) -> u8:
    """The shift keeps it from being a polynomial, which long regular texts could collide."""
    return (state ^ (state >> np.uint64(29)) ^ np.uint64(value)) * _ODD
