"""Text of any size, from files or sentences, in blocks of bounded size. A line end is the end of a sentence."""

import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ctcfusion.files.compressed import naming_damage
from ctcfusion.files.tables import (
    ID_COLUMNS,
    TEXT_COLUMNS,
    VALUE,
    Table,
    cell,
    column_name,
    delimiter_of,
    head_rows,
    read_table,
    split_rows,
)
from ctcfusion.support.messages import quoted

Text: TypeAlias = str | os.PathLike[str] | Iterable[os.PathLike[str]] | Iterable[str]
"""The path of a file, `Path`s of several, or sentences."""
Column: TypeAlias = str | int | None
"""That of a table's text: its name, or its place from 0."""

_BLOCK = 1 << 20  # characters
_CUTS = ("\n", ". ", "。", " ")  # after which a block may end, the best first
_SENTENCES_PER_BLOCK = 1 << 12

_ASK_FOR_COLUMN = "Say which has the text, with column= or --column"
_UTTERANCE_ID = re.compile(r"(?=\S*\d)(?=\S*[-_a-zA-Z])[!-~]{4,} +(?=\S)")
_FEWEST_ROWS = 2  # that show a table

# What shows that prose has been wrapped
_SENTENCE_END = re.compile(r"""[.!?…。！？؟।]["'”’»)」』]*$""")
_NARROWEST = 20  # characters
_FULL = 0.8  # as a share of the longest lines, with the next word
_MOSTLY = 0.6


def read_blocks(text: Text, column: Column = None, unwraps: bool = False) -> Iterator[str]:
    """Yield a text in blocks. If it `unwraps`, the lines of a file of wrapped prose are joined into paragraphs."""
    if isinstance(text, str | os.PathLike):
        text = [Path(text)]
    if not isinstance(text, Iterable):
        raise TypeError(f"text must be a path, a list of Path objects or sentences, not {type(text).__name__}")
    items: Iterator[Any] = iter(text)
    while batch := list(itertools.islice(items, _SENTENCES_PER_BLOCK)):
        if all(isinstance(item, str) and os.path.isfile(item) for item in batch):
            raise TypeError(f"Strings in a list are sentences, and {batch[0]!r} is a file; pass Path objects")
        for kind, group in itertools.groupby(batch, type):
            if issubclass(kind, os.PathLike | io.BufferedIOBase):
                yield from (block for file in group for block in _text_blocks(file, column, unwraps))
            elif not issubclass(kind, str):
                raise TypeError(f"A sentence must be a string, not {kind.__name__}")
            elif column is not None:
                raise TypeError("column is for a file of a table or JSON, and these are sentences")
            else:
                yield "\n".join([*group, ""]).replace("\r", "\n")


def _text_blocks(file: Any, column: Column, unwraps: bool) -> Iterator[str]:
    name = os.fspath(file) if isinstance(file, os.PathLike) else "The input"
    rest = _file_blocks(file, name)
    head = next(rest)
    wanted = [column_name(column)] if isinstance(column, str) else [*TEXT_COLUMNS, VALUE]
    blocks = itertools.chain([head], rest)
    if table := read_table(name, head, rest, {*wanted, *TEXT_COLUMNS, *ID_COLUMNS}):
        yield from _column_blocks(table, column if isinstance(column, int) else table.require(wanted, _ASK_FOR_COLUMN))
    elif table := _table_without_header(name, head, blocks):
        if not isinstance(column, int) and (column or len(table.columns) > 1):
            listed = ", ".join(f"{place} is {quoted(own)}" for place, own in enumerate(table.columns))
            raise ValueError(f"{name} is a table without a header that we know: {listed}. {_ASK_FOR_COLUMN}")
        yield from _column_blocks(table, column if isinstance(column, int) else 0)
    elif column is not None:
        raise ValueError(f"{name} is plain text, and has no column {column!r}")
    else:
        width = _wrapped_width(head) if unwraps else None
        yield from (_unwrapped(block, width) for block in blocks) if width else blocks


