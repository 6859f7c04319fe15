"""Machine operations that Numba has no name for: unaligned access, prefetching and bit counting."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ctcfusion.jit.lowering import SpanType, item_pointer

BYTE_LANES = 32
"""Bytes that `equal_bytes` and `bytes_up_to` read; arrays need that much padding at the end."""

_I32 = ir.IntType(32)


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, lanes)(None))


def bit_mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _byte_pointer(context: Any, builder: Any, signature: Any, args: Any, target: Any, size: int) -> Any:
    pointer = item_pointer(context, builder, signature.args[0], args[0], args[1], size)
    return builder.bitcast(pointer, target.as_pointer())


def _accessors(scalar: Any) -> tuple[Any, Any]:
    """Make `load(bytes, offset)` and `store(bytes, offset, value)` for one type, at any alignment."""

    def pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _byte_pointer(context, builder, signature, args, context.get_value_type(scalar), scalar.bitwidth // 8)

    def load(typing: Any, data: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(pointer(context, builder, signature, args), align=1)

        return scalar(data, types.intp), emit

    def store(typing: Any, data: Any, offset: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            builder.store(args[2], pointer(context, builder, signature, args), align=1)
            return context.get_dummy_value()

        return types.none(data, types.intp, scalar), emit

    return intrinsic(load), intrinsic(store)


load_u8, store_u8 = _accessors(types.uint64)
load_i4, store_i4 = _accessors(types.int32)
load_f4, store_f4 = _accessors(types.float32)


def _byte_comparison(operator: str) -> Any:
    def compare(typing: Any, data: Any, offset: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = ir.VectorType(ir.IntType(8), BYTE_LANES)
            block = builder.load(_byte_pointer(context, builder, signature, args, vector, BYTE_LANES), align=1)
            wanted = broadcast(builder, args[2], BYTE_LANES)
            return bit_mask(builder, builder.icmp_unsigned(operator, block, wanted))

        return types.int64(data, types.intp, types.uint8), emit

    return intrinsic(compare)


# (bytes, offset, value) -> a mask whose bit i tells how bytes[offset + i] compares with the value
equal_bytes = _byte_comparison("==")
bytes_up_to = _byte_comparison("<=")


def _unary(signature: Any, build: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return build(builder, args[0])

    return intrinsic(lambda typing, value: (signature, emit))


@intrinsic
def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _byte_pointer(context, builder, signature, args, ir.IntType(8), 1)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def _floats_at(typing: Any, address: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        span = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        span.data = builder.inttoptr(args[0], ir.FloatType().as_pointer())
        span.nitems = args[1]
        return span._getvalue()

    return SpanType(types.float32)(types.int64, types.int64), emit


floats_at: Any = _floats_at  # (address, size) -> a value for an `Array[f4]` field, whose owner Python keeps alive
prefetch: Any = _prefetch  # (array, index) starts to bring that item into the cache
count_bits = _unary(types.int64(types.int64), ir.IRBuilder.ctpop)
lowest_bit = _unary(types.int64(types.int64), lambda builder, mask: builder.cttz(mask, ir.IntType(1)(0)))  # or 64
bits_of_f8 = _unary(types.int64(types.float64), lambda builder, value: builder.bitcast(value, ir.IntType(64)))
f8_of_bits = _unary(types.float64(types.int64), lambda builder, bits: builder.bitcast(bits, ir.DoubleType()))
bits_of_f4 = _unary(types.int32(types.float32), lambda builder, value: builder.bitcast(value, _I32))
f4_of_bits = _unary(types.float32(types.int32), lambda builder, bits: builder.bitcast(bits, ir.FloatType()))
