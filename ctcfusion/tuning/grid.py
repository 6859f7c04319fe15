"""Which points to try."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


class Point(NamedTuple):
    alpha: float
    beta: float
    unk_score_offset: float | None  # None keeps each model's own
    hotword_weight: float
    beam_width: int
    beam_prune_logp: float | None
    token_min_logp: float


Axes = Mapping[str, Sequence | None]
"""The values to try for each field of `Point`. None, for alpha or beta, leaves them to the search."""

_START = {"alpha": 0.5, "beta": 0.75}
_STEPS = ({"alpha": 0.3, "beta": 1.5}, {"alpha": 0.1, "beta": 0.5}, {"alpha": 0.05, "beta": 0.25})
_MOST_MOVES, _GOOD_POINTS = 40, 5


def explore(axes: Axes, errors_at: Callable[[list[Point]], list[float]]) -> Point:
    """The best point found. Around it lie its eight neighbours; where one is better, it becomes the centre."""
    free = [name for name in _START if axes[name] is None]
    tried: dict[Point, float] = {}

    def visit(points: list[Point]) -> Point:
        tried.update(zip(points, errors_at(points), strict=True))
        return min(tried, key=tried.__getitem__)

    centre = _START
    for steps in _STEPS:
        for _ in range(_MOST_MOVES):
            around = {name: _neighbours(name, centre[name], steps[name]) for name in free}
            values = [around.get(name) or axes[name] or () for name in Point._fields]
            before, centre = (centre, visit(list(map(Point._make, itertools.product(*values))))._asdict())
            if all(centre[name] == before[name] for name in free):
                break
    # The floor of the valley is flat and bumpy, so the best may lie between the good points.
    good = sorted(tried, key=tried.__getitem__)[:_GOOD_POINTS]
    return visit([_between(a, b, free) for a, b in itertools.combinations(good, 2)])


def _between(a: Point, b: Point, names: list[str]) -> Point:
    middle = a._asdict()
    for name in names:
        step = _STEPS[-1][name]
        middle[name] = round(round((getattr(a, name) + getattr(b, name)) / 2 / step) * step, 6)
    return Point(**middle)


def _neighbours(name: str, centre: float, step: float) -> list[float]:
    """The centre comes first, so that it wins a tie."""
    values = [round(centre + offset, 6) for offset in (0, -step, step)]
    return list(dict.fromkeys(max(value, 0.0) for value in values)) if name == "alpha" else values


def edges(axes: Axes, best: Point) -> list[str]:
    """The weights whose best value is the first or last that was given, with room to go further."""
    return [
        name
        for name in Point._fields[:4]
        if len(values := axes[name] or ()) > 1
        and getattr(best, name) in (min(values), max(values))
        and (name, getattr(best, name)) != ("alpha", 0)
    ]