def _table_without_header(name: str, head: str, blocks: Iterable[str]) -> Table | None:
    """Recognise a .csv or .tsv file, lines that all have as many tabs or bars, or Kaldi's 'id text'.

    The cells of one row stand for its columns.
    """
    # A text of characters has a bar between its words.
    delimiters = [own for own in "\t|" if " | " not in head and _parts_evenly(head, own)]
    if {".csv", ".tsv"} & {*map(str.lower, Path(name).suffixes)}:
        delimiters.append(delimiter_of(head, name))
    if delimiters and (rows := [cells for _, cells in head_rows(head, delimiters[0])]):
        widest = max(rows, key=len)
        has_title = len(widest) == 1 and column_name(widest[0]) in TEXT_COLUMNS
        return Table(name, widest, itertools.islice(split_rows(name, blocks, delimiters[0]), has_title, None))
    lines = [" ".join(cells) for _, cells in head_rows(head, "\t")]
    ids = {match[0] for line in lines if (match := _UTTERANCE_ID.match(line))}
    if len(ids) == len(lines) >= _FEWEST_ROWS:
        pairs = (line.split(maxsplit=1) for block in blocks for line in block.split("\n"))
        return Table(name, lines[0].split(maxsplit=1), enumerate(pairs, 1))
    return None


def _parts_evenly(head: str, delimiter: str) -> bool:
    widths = [sum(map(bool, cells)) for _, cells in head_rows(head, delimiter)]
    return len(widths) >= _FEWEST_ROWS and min(widths) == max(widths) > 1


def _column_blocks(table: Table, place: int) -> Iterator[str]:
    if not 0 <= place < len(table.columns):
        raise ValueError(f"{table.origin} has {len(table.columns)} columns, which count from 0, and no column {place}")
    while rows := list(itertools.islice(table.rows, _SENTENCES_PER_BLOCK)):
        if number := next((number for number, cells in rows if len(cells) > len(table.columns)), None):
            raise ValueError(f"Line {number} of {table.origin} has too many columns. Put its text in quotes")
        yield "".join(f"{cell(cells, place)}\n" for _, cells in rows)


def _wrapped_width(head: str) -> int | None:
    """Find the width at which prose is wrapped.

    Such prose has sentences, and most lines that stop inside one have no room for the next word.
    """
    lines = [line.rstrip() for line in head.split("\n", 1000)[:-1]]
    open_ends = [
        (line, after) for line, after in itertools.pairwise(lines) if line and after and not _SENTENCE_END.search(line)
    ]
    if not open_ends or not any(map(_SENTENCE_END.search, lines)):
        return None
    width = sorted(len(line) for line, _ in open_ends)[len(open_ends) * 9 // 10]
    wrapped = sum(_is_full(line, after, width) and not after.lstrip()[:2].istitle() for line, after in open_ends)
    return width if width >= _NARROWEST and wrapped >= _MOSTLY * len(open_ends) else None


def _is_full(line: str, after: str, width: int) -> bool:
    return bool(after.strip()) and len(line) + 1 + len(after.split(maxsplit=1)[0]) >= _FULL * width


def _unwrapped(block: str, width: int) -> str:
    """Join wrapped lines. A short line, such as a heading, still ends its sentence."""
    lines = block.split("\n")
    ends = (" " if _is_full(line, after, width) else "\n" for line, after in itertools.pairwise(lines))
    return "".join(itertools.chain.from_iterable(zip(lines, [*ends, ""], strict=True)))


def _file_blocks(source: Any, name: str) -> Iterator[str]:
    """Cut a file into blocks at line ends, or in a very long line between words."""
    from xopen import xopen

    rest = ""
    file = xopen(
        Path(source).expanduser() if isinstance(source, os.PathLike) else source, "rt", encoding="utf-8-sig", threads=0
    )
    with file, naming_damage(f"{name} is damaged, or is not UTF-8 text"):
        while block := file.read(_BLOCK):
            if "\0" in block:
                raise ValueError("it has zero bytes")
            if len(block) < _BLOCK:
                rest += block
                break
            end = next((block.rindex(cut) + len(cut) for cut in _CUTS if cut in block), 0)
            if end:
                yield rest + block[:end]
                rest = ""
            rest += block[end:]
    yield rest + "\n"
