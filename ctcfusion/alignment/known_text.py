"""`Decoder.align`: the exact score and the times of a text that was said as it is written."""

import math
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein, Opcodes

from ctcfusion.alignment.best_path import BestPath, aligner_for, find_best_path
from ctcfusion.alignment.corridor import find_anchors, find_corridor
from ctcfusion.alignment.pronounced_words import PronouncedWords
from ctcfusion.alignment.spelled_words import SpelledWords
from ctcfusion.hypothesis import WORD_SPAN, Hypothesis
from ctcfusion.runtime.engine import Engine, Job
from ctcfusion.runtime.hypotheses import HypothesisMaker, WordRun, read_words, with_fields_of
from ctcfusion.runtime.logits import Logits, as_matrix
from ctcfusion.runtime.workspace import DeadEndError
from ctcfusion.search.frames import Frames
from ctcfusion.search.state import FINISH, NEVER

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
    """Limit the confidence of words that the search has found too.

    It knows more of them: whether the models have them, and what follows them.
    """
    for tag, start, end, other_start, other_end in _compared(aligned.text.split(), found.text.split()):
        if tag == "equal":
            own = aligned._spans["confidence"][start:end]
            np.minimum(own, found._spans["confidence"][other_start:other_end], out=own)


def _set_margins(labels: np.ndarray, score: float, found: Hypothesis) -> None:
    """Set each label's lead over its rivals.

    Where the search has found the same labels they have its rivals, and elsewhere its own text is the rival.
    """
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
    """Return the `lm_score` of `align_text`, without the alignments that fall `threshold` behind on the way."""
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


# --- The language models and hotwords score a known text in a search whose frames are its labels, each certain.

_DIVISIONS = 64  # into words, in a script without spaces. The labels are certain, so there are no other rivals.
_CLOSING_FRAMES = 2


class TextScores(NamedTuple):
    lm_part: float
    word_part: float
    hotword_part: float
    lm_state: object
    scale: float  # that of `Doubt`, which `lm_part` has had

    def total(self, log_probability: float) -> float:
        """Return the `lm_score` of the text, given its acoustic score."""
        return log_probability + self.lm_part + self.word_part + self.hotword_part


def score_labels(job: Job, labels: np.ndarray, doubt: np.ndarray) -> TextScores:
    """Score some `TimedLabel`s. Weights that set themselves follow the `doubt` of the real frames."""
    engine = job.engine
    options = job.options._replace(beam_width=_DIVISIONS, beam_prune_logp=-math.inf, token_min_logp=0.0)
    workspace = engine.take_workspace()
    workspace.begin(engine.configs.get(job.weights, options), detailed=True, commit_interval=NEVER)
    workspace.do(0)
    search = workspace.search
    _set_frames(search.frames, labels, engine.tables.blank)
    for name in ("frames", "characters", "labels", "doubtful_labels"):
        search.doubt[name] = doubt[name]
    try:
        workspace.do(FINISH)
    except DeadEndError:
        text = read_words(engine.tables, labels[: search.frames.frames["stop"][search.control.cursor]])[0]
        rule = "the pattern or the lexicon does not allow" if options.pattern else "is not in the lexicon"
        raise ValueError(f"The text has a word that {rule}, at {text.rpartition(' ')[2]!r}") from None

    beam = search.beam.prefixes[: search.beam.size]
    best = beam[beam["rank"].argmax()]
    scores = TextScores(
        lm_part=float(best["lm_part"]) * workspace.scale,
        word_part=float(best["word_part"]),
        hotword_part=float(best["hotword_part"] + best["suited_part"] * search.doubt["bonus_scale"][0]),
        lm_state=workspace.memo.lm_state(int(best["lm_state"])),
        scale=workspace.scale,
    )
    engine.give_back(workspace)
    return scores


def _set_frames(frames: Frames, labels: np.ndarray, blank: int) -> None:
    """Make a frame of each label, with a blank after it. Time is then counted in labels."""
    count = 2 * len(labels)
    frames.reserve("frames", count + _CLOSING_FRAMES)
    frames.reserve("tokens", count + _CLOSING_FRAMES)
    frames.count = count
    frames.token_count = count
    frames.time = len(labels)

    tokens = frames.tokens[:count]
    tokens["label"][::2] = labels["label"]
    tokens["label"][1::2] = blank
    tokens["logp"] = 0.0
    tokens["p"] = 1.0

    records = frames.frames[:count]
    records[:] = 0
    records["first_token"] = np.arange(count)
    records["end_token"] = records["first_token"] + 1
    records["stop"] = records["first_token"] // 2 + 1
    required = records["required_entry"]
    required[::2] = labels["entry"]
    word_ends = np.flatnonzero(required > 0)
    if len(word_ends):  # the last word may end at a later separator
        required[word_ends[-1] :] = -required[word_ends[-1]]


# --- A wrong text is the fault either of the search or of the models.

_ROUNDING = 1e-3  # of scores
_THRESHOLD = 50.0  # a reference whose best alignment falls this far behind on the way does not win in the end


def is_search_error(job: Job, logits: Logits, reference: str) -> bool:
    """Say whether the reference scores better than the text that the search found.

    If it does not, or cannot be written at all, no search would have given it: the models are to blame.
    """
    matrix = as_matrix(logits, job.engine.columns)
    try:
        wanted = total_score(job, matrix, reference, _THRESHOLD) - _ROUNDING
        found = job.engine.best_hypotheses(matrix, job.config, 1)[0]
        # The search's own score lacks the paths that it pruned, so it can only be lower than the exact one.
        return wanted > found.lm_score and wanted > total_score(job, matrix, found.text, _THRESHOLD)
    except ValueError:
        return False
