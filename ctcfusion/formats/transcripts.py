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
from ctcfusion.formats.rewriting import (
    Rewrite,
    pieces_of_hypothesis,
    pieces_of_segment,
    rewritten,
    rewritten_segment,
    with_pieces,
)
from ctcfusion.formats.subtitles import as_subtitles, retimed
from ctcfusion.hypothesis import DECIMALS, Hypothesis, Word, hypothesis_fields, time_fields, word_fields
from ctcfusion.text.written import Piece

Result: TypeAlias = Hypothesis | Sequence[Hypothesis] | AlignedTranscript

_CUE_NUMBER = re.compile(r"(?m)^\d+$(?=\n[\d:.,]+ --> )")


def format_transcript(
    decoder: Decoder, result: Result, format: Format, name: str = "utterance", *, rewrite: Rewrite | None = None
) -> str:
    """Write a result as text, JSON Lines, CTM or subtitles, with times in seconds.

    Args:
        decoder: the one that gave the result. All but "text" and "jsonl" need its `frame_duration`.
        result: a hypothesis, the list that `decode_beams` gives, the segments of a stream, or what `align_transcript`
            gives.
        format: "text", "jsonl", "ctm", "srt" or "vtt".
        name: the utterance's id, in the first three.
        rewrite: a function from text to text, which may add punctuation, capitals or digits. It gets each hypothesis or
            segment, and the times are carried over to the words that it returns.

    Returns:
        The content of such a file.

    Example:
        >>> timed = decoder.with_options(frame_duration=0.02)
        >>> format_transcript(timed, timed.decode_beams(logits[:50]), "text", rewrite=str.capitalize)
        'utterance\\tThe old ferry\\n'
    """
    if format not in get_args(Format):
        raise ValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}")
    if not isinstance(result, Hypothesis | AlignedTranscript) and not _are_hypotheses(result):
        raise TypeError("result must be what decode_beams, a stream, align or align_transcript gives")
    if format not in ("text", "jsonl") and not decoder.frame_duration:
        raise ValueError(f"{format} needs the seconds that a frame covers: decoder.with_options(frame_duration=0.02)")
    if isinstance(result, AlignedTranscript):
        return _format_aligned(result, format, name, decoder.frame_duration or 0.0, rewrite)
    return _format_decoded([result] if isinstance(result, Hypothesis) else result, format, name, decoder, rewrite)


def _are_hypotheses(result: object) -> bool:
    return isinstance(result, list | tuple) and all(isinstance(each, Hypothesis) for each in result)


def _format_decoded(
    found: Sequence[Hypothesis], format: Format, name: str, decoder: Decoder, rewrite: Rewrite | None
) -> str:
    duration = decoder.frame_duration or 0.0

    def pieces(hypothesis: Hypothesis) -> list[Piece]:
        own = pieces_of_hypothesis(hypothesis, decoder.alphabet.pieces)
        return rewritten(own, rewrite) if rewrite else own

    # Texts for the same frames are an n-best list. Others are segments of a stream.
    lists = [list(own) for _, own in itertools.groupby(found, lambda each: each._segment_start)]
    if format in SUBTITLES:
        return as_subtitles([pieces(own[0]) for own in lists], format, duration)
    if rewrite:
        lists = [[with_pieces(each, pieces(each)) for each in own[: None if format == "jsonl" else 1]] for own in lists]
    if format == "jsonl":
        return "".join(_json_line(name, _nbest(own, duration)) for own in lists)
    if format == "text":
        return "".join(as_text(name, own[0].text) for own in lists)
    return "".join(_ctm_line(ctm_id(name), word, duration) for own in lists for word in own[0].words)


def _format_aligned(
    aligned: AlignedTranscript, format: Format, name: str, duration: float, rewrite: Rewrite | None
) -> str:
    if rewrite:
        aligned = AlignedTranscript([rewritten_segment(each, rewrite) for each in aligned.segments], aligned.gaps)
    if format == "jsonl":
        return _json_line(name, _aligned_fields(aligned, duration))
    if format == "text":
        return _timed_lines(aligned, duration)
    if format == "ctm":
        spoken = (word for segment in aligned.segments for word in segment.words if word.end > word.start)
        return "".join(_ctm_line(ctm_id(name), word, duration) for word in spoken)
    if aligned._cues and len(aligned._cues.texts) == len(aligned.segments):
        return retimed(aligned._cues, aligned.segments, format, duration)
    return as_subtitles(list(map(pieces_of_segment, aligned.segments)), format, duration)


def _json_line(name: str, fields: dict[str, object]) -> str:
    return json.dumps({"id": name, **fields}, ensure_ascii=False) + "\n"


def save_transcript(
    decoder: Decoder,
    result: Result,
    path: str | os.PathLike[str],
    name: str | None = None,
    *,
    rewrite: Rewrite | None = None,
) -> None:
    """Write what `format_transcript` gives into a file, which appears whole or not at all.

    Args:
        decoder, result, rewrite: as for `format_transcript`.
        path: its ending gives the format: .txt, .tsv, .jsonl, .ctm, .srt or .vtt.
        name: the utterance's id. By default, the file's name.

    Example:
        >>> save_transcript(decoder.with_options(frame_duration=0.02), decoder.decode_beams(logits), "talk.srt")
    """
    text = format_transcript(decoder, result, format_of(Path(path)), name or Path(path).stem, rewrite=rewrite)
    with atomic_write(path) as file:
        file.write(text.encode())


def format_segments(decoder: Decoder, segments: Iterable[Hypothesis], format: Format, name: str) -> Iterator[str]:
    """Yield the parts of one file, each as soon as its segment of a stream has come."""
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
    """Escape an id for CTM, whose fields are split at spaces and where ;; starts a comment.

    Different ids stay apart.
    """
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
    """Write each line's start, end, confidence and text. A line that was not spoken has dashes for times."""

    def time(frame: int | None) -> str:
        if frame is None:
            return "-"
        return f"{frame * duration:.2f}" if duration else str(frame)

    return "".join(
        f"{time(each.start)}\t{time(each.end)}\t{each.confidence:.2f}\t{' '.join(each.text.split())}\n"
        for each in aligned.segments
    )
