"""Threads, process pools and executors behind one interface."""

import functools
import os
import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from ctcfusion.runtime.emissions import LogitsError
from ctcfusion.support import checks

T = TypeVar("T")


class SupportsMap(Protocol):
    """A `multiprocessing` pool, a Dask client, or anything else that maps a function over a list."""

    def map(self, function: Callable[..., Any], items: Iterable[Any], /) -> Iterable[Any]: ...


Pool: TypeAlias = int | Executor | SupportsMap | None
"""Where work runs: None for threads on all cores, a number of threads, or a pool or executor of the caller's."""
Task = Callable[[Sequence[Any], threading.Event | None], Iterable[T]]
"""From some items, and an event that tells it to give up, to their results. Processes need it picklable."""

_CHUNKS_PER_WORKER = 4  # so that one slow chunk leaves the others something to take
_LARGE_TASK = 1 << 16  # bytes, which is what a pipe holds


class Workers(NamedTuple):
    submit: Callable[[int, Sequence[Any]], Any]
    """From the index of a chunk's first item, and the chunk, to something that `results_of` takes."""
    size: int


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usual_chunk_count() -> int:
    """So many chunks keep all cores busy."""
    return _CHUNKS_PER_WORKER * cores()


def run_chunk(task: Task[T], first: int, items: Sequence[Any], stop: threading.Event | None = None) -> list[T]:
    results: list[T] = []
    try:
        for result in task(items, stop):
            results.append(result)
            if stop and stop.is_set():
                break
    except LogitsError as error:
        error.utterance = first + len(results)
        raise
    except Exception as error:  # such as that of a user's language model, whose message stays as it is
        error.add_note(f"in utterance {first + len(results)}")
        raise
    return results


def open_workers(task: Task, pool: Any, stack: ExitStack) -> Workers:
    """Threads and files that this needs last as long as the stack."""
    if pool is None or hasattr(pool, "__index__"):
        return _open_threads(task, cores() if pool is None else checks.count("workers", pool), stack)

    is_multiprocessing = type(pool).__module__ == "multiprocessing.pool"
    if isinstance(pool, ProcessPoolExecutor) or (is_multiprocessing and type(pool).__name__ == "Pool"):
        task = _shared_through_file(task, stack)
    run = functools.partial(run_chunk, task)

    count = usual_chunk_count()  # a pool does not say how large it is
    if hasattr(pool, "submit"):
        executor = pool.get_executor(pure=False) if hasattr(pool, "get_executor") else pool  # a Dask client
        return Workers(functools.partial(executor.submit, run), count)
    if hasattr(pool, "apply_async"):
        return Workers(lambda first, chunk: pool.apply_async(_UnpickledLate(run), (first, chunk)), count)
    if hasattr(pool, "map"):
        return Workers(_Mapper(pool, _UnpickledLate(run)).submit, count)
    raise TypeError(f"pool must be None, a multiprocessing pool or an executor, not {type(pool).__name__}")


def results_of(submitted: Any) -> list:
    return submitted.result() if hasattr(submitted, "result") else submitted.get()


def _open_threads(task: Task, count: int, stack: ExitStack) -> Workers:
    threads = ThreadPoolExecutor(count)
    stop = threading.Event()
    stack.callback(threads.shutdown, cancel_futures=True)
    stack.callback(stop.set)  # on Ctrl-C or an error, before the threads are waited for
    return Workers(lambda first, chunk: threads.submit(run_chunk, task, first, chunk, stop), count)


class _UnpickledLate:
    """A function that is unpickled by the call itself. A pool hangs if that fails sooner, as when a model is gone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)

    def __reduce__(self) -> tuple:
        return functools.partial, (_call_pickled, pickle.dumps(self._function))


def _call_pickled(pickled: bytes, *args: Any) -> Any:
    return pickle.loads(pickled)(*args)


def _shared_through_file(task: Task, stack: ExitStack) -> Task:
    """For processes on this machine, a task is pickled once. Each reads a large one, as with a lexicon, only once."""
    pickled = pickle.dumps(task)
    if len(pickled) < _LARGE_TASK:
        return functools.partial(_call_pickled, pickled)
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    path = Path(folder, "task")
    path.write_bytes(pickled)
    return functools.partial(_call_file, path)


def _call_file(path: Path, *args: Any) -> Any:
    return _read_task(path)(*args)


@functools.lru_cache(maxsize=1)
def _read_task(path: Path) -> Task:
    return pickle.loads(path.read_bytes())


class _Mapper:
    """Submits to a pool that has only `map`. Chunks wait until a result is asked for, and then go in one call."""

    def __init__(self, pool: SupportsMap, run: Callable[..., list]) -> None:
        self._pool = pool
        self._run = functools.partial(_call_with, run)
        self._waiting: list[tuple] = []
        self._results: deque[list] = deque()

    def submit(self, first: int, chunk: Sequence[Any]) -> "_Mapper":
        self._waiting.append((first, chunk))
        return self

    def result(self) -> list:
        """That of the oldest chunk."""
        if not self._results:
            self._results.extend(self._pool.map(self._run, self._waiting))
            self._waiting = []
        return self._results.popleft()


def _call_with(function: Callable[..., list], arguments: tuple) -> list:
    return function(*arguments)
