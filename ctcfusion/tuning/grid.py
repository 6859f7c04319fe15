"""The settings that can be tuned, and which points to try."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Point:
    """One value for each axis. A weight that is None sets itself, and an option is as the decoder has it."""

    alpha: float | None
    beta: float | None
    unk_score_offset: float | None
    hotword_weight: float | None
    beam_width: int | None
    beam_prune_logp: float | None
    token_min_logp: float | None
    mixture_weight: float | None  # the share of the last model

    def settings(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the values of these axes, by name."""
        return {name: getattr(self, name) for name in names}


AXES = tuple(field.name for field in dataclasses.fields(Point))
WEIGHT_AXES = ("alpha", "beta", "unk_score_offset")
PRUNING_AXES = ("beam_width", "beam_prune_logp", "token_min_logp")
OPTION_AXES = ("hotword_weight", *PRUNING_AXES)


@dataclass(frozen=True)
class Free:
    """An axis that is searched: coarse to fine from `start`, between `least` and `most`."""

    start: float
    steps: tuple[float, float, float]
    least: float = -float("inf")
    most: float = float("inf")

    def nearest(self, value: float) -> float:
        """Bring a value within the axis's range, and round it so that two ways to one value give one point."""
        return min(max(round(value, 6), self.least), self.most)


FREE_ALPHA = Free(0.5, (0.3, 0.1, 0.05), least=0.0)  # it starts at the mean that it sets itself to
FREE_BETA = Free(0.75, (1.5, 0.5, 0.25))
FREE_OFFSET = Free(-4.0, (2.0, 1.0, 0.5), most=0.0)
FREE_SHARE = Free(0.5, (0.3, 0.15, 0.05), least=0.02, most=0.98)  # and this at the mixture's own

Axes = Mapping[str, Sequence | Free]

_COUPLED = ("alpha", "beta")  # their valley runs diagonally, so they move together
_LEVELS = 3  # step sizes
_MOST_MOVES = 40  # at each step size
_GOOD_POINTS = 5  # between which it looks last


def explore(axes: Axes, costs_at: Callable[[list[Point]], list[float]]) -> Point:
    """Return the best point found. Where a neighbour of the centre is better, it becomes the centre."""
    free = {name: axis for name, axis in axes.items() if isinstance(axis, Free)}
    tried: dict[Point, float] = {}

    def visit(points: list[Point]) -> Point:
        tried.update(zip(points, costs_at(points), strict=True))
        return min(tried, key=tried.__getitem__)

    centre = {name: axis.start for name, axis in free.items()}
    for level in range(_LEVELS):
        for _ in range(_MOST_MOVES):
            before = centre
            centre = visit(_neighbours(axes, centre, level)).settings(list(free))
            if centre == before:
                break
    # The floor of the valley is flat and bumpy, so the best may lie between the good points.
    good = sorted(tried, key=tried.__getitem__)[:_GOOD_POINTS]
    return visit([_between(a, b, free) for a, b in itertools.combinations(good, 2)])


def _neighbours(axes: Axes, centre: dict[str, float], level: int) -> list[Point]:
    """List the whole grid of the given axes, at the centre and around it.

    The centre comes first, so that it wins a tie.
    """

    def values(name: str, moving: Sequence[str]) -> Sequence:
        axis = axes[name]
        if not isinstance(axis, Free):
            return axis
        shifts = (0, -axis.steps[level], axis.steps[level]) if name in moving else (0,)
        return [axis.nearest(centre[name] + shift) for shift in shifts]

    groups = [_COUPLED, *([name] for name in centre if name not in _COUPLED)]
    rows = (row for moving in groups for row in itertools.product(*(values(name, moving) for name in AXES)))
    return [Point(*row) for row in dict.fromkeys(rows)]


def _between(a: Point, b: Point, free: dict[str, Free]) -> Point:
    """Return the point halfway, rounded to the finest steps."""
    middle: dict[str, Any] = {}
    for name, axis in free.items():
        steps = round(((getattr(a, name) + getattr(b, name)) / 2 - axis.start) / axis.steps[-1])
        middle[name] = axis.nearest(axis.start + steps * axis.steps[-1])
    return dataclasses.replace(a, **middle)


def edges(axes: Axes, best: Point) -> list[str]:
    """Name the weights whose best value is the first or last that was given, with room to go further."""
    return [
        name
        for name, values in axes.items()
        if name not in PRUNING_AXES
        and not isinstance(values, Free)
        and len(values) > 1
        and getattr(best, name) in (min(values), max(values))
        and (name, getattr(best, name)) != ("alpha", 0)
    ]
