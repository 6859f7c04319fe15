"""Aligning and scoring a text that is already known."""

import math
from typing import Any

import numpy as np

from ctcfusion.emissions import as_matrix
from ctcfusion.engine import Engine
from ctcfusion.hypothesis import Hypothesis, from_passage
from ctcfusion.jit import Array, int64, kernel
from ctcfusion.lm.fusion import Fusion
from ctcfusion.options import Options
from ctcfusion.search import links
from ctcfusion.search.alignment import Aligner, Arc, TimedLabel, align_frames, finish_alignment
from ctcfusion.search.frames import Frames
from ctcfusion.search.links import NO_WORD
from ctcfusion.search.listing import new_aligner, read_words, to_passage
from ctcfusion.search.loop import scan_only
from ctcfusion.search.prune import new_link
from ctcfusion.search.session import Session
from ctcfusion.search.state import DONE, LINKS_FULL, Search
from ctcfusion.search.tables import FIRST_ENTRY, Settings
from ctcfusion.search.words import finish_spelled_word, follow_label
from ctcfusion.tables.vocabulary import read_spellings, separator_label
from ctcfusion.word_list import to_bytes

Graph = list[list[tuple[int, int, int]]]
"""For each position, its arcs as (label, entry, next position)."""

_EXHAUSTIVE = 3e7  # frames times arcs, up to which no state is dropped
_THRESHOLDS = (300.0, 5000.0, math.inf)  # beyond that: the first under which the text reaches its end
_BLOCK = 1 << 14  # values scanned at a time
_SCORED_FIELDS = ["lm_part", "word_part", "hotword_part", "lm_state"]


def align(engine: Engine, fusions: tuple[Fusion, ...], options: Options, logits: Any, text: str) -> Hypothesis:
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    matrix, settings = as_matrix(logits, engine.columns), engine.settings(fusions, options)
    words = text.split() if engine.tables.spelled else engine.alphabet.in_own_case(text).split()
    graph = _spelling_graph(engine, words) if engine.tables.spelled else _text_graph(engine, words)
    ends = 1 if engine.tables.spelled or not words else 2
    arcs, last_position = _to_arcs(graph, engine.alphabet.blank, ends)
    session = engine.take_session()
    for threshold in (math.inf,) if len(matrix) * len(arcs) <= _EXHAUSTIVE else _THRESHOLDS:
        aligner = new_aligner(engine.tables, arcs)
        aligner.sums, aligner.absent, aligner.threshold = True, -math.inf, threshold
        aligner.timed = TimedLabel.zeros(len(matrix))
        session.begin(engine.settings(fusions, Options(token_min_logp=-math.inf)), detailed=True)
        frames = _run(aligner, session, matrix)
        count, total = finish_alignment(aligner, last_position)
        if count >= 0:
            break
    else:
        raise ValueError(f"The text has probability zero in these {len(matrix)} frames; are they too few for it?")
    score = total + frames.log_scale - math.log(frames.divisor)
    labels = aligner.timed[:count].copy()
    lm_part, word_part, hotword_part, row = _score_labels(engine, session, settings, labels)
    state = engine.lm_state(session, row)
    engine.give_back(session)
    peaks = np.clip(labels["peak"], 1e-6, 1 - 1e-6)
    labels["margin"] = np.log(peaks / (1 - peaks))  # there are no rival texts, so the acoustic odds stand in
    passage = to_passage(*read_words(engine.tables, labels), labels)
    total = score + lm_part + word_part + hotword_part
    return from_passage(passage, (total, lm_part, word_part, hotword_part, row), state, engine.columns)


