"""Running a task over many items: on threads, a multiprocessing pool or an executor."""

import functools
import math
import os
import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

from ctcfusion import checks
from ctcfusion.runtime.emissions import LogitsError

T = TypeVar("T")


class SupportsMap(Protocol):
    """A `multiprocessing` pool, a Dask client, or anything else that maps a function over a list."""

    def map(self, function: Callable[..., Any], items: Iterable[Any], /) -> Iterable[Any]: ...


Pool: TypeAlias = int | Executor | SupportsMap | None
"""Where work runs: None for threads on all cores, a number of threads, or a pool or executor of the caller's."""

Task = Callable[[Sequence[Any], threading.Event | None], Iterable[T]]
"""From some items, and an event that tells it to give up, to their results. Processes need it picklable."""

# A chunk must be long enough to hide the cost of handing it over, and short enough to even out the workers' loads.
_CHUNKS_PER_WORKER = 4
_SMALLEST_CHUNK = 16
_LARGEST_CHUNK = 256

# What a chunk of a lazy source may hold: about a megabyte
_LAZY_CHUNK_ITEMS = 32
_LAZY_CHUNK_VALUES = 1 << 18

_LARGE_PARCEL = 1 << 16  # bytes, which is what a pipe holds


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_chunk(task: Task[T], first: int, items: Sequence[Any], stop: threading.Event | None = None) -> list[T]:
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


def map_all(task: Task[T], items: Sequence[Any], pool: Pool = None) -> list[T]:
    if pool == 1 or (pool is None and (cores() == 1 or len(items) < 2 or _is_small(items))):
        return _run_chunk(task, 0, items)
    if pool is not None:
        return list(map_lazily(task, shrinking_chunks(items), pool, ahead=len(items)))
    chunks = list(_numbered(shrinking_chunks(items)))
    with ExitStack() as stack:
        submit = _open(cores() - 1, stack)[0]
        futures = [submit(task, *chunk) for chunk in chunks]
        # This thread is awake and its caches are warm, so it takes every chunk that no other has begun.
        own = [future.cancel() and _run_chunk(task, *chunk) for future, chunk in zip(futures, chunks, strict=True)]
        return [result for future, done in zip(futures, own, strict=True) for result in done or future.result()]


def _numbered(chunks: Iterable[Sequence[Any]]) -> Iterator[tuple[int, Sequence[Any]]]:
    """Each chunk with the index of its first item."""
    first = 0
    for chunk in chunks:
        yield first, chunk
        first += len(chunk)


def _values(item: Any) -> int:
    return math.prod(getattr(item, "shape", ()))


def _is_small(items: Sequence[Any]) -> bool:
    """Whether decoding takes less time than starting threads."""
    return len(items) < _LAZY_CHUNK_ITEMS and sum(map(_values, items)) < _LAZY_CHUNK_VALUES // 2


