"""How widely to search where the user has not said.

These are the narrowest limits that lose no measurable accuracy on clear speech with a large model. The search widens
them by itself with alpha, and where an utterance needs it; see `search.beam.limits`.
"""

import math

from ctcfusion.lm.weights import USUAL_UNK_SCORE_OFFSET
from ctcfusion.options import SearchOptions
from ctcfusion.search.beam.doubt import RIVAL
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.tables.assembly import Assembly

_WIDTH = 32
_CASED_WIDTH = 128  # each reading then has several forms, which a model of words scores much alike
_THRESHOLD = 6.0
_FLOOR = -7.0

_HEAVY_OFFSET_MARGIN = 2.0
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
_COMMON_WORDS = 10_000  # beyond which a vocabulary has rare ones
_ALLOWANCE_PER_RARITY = 1.9
_UNLISTED_WORDS = 1_000_000  # stands in for the words of a model that cannot list them
_PATTERN_WORDS = 100  # and for those of a pattern


def set_pruning(config: SearchConfig, assembly: Assembly, options: SearchOptions) -> None:
    """A limit that the user gives is fixed. The others get defaults, and may widen."""
    config.widens_beam = options.beam_width is None
    has_forms = assembly.tables.scores_words and assembly.vocabulary.speller.reads_case
    config.beam_width = options.beam_width or (_CASED_WIDTH if has_forms else _WIDTH)
    _set_threshold(config, assembly, options.beam_prune_logp)
    _set_floor(config, assembly, options.token_min_logp)
    _set_allowance(config, assembly)


def _has_heavy_offset(config: SearchConfig) -> bool:
    """One like pyctcdecode's -10, which outweighs almost any frames. It works there because of how that searches.

    A high token floor saves a name that the frames are sure of, and an unknown word stays in the beam until it ends.
    """
    return bool((config.scales["offset"] < USUAL_UNK_SCORE_OFFSET).any())


def _set_threshold(config: SearchConfig, assembly: Assembly, given: float | None) -> None:
    config.widens_threshold = given is None
    if given is not None:
        config.threshold = -given
        return
    config.threshold = _THRESHOLD + _HEAVY_OFFSET_MARGIN * _has_heavy_offset(config)
    if assembly.tables.asks_python and assembly.tables.scores_words:
        config.threshold += _BLIND_MARGIN
    if config.pattern.source:
        config.threshold += _PATTERN_MARGIN
    elif assembly.tables.closed:
        config.threshold += _LEXICON_MARGIN * _tightness(assembly)


def _set_floor(config: SearchConfig, assembly: Assembly, given: float | None) -> None:
    config.widens_floor = given is None
    # Where alpha sets itself, labels that are no rivals matter only in doubtful input, and there the floor sinks.
    default = math.log(RIVAL) if config.sets_alpha or _has_heavy_offset(config) else _FLOOR
    floor = default if given is None else given
    if assembly.tables.has_pronunciations:  # which labels go on with a hotword is not known before its word ends
        floor = min(floor, -config.hotwords.largest_bonus)
    config.log_floor = floor
    config.floor = math.exp(floor)
    config.scan_floor = RIVAL if config.sets_alpha or config.hotwords.follows_frames else 1.0

    if config.is_constrained:
        tightness = 1.0 if config.pattern.source else _tightness(assembly)
        floor = min(floor, _LOOSE_FLOOR + tightness * (_TIGHT_FLOOR - _LOOSE_FLOOR))
    config.floor_off_blank = math.exp(floor)


def _tightness(assembly: Assembly) -> float:
    """From 1 for a small lexicon to 0 for a large one."""
    size = min(max(assembly.vocabulary.size, _TIGHT_LEXICON), _LOOSE_LEXICON)
    return math.log(_LOOSE_LEXICON / size) / math.log(_LOOSE_LEXICON / _TIGHT_LEXICON)


def _set_allowance(config: SearchConfig, assembly: Assembly) -> None:
    """What one word may cost the leader before the search goes back."""
    tables = assembly.tables
    may_widen = config.widens_threshold or config.widens_floor
    pays_for_words = tables.scores_words or config.is_constrained  # otherwise a leader never falls behind
    words = assembly.vocabulary.size or (_UNLISTED_WORDS if tables.scores_words else _PATTERN_WORDS)
    # A large open vocabulary has a word near whatever is heard. There, going back finds next to nothing.
    follows_doubt = config.sets_alpha and not config.is_constrained and words > _COMMON_WORDS
    if follows_doubt or not (may_widen and pays_for_words):
        config.allowance = math.inf
        return
    config.allowance = _ALLOWANCE + math.log(words) + max(-config.word_bonus, 0)
    config.rarity = _ALLOWANCE_PER_RARITY * max(math.log(words / _COMMON_WORDS), 0)
