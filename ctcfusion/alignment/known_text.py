"""Aligning and scoring a text that is already known."""

import math

import numpy as np

from ctcfusion.alignment.graph import Graph, build_graph
from ctcfusion.hypothesis import Hypothesis, new_hypothesis
from ctcfusion.options import SearchOptions
from ctcfusion.runtime.emissions import Logits, as_matrix, converted_blocks
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.nbest_reader import WordRun, new_aligner, read_words
from ctcfusion.runtime.workspace import Workspace
from ctcfusion.search.beam.known_labels import follow_labels
from ctcfusion.search.beam.lattice import compact
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.loop import scan_only
from ctcfusion.search.results.viterbi import Aligner, TimedLabel, align_frames, finish_alignment
from ctcfusion.search.scan.frames import SEVERAL, Frames

_EXHAUSTIVE = 3e7  # frames times arcs, up to which no state is dropped
_NARROW, _WIDE = 300.0, 10_000.0  # thresholds for longer input
_STRETCH = 50  # labels in a row that, if mostly unlikely, show that the text departs from the frames
_BLOCK = 1 << 14  # values scanned at a time
_SCORED_FIELDS = ["lm_part", "word_part", "hotword_part", "lm_state"]


def align_text(engine: Engine, config: SearchConfig, logits: Logits, text: str) -> Hypothesis:
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    matrix = as_matrix(logits, engine.columns)
    graph = build_graph(engine.alphabet, engine.assembly, text)
    score, labels = _best_alignment(engine.plain, graph, matrix)
    workspace = engine.take_workspace()
    lm_part, word_part, hotword_part, row = _score_labels(engine, workspace, config, labels)
    state = workspace.memo.lm_state(row)
    engine.give_back(workspace)
    peaks = np.clip(labels["peak"], 1e-6, 1 - 1e-6)
    labels["margin"] = np.log(peaks / (1 - peaks))  # there are no rival texts, so the acoustic odds stand in
    words = WordRun.from_words(*read_words(engine.tables, labels), labels)
    total = score + lm_part + word_part + hotword_part
    return new_hypothesis(words, (total, lm_part, word_part, hotword_part, row), state, engine.columns)


def _best_alignment(engine: Engine, graph: Graph, matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """The score of all paths, and the timed labels of the best. A narrow search can lose a text that has a gap."""
    unpruned = engine.config((), SearchOptions(token_min_logp=-math.inf))
    workspace = engine.take_workspace()
    for threshold in (math.inf,) if len(matrix) * len(graph.arcs) <= _EXHAUSTIVE else (_NARROW, _WIDE, math.inf):
        aligner = new_aligner(engine.tables, graph.arcs)
        aligner.sums = True
        aligner.absent = -math.inf
        aligner.threshold = threshold
        aligner.timed = TimedLabel.zeros(len(matrix))
        workspace.begin(unpruned, detailed=True)
        workspace.do(0)
        frames = _run(aligner, workspace, matrix)
        count, total = finish_alignment(aligner, graph.first_final_arc)
        if count >= 0 and (threshold > _NARROW or not _strays(aligner.timed[:count])):
            total += frames.log_scale - math.log(frames.divisor)
            engine.give_back(workspace)
            return total, aligner.timed[:count].copy()
    raise ValueError(f"The text has probability zero in these {len(matrix)} frames; are they too few for it?")


def _strays(labels: np.ndarray) -> bool:
    unlikely = np.cumsum(labels["peak"] < 0.01)
    return bool(np.any(unlikely[_STRETCH:] - unlikely[:-_STRETCH] > _STRETCH / 3))


def _run(aligner: Aligner, workspace: Workspace, matrix: np.ndarray) -> Frames:
    frames, rows = workspace.search.frames, max(_BLOCK // matrix.shape[1], 16)
    for start in range(0, max(len(matrix), 1), rows):
        for values in converted_blocks(matrix[start : start + rows]):
            workspace.do(0, values, scan_only)
        reached = 0
        while (reached := align_frames(aligner, frames, reached, frames.count)) < frames.count:
            cells = aligner.cells[: aligner.count]
            numbers, aligner.visit_count = compact(aligner.visits[: aligner.visit_count], cells["visit"])
            cells["visit"] = numbers[cells["visit"]]
            if 2 * (aligner.visit_count + len(aligner.arcs)) > len(aligner.visits):
                aligner.grow("visits")
        frames.count = frames.token_count = 0
        frames.lone_label = SEVERAL
    return frames


def _score_labels(engine: Engine, workspace: Workspace, config: SearchConfig, labels: np.ndarray) -> tuple:
    """The `_SCORED_FIELDS`, which depend on the text alone."""
    closing = TimedLabel.zeros(2)
    closing["label"] = engine.columns, engine.columns + 1
    workspace.begin(config, detailed=False)
    workspace.do(0)
    workspace.do(0, np.concatenate([labels, closing]), follow_labels)
    if workspace.search.cursor < len(labels) + len(closing):
        word = read_words(engine.tables, labels[: workspace.search.cursor + 1])[0].rpartition(" ")[2]
        raise ValueError(f"The text has a word that is not in the lexicon, at {word!r}")
    return workspace.search.beam[:1][_SCORED_FIELDS].item()
