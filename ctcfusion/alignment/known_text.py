"""`Decoder.align`: the exact score and the times of a text that was said as it is written."""

import math

import numpy as np

from ctcfusion.alignment.best_path import BestPath, aligner_for, find_best_path
from ctcfusion.alignment.corridor import find_corridor
from ctcfusion.alignment.pronounced_words import PronouncedWords
from ctcfusion.alignment.spelled_words import SpelledWords
from ctcfusion.alignment.text_scores import score_labels
from ctcfusion.hypothesis import WORD_SPAN, Hypothesis
from ctcfusion.runtime.emissions import Logits, as_matrix
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.finishing import HypothesisMaker
from ctcfusion.runtime.jobs import Job
from ctcfusion.runtime.word_runs import WordRun, read_words, with_fields_of

_EXHAUSTIVE = 1e7  # frames times arcs, up to which every state is visited: about a minute of speech
_LEAST_DOUBT = 1e-6  # that a label is right or wrong, which keeps its odds finite


def align_text(job: Job, logits: Logits, text: str) -> Hypothesis:
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    engine = job.engine
    labels, log_probability, doubt = _best_path(engine, as_matrix(logits, engine.columns), text, math.inf)
    scores = score_labels(job, labels, doubt)

    peaks = np.clip(labels["peak"], _LEAST_DOUBT, 1 - _LEAST_DOUBT)
    labels["margin"] = np.log(peaks / (1 - peaks))  # there are no rival texts, so the acoustic odds stand in
    written, words = read_words(engine.tables, labels)
    run = WordRun(written, with_fields_of(WORD_SPAN, words), (labels,))
    parts = (scores.total(log_probability), scores.lm_part, scores.word_part, scores.hotword_part, 0)
    return HypothesisMaker(engine.assembly, job.config, scores.scale).make(run, parts, scores.lm_state)


def total_score(job: Job, matrix: np.ndarray, text: str, threshold: float) -> float:
    """The `lm_score` of `align_text`, without the alignments that fall `threshold` behind the best on the way."""
    labels, log_probability, doubt = _best_path(job.engine, matrix, text, threshold)
    return score_labels(job, labels, doubt).total(log_probability)


def _best_path(engine: Engine, matrix: np.ndarray, text: str, threshold: float) -> BestPath:
    known = PronouncedWords(engine, text) if engine.tables.has_pronunciations else SpelledWords(engine, text)
    graph = known.graph
    corridor = None
    if len(matrix) * len(graph.arcs) > _EXHAUSTIVE:
        corridor = find_corridor(known.hear(matrix), known.words, graph, len(matrix), may_skip=False)
    aligner = aligner_for(engine, graph, corridor)
    aligner.sums = True
    aligner.threshold = threshold
    aligner.absent = -math.inf
    if path := find_best_path(engine.plain, aligner, graph, matrix):
        return path
    raise ValueError(
        f"The text has probability zero in these {len(matrix)} frames; are they too few for it? "
        "align_transcript can leave out lines that were not spoken"
    )
