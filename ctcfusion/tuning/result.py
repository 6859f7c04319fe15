"""What tuning found, and its forms as a report, CSV and JSON."""

import csv
import io
import json
import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ctcfusion.decoder import Decoder
from ctcfusion.files.atomic import atomic_write
from ctcfusion.lm.mixtures import MultiLanguageModel
from ctcfusion.lm.weights import in_words
from ctcfusion.metrics import ErrorCounts, described
from ctcfusion.support import checks
from ctcfusion.tuning.grid import AXES, OPTION_AXES, WEIGHT_AXES, Point
from ctcfusion.tuning.heat_map import draw
from ctcfusion.tuning.outcomes import GridRow
from ctcfusion.tuning.rescoring import RescoringResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def decoder_at(decoder: Decoder, point: Point) -> Decoder:
    options = {name: value for name, value in point.settings(OPTION_AXES).items() if value is not None}
    decoder = decoder.with_params(**point.settings(WEIGHT_AXES)).with_options(**options)
    if point.mixture_weight is not None and isinstance(decoder._model, MultiLanguageModel):
        share = checks.number("mixture_weight", point.mixture_weight, 0, 1)
        others = decoder._model.weights[:-1]
        rest = [(1 - share) * (own / sum(others) if any(others) else 1 / len(others)) for own in others]
        decoder._model = decoder._model.with_weights([*rest, share])
    return decoder


def _row_fields(row: GridRow) -> dict[str, object]:
    # JSON has no infinity, and float() reads the string back.
    settings = {name: str(value) if value == -math.inf else value for name, value in row.settings(AXES).items()}
    return settings | _error_fields(row.errors) | {"ties_with_best": row.ties_with_best, "cost": row.cost}


def _error_fields(errors: ErrorCounts) -> dict[str, object]:
    return {"wer": errors.wer, "cer": errors.cer} | errors._asdict()


