"""A tuning set, scanned once and then searched under many settings."""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from ctcfusion.emissions import as_matrix
from ctcfusion.jobs import Request
from ctcfusion.parallel import even_chunks, lazy_chunks, map_lazily
from ctcfusion.scoring import ErrorCounts
from ctcfusion.search.tables import Settings


@dataclass
class Utterance:
    reference: str
    scans: dict[tuple, tuple[np.ndarray, np.ndarray]]  # only the likely labels, for each floor in use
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
        job = functools.partial(_prepare, floors, plain)
        self.utterances, count = [], 0
        # Scanning is quicker than sending a matrix to another process, so it is done here.
        for count, (scans, texts) in enumerate(
            map_lazily(job, lazy_chunks(matrices), pool if pool is None or isinstance(pool, int) else None), 1
        ):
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
        for row in map_lazily(job, even_chunks(self.utterances), self._pool, ahead=len(self.utterances)):
            rows.append(row)
            self._progress.update(len(requests))
        return np.stack(rows, axis=1)


def _prepare(
    floors: list[Request], plain: Request, logits: Any, stop: threading.Event | None
) -> tuple[dict, list[str]]:
    engine, scans = floors[0].engine, {}
    matrix, session = as_matrix(logits, engine.columns), engine.take_session(stop)
    for request in floors:
        if _floors(request.settings) not in scans:
            scans[_floors(request.settings)] = session.scan(request.settings, matrix)
    engine.give_back(session)
    greedy_engine, greedy_settings = engine.greedy
    return scans, [greedy_engine.best_text(matrix, greedy_settings, stop), plain.text(matrix, stop)]


def _search(
    requests: list[Request],
    normaliser: Callable[[str], str],
    utterance: Utterance,
    stop: threading.Event | None,
) -> np.ndarray:
    """All points for one utterance, while its frames, words and model scores are in the cache."""
    engine, all_settings = requests[0].engine, [request.settings for request in requests]
    session, errors = engine.take_session(stop), np.empty((len(requests), len(ErrorCounts._fields)), np.int32)
    for floors, scanned in utterance.scans.items():
        places = [
            at for at, settings in enumerate(all_settings) if len(utterance.scans) == 1 or _floors(settings) == floors
        ]
        if places:
            texts = session.replay(scanned, [all_settings[at] for at in places])
            distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
            counts = np.array([utterance.errors(text, normaliser) for text in distinct])
            errors[places] = counts[[distinct[text] for text in texts]]
    engine.give_back(session)
    return errors
