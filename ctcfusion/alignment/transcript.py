"""`Decoder.align_transcript`: the times of a transcript as people write them, with its flaws.

Beside its labels, the graph has a *wildcard*, which takes any speech at a price for each letter that is heard:

- between lines, and at a higher price between words, for speech that the text lacks;
- in place of a word that the labels cannot spell;
- at a higher price in place of any word, as for "Mr.", which is not said as it is written.

A whole line can be passed over for nothing. So a line is aligned where its words fit the speech better than the
wildcard does. Case and punctuation play no part.
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ctcfusion.alignment.best_path import aligner_for, find_best_path
from ctcfusion.alignment.corridor import Heard, find_corridor, hear
from ctcfusion.alignment.graph import Graph, build_graph, text_positions
from ctcfusion.hypothesis import Word
from ctcfusion.runtime.emissions import Logits, as_matrix
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.text.letters import SPOKEN_SIGNS
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import APOSTROPHES, UNSPACED, word_length
from ctcfusion.text.word_list import to_bytes

# In nats. With these, lines are found both in clear speech and in speech with every other word misheard.
_UNLIKELIEST = 10.0  # what a frame can cost at most, so that one slip cannot outweigh a line
_LETTER_PRICE = 5.0  # of the wildcard
_HIGHEST_PRICE = 7.0  # for a word piece; above _UNLIKELIEST, blanks would take speech more cheaply
_GAP_BETWEEN_LINES = 6.0  # for starting it there
_GAP_BETWEEN_WORDS = 25.0  # more than a chance match of one short word gains
_MISSPELLED_WORD = 8.0, 1.3  # for starting it, and the factor on its price, which keeps it from taking long speech
_ABBREVIATION = 3.0, 1.05  # the same for a word such as Mr., which is likely to be said otherwise
_UNSPELLABLE_WORD = 1.0, 1.02
_THRESHOLD = 120.0  # a dozen wrong words in a row

_GAP = -1  # in place of a line's number
_LEAST_LONE_CONFIDENCE = 0.5
_CONFIDENCE_WINDOW = 4  # words
_MOST_UNSPELLABLE = 0.8  # as a share of the words, where there are more than a few
_FEW_WORDS = 20

_NOTE = re.compile(r"\[[^\[\]]*\]|<[^<>]*>")  # such as [Applause], which is not speech
_SHORT_FORM = re.compile(r"\W*(?:[A-Z]?[b-df-hj-np-tv-xz]{1,4}|Prof|etc)\.\W*")
# A word with the punctuation around it. In a script without spaces, each character is one.
_WORD = re.compile(rf"{_NOTE.pattern}[^\w\s]*|[^\w\s\[<]*[{UNSPACED}][^\w\s\[<]*|[^\s{UNSPACED}]+")


@dataclass(frozen=True)
class Segment:
    """A line of a transcript.

    Attributes:
        text: as it was written.
        start: its first frame, or None if it was not spoken.
        end: the frame after its last, or None.
        confidence: from 0 to 1, how well its worst stretch fits the speech.
        words: as they were written, with their frames. A line that was not spoken has none.
    """

    text: str
    start: int | None
    end: int | None
    confidence: float
    words: list[Word] = field(repr=False)


@dataclass(frozen=True)
class AlignedTranscript:
    """What `Decoder.align_transcript` returns.

    Attributes:
        segments: one for each line that is not empty.
        gaps: the first frame, and the frame after the last, of each stretch of speech that the text lacks.
    """

    segments: list[Segment]
    gaps: list[tuple[int, int]]


class _Token(NamedTuple):
    """A word of the transcript."""

    text: str
    line: int
    spelled: str | None  # as the labels write it: "" if it is not spoken, and None if they cannot


class _Fit(NamedTuple):
    start: int
    end: int
    confidence: float


def align_transcript(engine: Engine, logits: Logits, text: str | Iterable[str]) -> AlignedTranscript:
    lines, matrix = _lines(text), as_matrix(logits, engine.widths)
    engine = engine.caseless
    tokens = _tokens(lines, engine.orthography)
    graph, heard = _graph(engine, tokens), hear(engine, matrix)
    corridor = find_corridor(heard, [token.spelled or "" for token in tokens], graph, len(matrix), may_skip=True)
    aligner = aligner_for(engine, graph, corridor)
    aligner.absent = -_UNLIKELIEST
    aligner.threshold = _THRESHOLD
    prices = [_LETTER_PRICE * word_length(piece.strip()) for piece in engine.alphabet.pieces]
    aligner.wildcard_prices = np.minimum(prices, _HIGHEST_PRICE).astype(np.float32)
    path = find_best_path(engine, aligner, graph, matrix)
    if path is None:
        raise ValueError(f"The transcript cannot be aligned with these {len(matrix)} frames")
    is_wild = path.labels["label"] == engine.tables.closing_label
    labels = _trimmed_to_speech(path.labels, is_wild, heard)
    is_gap = is_wild & (labels["entry"] == NO_WORD)
    is_space = np.array([piece == " " for piece in [*engine.alphabet.pieces, ""]])[labels["label"]]
    is_word = ~is_gap & ~is_space
    gaps = _joined_gaps(labels, is_gap, is_word)
    fits = _word_fits(labels[is_word], graph.word_positions, engine.tables.closing_label)
    by_line = itertools.groupby(zip(tokens, fits, strict=True), lambda pair: pair[0].line)
    segments = [_segment(lines[line], list(pairs), [start for start, _ in gaps]) for line, pairs in by_line]
    return _without_chance_matches(segments, gaps)


def _without_chance_matches(segments: list[Segment], gaps: list[tuple[int, int]]) -> AlignedTranscript:
    """A line that fits badly, with unknown speech on both sides, has only found some sounds like its own."""
    spoken = [(segment.start, segment.end, at) for at, segment in enumerate(segments) if segment.start is not None]
    kept: list[tuple] = []
    for stretch in sorted([*spoken, *((start, end, _GAP) for start, end in gaps)]):
        kept.append(stretch)
        before, line, after = [None, None, *(at for *_, at in kept[-3:])][-3:]
        if (
            before == after == _GAP
            and line is not None
            and line != _GAP
            and segments[line].confidence < _LEAST_LONE_CONFIDENCE
        ):
            segments[line] = Segment(segments[line].text, None, None, 0.0, [])
            kept[-3:] = [(kept[-3][0], stretch[1], _GAP)]
    return AlignedTranscript(segments, [(start, end) for start, end, at in kept if at == _GAP])


def _lines(text: str | Iterable[str]) -> list[str]:
    lines = text.splitlines() if isinstance(text, str) else list(text) if isinstance(text, Iterable) else [text]
    if strays := [line for line in lines if not isinstance(line, str)]:
        raise TypeError(f"text must be a string or a list of strings, not {type(strays[0]).__name__}")
    return [line for line in lines if line.strip()]


def _tokens(lines: list[str], orthography: Orthography) -> list[_Token]:
    @functools.cache
    def spelled(word: str) -> str | None:
        parts = [] if _NOTE.match(word) else [part.strip(APOSTROPHES) for part in orthography.write(word).split()]
        if all(map(orthography.can_spell, filter(None, parts))):
            return (" " * orthography.has_spaces).join(filter(None, parts))
        return None if any(character.isalnum() or character in SPOKEN_SIGNS for character in word) else ""

    tokens = [_Token(word, number, spelled(word)) for number, line in enumerate(lines) for word in _WORD.findall(line)]
    unspellable = [token.text for token in tokens if token.spelled is None]
    if len(unspellable) > _MOST_UNSPELLABLE * max(len(tokens), _FEW_WORDS):
        raise ValueError(
            f"The labels cannot spell most of the transcript, such as {', '.join(map(repr, unspellable[:5]))}. "
            "Is it in another language? With phones, use a lexicon and align"
        )
    return tokens


def _graph(engine: Engine, tokens: list[_Token]) -> Graph:
    """Each word is its bytes and then a space, which may be skipped. So may each line."""
    wildcard = engine.tables.closing_label
    text, extras, starts, line_starts = bytearray(), [], [], []
    for token, before in zip(tokens, [None, *tokens], strict=False):
        start = len(text)
        starts.append(start)
        if before is None or before.line != token.line:
            line_starts.append(start)
        if token.spelled != "":
            text += to_bytes(token.spelled or "") + b" "
            gap = _GAP_BETWEEN_LINES if start == line_starts[-1] else _GAP_BETWEEN_WORDS
            extras.append((start, start, wildcard, NO_WORD, gap, 1.0))
            price = _ABBREVIATION if _SHORT_FORM.fullmatch(token.text) else _MISSPELLED_WORD
            price = price if token.spelled else _UNSPELLABLE_WORD
            extras.append((start, len(text), wildcard, len(text) - 1, *price))
    extras.append((len(text), len(text), wildcard, NO_WORD, _GAP_BETWEEN_LINES, 1.0))
    positions = text_positions(bytes(text))
    spaces = np.flatnonzero(positions["byte"] == ord(" "))
    positions["skip"][spaces] = spaces + 1
    line_starts = sorted({*line_starts, len(text)})
    positions["skip"][line_starts[:-1]] = line_starts[1:]
    arcs, first_arcs = build_graph(engine.assembly, positions, extras, notes_positions=True)
    return Graph(arcs, first_arcs, first_arcs[-2], np.array([*starts, len(text)]))


def _trimmed_to_speech(labels: np.ndarray, is_wild: np.ndarray, heard: Heard) -> np.ndarray:
    """The wildcard takes silence too. Each of its stretches is cut to the speech in it, or to nothing."""
    starts, stops = labels["start"][is_wild], labels["stop"][is_wild]
    first, end = np.searchsorted(heard.starts, starts), np.searchsorted(heard.starts, stops)
    labels["start"][is_wild] = np.where(first < end, np.append(heard.starts, 0)[first], starts)
    labels["stop"][is_wild] = np.where(first < end, np.minimum(np.append(heard.stops, 0)[end - 1], stops), starts)
    return labels


def _joined_gaps(labels: np.ndarray, is_gap: np.ndarray, is_word: np.ndarray) -> list[tuple[int, int]]:
    """Stretches of the wildcard that have no word between them are one gap."""
    has_speech = is_gap & (labels["stop"] > labels["start"])
    gaps: dict[int, tuple[int, int]] = {}
    words_before = np.cumsum(is_word)[has_speech].tolist()
    for place, (start, stop) in zip(words_before, labels[["start", "stop"]][has_speech].tolist(), strict=True):
        gaps[place] = gaps.get(place, (start,))[0], stop
    return list(gaps.values())


def _word_fits(labels: np.ndarray, word_positions: np.ndarray, wildcard: int) -> list[_Fit | None]:
    """For each word, from the labels that spell it. A label's entry is the position that it leads to."""
    fits: list[_Fit | None] = [None] * (len(word_positions) - 1)
    is_wild = labels["label"] == wildcard
    words = np.searchsorted(word_positions, labels["entry"] - ~is_wild, "right") - 1
    firsts = np.flatnonzero(np.diff(words, prepend=-1))
    if len(firsts):
        skipped_speech = labels["blank_cost"].copy()
        skipped_speech[firsts] = 0
        fit = np.add.reduceat(labels["peak"] * ~is_wild * np.exp(-skipped_speech), firsts) / np.diff(
            [*firsts, len(words)]
        )
        columns = words[firsts], labels["start"][firsts], np.maximum.reduceat(labels["stop"], firsts), fit
        for word, start, end, confidence in zip(*(column.tolist() for column in columns), strict=True):
            fits[word] = _Fit(start, end, min(confidence, 1.0))
    return fits


