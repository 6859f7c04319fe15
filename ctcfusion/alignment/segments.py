"""From the best path through a transcript to its segments, with their times and confidence, and its gaps."""

import bisect
import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ctcfusion.alignment.corridor import Heard
from ctcfusion.alignment.transcript_graph import WrittenWord
from ctcfusion.hypothesis import Word
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.results.confidence import (
    WRITTEN_LINE_COEFFICIENTS,
    WRITTEN_WORD_COEFFICIENTS,
    logistic,
    written_line_features,
    written_word_features,
)

_GAP = -1  # in place of a line's number
_LEAST_LONE_CONFIDENCE = 0.8  # of the mean word of a line between two gaps


@dataclass(frozen=True)
class Segment:
    """A line of a transcript.

    Attributes:
        text: as it was written.
        start: its first frame, or None if it was not spoken.
        end: the frame after its last, or None.
        confidence: an estimate of the probability that all of it was spoken as it is written.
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


class _Fit(NamedTuple):
    start: int
    end: int
    confidence: float


class _Stretch(NamedTuple):
    start: int
    end: int
    line: int  # or _GAP


def read_segments(
    engine: Engine,
    lines: list[str],
    words: list[WrittenWord],
    word_positions: np.ndarray,
    labels: np.ndarray,
    heard: Heard,
) -> AlignedTranscript:
    """`labels` are the path's `TimedLabel`s."""
    wildcard = engine.tables.closing_label
    is_wild = labels["label"] == wildcard
    _trim_to_speech(labels, is_wild, heard)
    is_gap = is_wild & (labels["entry"] == NO_WORD)
    is_space = np.array([piece == " " for piece in [*engine.alphabet.pieces, ""]])[labels["label"]]
    is_word = ~is_gap & ~is_space

    gaps = _joined_gaps(labels, is_gap, is_word)
    gap_starts = [start for start, _ in gaps]
    fits = _word_fits(labels[is_word], word_positions, wildcard)
    by_line = itertools.groupby(zip(words, fits, strict=True), lambda pair: pair[0].line)
    segments = [_segment(lines[line], list(pairs), gap_starts) for line, pairs in by_line]
    return _without_chance_matches(segments, gaps)


def _trim_to_speech(labels: np.ndarray, is_wild: np.ndarray, heard: Heard) -> None:
    """The wildcard takes silence too. Each of its stretches is cut to the speech in it, or to nothing."""
    starts = labels["start"][is_wild]
    stops = labels["stop"][is_wild]
    first = np.searchsorted(heard.starts, starts)
    end = np.searchsorted(heard.starts, stops)
    has_speech = first < end
    speech_starts = np.append(heard.starts, 0)[first]
    speech_stops = np.minimum(np.append(heard.stops, 0)[end - 1], stops)
    labels["start"][is_wild] = np.where(has_speech, speech_starts, starts)
    labels["stop"][is_wild] = np.where(has_speech, speech_stops, starts)


def _joined_gaps(labels: np.ndarray, is_gap: np.ndarray, is_word: np.ndarray) -> list[tuple[int, int]]:
    """Stretches of the wildcard that have no word between them are one gap."""
    has_speech = is_gap & (labels["stop"] > labels["start"])
    gaps: dict[int, tuple[int, int]] = {}
    words_before = np.cumsum(is_word)[has_speech].tolist()
    for place, (start, stop) in zip(words_before, labels[["start", "stop"]][has_speech].tolist(), strict=True):
        gaps[place] = (gaps[place][0] if place in gaps else start), stop
    return list(gaps.values())


def _word_fits(labels: np.ndarray, word_positions: np.ndarray, wildcard: int) -> list[_Fit | None]:
    """For each word, from the labels that spell it. A label's entry is the position that it leads to."""
    fits: list[_Fit | None] = [None] * (len(word_positions) - 1)
    if not len(labels):
        return fits
    is_wild = labels["label"] == wildcard
    last_positions = np.where(is_wild, labels["entry"], labels["entry"] - 1)
    words = np.searchsorted(word_positions, last_positions, "right") - 1
    firsts = np.flatnonzero(np.diff(words, prepend=-1))  # each word's first label

    skipped_speech = labels["blank_cost"].copy()
    skipped_speech[firsts] = 0
    label_fits = np.where(is_wild, 0, labels["peak"] * np.exp(-skipped_speech))
    means = np.add.reduceat(label_fits, firsts) / np.diff(firsts, append=len(labels))
    columns = words[firsts], labels["start"][firsts], np.maximum.reduceat(labels["stop"], firsts), means
    for word, start, end, mean in zip(*(column.tolist() for column in columns), strict=True):
        fits[word] = _Fit(start, end, _word_confidence(mean))
    return fits


def _word_confidence(fit: float) -> float:
    return logistic(WRITTEN_WORD_COEFFICIENTS, written_word_features(min(fit, 1.0)))


def _unspoken(line: str) -> Segment:
    return Segment(line, None, None, 0.0, [])


def _segment(line: str, pairs: list[tuple[WrittenWord, _Fit | None]], gap_starts: list[int]) -> Segment:
    """A word that has no frames of its own takes those between its neighbours."""
    fits = [fit if fit and fit.end > fit.start else None for _, fit in pairs]
    timed = [fit for fit in fits if fit]
    if not timed:
        return _unspoken(line)
    start = timed[0].start
    end = timed[-1].end

    words: list[Word] = []
    for at, (written, _) in enumerate(pairs):
        fit = fits[at]
        if fit is None:
            following = next((own.start for own in fits[at + 1 :] if own), end)
            fit = _Fit(words[-1].end if words else start, following, _word_confidence(0.0))
        words.append(Word(written.text, *fit))

    # Words that the labels cannot spell say nothing either way. Speech that the line lacks counts against it.
    judged = [word.confidence for word, (own, _) in zip(words, pairs, strict=True) if own.spelled]
    inner_gaps = bisect.bisect_left(gap_starts, end) - bisect.bisect(gap_starts, start)
    judged += [_word_confidence(0.0)] * inner_gaps
    confidence = logistic(WRITTEN_LINE_COEFFICIENTS, written_line_features(judged)) if judged else 0.0
    return Segment(line, start, end, confidence, words)


def _without_chance_matches(segments: list[Segment], gaps: list[tuple[int, int]]) -> AlignedTranscript:
    """A line that fits badly, with unknown speech on both sides, has only found some sounds like its own."""
    stretches = [_Stretch(start, end, _GAP) for start, end in gaps]
    for line, segment in enumerate(segments):
        if segment.start is not None and segment.end is not None:
            stretches.append(_Stretch(segment.start, segment.end, line))

    kept: list[_Stretch] = []
    for stretch in sorted(stretches):
        kept.append(stretch)
        if [each.line == _GAP for each in kept[-3:]] == [True, False, True]:
            before, lone, after = kept[-3:]
            if np.mean([word.confidence for word in segments[lone.line].words]) < _LEAST_LONE_CONFIDENCE:
                segments[lone.line] = _unspoken(segments[lone.line].text)
                kept[-3:] = [_Stretch(before.start, after.end, _GAP)]
    return AlignedTranscript(segments, [(start, end) for start, end, line in kept if line == _GAP])
