"""The text of a result in timed pieces, and carrying their times over to a rewritten text."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from ctcfusion.alignment.segments import Segment, words_of
from ctcfusion.hypothesis import WORD_SPAN, Hypothesis, Word, changed
from ctcfusion.metrics import normalise
from ctcfusion.text.written import Piece, joined, pieces_of

Rewrite = Callable[[str], str]

_WORDS_PER_CHANGE = 8  # a guess, which only speeds up the comparison


def _piece_of(word: Word, before: str) -> Piece:
    return Piece(before, word.text, word.start, word.end, word.confidence)


def pieces_of_hypothesis(hypothesis: Hypothesis, printed: Sequence[str]) -> list[Piece]:
    """Cut a hypothesis into pieces.

    `printed` is what each label prints. In a script without spaces, one word may be a whole phrase of pieces.
    """
    pieces = pieces_of(hypothesis.text)
    words = hypothesis.words
    if len(pieces) == len(words):
        return [_piece_of(word, piece.before) for piece, word in zip(pieces, words, strict=True)]
    timed = zip(hypothesis.tokens, hypothesis.token_frames, strict=True)
    letters = [Piece("", letter, *frames, 1.0) for token, frames in timed for letter in printed[token] if letter != " "]
    if joined(letters) != hypothesis.text.replace(" ", ""):  # the labels hold bytes, or a hotword is printed anew
        letters = [
            letter
            for word in words
            for letter in _sharing([_piece_of(word, "")], [Piece("", own) for own in word.text])
        ]
    confidences = [word.confidence for word in words for _ in word.text]
    ends = list(itertools.accumulate(len(piece.text) for piece in pieces))
    return [
        Piece(piece.before, piece.text, letters[start].start, letters[end - 1].end, confidences[start])
        for piece, start, end in zip(pieces, [0, *ends], ends, strict=False)
    ]


def rewritten(pieces: list[Piece], rewrite: Rewrite) -> list[Piece]:
    """Carry the times over to a new text.

    A word that stays keeps its times, whatever its case and punctuation. New words share those of the old ones.
    """
    text = rewrite(joined(pieces)) if pieces else ""
    if not isinstance(text, str):
        raise TypeError(f"rewrite must return a string, not {type(text).__name__}")
    new = pieces_of(text.strip())
    keys = [[normalise(piece.text) for piece in own] for own in (pieces, new)]
    blocks = Levenshtein.opcodes(*keys, score_hint=len(new) // _WORDS_PER_CHANGE)
    result: list[Piece] = []
    for is_equal, group in itertools.groupby(blocks, lambda block: block.tag == "equal"):
        own = list(group)
        old = pieces[own[0].src_start : own[-1].src_end]
        fresh = new[own[0].dest_start : own[-1].dest_end]
        if is_equal:
            result += [
                kept._replace(before=piece.before, text=piece.text) for kept, piece in zip(old, fresh, strict=True)
            ]
        else:
            result += _sharing(old, fresh)
    return result


def _sharing(old: list[Piece], new: list[Piece]) -> list[Piece]:
    """Share a time among words by their lengths. Words that replace nothing are shown as notes are."""
    timed = [piece for piece in old if piece.start is not None]
    if not timed:
        return [piece._replace(is_note=all(own.is_note for own in old)) for piece in new]
    if len(timed) == len(new):
        return [kept._replace(before=piece.before, text=piece.text) for kept, piece in zip(timed, new, strict=True)]
    lengths = np.cumsum([0, *(len(piece.text) for piece in new)])
    frames = np.array([timed[0].start, timed[-1].end], float)
    edges = np.interp(lengths, [0, max(lengths[-1], 1)], frames).round().astype(int).tolist()
    confidence = min(piece.confidence for piece in timed)
    return [
        Piece(piece.before, piece.text, *own, confidence)
        for piece, own in zip(new, itertools.pairwise(edges), strict=True)
    ]


def with_pieces(hypothesis: Hypothesis, pieces: list[Piece]) -> Hypothesis:
    """Return the result with this text and these words. Its scores stay those of the text that was decoded."""
    words: list[tuple[str, int, int, float]] = []
    time = next((piece.start for piece in pieces if piece.start is not None), 0)
    for before, text, start, end, confidence, _ in pieces:
        start, time = (time, time) if start is None or end is None else (start, end)
        if words and not before:
            earlier, start, _, earlier_confidence = words.pop()
            text, confidence = earlier + text, min(earlier_confidence, confidence)
        words.append(("\xa0".join(text.split()), start, time, confidence))
    return changed(
        hypothesis,
        text=" ".join(word[0] for word in words),
        text_frames=[(text, (start, end)) for text, start, end, _ in words],
        _spans=np.array([Word(*word)[1:] for word in words], WORD_SPAN),
        _confidence=hypothesis.confidence,
    )


def pieces_of_segment(segment: Segment) -> list[Piece]:
    """Return a segment's pieces. A segment that the user has made has only its words."""
    return segment._pieces or [_piece_of(word, " ") for word in segment.words]


def rewritten_segment(segment: Segment, rewrite: Rewrite) -> Segment:
    pieces = rewritten(pieces_of_segment(segment), rewrite)
    return Segment(joined(pieces), segment.start, segment.end, segment.confidence, words_of(pieces), pieces)
