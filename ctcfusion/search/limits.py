"""How widely to search. Every tuned constant of the pruning is one of the `Heuristics`.

A search has three limits: the beam's width, the threshold behind its best prefix, and the floor under the labels.
`plan_pruning` starts each from what the user gave, or else from what suits the decoder. `set_limits` then moves those
that the user left to us: with alpha, since a heavier language model can outweigh more of the frames, and with the
*widening* by which `going_back` asks for a second try.
"""

import math
import sys
from typing import NamedTuple

from ctcfusion.jit import FrozenStruct, Struct, compiled, int64, struct
from ctcfusion.options import SearchOptions

RIVAL = math.exp(-5)
"""A label with this probability, against that of its frame's best, is a rival. Others seldom matter."""

WIDEST = 30.0
"""A prefix that is this far behind does not win. The search widens no further, and such a threshold is exhaustive."""

_LIGHT_ALPHA = 0.5  # The limits start to grow here.
_HEAVIEST_ALPHA = 4.0  # They stop growing here, at some fifty times the usual time.


class Heuristics(NamedTuple):
    """The narrowest limits that lose no measurable accuracy, in nats.

    benchmarks/heuristics.py switches off each in turn, and tests/test_heuristics.py has an input that needs each.
    """

    # Where the limits start
    width: int = 32
    threshold: float = 6.0
    cased_width: int = 128  # With labels of both cases each reading has several forms, which score much alike.
    given_alpha_floor: float = -7.0  # An alpha that sets itself rises on doubtful input, and lowers the floor there.
    heavy_offset_margin: float = 2.0  # An unknown word must stay in the beam until its rivals have paid too.
    closed_margin: float = 5.0  # With few words to choose from, the right one may be far from the frames.
    ample_lexicon: int = 500_000  # One of this size has a word near whatever is heard, and needs no margin.
    pattern_margin: float = 14.0  # Under a pattern, a wrong turn may show only many words later.
    closed_floor: float = -12.0  # A closed vocabulary may lack every word that the likely labels spell.
    forced_floor: float = -20.0  # It holds for a given floor, but only where the frame's best label is forbidden.
    list_threshold: float = 10.0  # Runners-up that are in the lattice already cost nothing to list.

    # How they grow for each unit of alpha
    threshold_per_alpha: float = 7.0
    floor_per_alpha: float = 3.3
    places_per_alpha: float = 50.0
    places_per_doubt: float = 150.0  # An alpha that has set itself high also tells of frames with many rivals.

    # What the search expects of an unknown word before it ends
    heavy_offset_ahead: float = 0.7  # Only this share of a heavy offset is expected, since rivals are often dear too.
    short_word: int = 11  # Up to so many letters it goes by their number. A longer word may be a compound.

    # Going back, under a lexicon or a pattern
    allowance: float = 7.0  # One word may cost the leader this much, or as much as a draw from a larger lexicon.
    headroom: float = 8.0  # The leader has seldom finished paying, and each further try searches the stretch again.
    places_per_nat: float = 2.0
    # A leader that is far into a wrong word of the lexicon has yet to pay for several letters, each as dear as those
    # that it has paid for. So at the widest, the threshold grows by this many times the widening.
    lost_factor: float = 5.0
    spares_follower: bool = True
    unspaced_word: int = 4  # Where no label ends a word, one is taken to end after so many.

    # These save only work.
    most_labels: int = 16  # In a flat frame, no more than these are tried.
    most_constrained_labels: int = 128  # A lexicon or a pattern forbids most labels, so it needs more.
    slack: float = 2.0  # After a cut, the next frame takes candidates this much further down than the cut fell.
    crowd: float = 3.0  # With so many beam widths of candidates, it pays to raise the cutoff before trying more labels.


class Situation(NamedTuple):
    """What `plan_pruning` needs to know of a decoder and a call."""

    sets_alpha: bool
    has_forms: bool  # The labels have both cases, and a model scores words.
    has_heavy_offset: bool  # Its offset for unknown words outweighs almost any frames, as pyctcdecode's -10 does.
    has_closed_model: bool  # The model expects next to no new words, or its offset all but forbids them.
    lexicon_size: int  # It is 0 without a lexicon.
    has_pattern: bool
    word_bonus: float


@struct
class Pruning(FrozenStruct):
    """Where the limits start, and how they move. The rates of a limit that the user has given are zero."""

    beam_width: int
    threshold: float
    most_threshold: float
    floor: float  # This is the least probability of a label that is tried.
    log_floor: float
    floor_off_blank: float  # A lexicon or a pattern lowers the floor in the frames that the blank does not lead.
    is_floor_given: int
    most_labels: int  # It is 0 for any number.
    list_threshold: float

    places_per_alpha: float
    threshold_per_alpha: float
    floor_per_alpha: float
    places_per_nat: float
    threshold_per_nat: float
    floor_per_nat: float

    short_word: int
    unspaced_word: int
    allowance: float  # It is infinite where the search never goes back.
    allowance_per_alpha: float
    headroom: float
    lost_factor: float
    spares_follower: int
    slack: float
    crowd: float


@struct
class Limits(Struct):
    """The limits at this moment."""

    widening: float
    beam_width: int
    floor: float
    full_threshold: float
    threshold: float  # It is less than the full one while the beam's width is what prunes.
    allowance: float
    list_threshold: float  # The texts of an n-best list may be this far behind the best.


