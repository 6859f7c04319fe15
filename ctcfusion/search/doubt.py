"""The weights that set themselves from the acoustic model's doubt: the language model's, and that of hotwords.

A frame is *doubtful* if a few other labels come within `RIVAL` of its best. With the characters that the best labels
print,

    alpha = alpha_per_doubt * (doubtful frames + prior_doubt * prior_characters) / (characters + prior_characters)

The prior keeps the first words from being judged on a few frames. Counting frames, and not adding up probabilities,
gives the same for whole rows, for their top k and for any rounding.

The bonus of a hotword rises with the same doubt, so it cannot overwrite what certain frames say. But where most labels
start in a doubtful frame, any phrase is cheap to write, and a large bonus would put it everywhere. There it falls.

A finished text is scored with the weights of all its frames. Until then the search goes by the frames so far, and in a
long recording by the recent ones, so that each stretch is searched with the weights that suit it. Prefixes keep their
language model scores and bonuses unweighted, and are weighed anew whenever the weights move.
"""

from ctcfusion.jit import compiled, inline
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.state import Doubt, Search

_MOST_PER_LABEL = 8  # doubtful frames; more than these are a noisy pause, which says nothing about the words
_MOST_RIVALS = 7  # a frame with more is merely flat, as those of a model that is never sure are
_HEAVIEST_ALPHA = 1.5  # frames that are more doubtful still are noise
_CHARACTERS_PER_UPDATE = 5  # about a word
_RECENT_CHARACTERS = 400  # on reaching these, the recent counts are halved

# The factor on the bonus of hotwords
_LEAST_BONUS_SCALE = 0.2  # which still tips a doubtful reading
_AMPLE_DOUBT = 0.3  # doubtful frames for each label, below which the factor is less than 1
_AMPLE_CERTAINTY = 0.7  # the share of labels that are certain, likewise
_PRIOR_LABELS = 20  # that count as certain, so that one doubtful letter of a short text earns little more


@inline
def begin_doubt(search: Search) -> None:
    doubt = search.doubt[0]
    doubt.frames = 0.0
    doubt.characters = 0.0
    doubt.labels = 0.0
    doubt.doubtful_labels = 0.0
    doubt.recent_frames = 0.0
    doubt.recent_characters = 0.0
    doubt.recent_labels = 0.0
    doubt.recent_doubtful_labels = 0.0
    doubt.frames_since_label = 0
    doubt.characters_since_update = 0
    doubt.suited_alpha = 0.0
    doubt.label = search.tables.blank
    config = search.config
    doubt.scale = _alpha_of(config, 0.0, 0.0) if config.sets_alpha else 1.0
    set_bonus_scale(config, doubt, _LEAST_BONUS_SCALE)


@inline
def count_frame(search: Search, label: int, rivals: int) -> None:
    """Count the doubt of a row that `label` leads."""
    doubt = search.doubt[0]
    is_new = (label != doubt.label) & (label != search.tables.blank)
    characters = search.tables.labels[label].characters * is_new
    doubt.label = label
    doubt.frames_since_label = doubt.frames_since_label * (not is_new) + (rivals > 0)
    counts = (rivals > 0) & (rivals <= _MOST_RIVALS) & (doubt.frames_since_label <= _MOST_PER_LABEL)
    doubt.frames += counts
    doubt.recent_frames += counts
    doubt.characters += characters
    doubt.recent_characters += characters
    doubt.characters_since_update += characters
    if (
        search.config.hotwords.follows_frames | search.control.detailed
    ):  # a known text may be scored with hotwords later
        _count_label(search.config, doubt, is_new, rivals > 0)


@inline
def _count_label(config: SearchConfig, doubt: Doubt, is_new: bool, has_rival: bool) -> None:
    """Count one label.

    A hotword is as cheap to write in a noisy pause as over doubtful labels, so such a pause counts as those do.
    """
    since_label = doubt.frames_since_label
    is_noise = has_rival & (since_label > _MOST_PER_LABEL) & (since_label % _MOST_PER_LABEL == 0)
    is_doubtful = (is_new & has_rival) | is_noise
    doubt.labels += is_new | is_noise
    doubt.doubtful_labels += is_doubtful
    if config.hotwords.follows_frames:
        doubt.recent_labels += is_new | is_noise
        doubt.recent_doubtful_labels += is_doubtful
        doubt.characters_since_update += is_noise


