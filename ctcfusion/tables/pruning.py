"""How widely to search where the user has not said.

The defaults at alpha 0.5 are the narrowest that lose no measurable accuracy on clear speech with a large model.
A heavier model can outweigh more acoustic evidence, so they widen with alpha. Where an utterance needs more, the
search widens by itself; see `search.beam.widening`.
"""

import math
from typing import NamedTuple

from ctcfusion.lm.weights import DEFAULT_ALPHA
from ctcfusion.options import SearchOptions
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.tables.assembly import Assembly

_HEAVIEST_ALPHA = 4.0  # the defaults stop growing here, at some fifty times the usual time


class _Default(NamedTuple):
    usual: float  # up to the default alpha
    growth: float  # for each unit of alpha beyond

    def at(self, alpha: float) -> float:
        return self.usual + self.growth * max(alpha - DEFAULT_ALPHA, 0)


_WIDTH = _Default(32, 22)
_THRESHOLD = _Default(6.0, 7.0)
_FLOOR = _Default(-7.0, -3.3)

_LIST_THRESHOLD = 10.0  # runners-up that are already in the lattice cost nothing to list
_BLIND_MARGIN = 3.0  # for a model in Python, of whose words the look-ahead knows little
_LEXICON_MARGIN = 5.0  # the right spelling may be far from the frames, and the trie keeps the beam small anyway
_PATTERN_MARGIN = 14.0  # the same, and a wrong turn may show only many words later

# A lexicon or a pattern may forbid every label above the usual floor, so it is lowered where the blank does not lead.
_TIGHT_FLOOR = -20.0
_LOOSE_FLOOR = -12.0

# Up to the first size, a lexicon gets the whole margin and the tight floor. From the second on, it has a word near
# whatever is heard, and is searched much as an open vocabulary is. Between them, the logarithm of the size counts.
_TIGHT_LEXICON = 5_000
_LOOSE_LEXICON = 200_000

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
    alpha = min(abs(alpha), _HEAVIEST_ALPHA)
    _set_width(config, alpha, options.beam_width)
    _set_threshold(config, assembly, alpha, options.beam_prune_logp)
    _set_floor(config, assembly, alpha, options.token_min_logp)
    config.allowance = _allowance(config, assembly, alpha)


def _set_width(config: SearchConfig, alpha: float, given: int | None) -> None:
    config.widens_beam = given is None
    if given is None:
        config.beam_width = round(_WIDTH.at(alpha))
        config.history_margin = _HISTORY_MARGIN + _HISTORY_MARGIN_PER_ALPHA * alpha
    else:
        config.beam_width = given
        config.history_margin = math.inf


def _set_threshold(config: SearchConfig, assembly: Assembly, alpha: float, given: float | None) -> None:
    config.widens_threshold = given is None
    if given is not None:
        config.threshold = -given
        config.list_threshold = -given
        return
    config.threshold = _THRESHOLD.at(alpha)
    if assembly.tables.asks_python and assembly.tables.scores_words:
        config.threshold += _BLIND_MARGIN
    if config.pattern.source:
        config.threshold += _PATTERN_MARGIN
    elif assembly.tables.closed:
        config.threshold += _LEXICON_MARGIN * _tightness(assembly)
    config.list_threshold = max(config.threshold, _LIST_THRESHOLD)


def _set_floor(config: SearchConfig, assembly: Assembly, alpha: float, given: float | None) -> None:
    config.widens_floor = given is None
    floor = _FLOOR.at(alpha) if given is None else given
    if assembly.tables.has_pronunciations:  # which labels go on with a hotword is not known before its word ends
        floor = min(floor, -config.hotwords.largest_bonus)
    config.hotwords_pass_floor = config.hotwords.largest_bonus > -floor
    config.log_floor = floor
    config.floor = math.exp(floor)

    if config.is_constrained:
        tightness = 1.0 if config.pattern.source else _tightness(assembly)
        floor = min(floor, _LOOSE_FLOOR + tightness * (_TIGHT_FLOOR - _LOOSE_FLOOR))
    config.floor_off_blank = math.exp(floor)


def _tightness(assembly: Assembly) -> float:
    """From 1 for a small lexicon to 0 for a large one."""
    size = min(max(len(assembly.vocabulary.words), _TIGHT_LEXICON), _LOOSE_LEXICON)
    return math.log(_LOOSE_LEXICON / size) / math.log(_LOOSE_LEXICON / _TIGHT_LEXICON)


def _allowance(config: SearchConfig, assembly: Assembly, alpha: float) -> float:
    """What one word may cost the leader before the search goes back."""
    tables = assembly.tables
    may_widen = config.widens_threshold or config.widens_floor
    pays_for_words = tables.scores_words or config.is_constrained  # otherwise a leader never falls behind
    if not (may_widen and pays_for_words):
        return math.inf
    words = len(assembly.vocabulary.words) or (_UNLISTED_WORDS if tables.scores_words else _PATTERN_WORDS)
    allowance = _ALLOWANCE + _ALLOWANCE_PER_ALPHA * alpha + math.log(words) + max(-config.word_bonus, 0)
    rarity = max(math.log(words / _COMMON_WORDS), 0)
    return allowance + _ALLOWANCE_PER_RARITY * rarity * DEFAULT_ALPHA / max(alpha, DEFAULT_ALPHA)
