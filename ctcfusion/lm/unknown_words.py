"""What a word costs that the language model lacks, as far as that can be said without its spelling.

With a given `unk_score_offset`, that is all of it: the word scores as <unk>, plus `cost_by_length`.
Otherwise it scores the model's *novelty* plus its spelling, which `search.unknown_words` works out.
"""

import math

from ctcfusion.jit import inline
from ctcfusion.lm.kenlm.model import NgramModel
from ctcfusion.lm.weights import USUAL_UNK_SCORE_OFFSET
from ctcfusion.text.scripts import word_length

_USUAL_LETTERS = 6  # up to which an unknown word pays the offset once
_LETTERS_PER_OFFSET = 4  # beyond those

# A model that has no <unk> must still let a name through, and one whose <unk> stands for all new words together
# must not make them likelier than the words that it knows.
_LEAST_NOVELTY = -6.0
_MOST_NOVELTY = -0.3


@inline
def cost_by_length(offset: float, letters: int) -> float:
    """Return an unknown word's cost in log10.

    A long one pays for its length; otherwise gluing its neighbours onto it would be cheap.

    An offset that is heavier than the usual one covers some length already. If it grew too, a long name would cost
    so much that any known words would do in its place.
    """
    factor = max(1.0, 1 + (letters - _USUAL_LETTERS) * (1 / _LETTERS_PER_OFFSET))
    return offset * factor if offset >= USUAL_UNK_SCORE_OFFSET else min(offset, USUAL_UNK_SCORE_OFFSET * factor)


def unknown_cost(offset: float, word: str) -> float:
    return cost_by_length(offset, word_length(word))


def novelty(model: NgramModel) -> float:
    """Return the log10 probability that the next word is one which the model has never seen.

    Smoothing spreads that chance over as many words as the model has, and <unk> gets one share. It is high for a
    small model, which lacks many real words, and low for a large one or a closed domain.
    """
    return min(max(model.unknown_score + math.log10(model.layout.words), _LEAST_NOVELTY), _MOST_NOVELTY)
