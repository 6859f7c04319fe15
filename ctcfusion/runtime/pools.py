"""Running a job over many utterances: on threads, a multiprocessing pool or an executor."""

import functools
import itertools
import math
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from ctcfusion import checks

T = TypeVar("T")

Job = Callable[[Sequence[Any], threading.Event | None], Iterable[T]]
"""From some utterances, and an event that tells it to give up, to their results. Processes need it picklable."""

_CHUNKS_PER_WORKER, _SMALLEST_CHUNK, _LARGEST_CHUNK = 4, 16, 256
_LAZY_CHUNK_ITEMS, _LAZY_CHUNK_VALUES = 32, 1 << 18


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_chunk(job: Job[T], first: int, items: Sequence[Any], stop: threading.Event | None = None) -> list[T]:
    results: list[T] = []
    try:
        for result in job(items, stop):
            results.append(result)
            if stop and stop.is_set():
                break
    except Exception as error:
        _name_utterance(error, first + len(results))
        raise
    return results


def _name_utterance(error: Exception, index: int) -> None:
    """Our own errors get the name in their message. Those of a user's model stay as they are."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    module = traceback.tb_frame.f_globals.get("__name__", "") if traceback else ""
    if module.startswith("ctcfusion.") and len(error.args) == 1:
        error.args = (f"utterance {index}: {error.args[0]}",)
        vars(error)["utterance"] = index
    else:
        error.add_note(f"in utterance {index}")


def map_all(job: Job[T], items: Sequence[Any], pool: Any = None) -> list[T]:
    """`pool` is None for threads on all cores."""
    if pool == 1 or (pool is None and (cores() == 1 or len(items) < 2 or _is_small(items))):
        return _run_chunk(job, 0, items)
    if pool is not None:
        return list(map_lazily(job, shrinking_chunks(items), pool, ahead=len(items)))
    chunks = list(shrinking_chunks(items))
    numbered = list(zip(itertools.accumulate(map(len, chunks), initial=0), chunks, strict=False))
    with ExitStack() as stack:
        submit = _open(cores() - 1, stack)[0]
        tasks = [submit(job, *chunk) for chunk in numbered]
        # This thread is awake and its caches are warm, so it takes every chunk that no other has begun.
        own = [task.cancel() and _run_chunk(job, *chunk) for task, chunk in zip(tasks, numbered, strict=True)]
        return [result for task, done in zip(tasks, own, strict=True) for result in done or task.result()]


def _values(item: Any) -> int:
    return math.prod(getattr(item, "shape", ()))


def _is_small(items: Sequence[Any]) -> bool:
    """Whether decoding takes less time than starting threads."""
    return len(items) < _LAZY_CHUNK_ITEMS and sum(map(_values, items)) < _LAZY_CHUNK_VALUES // 2


def shrinking_chunks(items: Sequence[Any], smallest: int = _SMALLEST_CHUNK) -> Iterator[Sequence[Any]]:
    """They shrink towards the end, so that no core is left alone with a long one."""
    start, parts = 0, _CHUNKS_PER_WORKER * cores()
    while start < len(items):
        size = min((len(items) - start) // parts + smallest, len(items) // parts + 1, _LARGEST_CHUNK)
        yield items[start : start + size]
        start += size


def lazy_chunks(items: Iterable[Any]) -> Iterator[Sequence[Any]]:
    """Chunks of bounded memory. The first are small, so that the first results come soon."""
    chunk, values, size = [], 0, 1
    for item in items:
        chunk.append(item)
        values += _values(item)
        if len(chunk) >= size or values >= _LAZY_CHUNK_VALUES:
            yield chunk
            chunk, values, size = [], 0, min(size + 1, _LAZY_CHUNK_ITEMS)
    if chunk:
        yield chunk


def map_lazily(job: Job[T], chunks: Iterable[Sequence[Any]], workers: Any = None, ahead: int = 0) -> Iterator[T]:
    """Results in order. `workers` is a number of threads, None for all cores, or a pool or executor."""
    with ExitStack() as stack:
        submit, count = _open(workers, stack)
        pending: deque[Any] = deque()
        stack.callback(lambda: [task.cancel() for task in pending if isinstance(task, Future)])
        first = 0
        for chunk in chunks:
            pending.append(submit(job, first, chunk))
            first += len(chunk)
            if len(pending) > max(ahead, 2 * count):
                yield from _result(pending.popleft())
        while pending:
            yield from _result(pending.popleft())


class _Parcel:
    """A job that is unpickled by the task itself. A pool hangs if that fails sooner, as when a model is gone."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def __call__(self, *args: Any) -> Any:
        return self._job(*args)

    def __reduce__(self) -> tuple:
        return functools.partial, (_unpack, pickle.dumps(self._job))


def _unpack(parcel: bytes, *args: Any) -> Any:
    return pickle.loads(parcel)(*args)


def _open(workers: Any, stack: ExitStack) -> tuple[Callable[..., Any], int]:
    if isinstance(workers, ProcessPoolExecutor):
        return lambda job, *chunk: workers.submit(_run_chunk, _Parcel(job), *chunk), 4 * cores()
    if hasattr(workers, "submit"):
        submit = workers.get_executor(pure=False).submit if hasattr(workers, "get_executor") else workers.submit
        return functools.partial(submit, _run_chunk), 4 * cores()
    if hasattr(workers, "apply_async"):
        return lambda job, *chunk: workers.apply_async(_run_chunk, (_Parcel(job), *chunk)), 4 * cores()
    if workers is not None and not hasattr(workers, "__index__"):
        raise TypeError(f"pool must be None, a multiprocessing pool or an executor, not {type(workers).__name__}")
    count, stop = cores() if workers is None else checks.count("workers", workers), threading.Event()
    threads = ThreadPoolExecutor(count)
    stack.callback(threads.shutdown, cancel_futures=True)
    stack.callback(stop.set)  # on Ctrl-C or an error, before the threads are waited for
    return lambda job, first, chunk: threads.submit(_run_chunk, job, first, chunk, stop), count


def _result(task: Any) -> Any:
    return task.result() if hasattr(task, "result") else task.get()
