"""Text files, as any editor saves them."""

import json
import os
from pathlib import Path
from typing import Any


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """Return the content with "\n" for every line end, and without a byte-order mark."""
    try:
        text = Path(path).expanduser().read_text(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not {encoding or 'UTF-8'} text (byte {error.start}); save it so") from None
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text (it has zero bytes); save it so")
    return text


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Give the lines that are not empty, with their numbers.

    A wide or non-breaking space may be a label, and counts.
    """
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(" \t")]


def read_json(path: str | os.PathLike[str]) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: object) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
