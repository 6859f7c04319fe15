"""Fits the coefficients of the weights that set themselves: on the whole suite, and without each of its domains.

Every trial is a real default search of every row. The errors are a step function of the coefficients, so the fit is
an evolution strategy: draw some trials around a centre, and move the centre to the mean of the best third.
"""

import functools
import multiprocessing

import numpy as np

from benchmarks.timing import table
from ctcfusion import build_decoder
from ctcfusion.lm.weights import Coefficients
from ctcfusion.options import NO_OPTIONS
from ctcfusion.runtime.workers import cores
from ctcfusion.tables.config import build_config
from ctcfusion.text.alphabet import Columns

START = Coefficients(0.6, 0.6, 20.0, 0.15, 0.15, -3.0)
SPREAD = Coefficients(0.1, 0.2, 6.0, 0.06, 0.1, 0.8)
TRIALS = 18
GENERATIONS = 6
KEPT_SPREAD = 0.85  # from one generation to the next

_rows = []  # workers are forked, and find them here


@functools.cache
def _engine(place):
    """One that takes only the columns that the set uses. With all 18,710, reading rows would be most of the time."""
    labels, matrices = _rows[place].data.narrowed
    engine = build_decoder(labels, _rows[place].data.lm)._engine
    engine.columns = Columns(range(matrices[0].shape[1], len(labels) + 1))
    return engine


def _error_rates(places, coefficients):
    rates = []
    for place in places:
        engine = _engine(place)
        row = _rows[place]
        config = build_config(engine.assembly, row.decoder._weights, NO_OPTIONS, coefficients=coefficients)
        rates.append(row.data.error_rate(list(engine.best_texts(row.data.narrowed[1], config, None))))
    return np.array(rates)


def _fit(pool, places):
    """To the mean of the rows' errors over those of greedy decoding."""
    random = np.random.default_rng(0)
    greedy = np.array([_rows[place].greedy for place in places])
    centre = np.array(START)
    for generation in range(GENERATIONS):
        trials = centre + random.normal(size=(TRIALS, len(START))) * SPREAD * KEPT_SPREAD**generation
        trials = np.copysign(trials, START)
        rates = pool.map(functools.partial(_error_rates, places), list(map(Coefficients._make, trials)), 1)
        centre = trials[np.argsort((rates / greedy).mean(axis=1))[: TRIALS // 3]].mean(axis=0)
    return Coefficients._make(centre.tolist())


def coefficients(rows):
    _rows[:] = rows
    everything = range(len(rows))
    shipped = _error_rates(everything, Coefficients())
    greedy = np.array([row.greedy for row in rows])
    lines = []
    with multiprocessing.get_context("fork").Pool(cores()) as pool:
        for domain in ["none", *dict.fromkeys(row.data.domain for row in rows)]:
            fitted = _fit(pool, [place for place in everything if rows[place].data.domain != domain])
            own = [place for place in everything if rows[place].data.domain == domain or domain == "none"]
            ratios = [(rates / greedy[own]).mean() for rates in (_error_rates(own, fitted), shipped[own])]
            lines.append([domain, *(f"{value:.2f}" for value in fitted), *(f"{ratio:.3f}" for ratio in ratios)])
    header = ["Left out", *(f"`{name}`" for name in Coefficients._fields), "Its errors, over greedy", "As shipped"]
    return table(header, lines)
