"""Decorators that compile. Compiled code never allocates: when an array is full it returns to Python."""

import contextlib
import functools
import gc
import inspect
import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from ctcfusion.jit import cache
from ctcfusion.jit.structs import argument_type
from ctcfusion.support.locks import LOADING

logger = logging.getLogger("ctcfusion")

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime (_nrt) there are no reference counts. The "numpy" model does not test for division by zero.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NEW_HELPERS: list[tuple[Callable[..., Any], bool]] = []  # each with whether it is inlined
_LOADERS: dict[Callable[..., Any], Callable[[], Callable[..., Any]]] = {}
_DISPATCHERS: list[Any] = []  # they own the machine code


def compiled(function: F) -> F:
    """Mark a function that compiled code calls. Python may call it too, if it uses no machine operations."""
    _NEW_HELPERS.append((function, False))
    return function


def inline(function: F) -> F:
    """Mark a function as `compiled` does, and merge it into its callers, so that a name costs nothing."""
    _NEW_HELPERS.append((function, True))
    return function


def _register_helpers() -> None:
    """Tell Numba of the marked functions.

    That takes longer than importing them, so it waits until there is something to compile.
    """
    from ctcfusion.jit.helpers import CallCompiler, InlineCompiler

    while _NEW_HELPERS:
        function, is_inlined = _NEW_HELPERS.pop()
        compiler = InlineCompiler if is_inlined else CallCompiler
        register_jitable(pipeline_class=compiler, forceinline=True, **_OPTIONS)(function)


def kernel(function: Callable[..., R]) -> Callable[..., R]:
    """Mark a function that Python calls. It runs without the GIL and is compiled once, for its annotations.

    Arguments are not checked against the annotations except under NUMBA_BOUNDSCHECK.
    """
    entry = None

    def load() -> Callable[..., Any]:
        nonlocal entry
        if entry is None:
            with LOADING, global_compiler_lock:
                entry = entry or _load(function)
        return entry

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return (entry or load())(*args)

    _LOADERS[call] = load
    return call


def entry_point(function: Callable[..., R]) -> Callable[..., R]:
    """Compile a kernel now and return its machine code. Calling that saves a tenth of a microsecond."""
    return _LOADERS[function]()


def preload(*kernels: Callable[..., Any]) -> None:
    """Compile these kernels now, or all that have been imported."""
    for each in kernels or _LOADERS:
        _LOADERS[each]()


def _load(function: Callable[..., Any]) -> Callable[..., Any]:
    if numba.config.DISABLE_JIT:
        raise RuntimeError(
            "ctcfusion cannot run with NUMBA_DISABLE_JIT set: its search uses machine operations that exist "
            "only in compiled form. Unset that variable."
        )
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(argument_type(parameter.annotation) for parameter in parameters)
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    name = f"{function.__module__}.{function.__name__}"
    result = cache.load(name, dispatcher.targetctx)
    if result is None:
        _announce()
        logger.debug("Compiling %s", name)
        with _without_garbage_collection():
            _register_helpers()
            dispatcher.compile(signature)
        result = dispatcher.overloads[signature]
        cache.save(name, result)
    else:
        dispatcher.add_overload(result)
    dispatcher.disable_compile()
    _DISPATCHERS.append(dispatcher)
    # The dispatcher spends microseconds on working out argument types that we already know.
    return dispatcher if numba.config.BOUNDSCHECK else result.entry_point


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector.

    Compiling makes millions of objects that live to its end, and looking through them would add a fifteenth to its
    time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _announce() -> None:
    logger.warning("ctcfusion is compiling. This takes some seconds, once: later runs reuse the result.")
