"""From the best path through a transcript to its segments, with their times and confidence, and its gaps."""

import bisect
import itertools
from dataclasses import dataclass, field

import numpy as np

from ctcfusion.alignment.corridor import Heard
from ctcfusion.alignment.cues import Cues
from ctcfusion.alignment.transcript_graph import WrittenWord
from ctcfusion.alignment.unspellable import Fit, HeardWord, Unspellable, share_out
from ctcfusion.hypothesis import Word
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.lattice import NO_WORD
from ctcfusion.search.results.confidence import (
    WRITTEN_LINE_COEFFICIENTS,
    WRITTEN_WORD_COEFFICIENTS,
    logistic,
    written_line_features,
    written_word_features,
)
from ctcfusion.text.scripts import word_length
from ctcfusion.text.written import Piece, ends_clause

# Words with unknown speech on both sides have only found some sounds like their own, unless they pass both of these.
_LEAST_LONE_FIT = 0.5
_FEWEST_LONE_LETTERS = 20  # where unspoken text lies around them too

_FIT_OF_A_LENGTH = 0.25  # the most that a word has whose letters were not compared
_PAUSE_LETTERS = (2, 8)  # silences as long as so many letters are no pause, and a clear one

Span = tuple[int, int]


@dataclass(frozen=True)
class Segment:
    """A line of a transcript.

    Attributes:
        text: as it was written.
        start: its first frame, or None if none of it was spoken.
        end: the frame after its last, or None.
        confidence: an estimate of the probability that all of it was spoken as it is written.
        words: those that were spoken, as they were written, with their frames. Notes among them take no time.
    """

    text: str
    start: int | None
    end: int | None
    confidence: float
    words: list[Word] = field(repr=False)
    _pieces: list[Piece] = field(default_factory=list, repr=False, compare=False)


@dataclass(frozen=True)
class AlignedTranscript:
    """What `Decoder.align_transcript` returns.

    Attributes:
        segments: one for each line that is not empty, or for each cue of subtitles.
        gaps: the first frame, and the frame after the last, of each stretch of speech that the text lacks.
    """

    segments: list[Segment]
    gaps: list[tuple[int, int]]
    _cues: Cues | None = field(default=None, repr=False, compare=False)


def read_path(
    engine: Engine, word_positions: np.ndarray, labels: np.ndarray, heard: Heard
) -> tuple[dict[int, Fit], list[Span]]:
    """Return the words that a path has heard, by their number in the graph, and the other speech.

    The path is given as `TimedLabel`s.
    """
    wildcard = engine.tables.closing_label
    is_wild = labels["label"] == wildcard
    _trim_to_speech(labels, is_wild, heard)
    has_speech = labels["stop"] > labels["start"]
    is_gap = is_wild & (labels["entry"] == NO_WORD)
    is_space = np.array([piece == " " for piece in [*engine.alphabet.pieces, ""]])[labels["label"]]
    fits = _word_fits(labels[has_speech & ~is_gap & ~is_space], word_positions, wildcard)
    return fits, labels[["start", "stop"]][is_gap & has_speech].tolist()


def _trim_to_speech(labels: np.ndarray, is_wild: np.ndarray, heard: Heard) -> None:
    """Cut each stretch of the wildcard to the speech in it, or to nothing. The wildcard takes silence too."""
    starts = labels["start"][is_wild]
    stops = labels["stop"][is_wild]
    first = np.searchsorted(heard.starts, starts)
    end = np.searchsorted(heard.starts, stops)
    has_speech = first < end
    speech_starts = np.append(heard.starts, 0)[first]
    speech_stops = np.minimum(np.append(heard.stops, 0)[end - 1], stops)
    labels["start"][is_wild] = np.where(has_speech, speech_starts, starts)
    labels["stop"][is_wild] = np.where(has_speech, speech_stops, starts)


def _word_fits(labels: np.ndarray, word_positions: np.ndarray, wildcard: int) -> dict[int, Fit]:
    """Work out how each word fits from the labels that spell it. A label's entry is the position that it leads to."""
    if not len(labels):
        return {}
    is_wild = labels["label"] == wildcard
    last_positions = np.where(is_wild, labels["entry"], labels["entry"] - 1)
    words = np.searchsorted(word_positions, last_positions, "right") - 1
    firsts = np.flatnonzero(np.diff(words, prepend=-1))  # each word's first label

    skipped_speech = labels["blank_cost"].copy()
    skipped_speech[firsts] = 0
    label_fits = np.where(is_wild, 0, labels["peak"].clip(0, 1) * np.exp(-skipped_speech))
    means = np.add.reduceat(label_fits, firsts) / np.diff(firsts, append=len(labels))
    columns = labels["start"][firsts], np.maximum.reduceat(labels["stop"], firsts), means
    return dict(zip(words[firsts].tolist(), map(Fit, *(column.tolist() for column in columns)), strict=True))


