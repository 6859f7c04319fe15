"""Tables and lists in text files, as people and spreadsheets save them."""

import csv
import io
import os
import re
from pathlib import Path

from ctcfusion.files.text import parse_json, read_text

Row = tuple[int, list[str]]
"""A line's number and its cells."""

_SEPARATOR_LINE = re.compile(r"sep=(.)\n")  # Excel's way of naming the delimiter
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')
_BROKEN_CELL = re.compile(r'(?m)(?<![^\t|\n])"[^"\t|\n]*\n[^"\t|]*"(?=[\t|]|$)')  # quoted, with a line break
_TITLE = re.compile(r"(hot[ _-]?words?|phrases?|key[ _-]?words?|lexicon|vocab(ulary)?|unigrams|word[ _-]?list):?", re.I)
_TITLE_OR_ENTRY = re.compile(r"(word|term|name|text|entry|entrie|item)s?", re.IGNORECASE)


def split_rows(text: str, delimiter: str) -> list[Row]:
    """The rows that are not empty, without empty cells at their ends.

    Tabs and bars mostly come without quoting, and there a lone quote in a sentence must not swallow the next lines.
    """
    if delimiter in "\t|":
        text = _BROKEN_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)
        rows = [(number, [*map(_unquoted, line.split(delimiter))]) for number, line in enumerate(text.split("\n"), 1)]
    else:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error:
            return []
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [row for row in rows if row[1] and not (row[0] == 1 and _SEPARATOR_LINE.match(text))]


def _unquoted(cell: str) -> str:
    cell = cell.strip(" \t\xa0")
    is_quoted = _QUOTED_CELL.fullmatch(cell) and cell != '" "'  # that is a lexicon's entry for the quotation mark
    return cell[1:-1].replace('""', '"').strip() if is_quoted else cell


def read_list(path: str | os.PathLike[str]) -> list[Row]:
    """A list with an entry on each line, perhaps with further cells, and without its title row.

    Cells are parted by tabs, or in a .csv file by commas or semicolons. A .json file holds a list or an object.
    """
    text = read_text(path)
    suffix = Path(path).suffix.lower()
    if suffix == ".json" or text.lstrip().startswith(('["', '{"', "[\n", "{\n")):
        return _from_json(parse_json(text, path), path)
    rows = split_rows(text, _delimiter(text) if suffix == ".csv" or _is_csv(text) else "\t")
    return _without_title(rows, path)


def _is_csv(text: str) -> bool:
    """Whatever its name, as shown by a quoted cell, a line that names the delimiter, or a title row."""
    first_cell, *others = re.split("[,;]", text.lstrip().partition("\n")[0])
    has_title = others and (_TITLE.fullmatch(first_cell) or _TITLE_OR_ENTRY.fullmatch(first_cell))
    return bool(has_title or re.search(r'(?m)^"[^"\n]*"[,;]', text) or _SEPARATOR_LINE.match(text))


def _delimiter(text: str) -> str:
    """Where commas are decimal points, semicolons part the cells."""
    named = _SEPARATOR_LINE.match(text)
    unquoted = re.sub(r'"[^"]*"', "", text)
    return named[1] if named else next((delimiter for delimiter in "\t;" if delimiter in unquoted), ",")


def _from_json(content: object, path: object) -> list[Row]:
    if isinstance(content, dict) and all(isinstance(value, str | int | float) for value in content.values()):
        return [(number, [key, str(value)]) for number, (key, value) in enumerate(content.items(), 1)]
    if isinstance(content, list) and all(isinstance(entry, str) for entry in content):
        return [(number, [entry]) for number, entry in enumerate(content, 1) if entry.strip()]
    raise ValueError(f"{path} must hold a list of strings, or an object of strings or numbers")


def _without_title(rows: list[Row], path: object) -> list[Row]:
    if len(rows) < 2:
        return rows
    (number, cells), *rest = rows
    may_be_title = _TITLE_OR_ENTRY.fullmatch(cells[0])
    if _TITLE.fullmatch(cells[0]) or (may_be_title and len(cells) > 1 and re.fullmatch(r"[^\W\d]{4,}", cells[1])):
        return rest
    stands_apart = rest[0][0] > number + 1 and len(rest) > 1 and rest[-1][0] - rest[0][0] == len(rest) - 1
    if len(cells) == 1 and (may_be_title or (stands_apart and " " in cells[0]) or cells[0].endswith(":")):
        raise ValueError(
            f"Line {number} of {path} is {cells[0]!r}, which may be a title. Remove it, or else move it down"
        )
    return rows
