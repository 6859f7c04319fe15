"""What the language models and hotwords add to a known text. Its labels are searched as if each were certain."""

import math
from typing import NamedTuple

import numpy as np

from ctcfusion.runtime.jobs import Job
from ctcfusion.runtime.word_runs import read_words
from ctcfusion.runtime.workspace import DeadEndError
from ctcfusion.search.scan.frames import Frames
from ctcfusion.search.status import FINISH, NEVER

_DIVISIONS = 64  # into words, in a script without spaces. The labels are certain, so there are no other rivals.
_CLOSING_FRAMES = 2


class TextScores(NamedTuple):
    lm_part: float
    word_part: float
    hotword_part: float
    lm_state: object
    scale: float  # that of `Doubt`, which `lm_part` has had

    def total(self, log_probability: float) -> float:
        """The `lm_score` of the text, given its acoustic score."""
        return log_probability + self.lm_part + self.word_part + self.hotword_part


def score_labels(job: Job, labels: np.ndarray, doubt: np.ndarray) -> TextScores:
    """Of `TimedLabel`s. Weights that set themselves follow the `doubt` of the real frames."""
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
        text = read_words(engine.tables, labels[: search.frames.frames["stop"][search.cursor]])[0]
        rule = "the pattern or the lexicon does not allow" if options.pattern else "is not in the lexicon"
        raise ValueError(f"The text has a word that {rule}, at {text.rpartition(' ')[2]!r}") from None

    beam = search.beam[: search.size]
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
    """Each label becomes a frame, and a blank follows it. Time is counted in labels."""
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
