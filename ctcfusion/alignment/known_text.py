"""Aligning and scoring a text that is already known."""

import math
from typing import Any

import numpy as np

from ctcfusion.alignment.graph import Graph, build_graph
from ctcfusion.hypothesis import Hypothesis, from_passage
from ctcfusion.lm.language_model import Fusion
from ctcfusion.options import Options
from ctcfusion.runtime.emissions import as_matrix
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.nbest_reader import new_aligner, read_words, to_passage
from ctcfusion.runtime.workspace import Session
from ctcfusion.search.beam import lattice as links
from ctcfusion.search.beam.known_labels import follow_labels
from ctcfusion.search.inputs import Settings
from ctcfusion.search.loop import scan_only
from ctcfusion.search.results.viterbi import Aligner, TimedLabel, align_frames, finish_alignment
from ctcfusion.search.scan.frames import Frames

_EXHAUSTIVE = 3e7  # frames times arcs, up to which no state is dropped
_NARROW, _WIDE = 300.0, 10_000.0  # thresholds for longer input
_STRETCH = 50  # labels in a row that, if mostly unlikely, show that the text departs from the frames
_BLOCK = 1 << 14  # values scanned at a time
_SCORED_FIELDS = ["lm_part", "word_part", "hotword_part", "lm_state"]


def align(engine: Engine, fusions: tuple[Fusion, ...], options: Options, logits: Any, text: str) -> Hypothesis:
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    matrix, settings = as_matrix(logits, engine.columns), engine.settings(fusions, options)
    graph, session = build_graph(engine.alphabet, engine.assembly, text), engine.take_session()
    score, labels = _best_alignment(session, engine.settings(fusions, Options(token_min_logp=-math.inf)), graph, matrix)
    lm_part, word_part, hotword_part, row = _score_labels(engine, session, settings, labels)
    state = engine.lm_state(session, row)
    engine.give_back(session)
    peaks = np.clip(labels["peak"], 1e-6, 1 - 1e-6)
    labels["margin"] = np.log(peaks / (1 - peaks))  # there are no rival texts, so the acoustic odds stand in
    passage = to_passage(*read_words(engine.tables, labels), labels)
    total = score + lm_part + word_part + hotword_part
    return from_passage(passage, (total, lm_part, word_part, hotword_part, row), state, engine.columns)


def _best_alignment(session: Session, unpruned: Settings, graph: Graph, matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """The score of all paths, and the timed labels of the best. A narrow search can lose a text that has a gap."""
    for threshold in (math.inf,) if len(matrix) * len(graph.arcs) <= _EXHAUSTIVE else (_NARROW, _WIDE, math.inf):
        aligner = new_aligner(session.search.tables, graph.arcs)
        aligner.sums, aligner.absent, aligner.threshold = True, -math.inf, threshold
        aligner.timed = TimedLabel.zeros(len(matrix))
        session.begin(unpruned, detailed=True)
        frames = _run(aligner, session, matrix)
        count, total = finish_alignment(aligner, graph.first_final_arc)
        if count >= 0 and (threshold > _NARROW or not _strays(aligner.timed[:count])):
            return total + frames.log_scale - math.log(frames.divisor), aligner.timed[:count].copy()
    raise ValueError(f"The text has probability zero in these {len(matrix)} frames; are they too few for it?")


def _strays(labels: np.ndarray) -> bool:
    unlikely = np.cumsum(labels["peak"] < 0.01)
    return bool(np.any(unlikely[_STRETCH:] - unlikely[:-_STRETCH] > _STRETCH / 3))


def _run(aligner: Aligner, session: Session, matrix: np.ndarray) -> Frames:
    frames, rows = session.search.frames, max(_BLOCK // matrix.shape[1], 16)
    for start in range(0, max(len(matrix), 1), rows):
        session.feed(matrix[start : start + rows], kernel=scan_only)
        reached = 0
        while (reached := align_frames(aligner, frames, reached, frames.count)) < frames.count:
            cells = aligner.cells[: aligner.count]
            numbers, aligner.visit_count = links.compact(aligner.visits[: aligner.visit_count], cells["visit"])
            cells["visit"] = numbers[cells["visit"]]
            if 2 * (aligner.visit_count + len(aligner.arcs)) > len(aligner.visits):
                aligner.grow("visits")
        frames.count, frames.token_count, frames.lone_label = 0, 0, -1
    return frames


def _score_labels(engine: Engine, session: Session, settings: Settings, labels: np.ndarray) -> tuple:
    """The `_SCORED_FIELDS`, which depend on the text alone."""
    closing = TimedLabel.zeros(2)
    closing["label"] = engine.columns, engine.columns + 1
    session.begin(settings, detailed=False)
    session.do(0)
    session.do(0, np.concatenate([labels, closing]), follow_labels)
    if session.search.cursor < len(labels) + len(closing):
        word = read_words(engine.tables, labels[: session.search.cursor + 1])[0].rpartition(" ")[2]
        raise ValueError(f"The text has a word that is not in the lexicon, at {word!r}")
    return session.search.beam[:1][_SCORED_FIELDS].item()
