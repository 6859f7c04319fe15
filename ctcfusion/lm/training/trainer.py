"""`train_language_model`."""

import functools
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, get_args

import numpy as np
from tqdm import tqdm

from ctcfusion.lm.kenlm.filling import Value
from ctcfusion.lm.kenlm.layout import MAX_ORDER
from ctcfusion.lm.kenlm.probing_binary import ProbingBinary
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.training.corpus import END, START, UNKNOWN, Corpus
from ctcfusion.lm.training.counting import HISTOGRAM_SIZE, tally_part
from ctcfusion.lm.training.model import TrainedModel
from ctcfusion.lm.training.parts import Parts
from ctcfusion.lm.training.smoothing import (
    Smoothing,
    discounts,
    smooth_part,
    unigram_probabilities,
    unknown_probability,
)
from ctcfusion.lm.training.text import SPACE_TOKEN, Text, Unit, Writer, read_blocks
from ctcfusion.runtime.workers import Pool, cores
from ctcfusion.support import checks
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.label_sources import LabelSource

logger = logging.getLogger("ctcfusion")

DEFAULT_MEMORY = 500_000_000
_LEAST_MEMORY = 1_000_000
_MEMORY = re.compile(r"(\d+\.?\d*) *([kmgt]?)(?:i?b)?")
_EXAMPLES = 8
_SCAN_CHUNK = 1 << 20


def train_language_model(
    text: Text,
    order: int = 4,
    *,
    prune: Sequence[int] | None = None,
    labels: LabelSource | Alphabet | None = None,
    unit: Unit = "word",
    memory: int | str | None = None,
    pool: Pool = None,
    progress: bool | None = None,
) -> LanguageModel:
    """Train an n-gram model with interpolated modified Kneser-Ney smoothing, as KenLM's lmplz does.

    Args:
        text: the path of a file, compressed or not, a list of `Path` objects, or an iterable of sentences.
            Each line is a sentence.
        order: the length of the longest n-grams.
        prune: for each order, the highest count that is left out, such as `[0, 0, 1]`. The last holds for the rest.
        labels: as for `build_decoder`. With them, the text may be raw: it is divided into sentences and written as
            they would write it, and a warning names what they cannot spell.
        unit: "word", or "token" for a model of characters or of the labels' word pieces.
        memory: for the work, beside the finished model: bytes, or a string such as "2G". 500 MB by default.
        pool: where the counting runs, as for `Decoder.decode_batch`.
        progress: whether to show a bar; by default, on a terminal.

    Returns:
        The model, ready for `build_decoder`.

    Example:
        >>> commands = train_language_model(["Turn on the light.", "Turn off the radio."], labels=labels)
        >>> "radio" in commands
        True
    """
    thresholds = _thresholds(prune, checks.count("order", order, MAX_ORDER))
    budget = _bytes(memory)
    if unit not in get_args(Unit):
        raise ValueError(f"unit must be 'word' or 'token', not {unit!r}")
    alphabet = None if labels is None else Alphabet.build_alphabet(labels)
    writer = Writer(alphabet, unit, getattr(labels, "tokenizer", labels))
    is_quiet = None if progress is None else not progress
    with tqdm(desc="Reading", unit="B", unit_scale=True, disable=is_quiet) as bar:
        corpus = Corpus(map(writer.write, _counted(read_blocks(text), bar)))
        if not corpus.size:
            raise ValueError("The text has no words to train on")
        if alphabet:
            _report_unspellable(corpus, alphabet)
        bar.unit = " words"
        bar.reset(2 * (corpus.size - corpus.counts[START]))
        bar.set_description("Training", refresh=False)
        return LanguageModel(_train(corpus, thresholds, budget, pool, bar))


def _counted(blocks: Iterable[str], bar: tqdm) -> Iterator[str]:
    for block in blocks:
        bar.update(len(block))
        yield block


def _thresholds(prune: Any, order: int) -> list[int]:
    given = [0] if prune is None else list(prune) if np.iterable(prune) and not isinstance(prune, str) else [prune]
    if not all(isinstance(count, int | np.integer) and count >= 0 for count in given):
        raise ValueError(f"prune must be whole numbers from 0 up, such as [0, 0, 1], not {prune!r}")
    if len(given) > order or given != sorted(given):
        raise ValueError(f"prune may have one count for each of the {order} orders, and none below the one before it")
    return [*map(int, given), *[int(max(given, default=0))] * (order - len(given))]


def _bytes(memory: int | str | None) -> int:
    match = _MEMORY.fullmatch(str(DEFAULT_MEMORY if memory is None else memory).strip().lower())
    size = int(float(match[1]) * 1000 ** " kmgt".index(match[2] or " ")) if match else 0
    if size < _LEAST_MEMORY:
        raise ValueError(f"memory must be at least a megabyte, in bytes or as '500M' or '2G'; got {memory!r}")
    return size