def plan_pruning(options: SearchOptions, situation: Situation, heuristics: Heuristics) -> Pruning:
    as_they_are = "short_word", "unspaced_word", "spares_follower", "slack", "crowd"
    pruning = Pruning(**{name: getattr(heuristics, name) for name in as_they_are})
    _plan_width(pruning, options.beam_width, situation, heuristics)
    _plan_threshold(pruning, options.beam_prune_logp, situation, heuristics)
    _plan_floor(pruning, options.token_min_logp, situation, heuristics)
    _plan_going_back(pruning, situation, heuristics)
    return pruning


def _plan_width(pruning: Pruning, given: int | None, situation: Situation, heuristics: Heuristics) -> None:
    pruning.beam_width = given or (heuristics.cased_width if situation.has_forms else heuristics.width)
    if given is None:
        pruning.places_per_alpha = heuristics.places_per_doubt if situation.sets_alpha else heuristics.places_per_alpha
        pruning.places_per_nat = heuristics.places_per_nat


def _plan_threshold(pruning: Pruning, given: float | None, situation: Situation, heuristics: Heuristics) -> None:
    pruning.most_threshold = math.inf
    if given is not None:
        pruning.threshold = -given
        return
    pruning.threshold = heuristics.threshold + heuristics.heavy_offset_margin * situation.has_heavy_offset
    if situation.has_pattern:
        pruning.threshold += heuristics.pattern_margin
    elif situation.lexicon_size:
        sparseness = max(math.log(heuristics.ample_lexicon / situation.lexicon_size), 0.0)
        pruning.threshold += min(sparseness, heuristics.closed_margin)
    elif situation.has_closed_model:
        pruning.threshold += heuristics.closed_margin
    pruning.threshold_per_alpha = heuristics.threshold_per_alpha
    pruning.threshold_per_nat = 1.0
    pruning.list_threshold = heuristics.list_threshold


def _plan_floor(pruning: Pruning, given: float | None, situation: Situation, heuristics: Heuristics) -> None:
    """Choose the floor. Under a heavy offset, only a high floor saves a name that the frames are sure of."""
    is_constrained = situation.has_pattern or situation.lexicon_size > 0
    if given is not None:
        floor = given
    elif situation.has_closed_model and not is_constrained:
        floor = heuristics.closed_floor
    elif situation.sets_alpha or situation.has_heavy_offset:
        floor = math.log(RIVAL)
    else:
        floor = heuristics.given_alpha_floor
    lowest = heuristics.closed_floor if given is None else heuristics.forced_floor
    pruning.log_floor = floor
    pruning.floor = math.exp(floor)
    pruning.floor_off_blank = math.exp(min(floor, lowest) if is_constrained else floor)
    pruning.is_floor_given = given is not None
    if given is None:
        pruning.floor_per_alpha = heuristics.floor_per_alpha
        pruning.floor_per_nat = 1.0
        pruning.most_labels = heuristics.most_constrained_labels if is_constrained else heuristics.most_labels


def fewest_left_out(pruning: Pruning) -> float:
    """Return how many labels a top k must leave out for none of those to be tried.

    They share one probability, so they pass or fail together.
    """
    return pruning.most_labels or 1 / max(pruning.floor_off_blank, sys.float_info.min)


def lower_floor(pruning: Pruning, log_floor: float) -> None:
    pruning.log_floor = min(pruning.log_floor, log_floor)
    pruning.floor = math.exp(pruning.log_floor)
    pruning.floor_off_blank = min(pruning.floor_off_blank, pruning.floor)


def _plan_going_back(pruning: Pruning, situation: Situation, heuristics: Heuristics) -> None:
    """Decide whether the search may go back.

    An open vocabulary can write whatever is heard, so there going back finds next to nothing.
    """
    may_widen = pruning.threshold_per_nat or pruning.floor_per_nat
    if not (may_widen and (situation.has_pattern or situation.lexicon_size)):
        pruning.allowance = math.inf
        return
    # A word of the lexicon is one draw among its words. The frames pay for that, and a language model does again.
    draw = math.log(max(situation.lexicon_size, 1))
    pruning.allowance = max(heuristics.allowance, draw) + max(-situation.word_bonus, 0)
    pruning.allowance_per_alpha = draw
    pruning.headroom = heuristics.headroom
    pruning.lost_factor = heuristics.lost_factor if situation.lexicon_size else 0.0


@compiled
def set_limits(limits: Limits, pruning: Pruning, alpha: float, widening: float) -> None:
    alpha = min(abs(alpha), _HEAVIEST_ALPHA)
    heaviness = max(alpha - _LIGHT_ALPHA, 0.0)
    nats = min(widening, WIDEST)
    limits.widening = widening
    limits.beam_width = pruning.beam_width + int64(pruning.places_per_alpha * heaviness + pruning.places_per_nat * nats)

    threshold = pruning.threshold + pruning.threshold_per_alpha * heaviness
    limits.list_threshold = max(threshold, pruning.list_threshold)
    added = max(nats, pruning.lost_factor * widening) if widening >= WIDEST else widening
    limits.full_threshold = min(threshold + pruning.threshold_per_nat * added, pruning.most_threshold)
    limits.threshold = limits.full_threshold

    lowered = pruning.floor_per_alpha * heaviness + pruning.floor_per_nat * widening
    limits.floor = pruning.floor * math.exp(-lowered) if lowered else pruning.floor
    limits.allowance = pruning.allowance + pruning.allowance_per_alpha * alpha
