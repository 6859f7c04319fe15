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
from ctcfusion.tuning.grid import OPTION_AXES, WEIGHT_AXES, Axes, Point


def given_axes(decoder: Decoder, arguments: dict[str, Any]) -> dict[str, list]:
    """The values that were given, checked."""
    given = {name: _checked_values(name, values) for name, values in arguments.items() if values is not None}
    _check_effects(decoder, given)
    return given


def has_grid(given: dict[str, list]) -> bool:
    """A user who gives a grid of weights gets its best point, and no further axes."""
    return any(name in given for name in WEIGHT_AXES)


def own_axes(decoder: Decoder, given: dict[str, list]) -> dict[str, Sequence | grid.Free]:
    """Those that were given, and for the others the decoder's own value."""
    axes: dict[str, Sequence | grid.Free] = {name: [None] for name in grid.AXES}
    offsets = {own.unk_score_offset for own in decoder._weights}
    if len(offsets) == 1:
        axes["unk_score_offset"] = list(offsets)
    axes |= {name: [getattr(decoder._options, name)] for name in OPTION_AXES} | given
    return axes if decoder.language_model else axes | {"alpha": [0.0], "beta": [0.0]}


def searched_axes(decoder: Decoder, given: dict[str, list], alpha: float) -> list[Axes]:
    """The searches to make, in which `alpha` is where that axis starts."""
    axes = own_axes(decoder, given)
    if decoder.language_model is None:
        return [axes]
    step = grid.FREE_ALPHA.steps[-1]
    free_alpha = {"alpha": dataclasses.replace(grid.FREE_ALPHA, start=round(round(alpha / step) * step, 6))}
    free_both = free_alpha | {"beta": grid.FREE_BETA}
    if has_grid(given):
        return [axes | free_both | given]
    if isinstance(decoder.language_model, LinearMixture) and "mixture_weight" not in given:
        axes["mixture_weight"] = dataclasses.replace(grid.FREE_SHARE, start=decoder.language_model.weights[-1])
    return [axes, axes | free_alpha, axes | free_both]


def offsets_at(point: Point) -> Axes:
    """A cost by length in place of the spelling of unknown words, with everything else as at this point."""
    return {name: [value] for name, value in vars(point).items()} | {"unk_score_offset": grid.FREE_OFFSET}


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
