"""The options of every call that searches."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypedDict

from ctcfusion import checks

MAX_BEAM_WIDTH = 1_000_000

HotwordList = str | Iterable[str] | Mapping[str, float]


class Options(NamedTuple):
    """The names, order and meanings are pyctcdecode's. The defaults are for this search."""

    beam_width: int = 32
    beam_prune_logp: float | None = None
    token_min_logp: float = -7.0
    hotwords: HotwordList | None = None
    hotword_weight: float = 5.0
    lm_start_state: Any = None

    def checked(self) -> "Options":
        prune = self.beam_prune_logp
        return self._replace(
            beam_width=checks.count("beam_width", self.beam_width, MAX_BEAM_WIDTH),
            beam_prune_logp=None if prune is None else checks.number("beam_prune_logp", prune, -math.inf, 0),
            token_min_logp=checks.number("token_min_logp", self.token_min_logp, -math.inf, 0),
            hotword_weight=checks.number("hotword_weight", self.hotword_weight),
        )


class SearchOptions(TypedDict, total=False):
    """`Options` as keywords. They may also be given by position, in this order."""

    beam_width: int
    """The most hypotheses kept after a frame."""
    beam_prune_logp: float | None
    """Hypotheses further than this below the best are dropped. By default -6, or lower for a large alpha."""
    token_min_logp: float
    """Labels less likely than this are not tried, unless they lead their frame."""
    hotwords: HotwordList | None
    """Phrases to favour, or a dict from phrase to weight."""
    hotword_weight: float
    """The bonus for each word of a phrase that has no weight of its own."""
    lm_start_state: Any
    """The `last_lm_state` of the hypothesis that this text continues."""
