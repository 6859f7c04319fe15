"""`Decoder.align_transcript`: the times of a transcript as people write them, with its flaws."""

from collections.abc import Iterable

from ctcfusion.alignment.best_path import aligner_for, find_best_path
from ctcfusion.alignment.corridor import find_corridor, hear
from ctcfusion.alignment.segments import AlignedTranscript, read_segments
from ctcfusion.alignment.transcript_graph import UNLIKELIEST, graph_of_transcript, wildcard_prices, written_words
from ctcfusion.runtime.emissions import Logits, as_matrix
from ctcfusion.runtime.engine import Engine

_THRESHOLD = 120.0  # a dozen wrong words in a row


def align_transcript(engine: Engine, logits: Logits, text: str | Iterable[str]) -> AlignedTranscript:
    lines = _lines(text)
    matrix = as_matrix(logits, engine.columns)
    engine = engine.caseless
    words = written_words(lines, engine.orthography)
    graph = graph_of_transcript(engine, words)
    heard = hear(engine, matrix)
    corridor = find_corridor(heard, [word.spelled or "" for word in words], graph, len(matrix), may_skip=True)

    aligner = aligner_for(engine, graph, corridor)
    aligner.absent = -UNLIKELIEST
    aligner.threshold = _THRESHOLD
    aligner.wildcard_prices = wildcard_prices(engine.alphabet.pieces)
    path = find_best_path(engine, aligner, graph, matrix)
    if path is None:
        raise ValueError(f"The transcript cannot be aligned with these {len(matrix)} frames")
    return read_segments(engine, lines, words, graph.word_positions, path.labels, heard)


def _lines(text: str | Iterable[str]) -> list[str]:
    """Those that are not empty."""
    if isinstance(text, str):
        text = text.splitlines()
    lines = list(text) if isinstance(text, Iterable) else [text]
    if strays := [line for line in lines if not isinstance(line, str)]:
        raise TypeError(f"text must be a string or a list of strings, not {type(strays[0]).__name__}")
    return [line for line in lines if line.strip()]
