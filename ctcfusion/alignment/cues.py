"""SRT and WebVTT as the text to align. Their cues and their styling stay, and only the times change."""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

_TIME = r"(?:\d+:)?\d{1,2}:\d{2}[.,]\d{1,3}"
_TIMING = re.compile(rf"(?m)^[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}")
_CUE = re.compile(rf"({_TIMING.pattern.removeprefix('(?m)')}).*((?:\n(?!\d+\s*\n[ \t]*{_TIME}).*\S.*)*)", re.MULTILINE)
_INNER_TIME = re.compile(rf"<{_TIME}>")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}")


class Cues(NamedTuple):
    """A file of subtitles."""

    source: str
    form: str  # "srt" or "vtt"
    texts: list[str]  # of each cue, with its markup
    times: list[tuple[int, int]]  # in milliseconds

    def plain_texts(self) -> list[str]:
        lines = (_MARKUP.sub("", text).replace("\u2060", "") for text in self.texts)
        return [" ".join(html.unescape(line).split()) for line in lines]

    def retimed(self, times: Iterable[tuple[int, int]], form: str) -> str:
        """Write the cues with new times.

        In the file's own format, all else stays as it is written: settings, styles, notes and the names of cues.
        """
        import pysubs2

        if form != self.form:
            subtitles = pysubs2.SSAFile()
            for (start, end), text in zip(times, self.texts, strict=True):
                subtitles.append(pysubs2.SSAEvent(start, end, _converted(text, form).replace("\n", r"\N")))
            return subtitles.to_string(form, keep_ssa_tags=True)
        stamp = pysubs2.formats.get_format_class(form).ms_to_timestamp  # type: ignore[attr-defined]
        timings = (f"{stamp(start)} --> {stamp(end)}" for start, end in times)
        return _TIMING.sub(lambda _: next(timings), self.source)


def _converted(text: str, form: str) -> str:
    """Convert a cue to the other format. Only the tags for italics, bold and underlining are the same in both."""
    parts = re.split(r"(</?[ibu]>)", _MARKUP.sub(lambda tag: tag[0] * (tag[0].strip("</>") in "ibu"), text))
    convert = html.unescape if form == "srt" else lambda plain: html.escape(plain, quote=False)
    return "".join(part if place % 2 else convert(part) for place, part in enumerate(parts))


def read_cues(text: str) -> Cues | None:
    """Read SRT or WebVTT, or return None if the text is not subtitles."""
    if "-->" not in text:
        return None
    import pysubs2

    source = _INNER_TIME.sub("", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    cues = _CUE.findall(source)
    if not cues:
        return None
    form = "vtt" if source.lstrip().startswith("WEBVTT") else "srt"
    # The library would take a note or the name of a cue for text of the cue before, so it gets the timings alone.
    events = pysubs2.SSAFile.from_string(
        "\n\n".join(f"{timing}\n." for timing, _ in cues), "vtt" if form == "vtt" else form
    )
    if len(events) != len(cues):
        raise ValueError(f"These subtitles have a time that is not valid in the format {form}")
    return Cues(source, form, [body.strip() for _, body in cues], [(event.start, event.end) for event in events])
