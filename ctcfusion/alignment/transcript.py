"""`Decoder.align_transcript`: the times of a transcript as people write it, with its flaws."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ctcfusion.alignment import segments
from ctcfusion.alignment.best_path import aligner_for, find_best_path
from ctcfusion.alignment.corridor import Heard, find_anchors, find_corridor, hear, words_in_reach
from ctcfusion.alignment.cues import read_cues
from ctcfusion.alignment.segments import AlignedTranscript, Span
from ctcfusion.alignment.transcript_graph import (
    UNLIKELIEST,
    WrittenWord,
    graph_of_transcript,
    wildcard_prices,
    written_words,
)
from ctcfusion.alignment.unspellable import Fit
from ctcfusion.files.tables import SUBTITLES, format_named
from ctcfusion.files.text import read_text
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.logits import Logits, as_matrix

_THRESHOLD = 60.0  # more than it costs to skip any text and to start a gap


def read_transcript(path: os.PathLike[str]) -> str:
    text = read_text(path)
    if (name := format_named(text)) not in (None, SUBTITLES):
        raise ValueError(f"{Path(path)} is {name}. The text to align must be plain text, SRT or WebVTT")
    return text


def align_transcript(engine: Engine, logits: Logits, text: str | Iterable[str] | os.PathLike[str]) -> AlignedTranscript:
    if isinstance(text, os.PathLike):
        text = read_transcript(text)
    cues = read_cues(text) if isinstance(text, str) else None
    lines = cues.plain_texts() if cues else _lines(text)
    matrix = as_matrix(logits, engine.columns)
    engine = engine.caseless
    words = written_words(lines, engine.orthography)
    heard = hear(engine, matrix)

    fits, gaps = _find_words(engine, matrix, words, heard)
    segments.drop_chance_matches(words, fits, gaps)
    fits = segments.time_misheard(words, segments.skip_whole_sentences(words, fits), gaps, heard)
    gaps = segments.time_unspellable(words, fits, gaps, heard)
    return AlignedTranscript(segments.make_segments(lines, words, fits, gaps), gaps, cues)


def _find_words(
    engine: Engine, matrix: np.ndarray, words: list[WrittenWord], heard: Heard
) -> tuple[dict[int, Fit], list[Span]]:
    """Return the words that were heard, by their number, and the speech that is none of them."""
    anchors = find_anchors(heard, [word.spelled or "" for word in words])
    numbers = words_in_reach(heard, anchors, len(words))
    graph = graph_of_transcript(engine, [words[number] for number in numbers])
    anchors = anchors._replace(words=numbers.searchsorted(anchors.words))

    aligner = aligner_for(engine, graph, find_corridor(heard, anchors, graph, len(matrix), may_skip=True))
    aligner.absent = -UNLIKELIEST
    aligner.threshold = _THRESHOLD
    aligner.wildcard_prices = wildcard_prices(engine.alphabet.pieces)
    path = find_best_path(engine, aligner, graph, matrix)
    assert path, "Any text can be skipped, and the wildcard takes any speech"
    fits, gaps = segments.read_path(engine, graph.word_positions, path.labels, heard)
    return {int(numbers[place]): fit for place, fit in fits.items()}, gaps


def _lines(text: str | Iterable[str]) -> list[str]:
    """Return the lines that are not empty."""
    if isinstance(text, str):
        text = text.splitlines()
    lines = list(text) if isinstance(text, Iterable) else [text]
    if strays := [line for line in lines if not isinstance(line, str)]:
        raise TypeError(f"text must be a string or a list of strings, not {type(strays[0]).__name__}")
    return [line for line in lines if line.strip()]
