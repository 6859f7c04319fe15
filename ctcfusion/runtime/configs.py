"""Compiled configs, remembered so that the same weights and options are compiled once."""

from collections.abc import Callable
from typing import NamedTuple

from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions, checked
from ctcfusion.search.inputs import Hotwords, SearchConfig
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.config import build_config
from ctcfusion.tables.hotwords import compile_hotwords
from ctcfusion.tables.patterns import NO_PATTERN

_REMEMBERED = 8  # enough for a server's few kinds of request; each may hold a large automaton


class _Entry(NamedTuple):
    weights: tuple[FusionWeights, ...] | None  # None where only the hotwords may be used again
    options: SearchOptions
    config: SearchConfig


class ConfigCache:
    """Options are compared by content, since the caller may have changed a list of hotwords since the last call."""

    def __init__(self, assembly: Assembly, adjust: Callable[[SearchConfig], None] | None = None) -> None:
        """`adjust` changes each new config, for a peer whose objective is not ours."""
        self._assembly = assembly
        self._adjust = adjust
        # These are replaced and never changed, so threads need no lock.
        self._recent: list[_Entry] = []  # newest first
        self._last_own: _Entry | None = None

    def get_own(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig:
        """For a decoder's own options. Nobody can change those, so a long list of hotwords need not be compared."""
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
        entry = _Entry(weights if is_reusable else None, options._replace(lm_start_state=None), config)
        self._recent = [entry, *self._recent[: _REMEMBERED - 1]]
        return config

    def _is_reusable(self, options: SearchOptions) -> bool:
        """A config holds the start states, and a model in Python may give new ones each time."""
        return options.lm_start_state is None and not self._assembly.tables.asks_python

    def _find(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig | None:
        for entry in self._recent:
            if entry.weights == weights and entry.options == options and _have_same_order(entry.options, options):
                return entry.config
        return None

    def _build(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig:
        """Hotwords and patterns take the longest, so they are reused even where the rest differs."""
        assembly = self._assembly
        pattern = next((config.pattern for _, known, config in self._recent if known.pattern == options.pattern), None)
        if pattern is None and options.pattern is not None:
            pattern = assembly.compile_pattern(options.pattern)
        return build_config(assembly, weights, options, self.hotwords(options), pattern or NO_PATTERN)

    def hotwords(self, options: SearchOptions) -> Hotwords:
        """From options that have been checked."""
        for _, known, config in self._recent:
            if have_same_hotwords(known, options):
                return config.hotwords
        return compile_hotwords(self._assembly, options)


def have_same_hotwords(a: SearchOptions, b: SearchOptions) -> bool:
    return (a.hotword_weight, a.hotwords) == (b.hotword_weight, b.hotwords) and _have_same_order(a, b)


def _have_same_order(a: SearchOptions, b: SearchOptions) -> bool:
    """Equal dicts of hotwords may differ in it. Where two phrases are written alike, the last one counts."""
    return not isinstance(a.hotwords, dict) or list(a.hotwords) == list(b.hotwords)  # type: ignore[arg-type]
