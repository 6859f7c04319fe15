"""Language models in Python. The kernel leaves its questions in the memo and returns; they are answered here."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctcfusion.lm.kenlm.lookup import LOWEST_LOG10
from ctcfusion.search.beam.lattice import JOIN
from ctcfusion.search.beam.state import Search
from ctcfusion.search.inputs import BOUNDARY, SENTENCE_END, UNKNOWN_ENTRY


class PythonModel(NamedTuple):
    place: int  # among all the models
    scorer: Any
    knows: Callable[[str], bool]


class PythonModels:
    """The states of the Python models, for each row of one search's memo."""

    def __init__(
        self, models: Sequence[PythonModel], pieces: Sequence[bytes], name_entry: Callable[[int], str]
    ) -> None:
        self._models, self._pieces, self._name_entry = models, pieces, name_entry
        self.states: list[tuple] = []
        self._hashes: list[int] = []
        self._seen: dict[tuple, int] = {}

    def reset(self, states: tuple) -> None:
        self.states, self._hashes, self._seen = [states], [0], {}

    def keep(self, rows: list[int]) -> None:
        self.states, self._hashes = [self.states[row] for row in rows], [self._hashes[row] for row in rows]
        self._seen = {}
        for states, state_hash in zip(self.states, self._hashes, strict=True):
            self._hash(states, state_hash)

    def _hash(self, states: tuple, fresh: int) -> int:
        """Equal states get equal hashes. Those that cannot be compared go by the words that led to them."""
        try:
            return self._seen.setdefault(states, fresh)
        except (TypeError, RuntimeError, ValueError):  # unhashable, or tensors that will not say if they are equal
            return fresh

    def answer(self, s: Search) -> None:
        memo, models = s.memo, len(s.tables.models)
        rows, log10s, unknowns = (
            memo.rows[memo.answered : memo.count],
            memo.answers["log10"],
            memo.answers["is_unknown"],
        )
        hashes = []
        for row, (question, ngram_hash, source, entry, link, symbol) in enumerate(rows.tolist(), memo.answered):
            word = self._spell(s, link, symbol) if entry == UNKNOWN_ENTRY else self._name_entry(entry)
            states = []
            for model, state in zip(self._models, self.states[source], strict=True):
                at = row * models + model.place
                if entry == SENTENCE_END:
                    log10 = model.scorer.finish(state)
                else:
                    log10, state = model.scorer.score(state, word)
                    unknowns[at] = not model.knows(word)
                if math.isnan(log10):
                    raise ValueError(f"The language model {type(model.scorer).__name__} scored {word!r} as NaN")
                log10s[at] = min(max(float(log10), LOWEST_LOG10), -LOWEST_LOG10)
                states.append(state)
            self.states.append(tuple(states))
            self._hashes.append(self._hash(self.states[-1], question))
            hashes.append(ngram_hash ^ self._hashes[-1])
        rows["state"], memo.answered = np.array(hashes, np.uint64), memo.count

    def _spell(self, s: Search, link: int, symbol: int) -> str:
        """The word that ends at a boundary symbol, read back from the labels."""
        t = s.tables
        label = int(t.labels["end_symbol"].searchsorted(symbol, "right"))
        boundaries = t.symbols["kind"][t.labels["first_symbol"][label] : symbol].tolist().count(BOUNDARY)
        word = self._pieces[label].split(b" ")[boundaries] if label < t.closing_label else b""
        parents, labels = s.links["parent"], s.links["label"]
        while link and not boundaries:
            if labels[link] != JOIN:
                *before, last = (self._pieces[labels[link]] if labels[link] < t.closing_label else b" ").split(b" ")
                word, boundaries = last + word, len(before)
            link = parents[link]
        return word.decode("utf-8", "replace")
