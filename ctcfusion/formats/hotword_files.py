"""Files of hotwords."""

import math
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ctcfusion.files.tables import KEY, VALUE, Row, Table, cell, plain_rows, read_table
from ctcfusion.files.text import read_text
from ctcfusion.text.hotwords import OVERWRITING_WEIGHT, Hotword
from ctcfusion.text.scripts import UNSPACED

_PHRASE_COLUMNS = (
    *("phrase", "phrases", "hotword", "hotwords", "hot_word", "keyword", "keywords", "word", "words", "term", "terms"),
    *("text", "name", "names", "entry", "item", "vocabulary"),
)
_WEIGHT_COLUMNS = ("weight", "weights", "boost", "bonus", "score")
_SOUND_COLUMNS = ("sounds_like", "soundslike", "spoken", "spoken_as", "spelling", "spellings", "alias", "aliases")

# The lists of other decoders, whose weights are on scales of their own. One such line gives the first two away.
_NUMBER = r"-?\d+(?:\.\d+)?"
_OTHER_LINES = {
    "sherpa-onnx's or WeNet's 'phrase: score'": re.compile(rf".*\D(?: :|: |：) *{_NUMBER}|.*[{UNSPACED}]:{_NUMBER}"),
    "FunASR's 'phrase weight'": re.compile(rf".*[{UNSPACED}] +{_NUMBER}"),
}
_OTHER_LISTS = {
    "FunASR's 'phrase weight'": re.compile(r".*\S +(?:\d\d?(?:\.\d+)?|100)"),
    "Deepgram's 'phrase:boost'": re.compile(rf".*\D:{_NUMBER}"),
    "NeMo's 'word_spelling'": re.compile(r".*[^_]_[^_].*"),
}

_WEIGHT_AFTER_COMMA = re.compile(r"(.*\D)[,;] ?(-?\d{1,2}(?:[.,]\d{1,2})?)")
_NOT_PHRASES = ("# ", "```")  # comments, and the fences of a pasted list
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum:?", re.IGNORECASE)
_ROUNDING = 0.01
_LEAST_LIST = 3  # phrases on a line that is parted by commas or semicolons


class _Entry(NamedTuple):
    line: int
    phrase: str
    weight: str
    sounds_like: list[str]


def read_hotwords(path: str | os.PathLike[str]) -> list[str | Hotword]:
    """Read a file of hotwords.

    Columns go by their names, and without a header they are the phrase, its weight, and then what it sounds like.
    """
    text = read_text(path)
    table = read_table(path, text, (), _PHRASE_COLUMNS)
    hotwords: list[str | Hotword] = []
    for entry in _named_entries(table) if table else _plain_entries(plain_rows(text, path), path):
        if entry.phrase.startswith(_NOT_PHRASES):
            continue
        line = f"Line {entry.line} of {path}"
        hotword = _as_hotword(entry, line)
        if _is_total(hotword, hotwords):
            raise ValueError(f"{line} looks like the total of the weights. Remove it, or else move it up")
        if isinstance(hotword, Hotword) and (hotword.weight or 0) >= OVERWRITING_WEIGHT:
            raise ValueError(
                f"{line} gives {entry.phrase!r} the weight {entry.weight}, which would write it over certain speech. "
                "Weights are in nats, and not on the scale of Riva's or FunASR's. Leave it out, or give less than 10"
            )
        hotwords.append(hotword)
    return hotwords


def _named_entries(table: Table) -> Iterator[_Entry]:
    """Read the columns by name, and leave others, such as notes, alone.

    Cells past a last column of weights or spellings are spellings.
    """
    phrase = table.require([*_PHRASE_COLUMNS, KEY, VALUE], "Call the column of the phrases so")
    weights = [place for place in table.find([*_WEIGHT_COLUMNS, VALUE]) if place != phrase]
    sounds = table.find(_SOUND_COLUMNS)
    width = len(table.columns)
    for number, cells in table.rows:
        if len(cells) > width and width - 1 not in (*weights, *sounds):
            raise ValueError(f"Line {number} of {table.origin} has more cells than its header")
        spellings = "\n".join([*(cell(cells, place) for place in sounds), *cells[width:]]).splitlines()
        yield _Entry(number, cell(cells, phrase), cell(cells, weights[0]) if weights else "", spellings)


def _plain_entries(rows: list[Row], path: object) -> Iterator[_Entry]:
    rows = [(number, cells) for number, cells in rows if len(cells) > 1 or not cells[0].startswith(_NOT_PHRASES)]
    _refuse_other_formats(rows, path)
    for number, cells in rows:
        if len(cells) == 1 and (match := _WEIGHT_AFTER_COMMA.fullmatch(cells[0])):
            cells = list(match.groups())
        yield _Entry(number, cells[0], cell(cells, 1), cells[2:])


def _refuse_other_formats(rows: list[Row], path: object) -> None:
    lone = [
        (number, cells[0]) for number, cells in rows if len(cells) == 1 and not _WEIGHT_AFTER_COMMA.fullmatch(cells[0])
    ]
    found = [(name, *line) for name, form in _OTHER_LINES.items() for line in lone if form.fullmatch(line[1])]
    if lone and len(lone) == len(rows):
        found += [
            (name, *lone[0]) for name, form in _OTHER_LISTS.items() if all(form.fullmatch(own) for _, own in lone)
        ]
    for name, number, line in found[:1]:
        raise ValueError(
            f"Line {number} of {path} is {line!r}, which looks like {name}. Leave only the phrase on each line. "
            "If all of it is the phrase, start the file with the line 'phrase<TAB>weight'"
        )


def _as_hotword(entry: _Entry, line: str) -> str | Hotword:
    sounds_like = [spelling for spelling in entry.sounds_like if spelling]
    if not entry.phrase:
        raise ValueError(f"{line} has no phrase")
    if len(re.split("[,;]", entry.phrase)) >= _LEAST_LIST:
        raise ValueError(f"{line} looks like several phrases; put each on a line of its own")
    try:
        weight = float(entry.weight.replace(",", ".").replace("−", "-")) if entry.weight else None
    except ValueError:
        raise ValueError(f"{line} has {entry.weight!r} after its phrase, which is no weight") from None
    if sounds_like:
        return Hotword(entry.phrase, sounds_like, weight)
    return entry.phrase if weight is None else Hotword(entry.phrase, weight=weight, as_written=False)


def _is_total(hotword: str | Hotword, earlier: list[str | Hotword]) -> bool:
    """Say whether a row is a total, as a spreadsheet puts under a column.

    Taken as a hotword, it would outweigh all the others.
    """
    if isinstance(hotword, str) or hotword.weight is None or not _TOTAL.fullmatch(hotword.text):
        return False
    weights = [each.weight for each in earlier if isinstance(each, Hotword) and each.weight is not None]
    return len(weights) > 1 and math.isclose(hotword.weight, sum(weights), abs_tol=_ROUNDING)
