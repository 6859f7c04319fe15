"""Running a task over many items, in order: on threads, a multiprocessing pool or an executor."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, TypeVar

from ctcfusion.runtime.chunks import is_too_little_to_share, numbered, shrinking_chunks
from ctcfusion.runtime.workers import Pool, Task, cores, open_workers, results_of, run_chunk

T = TypeVar("T")


def map_all(task: Task[T], items: Sequence[Any], pool: Pool = None) -> list[T]:
    if pool == 1 or (pool is None and (is_too_little_to_share(items) or cores() == 1)):
        return run_chunk(task, 0, items)
    if pool is None:
        return _map_on_all_cores(task, items)
    return list(map_lazily(task, shrinking_chunks(items), pool, ahead=len(items)))


def _map_on_all_cores(task: Task[T], items: Sequence[Any]) -> list[T]:
    """This thread is awake and its caches are warm, so it takes every chunk that no other has begun."""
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
    """With at least `ahead` chunks under way. If `chunks` fails, its error comes last."""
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
