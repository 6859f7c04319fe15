"""The search options. Each is declared once, as a field of `SearchOptions`.

Its check, its help, its flag on the command line, its place in a saved folder and its argument of `tune` all come from
that declaration. The calls of `Decoder` name each option in their signatures, and a test holds them to it.

The command line imports this module for its help, so it must not import NumPy or Numba.
"""

import functools
import inspect
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

from ctcfusion.support import checks

if TYPE_CHECKING:
    from ctcfusion.text.hotwords import HotwordList
else:
    HotwordList = Any

F = TypeVar("F", bound=Callable[..., Any])

MAX_BEAM_WIDTH = 1_000_000


class Option(NamedTuple):
    """All that is said about an option beside its name and type."""

    help: str
    check: Callable[[str, Any], Any] | None = None  # It takes the name and a value, and returns the value to use.
    flag_type: type | None = None  # Without one, the command line does not take the option as it is.


def _checked_hotwords(name: str, hotwords: Any) -> Any:
    """Check the hotwords, and return a copy that can be read twice and that the caller cannot change."""
    if isinstance(hotwords, Mapping):
        return dict(hotwords)
    if isinstance(hotwords, str) or hasattr(hotwords, "sounds_like"):
        return [hotwords]
    if not isinstance(hotwords, Iterable):
        raise TypeError(f"{name} must be a phrase, a list of phrases or a dict, not {hotwords!r}")
    return list(hotwords)


def _checked_pattern(name: str, pattern: Any) -> Any:
    if not isinstance(getattr(pattern, "pattern", pattern), str):
        raise TypeError(f"{name} must be a regular expression, as a string or compiled, not {pattern!r}")
    return pattern


_width = functools.partial(checks.count, most=MAX_BEAM_WIDTH)
_log_probability = functools.partial(checks.number, least=-math.inf, most=0)


class SearchOptions(NamedTuple):
    """How to search. Every call that searches takes these by name, and `Decoder.with_options` sets them for all calls.

    An option that is None is left to the decoder's own options, and failing that to the default. `Decoder.decode`
    describes each.

    Example:
        >>> decoder.with_options(beam_width=100).options.beam_width
        100
    """

    beam_width: Annotated[int | None, Option("the most hypotheses kept after a frame.", _width, int)] = None
    beam_prune_logp: Annotated[
        float | None, Option("hypotheses further than this below the best are dropped.", _log_probability, float)
    ] = None
    token_min_logp: Annotated[
        float | None,
        Option("labels less likely than this are not tried, unless they lead their frame.", _log_probability, float),
    ] = None
    hotwords: Annotated[
        HotwordList | None,
        Option(
            "a phrase to favour, a list of phrases or `Hotword`s, or a dict from phrase to weight.", _checked_hotwords
        ),
    ] = None
    hotword_weight: Annotated[
        float | None, Option("the bonus for each word of a phrase that has no weight of its own.", checks.number, float)
    ] = None
    lm_start_state: Annotated[object, Option("the `last_lm_state` of the hypothesis that this text continues.")] = None
    pattern: Annotated[
        str | re.Pattern[str] | None,
        Option("a regular expression that the whole text must match.", _checked_pattern, str),
    ] = None


OPTIONS: dict[str, Option] = {name: hint.__metadata__[0] for name, hint in SearchOptions.__annotations__.items()}
NO_OPTIONS = SearchOptions()


class _Keep:
    def __repr__(self) -> str:
        return "KEEP"


KEEP: Any = _Keep()
"""This is the default of an argument that None would clear."""

_pick_options = operator.itemgetter(*SearchOptions._fields)


def options_among(arguments: dict[str, object]) -> SearchOptions:
    """Pick the options from the `locals()` of a call that names every one in its signature."""
    return tuple.__new__(SearchOptions, _pick_options(arguments))


def names_the_options(function: F) -> F:
    """Let the signature of a function that takes `**options` show each option by name."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint.__origin__)
        for name, hint in SearchOptions.__annotations__.items()
    ]
    function.__signature__ = signature.replace(parameters=[*own, *options])  # type: ignore[attr-defined]
    return function


def given_options(options: SearchOptions) -> dict[str, Any]:
    """Return the options that are not None, by name."""
    return {name: value for name, value in zip(SearchOptions._fields, options, strict=True) if value is not None}


def with_defaults(options: SearchOptions, defaults: SearchOptions) -> SearchOptions:
    """Return the options that were given, and `defaults` for the rest."""
    if defaults is NO_OPTIONS:
        return options
    return SearchOptions._make(default if own is None else own for own, default in zip(options, defaults, strict=True))


def checked(options: SearchOptions) -> SearchOptions:
    """Raise an error for a bad value. The result has plain Python numbers, and shares nothing with the caller."""
    given = given_options(options).items()
    return options._replace(**{name: check(name, value) for name, value in given if (check := OPTIONS[name].check)})


def checked_nbest(nbest: int | None) -> int | None:
    return None if nbest is None else min(checks.count("nbest", nbest), MAX_BEAM_WIDTH)