def shrinking_chunks(items: Sequence[Any], smallest: int = _SMALLEST_CHUNK) -> Iterator[Sequence[Any]]:
    """They shrink towards the end, so that no core is left alone with a long one."""
    parts = _CHUNKS_PER_WORKER * cores()
    start = 0
    while start < len(items):
        size = min((len(items) - start) // parts + smallest, len(items) // parts + 1, _LARGEST_CHUNK)
        yield items[start : start + size]
        start += size


def lazy_chunks(items: Iterable[Any], first_size: int = 1) -> Iterator[Sequence[Any]]:
    """Chunks of bounded memory. The first are small, so that the first results come soon.

    If the source fails, the items that it gave come before its error.
    """
    chunk: list[Any] = []
    values, size = 0, first_size
    try:
        for item in items:
            chunk.append(item)
            values += _values(item)
            if len(chunk) >= size or values >= _LAZY_CHUNK_VALUES:
                yield chunk
                chunk, values = [], 0
                size = min(size + 1, _LAZY_CHUNK_ITEMS)
    except Exception:
        yield from filter(None, [chunk])
        raise
    yield from filter(None, [chunk])


def map_lazily(task: Task[T], chunks: Iterable[Sequence[Any]], pool: Pool = None, ahead: int = 0) -> Iterator[T]:
    """Results in order, with at least `ahead` chunks under way. If `chunks` fails, its error comes last."""
    with ExitStack() as stack:
        submit, workers = _open(pool, stack)
        pending: deque[Any] = deque()
        stack.callback(lambda: [future.cancel() for future in pending if isinstance(future, Future)])
        numbered, failure = _numbered(chunks), None
        while True:
            try:
                pending.append(submit(task, *next(numbered)))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(pending) > max(ahead, 2 * workers):
                yield from _result(pending.popleft())
        while pending:
            yield from _result(pending.popleft())
        if failure:
            raise failure


class _Parcel:
    """A task that is unpickled by the call itself. A pool hangs if that fails sooner, as when a model is gone."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def __call__(self, *args: Any) -> Any:
        return self._task(*args)

    def __reduce__(self) -> tuple:
        return functools.partial, (_unpack, pickle.dumps(self._task))


def _unpack(parcel: bytes, *args: Any) -> Any:
    return pickle.loads(parcel)(*args)


def _local_parcel(task: Task, stack: ExitStack) -> Task:
    """For processes on this machine. A large task, as with a lexicon, goes through a file that each reads once."""
    parcel = pickle.dumps(task)
    if len(parcel) < _LARGE_PARCEL:
        return functools.partial(_unpack, parcel)
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)), "task")
    path.write_bytes(parcel)
    return functools.partial(_unpack_file, path)


def _unpack_file(path: Path, *args: Any) -> Any:
    return _read_task(path)(*args)


@functools.lru_cache(maxsize=1)
def _read_task(path: Path) -> Task:
    return pickle.loads(path.read_bytes())


class _Mapper:
    """Submits to a pool that has only `map`. Chunks wait until a result is asked for, and then go in one call."""

    def __init__(self, pool: SupportsMap) -> None:
        self._pool = pool
        self._waiting: list[tuple] = []
        self._results: deque[list] = deque()

    def submit(self, task: Task, first: int, chunk: Sequence[Any]) -> "_Mapper":
        self._waiting.append((_Parcel(task), first, chunk))
        return self

    def result(self) -> list:
        """That of the oldest chunk."""
        if not self._results:
            self._results.extend(self._pool.map(_run_arguments, self._waiting))
            self._waiting = []
        return self._results.popleft()


def _run_arguments(arguments: tuple) -> list:
    return _run_chunk(*arguments)


def _open(pool: Any, stack: ExitStack) -> tuple[Callable[..., Any], int]:
    """A function that submits (task, first, chunk), and how many workers there may be."""
    unknown_size = _CHUNKS_PER_WORKER * cores()
    packed = functools.cache(functools.partial(_local_parcel, stack=stack))
    if isinstance(pool, ProcessPoolExecutor):
        return lambda task, *chunk: pool.submit(_run_chunk, packed(task), *chunk), unknown_size
    if type(pool).__module__ == "multiprocessing.pool" and type(pool).__name__ == "Pool":
        return lambda task, *chunk: pool.apply_async(_run_chunk, (packed(task), *chunk)), unknown_size
    if hasattr(pool, "submit"):
        submit = pool.get_executor(pure=False).submit if hasattr(pool, "get_executor") else pool.submit
        return functools.partial(submit, _run_chunk), unknown_size
    if hasattr(pool, "apply_async"):
        return lambda task, *chunk: pool.apply_async(_run_chunk, (_Parcel(task), *chunk)), unknown_size
    if hasattr(pool, "map"):
        return _Mapper(pool).submit, unknown_size
    if pool is not None and not hasattr(pool, "__index__"):
        raise TypeError(f"pool must be None, a multiprocessing pool or an executor, not {type(pool).__name__}")
    count = cores() if pool is None else checks.count("workers", pool)
    threads, stop = ThreadPoolExecutor(count), threading.Event()
    stack.callback(threads.shutdown, cancel_futures=True)
    stack.callback(stop.set)  # on Ctrl-C or an error, before the threads are waited for
    return lambda task, first, chunk: threads.submit(_run_chunk, task, first, chunk, stop), count


def _result(future: Any) -> Any:
    return future.result() if hasattr(future, "result") else future.get()
