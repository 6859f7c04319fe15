"""Files of hotwords."""

import math
import os
import re

from ctcfusion.files.rows import read_list
from ctcfusion.text.hotwords import Hotword

_WEIGHT_AFTER_COMMA = re.compile(r"(.*\D)[,;] ?(-?\d{1,2}(?:[.,]\d{1,2})?)")
_NOT_PHRASES = ("# ", "```")  # comments, and the fences of a pasted list
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum:?", re.IGNORECASE)
_ROUNDING = 0.01
_LEAST_LIST = 3  # phrases on a line that is parted by commas or semicolons


def read_hotwords(path: str | os.PathLike[str]) -> list[str | Hotword]:
    """A phrase on each line. Further cells are its weight, which may be empty, and then what it sounds like."""
    hotwords: list[str | Hotword] = []
    for number, cells in read_list(path):
        if len(cells) == 1 and cells[0].startswith(_NOT_PHRASES):
            continue
        line = f"Line {number} of {path}"
        hotword = _read_row(cells, line)
        if _is_total(hotword, hotwords):
            raise ValueError(f"{line} looks like the total of the weights. Remove it, or else move it up")
        hotwords.append(hotword)
    return hotwords


def _read_row(cells: list[str], line: str) -> str | Hotword:
    if len(cells) == 1:
        match = _WEIGHT_AFTER_COMMA.fullmatch(cells[0])
        cells = list(match.groups()) if match else [cells[0], ""]
    text, written_weight, *further = cells
    sounds_like = [cell for cell in further if cell]
    if not text:
        raise ValueError(f"{line} has no phrase in its first column")
    if len(re.split("[,;]", text)) >= _LEAST_LIST:
        raise ValueError(f"{line} looks like several phrases; put each on a line of its own")
    try:
        weight = float(written_weight.replace(",", ".").replace("−", "-")) if written_weight else None
    except ValueError:
        raise ValueError(f"{line} has {written_weight!r} after its phrase, which is no weight") from None
    if sounds_like:
        return Hotword(text, sounds_like, weight)
    return text if weight is None else Hotword(text, weight=weight, as_written=False)


def _is_total(hotword: str | Hotword, earlier: list[str | Hotword]) -> bool:
    """As a spreadsheet puts under a column. Taken as a hotword, it would outweigh all the others."""
    if isinstance(hotword, str) or hotword.weight is None or not _TOTAL.fullmatch(hotword.text):
        return False
    weights = [each.weight for each in earlier if isinstance(each, Hotword) and each.weight is not None]
    return len(weights) > 1 and math.isclose(hotword.weight, sum(weights), abs_tol=_ROUNDING)
