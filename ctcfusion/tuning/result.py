"""What tuning found, and its forms as a table, CSV and JSON."""

import csv
import io
import json
import math
import os
from dataclasses import dataclass, field
from typing import Any

from ctcfusion.decoder import Decoder
from ctcfusion.files.atomic import atomic_write
from ctcfusion.metrics import ErrorCounts
from ctcfusion.tuning.grid import Point

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class GridRow:
    alpha: float
    beta: float
    unk_score_offset: float | None
    hotword_weight: float
    beam_width: int
    beam_prune_logp: float | None
    token_min_logp: float
    errors: ErrorCounts
    ties_with_best: bool
    """The paired 95% bootstrap interval of its difference from the best point includes zero."""

    @property
    def wer(self) -> float:
        return self.errors.wer

    @property
    def cer(self) -> float:
        return self.errors.cer

    def as_dict(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in Point._fields}
        # JSON has no infinity, and float() reads the string back.
        finite = {name: str(value) if value == -math.inf else value for name, value in settings.items()}
        return finite | _rates(self.errors) | {"ties_with_best": self.ties_with_best}


def _rates(errors: ErrorCounts) -> dict[str, Any]:
    return {"wer": errors.wer, "cer": errors.cer} | errors._asdict()


@dataclass(frozen=True, repr=False)
class TuningResult:
    """Rates are fractions. `alpha`, `beta`, `wer` and `cer` are those of `best`."""

    best: GridRow
    grid: list[GridRow]
    metric: str
    greedy: ErrorCounts
    without_lm: ErrorCounts
    gain_interval: tuple[float, float]
    """The paired 95% bootstrap interval of the metric without the language model minus that of `best`."""
    cross_validated: ErrorCounts | None
    """With each fifth of the data decoded at the best point for the rest: what to expect of new data."""
    unknown_word_rate: float | None
    """The share of reference words that a word-level model lacks."""
    edges: list[str]
    """The weights whose best value lies on an edge of the given grid."""
    _decoder: Decoder = field(compare=False)

    @property
    def alpha(self) -> float:
        return self.best.alpha

    @property
    def beta(self) -> float:
        return self.best.beta

    @property
    def wer(self) -> float:
        return self.best.wer

    @property
    def cer(self) -> float:
        return self.best.cer

    @property
    def options(self) -> dict[str, Any]:
        """The best point's search options. They belong to a call, so pass them to `decode`."""
        return {name: getattr(self.best, name) for name in Point._fields[3:]}

    def tuned_decoder(self) -> Decoder:
        """A copy of the decoder with the best weights."""
        return self._decoder.with_params(alpha=self.alpha, beta=self.beta, unk_score_offset=self.best.unk_score_offset)

    def __repr__(self) -> str:
        return f"TuningResult(alpha={self.alpha:g}, beta={self.beta:g}, wer={self.wer:.4f}, {len(self.grid)} points)"

    def __str__(self) -> str:
        varied = [name for name in Point._fields if len({getattr(row, name) for row in self.grid}) > 1]
        names = list(dict.fromkeys(["alpha", "beta", *varied]))
        ranked = sorted(self.grid, key=lambda row: (getattr(row, self.metric), row is not self.best))
        table = [[*names, "WER", "CER", "sub", "del", "ins", ""]]
        for row in ranked[:_ROWS_SHOWN]:
            note = "best" if row is self.best else "ties" if row.ties_with_best else ""
            rates = [f"{row.wer:.2%}", f"{row.cer:.2%}", *map(str, row.errors[:3]), note]
            table.append([f"{getattr(row, name):g}" for name in names] + rates)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, cells, widths)).rstrip() for cells in table]
        return "\n".join([*lines, "", *self._findings(names)])

    def _findings(self, names: list[str]) -> list[str]:
        low, high = self.gain_interval
        gain = getattr(self.without_lm, self.metric) - getattr(self.best, self.metric)
        ties = sum(row.ties_with_best for row in self.grid) - 1
        settings = ", ".join(f"{name} {getattr(self.best, name):g}" for name in names)
        findings = {
            "Best": f"{settings} ({len(self.grid)} points tried, {ties} others within noise of it)",
            "Tuned": self.best.errors,
            "Cross-validated": self.cross_validated,
            "Without LM": self.without_lm,
            "Greedy": self.greedy,
            "Gain from LM": f"{gain * 100:.2f} points of {self.metric.upper()}, 95% interval {low * 100:.2f} to "
            f"{high * 100:.2f}{'' if low > 0 else ': it may be noise'}",
            "Unknown to LM": self.unknown_word_rate is not None and f"{self.unknown_word_rate:.2%} of reference words",
            "Warning": self.edges and f"the best {' and '.join(self.edges)} is on the edge of the grid; extend it",
        }
        return [f"{title + ':':17}{value}" for title, value in findings.items() if value]

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """One row for each point. The text is returned, and written to `path` if that is given."""
        text = io.StringIO()
        writer = csv.DictWriter(text, self.best.as_dict(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row.as_dict() for row in self.grid)
        return _written(text.getvalue(), path)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """Everything. The text is returned, and written to `path` if that is given."""
        baselines = {name: getattr(self, name) for name in ("cross_validated", "without_lm", "greedy")}
        content = {
            "best": self.best.as_dict(),
            **{name: errors and _rates(errors) for name, errors in baselines.items()},
            **{name: getattr(self, name) for name in ("metric", "gain_interval", "unknown_word_rate", "edges")},
            "grid": [row.as_dict() for row in self.grid],
        }
        return _written(json.dumps(content, indent=1, default=float) + "\n", path)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A matplotlib figure of the metric over alpha and beta, saved to `path` if that is given."""
        from ctcfusion.tuning.heat_map import draw

        return draw(self, path)


def _written(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        with atomic_write(path) as file:
            file.write(text.encode())
    return text
