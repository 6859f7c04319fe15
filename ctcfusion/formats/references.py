"""Files of reference transcripts. Without a header, the reading that finds the most ids is taken."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import PureWindowsPath
from typing import NamedTuple

from ctcfusion.files.tables import DELIMITERS, ID_COLUMNS, TEXT_COLUMNS, VALUE, Table, cell, read_table, split_rows
from ctcfusion.files.text import numbered_lines, read_text
from ctcfusion.support.messages import some_of

FORMATS = "TSV or CSV of id and text, Kaldi's 'id text', sclite's 'text (id)', JSON Lines or JSON"

_SCLITE = re.compile(r"(?P<text>.*)\((?P<id>[^()]+)\)\s*")
_KALDI = re.compile(r"\s*(?P<id>\S+)(?P<text>.*)")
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
    table = read_table(path, content, (), {*TEXT_COLUMNS, *ID_COLUMNS} - {*map(str.lower, ids)})
    if table and not any(map(find, table.columns)):
        readings = [list(_named_entries(table, find))]
    else:
        readings = [own for delimiter in DELIMITERS if delimiter in content for own in _pairs(content, delimiter)]
        readings += [_lines(content, _SCLITE), _lines(content, _KALDI)]
    entries = max(readings, key=lambda reading: len({find(name) for _, name, _ in reading} - {None}), default=[])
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
    """Make a function that finds an id.

    It may be written as an audio file's path, and in another case if that is not ambiguous.
    """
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


def _named_entries(table: Table, find: Finder) -> Iterator[Entry]:
    """Read the columns by name. A column without a name is an index, as pandas writes it, and holds no ids."""
    text = table.require([*TEXT_COLUMNS, VALUE], "Call the column of the references so")
    columns = table.find(ID_COLUMNS) or [place for place, name in enumerate(table.columns) if name and place != text]
    for number, cells in table.rows:
        names = [cell(cells, place) for place in columns]
        name = next(filter(find, names), None) or next(filter(None, names), "")
        yield number, name, None if len(cells) > len(table.columns) else cell(cells, text)


def _pairs(content: str, delimiter: str) -> list[list[Entry]]:
    """Read two columns without a header, in either order."""
    try:
        rows = list(split_rows("", [content], delimiter))
    except ValueError:  # a lone quotation mark in a file of another format
        return []
    return [
        [(number, cell(cells, name), None if len(cells) > 2 else cell(cells, 1 - name)) for number, cells in rows]
        for name in (0, 1)
    ]
