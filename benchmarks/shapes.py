"""Other shapes of input than the search was tuned on: short, flat, with very many labels, and noise."""

import dataclasses
import functools
import itertools
import statistics

import numpy as np

from benchmarks.contenders import MAKERS, lap
from benchmarks.sets import DataSet
from benchmarks.timing import figure, own_process, race, table

LARGE_VOCABULARY = 50_000
UTTERANCES = 20
LINES = 100
TOP = 16


@dataclasses.dataclass(frozen=True)
class Reshaped(DataSet):
    shape: str = ""

    @functools.cached_property
    def original(self):
        return DataSet(self.path, self.lm)

    @functools.cached_property
    def labels(self):
        """A large vocabulary is the real one, with the model's words as further pieces."""
        labels = self.original.labels
        pieces = (f"▁{word.lower()}" for word in self.words if word.isalpha() and word.isascii())
        extra = itertools.islice((piece for piece in pieces if piece not in labels), LARGE_VOCABULARY - len(labels))
        return [*labels, *extra] if self.shape == "50,000 labels" else labels

    @functools.cached_property
    def matrices(self):
        random = np.random.default_rng(0)
        result = []
        for rows in self.original.matrices[:UTTERANCES]:
            extra = random.normal(-25, 2, (len(rows), len(self.labels) - rows.shape[1])).astype(np.float32)
            rows = np.hstack([rows, extra]) / (3 if self.shape == "flat" else 1)
            rows = rows[: 12 if self.alphabet.is_bpe else 50] if self.shape == "1 second" else rows
            result.append(np.ascontiguousarray(rows - np.logaddexp.reduce(rows, axis=1, keepdims=True)))
        return result

    @functools.cached_property
    def references(self):
        return self.original.references[:UTTERANCES]

    def __reduce__(self):
        return Reshaped, (self.path, self.lm, self.shape)


def _measure(name, data):
    decode = MAKERS[name](data)
    laps = [lap(decode, data) for _ in range(3)]
    wer = "" if data.shape == "1 second" else f"{data.wer(laps[0][1]):.1f}"
    return statistics.median(seconds for seconds, _ in laps) * 1e6, wer


def shapes(data_sets):
    rows = []
    for data in data_sets:
        for shape in ["1 second", "as it is", "flat", *["50,000 labels"] * data.alphabet.is_bpe]:
            results = []
            for name in ("ctcfusion", "NumPy greedy", "ctc-beam-decoder"):
                with own_process() as worker:
                    results.append(worker.submit(_measure, name, Reshaped(data.path, data.lm, shape)).result())
            (own, own_wer), (greedy, _), (peer, peer_wer) = results
            rows.append([data.name, shape, figure(own), figure(greedy / own), figure(peer / own), own_wer, peer_wer])
    header = [
        "Set",
        "Shape",
        "Our µs",
        "NumPy greedy, times ours",
        "ctc-beam-decoder, times ours",
        "Our WER %",
        "Its WER %",
    ]
    return table(header, rows)


def _line_row(row):
    data = row.data
    tops = [(values[:, :TOP].astype(np.float32), indices[:, :TOP]) for values, indices in data.emissions[:LINES]]
    whole = [np.exp(data._whole_rows(top)) for top in tops]
    results = race(
        {
            "argmax": lambda: [rows.argmax(1) for rows in whole],
            "whole": lambda: list(map(row.decoder.decode, whole)),
            "top": lambda: list(map(row.decoder.decode, tops)),
        }
    )
    argmax, *own = (seconds for seconds, _ in results.values())
    rates = row.greedy, data.error_rate(row.decoder.decode_batch(1, data.emissions))
    times = [f"{figure(seconds / LINES * 1e6)} ({seconds / argmax:.2f})" for seconds in own]
    return [data.name, *(f"{rate:.2f}" for rate in rates), figure(argmax / LINES * 1e6), *times]


def lines(rows):
    """Recognisers of text come with greedy decoding, of which NumPy's `argmax` is nearly all the work."""
    header = ["Set", "Greedy CER %", "Our CER %", "`argmax`, µs", "Whole rows, µs (times that)", f"The top {TOP}"]
    return table(header, [_line_row(row) for row in rows if row.data.is_lines])


def _noise_row(data, recorded):
    random = np.random.default_rng(0)
    decoder = data.decoder()
    inputs = {
        "Speech": data.matrices,
        "White noise": [recorded["white"].astype(np.float32)] if recorded else [],
        "Music": [recorded["music"].astype(np.float32)] if recorded else [],
        "Babble": [recorded["babble"].astype(np.float32)] if recorded else [],
        "Labels one column off": [np.roll(matrix, 1, axis=1) for matrix in data.matrices[:UTTERANCES]],
        "Random logits": [random.normal(0, 2, (300, len(data.labels))).astype(np.float32)],
    }
    results = race({name: lambda own=own: list(map(decoder.decode, own)) for name, own in inputs.items() if own})
    usual, *_ = a_frame = [seconds / sum(map(len, inputs[name])) for name, (seconds, _) in results.items()]
    return dict.fromkeys(inputs, "") | {name: figure(own / usual) for name, own in zip(results, a_frame, strict=True)}


def noise(data_sets):
    rows = []
    for data in data_sets:
        path = data.path.with_name(f"{data.name.partition('-')[0]}-noise.npz")
        ratios = _noise_row(data, np.load(path) if path.exists() else None)
        rows.append([data.name, *ratios.values()])
    return table(["Time for a frame", *ratios], rows)
