"""The picture of a tuning result."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ctcfusion.files.atomic import atomic_write
from ctcfusion.lm.weights import in_words
from ctcfusion.support.extras import import_extra
from ctcfusion.tuning.outcomes import GridRow

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS = 400
_ACCENT = "#d62728"
_COLOUR_RANGE = 4  # times the median's distance from the best. A few terrible corners would use up the colours.
_BORDER = 2  # pixels, in which the outline of the ties closes


def import_matplotlib(module: str) -> Any:
    return import_extra(f"matplotlib.{module}", "plot", "The heat map")


def draw(
    grid: Sequence[GridRow], best: GridRow, metric: str, gain: float, path: str | os.PathLike[str] | None
) -> "Figure":
    """Draw the map. Each place takes the colour of the nearest point tried, at the best values of its other axes."""
    placed = [row for row in grid if row.alpha is not None and row.beta is not None]
    worst_first = sorted(placed, key=lambda row: -row.cost)
    rows = list({(row.alpha, row.beta): row for row in worst_first}.values())
    factor, metric, unit = (1, "cost", "") if metric == "cost" else (100, metric.upper(), "%")
    alphas, betas = np.array([(row.alpha, row.beta) for row in rows]).T
    rates = np.array([row.cost * factor for row in rows])
    x, x_distances = _axis(alphas)
    y, y_distances = _axis(betas)
    nearest = np.array([np.argmin(x_distances + row, axis=1) for row in y_distances])

    figure = import_matplotlib("figure").Figure(figsize=(7.5, 5.5), layout="constrained")
    axes = figure.subplots()
    ceiling = _colour_ceiling(rates)
    image = axes.pcolormesh(x, y, rates[nearest], cmap="YlGnBu", vmax=ceiling, rasterized=True)
    figure.colorbar(image, label=f"{metric} {unit}", extend="max" if ceiling < rates.max() else "neither")
    ties = np.array([row.ties_with_best for row in rows])[nearest]
    inner_ties = np.pad(ties[_BORDER:-_BORDER, _BORDER:-_BORDER], _BORDER)
    axes.contour(x, y, inner_ties, levels=[0.5], colors=_ACCENT, linewidths=1.5)

    axes.scatter(alphas, betas, s=12, color="white", edgecolors="black", linewidths=0.6, label="tried")
    if best in placed:
        axes.scatter(best.alpha, best.beta, s=260, marker="*", color=_ACCENT, edgecolors="white", label="best")
    outline = import_matplotlib("lines").Line2D([], [], color=_ACCENT, label="within noise of the best")
    handles = [*axes.get_legend_handles_labels()[0], outline]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    title = f"{metric} {best.cost * factor:.2f}{unit} at alpha {in_words(best.alpha)}, beta {in_words(best.beta)}"
    without = (best.cost + gain) * factor
    axes.set(
        xlabel="alpha (language model weight)",
        ylabel="beta (word bonus)",
        title=f"{title} ({without:.2f}{unit} without LM)",
    )

    if path is not None:
        with atomic_write(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=130)
    return figure


def _colour_ceiling(rates: np.ndarray) -> float:
    spread = np.median(rates) - rates.min()
    return min(rates.max(), rates.min() + _COLOUR_RANGE * spread) if spread else rates.max()


def _axis(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return pixel positions, and the squared distance from each to each value, in units of the axis's length."""
    distinct = np.unique(values)
    margins = np.diff(distinct)[[0, -1]] / 2 if len(distinct) > 1 else (0.05, 0.05)
    pixels = np.linspace(distinct[0] - margins[0], distinct[-1] + margins[1], _PIXELS)
    return pixels, ((pixels[:, None] - values) / np.ptp(pixels)) ** 2
