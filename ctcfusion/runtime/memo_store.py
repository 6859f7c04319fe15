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
        self.wanted_rows = rows  # a full memo that has fewer grows
        self._search = search
        self._history_offsets: list[int] = search.tables.history_offsets[:].tolist()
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
        is_stuck = self._emptied_at == search.progress
        self._keep(rows, grows=is_stuck or len(search.memo.rows) < max(2 * len(rows), self.wanted_rows))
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
        memo.count = len(rows)
        memo.answered = len(rows)

    def lm_state(self, row: int) -> object:
        """What users see of a row: None without a model, its state with one, and a tuple with several."""
        memo = self._search.memo
        offsets = self._history_offsets
        models = len(offsets) - 1
        if not models:
            return None
        states: list[object] = []
        for model in range(models):
            start = row * offsets[-1] + offsets[model]
            length = memo.answers["history_length"].item(row * models + model)
            states.append(NgramState(memo.contexts[start : start + length].tobytes()))
        if self.python_models:
            for place, state in self.python_models.states_at(row):
                states[place] = state
        return tuple(states) if models > 1 else states[0]