def _text_graph(engine: Engine, words: list[str]) -> Graph:
    """Positions are those in the text's bytes. Spaces before and after a word may be doubled or left out."""
    for word in words:
        if not engine.alphabet.can_spell(word):
            raise ValueError(f"The labels cannot spell {word!r}")
    text, pieces = to_bytes(" ".join(words)), engine.alphabet.pieces
    by_core: dict[bytes, list[int]] = {}
    for label in sorted(set(engine.alphabet.canonical) - {engine.alphabet.blank}):
        by_core.setdefault(to_bytes(pieces[label].strip(" ")), []).append(label)
    text += b" " * bool(words)  # the end is reached with or without this space
    longest, graph = max(map(len, by_core), default=0), []
    for at in range(len(text) + 1):
        arcs, is_word_start = [], at == 0 or text[at - 1 : at] == b" "
        for start in {at, at + (text[at : at + 1] == b" ")}:
            for end in range(start, min(start + longest, len(text)) + 1):
                for label in by_core.get(text[start:end], ()):
                    leads, trails = pieces[label].startswith(" "), pieces[label].endswith(" ") and end > start
                    if (start > at or is_word_start if leads else start == at) and (
                        not trails or text[end : end + 1] == b" "
                    ):
                        arcs.append((label, NO_WORD, end + trails))
        graph.append(arcs)
    return graph


def _spelling_graph(engine: Engine, words: list[str]) -> Graph:
    """Each spelling of each word is a chain. The last word's may stop before its separator."""
    alphabet, lexicon, separator = engine.alphabet, engine.assembly.lexicon, separator_label(engine.alphabet)
    assert lexicon is not None
    entries = {name: entry for entry, name in enumerate(engine.assembly.words.strings(), FIRST_ENTRY)}
    spellings: dict[str, set[tuple[int, ...]]] = {word: set() for word in words}
    for word, labels in zip(lexicon.words, read_spellings(alphabet, lexicon), strict=True):
        spellings.get(word, set()).add(labels)
    graph: Graph = [[]]
    for place, word in enumerate(words, 1):
        own = {way[: -1 if place == len(words) and way[-1] == separator else None] for way in spellings[word]}
        if not own:
            raise ValueError(f"{word!r} is not in the lexicon")
        start = len(graph) - 1
        end = start + 1 + sum(len(labels) - 1 for labels in own)
        graph[start] += [] if separator is None else [(separator, NO_WORD, start)]
        for labels in sorted(own):
            at = start
            for label in labels[:-1]:
                graph[at].append((label, NO_WORD, len(graph)))
                at = len(graph)
                graph.append([])
            graph[at].append((labels[-1], entries[word], end))
        graph.append([])
    graph[-1] += [] if separator is None else [(separator, NO_WORD, len(graph) - 1)]
    return graph


def _to_arcs(graph: Graph, blank: int, ends: int) -> tuple[np.ndarray, int]:
    """Also the first arc of the last `ends` positions, at which the text is complete."""
    firsts = np.cumsum([0, *(len(arcs) + 1 for arcs in graph)]).tolist()
    rows = [
        (label, entry, firsts[to], firsts[to + 1])
        for position, arcs in enumerate(graph)
        for label, entry, to in [(blank, NO_WORD, position), *arcs]
    ]
    return np.array(rows, Arc.dtype), firsts[-1 - ends]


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
    session.do(0, np.concatenate([labels, closing]), _follow_labels)
    if session.search.cursor < len(labels) + len(closing):
        word = read_words(engine.tables, labels[: session.search.cursor + 1])[0].rpartition(" ")[2]
        raise ValueError(f"The text has a word that is not in the lexicon, at {word!r}")
    return session.search.beam[:1][_SCORED_FIELDS].item()


@kernel
def _follow_labels(s: Search, labels: Array[TimedLabel]) -> int:
    """Take the beam's one prefix through the labels. It stops early at one that the lexicon forbids."""
    s.status, prefix = DONE, s.candidates[0]
    while s.cursor < len(labels):
        if s.link_count == len(s.links):
            return LINKS_FULL
        s.candidates[0], timed = s.beam[0], labels[s.cursor]
        is_allowed = follow_label(s, prefix, timed.label) or s.tables.spelled
        if timed.entry > 0 and not s.status:
            finish_spelled_word(s, prefix, int64(timed.entry))
        if s.status or not is_allowed:
            break
        prefix.link = new_link(s, prefix.link, timed.label, timed.entry, 0)
        s.beam[0], s.cursor, s.progress = prefix, s.cursor + 1, s.progress + 1
    return s.status
