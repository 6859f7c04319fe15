"""The formats in which hypotheses are written."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence

from ctcfusion.hypothesis import Hypothesis, Word
from ctcfusion.text.scripts import is_unspaced

_LINE_WIDTH, _CUE_LINES, _CUE_SECONDS, _PAUSE_SECONDS, _LINGER_SECONDS = 42, 2, 7.0, 0.7, 0.5


def as_text(name: str, text: str) -> str:
    return f"{' '.join(name.split())}\t{text}\n"


def as_jsonl(name: str, hypotheses: Sequence[Hypothesis], frame_duration: float | None) -> str:
    """Times are in frames, and also in seconds if the duration of a frame is known."""

    def word_fields(word: Word) -> dict:
        fields = word._asdict() | {"confidence": round(word.confidence, 4)}
        if frame_duration:
            fields |= {f"{edge}_seconds": round(fields[edge] * frame_duration, 4) for edge in ("start", "end")}
        return fields

    scores = ("lm_score", "logit_score", "lm_part", "word_bonus", "hotword_bonus")
    nbest = [
        {
            "text": each.text,
            **{key: round(getattr(each, key), 4) for key in scores},
            "words": [*map(word_fields, each.words)],
        }
        for each in hypotheses
    ]
    return json.dumps({"id": name, "text": hypotheses[0].text, "nbest": nbest}, ensure_ascii=False) + "\n"


def as_ctm(name: str, hypothesis: Hypothesis, frame_duration: float) -> str:
    name = re.sub(r"\s+|^;(?=;)", "_", name)  # fields are split at spaces, and ;; starts a comment
    return "".join(
        f"{name} 1 {word.start * frame_duration:.3f} {(word.end - word.start) * frame_duration:.3f} "
        f"{word.text} {word.confidence:.3f}\n"
        for word in hypothesis.words
    )


def as_srt(hypothesis: Hypothesis, pieces: Sequence[str], frame_duration: float) -> str:
    words, joiner = hypothesis.words, " "
    if any(len(word.text) > _LINE_WIDTH // 2 and is_unspaced(word.text[0]) for word in words):
        spans = zip(hypothesis.tokens, hypothesis.token_frames, strict=True)
        by_label = [Word(pieces[token], start, end, 0.0) for token, (start, end) in spans]
        if "".join(word.text for word in by_label).split() == hypothesis.text.split():
            words, joiner = by_label, ""
    cues, blocks = list(_cues(words, joiner, frame_duration)), []
    for number, cue in enumerate(cues, 1):
        following = cues[number][0].start * frame_duration if number < len(cues) else float("inf")
        start, end = (cue[0].start * frame_duration, min(cue[-1].end * frame_duration + _LINGER_SECONDS, following))
        # Players read < and { as markup; a word joiner after them shows them as they are.
        text = re.sub(r"[<{]|--(?=>)", "\\g<0>\u2060", "\n".join(_lines(cue, joiner)))
        blocks.append(f"{number}\n{_timestamp(start)} --> {_timestamp(end)}\n{text}\n\n")
    return "".join(blocks)


def _lines(cue: list[Word], joiner: str) -> list[str]:
    text = joiner.join(word.text for word in cue).strip()
    return textwrap.wrap(
        text, _LINE_WIDTH if joiner else _LINE_WIDTH // 2, break_long_words=not joiner, break_on_hyphens=False
    )


def _cues(words: list[Word], joiner: str, frame_duration: float) -> Iterator[list[Word]]:
    """A cue ends at a pause, or when it would be too long to read."""
    cue: list[Word] = []
    for word in words:
        if cue and (
            (word.start - cue[-1].end) * frame_duration >= _PAUSE_SECONDS
            or (word.end - cue[0].start) * frame_duration > _CUE_SECONDS
            or len(_lines([*cue, word], joiner)) > _CUE_LINES
        ):
            yield cue
            cue = []
        if cue or word.text.strip():
            cue.append(word)
    if cue:
        yield cue


def _timestamp(seconds: float) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{milliseconds:03}"
