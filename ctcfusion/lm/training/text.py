"""Training text as people have it, in blocks of bounded size. In a block, a line end is the end of a sentence."""

import functools
import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.orthography import SPOKEN_SIGNS, CharacterMap, without_quotes
from ctcfusion.text.scripts import UNSPACED, is_mark

Text: TypeAlias = str | os.PathLike[str] | Iterable[os.PathLike[str]] | Iterable[str]
"""The path of a file, `Path`s of several, or sentences."""
Unit: TypeAlias = Literal["word", "token"]

SPACE_TOKEN = "<space>"

_BLOCK = 1 << 20  # characters
_CUTS = ("\n", ". ", "。", " ")  # after which a block may end, the best first
_SENTENCES_PER_BLOCK = 1 << 12
_LONGEST_USUAL_WORD = 4  # characters; where runs are longer on average, text without spaces has not been segmented

_MARKER = re.compile(r"(</?s>|<unk>)")
_TITLES = "".join(rf"(?<!\b{title}\.)" for title in ("Mr", "Mrs", "Ms", "Dr", "St", "Prof", "vs", "[A-Z]", r"\w\.\w"))
_SENTENCE_END = rf"""([.!?…؟।॥۔።]{_TITLES}["'”’»)]*) +|([。！？]+[」』”]?)"""
_MARKS_AS_DOTS = CharacterMap(lambda sign: "." if is_mark(sign) and sign not in SPOKEN_SIGNS else sign)
_DOTS_AT_EDGES = re.compile(r"(?<!\S)\.+|\.+(?!\S)")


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
    with xopen(Path(path).expanduser(), "rt", encoding="utf-8-sig", threads=0) as file:
        try:
            while block := file.read(_BLOCK):
                if "\0" in block:
                    raise ValueError("it has zero bytes")
                end = next((block.rindex(cut) + len(cut) for cut in _CUTS if cut in block), 0)
                yield rest + block[:end] if end else ""
                rest = block[end:] if end else rest + block
        except Exception as error:  # each decompressor has errors of its own
            if getattr(error, "errno", None) or isinstance(error, MemoryError):
                raise
            raise ValueError(f"{path} is damaged, or is not UTF-8 text: {error}") from error
    yield rest + "\n"


class Writer:
    """Turns raw text into the words or tokens that a decoder with these labels would ask the model for."""

    def __init__(self, alphabet: Alphabet | None, unit: Unit, tokenizer: Any = None) -> None:
        self._alphabet = alphabet
        self._unit = unit
        self._tokenizer = tokenizer if hasattr(tokenizer, "tokenize") else None
        self._splits_characters: bool | None = None
        self._pieces_of: Callable[[str], str] = functools.lru_cache(1 << 17)(self._find_pieces)
        self._columns = {piece: column for column, piece in enumerate(alphabet.pieces)} if alphabet else {}

    def write(self, block: str) -> str:
        if self._alphabet is None and self._unit == "word":
            return block
        parts = _MARKER.split(block)
        parts[::2] = map(self._write_plain, parts[::2])
        return " ".join(parts)

    def _write_plain(self, text: str) -> str:
        if self._alphabet:
            text = without_quotes(re.sub(_SENTENCE_END, r"\1\2\n", text))
            text = self._alphabet._orthography.write(text)
        if self._unit == "word":
            return self._segmented(self._without_outer_marks(text))
        lines = (line.split() for line in text.split("\n"))
        if self._alphabet and self._alphabet.is_bpe:
            return "\n".join(" ".join(map(self._pieces_of, words)) for words in lines)
        has_spaces = not self._alphabet or self._alphabet._orthography.has_spaces
        return "\n".join((f" {SPACE_TOKEN} " if has_spaces else " ").join(map(" ".join, words)) for words in lines)

    def _without_outer_marks(self, text: str) -> str:
        """The decoder prints punctuation at the edge of a word, and does not score it."""
        if not self._alphabet or not any(map(is_mark, self._alphabet._orthography.characters)):
            return text
        cuts = [0, *(at for match in _DOTS_AT_EDGES.finditer(text.translate(_MARKS_AS_DOTS)) for at in match.span())]
        return "".join(text[start:end] for start, end in zip(cuts[::2], [*cuts[1::2], None], strict=True))

    def _segmented(self, text: str) -> str:
        """In a script without spaces each character is a word, unless the text has been divided into words."""
        if self._splits_characters is None and not text.isascii() and (runs := re.findall(f"[{UNSPACED}]+", text)):
            self._splits_characters = sum(map(len, runs)) > _LONGEST_USUAL_WORD * len(runs)
        return self._without_outer_marks(re.sub(f"([{UNSPACED}])", r" \1 ", text)) if self._splits_characters else text

    def _find_pieces(self, word: str) -> str:
        """Without a tokenizer, the likeliest division, given that vocabularies list common pieces first."""
        assert self._alphabet
        if self._tokenizer:
            return " ".join(self._tokenizer.tokenize(word))
        spaced = f" {word} "
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, []), 1: (math.inf, [])}
        for end in range(1, len(spaced) + 1):
            for start in range(end):
                if start in best and (column := self._columns.get(spaced[start:end])) is not None:
                    cost, names = best[start]
                    way = cost + math.log(len(self._columns) + column), [*names, self._alphabet.names[column]]
                    best[end] = min(best.get(end, way), way)
        return " ".join(min(best.get(end, (math.inf, [word])) for end in (len(spaced) - 1, len(spaced)))[1])
