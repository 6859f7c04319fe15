"""Files of hotwords."""

import os
import re

from ctcfusion.files.rows import read_list
from ctcfusion.text.hotwords import Hotword

_WEIGHT_AFTER_COMMA = re.compile(r"(.*\D)[,;] ?(-?\d{1,2}(?:[.,]\d{1,2})?)")
_NOT_PHRASES = ("# ", "```")  # comments, and the fences of a pasted list
_LEAST_LIST = 3  # phrases on a line that is parted by commas or semicolons


def read_hotwords(path: str | os.PathLike[str]) -> list[str | Hotword]:
    """A phrase on each line. Further cells are its weight, which may be empty, and then what it sounds like."""
    phrases: list[str | Hotword] = []
    for number, cells in read_list(path):
        if len(cells) == 1 and cells[0].startswith(_NOT_PHRASES):
            continue
        if len(cells) == 1 and (match := _WEIGHT_AFTER_COMMA.fullmatch(cells[0])):
            cells = list(match.groups())
        text, weight, *sounds_like = [*cells, ""] if len(cells) == 1 else cells
        if len(re.split("[,;]", text)) >= _LEAST_LIST:
            raise ValueError(f"Line {number} of {path} looks like several phrases; put each on a line of its own")
        try:
            value = float(weight.replace(",", ".").replace("−", "-")) if weight else None
        except ValueError:
            raise ValueError(f"Line {number} of {path} has {weight!r} after its phrase, which is no weight") from None
        if sounds_like:
            phrases.append(Hotword(text, sounds_like, value))
        else:
            phrases.append(text if value is None else Hotword(text, weight=value, as_written=False))
    return phrases