def _segment(line: str, pairs: list[tuple[_Token, _Fit | None]], gap_starts: list[int]) -> Segment:
    """A word that has no frames of its own takes those between its neighbours."""
    timed = [fit for _, fit in pairs if fit and fit.end > fit.start]
    if not timed:
        return Segment(line, None, None, 0.0, [])
    start, end = timed[0].start, timed[-1].end
    words: list[Word] = []
    for at, (token, fit) in enumerate(pairs):
        if not fit or fit.end == fit.start:
            following = next((own.start for _, own in pairs[at + 1 :] if own and own.end > own.start), end)
            fit = _Fit(words[-1].end if words else start, following, 0.0)
        words.append(Word(token.text, *fit))
    # Words that the labels cannot spell say nothing either way. Speech that the line lacks counts against it.
    judged = [(word.start, word.confidence) for word, (token, _) in zip(words, pairs, strict=True) if token.spelled]
    inner_gaps = gap_starts[bisect.bisect(gap_starts, start) : bisect.bisect_left(gap_starts, end)]
    fits = [confidence for _, confidence in sorted(judged + [(gap, 0.0) for gap in inner_gaps])] or [0.0]
    window = min(_CONFIDENCE_WINDOW, len(fits))
    return Segment(line, start, end, float(np.convolve(fits, np.ones(window) / window, "valid").min()), words)