@dataclass(frozen=True, repr=False)
class TuningResult:
    """What `tune` found. Printing it gives a report. Rates are fractions.

    Attributes:
        best: the point that was chosen. It has the lowest cost, unless the weights that set themselves stay.
        grid: all the points that were tried.
        metric: "wer", "cer", or "cost" for a function.
        automatic: the errors with the weights that set themselves. None without a language model.
        greedy: the errors of greedy decoding.
        without_lm: the errors of the search without the language model.
        gain: the metric without the language model, minus that of `best`.
        gain_interval: the paired 95% bootstrap interval of the gain.
        cross_validated: the errors when each fifth of the data is decoded at the best point for the rest. Expect
            these of new data.
        search_errors: how many of the best point's word errors are in utterances whose reference scores better than
            the text found. A wider search can mend those, and only better models the others.
        unknown_word_rate: the share of reference words that a word-level model lacks.
        edges: the weights whose best value lies on an edge of the given grid.
        rescoring: with a rescorer, its best weights and whether it gains. The other figures are the first pass's.
    """

    best: GridRow
    grid: list[GridRow]
    metric: str
    automatic: ErrorCounts | None
    greedy: ErrorCounts
    without_lm: ErrorCounts
    gain: float
    gain_interval: tuple[float, float]
    cross_validated: ErrorCounts | None
    search_errors: int
    unknown_word_rate: float | None
    edges: list[str]
    _decoder: Decoder = field(compare=False)
    rescoring: RescoringResult | None = None

    @property
    def alpha(self) -> float | None:
        """The alpha of `best`, which is None if it is best left to set itself."""
        return self.best.alpha

    @property
    def beta(self) -> float | None:
        """The beta of `best`, which is None if it is best left to set itself."""
        return self.best.beta

    @property
    def wer(self) -> float:
        """The word error rate of `tuned_decoder`."""
        return (self.rescoring or self.best).errors.wer

    @property
    def cer(self) -> float:
        """The character error rate of `tuned_decoder`."""
        return (self.rescoring or self.best).errors.cer

    @property
    def options(self) -> dict[str, float | None]:
        """The best point's search options, by the names that `decode` takes."""
        return self.best.settings(OPTION_AXES)

    def tuned_decoder(self) -> Decoder:
        """A copy of the decoder with the best weights, and with the options, hotwords and rescorer of the tuning.

        Example:
            >>> error_counts(result.tuned_decoder().decode_batch(None, utterances), references).wer == result.wer
            True
        """
        rescorer = self.rescoring.rescorer if self.rescoring else None
        return decoder_at(self._decoder, self.best).with_options(rescorer=rescorer)

    def __repr__(self) -> str:
        weights = f"alpha={in_words(self.alpha)}, beta={in_words(self.beta)}"
        rate = f"cer={self.cer:.4f}" if self.metric == "cer" else f"wer={self.wer:.4f}"
        return f"TuningResult({weights}, {rate}, {len(self.grid)} points)"

    def __str__(self) -> str:
        return report(self)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """Make a table with a row for each point.

        Args:
            path: a file to write it to.

        Returns:
            The table as text.

        Example:
            >>> result.to_csv().startswith("alpha,beta,")
            True
        """
        text = io.StringIO()
        writer = csv.DictWriter(text, _row_fields(self.best), lineterminator="\n")
        writer.writeheader()
        writer.writerows(map(_row_fields, self.grid))
        return _written(text.getvalue(), path)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """Put the whole result into JSON.

        Args:
            path: a file to write it to.

        Returns:
            The JSON text.

        Example:
            >>> text = result.to_json("tuning.json")
        """
        baselines = {name: getattr(self, name) for name in ("cross_validated", "automatic", "without_lm", "greedy")}
        figures = ("metric", "gain", "gain_interval", "search_errors", "unknown_word_rate", "edges")
        content = {
            "best": _row_fields(self.best),
            **{name: errors and _error_fields(errors) for name, errors in baselines.items()},
            **{name: getattr(self, name) for name in figures},
            "grid": list(map(_row_fields, self.grid)),
        }
        if second := self.rescoring:
            gain = {"gain": second.gain, "gain_interval": second.gain_interval}
            content["rescoring"] = {**second.weights._asdict(), **_error_fields(second.errors), **gain}
        return _written(json.dumps(content, indent=1, default=float) + "\n", path)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw the metric over alpha and beta. It needs the extra `plot`.

        Args:
            path: a .png, .svg or .pdf file to save the picture to.

        Returns:
            The matplotlib figure.

        Example:
            >>> figure = result.plot("tuning.png")
        """
        return draw(self.grid, self.best, self.metric, self.gain, path)


def _written(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        with atomic_write(path) as file:
            file.write(text.encode())
    return text


# --- The report.

_ROWS_SHOWN = 10
_TITLE_WIDTH = 17


def report(result: TuningResult) -> str:
    varied = [name for name in AXES if len({getattr(row, name) for row in result.grid}) > 1]
    axes = list(dict.fromkeys(["alpha", "beta", *varied]))
    findings = [
        f"{title + ':':{_TITLE_WIDTH}}{described(value, result.metric) if isinstance(value, ErrorCounts) else value}"
        for title, value in _findings(result, axes).items()
    ]
    return "\n".join([*_table(result, axes), "", *findings])


def _table(result: TuningResult, axes: list[str]) -> list[str]:
    best_first = sorted(result.grid, key=lambda row: (row is not result.best, row.cost))
    rows = [_cells(result, row, axes) for row in best_first[:_ROWS_SHOWN]]
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, cells, widths)).rstrip() for cells in table]


def _cells(result: TuningResult, row: GridRow, axes: list[str]) -> dict[str, str]:
    """Return a row's cells by their columns' titles."""
    cells = {name: in_words(getattr(row, name)) for name in axes}
    if result.metric == "cost":
        cells["cost"] = f"{row.cost:.4g}"
    verdict = "ties" if row.ties_with_best else ""
    if result.metric == "cer":
        cells["CER"] = ""  # which puts that column first
    return cells | {
        "WER": f"{row.wer:.2%}",
        "CER": f"{row.cer:.2%}",
        "sub": str(row.errors.substitutions),
        "del": str(row.errors.deletions),
        "ins": str(row.errors.insertions),
        "": "best" if row is result.best else verdict,
    }


def _findings(result: TuningResult, axes: list[str]) -> dict[str, object]:
    ties = sum(row.ties_with_best for row in result.grid) - 1
    settings = _in_words(result.best.settings(axes))
    findings: dict[str, object] = {
        "Best": f"{settings} ({len(result.grid)} points tried, {ties} others within noise of it)",
        "Tuned": result.best.errors,
    }
    if result.cross_validated:
        findings["Cross-validated"] = result.cross_validated
    if result.automatic:
        findings["Automatic"] = result.automatic
    if any(row.cost < result.best.cost for row in result.grid):
        findings["Note"] = "other weights did better on these utterances, but by no more than noise"
    findings["Without LM"] = result.without_lm
    findings["Greedy"] = result.greedy
    findings["Gain from LM"] = _gain_in_words(result.metric, result.gain, result.gain_interval)
    findings["Search errors"] = f"{result.search_errors} of the {result.best.errors.word_errors} word errors"
    if result.unknown_word_rate is not None:
        findings["Unknown to LM"] = f"{result.unknown_word_rate:.2%} of reference words"
    if result.edges:
        findings["Warning"] = f"the best {' and '.join(result.edges)} is on the edge of the grid; extend it"
    if second := result.rescoring:
        findings["Rescorer"] = _in_words(second.weights._asdict())
        findings["Rescored"] = second.errors
        findings["Its gain"] = f"cross-validated, {_gain_in_words(result.metric, second.gain, second.gain_interval)}"
    return findings


def _in_words(settings: dict[str, float]) -> str:
    return ", ".join(f"{name} {in_words(value)}" for name, value in settings.items())


def _gain_in_words(metric: str, gain: float, interval: tuple[float, float]) -> str:
    low, high = interval
    if metric == "cost":
        amount = f"{gain:.4g}, 95% interval {low:.4g} to {high:.4g}"
    else:
        amount = f"{gain * 100:.2f} points of {metric.upper()}, 95% interval {low * 100:.2f} to {high * 100:.2f}"
    return amount if low > 0 else f"{amount}: it may be noise"
