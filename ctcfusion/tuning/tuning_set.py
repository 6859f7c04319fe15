"""A tuning set, read once and then searched under many settings."""

import functools
import mmap
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from ctcfusion.runtime.engine import Job
from ctcfusion.runtime.logits import Logits, LogitsError, as_ready, as_rows
from ctcfusion.support.pools import Pool, map_all, map_lazily, shrinking_chunks
from ctcfusion.text.alphabet import Columns
from ctcfusion.tuning.outcomes import OUTCOME, Judge


@dataclass
class Utterance:
    matrix: np.ndarray
    reference: str
    greedy_text: str
    plain_text: str  # without the language model
    outcomes: dict[str, tuple] = field(default_factory=dict)  # most points give one of a few texts


class TuningSet:
    """The utterances and references to tune on. `plain` is the search without the language model."""

    def __init__(
        self, matrices: Iterable[Logits], references: Sequence[str], plain: Job, judge: Judge, pool: Pool
    ) -> None:
        self.judge = judge
        self._pool = pool
        kept = keep_matrices(matrices, plain.engine.columns)
        if len(kept) != len(references):
            raise ValueError(f"There are {len(kept)} logits matrices but {len(references)} references")
        # These searches are quicker than sending a matrix to another process, so they are done in this one.
        baselines = map_all(functools.partial(_baseline_texts, plain), kept, pool if isinstance(pool, int) else None)
        self.utterances = [
            Utterance(matrix, reference, greedy_text, plain_text)
            for matrix, reference, (greedy_text, plain_text) in zip(kept, references, baselines, strict=True)
        ]

    def judged(self, utterance: Utterance, texts: Sequence[str]) -> np.ndarray:
        distinct = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        for text in distinct.keys() - utterance.outcomes.keys():
            utterance.outcomes[text] = self.judge.outcome(text, utterance.reference)
        return np.array([utterance.outcomes[text] for text in distinct], OUTCOME)[[distinct[text] for text in texts]]

    def baselines(self) -> np.ndarray:
        """Return outcomes of shape (2, utterances): greedy, then without the language model."""
        return np.stack([self.judged(each, [each.greedy_text, each.plain_text]) for each in self.utterances], axis=1)

    def outcomes(self, jobs: list[Job], progress: tqdm) -> np.ndarray:
        """Return outcomes of shape (jobs, utterances)."""
        progress.total += len(jobs) * len(self.utterances)
        columns = []
        found = self.map(functools.partial(_search, jobs), [utterance.matrix for utterance in self.utterances])
        for utterance, texts in zip(self.utterances, found, strict=True):
            columns.append(self.judged(utterance, texts))
            progress.update(len(jobs))
        return np.stack(columns, axis=1)

    def map(self, task: Callable[..., Iterable[Any]], items: Sequence[Any]) -> Iterator[Any]:
        return map_lazily(task, shrinking_chunks(items, smallest=2), self._pool, ahead=len(items))


def _baseline_texts(plain: Job, batch: Sequence[np.ndarray], stop: threading.Event | None) -> Iterator[tuple[str, str]]:
    """Return the greedy text of each utterance, and its text without the language model."""
    greedy = plain.engine.plain.best_texts(batch, plain.engine.greedy_config, stop)
    return zip(greedy, plain.texts(batch, stop), strict=True)


def _search(jobs: list[Job], batch: Sequence[np.ndarray], stop: threading.Event | None) -> Iterator[list[str]]:
    """Search all points for one utterance at a time, while its rows, words and model scores are in the cache."""
    engine = jobs[0].engine
    configs = [job.config for job in jobs]
    fewest_left_out = max(config.fewest_left_out for config in configs)
    workspace = engine.take_workspace(stop)
    for matrix in batch:
        yield workspace.best_texts([as_ready(as_rows(matrix, engine.columns, fewest_left_out))], configs)
    engine.give_back(workspace)


_ALIGNMENT = 64  # bytes


def keep_matrices(source: Iterable[Any], columns: Columns) -> list[np.ndarray]:
    """Keep the matrices for many passes. Those of a list or an array stay where they are.

    Those of a generator or a file may not fit in memory, so they go into a temporary file that is mapped.
    """
    if isinstance(source, list | tuple) or hasattr(source, "shape"):
        return list(_checked(source, columns))
    places = []
    with tempfile.TemporaryFile() as file:
        for matrix in _checked(source, columns):
            places.append((matrix.shape, matrix.dtype, file.tell()))
            file.write(matrix.tobytes() + bytes(_ALIGNMENT - matrix.nbytes % _ALIGNMENT))
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if places else b""
    return [np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in places]


def _checked(source: Iterable[Any], columns: Columns) -> Iterator[np.ndarray]:
    for index, logits in enumerate(source):
        try:
            yield as_rows(logits, columns)
        except LogitsError as error:
            error.utterance = index
            raise
