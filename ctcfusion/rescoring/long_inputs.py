"""A long input in parts, each with its own list of texts.

One list for a whole recording has room for the alternatives of only a few words. So it is cut at pauses, and the parts
are rescored as utterances are. The n-gram model reads on across the cuts.
"""

import threading
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ctcfusion.hypothesis import Hypothesis, Word, concatenated, delayed
from ctcfusion.rescoring.first_pass import FirstPass
from ctcfusion.runtime.emissions import Logits, as_matrix

Parts: TypeAlias = list[list[Hypothesis]]
"""The best texts of each part, with times from the start of the input."""

_LONGEST_UTTERANCE = 100  # words, which stay in one part: some 35 seconds of speech
_MOST_WORDS = 20  # in a part. On joined read, accented and out-of-domain speech, 30 to 60 gain less.
_FEWEST_WORDS = 5  # so that the neural model has some context


def search_in_parts(first_pass: FirstPass, logits: Logits, stop: threading.Event | None = None) -> Parts:
    """A pattern is about the whole text, which then stays in one part."""
    matrix = as_matrix(logits, first_pass.usual.engine.columns)
    whole = first_pass.search(matrix, stop)
    cuts = _find_cuts(whole[0].words) if first_pass.usual.options.pattern is None else []
    if not cuts:
        return [whole]

    parts = []
    lm_state = None
    for start, end in zip([0, *cuts], [*cuts, len(matrix)], strict=True):
        found = first_pass.search(matrix[start:end], stop, lm_state, ends_text=end == len(matrix))
        parts.append([delayed(hypothesis, start) for hypothesis in found])
        lm_state = found[0].last_lm_state
    needs_no_parts = first_pass.is_final(whole[0]) and all(first_pass.is_final(part[0]) for part in parts)
    return [whole] if needs_no_parts else parts


def search_each_in_parts(
    first_pass: FirstPass, batch: Sequence[Logits], stop: threading.Event | None
) -> Iterator[Parts]:
    """A task for `pools`."""
    for logits in batch:
        parts = search_in_parts(first_pass, logits, stop)
        yield [[hypothesis.get_mp_safe_beam() for hypothesis in part] for part in parts]


def whole_texts(parts: Parts, nbest: int | None) -> list[Hypothesis]:
    """They differ only in the last part."""
    *earlier, last = parts
    if not earlier:
        return last[:nbest]
    start = concatenated([part[0] for part in earlier])
    return [concatenated([start, ending]) for ending in last[:nbest]]


def _find_cuts(words: list[Word]) -> list[int]:
    """Frames. Each is the middle of the longest pause that leaves a part of a good length before it."""
    if len(words) <= _LONGEST_UTTERANCE:
        return []
    # Pause n comes after word n.
    pause_starts = np.array([word.end for word in words[:-1]])
    pause_ends = np.array([word.start for word in words[1:]])
    cuts = []
    first = 0
    while len(words) - first > _MOST_WORDS:
        earliest = first + _FEWEST_WORDS - 1
        allowed = slice(earliest, min(first + _MOST_WORDS, len(words) - _FEWEST_WORDS))
        pause = earliest + int(np.argmax(pause_ends[allowed] - pause_starts[allowed]))
        cuts.append(int(pause_starts[pause] + pause_ends[pause]) // 2)
        first = pause + 1
    return cuts
