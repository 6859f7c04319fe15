"""What stays the same through a decoder's life: its tables, and the workspaces that search them."""

import contextlib
import functools
import threading
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from ctcfusion.hypothesis import Hypothesis
from ctcfusion.lm.source import Source
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions
from ctcfusion.runtime.configs import ConfigCache
from ctcfusion.runtime.conversion import is_ready
from ctcfusion.runtime.emissions import Logits, LogitsError, as_matrix
from ctcfusion.runtime.finishing import HypothesisMaker
from ctcfusion.runtime.python_models import PythonModels
from ctcfusion.runtime.search_memory import SMALL_SIZES, USUAL_SIZES
from ctcfusion.runtime.workers import Pool, cores
from ctcfusion.runtime.workspace import Workspace
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.objective import Objective
from ctcfusion.search.status import FINISH, FINISH_WORD, WRITE_TEXT
from ctcfusion.support.locks import cached_property
from ctcfusion.tables.assembly import assemble
from ctcfusion.tables.config import build_config
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.scripts import is_mark


class Engine:
    """Safe to share between threads. The weights and options are not part of it: each call brings its own."""

    def __init__(
        self,
        alphabet: Alphabet,
        sources: Sequence[Source] = (),
        lexicon: Lexicon | None = None,
        lm_unit: LMUnit = "auto",
    ) -> None:
        self.alphabet = alphabet
        self.sources = sources
        self.lexicon = lexicon
        self.lm_unit = lm_unit
        self.assembly = assemble(alphabet, sources, lexicon, lm_unit)
        self.tables = self.assembly.tables
        self.orthography = self.assembly.vocabulary.speller.orthography
        self.columns = alphabet._columns
        self.configs = ConfigCache(self.assembly)
        self._identity = uuid.uuid4()
        self._idle: list[Workspace] = []
        self._most_idle = cores() + 1

    @property
    def plain(self) -> "Engine":
        """That of the labels alone, without models or lexicon."""
        return self._plain if self.sources or self.lexicon else self

    @cached_property
    def _plain(self) -> "Engine":
        return Engine(self.alphabet)

    @cached_property
    def caseless(self) -> "Engine":
        """That of the labels alone, as if they had one case and no punctuation. Those that become equal add up."""
        orthography = self.alphabet._orthography
        pieces = ["".join(sign for sign in piece if not is_mark(sign)) for piece in self.alphabet.pieces]
        if orthography.case == "mixed":
            pieces = [orthography.lower(piece) for piece in pieces]
        if pieces == self.alphabet.pieces:
            return self.plain
        labels = [piece or "<pad>" for piece in pieces]
        labels[self.alphabet.blank] = ""
        return Engine(Alphabet(labels, self.alphabet.is_bpe, self.alphabet.names))

    @property
    def neutral_weights(self) -> tuple[FusionWeights, ...]:
        """Under which the language models change nothing."""
        return (FusionWeights(alpha=0, beta=0),) * len(self.sources)

    @cached_property
    def greedy_config(self) -> SearchConfig:
        """For `plain`: a search that tries one label a frame."""
        config = build_config(self.plain.assembly, (), SearchOptions(beam_width=1, beam_prune_logp=0, token_min_logp=0))
        config.objective = Objective(most_labels=1)
        return config

    @property
    def gains_from_threads(self) -> bool:
        """A model in Python holds the GIL, and need not be thread-safe. It gets several threads only on request."""
        return not self.tables.asks_python

    def default_pool(self, pool: Pool) -> Pool:
        return 1 if pool is None and not self.gains_from_threads else pool

    def take_workspace(self, stop: threading.Event | None = None, is_lent_for_long: bool = False) -> Workspace:
        """Give it back when done, but not after an exception. Thousands may be lent for long, so those are small."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            python_models = PythonModels(self.assembly) if self.tables.asks_python else None
            workspace = Workspace(self.tables, python_models, SMALL_SIZES if is_lent_for_long else USUAL_SIZES)
        workspace.stop = stop
        return workspace

    def give_back(self, workspace: Workspace) -> None:
        if not workspace.is_oversized and len(self._idle) < self._most_idle:
            workspace.memo.wanted_rows = USUAL_SIZES.memo_rows  # a stream's small one would slow later calls
            self._idle.append(workspace)

    def best_text(self, logits: Logits, config: SearchConfig, stop: threading.Event | None = None) -> str:
        matrix = as_matrix(logits, self.columns)
        workspace = self.take_workspace(stop)
        workspace.begin(config, detailed=False)
        workspace.search_whole(matrix, FINISH | WRITE_TEXT)
        text = workspace.text()
        self.give_back(workspace)
        return text

    def best_texts(self, batch: Sequence[Logits], config: SearchConfig, stop: threading.Event | None) -> Iterable[str]:
        """In one go where that can be done. One by one, it also shows which utterance has a fault."""
        with contextlib.suppress(LogitsError):
            matrices = [as_matrix(logits, self.columns) for logits in batch]
            if matrices and all(map(is_ready, matrices)) and not self.tables.asks_python:
                workspace = self.take_workspace(stop)
                texts = workspace.best_texts(matrices, [config])
                self.give_back(workspace)
                return texts
            batch = matrices  # so that no tensor is copied twice
        return (self.best_text(logits, config, stop) for logits in batch)

    def best_hypotheses(
        self,
        logits: Logits,
        config: SearchConfig,
        nbest: int | None,
        prune_history: bool = False,
        stop: threading.Event | None = None,
        ends_text: bool = True,
    ) -> list[Hypothesis]:
        matrix = as_matrix(logits, self.columns)
        workspace = self.take_workspace(stop)
        workspace.begin(config, detailed=True)
        workspace.search_whole(matrix, FINISH if ends_text else FINISH_WORD)
        hypotheses = self.hypotheses(workspace, nbest, prune_history)
        self.give_back(workspace)
        return hypotheses

    def hypotheses(
        self, workspace: Workspace, nbest: int | None, prune_history: bool, only_beam: bool = False
    ) -> list[Hypothesis]:
        """At most `nbest`, or the beam's width. With `prune_history`, only the best of those that end alike."""
        search = workspace.search
        nbest = nbest or search.config.beam_width
        takes_detours = not (prune_history or only_beam)
        found = workspace.reader.list_best(search, search.size if prune_history else nbest, takes_detours)

        suited_alpha = search.doubt["suited_alpha"].item(0)
        maker = HypothesisMaker(self.assembly, search.config, workspace.respeller, workspace.scale, suited_alpha)
        states: dict[int, object] = {}  # by row of the memo; most texts end alike
        hypotheses = []
        for words, scores in found:
            row = scores[-1]
            if row not in states:
                states[row] = workspace.memo.lm_state(row)
            hypotheses.append(maker.make(words, scores, states[row]))
        return self._with_distinct_endings(hypotheses)[:nbest] if prune_history else hypotheses

    def _with_distinct_endings(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        remembered = max([1, *(source.order - 1 for source in self.sources)])
        by_ending: dict[tuple[str, ...], Hypothesis] = {}
        for hypothesis in hypotheses:
            by_ending.setdefault(tuple(hypothesis.text.split(" ")[-remembered:]), hypothesis)
        return list(by_ending.values())

    def __reduce__(self) -> tuple:
        return _restore, (self._identity, self.alphabet, self.sources, self.lexicon, self.lm_unit)


@functools.lru_cache(maxsize=2)
def _unpickled(identity: uuid.UUID) -> list[Engine]:
    """A place for the engine that has this identity."""
    return []


def _restore(identity: uuid.UUID, *parts: Any) -> Engine:
    """A worker unpickles its engine with every task, and should build the tables once."""
    place = _unpickled(identity)
    if not place or place[0].tables.asks_python:  # a model in Python may have changed
        engine = Engine(*parts)
        engine._identity = identity
        place[:] = [engine]
    return place[0]
