"""Text files, as any editor saves them."""

import json
import os
from pathlib import Path
from typing import Any


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """The content with "\\n" for every line end, and without a byte-order mark."""
    try:
        text = Path(path).read_text(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not {encoding or 'UTF-8'} text (byte {error.start}); save it so") from None
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text (it has zero bytes); save it so")
    return text


def numbered_lines(path: str | os.PathLike[str], encoding: str | None = None) -> list[tuple[int, str]]:
    """The lines that are not empty, with their numbers."""
    lines = read_text(path, encoding).split("\n")
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def read_json(path: str | os.PathLike[str]) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
