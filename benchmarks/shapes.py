"""Other shapes of input than the search was tuned on: short, flat, and with very many labels."""

import dataclasses
import functools
import itertools
import statistics

import numpy as np

from benchmarks.contenders import MAKERS, lap
from benchmarks.sets import DataSet
from benchmarks.timing import figure, own_process, table

LARGE_VOCABULARY = 50_000
UTTERANCES = 20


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