@inline
def _alpha_of(config: SearchConfig, frames: float, characters: float) -> float:
    doubt = (frames + config.prior_doubt * config.prior_characters) / (characters + config.prior_characters)
    return min(config.alpha_per_doubt * doubt, _HEAVIEST_ALPHA)


@inline
def _bonus_scale_of(frames: float, labels: float, doubtful_labels: float) -> float:
    doubt = frames / (labels + _PRIOR_LABELS)
    return min(_scale_at(doubt / _AMPLE_DOUBT), _highest_bonus_scale(labels, doubtful_labels))


@inline
def _highest_bonus_scale(labels: float, doubtful_labels: float) -> float:
    certainty = 1 - doubtful_labels / max(labels, 1.0)
    return _scale_at(certainty / _AMPLE_CERTAINTY)


@inline
def _scale_at(ampleness: float) -> float:
    return _LEAST_BONUS_SCALE + (1 - _LEAST_BONUS_SCALE) * min(ampleness, 1.0)


@inline
def set_bonus_scale(config: SearchConfig, doubt: Doubt, scale: float) -> None:
    """Set the scale of the hotwords' bonus.

    Doubt may show only later in a phrase, so the credit does not wait for it.
    """
    doubt.bonus_scale = scale
    has_given_weights = config.hotwords.largest_given_bonus > 0
    highest = _highest_bonus_scale(doubt.recent_labels, doubt.recent_doubtful_labels)
    doubt.credit_scale = 1.0 if has_given_weights else highest


@inline
def present_alpha(config: SearchConfig, doubt: Doubt) -> float:
    """Return the alpha in force, whether it was given or sets itself. For a mixture it is the mean."""
    return config.alpha * doubt.scale


@compiled
def _reweigh(search: Search, alpha: float, bonus_scale: float) -> None:
    """Rescore the prefixes under new weights.

    What they all gain alike goes to the frames' scale, so that ranks stay comparable with earlier ones.
    """
    doubt = search.doubt[0]
    change = alpha - doubt.scale if search.config.sets_alpha else 0.0
    bonus_change = bonus_scale - doubt.bonus_scale
    leader = 0
    for index in range(search.beam.size):
        leader = index if search.beam.prefixes[index].rank > search.beam.prefixes[leader].rank else leader
    shared = change * search.beam.prefixes[leader].lm_part + bonus_change * search.beam.prefixes[leader].suited_part
    for index in range(search.beam.size):
        prefix = search.beam.prefixes[index]
        gain = change * prefix.lm_part + bonus_change * prefix.suited_part - shared
        gain_ahead = (prefix.look_ahead - prefix.credit) * change / doubt.scale
        prefix.base += gain
        prefix.look_ahead += gain_ahead
        prefix.rank += gain + gain_ahead
    search.frames.log_scale += shared
    doubt.scale += change
    set_bonus_scale(search.config, doubt, bonus_scale)


@inline
def are_weights_due(config: SearchConfig, doubt: Doubt) -> bool:
    follows_frames = (config.sets_alpha | config.hotwords.follows_frames) != 0
    return (doubt.characters_since_update >= _CHARACTERS_PER_UPDATE) & follows_frames


@inline
def _forget_the_past(doubt: Doubt) -> None:
    if max(doubt.recent_characters, doubt.recent_labels) >= _RECENT_CHARACTERS:
        doubt.recent_frames /= 2
        doubt.recent_characters /= 2
        doubt.recent_labels /= 2
        doubt.recent_doubtful_labels /= 2


@inline
def follow_recent_doubt(search: Search) -> None:
    doubt = search.doubt[0]
    doubt.characters_since_update = 0
    _forget_the_past(doubt)
    alpha = _alpha_of(search.config, doubt.recent_frames, doubt.recent_characters)
    bonus_scale = doubt.bonus_scale
    if search.config.hotwords.follows_frames:
        bonus_scale = _bonus_scale_of(doubt.recent_frames, doubt.recent_labels, doubt.recent_doubtful_labels)
    _reweigh(search, alpha, bonus_scale)


@inline
def settle_weights(search: Search) -> None:
    """Give the weights their final values. This is called before the last word is scored."""
    doubt = search.doubt[0]
    doubt.suited_alpha = _alpha_of(search.config, doubt.frames, doubt.characters)
    _reweigh(search, doubt.suited_alpha, _bonus_scale_of(doubt.frames, doubt.labels, doubt.doubtful_labels))
