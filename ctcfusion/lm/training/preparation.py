"""From raw text to the words or tokens that a decoder would ask the model for."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.label_styles import SPACE_TOKEN
from ctcfusion.text.letters import SPOKEN_SIGNS, CharacterMap
from ctcfusion.text.orthography import without_quotes
from ctcfusion.text.scripts import UNSPACED, is_mark

Unit: TypeAlias = Literal["word", "token"]


_LONGEST_USUAL_WORD = 4  # characters; where runs are longer on average, text without spaces has not been segmented
_LEAST_SPACED = 0.25  # nor has it where fewer of them are followed by a space and another

_REMEMBERED_WORDS = 1 << 17  # with their pieces
_MARKER = re.compile(r"(</?s>|<unk>)")
_TITLES = "".join(rf"(?<!\b{title}\.)" for title in ("Mr", "Mrs", "Ms", "Dr", "St", "Prof", "vs", "[A-Z]", r"\w\.\w"))
_SENTENCE_END = rf"""([.!?…؟।॥۔።]{_TITLES}["'”’»)]*) +|([。！？]+[」』”]?)"""
_MARKS_AS_DOTS = CharacterMap(lambda sign: "." if is_mark(sign) and sign not in SPOKEN_SIGNS else sign)
_DOTS_AT_EDGES = re.compile(r"(?<!\S)\.+|\.+(?!\S)")


class TextPreparer:
    """Writes training text as the labels would. Without an alphabet, words stay as they are."""

    def __init__(self, alphabet: Alphabet | None, unit: Unit, tokenizer: Any = None) -> None:
        self._alphabet = alphabet
        self._unit = unit
        self._tokenizer = tokenizer if hasattr(tokenizer, "tokenize") else None
        self._splits_characters: bool | None = None
        self._pieces_of: Callable[[str], str] = functools.lru_cache(_REMEMBERED_WORDS)(self._find_pieces)
        self._columns = {piece: column for column, piece in enumerate(alphabet.pieces)} if alphabet else {}

    def prepare(self, block: str) -> str:
        if self._alphabet is None and self._unit == "word":
            return block
        parts = _MARKER.split(block)
        parts[::2] = map(self._prepare_plain, parts[::2])
        return " ".join(parts)

    def _prepare_plain(self, text: str) -> str:
        if self._alphabet:
            text = re.sub(_SENTENCE_END, r"\1\2\n", without_quotes(text))
            self._note_segmentation(text)
            text = self._alphabet._orthography.write(text)
        if self._unit == "word":
            return self._segmented(self._without_outer_marks(text))
        lines = (line.split() for line in text.split("\n"))
        if self._alphabet and self._alphabet.is_bpe:
            return "\n".join(" ".join(map(self._pieces_of, words)) for words in lines)
        has_spaces = not self._alphabet or self._alphabet._orthography.has_spaces
        between_words = f" {SPACE_TOKEN} " if has_spaces else " "
        return "\n".join(between_words.join(" ".join(word) for word in words) for words in lines)

    def _without_outer_marks(self, text: str) -> str:
        """Drop the punctuation at the edges of words, which the decoder prints and does not score."""
        if not self._alphabet or not any(map(is_mark, self._alphabet._orthography.characters)):
            return text
        kept = []
        start = 0
        for marks in _DOTS_AT_EDGES.finditer(text.translate(_MARKS_AS_DOTS)):
            kept.append(text[start : marks.start()])
            start = marks.end()
        return "".join([*kept, text[start:]])

    def _note_segmentation(self, text: str) -> None:
        """Note whether the text is divided into words.

        The first text in a script without spaces decides, before its punctuation becomes spaces.
        """
        if self._splits_characters is None and not text.isascii() and (runs := re.findall(f"[{UNSPACED}]+", text)):
            are_short = sum(map(len, runs)) <= _LONGEST_USUAL_WORD * len(runs)
            spaces = len(re.findall(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", text))
            self._splits_characters = not are_short or spaces < _LEAST_SPACED * len(runs)

    def _segmented(self, text: str) -> str:
        """Make a word of each character of a script without spaces, unless the text has been divided into words."""
        return self._without_outer_marks(re.sub(f"([{UNSPACED}])", r" \1 ", text)) if self._splits_characters else text

    def _find_pieces(self, word: str) -> str:
        """Find the likeliest division without a tokenizer, given that vocabularies list common pieces first."""
        assert self._alphabet
        if self._tokenizer:
            return " ".join(self._tokenizer.tokenize(word))
        spaced = f" {word} "
        # By place in it: the cost and the pieces so far. The first space is left out only if no piece has it.
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, []), 1: (math.inf, [])}
        for end in range(1, len(spaced) + 1):
            for start in range(end):
                if start in best and (column := self._columns.get(spaced[start:end])) is not None:
                    cost, names = best[start]
                    way = cost + math.log(len(self._columns) + column), [*names, self._alphabet.names[column]]
                    best[end] = min(best.get(end, way), way)
        _, pieces = min(best.get(end, (math.inf, [word])) for end in (len(spaced) - 1, len(spaced)))
        return " ".join(pieces)
