"""Running a task over many items, in order: on threads, a multiprocessing pool, an executor or a Dask client.

Batches, tuning and training all come through `map_all` or `map_lazily`. The items are divided into chunks, and each
kind of pool is opened as `Workers`, which take those chunks.
"""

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
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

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
    """Return a number of chunks that keeps all cores busy."""
    return _CHUNKS_PER_WORKER * cores()


def run_chunk(task: Task[T], first: int, items: Sequence[Any], stop: threading.Event | None = None) -> list[T]:
    results: list[T] = []
    try:
        for result in task(items, stop):
            results.append(result)
            if stop and stop.is_set():
                break
    except Exception as error:
        if hasattr(error, "utterance"):  # An error about logits names its utterance in its message.
            error.utterance = first + len(results)
        else:
            error.add_note(f"in utterance {first + len(results)}")
        raise
    return results


def open_workers(task: Task, pool: Any, stack: ExitStack) -> Workers:
    """Open a pool of any kind. The threads and files that it needs last as long as the stack."""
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
    """Pickle a task once for all processes on this machine. Each reads a large one, as with a lexicon, only once."""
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
        """Return the result of the oldest chunk."""
        if not self._results:
            self._results.extend(self._pool.map(self._run, self._waiting))
            self._waiting = []
        return self._results.popleft()


def _call_with(function: Callable[..., list], arguments: tuple) -> list:
    return function(*arguments)


# --- Dividing items into the chunks that workers are handed.
#
# A chunk must be long enough to hide the cost of handing it over, and short enough to even out the workers' loads.

_SMALLEST_CHUNK = 16  # utterances: about a millisecond of work
_LARGEST_CHUNK = 256  # so that Ctrl-C and errors are seen soon
# What a chunk of a lazy source may hold: about a megabyte
_LAZY_CHUNK_ITEMS = 32
_LAZY_CHUNK_VALUES = 1 << 18


def _values(item: Any) -> int:
    return math.prod(getattr(item, "shape", ()))


def is_too_little_to_share(items: Sequence[Any]) -> bool:
    """Say whether decoding takes less time than starting threads."""
    if len(items) < 2:
        return True
    return len(items) < _LAZY_CHUNK_ITEMS and sum(map(_values, items)) < _LAZY_CHUNK_VALUES // 2


def numbered(chunks: Iterable[Sequence[Any]]) -> Iterator[tuple[int, Sequence[Any]]]:
    """Yield each chunk with the index of its first item."""
    first = 0
    for chunk in chunks:
        yield first, chunk
        first += len(chunk)


def shrinking_chunks(items: Sequence[Any], smallest: int = _SMALLEST_CHUNK) -> Iterator[Sequence[Any]]:
    """Cut the items into chunks that shrink towards the end, so that no core is left alone with a long one."""
    parts = usual_chunk_count()
    start = 0
    while start < len(items):
        size = min((len(items) - start) // parts + smallest, len(items) // parts + 1, _LARGEST_CHUNK)
        yield items[start : start + size]
        start += size


def lazy_chunks(items: Iterable[Any], first_size: int = 1) -> Iterator[Sequence[Any]]:
    """Cut a source into chunks of bounded memory. The first are small, so that the first results come soon.

    If the source fails, the items that it gave come before its error.
    """
    chunk: list[Any] = []
    values = 0
    size = first_size
    try:
        for item in items:
            chunk.append(item)
            values += _values(item)
            if len(chunk) >= size or values >= _LAZY_CHUNK_VALUES:
                yield chunk
                chunk = []
                values = 0
                size = min(size + 1, _LAZY_CHUNK_ITEMS)
    except Exception:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


# --- The two ways in: for items that are all there, and for those that are read as they are needed.


def map_all(task: Task[T], items: Sequence[Any], pool: Pool = None) -> list[T]:
    if pool == 1 or (pool is None and (is_too_little_to_share(items) or cores() == 1)):
        return run_chunk(task, 0, items)
    if pool is None:
        return _map_on_all_cores(task, items)
    return list(map_lazily(task, shrinking_chunks(items), pool, ahead=len(items)))


def _map_on_all_cores(task: Task[T], items: Sequence[Any]) -> list[T]:
    """Map on threads and on this one.

    It is awake and its caches are warm, so it takes every chunk that no other has begun.
    """
    chunks = list(numbered(shrinking_chunks(items)))
    with ExitStack() as stack:
        workers = open_workers(task, cores() - 1, stack)
        futures = [workers.submit(*chunk) for chunk in chunks]
        done_here = {}
        for future, chunk in zip(futures, chunks, strict=True):
            if future.cancel():
                done_here[future] = run_chunk(task, *chunk)
        results: list[T] = []
        for future in futures:
            results += done_here[future] if future in done_here else future.result()
        return results


def map_lazily(task: Task[T], chunks: Iterable[Sequence[Any]], pool: Pool = None, ahead: int = 0) -> Iterator[T]:
    """Yield the results in order, with at least `ahead` chunks under way. If `chunks` fails, its error comes last."""
    with ExitStack() as stack:
        workers = open_workers(task, pool, stack)
        pending: deque[Any] = deque()
        stack.callback(_cancel, pending)
        coming = numbered(chunks)
        failure = None
        while True:
            try:
                pending.append(workers.submit(*next(coming)))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(pending) > max(ahead, 2 * workers.size):
                yield from results_of(pending.popleft())
        while pending:
            yield from results_of(pending.popleft())
        if failure:
            raise failure


def _cancel(pending: Iterable[Any]) -> None:
    for submitted in pending:
        if isinstance(submitted, Future):
            submitted.cancel()
