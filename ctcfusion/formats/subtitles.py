"""Timed words as subtitles that can be read in the time that they are shown."""

import html
import re
import textwrap
from collections.abc import Iterator, Sequence

import pysubs2

from ctcfusion.hypothesis import Word
from ctcfusion.text.scripts import UNSPACED, word_length

# The usual limits of subtitles
_LINE_WIDTH = 42
_CUE_LINES = 2
_CUE_SECONDS = 7.0
_PAUSE_SECONDS = 0.7  # ends a cue
_LINGER_SECONDS = 0.5  # for which a cue stays after its last word

_NEEDLESS_SPACE = re.compile(rf"(?<=[{UNSPACED}，。、！？]) (?=[{UNSPACED}，。、！？])")
_MARKUP = re.compile(r"[<{\\]|--(?=>)")


def as_subtitles(segments: Sequence[Sequence[Word]], form: str, frame_duration: float) -> str:
    """`form` is "srt" or "vtt". No cue has words of two segments."""
    cues = [cue for words in segments for cue in _cues(words, frame_duration)]
    subtitles = pysubs2.SSAFile()
    for cue, following in zip(cues, [*cues[1:], None], strict=False):
        end = cue[-1].end * frame_duration + _LINGER_SECONDS
        end = min(end, following[0].start * frame_duration) if following else end
        lines = [html.escape(line, quote=False) for line in _lines(cue)] if form == "vtt" else _lines(cue)
        # Players read these signs as markup. With a word joiner after them, they are shown as they are.
        text = r"\N".join(_MARKUP.sub("\\g<0>\u2060", line) for line in lines)
        subtitles.append(pysubs2.SSAEvent(round(cue[0].start * frame_duration * 1000), round(end * 1000), text))
    return subtitles.to_string(form, keep_ssa_tags=True)


def _lines(cue: list[Word]) -> list[str]:
    text = _NEEDLESS_SPACE.sub("", " ".join(word.text for word in cue))
    is_wide = word_length(text) > 2 * len(text)
    is_unspaced = re.search(f"[{UNSPACED}]", text) is not None
    width = _LINE_WIDTH // 2 if is_wide else _LINE_WIDTH
    return textwrap.wrap(text, width, break_long_words=is_unspaced, break_on_hyphens=False)


def _cues(words: Sequence[Word], frame_duration: float) -> Iterator[list[Word]]:
    """A cue ends at a pause, or when it would be too long to read."""
    cue: list[Word] = []
    for word in words:
        if cue and (
            (word.start - cue[-1].end) * frame_duration >= _PAUSE_SECONDS
            or (word.end - cue[0].start) * frame_duration > _CUE_SECONDS
            or len(_lines([*cue, word])) > _CUE_LINES
        ):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue
