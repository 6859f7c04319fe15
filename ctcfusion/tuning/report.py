"""A tuning result in words."""

from typing import TYPE_CHECKING

from ctcfusion.lm.weights import in_words
from ctcfusion.metrics import ErrorCounts, described
from ctcfusion.tuning.grid import AXES

if TYPE_CHECKING:
    from ctcfusion.tuning.result import GridRow, TuningResult

_ROWS_SHOWN = 10
_TITLE_WIDTH = 17


def report(result: "TuningResult") -> str:
    varied = [name for name in AXES if len({getattr(row, name) for row in result.grid}) > 1]
    axes = list(dict.fromkeys(["alpha", "beta", *varied]))
    findings = [
        f"{title + ':':{_TITLE_WIDTH}}{described(value, result.metric) if isinstance(value, ErrorCounts) else value}"
        for title, value in _findings(result, axes).items()
    ]
    return "\n".join([*_table(result, axes), "", *findings])


def _table(result: "TuningResult", axes: list[str]) -> list[str]:
    best_first = sorted(result.grid, key=lambda row: (row is not result.best, row.cost))
    rows = [_cells(result, row, axes) for row in best_first[:_ROWS_SHOWN]]
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, cells, widths)).rstrip() for cells in table]


def _cells(result: "TuningResult", row: "GridRow", axes: list[str]) -> dict[str, str]:
    """By their columns' titles."""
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


def _findings(result: "TuningResult", axes: list[str]) -> dict[str, object]:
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
