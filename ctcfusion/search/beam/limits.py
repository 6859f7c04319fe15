"""The limits of pruning at this moment. Those that the user has left to us follow alpha and the widening.

A heavier language model can outweigh more acoustic evidence, so the limits grow with alpha, from their values in the
config. `widening` says when and why they are widened beyond that.
"""

import math

from ctcfusion.jit import compiled, int64
from ctcfusion.search.beam.doubt import present_alpha
from ctcfusion.search.beam.state import Search

WIDEST = 30.0
"""The widening past which going back once more finds nothing new."""

_LIGHT_ALPHA = 0.5  # up to which the config's limits hold as they are
_HEAVIEST_ALPHA = 4.0  # they stop growing here, at some fifty times the usual time
_LIST_THRESHOLD = 10.0  # runners-up that are already in the lattice cost nothing to list

# For each unit of alpha
_PLACES_PER_ALPHA = 22
_PLACES_PER_DOUBTFUL_ALPHA = 150  # an alpha that has set itself high also tells of frames that hold many rivals
_THRESHOLD_PER_ALPHA = 7.0
_FLOOR_PER_ALPHA = 3.3
_ALLOWANCE_PER_ALPHA = 5.0
_HISTORY_MARGIN_PER_ALPHA = 6.0
_HISTORY_MARGIN = 2.0  # without a language model

# For the widening
_MOST_THRESHOLD = 16.0  # that is added
# A leader that is far into a wrong word of the lexicon has yet to pay for several letters, each as dear as those
# that it has paid for. Its rivals have paid already, so the threshold is then this many times the widening.
_LOST_THRESHOLD = 5.0
_PLACES_PER_NAT = 3  # added to the beam
_MOST_PLACES = 56  # likewise


@compiled
def set_limits(search: Search, widening: float) -> None:
    config = search.config
    alpha = min(abs(present_alpha(search)), _HEAVIEST_ALPHA)
    heaviness = max(alpha - _LIGHT_ALPHA, 0.0)
    search.widening = widening

    places_per_alpha = _PLACES_PER_DOUBTFUL_ALPHA if config.sets_alpha else _PLACES_PER_ALPHA
    places = round(places_per_alpha * heaviness) + int64(min(_PLACES_PER_NAT * widening, _MOST_PLACES))
    search.beam_width = config.beam_width + config.widens_beam * places
    search.history_margin = _HISTORY_MARGIN + _HISTORY_MARGIN_PER_ALPHA * alpha if config.widens_beam else math.inf

    is_lost = search.tables.closed and widening >= WIDEST
    added = _LOST_THRESHOLD * widening if is_lost else min(widening, _MOST_THRESHOLD)
    threshold = config.threshold + config.widens_threshold * _THRESHOLD_PER_ALPHA * heaviness
    search.list_threshold = max(threshold, config.widens_threshold * _LIST_THRESHOLD)
    search.full_threshold = threshold + config.widens_threshold * added
    search.threshold = search.full_threshold

    lowered = config.widens_floor * (_FLOOR_PER_ALPHA * heaviness + widening)
    search.floor = config.floor * math.exp(-lowered) if lowered else config.floor

    # A large vocabulary has many rare words that are dear and yet right, and a light model seldom overturns one.
    rarity = config.rarity * _LIGHT_ALPHA / max(alpha, _LIGHT_ALPHA)
    search.allowance = config.allowance + _ALLOWANCE_PER_ALPHA * alpha + rarity
