"""Runs searches, given a decoder's parts and a call's options.

The `Engine` holds what stays the same through a decoder's life: its tables, and idle workspaces. Its `ConfigCache`
compiles weights and options. A `Job` is an engine with both of those fixed, so that it can be sent to a worker.
"""

import contextlib
import functools
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ctcfusion.hypothesis import BatchHypothesis, Hypothesis
from ctcfusion.lm.source import Source
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions, checked
from ctcfusion.runtime.hypotheses import HypothesisMaker
from ctcfusion.runtime.logits import Logits, LogitsError, as_rows, is_ready
from ctcfusion.runtime.memo_store import PythonModels
from ctcfusion.runtime.workspace import SMALL_SIZES, USUAL_SIZES, Workspace
from ctcfusion.search.inputs import Hotwords, SearchConfig
from ctcfusion.search.limits import fewest_left_out
from ctcfusion.search.objective import Objective
from ctcfusion.search.state import FINISH, FINISH_WORD, WRITE_TEXT
from ctcfusion.support.locks import cached_property
from ctcfusion.support.pools import Pool, cores
from ctcfusion.tables.assembly import Assembly, assemble
from ctcfusion.tables.config import build_config
from ctcfusion.tables.hotword_automaton import compile_hotwords
from ctcfusion.tables.patterns import NO_PATTERN
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.scripts import is_mark

_REMEMBERED = 8  # enough for a server's few kinds of request; each may hold a large automaton


class _Entry(NamedTuple):
    weights: tuple[FusionWeights, ...] | None  # None where only the hotwords may be used again
    options: SearchOptions
    config: SearchConfig


