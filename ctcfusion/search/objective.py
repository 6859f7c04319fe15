"""Where the objectives of Flashlight and ctcdecode differ from ours.

The search reads an `Objective` only through these functions.
"""

import math

from ctcfusion.jit import FrozenStruct, inline, struct
from ctcfusion.jit.arithmetic import larger
from ctcfusion.search.frames import Frames, keep_likeliest_tokens

NO_LABEL = -1


@struct
class Objective(FrozenStruct):
    """What the search maximises.

    With every field at zero it is ours: the sum over all paths of normalised probabilities.
    """

    best_path: int  # a text scores as its best path
    unnormalised: int  # the emissions are scores as they are
    most_labels: int  # tried in a frame; 0 for any number
    silence: int  # the label that the next two are about
    opens_with_silence: int  # as an extra frame that no model scores
    silence_bonus: float  # for each of its frames
    unlisted_bonus: float  # for a pronunciation that stops short of a word
    counts_separators: (
        int  # one may come only at the end of a pronunciation, and a last word without it is another text
    )


@inline
def add_paths(objective: Objective, a: float, b: float) -> float:
    return larger(a, b) if objective.best_path else a + b


@inline
def normalises(objective: Objective) -> bool:
    return not objective.unnormalised


@inline
def counts_separators(objective: Objective) -> bool:
    return objective.counts_separators != 0


@inline
def opening_label(objective: Objective) -> int:
    """Return the label of a frame that comes before the first, or NO_LABEL."""
    return objective.silence if objective.opens_with_silence else NO_LABEL


@inline
def entry_bonus(objective: Objective, is_unlisted: bool) -> float:
    return objective.unlisted_bonus if is_unlisted else 0.0


@inline
def adjust_tokens(objective: Objective, frames: Frames, end: int) -> int:
    """Change the tokens of the frame being made, which reach up to `end`, and return their new end."""
    if objective.most_labels:
        end = keep_likeliest_tokens(frames, end, objective.most_labels)
    if objective.silence_bonus:
        for at in range(frames.token_count, end):
            token = frames.tokens[at]
            if token.label == objective.silence:
                token.logp += objective.silence_bonus
                token.p *= math.exp(objective.silence_bonus)
    return end
