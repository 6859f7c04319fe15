"""Wording that several error messages share."""

from collections.abc import Collection
from itertools import islice

_LONGEST_QUOTE = 60  # characters


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "...")


def some_of(texts: Collection[str], most: int = 6) -> str:
    """List the first few items, as in `'a', 'b' and 3 more`."""
    shown = ", ".join(map(quoted, islice(texts, most)))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
