"""From what the user gave to the axes of the grid."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ctcfusion.decoder import Decoder
from ctcfusion.lm.mixtures import LinearMixture, MultiLanguageModel
from ctcfusion.support import checks
from ctcfusion.tuning import grid
from ctcfusion.tuning.grid import OPTION_AXES, WEIGHT_AXES, Axes


def choose_axes(decoder: Decoder, given: dict[str, Any]) -> Axes:
    """The values that were given, or else an axis to search, or else the decoder's own value."""
    given = {name: _checked_values(name, values) for name, values in given.items() if values is not None}
    _check_effects(decoder, given)
    axes = _own_values(decoder) | _free_axes(decoder, has_grid=any(name in given for name in WEIGHT_AXES)) | given
    if decoder.language_model is None:
        axes |= {"alpha": [0.0], "beta": [0.0]}
    return axes


def _own_offset(decoder: Decoder) -> float | None:
    """None unless all its models have the same."""
    offsets = {own.unk_score_offset for own in decoder._weights}
    return offsets.pop() if len(offsets) == 1 else None


def _own_values(decoder: Decoder) -> dict[str, Sequence | grid.Free]:
    axes: dict[str, Sequence | grid.Free] = {name: [None] for name in grid.AXES}
    axes["unk_score_offset"] = [_own_offset(decoder)]
    return axes | {name: [getattr(decoder._options, name)] for name in OPTION_AXES}


def _free_axes(decoder: Decoder, has_grid: bool) -> dict[str, Sequence | grid.Free]:
    """A user who gives a grid of weights gets no further axes."""
    axes: dict[str, Sequence | grid.Free] = {"alpha": grid.FREE_ALPHA, "beta": grid.FREE_BETA}
    if has_grid:
        return axes
    offset = _own_offset(decoder)
    if offset is not None and decoder._engine.tables.knows_words:
        axes["unk_score_offset"] = dataclasses.replace(grid.FREE_OFFSET, start=offset, most=max(offset, 0.0))
    if isinstance(decoder.language_model, LinearMixture):
        axes["mixture_weight"] = dataclasses.replace(grid.FREE_SHARE, start=decoder.language_model.weights[-1])
    return axes


def _check_effects(decoder: Decoder, given: dict[str, list]) -> None:
    """An axis that changes nothing would give a best point that means nothing."""
    if "mixture_weight" in given and not isinstance(decoder.language_model, MultiLanguageModel):
        raise ValueError("mixture_weights need a mixture of language models")
    if "hotword_weight" in given and not decoder._options.hotwords:
        raise ValueError("hotword_weights need hotwords=")
    if decoder.language_model is None:
        if given.keys().isdisjoint(OPTION_AXES) and not decoder.rescorer:
            raise ValueError("The decoder has no language model, so alpha and beta would change nothing")
    elif decoder.with_params(alpha=0)._weights == decoder.with_params(alpha=1)._weights:
        raise TypeError("This language model applies its own weights; give LanguageModel a WordScorer to tune it")


def _checked_values(name: str, values: Any) -> list:
    check: Any = checks.count if name == "beam_width" else functools.partial(checks.number, least=-math.inf)
    given = values if np.iterable(values) else [values]
    listed = list(dict.fromkeys(check(name, value) for value in given))
    if not listed:
        raise ValueError(f"The list of values for {name} is empty")
    return listed