class ConfigCache:
    """The configs of recent calls.

    Options are compared by content, since the caller may have changed a list of hotwords since the last call.
    """

    def __init__(self, assembly: Assembly, adjust: Callable[[SearchConfig], None] | None = None) -> None:
        """`adjust` changes each new config, for a peer whose objective is not ours."""
        self._assembly = assembly
        self._adjust = adjust
        # These are replaced and never changed, so threads need no lock.
        self._recent: list[_Entry] = []  # newest first
        self._last_own: _Entry | None = None

    def get_own(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig:
        """Return the config of a decoder's own options.

        Nobody can change those, so a long list of hotwords need not be compared.
        """
        entry = self._last_own
        if entry is None or entry.weights is not weights or entry.options is not options:
            entry = _Entry(weights if self._is_reusable(options) else None, options, self.get(weights, options))
            self._last_own = entry
        return entry.config

    def get(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig:
        is_reusable = self._is_reusable(options)
        is_comparable = options.hotwords is None or type(options.hotwords) in (list, dict)
        if is_reusable and is_comparable and (config := self._find(weights, options)):  # without any copying
            return config
        options = checked(options)
        if is_reusable and (config := self._find(weights, options)):
            return config
        config = self._build(weights, options)
        if self._adjust:
            self._adjust(config)
            config.fewest_left_out = fewest_left_out(config.pruning)
        entry = _Entry(weights if is_reusable else None, options._replace(lm_start_state=None), config)
        self._recent = [entry, *self._recent[: _REMEMBERED - 1]]
        return config

    def _is_reusable(self, options: SearchOptions) -> bool:
        """Say whether a config may serve again.

        It holds the start states, and a model in Python may give new ones each time.
        """
        return options.lm_start_state is None and not self._assembly.tables.asks_python

    def _find(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig | None:
        for entry in self._recent:
            if entry.weights == weights and entry.options == options and _have_same_order(entry.options, options):
                return entry.config
        return None

    def _build(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig:
        """Build a config. Hotwords and patterns take the longest, so they are reused even where the rest differs."""
        assembly = self._assembly
        pattern = next((config.pattern for _, known, config in self._recent if known.pattern == options.pattern), None)
        if pattern is None and options.pattern is not None:
            pattern = assembly.compile_pattern(options.pattern)
        return build_config(assembly, weights, options, self.hotwords(options), pattern or NO_PATTERN)

    def hotwords(self, options: SearchOptions) -> Hotwords:
        """Return the compiled hotwords of options that have been checked."""
        for _, known, config in self._recent:
            if have_same_hotwords(known, options):
                return config.hotwords
        return compile_hotwords(self._assembly, options)


def have_same_hotwords(a: SearchOptions, b: SearchOptions) -> bool:
    return (a.hotword_weight, a.hotwords) == (b.hotword_weight, b.hotwords) and _have_same_order(a, b)


def _have_same_order(a: SearchOptions, b: SearchOptions) -> bool:
    """Say whether equal dicts of hotwords are in one order too.

    Where two phrases are written alike, the last one counts.
    """
    return not isinstance(a.hotwords, dict) or list(a.hotwords) == list(b.hotwords)  # type: ignore[arg-type]


class Engine:
    """A decoder's tables and idle workspaces, which threads may share.

    The weights and options are not part of it: each call brings its own.
    """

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
        """The engine of the labels alone, without models or lexicon."""
        return self._plain if self.sources or self.lexicon else self

    @cached_property
    def _plain(self) -> "Engine":
        return Engine(self.alphabet)

    @cached_property
    def caseless(self) -> "Engine":
        """The engine of the labels alone, as if they had one case and no punctuation.

        Labels that become equal add up.
        """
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
        """The weights under which the language models change nothing."""
        return (FusionWeights(alpha=0, beta=0),) * len(self.sources)

    @cached_property
    def greedy_config(self) -> SearchConfig:
        """The config under which `plain` tries one label a frame."""
        config = build_config(self.plain.assembly, (), SearchOptions(beam_width=1, beam_prune_logp=0, token_min_logp=0))
        config.objective = Objective(most_labels=1)
        return config

    @property
    def gains_from_threads(self) -> bool:
        """Whether threads are used by default.

        A model in Python holds the GIL and need not be thread-safe, so it gets several only on request.
        """
        return not self.tables.asks_python

    def default_pool(self, pool: Pool) -> Pool:
        return 1 if pool is None and not self.gains_from_threads else pool

    def take_workspace(self, stop: threading.Event | None = None, is_lent_for_long: bool = False) -> Workspace:
        """Lend a workspace.

        Give it back when done, but not after an exception. Thousands may be lent for long, so those are small.
        """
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
        matrix = as_rows(logits, self.columns, config.fewest_left_out)
        workspace = self.take_workspace(stop)
        workspace.begin(config, detailed=False)
        workspace.search_whole(matrix, FINISH | WRITE_TEXT)
        text = workspace.text()
        self.give_back(workspace)
        return text

    def best_texts(self, batch: Sequence[Logits], config: SearchConfig, stop: threading.Event | None) -> Iterable[str]:
        """Search a batch in one call of the kernel where that can be done.

        Otherwise go one by one, which also shows which utterance has a fault.
        """
        with contextlib.suppress(LogitsError):
            matrices = [as_rows(logits, self.columns, config.fewest_left_out) for logits in batch]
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
        matrix = as_rows(logits, self.columns, config.fewest_left_out)
        workspace = self.take_workspace(stop)
        workspace.begin(config, detailed=True)
        workspace.search_whole(matrix, FINISH if ends_text else FINISH_WORD)
        hypotheses = self.hypotheses(workspace, nbest, prune_history)
        self.give_back(workspace)
        return hypotheses

    def hypotheses(
        self, workspace: Workspace, nbest: int | None, prune_history: bool, only_beam: bool = False
    ) -> list[Hypothesis]:
        """Read at most `nbest` hypotheses, or the beam's width.

        With `prune_history`, keep only the best of those that end alike.
        """
        search = workspace.search
        nbest = nbest or search.config.pruning.beam_width
        takes_detours = not (prune_history or only_beam)
        found = workspace.reader.list_best(search, search.beam.size if prune_history else nbest, takes_detours)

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
    """Return a list that holds the engine with this identity, once it has been built."""
    return []


def _restore(identity: uuid.UUID, *parts: Any) -> Engine:
    """Unpickle an engine. A worker does so with every task, and should build the tables once."""
    place = _unpickled(identity)
    if not place or place[0].tables.asks_python:  # a model in Python may have changed
        engine = Engine(*parts)
        engine._identity = identity
        place[:] = [engine]
    return place[0]


class Job:
    """An engine with its weights and options fixed. Its methods `texts` and `beams` are tasks for `pools`."""

    def __init__(
        self,
        engine: Engine,
        weights: tuple[FusionWeights, ...],
        options: SearchOptions,
        config: SearchConfig | None = None,
    ) -> None:
        self.engine = engine
        self.weights = weights
        self.options = checked(options)
        vars(self)["config"] = config or self.config  # a bad pattern is the call's fault, and no utterance's

    @cached_property
    def config(self) -> SearchConfig:
        return self.engine.configs.get(self.weights, self.options)

    def config_after(self, lm_state: object) -> SearchConfig:
        """Return the config of a text that continues another. With None, that is `config`."""
        if lm_state is None:
            return self.config
        return self._config_with(self.options._replace(lm_start_state=lm_state), self.config.hotwords)

    def with_options(self, options: SearchOptions) -> "Job":
        """Return a job with other options but the same pattern. Hotwords are compiled only if they differ."""
        options = checked(options._replace(pattern=self.options.pattern))
        hotwords = self.config.hotwords
        if not have_same_hotwords(options, self.options):
            hotwords = self.engine.configs.hotwords(options)
        return Job(self.engine, self.weights, options, self._config_with(options, hotwords))

    def _config_with(self, options: SearchOptions, hotwords: Hotwords) -> SearchConfig:
        """Build a config for one use, which therefore does not take the place of another in the cache."""
        return build_config(self.engine.assembly, self.weights, options, hotwords, self.config.pattern)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "config"}

    def texts(self, batch: Sequence[Logits], stop: threading.Event | None) -> Iterable[str]:
        return self.engine.best_texts(batch, self.config, stop)

    def beams(
        self, nbest: int | None, prune_history: bool, batch: Sequence[Logits], stop: threading.Event | None
    ) -> Iterator[list[BatchHypothesis]]:
        for logits in batch:
            hypotheses = self.engine.best_hypotheses(logits, self.config, nbest, prune_history, stop)
            yield [hypothesis.get_mp_safe_beam() for hypothesis in hypotheses]
