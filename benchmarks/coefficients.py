"""Fits the coefficients of the weights that set themselves: on the whole suite, and without each of its domains.

Every trial is a real default search of every row, with coefficients that are drawn at random around a start. The errors
are a noisy step function of those. So a quadratic is fitted to the trials, and its lowest point among them is taken.
"""

import functools
import itertools
import multiprocessing

import numpy as np

from benchmarks.timing import table
from ctcfusion import build_decoder
from ctcfusion.lm.weights import Coefficients
from ctcfusion.options import NO_OPTIONS
from ctcfusion.support.pools import cores
from ctcfusion.tables.config import build_config
from ctcfusion.text.alphabet import Columns

START = Coefficients(0.6, 0.6, 20.0, 0.15, 0.15, -3.0)
SPREAD = Coefficients(0.1, 0.2, 6.0, 0.06, 0.1, 0.8)
TRIALS = 90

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


def _terms(points):
    """Those of a quadratic."""
    columns = [np.ones(len(points)), *points.T]
    return np.column_stack([a * b for a, b in itertools.combinations_with_replacement(columns, 2)])


def _at(point):
    return Coefficients._make(np.copysign(START + point * SPREAD, START).tolist())


def _fit(points, errors):
    """Outside the cloud of the trials the quadratic says nothing, so the point is looked for well inside it."""
    quadratic = np.linalg.lstsq(_terms(points), errors, rcond=None)[0]
    candidates = np.random.default_rng(1).uniform(-1, 1, (200_000, len(START)))
    return _at(candidates[np.argmin(_terms(candidates) @ quadratic)])


def coefficients(rows):
    """They are fitted to the mean of the rows' errors over those of greedy decoding."""
    _rows[:] = rows
    everything = np.arange(len(rows))
    greedy = np.array([row.greedy for row in rows])
    shipped = _error_rates(everything, Coefficients()) / greedy
    points = np.random.default_rng(0).uniform(-1.5, 1.5, (TRIALS, len(START)))
    with multiprocessing.get_context("fork").Pool(cores()) as pool:
        trials = pool.map(functools.partial(_error_rates, everything), list(map(_at, points)), 1) / greedy

    lines = []
    domains = np.array([row.data.domain for row in rows])
    for domain in ["none", *dict.fromkeys(domains.tolist())]:
        fitted = _fit(points, trials[:, domains != domain].mean(axis=1))
        own = everything[(domains == domain) | (domain == "none")]
        ratios = (_error_rates(own, fitted) / greedy[own]).mean(), shipped[own].mean()
        lines.append([domain, *(f"{value:.2f}" for value in fitted), *(f"{ratio:.3f}" for ratio in ratios)])
    header = ["Left out", *(f"`{name}`" for name in Coefficients._fields), "Its errors, over greedy", "As shipped"]
    return table(header, lines)
