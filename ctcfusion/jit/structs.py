"""Named data that Python and compiled code share.

A `Record` describes one row of a NumPy structured array. A `Struct` bundles scalars, arrays and other
structs behind a single pointer. A namedtuple of thirty arrays would cost more to pass into Numba than a
short utterance costs to decode, and every helper would count references to each of them.
"""

import ctypes
import inspect
import operator
from collections.abc import Callable
from types import new_class
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, TypeVar, get_args, get_origin, overload

import numpy as np
from numba import from_dtype, types
from numba.extending import typeof_impl

from ctcfusion.jit.lowering import Member, SpanType, StructType

u1 = Annotated[int, np.uint8]
u2 = Annotated[int, np.uint16]
i4 = Annotated[int, np.int32]
i8 = Annotated[int, np.int64]
u8 = Annotated[Any, np.uint64]  # hashes only: mixed with a signed integer it turns into a float
f4 = Annotated[float, np.float32]
f8 = Annotated[float, np.float64]

# Casts for compiled code. To a type checker their results are plain numbers.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
float32: Callable[[Any], float] = np.float32  # type: ignore[assignment]

T = TypeVar("T")
S = TypeVar("S", bound="Struct")


class Array(Generic[T]):
    """Annotates a contiguous one-dimensional NumPy array. In a struct, kernels can only index and measure it."""

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, index: int | np.uint64, /) -> T: ...
        @overload
        def __getitem__(self, index: slice | str | np.ndarray, /) -> Any: ...
        def __getitem__(self, index: Any, /) -> Any: ...
        def __setitem__(self, index: Any, value: Any, /) -> None: ...
        def __len__(self) -> int: ...
        def __set__(self, owner: Any, value: Any) -> None: ...


class ReadOnly(Array[T]):
    """A kernel's parameter that takes users' arrays, which need not be writable."""

    ctypes: Any


class Record:
    """Base of row types: the annotations of a subclass become its `dtype`."""

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        fields = [(name, _dtype(hint)) for name, hint in inspect.get_annotations(cls).items()]
        cls.dtype = np.dtype(fields, align=True)

    @classmethod
    def zeros(cls, size: int) -> Any:
        return _aligned_zeros(size, cls.dtype)


def _aligned_zeros(size: int, dtype: np.dtype) -> np.ndarray:
    """Return zeros that start on a cache line."""
    raw = np.zeros(size * dtype.itemsize + 64, np.uint8)
    return np.ndarray(size, dtype, raw, -raw.ctypes.data % 64)


class Struct(ctypes.Structure):
    """Base of the classes decorated with `struct`. Scalars start at zero, and an array must be set before use.

    Compiled code may set the scalars. It may point a field at another array or struct only if `_rebound_` names it.
    """

    __slots__ = ("address",)
    _numba_type_: ClassVar[StructType]
    _rebound_: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **fields: Any) -> None:
        self.address = ctypes.addressof(self)
        for name, value in fields.items():
            setattr(self, name, value)

    def grow(self, name: str) -> None:
        """Double an array field, keeping its content."""
        self.reserve(name, 2 * len(getattr(self, name)))

    def reserve(self, name: str, size: int) -> None:
        """Make an array field at least so long, keeping its content."""
        old = getattr(self, name)
        if len(old) < size:
            new = _aligned_zeros(size, old.dtype)
            new[: len(old)] = old
            setattr(self, name, new)


class FrozenStruct(Struct):
    """A struct whose scalars compiled code only reads too, so that it can keep them in registers."""

    __slots__ = ()


def struct(cls: type[S]) -> type[S]:
    """Lay out the annotated fields of a `Struct` subclass in words of eight bytes. `Any` stays in Python.

    The class is made anew with `__slots__`, so that setting a field which it lacks is an error.
    """
    words: list[tuple[str, Any]] = []
    members = {}
    slots = []
    namespace = {name: value for name, value in vars(cls).items() if name not in ("__dict__", "__weakref__")}
    for name, hint in inspect.get_annotations(cls).items():
        if hint is Any:
            slots.append(name)
        elif hint in (int, float):
            members[name] = Member(len(words), _member_type(hint), is_constant=issubclass(cls, FrozenStruct))
            words.append((name, ctypes.c_int64 if hint is int else ctypes.c_double))
        else:
            members[name] = Member(len(words), _member_type(hint), is_constant=name not in cls._rebound_)
            words += [(f"_{name}_address", ctypes.c_uint64), (f"_{name}_size", ctypes.c_int64)]
            slots += [f"_{name}", f"_{name}_memory"]
            namespace[name] = _reference(name, hint)
    namespace["__slots__"] = slots
    namespace["_fields_"] = words
    namespace["_numba_type_"] = StructType(f"{cls.__module__}.{cls.__name__}", members)
    return new_class(cls.__name__, cls.__bases__, exec_body=lambda body: body.update(namespace))


def argument_type(hint: Any) -> Any:
    """Return the Numba type of a kernel's parameter. Arrays there are ordinary Numba arrays."""
    if get_origin(hint) in (Array, ReadOnly):
        return types.Array(from_dtype(_dtype(get_args(hint)[0])), 1, "C", readonly=get_origin(hint) is ReadOnly)
    return _member_type(hint)


def _is_struct(hint: Any) -> bool:
    return inspect.isclass(hint) and issubclass(hint, Struct)


def _dtype(hint: Any) -> np.dtype:
    return np.dtype(get_args(hint)[1]) if get_origin(hint) is Annotated else hint.dtype


def _member_type(hint: Any) -> Any:
    if get_origin(hint) is Array:
        (item,) = get_args(hint)
        return SpanType(item._numba_type_ if _is_struct(item) else from_dtype(_dtype(item)))
    if _is_struct(hint):
        return hint._numba_type_
    return {int: types.int64, float: types.float64, bool: types.boolean}[hint]


def _reference(name: str, hint: Any) -> property:
    """Make a field that points at an array, a struct or a list of structs, and keeps it alive."""
    item = None if _is_struct(hint) else get_args(hint)[0]
    dtype = None if item is None or _is_struct(item) else _dtype(item)
    own, address, size, kept = (f"_{name}{suffix}" for suffix in ("", "_address", "_size", "_memory"))

    def assign(owner: Struct, value: Any) -> None:
        if item is None:
            setattr(owner, address, value.address)
        else:
            memory = value
            if dtype is None:
                memory = np.array([each.address for each in value], np.uint64)
                setattr(owner, kept, memory)
            elif (value.dtype is not dtype and value.dtype != dtype) or not value.flags.c_contiguous:
                raise TypeError(f"{name} must be a contiguous array of {dtype}")
            setattr(owner, address, memory.ctypes.data)
            setattr(owner, size, memory.size)
        setattr(owner, own, value)

    return property(operator.attrgetter(own), assign)


@typeof_impl.register(Struct)
def _type_of_struct(value: Struct, context: Any) -> StructType:
    return value._numba_type_