def _report_unspellable(corpus: Corpus, alphabet: Alphabet) -> None:
    names, words = {*alphabet.names, SPACE_TOKEN}, corpus.words.strings()
    missed = [
        word
        for word in range(END + 1, len(words))
        if words[word] not in names and not alphabet._orthography.can_spell(words[word])
    ]
    if missed:
        commonest = sorted(missed, key=lambda word: -corpus.counts[word])[:_EXAMPLES]
        logger.warning(
            "The labels cannot spell %d of the text's %d words, such as %s. The decoder will never write them; "
            "spell out numbers and signs as they are spoken.",
            corpus.counts[missed].sum(),
            corpus.counts[END + 1 :].sum(),
            ", ".join(repr(words[word]) for word in commonest),
        )


class _Counts(NamedTuple):
    histograms: np.ndarray
    kept: np.ndarray  # by order
    adjusted: np.ndarray  # by word
    ends_kept_bigram: np.ndarray


def _train(corpus: Corpus, thresholds: list[int], memory: int, pool: Pool, bar: tqdm) -> TrainedModel:
    order = len(thresholds)
    last_counts = _last_ngram_counts(corpus, order)
    is_kept = corpus.counts > thresholds[0]
    is_kept[[UNKNOWN, START, END]] = True
    corpus.put_first(is_kept)
    parts = Parts(corpus, order, memory) if order > 1 else None
    counts = _count(corpus, parts, thresholds, pool, bar)
    counts.kept[0] = words = int(is_kept.sum())
    for histogram, (adjusted, raw) in zip(counts.histograms, last_counts, strict=False):
        histogram[min(adjusted, HISTOGRAM_SIZE - 1)] -= 1
        histogram[min(raw, HISTOGRAM_SIZE - 1)] += 1
    smoothing = Smoothing(thresholds, [discounts(histogram) for histogram in counts.histograms])
    unigrams = unigram_probabilities(counts.adjusted, words, smoothing.discounts[0])
    unigrams[UNKNOWN] = unknown_probability(unigrams[UNKNOWN], corpus.counts)

    binary = ProbingBinary(counts.kept.tolist(), room=1)
    binary.add_words(corpus.words, corpus.hashes[:words])
    values = Value.zeros(words)
    values["key"] = np.arange(words)
    values["log10"] = np.copysign(np.log10(np.maximum(unigrams, 1e-99)), counts.ends_kept_bigram[:words] - 0.5)
    binary.store(1, values, Value.zeros(0))
    if parts:
        _fill(binary, parts.map(functools.partial(smooth_part, smoothing, unigrams.astype(np.float32)), pool), bar)
    return TrainedModel(*binary.finish(), corpus)


def _count(corpus: Corpus, parts: Parts | None, thresholds: list[int], pool: Pool, bar: tqdm) -> _Counts:
    histograms, kept = np.zeros((len(thresholds), HISTOGRAM_SIZE), np.int64), np.zeros(len(thresholds), np.int64)
    adjusted = np.zeros_like(corpus.counts) if parts else corpus.counts.copy()
    ends_kept_bigram = np.zeros(len(adjusted), bool)
    for rows, tally in parts.map(functools.partial(tally_part, thresholds), pool) if parts else ():
        histograms += tally.histograms
        kept += tally.kept
        np.add.at(adjusted, tally.bigram_ends, 1)
        ends_kept_bigram[tally.kept_bigram_ends] = True
        bar.update(rows)
    adjusted[START] = 0
    histograms[0] = np.bincount(np.minimum(adjusted, HISTOGRAM_SIZE - 1), minlength=HISTOGRAM_SIZE)
    return _Counts(histograms, kept, adjusted, ends_kept_bigram)


def _fill(binary: ProbingBinary, smoothed: Iterator[tuple[int, list]], bar: tqdm) -> None:
    """Each order has a table of its own, so a thread for each can fill them in a fixed sequence."""
    with ThreadPoolExecutor(cores()) as threads:
        for rows, weights in smoothed:
            nothing = Value.zeros(0)
            probabilities = [nothing, *(own.probabilities for own in weights)]
            backoffs = [*(own.backoffs for own in weights), nothing]
            list(threads.map(binary.store, itertools.count(1), probabilities, backoffs))
            bar.update(rows)


def _last_ngram_counts(corpus: Corpus, order: int) -> list[tuple[int, int]]:
    """The adjusted and the raw count of the n-gram that lmplz sorts last, for each order but the highest.

    lmplz puts that one's raw count into the statistics for the discounts. On small text the difference shows.
    """
    last_word, found = len(corpus.counts) - 1, []
    for ids in corpus.chunks(_SCAN_CHUNK, order - 1) if order > 1 else ():
        ends = np.flatnonzero(ids[order - 1 :] == last_word) + order - 1
        found.append(ids[ends[:, None] - np.arange(order)])
    rows, counts = np.concatenate(found) if found else np.zeros((0, order)), []
    for depth in range(1, order):
        if not len(rows) or rows[0, depth - 1] == START:
            break
        counts.append((len(np.unique(rows[:, depth])), len(rows)))
        rows = rows[rows[:, depth] == rows[:, depth].max()]
    return counts
