"""The formats in which results are written."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, get_args
from urllib.parse import quote

from ctcfusion.alignment.segments import AlignedTranscript
from ctcfusion.decoder import Decoder
from ctcfusion.files.atomic import atomic_write
from ctcfusion.formats.endings import SUBTITLES, Format, format_of
from ctcfusion.formats.subtitles import as_subtitles
from ctcfusion.hypothesis import DECIMALS, Hypothesis, Word, hypothesis_fields, time_fields, word_fields
from ctcfusion.text.scripts import is_unspaced

Result: TypeAlias = Hypothesis | Sequence[Hypothesis] | AlignedTranscript

_LONGEST_WORD = 8  # in a script without spaces, a longer one is a whole phrase
_CUE_NUMBER = re.compile(r"(?m)^\d+$(?=\n[\d:.,]+ --> )")


def format_transcript(decoder: Decoder, result: Result, format: Format, name: str = "utterance") -> str:
    """Write a result as text, JSON Lines, CTM or subtitles, with times in seconds.

    Args:
        decoder: the one that gave the result. All but "text" and "jsonl" need its `frame_duration`.
        result: a hypothesis, the list that `decode_beams` gives, or what `align_transcript` gives.
        format: "text", "jsonl", "ctm", "srt" or "vtt".
        name: the utterance's id, in the first three.

    Returns:
        The content of such a file.

    Example:
        >>> timed = decoder.with_options(frame_duration=0.02)
        >>> format_transcript(timed, timed.decode_beams(logits), "vtt").startswith("WEBVTT")
        True
    """
    if format not in get_args(Format):
        raise ValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}")
    found = [result] if isinstance(result, Hypothesis) else result
    if not isinstance(found, AlignedTranscript) and not (found and isinstance(found[0], Hypothesis)):
        raise TypeError("result must be what decode_beams, align or align_transcript gives")
    duration = decoder.frame_duration
    if format == "jsonl":
        fields = _aligned_fields(found, duration) if isinstance(found, AlignedTranscript) else _nbest(found, duration)
        return json.dumps({"id": name, **fields}, ensure_ascii=False) + "\n"
    if format == "text":
        return _timed_lines(found, duration) if isinstance(found, AlignedTranscript) else as_text(name, found[0].text)
    if not duration:
        raise ValueError(f"{format} needs the seconds that a frame covers: decoder.with_options(frame_duration=0.02)")
    if isinstance(found, AlignedTranscript):
        segments = [segment.words for segment in found.segments]
    else:
        segments = [_readable_words(found[0], decoder.alphabet.pieces) if format in SUBTITLES else found[0].words]
    if format in SUBTITLES:
        return as_subtitles(segments, format, duration)
    return "".join(_ctm_line(ctm_id(name), word, duration) for words in segments for word in words)


def save_transcript(decoder: Decoder, result: Result, path: str | os.PathLike[str], name: str | None = None) -> None:
    """`format_transcript` into a file, which appears whole or not at all.

    Args:
        decoder, result: as for `format_transcript`.
        path: its ending gives the format: .txt, .tsv, .jsonl, .ctm, .srt or .vtt.
        name: the utterance's id. By default, the file's name.

    Example:
        >>> save_transcript(decoder.with_options(frame_duration=0.02), decoder.decode_beams(logits), "talk.srt")
    """
    text = format_transcript(decoder, result, format_of(Path(path)), name or Path(path).stem)
    with atomic_write(path) as file:
        file.write(text.encode())


def format_segments(decoder: Decoder, segments: Iterable[Hypothesis], format: Format, name: str) -> Iterator[str]:
    """The parts of one file, each as soon as its segment of a stream has come."""
    if format not in SUBTITLES:
        yield from (format_transcript(decoder, segment, format, name) for segment in segments)
        return
    title = as_subtitles([], format, 1.0)
    yield title
    numbers = itertools.count(1)
    for segment in segments:
        cues = format_transcript(decoder, segment, format, name).removeprefix(title)
        yield _CUE_NUMBER.sub(lambda _: str(next(numbers)), cues)


def as_text(name: str, text: str) -> str:
    return f"{' '.join(name.split())}\t{text}\n"


def ctm_id(name: str) -> str:
    """Fields are split at spaces, and ;; starts a comment. The escapes keep different ids apart."""
    return re.sub(r"[\s%]|^;", lambda sign: quote(sign[0]), name)


def _ctm_line(name: str, word: Word, duration: float) -> str:
    times = f"{word.start * duration:.3f} {(word.end - word.start) * duration:.3f}"
    return f"{name} 1 {times} {'_'.join(word.text.split())} {word.confidence:.3f}\n"


def _nbest(hypotheses: Sequence[Hypothesis], duration: float | None) -> dict[str, object]:
    return {"text": hypotheses[0].text, "nbest": [hypothesis_fields(each, duration) for each in hypotheses]}


def _aligned_fields(aligned: AlignedTranscript, duration: float | None) -> dict[str, object]:
    segments = [
        {
            "text": segment.text,
            **time_fields(segment.start, segment.end, duration),
            "confidence": round(segment.confidence, DECIMALS),
            "words": word_fields(segment.words, duration),
        }
        for segment in aligned.segments
    ]
    return {"segments": segments, "gaps": [time_fields(*gap, duration) for gap in aligned.gaps]}


def _timed_lines(aligned: AlignedTranscript, duration: float | None) -> str:
    """Start, end, confidence and text. A line that was not spoken has dashes for times."""

    def time(frame: int | None) -> str:
        if frame is None:
            return "-"
        return f"{frame * duration:.2f}" if duration else str(frame)

    return "".join(
        f"{time(each.start)}\t{time(each.end)}\t{each.confidence:.2f}\t{' '.join(each.text.split())}\n"
        for each in aligned.segments
    )


def _readable_words(hypothesis: Hypothesis, pieces: Sequence[str]) -> list[Word]:
    """Text without spaces may be one long word. Then a subtitle may end after any of its characters."""
    words = hypothesis.words
    if not any(len(word.text) > _LONGEST_WORD and is_unspaced(word.text[0]) for word in words):
        return words
    parts: list[Word] = []
    text = ""
    for token, (start, end) in zip(hypothesis.tokens, hypothesis.token_frames, strict=True):
        piece = pieces[token]
        seam = text[-1:] + piece[:1]
        if parts and seam.isascii() and " " not in seam:  # within a word in Latin letters
            parts[-1] = parts[-1]._replace(text=parts[-1].text + piece.strip(), end=end)
        elif piece.strip():
            parts.append(Word(piece.strip(), start, end, 0.0))
        text += piece
    return parts if text.split() == hypothesis.text.split() else words
