"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), with pruning as KenLM's lmplz does it.

With a for an adjusted count, A for the sum of those that share its context, and D for the discount of its size,

    P(word | context) = (a - D(a)) / A + backoff(context) * P(word | shorter context)

where the back-off is all that the discounts and pruning have taken from that context, over A.
"""

import math
from typing import NamedTuple

import numpy as np

from ctcfusion.jit import Array, Record, f4, f8, float32, i4, inline, kernel, u8
from ctcfusion.lm.kenlm.filling import Value
from ctcfusion.lm.kenlm.probing import prepend_word
from ctcfusion.lm.training.corpus import END, START, UNKNOWN
from ctcfusion.lm.training.counting import CountedOrder, Ngram, adjusted_count, counted_orders

FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)

# In running text of any size, about half of the vocabulary occurs once. Far below that, the vocabulary is closed.
_CLOSED_BELOW = 0.1
_LEAST_BACKOFF = 1e-30  # where the discounts are zero


def discounts(histogram: np.ndarray) -> np.ndarray:
    """Return the discounts for adjusted counts of 0, 1, 2, and 3 or more.

    Small or artificial text does not give usable estimates.
    """
    n = histogram.tolist()
    if all(n[1:4]):
        y = n[1] / (n[1] + 2 * n[2])
        amounts = [0.0, *(count - (count + 1) * y * n[count + 1] / n[count] for count in (1, 2, 3))]
        if all(0 <= amount <= count for count, amount in enumerate(amounts)):
            return np.array(amounts)
    return np.array(FALLBACK_DISCOUNTS)


def unigram_probabilities(adjusted: np.ndarray, kept: int, amounts: np.ndarray) -> np.ndarray:
    """Return the probabilities of the first `kept` words.

    What is taken from the words is shared equally among all but <s>.
    """
    own = (adjusted[:kept] - amounts[np.minimum(adjusted[:kept], 3)]) / adjusted.sum()
    probabilities = own + (1 - own.sum()) / (kept - 1)
    probabilities[START] = 1
    return probabilities


def lower_unknown_word(probabilities: np.ndarray, counts: np.ndarray) -> None:
    """Lower the probability of <unk> in a closed domain.

    Smoothing makes a new word about as likely as a rare one, and there Good-Turing knows better.

    The other words share what <unk> loses, so that the probabilities still sum to 1.
    """
    singletons = np.count_nonzero(counts == 1)
    if counts[UNKNOWN] or singletons >= _CLOSED_BELOW * len(counts):
        return
    smoothed = probabilities[UNKNOWN]
    lowered = min(smoothed, (singletons + 1) / counts.sum() / len(counts))
    probabilities[END:] *= (1 - lowered) / (1 - smoothed)
    probabilities[UNKNOWN] = lowered


class Smoothing(NamedTuple):
    """What all parts are smoothed with. The lists are indexed by order minus one."""

    thresholds: list[int]
    discounts: list[np.ndarray]


class Mass(Record):
    """The adjusted counts that follow one context."""

    total: f8
    kept: f8  # after discounts and pruning


@inline
def _log10(probability: float) -> float:
    return math.log(float32(probability)) * float32(1 / math.log(10))


@inline
def _kept_mass(ngram: Ngram, threshold: int, amounts: Array[f8]) -> float:
    count = adjusted_count(ngram)
    return count - amounts[min(count, 3)] if ngram.count > threshold else 0.0


@kernel
def _interpolate(
    ngrams: Array[Ngram],
    context_of_row: Array[i4],
    threshold: int,
    amounts: Array[f8],
    masses: Array[Mass],
    shorter: Array[f4],
    probabilities: Array[f4],
) -> None:
    """Fill in the masses of the contexts, which start at zero, and the probabilities of the n-grams that stay."""
    for number in range(len(ngrams)):
        mass = masses[context_of_row[ngrams[number].row]]
        mass.total += adjusted_count(ngrams[number])
        mass.kept += _kept_mass(ngrams[number], threshold, amounts)
    for number in range(len(ngrams)):
        ngram = ngrams[number]
        if ngram.count > threshold:
            mass = masses[context_of_row[ngram.row]]
            own = _kept_mass(ngram, threshold, amounts)
            probabilities[number] = (own + (mass.total - mass.kept) * shorter[ngram.suffix]) / mass.total


@kernel
def _find_keys(ngrams: Array[Ngram], suffix_keys: Array[u8], keys: Array[u8]) -> None:
    for number in range(len(ngrams)):
        suffix = ngrams[number].suffix
        keys[number] = prepend_word(suffix_keys[suffix] if len(suffix_keys) else np.uint64(suffix), ngrams[number].word)


@kernel
def _list_probabilities(
    ngrams: Array[Ngram], keys: Array[u8], probabilities: Array[f4], threshold: int, above: int, values: Array[Value]
) -> int:
    """List the n-grams that stay.

    `above` is the threshold of the next order. The sign says whether a longer n-gram ends with this one.
    """
    size = 0
    for number in range(len(ngrams)):
        if ngrams[number].count > threshold:
            magnitude = abs(_log10(probabilities[number]))
            values[size].key = keys[number]
            values[size].log10 = magnitude if ngrams[number].most_extended > above else -magnitude
            size += 1
    return size


@kernel
def _list_backoffs(masses: Array[Mass], keys: Array[u8], values: Array[Value]) -> int:
    size = 0
    for number in range(len(masses)):
        if masses[number].kept > 0:
            values[size].key = keys[number]
            values[size].log10 = _log10(max(1 - masses[number].kept / masses[number].total, _LEAST_BACKOFF))
            size += 1
    return size


class SmoothedOrder(NamedTuple):
    """Arrays of `Value`: the probabilities of one order, and the back-offs of the order below."""

    probabilities: np.ndarray
    backoffs: np.ndarray


def _keys(level: CountedOrder, suffix_keys: np.ndarray) -> np.ndarray:
    keys = np.empty(len(level.ngrams), np.uint64)
    _find_keys(level.ngrams, suffix_keys, keys)
    return keys


def smooth_part(smoothing: Smoothing, unigrams: np.ndarray, rows: np.ndarray) -> list[SmoothedOrder]:
    """Smooth the n-grams of one part, from the bigrams up."""
    weights = []
    thresholds = [*smoothing.thresholds, 0]
    keys = np.zeros(0, np.uint64)  # the key of a single word is its id
    context_keys = keys
    probabilities = unigrams
    contexts = counted_orders(rows, 1)
    for below, level in enumerate(counted_orders(rows, 0), 1):
        if below == 1:
            first = rows[:, 1].min()
            context_of_row = rows[:, 1] - first
            own_keys = np.arange(first, first + context_of_row.max() + 1, dtype=np.uint64)
        else:
            context = next(contexts)
            context_of_row = context.of_row
            context_keys = _keys(context, context_keys)
            own_keys = context_keys
        ngrams = level.ngrams
        threshold = thresholds[below]
        masses = Mass.zeros(len(own_keys))
        shorter = probabilities
        probabilities = np.empty(len(ngrams), np.float32)
        _interpolate(ngrams, context_of_row, threshold, smoothing.discounts[below], masses, shorter, probabilities)
        keys = _keys(level, keys)
        listed = np.empty(len(ngrams), Value.dtype)
        backoffs = np.empty(len(masses), Value.dtype)
        size = _list_probabilities(ngrams, keys, probabilities, threshold, thresholds[below + 1], listed)
        weights.append(SmoothedOrder(listed[:size], backoffs[: _list_backoffs(masses, own_keys, backoffs)]))
    return weights
