"""Files of reference transcripts: TSV, CSV, Kaldi's `text`, or a NeMo manifest.

The ids of the emissions are known, so the right way to read a file is the one that finds most of them.
"""

import csv
import functools
import io
import json
import os
import re
from collections.abc import Callable, Collection
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ctcfusion.files.text import numbered_lines, parse_json, read_text

_TEXT_NAMES = ("text", "transcript", "transcription", "sentence", "reference", "ref", "wrd")
_ID_NAMES = ("id", "utt_id", "key", "audio_filepath", "audio", "path", "file")

Row = tuple[int, list[str]]  # with its line number


class References(NamedTuple):
    texts: dict[str, str]
    """For each of the ids asked for."""
    unused: list[str]
    """The file's other ids, and the starts of lines that have none."""


def read_references(path: str | os.PathLike[str], ids: Collection[str]) -> References:
    content = read_text(path)
    find, lines = _matcher(ids), numbered_lines(content)
    if lines and re.match(r"\s*\[\s*\{", "".join(line for _, line in lines[:2])):  # a manifest as one JSON list
        lines = list(enumerate(map(json.dumps, parse_json(content, path)), 1))
    if sum(line.lstrip().startswith("{") for _, line in lines) > len(lines) / 2:
        entries = [_manifest_entry(path, number, line, find) for number, line in lines]
    else:
        entries = _table_entries(path, content, lines, find)
    texts: dict[str, str] = {}
    for number, name, text in entries:
        if (found := find(name)) is not None and texts.setdefault(found, text).split() != text.split():
            raise ValueError(f"Line {number} of {path} gives {name!r} a second, different reference")
    unused = [name for _, name, _ in entries if find(name) is None]
    if missing := [name for name in ids if name not in texts]:
        others = f"; its unmatched ids are {name_some(unused)}" if unused else ""
        raise ValueError(f"{path} has no reference for {name_some(missing)}{others}")
    if not any(text.strip() for text in texts.values()):
        raise ValueError(f"{path} has ids, but no text was found beside them")
    return References(texts, unused)


def name_some(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _matcher(ids: Collection[str]) -> Callable[[str], str | None]:
    """An id may be written as an audio file's path, and in another case if that is not ambiguous."""
    known = set(ids)
    folded = {name.lower(): name for name in ids} if len({name.lower() for name in ids}) == len(known) else {}

    @functools.cache
    def find(field: str) -> str | None:
        field = field.strip().strip('"')
        if field in known:
            return field
        path = PureWindowsPath(field[-260:])  # it takes either kind of slash
        for name in (field, path.name, path.stem):
            if name in known or name.lower() in folded:
                return name if name in known else folded[name.lower()]
        return None

    return find


def _manifest_entry(path: object, number: int, line: str, find: Callable[[str], str | None]) -> tuple[int, str, str]:
    try:
        fields = {key.strip().lower(): value for key, value in json.loads(line).items()}
    except (ValueError, AttributeError):
        raise ValueError(f"Line {number} of {path} is not a JSON object") from None
    names = [str(fields[key]) for key in _ID_NAMES if key in fields]
    text = next((fields[key] for key in _TEXT_NAMES if key in fields), None)
    if not names or not isinstance(text, str):
        raise ValueError(f"Line {number} of {path} must have a 'text', and an 'audio_filepath' or 'id'")
    return number, next((name for name in names if find(name) is not None), names[0]), text


def _table_entries(
    path: object, text: str, lines: list[tuple[int, str]], find: Callable[[str], str | None]
) -> list[tuple[int, str, str]]:
    readings = [_split(text, delimiter) for delimiter in "\t,;|" if delimiter in text]
    readings.append([(number, line.split(None, 1)) for number, line in lines])
    choices = [
        (rows, column) for rows in readings for column in range(min(max((len(r) for _, r in rows), default=1), 16))
    ]
    rows, id_column = max(
        choices, key=lambda choice: len({find(_cell(row, choice[1])) for _, row in choice[0]} - {None})
    )
    first = next((at for at, (_, row) in enumerate(rows) if find(_cell(row, id_column)) is not None), 0)
    header_at, text_column = _text_column(path, rows, first, id_column, find)
    width = len(rows[header_at][1]) if header_at >= 0 else max(text_column, id_column) + 1
    for number, row in rows[first:]:
        if any(cell.strip() for cell in row[width:]) and find(_cell(row, id_column)) is not None:
            raise ValueError(
                f"Line {number} of {path} has too many columns; put a text that has the separator in quotes"
            )
    return [(number, _cell(row, id_column), _cell(row, text_column)) for number, row in rows[header_at + 1 :]]


def _split(text: str, delimiter: str) -> list[Row]:
    """Tabs and bars come without quoting, and there a lone quote in a sentence must not swallow the next lines."""
    quoting: Any = csv.QUOTE_NONE if delimiter in "\t|" else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting, skipinitialspace=True)
    try:
        return [(reader.line_num, row) for row in reader if any(cell.strip(' "') for cell in row)]
    except csv.Error:
        return []


def _cell(row: list[str], column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def _text_column(
    path: object, rows: list[Row], first: int, id_column: int, find: Callable[[str], str | None]
) -> tuple[int, int]:
    """The header's place among the rows, or -1, and the column of the texts."""
    for at, (_, row) in enumerate(rows[:first]):
        titles = [cell.strip(' "').lower() for cell in row]
        if name := next((name for name in _TEXT_NAMES if name in titles and len(titles) > 1), None):
            return at, titles.index(name)
    matched = [row for _, row in rows if find(_cell(row, id_column)) is not None]
    filled = {column for row in matched for column, cell in enumerate(row) if cell.strip()} - {id_column}
    if len(filled) > 1:
        number = next(number for number, row in rows if _cell(row, max(filled)) and row in matched)
        raise ValueError(
            f"Line {number} of {path} has more than an id and a text. Add a header that calls one column 'text', "
            "or put a text that has the separator in quotes"
        )
    return -1, min(filled, default=id_column + 1)
