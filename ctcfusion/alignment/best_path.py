"""Runs the aligner over a whole matrix, a block at a time, in memory that does not grow with the frames."""

import math
from typing import NamedTuple

import numpy as np

from ctcfusion.alignment.graph import Graph
from ctcfusion.options import SearchOptions
from ctcfusion.runtime.emissions import converted_blocks
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.nbest_reader import new_aligner
from ctcfusion.search.beam.lattice import compact
from ctcfusion.search.loop import scan_only
from ctcfusion.search.results.viterbi import Aligner, TimedLabel, align_frames, finish_alignment
from ctcfusion.search.scan.frames import SEVERAL, Frames

_BLOCK = 1 << 14  # values scanned at a time
_LEAST_VISITS = 1 << 12


class BestPath(NamedTuple):
    labels: np.ndarray  # of TimedLabel
    log_probability: float  # of all paths, if the aligner sums them


def aligner_for(engine: Engine, graph: Graph, corridor: np.ndarray | None) -> Aligner:
    """One that drops no state inside the corridor. The caller says how it scores."""
    aligner = new_aligner(engine.tables, graph.arcs)
    aligner.threshold = math.inf
    aligner.reserve("visits", _LEAST_VISITS)
    if corridor is not None:
        aligner.corridor = corridor
    return aligner


def find_best_path(engine: Engine, aligner: Aligner, graph: Graph, matrix: np.ndarray) -> BestPath | None:
    """`engine` is one of labels alone. None if no path fits the frames."""
    workspace = engine.take_workspace()
    workspace.begin(engine.config((), SearchOptions(1, 0, aligner.absent)), detailed=True)
    workspace.feed(matrix[:0])
    frames = workspace.search.frames
    rows = max(_BLOCK // matrix.shape[1], 16)
    _align_block(aligner, frames)
    for start in range(0, len(matrix), rows):
        for values in converted_blocks(matrix[start : start + rows]):
            workspace.do(0, values, scan_only)
        _align_block(aligner, frames)
    log_scale = frames.log_scale - math.log(frames.divisor)
    engine.give_back(workspace)
    aligner.timed = TimedLabel.zeros(min(len(matrix), aligner.visit_count))
    count, total = finish_alignment(aligner, int(graph.first_final_arc))
    return BestPath(aligner.timed[:count], total + log_scale) if count >= 0 else None


def _align_block(aligner: Aligner, frames: Frames) -> None:
    """Take the aligner through the frames, and forget them. Visits that no path leads through are let go."""
    reached = 0
    while (reached := align_frames(aligner, frames, reached, frames.count)) < frames.count:
        cells = aligner.cells[: aligner.count]
        numbers, aligner.visit_count = compact(aligner.visits[: aligner.visit_count], cells["visit"])
        cells["visit"] = numbers[cells["visit"]]
        if 3 * aligner.visit_count + 2 * len(aligner.arcs) > len(aligner.visits):
            aligner.grow("visits")
    frames.count = frames.token_count = 0
    frames.lone_label = SEVERAL
