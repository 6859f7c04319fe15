"""`train_language_model`."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

import numpy as np
from tqdm import tqdm

from ctcfusion.files.running_text import Column, Text, read_blocks
from ctcfusion.lm.kenlm.layout import MAX_ORDER
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.training.corpus import END, START, Corpus
from ctcfusion.lm.training.estimation import estimate
from ctcfusion.lm.training.preparation import TextPreparer, Unit
from ctcfusion.support import checks
from ctcfusion.support.messages import some_of
from ctcfusion.support.pools import Pool
from ctcfusion.support.progress import progress_bar
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.label_sources import LabelSource
from ctcfusion.text.label_styles import SPACE_TOKEN

logger = logging.getLogger("ctcfusion")

DEFAULT_MEMORY = 500_000_000

_LEAST_MEMORY = 1_000_000
_MEMORY = re.compile(r"(?P<number>\d+\.?\d*) *(?P<unit>[kmgt]?)(?:i?b)?")
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_EXAMPLES = 8


def train_language_model(
    text: Text,
    order: int = 4,
    *,
    prune: Sequence[int] | None = None,
    labels: LabelSource | Alphabet | None = None,
    column: Column = None,
    unit: Unit = "word",
    memory: int | str | None = None,
    pool: Pool = None,
    progress: bool | None = None,
) -> LanguageModel:
    """Train an n-gram model with interpolated modified Kneser-Ney smoothing, as KenLM's lmplz does.

    Args:
        text: the path of a file, compressed or not, a list of `Path` objects, or an iterable of sentences.
            Each line is a sentence. A file may also be a table or JSON, such as a manifest.
        order: the length of the longest n-grams.
        prune: for each order, the highest count that is left out, such as `[0, 0, 1]`. The last holds for the rest.
        labels: as for `build_decoder`. With them, the text may be raw: it is divided into sentences and written as
            they would write it, and a warning names what they cannot spell.
        column: the name of a table's text, or its place from 0. Usual names, such as "text", need not be given.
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
    preparer = TextPreparer(alphabet, unit, getattr(labels, "tokenizer", labels))
    with progress_bar(progress, desc="Reading", unit="B", unit_scale=True) as bar:
        corpus = Corpus(map(preparer.prepare, _counted(read_blocks(text, column, unwraps=alphabet is not None), bar)))
        if not corpus.size:
            raise ValueError("The text has no words to train on")
        if alphabet:
            _report_unspellable(corpus, alphabet)
        bar.unit = " words"
        bar.reset(2 * (corpus.size - corpus.counts[START]))  # two passes
        bar.set_description("Training", refresh=False)
        return LanguageModel(estimate(corpus, thresholds, budget, pool, bar))


def _counted(blocks: Iterable[str], bar: tqdm) -> Iterator[str]:
    for block in blocks:
        bar.update(len(block))
        yield block


def _thresholds(prune: Any, order: int) -> list[int]:
    """Return a pruning threshold for each order."""
    if prune is None:
        return [0] * order
    given = list(prune) if np.iterable(prune) and not isinstance(prune, str) else [prune]
    if not all(isinstance(count, int | np.integer) and count >= 0 for count in given):
        raise ValueError(f"prune must be whole numbers from 0 up, such as [0, 0, 1], not {prune!r}")
    if len(given) > order or given != sorted(given):
        raise ValueError(f"prune may have one count for each of the {order} orders, and none below the one before it")
    counts = [int(count) for count in given] or [0]
    return counts + counts[-1:] * (order - len(counts))


def _bytes(memory: int | str | None) -> int:
    if memory is None:
        return DEFAULT_MEMORY
    match = _MEMORY.fullmatch(str(memory).strip().lower())
    size = int(float(match["number"]) * _UNITS[match["unit"]]) if match else 0
    if size < _LEAST_MEMORY:
        raise ValueError(f"memory must be at least a megabyte, in bytes or as '500M' or '2G'; got {memory!r}")
    return size


def _report_unspellable(corpus: Corpus, alphabet: Alphabet) -> None:
    names = {*alphabet.names, SPACE_TOKEN}
    words = corpus.words.strings()
    missed = [
        word
        for word in range(END + 1, len(words))
        if words[word] not in names and not alphabet._orthography.can_spell(words[word])
    ]
    if missed:
        commonest = sorted(missed, key=lambda word: -corpus.counts[word])
        logger.warning(
            "The labels cannot spell %d of the text's %d words, such as %s. The decoder will never write them; "
            "spell out numbers and signs as they are spoken.",
            corpus.counts[missed].sum(),
            corpus.counts[END + 1 :].sum(),
            some_of([words[word] for word in commonest], _EXAMPLES),
        )
