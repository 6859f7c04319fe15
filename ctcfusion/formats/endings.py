"""The formats of results, and the endings of their files."""

from pathlib import Path
from typing import Literal

Format = Literal["text", "jsonl", "ctm", "srt", "vtt"]
SUBTITLES = ("srt", "vtt")

_FORMATS: dict[str, Format] = {
    "": "text",
    ".txt": "text",
    ".text": "text",
    ".tsv": "text",
    ".jsonl": "jsonl",
    ".ctm": "ctm",
    ".srt": "srt",
    ".vtt": "vtt",
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"The ending of {path} names no format; use one of {', '.join(filter(None, _FORMATS))}")
    return _FORMATS[path.suffix.lower()]
