"""`Decoder.align`: the exact score and the times of a text that was said as it is written."""

import math

import numpy as np
from rapidfuzz.distance import Levenshtein, Opcodes

from ctcfusion.alignment.best_path import BestPath, aligner_for, find_best_path
from ctcfusion.alignment.corridor import find_anchors, find_corridor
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
_ITEMS_PER_DIFFERENCE = 8  # a guess, which only speeds up a comparison


def align_text(job: Job, logits: Logits, text: str) -> Hypothesis:
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    engine = job.engine
    matrix = as_matrix(logits, engine.columns)
    labels, log_probability, doubt = _best_path(engine, matrix, text, math.inf)
    scores = score_labels(job, labels, doubt)

    found = engine.best_hypotheses(matrix, job.config, 1)[0]
    _set_margins(labels, scores.total(log_probability), found)
    written, words = read_words(engine.tables, labels)
    run = WordRun(written, with_fields_of(WORD_SPAN, words), (labels,))
    parts = (scores.total(log_probability), scores.lm_part, scores.word_part, scores.hotword_part, 0)
    maker = HypothesisMaker(engine.assembly, job.config, job.config.hotwords.respeller, scores.scale)
    aligned = maker.make(run, parts, scores.lm_state)
    _limit_confidences(aligned, found)
    return aligned


def _compared(own: list, other: list) -> Opcodes:
    return Levenshtein.opcodes(own, other, score_hint=len(own) // _ITEMS_PER_DIFFERENCE)


def _limit_confidences(aligned: Hypothesis, found: Hypothesis) -> None:
    """The search knows more of a word that it has found too: whether the models have it, and what follows it."""
    for tag, start, end, other_start, other_end in _compared(aligned.text.split(), found.text.split()):
        if tag == "equal":
            own = aligned._spans["confidence"][start:end]
            np.minimum(own, found._spans["confidence"][other_start:other_end], out=own)


def _set_margins(labels: np.ndarray, score: float, found: Hypothesis) -> None:
    """Where the search has found the same labels, they have its rivals. Elsewhere its own text is the rival."""
    other = found._labels.joined()
    other = other[other["label"] < found._labels.columns]  # the closing labels are not aligned
    blocks = _compared(labels["label"].tolist(), other["label"].tolist())
    differences = [block for block in blocks if block.tag != "equal"]
    for tag, start, end, other_start, other_end in blocks:
        if tag == "equal":
            labels["margin"][start:end] = other["margin"][other_start:other_end]
    for block in differences:
        # A label that is missing is blamed on the one before.
        first = block.src_start if block.src_end > block.src_start else max(block.src_start - 1, 0)
        labels["margin"][first : max(block.src_end, first + 1)] = (score - found.lm_score) / len(differences)


def total_score(job: Job, matrix: np.ndarray, text: str, threshold: float) -> float:
    """The `lm_score` of `align_text`, without the alignments that fall `threshold` behind the best on the way."""
    labels, log_probability, doubt = _best_path(job.engine, matrix, text, threshold)
    return score_labels(job, labels, doubt).total(log_probability)


def _best_path(engine: Engine, matrix: np.ndarray, text: str, threshold: float) -> BestPath:
    known = PronouncedWords(engine, text) if engine.tables.has_pronunciations else SpelledWords(engine, text)
    graph = known.graph
    corridor = None
    if len(matrix) * len(graph.arcs) > _EXHAUSTIVE:
        heard = known.hear(matrix)
        corridor = find_corridor(heard, find_anchors(heard, known.words), graph, len(matrix), may_skip=False)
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
