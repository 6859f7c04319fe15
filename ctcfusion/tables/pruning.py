"""How widely to search where the user has not said.

The defaults at alpha 0.5 are the narrowest that lose no measurable accuracy on clear speech with a large model.
A heavier model can outweigh more acoustic evidence, so they widen with alpha. Where an utterance needs more, the
search widens by itself; see `search.beam.widening`.
"""

import math

from ctcfusion.options import SearchOptions
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.tables.assembly import Assembly

_USUAL_ALPHA = 0.5
_HEAVIEST_ALPHA = 4.0  # the defaults stop growing here, at some fifty times the usual time

# Each is its value up to the usual alpha, and its growth for each unit of alpha beyond
_WIDTH = 32, 22
_THRESHOLD = 6.0, 7.0
_FLOOR = -7.0, -3.3

_LIST_THRESHOLD = 10.0  # runners-up that are already in the lattice cost nothing to list
_BLIND_MARGIN = 3.0  # for a model in Python, of whose words the look-ahead knows little
_LEXICON_MARGIN = 5.0  # the right spelling may be far from the frames, and the trie keeps the beam small anyway
_PATTERN_MARGIN = 14.0  # the same, and a wrong turn may show only many words later
_LEXICON_FLOOR = -20.0  # a lexicon or a pattern may forbid every label above the usual floor

# What one word may cost the leader before the search goes back, beside the logarithm of the number of words.
_ALLOWANCE = 3.0
_ALLOWANCE_PER_ALPHA = 5.0
# A large vocabulary has many rare words that are dear and yet right, and a light model seldom overturns one.
_COMMON_WORDS = 10_000
_ALLOWANCE_PER_RARITY = 1.9
_UNLISTED_WORDS = 1_000_000  # stands in for the words of a model that cannot list them
_PATTERN_WORDS = 100  # and for those of a pattern

# How far behind the best history of the same partial word another is kept, while the beam is over its width
_HISTORY_MARGIN = 2.0
_HISTORY_MARGIN_PER_ALPHA = 6.0


def set_pruning(config: SearchConfig, assembly: Assembly, alpha: float, options: SearchOptions) -> None:
    """A limit that the user gives is fixed. The others get defaults, and may widen."""
    tables, alpha = assembly.tables, min(abs(alpha), _HEAVIEST_ALPHA)

    def default(usual: float, growth: float) -> float:
        return usual + growth * max(alpha - _USUAL_ALPHA, 0)

    config.widens_beam = options.beam_width is None
    config.beam_width = options.beam_width or round(default(*_WIDTH))
    config.history_margin = _HISTORY_MARGIN + _HISTORY_MARGIN_PER_ALPHA * alpha if config.widens_beam else math.inf

    config.widens_threshold = options.beam_prune_logp is None
    if options.beam_prune_logp is None:
        constraint_margin = _PATTERN_MARGIN if config.pattern.source else _LEXICON_MARGIN * tables.closed
        is_blind = tables.asks_python and tables.scores_words
        config.threshold = default(*_THRESHOLD) + _BLIND_MARGIN * is_blind + constraint_margin
        config.list_threshold = max(config.threshold, _LIST_THRESHOLD)
    else:
        config.threshold = config.list_threshold = -options.beam_prune_logp

    config.widens_floor = options.token_min_logp is None
    floor = default(*_FLOOR) if options.token_min_logp is None else options.token_min_logp
    if tables.has_pronunciations:  # which labels go on with a hotword is not known before its word ends
        floor = min(floor, -config.hotwords.largest_bonus)
    config.hotwords_pass_floor = config.hotwords.largest_bonus > -floor
    config.log_floor = floor
    config.floor = math.exp(floor)
    config.floor_off_blank = math.exp(min(floor, _LEXICON_FLOOR) if config.is_constrained else floor)

    # Without words to pay for, a leader never falls behind what was pruned.
    may_go_back = (config.widens_threshold or config.widens_floor) and (tables.scores_words or config.is_constrained)
    words = len(assembly.vocabulary.words) or (_UNLISTED_WORDS if tables.scores_words else _PATTERN_WORDS)
    allowance = _ALLOWANCE + _ALLOWANCE_PER_ALPHA * alpha + math.log(words) + max(-config.word_bonus, 0)
    allowance += (
        _ALLOWANCE_PER_RARITY * max(math.log(words / _COMMON_WORDS), 0) * _USUAL_ALPHA / max(alpha, _USUAL_ALPHA)
    )
    config.allowance = allowance if may_go_back else math.inf
