"""The search that lists texts for a rescorer."""

import itertools
import re
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ctcfusion.hypothesis import Hypothesis, Word, concatenated, delayed
from ctcfusion.options import SearchOptions, with_defaults
from ctcfusion.rescoring.weights import suited_reach
from ctcfusion.runtime.engine import Job
from ctcfusion.runtime.logits import Logits, as_matrix
from ctcfusion.text.hotwords import list_phrases

# The default search prunes what cannot win by its own score, and a second pass can make a winner of that.
_WIDE = SearchOptions(beam_width=128, beam_prune_logp=-14.0, token_min_logp=-14.0)


class FirstPass(NamedTuple):
    """The search that makes a rescorer's lists. It can be sent to a worker, which a rescorer with its model cannot."""

    usual: Job
    wide: Job
    nbest: int
    prune_history: bool
    skips_sure_frames: bool

    def is_final(self, best: Hypothesis) -> bool:
        """Say whether the second pass leaves this text's list as it is."""
        return self.skips_sure_frames and not suited_reach(best)

    def search(
        self, matrix: np.ndarray, stop: threading.Event | None, lm_state: object = None, ends_text: bool = True
    ) -> list[Hypothesis]:
        """List the best texts. The usual search tells whether the wide one is needed."""

        def listed(job: Job) -> list[Hypothesis]:
            config = job.config_after(lm_state)
            return job.engine.best_hypotheses(matrix, config, self.nbest, self.prune_history, stop, ends_text)

        if self.skips_sure_frames:
            found = listed(self.usual)
            if self.wide is self.usual or self.is_final(found[0]):
                return found
        return listed(self.wide)


def widened(job: Job) -> Job:
    """Widen the limits. With a lexicon or a pattern, the search must stay free to widen by itself."""
    if job.engine.lexicon or job.options.pattern is not None:
        return job
    return Job(job.engine, job.weights, with_defaults(job.options, _WIDE))


# --- A long input in parts, each with its own list of texts.
#
# One list for a whole recording has room for the alternatives of only a few words. So it is cut at pauses, and the
# parts are rescored as utterances are. The n-gram model reads on across the cuts.

Parts: TypeAlias = list[list[Hypothesis]]
"""The best texts of each part, with times from the start of the input."""

_LONGEST_UTTERANCE = 100  # words, which stay in one part: some 35 seconds of speech
_MOST_WORDS = 20  # in a part. On joined read, accented and out-of-domain speech, 30 to 60 gain less.
_FEWEST_WORDS = 5  # so that the neural model has some context


def search_in_parts(
    first_pass: FirstPass,
    logits: Logits,
    stop: threading.Event | None = None,
    lm_state: object = None,
    ends_text: bool = True,
) -> Parts:
    """Search an input in parts. A pattern is about the whole text, which then stays in one part."""
    job = first_pass.usual
    matrix = as_matrix(logits, job.engine.columns)
    whole = first_pass.search(matrix, stop, lm_state, ends_text)
    cuts = _find_cuts(whole[0].words, job) if job.options.pattern is None else []
    if not cuts:
        return [whole]

    parts = []
    for start, end in zip([0, *cuts], [*cuts, len(matrix)], strict=True):
        found = first_pass.search(matrix[start:end], stop, lm_state, ends_text and end == len(matrix))
        parts.append([delayed(hypothesis, start) for hypothesis in found])
        lm_state = found[0].last_lm_state
    needs_no_parts = first_pass.is_final(whole[0]) and all(first_pass.is_final(part[0]) for part in parts)
    return [whole] if needs_no_parts else parts


class KeptRows:
    """A copy of the rows of a stream's segment, so that its end can be rescored just as a whole input is."""

    def __init__(self) -> None:
        self._stretches: list[list[np.ndarray]] = [[]]  # a word ends with each

    def add(self, rows: np.ndarray) -> None:
        self._stretches[-1].append(rows.copy())

    def end_word(self) -> None:
        self._stretches.append([])

    def search(self, first_pass: FirstPass, lm_state: object, ends_text: bool) -> Parts:
        matrices = [np.concatenate(chunks) for chunks in self._stretches if chunks]
        parts: Parts = []
        start = 0
        for matrix in matrices:
            own = search_in_parts(first_pass, matrix, None, lm_state, ends_text and matrix is matrices[-1])
            parts += [[delayed(hypothesis, start) for hypothesis in part] for part in own]
            lm_state = own[-1][0].last_lm_state
            start += len(matrix)
        return parts


def search_each_in_parts(
    first_pass: FirstPass, batch: Sequence[Logits], stop: threading.Event | None
) -> Iterator[Parts]:
    """Search each input of a chunk in parts, as a task for `pools`."""
    for logits in batch:
        parts = search_in_parts(first_pass, logits, stop)
        yield [[hypothesis.get_mp_safe_beam() for hypothesis in part] for part in parts]


def whole_texts(parts: Parts, nbest: int | None) -> list[Hypothesis]:
    """Return whole texts that differ only in the last part."""
    *earlier, last = parts
    if not earlier:
        return last[:nbest]
    start = concatenated([part[0] for part in earlier])
    return [concatenated([start, ending]) for ending in last[:nbest]]


def _find_cuts(words: list[Word], job: Job) -> list[int]:
    """Return the frames to cut at.

    Each is the middle of the longest pause that leaves a part of a good length before it.
    """
    if len(words) <= _LONGEST_UTTERANCE:
        return []
    # Pause n comes after word n.
    pause_starts = np.array([word.end for word in words[:-1]])
    pause_ends = np.array([word.start for word in words[1:]])
    lengths = np.where(_are_inside_phrases(words, job), -np.inf, pause_ends - pause_starts)
    cuts = []
    first = 0
    while len(words) - first > _MOST_WORDS:
        earliest = first + _FEWEST_WORDS - 1
        pause = earliest + int(np.argmax(lengths[earliest : min(first + _MOST_WORDS, len(words) - _FEWEST_WORDS)]))
        if lengths[pause] > -np.inf:
            cuts.append(int(pause_starts[pause] + pause_ends[pause]) // 2)
        first = pause + 1
    return cuts


def _are_inside_phrases(words: list[Word], job: Job) -> list[bool]:
    """Say for each pause whether a hotword has the words on either side in a row. A cut there would lose its bonus."""
    orthography = job.engine.orthography

    def units(text: str) -> list[str]:
        return re.findall(r"\w+", orthography.lower(orthography.write(text)))

    phrases = list_phrases(job.options.hotwords or [], None).texts  # type: ignore[arg-type]
    pairs = {pair for phrase in phrases for pair in itertools.pairwise(units(phrase))}
    heard = [units(word.text) for word in words] if pairs else [[]] * len(words)
    return [(*before[-1:], *after[:1]) in pairs for before, after in itertools.pairwise(heard)]
