"""The formats of results, and the endings of their files."""

from pathlib import Path
from typing import Literal

Format = Literal["text", "jsonl", "ctm", "srt", "vtt"]
SUBTITLES = ("srt", "vtt")

FORMATS_BY_ENDING: dict[str, Format] = {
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
    if path.suffix.lower() not in FORMATS_BY_ENDING:
        raise ValueError(
            f"The ending of {path} names no format; use one of {', '.join(filter(None, FORMATS_BY_ENDING))}"
        )
    return FORMATS_BY_ENDING[path.suffix.lower()]
