"""A tuning set, scanned once and then searched under many settings."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from ctcfusion.metrics import ErrorCounts
from ctcfusion.runtime.emissions import as_matrix
from ctcfusion.runtime.jobs import Request
from ctcfusion.runtime.pools import lazy_chunks, map_lazily, shrinking_chunks
from ctcfusion.search.inputs import Settings


@dataclass
class Utterance:
    reference: str
    scans: dict[tuple, tuple[bytes, bytes]]  # only the likely labels, for each floor in use
    baselines: list[ErrorCounts] = field(default_factory=list)
    seen: dict[str, ErrorCounts] = field(default_factory=dict)

    def errors(self, text: str, normaliser: Callable[[str], str]) -> ErrorCounts:
        if text not in self.seen:
            self.seen[text] = ErrorCounts.of_pair(normaliser(text), self.reference)
        return self.seen[text]


def _floors(settings: Settings) -> tuple[float, float]:
    return settings.scan_floor, settings.scan_floor_off_blank


class Corpus:
    """`floors` has a request for each token floor that will be needed. `plain` is the search without a model."""

    def __init__(
        self,
        matrices: Iterable[Any],
        references: Sequence[str],
        floors: list[Request],
        plain: Request,
        normaliser: Callable[[str], str],
        pool: Any,
        progress: tqdm,
    ) -> None:
        self._normaliser, self._pool, self._progress = normaliser, pool, progress
        # Scanning is quicker than sending a matrix to another process, so it is done in this one.
        threads = pool if isinstance(pool, int) else None
        prepared = map_lazily(functools.partial(_prepare, floors, plain), lazy_chunks(matrices), threads)
        self.utterances, count = [], 0
        for count, (scans, *texts) in enumerate(prepared, 1):
            if count <= len(references):
                utterance = Utterance(normaliser(references[count - 1]), scans)
                utterance.baselines = [utterance.errors(text, normaliser) for text in texts]
                self.utterances.append(utterance)
        if count != len(references):
            raise ValueError(f"There are {count} logits matrices but {len(references)} references")

    def baseline_errors(self) -> np.ndarray:
        """Of shape (2, utterances, fields of `ErrorCounts`): greedy, then without a language model."""
        return np.array([utterance.baselines for utterance in self.utterances], np.int32).swapaxes(0, 1)

    def errors(self, requests: list[Request]) -> np.ndarray:
        """Of shape (requests, utterances, fields of `ErrorCounts`)."""
        self._progress.total += len(requests) * len(self.utterances)
        job, rows = functools.partial(_search, requests, self._normaliser), []
        for row in map_lazily(
            job, shrinking_chunks(self.utterances, smallest=2), self._pool, ahead=len(self.utterances)
        ):
            rows.append(row)
            self._progress.update(len(requests))
        return np.stack(rows, axis=1)


def _prepare(
    floors: list[Request], plain: Request, batch: Sequence[Any], stop: threading.Event | None
) -> Iterator[tuple[dict, str, str]]:
    """The scans of each utterance, its greedy text, and its text without a language model."""
    engine, distinct = floors[0].engine, {_floors(request.settings): request.settings for request in floors}
    greedy_engine, greedy_settings = engine.greedy
    greedy = greedy_engine.best_texts(batch, greedy_settings, stop)
    session = engine.take_session(stop)
    for logits, *texts in zip(batch, greedy, plain.texts(batch, stop), strict=True):
        matrix = as_matrix(logits, engine.columns)
        yield {key: session.scan(settings, matrix) for key, settings in distinct.items()}, texts[0], texts[1]
    engine.give_back(session)


def _search(
    requests: list[Request], normaliser: Callable[[str], str], batch: Sequence[Utterance], stop: threading.Event | None
) -> Iterator[np.ndarray]:
    """All points for one utterance at a time, while its frames, words and model scores are in the cache."""
    places: dict[tuple, list[int]] = {}
    for place, request in enumerate(requests):
        places.setdefault(_floors(request.settings), []).append(place)
    session = requests[0].engine.take_session(stop)
    for utterance in batch:
        errors = np.empty((len(requests), len(ErrorCounts._fields)), np.int32)
        for floors, own in places.items():
            texts = session.replay(utterance.scans[floors], [requests[place].settings for place in own])
            distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
            counts = np.array([utterance.errors(text, normaliser) for text in distinct])
            errors[own] = counts[[distinct[text] for text in texts]]
        yield errors
    requests[0].engine.give_back(session)
