"""Files of reference transcripts. Each format is read by its own rule, and the one that has the ids is taken."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ctcfusion.files.rows import split_rows
from ctcfusion.files.text import numbered_lines, parse_json, read_text
from ctcfusion.support.messages import some_of

FORMATS = "TSV or CSV of id and text, Kaldi's 'id text', sclite's 'text (id)', JSON Lines or JSON"

# The names of columns and keys, the likeliest first
_TEXT_NAMES = ("text", "transcript", "transcription", "sentence", "reference", "ref", "wrd", "words", "txt")
_ID_NAMES = ("id", "utt_id", "key", "audio_filepath", "file_name", "audio", "path", "file", "wav", "wav_filename")

_SCLITE = re.compile(r"(?P<text>.*)\((?P<id>[^()]+)\)\s*")
_KALDI = re.compile(r"\s*(?P<id>\S+)(?P<text>.*)")
_MOST_TITLE_ROWS = 10
_LONGEST_PATH = 260  # characters; a longer field is a text, and is slow to take apart

Entry = tuple[int, str, str | None]  # line number, id, and text or None if the row is wider than its table
Finder = Callable[[str], str | None]


class References(NamedTuple):
    texts: dict[str, str]
    """For each of the ids asked for."""
    unused: list[str]
    """The file's other ids, and the starts of lines that have none."""


def read_references(path: str | os.PathLike[str], ids: Collection[str]) -> References:
    content = read_text(path)
    find = _finder(ids)
    if re.match(r'\s*(\[\s*\{|\{\s*")', content):
        entries = [_from_record(path, number, record, find) for number, record in _json_records(path, content)]
    else:
        readings = [_table(content, delimiter, find) for delimiter in "\t,;|" if delimiter in content]
        readings += [_lines(content, _SCLITE), _lines(content, _KALDI)]
        entries = _with_most_ids(readings, find)
    texts: dict[str, str] = {}
    for number, name, text in entries:
        if (found := find(name)) is None:
            continue
        if text is None:
            raise ValueError(
                f"Line {number} of {path} has too many columns. Put a text that has the separator in quotes, "
                "or add a header that calls the columns 'id' and 'text'"
            )
        if texts.setdefault(found, text).split() != text.split():
            raise ValueError(f"Line {number} of {path} gives {name!r} a second, different reference")
    unused = [name for _, name, _ in entries if find(name) is None]
    if missing := [name for name in ids if name not in texts]:
        others = f"; its unmatched ids are {some_of(unused)}" if unused else ""
        raise ValueError(f"{path} has no reference for {some_of(missing)}{others}. It must be {FORMATS}")
    if not any(texts.values()):
        raise ValueError(f"{path} has ids, but no text was found beside them")
    return References(texts, unused)


def _finder(ids: Collection[str]) -> Finder:
    """An id may be written as an audio file's path, and in another case if that is not ambiguous."""
    folded = {name.lower(): name for name in ids}
    known = (folded if len(folded) == len(ids) else {}) | {name: name for name in ids}

    @functools.cache
    def find(field: str) -> str | None:
        if field in known:
            return known[field]
        path = PureWindowsPath(field[-_LONGEST_PATH:])  # it takes either kind of slash
        for name in (field, path.name, path.stem):
            if found := known.get(name) or known.get(name.lower()):
                return found
        return None

    return find


def _lines(content: str, form: re.Pattern[str]) -> list[Entry]:
    matches = [(number, form.fullmatch(line)) for number, line in numbered_lines(content)]
    return [(number, match["id"].strip(), match["text"].strip()) for number, match in matches if match]


def _json_records(path: object, content: str) -> Iterator[tuple[int, Any]]:
    """JSON Lines, a list of objects, or an object by id, as SpeechBrain's."""
    lines = numbered_lines(content)
    if all(line.strip().startswith("{") and line.strip().endswith("}") for _, line in lines):
        records = [(number, parse_json(line, f"Line {number} of {path}")) for number, line in lines]
        if len(records) > 1 or set(_TEXT_NAMES) & {key.lower() for key in records[0][1]}:
            return iter(records)
    whole = parse_json(content, path)
    if isinstance(whole, dict):
        whole = [{**(value if isinstance(value, dict) else {"text": value}), "id": key} for key, value in whole.items()]
    return enumerate(whole, 1)


def _from_record(path: object, number: int, record: Any, find: Finder) -> Entry:
    fields = {key.strip().lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
    names = [str(fields[key]).strip() for key in _ID_NAMES if key in fields]
    text = next((fields[key] for key in _TEXT_NAMES if key in fields), None)
    if not names or not isinstance(text, str):
        raise ValueError(f"Entry {number} of {path} must have a 'text', and an 'id', 'audio_filepath' or 'file_name'")
    return number, next((name for name in names if find(name) is not None), names[0]), text.strip()


def _table(content: str, delimiter: str, find: Finder) -> list[Entry]:
    """With a header, the columns go by their names, and rows above it are a title. Without one there are two."""
    rows = split_rows(content, delimiter)
    width = 2
    layouts = [(0, 1), (1, 0)]  # the columns of the id and of the text
    for at, (_, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        titles = [cell.lower() for cell in cells]
        if len(titles) > 1 and set(_TEXT_NAMES) & set(titles) and not any(map(find, cells)):
            text = next(titles.index(name) for name in _TEXT_NAMES if name in titles)
            named = [titles.index(name) for name in _ID_NAMES if name in titles]
            layouts = [(column, text) for column in named or range(len(titles)) if titles[column] and column != text]
            width = len(titles)
            rows = rows[at + 1 :]
            break
    padded = [(number, [*cells, *[""] * width], len(cells) > width) for number, cells in rows]
    readings = [
        [(number, cells[name], None if is_too_wide else cells[text]) for number, cells, is_too_wide in padded]
        for name, text in layouts
    ]
    return _with_most_ids(readings, find)


def _with_most_ids(readings: list[list[Entry]], find: Finder) -> list[Entry]:
    return max(readings, key=lambda reading: len({find(name) for _, name, _ in reading} - {None}), default=[])
