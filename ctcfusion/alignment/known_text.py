"""`Decoder.align`: the exact score and the times of a text that was said as it is written."""

import math

import numpy as np

from ctcfusion.alignment.best_path import BestPath, aligner_for, find_best_path
from ctcfusion.alignment.corridor import find_corridor, hear
from ctcfusion.alignment.graph import graph_of_words
from ctcfusion.hypothesis import Hypothesis
from ctcfusion.runtime.emissions import Logits, as_matrix
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.jobs import Job
from ctcfusion.runtime.nbest_reader import WordRun, read_words
from ctcfusion.runtime.workspace import DeadEndError

_EXHAUSTIVE = 1e7  # frames times arcs, up to which every state is visited: about a minute of speech

# The labels are certain, so the only rivals are their divisions into words, in a script without spaces.
_SCORING_OPTIONS = {"beam_width": 64, "beam_prune_logp": -math.inf, "token_min_logp": 0.0}


def align_text(job: Job, logits: Logits, text: str, threshold: float = math.inf) -> Hypothesis:
    """Alignments that fall `threshold` behind the best are left out, which is quicker and nearly as exact."""
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    engine = job.engine
    labels, log_probability = _best_path(engine, as_matrix(logits, engine.widths), _words(engine, text), threshold)
    config = engine.config(job.weights, job.options._replace(**_SCORING_OPTIONS))  # type: ignore[arg-type]
    workspace = engine.take_workspace()
    try:
        lm_part, word_part, hotword_part, row = workspace.score_labels(config, labels)
    except DeadEndError:
        taken = workspace.search.frames.frames["stop"][workspace.search.cursor]
        word = read_words(engine.tables, labels[:taken])[0].rpartition(" ")[2]
        rule = "the pattern or the lexicon does not allow" if job.options.pattern else "is not in the lexicon"
        raise ValueError(f"The text has a word that {rule}, at {word!r}") from None
    state = workspace.memo.lm_state(row)
    engine.give_back(workspace)
    peaks = np.clip(labels["peak"], 1e-6, 1 - 1e-6)
    labels["margin"] = np.log(peaks / (1 - peaks))  # there are no rival texts, so the acoustic odds stand in
    words = WordRun.from_words(*read_words(engine.tables, labels), labels)
    total = log_probability + lm_part + word_part + hotword_part
    return engine.hypothesis(config, words, (total, lm_part, word_part, hotword_part, row), state)


def _words(engine: Engine, text: str) -> list[str]:
    """A pronounced word that the lexicon has as it stands is left so, since it may differ from another only in case."""
    if not engine.tables.has_pronunciations or not engine.lexicon:
        return engine.orthography.write_words(text)
    listed = set(engine.lexicon.words)
    return [
        own for word in text.split() for own in ([word] if word in listed else engine.orthography.write_words(word))
    ]


def _best_path(engine: Engine, matrix: np.ndarray, words: list[str], threshold: float) -> BestPath:
    graph = graph_of_words(engine.assembly, words)
    is_long = len(matrix) * len(graph.arcs) > _EXHAUSTIVE
    corridor = find_corridor(hear(engine, matrix), words, graph, len(matrix), may_skip=False) if is_long else None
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
