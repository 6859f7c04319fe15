"""All that touches Numba: how functions are compiled and what data they share with Python."""

from ctcfusion.jit.functions import compiled, entry_point, inline, kernel, preload
from ctcfusion.jit.structs import (
    Array,
    FrozenStruct,
    ReadOnly,
    Record,
    Struct,
    f4,
    f8,
    float32,
    i4,
    i8,
    int64,
    struct,
    u1,
    u2,
    u8,
)

__all__ = [
    "Array", "FrozenStruct", "ReadOnly", "Record", "Struct", "compiled", "entry_point", "f4", "f8", "float32", "i4",
    "i8", "inline", "int64", "kernel", "preload", "struct", "u1", "u2", "u8",
]  # fmt: skip
