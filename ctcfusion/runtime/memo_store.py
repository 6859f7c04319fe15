"""The Python side of a search's memo: its memory, the states that its rows stand for, and the models in Python.

The kernel answers the memo's questions for n-gram models. It leaves those for a model in Python unanswered, and
returns.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.lm.kenlm.lookup import LOWEST_LOG10, Context
from ctcfusion.lm.kenlm.model import NgramState
from ctcfusion.lm.source import Source
from ctcfusion.search.inputs import BOUNDARY, FIRST_ENTRY, SENTENCE_END, UNKNOWN_ENTRY, Tables
from ctcfusion.search.lattice import JOIN, NO_WORD
from ctcfusion.search.memo import Answer, Memo, Row
from ctcfusion.search.state import Search, live_prefixes
from ctcfusion.tables.assembly import Assembly
from ctcfusion.text.word_list import WordList

_REMEMBERED_NAMES = 1 << 12  # enough for the common words, which are most of the questions


class _PlacedModel(NamedTuple):
    place: int  # among all the models
    source: Source


class PythonModels:
    """The states of the Python models, for each row of one search's memo."""

    def __init__(self, assembly: Assembly) -> None:
        self._models = [_PlacedModel(place, own) for place, own in enumerate(assembly.sources) if not own.ngrams]
        self._name = functools.lru_cache(_REMEMBERED_NAMES)(functools.partial(_entry_name, assembly.entry_names))
        self._reader = _WordReader(assembly.tables)
        self.reset(())

    def reset(self, start_states: tuple) -> None:
        self._states = [start_states]
        self._hashes = [0]
        self._seen: dict[tuple, int] = {}

    def keep(self, rows: list[int]) -> None:
        self._states = [self._states[row] for row in rows]
        self._hashes = [self._hashes[row] for row in rows]
        self._seen = {}
        for states, state_hash in zip(self._states, self._hashes, strict=True):
            self._hash(states, state_hash)

    def states_at(self, row: int) -> Iterator[tuple[int, object]]:
        """Return the place and the state of each model at a row."""
        return zip((model.place for model in self._models), self._states[row], strict=True)

    def _hash(self, states: tuple, fresh: int) -> int:
        """Hash a state so that equal ones agree. States that cannot be compared go by the words that led to them."""
        try:
            return self._seen.setdefault(states, fresh)
        except (TypeError, RuntimeError, ValueError):  # unhashable, or tensors that will not say if they are equal
            return fresh

    def answer(self, search: Search) -> None:
        """Fill in the rows that wait for Python."""
        memo = search.memo
        model_count = len(search.tables.models)
        log10s = memo.answers["log10"]
        unknowns = memo.answers["is_unknown"]
        rows = memo.rows[memo.answered : memo.count]
        hashes = []
        for row, (question, ngram_hash, earlier_row, entry, link, symbol) in enumerate(rows.tolist(), memo.answered):
            word = self._reader.word_at(search, link, symbol) if entry == UNKNOWN_ENTRY else self._name(entry)
            states = []
            for (place, own), state in zip(self._models, self._states[earlier_row], strict=True):
                at = row * model_count + place
                if entry == SENTENCE_END:
                    log10 = own.model.finish(state)
                else:
                    log10, state = own.model.score(state, word)
                    unknowns[at] = not own.knows(word)
                if math.isnan(log10):
                    raise ValueError(f"The language model {own.name} scored {word!r} as NaN")
                log10s[at] = min(max(float(log10), LOWEST_LOG10), -LOWEST_LOG10)
                states.append(state)
            self._states.append(tuple(states))
            self._hashes.append(self._hash(self._states[-1], question))
            hashes.append(ngram_hash ^ self._hashes[-1])
        rows["state"] = np.array(hashes, np.uint64)
        memo.answered = memo.count


def _entry_name(names: WordList, entry: int) -> str:
    return "</s>" if entry == SENTENCE_END else names[entry - FIRST_ENTRY]


class _WordReader:
    """Reads a word that has left the trie back from the labels."""

    def __init__(self, tables: Tables) -> None:
        texts = WordList(tables.label_texts.text[:], tables.label_texts.bounds[:])
        self._parts = [text.split(b" ") for text in texts.terminated().split(b"\0")]
        self._endings: list[tuple[bytes, int]] = []  # by symbol: its label's part of the word, and the words before
        kinds = tables.symbols["kind"].tolist()
        runs = zip(tables.labels["first_symbol"].tolist(), tables.labels["end_symbol"].tolist(), strict=True)
        for parts, (first, end) in zip(self._parts, runs, strict=False):
            for symbol in range(first, end):
                boundaries = kinds[first:symbol].count(BOUNDARY)
                self._endings.append((parts[boundaries] if kinds[symbol] == BOUNDARY else b"", boundaries))

    def word_at(self, search: Search, link: int, symbol: int) -> str:
        """Return the word that ends at a boundary symbol."""
        word, has_begun = self._endings[symbol]
        while link and not has_begun:
            link, label, entry, _ = search.lattice.links[:].item(link)
            if label != JOIN:
                word = self._parts[label][-1] + word
                has_begun = len(self._parts[label]) > 1 or entry != NO_WORD  # a word may also have ended at a break
        return word.decode("utf-8", "replace")


class MemoStore:
    def __init__(self, search: Search, python_models: PythonModels | None, rows: int) -> None:
        self.python_models = python_models
        self.wanted_rows = rows  # a full memo that has fewer grows
        self._search = search
        self._history_offsets: list[int] = search.tables.history_offsets[:].tolist()
        self._emptied_at = -1  # in `Control.progress`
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
        is_stuck = self._emptied_at == search.control.progress
        self._keep(rows, grows=is_stuck or len(search.memo.rows) < max(2 * len(rows), self.wanted_rows))
        self._emptied_at = search.control.progress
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
        """Return what users see of a row: None without a model, its state with one, and a tuple with several."""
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
