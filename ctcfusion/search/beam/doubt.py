"""The weight of the language model, where it sets itself from the acoustic model's doubt.

A frame is *doubtful* if a second label comes within `RIVAL` of its best. With the characters that the best labels
print,

    alpha = alpha_per_doubt * (doubtful frames + prior_doubt * prior_characters) / (characters + prior_characters)

The prior keeps the first words from being judged on a few frames. Counting frames, and not adding up probabilities,
gives the same for whole rows, for their top k and for any rounding.

A finished text is scored with the alpha of all its frames. Until then the search goes by the frames so far, and in a
long recording by the recent ones, so that each stretch is searched with the weight that suits it. Prefixes keep their
language model scores unweighted, and are weighed anew whenever alpha moves.
"""

import math

from ctcfusion.jit import compiled, inline
from ctcfusion.search.beam.state import Doubt, Search
from ctcfusion.search.inputs import SearchConfig

RIVAL = math.exp(-5)

_MOST_PER_LABEL = 8  # doubtful frames; more than these are a noisy pause, which says nothing about the words
_HEAVIEST_ALPHA = 1.5  # frames that are more doubtful still are noise, or come from a model that is never sure
_CHARACTERS_PER_UPDATE = 5  # about a word
_RECENT_CHARACTERS = 400  # on reaching these, the recent counts are halved


@inline
def begin_doubt(search: Search) -> None:
    doubt = search.doubt[0]
    doubt.frames = 0.0
    doubt.characters = 0.0
    doubt.recent_frames = 0.0
    doubt.recent_characters = 0.0
    doubt.frames_since_label = 0
    doubt.characters_since_update = 0
    doubt.suited_alpha = 0.0
    doubt.label = search.tables.blank
    config = search.config
    doubt.scale = _alpha_of(config, 0.0, 0.0) if config.sets_alpha else 1.0


@inline
def count_frame(search: Search, label: int, is_doubtful: bool) -> None:
    """For a row that `label` leads."""
    doubt = search.doubt[0]
    is_new = (label != doubt.label) & (label != search.tables.blank)
    characters = search.tables.labels[label].characters * is_new
    doubt.label = label
    doubt.frames_since_label = doubt.frames_since_label * (not is_new) + is_doubtful
    counts = is_doubtful & (doubt.frames_since_label <= _MOST_PER_LABEL)
    doubt.frames += counts
    doubt.recent_frames += counts
    doubt.characters += characters
    doubt.recent_characters += characters
    doubt.characters_since_update += characters


@inline
def _alpha_of(config: SearchConfig, frames: float, characters: float) -> float:
    doubt = (frames + config.prior_doubt * config.prior_characters) / (characters + config.prior_characters)
    return min(config.alpha_per_doubt * doubt, _HEAVIEST_ALPHA)


@inline
def present_alpha(search: Search) -> float:
    """Given or not. Of a mixture, it is the mean."""
    return search.config.alpha * search.doubt[0].scale


@compiled
def _reweigh(search: Search, alpha: float) -> None:
    """What all prefixes gain alike goes to the frames' scale, so that ranks stay comparable with earlier ones."""
    doubt = search.doubt[0]
    change = alpha - doubt.scale
    leader = 0
    for index in range(search.size):
        leader = index if search.beam[index].rank > search.beam[leader].rank else leader
    shared = search.beam[leader].lm_part
    for index in range(search.size):
        prefix = search.beam[index]
        gain = change * (prefix.lm_part - shared)
        gain_ahead = (prefix.look_ahead - prefix.credit) * change / doubt.scale
        prefix.base += gain
        prefix.look_ahead += gain_ahead
        prefix.rank += gain + gain_ahead
    search.frames.log_scale += change * shared
    doubt.scale = alpha


@inline
def is_alpha_due(search: Search) -> bool:
    return (search.doubt[0].characters_since_update >= _CHARACTERS_PER_UPDATE) & (search.config.sets_alpha != 0)


@inline
def _forget_the_past(doubt: Doubt) -> None:
    if doubt.recent_characters >= _RECENT_CHARACTERS:
        doubt.recent_frames /= 2
        doubt.recent_characters /= 2


@inline
def follow_recent_doubt(search: Search) -> None:
    doubt = search.doubt[0]
    doubt.characters_since_update = 0
    _forget_the_past(doubt)
    _reweigh(search, _alpha_of(search.config, doubt.recent_frames, doubt.recent_characters))


@inline
def settle_alpha(search: Search) -> None:
    """Before the last word is scored."""
    doubt = search.doubt[0]
    doubt.suited_alpha = _alpha_of(search.config, doubt.frames, doubt.characters)
    if search.config.sets_alpha:
        _reweigh(search, doubt.suited_alpha)
