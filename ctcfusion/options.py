"""The options of every call that searches."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ctcfusion.support import checks
from ctcfusion.text.hotwords import Hotword, HotwordList

MAX_BEAM_WIDTH = 1_000_000


class SearchOptions(NamedTuple):
    """How to search. Every call that searches takes these by name, and `Decoder.with_options` sets them for all calls.

    An option that is None is left to the decoder's own options, and failing that to the default.

    Attributes:
        beam_width: the most hypotheses kept after a frame.
        beam_prune_logp: hypotheses further than this below the best are dropped.
        token_min_logp: labels less likely than this are not tried, unless they lead their frame.
        hotwords: a phrase to favour, a list of phrases or `Hotword`s, or a dict from phrase to weight.
        hotword_weight: the bonus for each word of a phrase that has no weight of its own.
        lm_start_state: the `last_lm_state` of the hypothesis that this text continues.
        pattern: a regular expression that the whole text must match.

    Example:
        >>> decoder.with_options(beam_width=100).options.beam_width
        100
    """

    beam_width: int | None = None
    beam_prune_logp: float | None = None
    token_min_logp: float | None = None
    hotwords: HotwordList | None = None
    hotword_weight: float | None = None
    lm_start_state: object = None
    pattern: str | re.Pattern[str] | None = None


NO_OPTIONS = SearchOptions()


class _Keep:
    def __repr__(self) -> str:
        return "KEEP"


KEEP: Any = _Keep()
"""The default of an option that None would clear."""


_pick_options = operator.itemgetter(*SearchOptions._fields)


def options_among(arguments: dict[str, object]) -> SearchOptions:
    """From the `locals()` of a call that names every option in its signature."""
    return tuple.__new__(SearchOptions, _pick_options(arguments))


def given_options(options: SearchOptions) -> dict[str, Any]:
    """By name, those that are not None."""
    return {name: value for name, value in zip(SearchOptions._fields, options, strict=True) if value is not None}


def with_defaults(options: SearchOptions, defaults: SearchOptions) -> SearchOptions:
    """The options that were given, and `defaults` for the rest."""
    if defaults is NO_OPTIONS:
        return options
    return SearchOptions._make(default if own is None else own for own, default in zip(options, defaults, strict=True))


def checked(options: SearchOptions) -> SearchOptions:
    """With plain Python numbers, and with hotwords that can be read twice and that the caller cannot change."""
    pattern = options.pattern
    if pattern is not None and not isinstance(getattr(pattern, "pattern", pattern), str):
        raise TypeError(f"pattern must be a regular expression, as a string or compiled, not {pattern!r}")
    given = given_options(options)
    return options._replace(**{name: check(name, given[name]) for name, check in _CHECKS.items() if name in given})


def checked_nbest(nbest: int | None) -> int | None:
    return None if nbest is None else min(checks.count("nbest", nbest), MAX_BEAM_WIDTH)


def _copied_hotwords(name: str, hotwords: HotwordList) -> HotwordList:
    if isinstance(hotwords, Mapping):
        return dict(hotwords)
    if isinstance(hotwords, str | Hotword):
        return [hotwords]
    if not isinstance(hotwords, Iterable):
        raise TypeError(f"{name} must be a phrase, a list of phrases or a dict, not {hotwords!r}")
    return list(hotwords)


_log_probability = functools.partial(checks.number, least=-math.inf, most=0)
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "beam_width": functools.partial(checks.count, most=MAX_BEAM_WIDTH),
    "beam_prune_logp": _log_probability,
    "token_min_logp": _log_probability,
    "hotwords": _copied_hotwords,
    "hotword_weight": checks.number,
}
