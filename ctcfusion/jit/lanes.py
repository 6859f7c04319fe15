"""Sixteen floats at a time. LLVM maps these to whatever vector registers the processor has.

Its own vectoriser gives up on rows as short as an alphabet, and on `max` and `exp` without fastmath.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, register_model

from ctcfusion.jit.functions import inline
from ctcfusion.jit.lowering import item_pointer
from ctcfusion.jit.memory import bit_mask, broadcast, call_llvm

LANES = 16

_LEAST_EXPONENT = -87.0  # whose `exp` single precision can hold

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
# Up to version 15, LLVM's pointers have types, which are part of the name.
_MASKED_LOAD = "llvm.masked.load.v16f32." + ("p0" if binding.llvm_version_info[0] > 15 else "p0v16f32")
_lanes = type("LanesType", (types.Type,), {})("lanes")


@register_model(type(_lanes))
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _FLOATS)


def _operation(signature: Any, build: Callable[..., Any]) -> Any:
    """Make an intrinsic of one or two arguments, from a function of the IR builder and their values."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return build(builder, *args)

    if len(signature.args) == 1:
        return intrinsic(lambda typing, a: (signature, emit))
    return intrinsic(lambda typing, a, b: (signature, emit))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _reduction(combine: Callable[..., Any]) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1):
            order = _INTEGERS([lane ^ distance for lane in range(LANES)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, order))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _operation(types.float32(_lanes), build)


def _exp(builder: Any, x: Any) -> Any:
    """Compute exp(x) for x <= 0, as 2**n * exp(r) with a Taylor series for the small remainder r. NaN stays NaN."""

    def constant(value: float) -> Any:
        return _FLOATS([value] * LANES)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return call_llvm(builder, "llvm.fmuladd.v16f32", _FLOATS, a, b, c)

    x = _larger(builder, constant(_LEAST_EXPONENT), x)
    rounder = constant(1.5 * 2**23 + 127)  # adding it leaves n + 127, an exponent field, in the low bits
    shifted = multiply_add(x, constant(1 / math.log(2)), rounder)
    n = builder.fsub(shifted, rounder)
    ln2_head = 355 / 512  # few bits, so that its product with n is exact
    r = multiply_add(n, constant(ln2_head - math.log(2)), multiply_add(n, constant(-ln2_head), x))
    series = constant(1 / math.factorial(7))
    for power in range(6, -1, -1):
        series = multiply_add(series, r, constant(1 / math.factorial(power)))
    two_to_n = builder.shl(builder.bitcast(shifted, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.fmul(series, builder.bitcast(two_to_n, _FLOATS))


splat = _operation(_lanes(types.float32), lambda builder, value: broadcast(builder, value, LANES))
add = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fadd)
subtract = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fsub)
divide = _operation(_lanes(_lanes, _lanes), ir.IRBuilder.fdiv)
maximum = _operation(_lanes(_lanes, _lanes), _larger)  # the second where either is NaN
exp = _operation(_lanes(_lanes), _exp)
largest = _reduction(_larger)
total = _reduction(ir.IRBuilder.fadd)
not_below = _operation(
    types.int64(_lanes, _lanes), lambda builder, a, b: bit_mask(builder, builder.fcmp_unordered(">=", a, b))
)


def _vector_pointer(context: Any, builder: Any, signature: Any, args: Any, items: int = LANES) -> Any:
    pointer = item_pointer(context, builder, signature.args[0], args[0], args[1], items)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def _load(typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, signature, args), align=4)

    return _lanes(array, types.intp), emit


@intrinsic
def _store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _vector_pointer(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _lanes), emit


@intrinsic
def _load_some(typing: Any, array: Any, start: Any, count: Any, filler: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wanted = builder.icmp_signed("<", _INTEGERS(list(range(LANES))), broadcast(builder, args[2], LANES))
        pointer = _vector_pointer(context, builder, signature, args, 1)
        alignment = ir.IntType(32)(4)
        fillers = broadcast(builder, args[3], LANES)
        return call_llvm(builder, _MASKED_LOAD, _FLOATS, pointer, alignment, wanted, fillers)

    return _lanes(array, types.intp, types.int32, types.float32), emit


store: Any = _store  # (array, start, lanes)


@inline
def load(array: Any, start: int, end: int, filler: float) -> Any:
    """Load the lanes from `start` on, with `filler` in those from `end` on."""
    if start + LANES <= end:
        return _load(array, start)
    return _load_some(array, start, end - start, filler)
