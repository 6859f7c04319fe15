"""What stays the same through a decoder's life: its tables, and the sessions that search them."""

import contextlib
import copy
import functools
import threading
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ctcfusion.hypothesis import Hypothesis, from_passage
from ctcfusion.lm.kenlm.model import NgramState
from ctcfusion.lm.language_model import Fusion
from ctcfusion.lm.source import Source
from ctcfusion.options import Options
from ctcfusion.runtime.emissions import as_matrix, is_ready
from ctcfusion.runtime.python_models import PythonModel, PythonModels
from ctcfusion.runtime.workspace import FINISH, Session
from ctcfusion.search.beam.state import WRITE_TEXT
from ctcfusion.search.inputs import FIRST_ENTRY, Hotwords, Settings
from ctcfusion.tables.assembly import assemble
from ctcfusion.tables.config import build_settings
from ctcfusion.tables.hotwords import compile_hotwords, weighted_phrases
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.word_list import to_bytes

_REMEMBERED_SETTINGS = 32
_REMEMBERED_HOTWORD_LISTS = 8
_NO_HOTWORDS = Hotwords()


class Engine:
    """Safe to share between threads. The weights are not part of it: each call brings its own."""

    def __init__(
        self, alphabet: Alphabet, sources: Sequence[Source] = (), lexicon: Lexicon | None = None, lm_unit: str = "auto"
    ) -> None:
        self.alphabet, self.sources, self.lexicon, self.lm_unit = alphabet, sources, lexicon, lm_unit
        self.assembly = assemble(alphabet, sources, lexicon, lm_unit)
        self.tables, self.columns = self.assembly.tables, len(alphabet)
        self._identity = uuid.uuid4()
        self._idle: list[Session] = []
        self._settings: dict[tuple, Settings] = {}
        self._hotword_lists: list[tuple[Any, float, Hotwords]] = []

    def settings(self, fusions: tuple[Fusion, ...], options: Options) -> Settings:
        width, prune, floor, phrases, weight, start = options
        hotwords = _NO_HOTWORDS if phrases is None else self._hotwords(options)
        key = fusions, width, prune, floor, weight, hotwords.address  # the settings keep that address in use
        try:
            if start is None:
                return self._settings[key]
        except KeyError:
            if not self.tables.asks_python:  # whose start states may change
                return self._remember(key, build_settings(self.tables, self.sources, fusions, options, hotwords))
        except TypeError:  # an option given as an array
            pass
        return build_settings(self.tables, self.sources, fusions, options, hotwords)

    def _remember(self, key: tuple, settings: Settings) -> Settings:
        """Beside the latest others, but for those whose hotwords have been forgotten."""
        live = {_NO_HOTWORDS.address, *(known.address for _, _, known in self._hotword_lists)}
        recent = list(self._settings.items())[-_REMEMBERED_SETTINGS:]
        self._settings = {old: value for old, value in recent if old[-1] in live} | {key: settings}
        return settings

    def _hotwords(self, options: Options) -> Hotwords:
        """Lists are compared by content, since the caller may have changed one since the last call."""
        phrases: Any = options.hotwords
        if not isinstance(phrases, list | tuple | dict | set | frozenset | str):
            phrases = dict(phrases) if isinstance(phrases, Mapping) else list(phrases)
        for known, weight, hotwords in self._hotword_lists:
            if weight == options.hotword_weight and known == phrases:
                return hotwords
        weight = options.checked().hotword_weight
        weighted, spelled = weighted_phrases(phrases, weight), bool(self.tables.spelled)
        hotwords = compile_hotwords(weighted, self.alphabet, self.assembly.speller, self._can_write, spelled)
        remembered = self._hotword_lists[: _REMEMBERED_HOTWORD_LISTS - 1]
        self._hotword_lists = [(copy.copy(phrases), weight, hotwords), *remembered]
        return hotwords

    def _can_write(self, word: str) -> bool:
        return self.alphabet.can_spell(word) or word.lower() in self._spelled_words

    @functools.cached_property
    def _spelled_words(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.lexicon.words if self.lexicon and self.tables.spelled else ()))

    @functools.cached_property
    def greedy(self) -> tuple["Engine", Settings]:
        """A search of the labels alone that tries one label a frame."""
        engine = Engine(self.alphabet)
        settings = build_settings(engine.tables, (), (), Options(1, token_min_logp=0), _NO_HOTWORDS)
        settings.most_labels = 1
        return engine, settings

    def workers(self, pool: Any) -> Any:
        """A model in Python need not be thread-safe, so it gets several threads only on request."""
        return 1 if pool is None and self.tables.asks_python else pool

    def take_session(self, stop: threading.Event | None = None) -> Session:
        """Give it back when done, but not after an exception."""
        try:
            session = self._idle.pop()
        except IndexError:
            session = Session(self.tables, self._python_models() if self.tables.asks_python else None)
        session.stop = stop
        return session

    def give_back(self, session: Session) -> None:
        if not session.is_oversized:
            self._idle.append(session)

    def _python_models(self) -> PythonModels:
        models = [PythonModel(place, s.model, s.knows) for place, s in enumerate(self.sources) if not s.ngrams]
        names, pieces = self.assembly.entry_names, [to_bytes(piece) for piece in self.alphabet.pieces]
        return PythonModels(
            models, pieces, lambda entry: names[entry - FIRST_ENTRY] if entry >= FIRST_ENTRY else "</s>"
        )

    def best_text(self, logits: Any, settings: Settings, stop: threading.Event | None = None) -> str:
        matrix = as_matrix(logits, self.columns)
        session = self.take_session(stop)
        session.begin(settings, False)
        session.feed(matrix, FINISH | WRITE_TEXT)
        text = session.text()
        self.give_back(session)
        return text

    def best_texts(self, batch: Sequence[Any], settings: Settings, stop: threading.Event | None) -> Iterable[str]:
        """In one go where that can be done. One by one, it also shows which utterance has a fault."""
        with contextlib.suppress(ValueError, TypeError):
            matrices = [as_matrix(logits, self.columns) for logits in batch]
            if matrices and all(map(is_ready, matrices)) and not self.tables.asks_python:
                session = self.take_session(stop)
                texts = session.best_texts(matrices, settings)
                self.give_back(session)
                return texts
        return (self.best_text(logits, settings, stop) for logits in batch)

    def best_hypotheses(
        self, logits: Any, settings: Settings, nbest: int, prune_history: bool, stop: threading.Event | None = None
    ) -> list[Hypothesis]:
        matrix = as_matrix(logits, self.columns)
        session = self.take_session(stop)
        session.begin(settings, True)
        session.feed(matrix, FINISH)
        hypotheses = self.hypotheses(session, nbest, prune_history)
        self.give_back(session)
        return hypotheses

    def hypotheses(
        self, session: Session, nbest: int, prune_history: bool, only_beam: bool = False
    ) -> list[Hypothesis]:
        """With `prune_history`, only the best of those that end in the same words."""
        wanted, takes_detours = session.search.size if prune_history else nbest, not (prune_history or only_beam)
        found = session.reader.list_best(session.search, wanted, takes_detours)
        states = {row: self.lm_state(session, row) for row in {scores[-1] for _, scores in found}}
        hypotheses = [from_passage(passage, scores, states[scores[-1]], self.columns) for passage, scores in found]
        if not prune_history:
            return hypotheses
        remembered = max([1, *(source.order - 1 for source in self.sources)])
        by_ending: dict[tuple, Hypothesis] = {}
        for hypothesis in hypotheses:
            by_ending.setdefault(tuple(word for word, _ in hypothesis.text_frames[-remembered:]), hypothesis)
        return list(by_ending.values())[:nbest]

    def lm_state(self, session: Session, row: int) -> Any:
        if not self.sources:
            return None
        histories, python_states = session.model_states(row)
        remaining = iter(python_states)
        pairs = zip(self.sources, histories, strict=True)
        states = tuple(NgramState(history) if source.ngrams else next(remaining) for source, history in pairs)
        return states if len(states) > 1 else states[0]

    def __reduce__(self) -> tuple:
        return _restore, (self._identity, self.alphabet, self.sources, self.lexicon, self.lm_unit)


@functools.lru_cache(maxsize=2)
def _shelf(identity: uuid.UUID) -> list[Engine]:
    return []


def _restore(identity: uuid.UUID, *parts: Any) -> Engine:
    """A worker unpickles its engine with every task, and should build the tables once."""
    shelf = _shelf(identity)
    if not shelf or shelf[0].tables.asks_python:  # a model in Python may have changed
        engine = Engine(*parts)
        engine._identity, shelf[:] = identity, [engine]
    return shelf[0]