def drop_chance_matches(words: list[WrittenWord], fits: dict[int, Fit], gaps: list[Span]) -> None:
    """Drop the words that matched only by chance. Their speech joins the gaps."""
    gap_starts = [start for start, _ in gaps]
    islands = itertools.groupby(list(fits), lambda number: bisect.bisect(gap_starts, fits[number].start))
    for gaps_before, numbers in [(key, list(group)) for key, group in islands]:
        if not 0 < gaps_before < len(gap_starts):
            continue
        letters = sum(word_length(words[number].spelled or "") for number in numbers)
        neighbours = [number for number in (numbers[0] - 1, numbers[-1] + 1) if 0 <= number < len(words)]
        is_cut_out = all(number not in fits and words[number].spelled for number in neighbours) and len(neighbours) > 0
        borders_on_unspellable = any(words[number].spelled is None for number in neighbours)
        fits_badly = np.mean([fits[number].fit for number in numbers]) < _LEAST_LONE_FIT and not borders_on_unspellable
        if fits_badly or (is_cut_out and letters < _FEWEST_LONE_LETTERS):
            gaps.append((fits[numbers[0]].start, fits[numbers[-1]].end))
            for number in numbers:
                del fits[number]
    gaps.sort()


def skip_whole_sentences(words: list[WrittenWord], fits: dict[int, Fit]) -> dict[int, Fit]:
    """Let punctuation decide which words were skipped.

    In "It was late. It rained", either "It" fits the speech "it rained".
    """
    numbers = list(fits)
    for place in np.flatnonzero(np.diff(numbers) > 1).tolist():
        first = numbers[place] + 1
        length = numbers[place + 1] - first
        shifts = [0]
        for direction in (-1, 1):
            shift = direction
            while 0 <= place + shift < len(numbers) - 1 and numbers[place + shift + 1] - numbers[place + shift] == 1:
                passed = first + shift - (shift > 0)
                if words[passed].spelled != words[passed + length].spelled:
                    break
                shifts.append(shift)
                shift += direction
        clause_ends = [
            sum(ends_clause(words[first + own + end - 1].piece.text) for end in (0, length)) for own in shifts
        ]
        best = shifts[np.argmax(clause_ends)]
        for moved in range(place + 1 + min(best, 0), place + 1 + max(best, 0)):
            numbers[moved] -= length if best > 0 else -length
    return dict(zip(numbers, fits.values(), strict=True))


def time_misheard(words: list[WrittenWord], fits: dict[int, Fit], gaps: list[Span], heard: Heard) -> dict[int, Fit]:
    """Give a short word that was skipped the speech in its place.

    If the model is unsure of such a word, it costs less to skip than to match.
    """
    gap_starts = [start for start, _ in gaps]
    misheard = {}
    for (before, earlier), (after, later) in itertools.pairwise(fits.items()):
        if after != before + 2 or not words[before + 1].spelled or words[before + 1].may_be_note:
            continue
        first, end = heard.starts.searchsorted([earlier.end, later.start])
        has_gap = bisect.bisect_left(gap_starts, later.start) > bisect.bisect_left(gap_starts, earlier.end)
        if first < end and not has_gap:
            misheard[before + 1] = Fit(int(heard.starts[first]), min(int(heard.stops[end - 1]), later.start), 0.0)
    return dict(sorted((fits | misheard).items()))


def time_unspellable(words: list[WrittenWord], fits: dict[int, Fit], gaps: list[Span], heard: Heard) -> list[Span]:
    """Give unspellable words their share of the speech between the words that were heard.

    Return the gaps that are left.
    """
    numbers = list(fits)
    starts = [fit.start for fit in fits.values()]
    left = []
    for place, group in itertools.groupby(gaps, lambda gap: bisect.bisect(starts, gap[0])):
        own_gaps = list(group)
        start = own_gaps[0][0]
        end = own_gaps[-1][1]
        before = numbers[place - 1] if place else -1
        after = numbers[place] if place < len(numbers) else len(words)
        candidates, has_unspoken = _candidates(words, before, after)
        if not candidates:
            left.append((start, end))
            continue
        unspellable = [Unspellable(words[at].piece.text, _follows_on(words, at), has_unspoken) for at in candidates]
        shares, rest = share_out(unspellable, _heard_words(heard, start, end), _follows_on(words, after))
        left += rest
        for number, share in zip(candidates, shares, strict=True):
            if share:
                fits[number] = Fit(share.start, share.end, _FIT_OF_A_LENGTH * share.fit)
    return left


