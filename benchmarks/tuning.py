"""`tune` beside the same grid as a loop over pyctcdecode."""

import itertools
import multiprocessing
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.contenders import peer_decoder
from benchmarks.timing import figure, race, table
from ctcfusion import tune
from ctcfusion.support.pools import cores

ALPHAS = np.linspace(0.1, 1.15, 8).round(2).tolist()
BETAS = np.linspace(-1, 2.5, 8).tolist()
FINE = np.arange(2, 21) / 20, np.arange(-8, 13) / 4

_worker = {}


def _start(data, barrier):
    _worker.update(decoder=peer_decoder("pyctcdecode", data), data=data)
    data.matrices, data.references  # noqa: B018
    barrier.wait()


def _point(weights):
    start = time.time()
    decoder = _worker["decoder"]
    data = _worker["data"]
    decoder.reset_params(*weights)
    return start, data.wer([decoder.decode(matrix) for matrix in data.matrices]), time.time()


def _peer_grid(data):
    """One process for each core, each with whole points. Loading is not counted."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores(), context, _start, (data, context.Barrier(cores()))) as pool:
        starts, rates, ends = zip(*pool.map(_point, itertools.product(ALPHAS, BETAS)), strict=True)
    return max(ends) - min(starts), min(rates)


def tuning(data):
    decoder = data.decoder()

    def run(*axes, copies=1):
        return lambda: tune(decoder, (m for _ in range(copies) for m in data.matrices), data.references * copies, *axes)

    results = race(
        {
            "8 x 8 grid": run(ALPHAS, BETAS),
            "The same on ten times the data": run(ALPHAS, BETAS, copies=10),
            "Automatic": run(),
        },
        3,
    )
    results |= race({"Fine grid": run(*FINE)}, 1)
    own = results["8 x 8 grid"][0]
    (peer_seconds, peer_wer) = _peer_grid(data)
    rows = [
        [name, len(found.grid), f"{found.wer * 100:.2f}", figure(time), figure(time / own)]
        for name, (time, found) in results.items()
    ]
    rows.append(["8 x 8 grid, pyctcdecode", 64, f"{peer_wer:.2f}", figure(peer_seconds), figure(peer_seconds / own)])
    tracemalloc.start()
    run(ALPHAS, BETAS, copies=10)()
    peak = tracemalloc.get_traced_memory()[1]
    dense = 10 * sum(matrix.nbytes for matrix in data.matrices)
    tracemalloc.stop()
    note = f"On ten times the data, {dense / 1e6:.0f} MB of emissions, tuning takes {peak / 1e6:.0f} MB at its peak."
    return f"{table(['Search', 'Points', 'Best WER %', 'Seconds', 'Times our grid'], rows)}\n\n{note}"
