"""The Python side of a search's memo: its memory, and the states that its rows stand for."""

from collections.abc import Sequence

import numpy as np

from ctcfusion.lm.kenlm.lookup import Context
from ctcfusion.lm.kenlm.model import NgramState
from ctcfusion.runtime.python_models import PythonModels
from ctcfusion.search.beam.memo import Answer, Memo, Row
from ctcfusion.search.beam.state import Search, live_prefixes


class MemoStore:
    def __init__(self, search: Search, python_models: PythonModels | None, rows: int) -> None:
        self.python_models = python_models
        self._search = search
        self._emptied_at = -1  # in `Search.progress`
        self._allocate(rows)

    def _allocate(self, rows: int) -> None:
        tables = self._search.tables
        self._search.memo = Memo(
            rows=Row.zeros(rows),
            answers=Answer.zeros(rows * len(tables.models)),
            contexts=Context.zeros(rows * tables.history_offsets[-1]),
            slots=np.zeros(2 * rows, np.int32),
            count=1,
            answered=1,
        )

    def restart(self, python_start: tuple) -> None:
        """Forget all answers, since a model in Python may have changed since the last utterance."""
        assert self.python_models
        self._keep([0], grows=False)
        self.python_models.reset(python_start)

    def ask_python(self) -> None:
        assert self.python_models
        self.python_models.answer(self._search)

    def make_room(self) -> None:
        """Forget all but the states that prefixes are in. If that is not enough for one frame, grow."""
        search = self._search
        beams = live_prefixes(search)
        rows = sorted({0}.union(*(beam["lm_state"].tolist() for beam in beams)))
        for beam in beams:
            beam["lm_state"] = np.searchsorted(rows, beam["lm_state"])
        self._keep(rows, grows=self._emptied_at == search.progress or 2 * len(rows) > len(search.memo.rows))
        self._emptied_at = search.progress
        if self.python_models:
            self.python_models.keep(rows)

    def _keep(self, rows: Sequence[int], grows: bool) -> None:
        old = self._search.memo
        if grows:
            self._allocate(2 * len(old.rows))
        memo = self._search.memo
        for name in ("rows", "answers", "contexts"):
            kept = getattr(old, name).reshape(len(old.rows), -1)[rows].ravel()
            getattr(memo, name)[: len(kept)] = kept
        memo.slots[:] = 0
        memo.count = memo.answered = len(rows)

    def lm_state(self, row: int) -> object:
        """What users see of a row: None without a model, its state with one, and a tuple with several."""
        memo, tables = self._search.memo, self._search.tables
        offsets, models = tables.history_offsets[:].tolist(), len(tables.models)
        lengths = memo.answers["history_length"][row * models : (row + 1) * models].tolist()
        starts = [row * offsets[-1] + offset for offset in offsets]
        states: list[object] = [
            NgramState(memo.contexts[start : start + length].tobytes())
            for start, length in zip(starts, lengths, strict=False)
        ]
        for place, state in self.python_models.states_at(row) if self.python_models else ():
            states[place] = state
        return tuple(states) if models > 1 else next(iter(states), None)
