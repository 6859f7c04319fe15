"""Tables, JSON and lists in text files, as people, spreadsheets and toolkits save them.

Training text, hotwords and references all come through `read_table`, and take their columns by name.
"""

import csv
import itertools
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctcfusion.files.text import parse_json, read_text
from ctcfusion.support.messages import some_of

Row = tuple[int, list[str]]
"""A line's number and its cells."""

DELIMITERS = "\t,;|"
SUBTITLES = "SRT or WebVTT"

KEY = "(key)"
VALUE = "(value)"
"""The columns of JSON that names none: the keys of an object, and its values or the items of a list."""

TEXT_COLUMNS = (
    *("text", "transcript", "transcription", "sentence", "reference", "ref", "ground_truth", "normalized_text"),
    *("wrd", "words", "txt", "label"),
)
ID_COLUMNS = (
    *("id", "utt_id", "key", KEY, "audio_filepath", "file_name", "filename", "audio", "path", "file", "wav"),
    *("wav_filename", "image"),
)
"""What toolkits call them, the likeliest first."""

_HEAD_ROWS = 10  # among which the header is; those above it are a title
_HEAD_RECORDS = 10_000
_HEAD_SIZE = 100_000  # characters; csv refuses a cell that is much longer
_SEPARATOR_LINE = re.compile(r"sep=(.)\n")  # Excel's way of naming the delimiter
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')
_BROKEN_CELL = re.compile(r'(?m)(?<![^\t|\n])"[^"\t|\n]*\n[^"\t|]*"(?=[\t|]|$)')  # quoted, with a line break
_COLUMN_NAME = re.compile(r"(?![\d.,]+$)[^\s.!?]*(?:[ .][^\s.!?]+){0,3}")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*"')
_OTHER_FORMATS = {
    "a Praat TextGrid": re.compile(r'\s*File type = "ooTextFile'),
    "JSON": _JSON,
    SUBTITLES: re.compile(r"\s*(WEBVTT\b|\d+\s*\n[\d:.,]+ *--> )"),
    "SubStation Alpha subtitles": re.compile(r"\s*\[Script Info\]"),
    "XML or HTML": re.compile(r"\s*<(\?xml|tt\b|!doctype|html\b|lexicon\b)", re.IGNORECASE),
    "an ARPA language model": re.compile(r"\s*\\data\\"),
    "a Git LFS pointer": re.compile("version https://git-lfs"),
}

_LIST_COLUMNS = ("word", "words", "term", "name", "entry", "item", "lexicon", "vocab", "vocabulary", "unigrams")
_TITLE = re.compile(r"(hot[ _-]?words?|phrases?|key[ _-]?words?|lexicon|vocab(ulary)?|unigrams|word[ _-]?list):?", re.I)
_TITLE_OR_ENTRY = re.compile(r"(word|term|name|text|entry|entrie|item)s?", re.IGNORECASE)


class Table(NamedTuple):
    """Named columns and their rows. A row may have fewer or more cells than there are columns."""

    origin: object
    columns: list[str]  # as `column_name` gives them
    rows: Iterator[Row]

    def find(self, names: Iterable[str]) -> list[int]:
        """Return the places of the columns that have these names, in the order of the names."""
        return [place for name in names for place, own in enumerate(self.columns) if own == name]

    def require(self, names: Sequence[str], advice: str) -> int:
        if not (found := self.find(names)):
            raise ValueError(
                f"{self.origin} has the columns {some_of(self.columns, 12)}, and no {names[0]!r}. {advice}"
            )
        return found[0]


def column_name(title: str) -> str:
    return "_".join(title.lower().replace("-", " ").split())


