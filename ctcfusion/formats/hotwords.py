"""Files of hotwords."""

import os

from ctcfusion.files.text import numbered_lines, read_text


def read_hotwords(path: str | os.PathLike[str], default_weight: float) -> dict[str, float]:
    """One phrase a line. A tab and a number may follow it."""
    phrases = {}
    for number, line in numbered_lines(read_text(path)):
        phrase, _, weight = line.strip().partition("\t")
        try:
            phrases[phrase] = float(weight.replace(",", ".")) if weight else default_weight
        except ValueError:
            raise ValueError(f"Line {number} of {path} has {weight!r} after its tab, which is no weight") from None
    return phrases
