"""Locks that survive `fork`.

A child process has only the thread that forked. A lock that another thread held at that moment would stay
locked in the child for ever, so a fork waits until these locks are free.
"""

import contextlib
import functools
import logging  # noqa: F401  # its own fork handler must run after ours, which it does if it is registered first
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def fork_safe_lock() -> "threading.RLock":
    """Make a lock that survives a fork.

    It is registered for the life of the process, so it is only for a module's globals.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


LOADING = fork_safe_lock()
"""Held while code is imported on first use, compiled, or read from the cache."""


class cached_property(functools.cached_property[T]):
    """A cached property without the lock that Python 3.11 shares between all instances.

    At worst a value is computed twice.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        super().__init__(compute)
        self.lock = contextlib.nullcontext()