def cell(cells: list[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""


def format_named(head: str) -> str | None:
    """Name the format of a file that starts so, if it is neither plain text nor a delimited table."""
    return next((name for name, start in _OTHER_FORMATS.items() if start.match(head)), None)


def read_table(origin: object, head: str, rest: Iterable[str], names: Collection[str]) -> Table | None:
    """Read JSON, or delimited text whose header has one of these names.

    For plain lines, return None and leave `rest` unread.

    The text is `head` and then `rest`, in blocks.
    """
    blocks = itertools.chain([head], rest)
    if _JSON.match(head):
        return _json_table(origin, blocks, names)
    if name := format_named(head):
        raise ValueError(f"{origin} is {name}. It must be plain text, TSV, CSV, JSON or JSON Lines")
    for delimiter in filter(head.__contains__, DELIMITERS):
        first_rows = head_rows(head, delimiter)
        for place, (_, cells) in enumerate(first_rows[:_HEAD_ROWS]):
            if _is_header(cells, first_rows[place + 1 :], names):
                rows = itertools.islice(split_rows(origin, blocks, delimiter), place + 1, None)
                return Table(origin, list(map(column_name, cells)), rows)
    return None


def head_rows(head: str, delimiter: str) -> list[Row]:
    """Return enough rows to tell whether a text is such a table."""
    return list(itertools.islice(split_rows("", [head[:_HEAD_SIZE]], delimiter), 2 * _HEAD_ROWS))


def _is_header(cells: list[str], below: list[Row], names: Collection[str]) -> bool:
    """Say whether a row is a header.

    A line of prose may have the word "text" between two commas, but it has longer parts too.
    """
    is_named = len(cells) > 1 and any(column_name(own) in names for own in cells)
    fits = 2 * sum(len(row) > len(cells) for _, row in below) <= len(below)
    return is_named and fits and all(map(_COLUMN_NAME.fullmatch, cells))


def _json_table(origin: object, blocks: Iterable[str], names: Collection[str]) -> Table:
    """Make a table of JSON records. Its columns are the keys of the first ones."""
    records = _json_records(origin, blocks, names)
    first = list(itertools.islice(records, _HEAD_RECORDS))
    keys = list(dict.fromkeys(key for _, record in first for key in record))
    rows = ((number, [_as_cell(record.get(key)) for key in keys]) for number, record in itertools.chain(first, records))
    return Table(origin, list(map(column_name, keys)), rows)


def _as_cell(value: Any) -> str:
    """Turn a JSON value into a cell. A list of strings has one on each line."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _json_records(origin: object, blocks: Iterable[str], names: Collection[str]) -> Iterator[tuple[int, dict]]:
    """Read the records of JSON Lines, a list, an object by id, or an object that only wraps a list."""
    rest = ((number, line) for number, line in enumerate(_lines(blocks), 1) if line.strip())
    first = list(itertools.islice(rest, 2))
    lines = itertools.chain(first, rest)
    if len(first) > 1 and first[0][1].strip().startswith("{") and first[0][1].strip().endswith("}"):
        items = ((number, parse_json(line, f"Line {number} of {origin}")) for number, line in lines)
        return ((number, _as_record(item)) for number, item in items)
    whole = parse_json("".join(line for _, line in lines), origin)
    if isinstance(whole, dict):
        values = list(whole.values())
        if len(values) == 1 and isinstance(values[0], list):
            whole = values[0]
        elif any(column_name(key) in names and isinstance(value, str) for key, value in whole.items()):
            whole = [whole]
        else:
            whole = [{KEY: key, **_as_record(value)} for key, value in whole.items()]
    return enumerate(map(_as_record, whole), 1)


def _as_record(item: Any) -> dict:
    return item if isinstance(item, dict) else {VALUE: item}


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    """Yield whole lines, although a block may end inside a very long one."""
    rest = ""
    for block in blocks:
        *lines, rest = (rest + block).split("\n")
        yield from (f"{line}\n" for line in lines)
    yield rest


def split_rows(origin: object, blocks: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Give the rows that are not empty, without the empty cells at their ends.

    Tabs and bars mostly come without quoting, and there a lone quote in a sentence must not swallow the next lines.
    """
    if delimiter in "\t|":
        joined = (_BROKEN_CELL.sub(lambda broken: broken[0].replace("\n", " "), block) for block in blocks)
        rows: Iterator[Row] = enumerate(([*map(_unquoted, line.split(delimiter))] for line in _lines(joined)), 1)
    else:
        rows = _csv_rows(origin, _lines(blocks), delimiter)
    for number, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
        if cells and not (number == 1 and re.fullmatch("sep=.?", cells[0])):
            yield number, cells


def _csv_rows(origin: object, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [own.strip() for own in cells]
    except csv.Error as error:
        raise ValueError(f"{origin} is not valid CSV before line {reader.line_num}: {error}") from None


def _unquoted(text: str) -> str:
    text = text.strip(" \t\xa0\n")
    is_quoted = _QUOTED_CELL.fullmatch(text) and text != '" "'  # that is a lexicon's entry for the quotation mark
    return text[1:-1].replace('""', '"').strip() if is_quoted else text


def delimiter_of(text: str, path: str | os.PathLike[str]) -> str:
    """Return the delimiter of a file without a header.

    It is a tab, unless the file's name or its quoting says that it is CSV.

    Where commas are decimal points, semicolons part the cells.
    """
    if named := _SEPARATOR_LINE.match(text):
        return named[1]
    if ".csv" not in map(str.lower, Path(path).suffixes) and not re.search(r'(?m)^"[^"\n]*"[,;]', text):
        return "\t"
    unquoted = re.sub(r'"[^"]*"', "", text)
    return next((delimiter for delimiter in "\t;" if delimiter in unquoted), ",")


def read_list(path: str | os.PathLike[str]) -> list[Row]:
    """Read an entry on each line, perhaps with further cells, and drop a title row. JSON of the same will do too."""
    text = read_text(path)
    table = read_table(path, text, (), _LIST_COLUMNS)
    if table is None:
        return plain_rows(text, path)
    first = table.require([*_LIST_COLUMNS, KEY, VALUE], "Call the first column of the list so")
    return [(number, cells[first:]) for number, cells in table.rows if cell(cells, first)]


def plain_rows(text: str, path: str | os.PathLike[str]) -> list[Row]:
    """Return the rows of a file that has no header of several columns. It may have a title."""
    rows = list(split_rows(path, [text], delimiter_of(text, path)))
    if len(rows) < 2:
        return rows
    (number, cells), *rest = rows
    if _TITLE.fullmatch(cells[0]):
        return rest
    stands_apart = rest[0][0] > number + 1 and len(rest) > 1 and rest[-1][0] - rest[0][0] == len(rest) - 1
    may_be_title = _TITLE_OR_ENTRY.fullmatch(cells[0]) or (stands_apart and " " in cells[0]) or cells[0].endswith(":")
    if len(cells) == 1 and may_be_title:
        raise ValueError(
            f"Line {number} of {path} is {cells[0]!r}, which may be a title. Remove it, or else move it down"
        )
    return rows
