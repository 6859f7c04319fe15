"""What a word costs that the language model lacks: `unk_score_offset * length_factor(letters)`, beside <unk>."""

import math

import numpy as np

from ctcfusion.jit import inline
from ctcfusion.lm.kenlm.model import NgramModel
from ctcfusion.lm.weights import USUAL_UNK_SCORE_OFFSET, FusionWeights
from ctcfusion.text.scripts import word_length

_USUAL_LETTERS = 6  # up to which an unknown word pays the offset once
_LETTERS_PER_OFFSET = 4  # beyond those

# The best offsets of models trained on five to 50,000 sentences lie on this line, over log10 of their novelty.
_NOVELTY_OF_NO_OFFSET = -0.5
_OFFSET_PER_NOVELTY = 2.6
_OFFSET_STEP = 0.25  # to which it is rounded

_NORMALISED = 0.02  # how far from 1 the unigram probabilities of a trained model may sum


@inline
def length_factor(letters: int) -> float:
    """A long unknown word pays for its length; otherwise gluing its neighbours onto it would be cheap."""
    return max(1.0, 1 + (letters - _USUAL_LETTERS) * (1 / _LETTERS_PER_OFFSET))


def unknown_cost(weights: FusionWeights, word: str) -> float:
    """In log10."""
    return weights.unk_score_offset * length_factor(word_length(word))


def suited_offset(model: NgramModel | None) -> float:
    """A small model lacks many real words and must not punish them much. A large one lacks mostly misspellings.

    A model's *novelty* is the chance that it gives a sentence of starting with a new word. Smoothing spreads that
    chance over as many words as the model has, and <unk> gets one share. Only a trained model has such a chance.
    """
    if model is None or not model.sentence_start:
        return USUAL_UNK_SCORE_OFFSET
    probabilities = np.exp(model.unigram_scores() * np.float32(math.log(10)))
    if abs(probabilities.sum() - probabilities[model.sentence_start] - 1) > _NORMALISED:
        return USUAL_UNK_SCORE_OFFSET
    novelty = model.unknown_score + model.history(model.start())["backoff"][0] + math.log10(len(probabilities))
    offset = round(_OFFSET_PER_NOVELTY * (novelty - _NOVELTY_OF_NO_OFFSET) / _OFFSET_STEP) * _OFFSET_STEP
    return float(min(max(offset, USUAL_UNK_SCORE_OFFSET), 0))
