"""Decorators that compile. Compiled code never allocates: when an array is full it returns to Python."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.compiler_lock import global_compiler_lock

from ctcfusion.jit.cache import open_cache
from ctcfusion.jit.structs import argument_type

logger = logging.getLogger("ctcfusion")

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime (_nrt) there are no reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LOADERS: dict[Callable[..., Any], Callable[[], object]] = {}


def compiled(function: F) -> F:
    """A function that only compiled code calls."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inline(function: F) -> F:
    """Like `compiled`, and merged into its callers, so that a name costs nothing."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def kernel(function: Callable[..., R]) -> Callable[..., R]:
    """A function that Python calls. It runs without the GIL and is compiled once, for its annotations.

    Arguments are not checked against the annotations except under NUMBA_BOUNDSCHECK.
    """
    entry = None

    def load() -> Callable[..., Any]:
        nonlocal entry
        with global_compiler_lock:
            entry = entry or _load(function)
        return entry

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return (entry or load())(*args)

    _LOADERS[call] = load
    return call


def preload(*kernels: Callable[..., Any]) -> None:
    """Compile these kernels now, or all that have been imported."""
    for each in kernels or _LOADERS:
        _LOADERS[each]()


def _load(function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(argument_type(parameter.annotation) for parameter in parameters)
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    cache = open_cache(function)
    result = cache.load_overload(signature, dispatcher.targetctx)
    if result is None:
        _announce()
        logger.debug("Compiling %s", function.__name__)
        dispatcher.compile(signature)
        result = dispatcher.overloads[signature]
        cache.save_overload(signature, result)
    else:
        dispatcher.add_overload(result)
    dispatcher.disable_compile()
    function.dispatcher = dispatcher  # type: ignore[attr-defined]  # it owns the machine code
    # The dispatcher spends microseconds on working out argument types that we already know.
    return dispatcher if numba.config.BOUNDSCHECK else result.entry_point


@functools.cache
def _announce() -> None:
    logger.warning("ctcfusion is compiling. This takes some seconds, once: later runs reuse the result.")
