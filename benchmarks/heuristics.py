"""What each heuristic of the search is worth. It is switched off on the suite and on the other kinds of search."""

import functools
import math
import time

import numpy as np

from benchmarks import search_errors
from benchmarks.timing import table
from ctcfusion import build_decoder
from ctcfusion.search.limits import Heuristics
from ctcfusion.tables import config

# The value with which each does nothing, or does no more than another. The first two are halved.
OFF = {
    "width": 16,
    "threshold": 3.0,
    "cased_width": 32,
    "given_alpha_floor": -5.0,
    "heavy_offset_margin": 0.0,
    "closed_margin": 0.0,
    "ample_lexicon": 10**9,
    "pattern_margin": 5.0,
    "closed_floor": -5.0,
    "threshold_per_alpha": 0.0,
    "floor_per_alpha": 0.0,
    "places_per_alpha": 0.0,
    "places_per_doubt": 0.0,
    "heavy_offset_ahead": 1.0,
    "short_word": 1000,
    "allowance": math.inf,
    "headroom": 0.0,
    "places_per_nat": 0.0,
    "lost_factor": 0.0,
    "spares_follower": False,
    "unspaced_word": 1000,
    "most_labels": 0,
    "most_constrained_labels": 0,
    "slack": math.inf,
    "crowd": math.inf,
}


class Case:
    def __init__(self, name, data, decoder, matrices, counts_search_errors):
        self.name, self.data, self.decoder, self.matrices = name, data, decoder, matrices
        self.wide = [decoder.decode(own, **search_errors.WIDE) for own in matrices] if counts_search_errors else None

    @functools.cache  # noqa: B019
    def _score(self, place, text):
        return self.decoder.align(self.matrices[place], text).lm_score

    def measure(self):
        """Its errors, its search errors and its seconds."""
        self.decoder._engine.configs.__init__(self.decoder._engine.assembly)
        self.decoder.decode(self.matrices[0])
        start = time.process_time()
        texts = list(map(self.decoder.decode, self.matrices))
        seconds = time.process_time() - start
        missed = sum(
            text != wide and self._score(place, wide) > self._score(place, text) + search_errors.MARGIN
            for place, (text, wide) in enumerate(zip(texts, self.wide or texts, strict=True))
        )
        return self.data.error_rate(texts), missed, seconds


def _cases(rows, kinds):
    for row in rows:
        yield Case(f"{row.data.name}, {row.model_name}", row.data, row.decoder, row.data.emissions, False)
    for data, name, decoder in kinds:
        yield Case(f"{data.name}, {name}", data, decoder, data.matrices, True)
    first = rows[1].data
    yield Case(
        f"{first.name}, pyctcdecode's weights",
        first,
        build_decoder(first.labels, first.lm, 0.5, 1.5, unk_score_offset=-10),
        first.matrices,
        False,
    )


def heuristics(rows, kinds):
    cases = list(_cases(rows, kinds))
    usual = np.minimum(*([case.measure() for case in cases] for _ in range(2)))
    lines = []
    for name, value in OFF.items():
        config.HEURISTICS = Heuristics(**{name: value})
        errors, missed, seconds = np.array([case.measure() for case in cases]).T
        ratios = errors / usual[:, 0]
        worst = f"{cases[ratios.argmax()].name}: {ratios.max():.2f}" if ratios.max() > 1.005 else ""
        times = np.sort(seconds / usual[:, 2])
        lines.append(
            [
                f"`{name}`",
                f"{getattr(Heuristics(), name):g} to {value:g}",
                f"{ratios[: len(rows)].mean():.3f}",
                worst,
                f"{missed.sum() - usual[:, 1].sum():+.0f}",
                f"{seconds.sum() / usual[:, 2].sum():.2f} ({times[-1]:.1f})",
            ]
        )
    config.HEURISTICS = Heuristics()
    return table(
        ["Heuristic", "From", "The suite's errors", "The worst row's", "Search errors", "Time (worst row)"], lines
    )
