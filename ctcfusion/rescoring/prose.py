"""Texts as a neural model expects them."""

import re

from ctcfusion.text.orthography import Orthography

_SENTENCE_START = re.compile(r"(?:^|[.!?] )\W*\w|\bi\b(?!-)")  # and the English pronoun


def as_prose(text: str, orthography: Orthography) -> str:
    """Put a text into sentence case, on which neural models are trained.

    Labels that have both cases write that themselves.
    """
    if orthography.case == "mixed":
        return text
    small = orthography.lower(text) if "İ" in orthography.characters else text.lower()
    return _SENTENCE_START.sub(lambda start: start[0].upper(), small)
