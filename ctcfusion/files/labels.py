"""Files of labels: a JSON list, a vocab.json, or a tokens.txt."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ctcfusion.alphabet import is_blank_name
from ctcfusion.files.text import read_json, read_text

_NUMBERED = re.compile(r"(.+?)[ \t,;]+(\d+)[ \t,;]*")
_SCORED = re.compile(r"(.+?)\t-?\d+(?:\.\d+)?(?:e-?\d+)?\s*")  # SentencePiece's .vocab
_STARTS_JSON = re.compile(r'\s*(\[\s*"|\{\s*"[^\n]*":|\{\s*\n\s*")')


def read_labels(path: str | os.PathLike[str]) -> list[str] | dict[str, int]:
    text = read_text(path)
    if Path(path).suffix.lower() == ".json" or (_STARTS_JSON.match(text) and text.rstrip()[-1] in "]}"):
        return _from_json(path, read_json(path))
    return _from_lines(path, text.rstrip("\n").split("\n"))


def _from_json(path: object, content: Any) -> list[str] | dict[str, int]:
    if isinstance(content, list) and all(isinstance(label, str) for label in content):
        return content
    if isinstance(content, dict) and all(isinstance(column, int) for column in content.values()):
        return content
    raise ValueError(f"{path} must hold a list of labels, or an object that maps each label to its column")


def _from_lines(path: object, lines: list[str]) -> list[str] | dict[str, int]:
    rows = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    numbered = [
        _NUMBERED.fullmatch(line if line[0] == " " and line.strip().isdigit() else line.strip()) for _, line in rows
    ]
    if sum(map(bool, numbered)) > len(rows) / 2 and not all(
        _SCORED.fullmatch(line) and "\t-" in "".join(lines) for _, line in rows
    ):
        return _from_numbered(path, rows, numbered)
    labels = [scored[1] if (scored := _SCORED.fullmatch(line)) else line.strip() or line[:1] for line in lines]
    for number, label in enumerate(labels, 1):
        if len(label.split()) > 1:
            raise ValueError(
                f"Line {number} of {path} is {label!r}; each line must be one label, or a label and its column"
            )
    if "" in labels and not any(map(is_blank_name, filter(None, labels))):
        raise ValueError(
            f"Line {labels.index('') + 1} of {path} is empty. Remove it, or write <blank> if it is the blank"
        )
    if " " in labels and (labels.count(" ") > 1 or any(label == "|" or "▁" in label for label in labels)):
        raise ValueError(
            f"Line {labels.index(' ') + 1} of {path} is only spaces. Remove it, or write <space> if it is a label"
        )
    return [label for label in labels if label]


def _from_numbered(path: object, rows: list[tuple[int, str]], matches: list[Any]) -> list[str]:
    """Lines above the first numbered one are a title."""
    first = next(at for at, match in enumerate(matches) if match and (match[2] == "0" or len(match[1].split()) <= 1))
    for (number, line), match in zip(rows[first:], matches[first:], strict=True):
        if not match:
            raise ValueError(f"Line {number} of {path} is {line!r}, but the others are a label and its column")
    pairs = sorted((int(match[2]), match[1].strip() or " ") for match in matches[first:])
    if wrong := Counter(range(len(pairs))) - Counter(column for column, _ in pairs):
        raise ValueError(
            f"{path} has no label for column {min(wrong)}. If its numbers are counts, as in fairseq's "
            "dictionaries, list all the model's labels in column order instead"
        )
    return [label for _, label in pairs]
