"""The suite: every set with every language model, each decoder at its defaults, and the peers at their best."""

import functools
import importlib
import itertools
import logging
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.sets import DataSet
from benchmarks.timing import own_process, table
from ctcfusion import build_decoder, train_language_model

SPEECH = [
    *(f"wav2vec2-{domain}" for domain in ("dev-other", "commonvoice", "accent", "earnings")),
    *(f"parakeet-{domain}" for domain in ("dev-other", "commonvoice", "earnings")),
]
LINES = [f"ppocr-{domain}" for domain in ("french", "english", "chinese")]
OWN_TEXT = "its own text"

PEER_ALPHAS = (0.05, 0.15, 0.3, 0.5, 0.9)
PEER_BETAS = (-2.0, 0.0, 2.0, 4.0)


@dataclass(frozen=True)
class Row:
    data: DataSet
    model_name: str
    peer_lm: Path  # the peers keep punctuation in their words, so for lines theirs is trained on the raw text

    @functools.cached_property
    def decoder(self):
        return build_decoder(self.data.labels, self.data.lm)

    @functools.cached_property
    def greedy(self):
        return self.data.error_rate([self.decoder.decode_greedy(logits) for logits in self.data.emissions])


def suite_rows(folder, large_lm, small_lm, scratch):
    """Speech first. The models that are trained here are saved in `scratch`."""
    books = lzma.decompress((folder / "books-text.txt.xz").read_bytes()).decode().splitlines()
    tiny_lm = _saved(train_language_model(books[99::100], 3), scratch / "books3-every-100.bin")
    rows = []
    for name in SPEECH + LINES:
        path = folder / f"{name}.npz"
        if name in SPEECH:
            rows += [Row(DataSet(path, lm), lm.name.partition(".")[0], lm) for lm in (large_lm, small_lm, tiny_lm)]
        data = DataSet(path, scratch / f"{name}.bin")
        if (text := folder / f"{data.domain}-text.txt.xz").exists():
            own = _saved(train_language_model(text, labels=data.labels), data.lm)
            raw = _saved(train_language_model(text), scratch / f"{name}-raw.bin") if name in LINES else own
            rows.append(Row(data, OWN_TEXT, raw))
    return rows


def _saved(model, path):
    model.save_binary(path)
    return path


def _peer_rates(module, row, points):
    """At each pair of alpha and beta, or at the peer's defaults for an empty one."""
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    data = DataSet(row.data.path, row.peer_lm)
    labels, matrices = data.narrowed
    labels = labels[: matrices[0].shape[1]] if data.is_lines else data.labels_in_lm_case
    rates = []
    for point in points:
        decoder = importlib.import_module(module).build_ctcdecoder(labels, str(data.lm), data.words, *point)
        rates.append(data.error_rate([decoder.decode(matrix) for matrix in matrices]))
    return rates


def suite(rows):
    """ctc-beam-decoder makes pyctcdecode's errors in a quarter of the time, so it stands for both in the grid."""
    grid = list(itertools.product(PEER_ALPHAS, PEER_BETAS))
    with own_process() as python_peer, own_process() as compiled_peer:
        plain = [Row(row.data, row.model_name, row.peer_lm) for row in rows]  # without their decoders
        defaults = [python_peer.submit(_peer_rates, "pyctcdecode", row, [()]) for row in plain]
        tuned = [compiled_peer.submit(_peer_rates, "ctc_beam_decoder", row, grid) for row in plain]
        results = []
        for row, default, best in zip(rows, defaults, tuned, strict=True):
            as_peer = row.decoder.with_params(0.5, 1.5, -10)
            ours = [row.data.error_rate(own.decode_batch(1, row.data.emissions)) for own in (as_peer, row.decoder)]
            results.append([row.greedy, *default.result(), min(best.result()), *ours])

    lines = [
        [row.data.name, row.model_name, *(f"{rate:.2f}" for rate in own)]
        for row, own in zip(rows, results, strict=True)
    ]
    ratios = np.array(results) / np.array(results)[:, :1]
    is_lines = np.array([row.data.is_lines for row in rows])
    for name, chosen in (("Speech", ~is_lines), ("Lines of text", is_lines)):
        lines.append([f"**{name}**", "mean, over greedy", *(f"{ratio:.3f}" for ratio in ratios[chosen].mean(axis=0))])
    header = ["Set", "Model", "Greedy", "pyctcdecode", "Peers, tuned", "ctcfusion, their weights", "ctcfusion"]
    return table(header, lines)