def _candidates(words: list[WrittenWord], before: int, after: int) -> tuple[list[int], bool]:
    """Return the unspellable words between two that were heard, and whether there is unspoken text too.

    Those amid such text are left out.
    """
    between = [at for at in range(before + 1, after) if words[at].spelled != "" and not words[at].may_be_note]
    leading = list(itertools.takewhile(lambda at: words[at].spelled is None, between))
    if len(leading) == len(between):
        return between, False
    trailing = list(itertools.takewhile(lambda at: words[at].spelled is None, reversed(between)))
    return [*leading, *reversed(trailing)], True


def _follows_on(words: list[WrittenWord], number: int) -> bool:
    return 0 < number < len(words) and not ends_clause(words[number - 1].piece.text)


def _heard_words(heard: Heard, start: int, end: int) -> list[HeardWord]:
    """Divide a stretch of speech into words.

    A pause is measured by the pace of the speech around it, since a frame may be of any length.
    """
    first, stop = np.searchsorted(heard.starts, [start, end])
    near = slice(max(first - 100, 0), stop + 100)
    paces = np.diff(heard.starts[near]) / heard.letters[near][:-1].clip(1)
    pace = np.median(paces) if len(paces) else 1.0
    firsts = [at for at in range(first, stop) if at == first or heard.opens_word[at]]
    words: list[HeardWord] = []
    for begin, following in itertools.pairwise([*firsts, stop]):
        silence = heard.starts[begin] - words[-1].end if words else 0
        pause = float(np.interp(silence / pace, _PAUSE_LETTERS, (0, 1)))
        frames = int(heard.starts[begin]), min(int(heard.stops[following - 1]), end)
        words.append(HeardWord(*frames, int(heard.letters[begin:following].sum()), pause))
    return words


def _word_confidence(fit: float) -> float:
    return logistic(WRITTEN_WORD_COEFFICIENTS, written_word_features(fit))


def make_segments(lines: list[str], words: list[WrittenWord], fits: dict[int, Fit], gaps: list[Span]) -> list[Segment]:
    pieces: list[list[Piece]] = [[] for _ in lines]
    for number, word in enumerate(words):
        piece = word.piece
        if fit := fits.get(number):
            piece = Piece(piece.before, piece.text, fit.start, fit.end, _word_confidence(fit.fit))
        elif word.may_be_note or word.spelled == "":
            piece = piece._replace(is_note=True)
        pieces[word.line].append(piece)
    gap_starts = [start for start, _ in gaps]
    return [_segment(line, own, gap_starts) for line, own in zip(lines, pieces, strict=True)]


def _segment(line: str, pieces: list[Piece], gap_starts: list[int]) -> Segment:
    """Make the segment of a line. Words that were not heard count against it, and so does speech that it lacks."""
    words = words_of(pieces)
    if not words:
        return Segment(line, None, None, 0.0, [], pieces)
    start = words[0].start
    end = words[-1].end
    unheard = _word_confidence(0.0)
    judged = [unheard if piece.start is None else piece.confidence for piece in pieces if not piece.is_note]
    judged += [unheard] * (bisect.bisect_left(gap_starts, end) - bisect.bisect(gap_starts, start))
    return Segment(line, start, end, logistic(WRITTEN_LINE_COEFFICIENTS, written_line_features(judged)), words, pieces)


def words_of(pieces: list[Piece]) -> list[Word]:
    """Return the pieces that have times, and the notes among them. There are none if nothing was spoken."""
    time = next((piece.start for piece in pieces if piece.start is not None), None)
    if time is None:
        return []
    words = []
    for piece in pieces:
        if piece.start is not None and piece.end is not None:
            words.append(Word(piece.text, piece.start, piece.end, piece.confidence))
            time = piece.end
        elif piece.is_note:
            words.append(Word(piece.text, time, time, 1.0))
    return words
