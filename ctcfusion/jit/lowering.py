"""Teaches Numba two types: a pointer to a struct, and a span, which is one of its arrays."""

import operator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)

_SLOT = ir.IntType(64)


class Member(NamedTuple):
    slot: int  # in words of eight bytes
    type: Any
    is_constant: bool  # while a kernel runs


class StructType(types.Type):
    def __init__(self, name: str, members: dict[str, Member]) -> None:
        self.members = members
        super().__init__(name)


class SpanType(types.Type):
    """The type of an array field. It has no reference count, and no negative indices to test for."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"span({dtype})")


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct_type: StructType) -> None:
        super().__init__(manager, struct_type, _SLOT.as_pointer())


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        super().__init__(manager, span, [("data", types.CPointer(span.dtype)), ("nitems", types.intp)])


@unbox(StructType)
def _unbox_struct(struct_type: StructType, value: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(value, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(c.builder.bitcast(pointer, _SLOT.as_pointer()))


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct_type: StructType, name: str) -> Any:
        return struct_type.members[name].type if name in struct_type.members else None


def _member_pointer(context: Any, builder: Any, member: Member, struct: Any) -> Any:
    return builder.bitcast(builder.gep(struct, [_SLOT(member.slot)]), context.get_value_type(member.type).as_pointer())


def _load_constant(builder: Any, pointer: Any) -> Any:
    """Load a value that never changes.

    LLVM must otherwise assume that any store into an array has changed it, and read it again.
    """
    value = builder.load(pointer)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(StructType)
def _get_member(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
    member = struct_type.members[name]
    pointer = _member_pointer(context, builder, member, struct)
    if not member.is_constant:
        return builder.load(pointer)
    if not isinstance(member.type, SpanType):
        return _load_constant(builder, pointer)
    # LLVM drops the mark when it splits a load, so the address and the size are loaded one by one.
    parts = [_load_constant(builder, cgutils.gep_inbounds(builder, pointer, 0, part)) for part in range(2)]
    return cgutils.make_anonymous_struct(builder, parts)


@lower_setattr_generic(StructType)
def _set_member(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct_type, given_type = signature.args
    member = struct_type.members[name]
    if member.is_constant:
        raise TypeError(f"Compiled code cannot set {struct_type.name}.{name}")
    value = context.cast(builder, args[1], given_type, member.type)
    builder.store(value, _member_pointer(context, builder, member, args[0]))


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda span: types.intp if isinstance(span, SpanType) else None


@type_callable(operator.getitem)
def _type_get(context: Any) -> Any:
    return lambda span, index: span.dtype(span, types.intp) if _is_indexing(span, index) else None


@type_callable(operator.setitem)
def _type_set(context: Any) -> Any:
    return lambda span, index, value: types.none(span, types.intp, span.dtype) if _is_indexing(span, index) else None


def _is_indexing(span: Any, index: Any) -> bool:
    return isinstance(span, SpanType) and isinstance(index, types.Integer)


def item_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, items: int = 1) -> Any:
    """Return the address of `items` items of a span or a contiguous array. It is checked under NUMBA_BOUNDSCHECK."""
    proxy = cgutils.create_struct_proxy(array_type)(context, builder, value=array)
    if config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, index, builder.sub(proxy.nitems, index.type(items - 1)))
    return builder.gep(proxy.data, [index], inbounds=True)


@lower_builtin(len, SpanType)
def _span_length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_builtin(operator.getitem, SpanType, types.intp)
def _span_get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = item_pointer(context, builder, signature.args[0], *args)
    return context.unpack_value(builder, signature.return_type, pointer)


@lower_builtin(operator.setitem, SpanType, types.intp, types.Any)
def _span_set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    span = signature.args[0]
    pointer = item_pointer(context, builder, span, args[0], args[1])
    if isinstance(span.dtype, types.Record):
        cgutils.raw_memmove(builder, pointer, args[2], _SLOT(1), span.dtype.size)
    else:
        context.pack_value(builder, span.dtype, args[2], pointer)
    return context.get_dummy_value()
