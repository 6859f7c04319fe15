"""Text of any size, from files or sentences, in blocks of bounded size. A line end is the end of a sentence."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ctcfusion.files.compressed import naming_damage

Text: TypeAlias = str | os.PathLike[str] | Iterable[os.PathLike[str]] | Iterable[str]
"""The path of a file, `Path`s of several, or sentences."""

_BLOCK = 1 << 20  # characters
_CUTS = ("\n", ". ", "。", " ")  # after which a block may end, the best first
_SENTENCES_PER_BLOCK = 1 << 12


def read_blocks(text: Text) -> Iterator[str]:
    if isinstance(text, str | os.PathLike):
        text = [Path(text)]
    if not isinstance(text, Iterable):
        raise TypeError(f"text must be a path, a list of Path objects or sentences, not {type(text).__name__}")
    items: Iterator[Any] = iter(text)
    while batch := list(itertools.islice(items, _SENTENCES_PER_BLOCK)):
        if all(isinstance(item, str) and os.path.isfile(item) for item in batch):
            raise TypeError(f"Strings in a list are sentences, and {batch[0]!r} is a file; pass Path objects")
        for kind, group in itertools.groupby(batch, type):
            if issubclass(kind, os.PathLike):
                yield from itertools.chain.from_iterable(map(_file_blocks, group))
            elif issubclass(kind, str):
                yield "\n".join([*group, ""]).replace("\r", "\n")
            else:
                raise TypeError(f"A sentence must be a string, not {kind.__name__}")


def _file_blocks(path: os.PathLike[str]) -> Iterator[str]:
    """Cut at line ends, or in a very long line between words."""
    from xopen import xopen

    rest = ""
    file = xopen(Path(path).expanduser(), "rt", encoding="utf-8-sig", threads=0)
    with file, naming_damage(f"{path} is damaged, or is not UTF-8 text"):
        while block := file.read(_BLOCK):
            if "\0" in block:
                raise ValueError("it has zero bytes")
            end = next((block.rindex(cut) + len(cut) for cut in _CUTS if cut in block), 0)
            if end:
                yield rest + block[:end]
                rest = ""
            rest += block[end:]
    yield rest + "\n"
