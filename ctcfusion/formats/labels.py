"""Files of labels: a JSON list, a vocab.json, or a tokens.txt."""

import os
import re
from pathlib import Path
from typing import Any

from ctcfusion.files.text import numbered_lines, parse_json, read_text
from ctcfusion.text.alphabet import WORD_START, is_blank_name

_NUMBERED = re.compile(r"[ \t]*(\S.*?|)[ \t,;]+(\d+)[ \t,;]*")  # a line of only a number is the space's
_SCORED = re.compile(r"(.+?)\t-?[\d.e-]+\s*")  # SentencePiece's .vocab
_JSON = re.compile(r'\s*(\[\s*".*",.*\]|\{\s*".*":.*\})\s*', re.DOTALL)


def read_labels(path: str | os.PathLike[str]) -> list[str] | dict[str, int]:
    text = read_text(path)
    if not text.strip():
        raise ValueError(f"{path} is empty")
    if Path(path).suffix.lower() == ".json" or _JSON.fullmatch(text):
        return _from_json(path, parse_json(text, path))
    rows = dict(numbered_lines(text))
    if "\t-" in text and all(scored := [_SCORED.fullmatch(line) for line in rows.values()]):
        return [match[1] for match in scored if match]
    if sum(bool(_NUMBERED.fullmatch(line)) for line in rows.values()) > len(rows) / 2:
        return _from_numbered(path, rows)
    return _from_lines(path, text.rstrip("\n").split("\n"))


def _from_json(path: object, content: Any) -> list[str] | dict[str, int]:
    if isinstance(content, list) and all(isinstance(label, str) for label in content):
        return content
    if isinstance(content, dict) and all(isinstance(column, int) for column in content.values()):
        return content
    raise ValueError(f"{path} must hold a list of labels, or an object that maps each label to a whole number")


def _from_lines(path: object, lines: list[str]) -> list[str]:
    """An empty line may be the blank and a lone space may be a label, unless another label has that job."""
    labels = [line if line == " " else line.strip() for line in lines]

    def refuse(label: str, advice: str) -> ValueError:
        return ValueError(f"Line {labels.index(label) + 1} of {path} is {label!r}. {advice}")

    for label in labels:
        if len(label.split()) > 1:
            raise refuse(label, "Each line must be one label, or a label and its column")
    if "" in labels and not any(is_blank_name(label) or label == "-" for label in labels if label):
        raise refuse("", "Remove it, or write <blank> if it is the blank")
    if " " in labels and (labels.count(" ") > 1 or any(label == "|" or WORD_START in label for label in labels)):
        raise refuse(" ", "Remove it, or write <space> if it is a label")
    return [label for label in labels if label]


def _from_numbered(path: object, rows: dict[int, str]) -> list[str]:
    """Lines above the first label are a title."""
    labels: dict[int, str] = {}
    for number, line in rows.items():
        match = _NUMBERED.fullmatch(line)
        if match and len(match[1].split()) <= 1 and int(match[2]) not in labels:
            labels[int(match[2])] = match[1] or " "
        elif labels:
            raise ValueError(f"Line {number} of {path} is {line!r}; it must be a label and a column of its own")
    if missing := set(range(max(len(labels), 1))) - labels.keys():
        raise ValueError(
            f"{path} has no label for column {min(missing)}. If its numbers are counts, as in fairseq's "
            "dictionaries, list all the model's labels in column order instead"
        )
    return [labels[column] for column in range(len(labels))]
