"""Compiled configs, remembered so that the same weights and options are compiled once."""

from typing import NamedTuple

from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions, checked
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.config import build_config
from ctcfusion.tables.hotwords import compile_hotwords
from ctcfusion.tables.patterns import NO_PATTERN, compile_pattern

_REMEMBERED = 8


class _Entry(NamedTuple):
    weights: tuple[FusionWeights, ...] | None  # None where only the hotwords may be used again
    options: SearchOptions  # checked, and without a start state
    config: SearchConfig


class ConfigCache:
    """Options are compared by content, since the caller may have changed a list of hotwords since the last call."""

    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        self._recent: list[_Entry] = []  # newest first; replaced and never changed, so threads need no lock

    def get(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig:
        # A config holds the start states, and a model in Python may give new ones each time.
        is_reusable = options.lm_start_state is None and not self._assembly.tables.asks_python
        if is_reusable and type(options.hotwords) in (type(None), list, dict):  # the usual call, without any copying
            for entry in self._recent:
                if entry.weights == weights and entry.options == options:
                    return entry.config
        options = checked(options)
        key = options._replace(lm_start_state=None)
        for entry in self._recent:
            if is_reusable and entry.weights == weights and entry.options == key:
                return entry.config
        config = self._build(weights, options)
        self._recent = [_Entry(weights if is_reusable else None, key, config), *self._recent[: _REMEMBERED - 1]]
        return config

    def _build(self, weights: tuple[FusionWeights, ...], options: SearchOptions) -> SearchConfig:
        """Hotwords and patterns take the longest, so they are reused even where the rest differs."""
        assembly = self._assembly
        hotwords = pattern = None
        for _, known, config in self._recent:
            if (known.hotword_weight, known.hotwords) == (options.hotword_weight, options.hotwords):
                hotwords = config.hotwords
            if known.pattern == options.pattern:
                pattern = config.pattern
        if pattern is None and options.pattern is not None:
            pattern = compile_pattern(options.pattern, assembly.tables, assembly.alphabet)
        hotwords = hotwords or compile_hotwords(assembly, options)
        return build_config(assembly, weights, options, hotwords, pattern or NO_PATTERN)
