"""From a corpus to a model: one pass over its parts counts, and a second smooths and fills the tables."""

import functools
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ctcfusion.lm.kenlm.filling import Value
from ctcfusion.lm.kenlm.probing_binary import ProbingBinary
from ctcfusion.lm.training.corpus import END, START, UNKNOWN, Corpus
from ctcfusion.lm.training.counting import HISTOGRAM_SIZE, tally_part
from ctcfusion.lm.training.model import TrainedModel
from ctcfusion.lm.training.parts import Parts
from ctcfusion.lm.training.smoothing import Smoothing, discounts, lower_unknown_word, smooth_part, unigram_probabilities
from ctcfusion.support.pools import Pool, cores
from ctcfusion.text.label_styles import are_mostly_characters

_SCAN_CHUNK = 1 << 20  # ids
_LARGEST_ALPHABET = 1000
_LEAST_PROBABILITY = 1e-99  # ARPA's stand-in for zero


class _Counts(NamedTuple):
    histograms: np.ndarray
    kept: np.ndarray  # by order
    adjusted: np.ndarray  # by word
    ends_kept_bigram: np.ndarray


def estimate(corpus: Corpus, thresholds: list[int], memory: int, pool: Pool, bar: tqdm) -> TrainedModel:
    order = len(thresholds)
    last_counts = _last_ngram_counts(corpus, order)
    is_kept = corpus.counts > thresholds[0]
    is_kept[[UNKNOWN, START, END]] = True
    corpus.put_first(is_kept)

    parts = Parts(corpus, order, memory) if order > 1 else None
    counts = _count(corpus, parts, thresholds, pool, bar)
    words = int(is_kept.sum())
    counts.kept[0] = words
    for histogram, (adjusted, raw) in zip(counts.histograms, last_counts, strict=False):
        histogram[min(adjusted, HISTOGRAM_SIZE - 1)] -= 1
        histogram[min(raw, HISTOGRAM_SIZE - 1)] += 1

    smoothing = Smoothing(thresholds, [discounts(histogram) for histogram in counts.histograms])
    unigrams = unigram_probabilities(counts.adjusted, words, smoothing.discounts[0])
    if not _is_alphabet(corpus):
        lower_unknown_word(unigrams, corpus.counts)

    binary = ProbingBinary(counts.kept.tolist(), room=1)
    binary.add_words(corpus.words, corpus.hashes[:words])
    values = Value.zeros(words)
    values["key"] = np.arange(words)
    magnitudes = np.abs(np.log10(np.maximum(unigrams, _LEAST_PROBABILITY)))
    values["log10"] = np.where(counts.ends_kept_bigram[:words], magnitudes, -magnitudes)  # see `filling` for the sign
    binary.store(1, values, Value.zeros(0))
    if parts:
        _fill(binary, parts.map(functools.partial(smooth_part, smoothing, unigrams.astype(np.float32)), pool), bar)
    return TrainedModel(*binary.finish(), corpus)


def _is_alphabet(corpus: Corpus) -> bool:
    """Say whether the words are letters.

    Those soon stop being new in any text, and that says nothing about the signs which other text will have.
    """
    return len(corpus.words) < _LARGEST_ALPHABET and are_mostly_characters(corpus.words.strings()[END + 1 :])


def _count(corpus: Corpus, parts: Parts | None, thresholds: list[int], pool: Pool, bar: tqdm) -> _Counts:
    histograms = np.zeros((len(thresholds), HISTOGRAM_SIZE), np.int64)
    kept = np.zeros(len(thresholds), np.int64)
    adjusted = np.zeros_like(corpus.counts) if parts else corpus.counts.copy()
    ends_kept_bigram = np.zeros(len(adjusted), bool)
    tallies = parts.map(functools.partial(tally_part, thresholds), pool) if parts else ()
    for rows, tally in tallies:
        histograms += tally.histograms
        kept += tally.kept
        np.add.at(adjusted, tally.bigram_ends, 1)
        ends_kept_bigram[tally.kept_bigram_ends] = True
        bar.update(rows)
    adjusted[START] = 0
    histograms[0] = np.bincount(np.minimum(adjusted, HISTOGRAM_SIZE - 1), minlength=HISTOGRAM_SIZE)
    return _Counts(histograms, kept, adjusted, ends_kept_bigram)


def _fill(binary: ProbingBinary, smoothed: Iterator[tuple[int, list]], bar: tqdm) -> None:
    """Fill the tables. Each order has its own, so a thread for each can fill them in a fixed sequence."""
    with ThreadPoolExecutor(cores()) as threads:
        for rows, weights in smoothed:
            nothing = Value.zeros(0)
            probabilities = [nothing, *(own.probabilities for own in weights)]
            backoffs = [*(own.backoffs for own in weights), nothing]
            list(threads.map(binary.store, itertools.count(1), probabilities, backoffs))
            bar.update(rows)


def _last_ngram_counts(corpus: Corpus, order: int) -> list[tuple[int, int]]:
    """Return the adjusted and the raw count of the n-gram that lmplz sorts last, for each order but the highest.

    lmplz puts that one's raw count into the statistics for the discounts. On small text the difference shows.
    """
    if order == 1:
        return []
    last_word = len(corpus.counts) - 1
    found = []
    for ids in corpus.chunks(_SCAN_CHUNK, order - 1):
        ends = np.flatnonzero(ids[order - 1 :] == last_word) + order - 1
        found.append(ids[ends[:, None] - np.arange(order)])
    rows = np.concatenate(found)
    counts = []
    for depth in range(1, order):
        if not len(rows) or rows[0, depth - 1] == START:
            break
        counts.append((len(np.unique(rows[:, depth])), len(rows)))
        rows = rows[rows[:, depth] == rows[:, depth].max()]
    return counts
