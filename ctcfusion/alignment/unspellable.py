"""Sharing out speech among words that the labels cannot spell, such as numbers.

Their letters cannot be matched, so each takes whole heard words of about the length that it has when it is said. They
part at pauses, and speech that is left over is a gap in the transcript. Dynamic programming finds the cheapest way.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.text.scripts import word_length

_LETTERS_PER_SIGN = 4.5  # that a digit or a sign takes to say
_LONGEST = 3.0  # times the likely length

# Costs, roughly in nats
_MISFIT = 3.0  # times the square of the logarithm of a word's length over its likely length
_PAUSE_INSIDE = 4.0  # a word
_NO_PAUSE_BETWEEN = 1.0  # two words, or twice that beside a gap
_GAP = 2.0
_GAP_IN_SENTENCE = 2.0  # on top of that
_UNSPOKEN = 6.0
_UNSPOKEN_LIKE_ITS_NEIGHBOUR = 0.5

_MOST_WORK = 200_000  # words times heard words. More is a text in another language, whose times would be made up.


class HeardWord(NamedTuple):
    start: int
    end: int
    letters: int
    pause: float  # before it, from 0 for none to 1 for a clear one


class Unspellable(NamedTuple):
    text: str
    follows_in_sentence: bool  # it goes on from the word before it, with no punctuation between
    borders_on_unspoken: bool


class Fit(NamedTuple):
    """Where a word of a transcript lies, and how well it fits those frames, from 0 to 1."""

    start: int
    end: int
    fit: float


def _likely_letters(text: str) -> float:
    letters = word_length("".join(filter(str.isalpha, text)))
    signs = sum(not sign.isalpha() for sign in text.strip(".,;:!?\"'()“”‘’"))
    return max(letters + _LETTERS_PER_SIGN * signs, _LETTERS_PER_SIGN)


def share_out(
    words: Sequence[Unspellable], heard: Sequence[HeardWord], next_follows_in_sentence: bool
) -> tuple[list[Fit | None], list[tuple[int, int]]]:
    """Return each word's share of the speech, and the gaps that are left."""
    if len(words) * len(heard) > _MOST_WORK:
        return [None] * len(words), [(heard[0].start, heard[-1].end)]
    count = len(heard)
    edges = [0.0, *(_NO_PAUSE_BETWEEN * (1 - own.pause) for own in heard[1:]), 0.0][: count + 1]
    follows = [*(word.follows_in_sentence for word in words), next_follows_in_sentence]

    # costs[n] is that of giving the first n heard words to the words so far. Each step notes where its choices began.
    costs = np.append(0.0, np.full(count, np.inf))
    steps: list[tuple[int | None, list[int]]] = []
    for number in range(len(words) + 1):
        costs, firsts = _with_gap(costs, np.array(edges), _GAP + _GAP_IN_SENTENCE * follows[number])
        steps.append((None, firsts))
        if number < len(words):
            costs, firsts = _with_word(costs, edges, words[number], heard)
            steps.append((number, firsts))

    shares: list[Fit | None] = [None] * len(words)
    gaps = []
    end = count
    for owner, firsts in reversed(steps):
        taken = heard[firsts[end] : end]
        end = firsts[end]
        if taken and owner is None:
            gaps.append((taken[0].start, taken[-1].end))
        elif taken and owner is not None:
            misfit = _misfit(sum(own.letters for own in taken), _likely_letters(words[owner].text))
            shares[owner] = Fit(taken[0].start, taken[-1].end, math.exp(-misfit))
    return shares, gaps[::-1]


def _misfit(letters: int, likely: float) -> float:
    return _MISFIT * math.log(max(letters, 1) / likely) ** 2


def _with_gap(costs: np.ndarray, edges: np.ndarray, cost: float) -> tuple[np.ndarray, list[int]]:
    """Let a gap come next, which may take any number of heard words, or none.

    Return the new costs, and where each gap starts.
    """
    places = np.arange(len(costs))
    openings = costs + edges
    cheapest = np.minimum.accumulate(openings)
    firsts = np.maximum.accumulate(np.where(openings == cheapest, places, 0))
    with_gap = cheapest + cost + 2 * edges
    return np.minimum(costs, with_gap), np.where(with_gap < costs, firsts, places).tolist()


def _with_word(
    costs: np.ndarray, edges: list[float], word: Unspellable, heard: Sequence[HeardWord]
) -> tuple[np.ndarray, list[int]]:
    likely = _likely_letters(word.text)
    before = costs.tolist()
    after = (costs + (_UNSPOKEN_LIKE_ITS_NEIGHBOUR if word.borders_on_unspoken else _UNSPOKEN)).tolist()
    firsts = list(range(len(before)))
    for first in range(len(heard)):
        letters = 0
        pauses = 0.0
        for last in range(first, len(heard)):
            letters += heard[last].letters
            pauses += heard[last].pause * (last > first)
            cost = before[first] + _misfit(letters, likely) + _PAUSE_INSIDE * pauses + edges[last + 1]
            if cost < after[last + 1]:
                after[last + 1] = cost
                firsts[last + 1] = first
            if letters > _LONGEST * likely:
                break
    return np.array(after), firsts
