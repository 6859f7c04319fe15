"""Language models in Python. The kernel leaves its questions in the memo and returns; they are answered here."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.lm.kenlm.lookup import LOWEST_LOG10
from ctcfusion.lm.source import Source
from ctcfusion.search.beam.lattice import JOIN, NO_WORD
from ctcfusion.search.beam.state import Search
from ctcfusion.search.inputs import BOUNDARY, FIRST_ENTRY, SENTENCE_END, UNKNOWN_ENTRY
from ctcfusion.text.word_list import WordList


class _PlacedModel(NamedTuple):
    place: int  # among all the models
    source: Source


class PythonModels:
    """The states of the Python models, for each row of one search's memo."""

    def __init__(self, sources: Sequence[Source], entry_names: WordList) -> None:
        self._models = [_PlacedModel(place, source) for place, source in enumerate(sources) if not source.ngrams]
        self._entry_names = entry_names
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
        """The place and the state of each model."""
        return zip((model.place for model in self._models), self._states[row], strict=True)

    def _hash(self, states: tuple, fresh: int) -> int:
        """Equal states get equal hashes. Those that cannot be compared go by the words that led to them."""
        try:
            return self._seen.setdefault(states, fresh)
        except (TypeError, RuntimeError, ValueError):  # unhashable, or tensors that will not say if they are equal
            return fresh

    def answer(self, search: Search) -> None:
        """Fill in the rows that wait for Python."""
        memo, model_count = search.memo, len(search.tables.models)
        log10s, unknowns = memo.answers["log10"], memo.answers["is_unknown"]
        rows = memo.rows[memo.answered : memo.count]
        hashes = []
        for row, (question, ngram_hash, source, entry, link, symbol) in enumerate(rows.tolist(), memo.answered):
            word = _unknown_word(search, link, symbol) if entry == UNKNOWN_ENTRY else self._name(entry)
            states = []
            for (place, model), state in zip(self._models, self._states[source], strict=True):
                at = row * model_count + place
                if entry == SENTENCE_END:
                    log10 = model.model.finish(state)
                else:
                    log10, state = model.model.score(state, word)
                    unknowns[at] = not model.knows(word)
                if math.isnan(log10):
                    raise ValueError(f"The language model {model.name} scored {word!r} as NaN")
                log10s[at] = min(max(float(log10), LOWEST_LOG10), -LOWEST_LOG10)
                states.append(state)
            self._states.append(tuple(states))
            self._hashes.append(self._hash(self._states[-1], question))
            hashes.append(ngram_hash ^ self._hashes[-1])
        rows["state"] = np.array(hashes, np.uint64)
        memo.answered = memo.count

    def _name(self, entry: int) -> str:
        return "</s>" if entry == SENTENCE_END else self._entry_names[entry - FIRST_ENTRY]


def _unknown_word(search: Search, link: int, symbol: int) -> str:
    """The word that ends at a boundary symbol, read back from the labels."""
    tables = search.tables
    text, bounds = tables.label_texts.text, tables.label_texts.bounds

    def parts(label: int) -> list[bytes]:
        return text[bounds[label] : bounds[label + 1] - 1].tobytes().split(b" ")

    label = int(tables.labels["end_symbol"].searchsorted(symbol, "right"))
    boundaries = tables.symbols["kind"][tables.labels["first_symbol"][label] : symbol].tolist().count(BOUNDARY)
    word = parts(label)[boundaries] if tables.symbols["kind"][symbol] == BOUNDARY else b""
    parents, labels, entries = (search.lattice.links[name] for name in ("parent", "label", "entry"))
    while link and not boundaries:
        if labels[link] != JOIN:
            *before, last = parts(labels[link])
            word = last + word
            boundaries = len(before) or entries[link] != NO_WORD  # a word may also have ended at a break
        link = parents[link]
    return word.decode("utf-8", "replace")
