"""WER against time, for us and the peers."""

import contextlib
import statistics
from typing import NamedTuple

from benchmarks.contenders import MAKERS, lap
from benchmarks.timing import ROUNDS, figure, own_process, table

DEFAULTS = {"ctcfusion": [None], "NumPy greedy": [None], "pyctcdecode": [None], "ctc-beam-decoder": [None]}
CURVES = {
    "ctcfusion": [(4, -3, -3), (4, -4, -4), (8, -4, -4), (16, -5, -5), None, (100, -10, -10)],
    "ctcfusion.torchaudio": [(4, 3, 6), (16, 6, 12), None],
    "NumPy greedy": [None],
    "pyctcdecode": [(8, -6, -5), None],
    "ctc-beam-decoder": [(4, -4, -3), (8, -6, -5), (16, -8, -5), None, (100, -10, -7)],
    "Flashlight": [(4, 3, 6), (8, 4, 8), (16, 6, 12), (50, 10, 20), None],
}
PEERS = ("pyctcdecode", "ctc-beam-decoder", "Flashlight")

_worker = {}


class Row(NamedTuple):
    decoder: str
    setting: tuple | None
    wer: float
    microseconds: float

    @property
    def setting_name(self):
        return ", ".join(map(str, self.setting)) if self.setting else "defaults"


def _start(name, data):
    _worker.update(decode=MAKERS[name](data), data=data)


def _lap(setting):
    seconds, texts = lap(_worker["decode"], _worker["data"], setting)
    return _worker["data"].wer(texts), seconds * 1e6


def measure(data, contenders):
    with contextlib.ExitStack() as stack:
        workers = {
            name: stack.enter_context(own_process(initializer=_start, initargs=(name, data))) for name in contenders
        }
        entries = [(name, setting) for name, settings in contenders.items() for setting in settings]
        laps = [[workers[name].submit(_lap, setting).result() for name, setting in entries] for _ in range(ROUNDS)]
    return [
        Row(name, setting, results[0][0], statistics.median(time for _, time in results))
        for (name, setting), *results in zip(entries, *laps, strict=True)
    ]


def defaults_table(rows_by_set):
    lines = []
    for name, rows in rows_by_set.items():
        own = next(row for row in rows if row.decoder == "ctcfusion" and row.setting is None)
        lines += [
            [name, row.decoder, f"{row.wer:.2f}", figure(row.microseconds), figure(row.microseconds / own.microseconds)]
            for row in rows
            if row.setting is None
        ]
    return table(["Set", "Decoder", "WER %", "µs an utterance", "Times ours"], lines)


def curve_table(rows):
    """Beside each setting of a peer, our quickest one that makes no more errors."""
    lines = []
    for row in rows:
        matches = [own for own in rows if own.decoder == "ctcfusion" and own.wer <= row.wer and row.decoder in PEERS]
        match = min(matches, key=lambda own: own.microseconds, default=None)
        versus = [match.setting_name, figure(row.microseconds / match.microseconds)] if match else ["", ""]
        lines.append([row.decoder, row.setting_name, f"{row.wer:.2f}", figure(row.microseconds), *versus])
    return table(["Decoder", "Setting", "WER %", "µs", "Our match", "Times faster"], lines)


def draw(rows, title, path):
    from matplotlib.figure import Figure

    chart = Figure(figsize=(8, 4.6), layout="constrained")
    axes = chart.subplots()
    colours = {"ctcfusion": "#d62728", "pyctcdecode": "#1f77b4", "ctc-beam-decoder": "#2ca02c", "Flashlight": "#9467bd"}
    for (name, colour), marker in zip({**colours, "NumPy greedy": "grey"}.items(), "osD^x", strict=True):
        points = sorted((row.microseconds / 1000, row.wer) for row in rows if row.decoder == name)
        axes.plot(*zip(*points, strict=True), marker=marker, color=colour, label=name)
    defaults = [(row.microseconds / 1000, row.wer) for row in rows if row.setting is None and row.decoder in colours]
    axes.scatter(*zip(*defaults, strict=True), s=200, facecolors="none", edgecolors="black", label="default settings")
    axes.set(xscale="log", xlabel="milliseconds an utterance, one thread (log scale)", ylabel="WER (%)", title=title)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    chart.savefig(path, dpi=110)
