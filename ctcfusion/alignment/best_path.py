"""Runs the aligner over a whole matrix, a block at a time, in memory that does not grow with the frames."""

import math
from typing import NamedTuple

import numpy as np

from ctcfusion.alignment.graph import Graph
from ctcfusion.options import SearchOptions
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.logits import converted_blocks
from ctcfusion.search.frames import SEVERAL, Frames, left_out_score
from ctcfusion.search.loop import scan_only
from ctcfusion.search.results.aligner import Aligner, TimedLabel, new_aligner
from ctcfusion.search.results.viterbi import align_frames, drop_dead_visits, finish_alignment

_BLOCK = 1 << 14  # values scanned at a time


class BestPath(NamedTuple):
    labels: np.ndarray  # of TimedLabel
    log_probability: float  # of all paths, if the aligner sums them
    doubt: np.ndarray  # one `Doubt`, with the counts of all the frames


def aligner_for(engine: Engine, graph: Graph, corridor: np.ndarray | None) -> Aligner:
    """Make an aligner that drops no state inside the corridor. The caller says how it scores."""
    aligner = new_aligner(len(engine.tables.labels), engine.tables.blank, graph.arcs)
    aligner.threshold = math.inf
    if corridor is not None:
        aligner.corridor = corridor
    return aligner


def find_best_path(engine: Engine, aligner: Aligner, graph: Graph, matrix: np.ndarray) -> BestPath | None:
    """Return the best path, or None if no path fits the frames. `engine` is one of labels alone."""
    workspace = engine.take_workspace()
    scan_options = SearchOptions(beam_width=1, beam_prune_logp=0, token_min_logp=aligner.absent)
    workspace.begin(engine.configs.get((), scan_options), detailed=True)
    workspace.expect(matrix)
    workspace.do(0)
    frames = workspace.search.frames
    _align_block(aligner, frames)
    for values in converted_blocks(matrix, _BLOCK):
        workspace.do(0, values, scan_only)
        _align_block(aligner, frames)
    log_scale = left_out_score(frames)
    doubt = workspace.search.doubt[:].copy()
    engine.give_back(workspace)

    aligner.timed = TimedLabel.zeros(min(len(matrix), aligner.visit_count))
    count, total = finish_alignment(aligner, int(graph.first_final_arc))
    return BestPath(aligner.timed[:count], total + log_scale, doubt) if count >= 0 else None


def _align_block(aligner: Aligner, frames: Frames) -> None:
    """Take the aligner through the frames, and forget them."""
    reached = 0
    while (reached := align_frames(aligner, frames, reached, frames.count)) < frames.count:
        drop_dead_visits(aligner)
        # Unless most of the room is free again, dropping would soon take longer than aligning.
        if 3 * aligner.visit_count + 2 * len(aligner.arcs) > len(aligner.visits):
            aligner.grow("visits")
    frames.count = 0
    frames.token_count = 0
    frames.lone_label = SEVERAL
