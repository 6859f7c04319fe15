"""pyctcdecode's alphabet, which finds the blank by rules of its own."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterator

from ctcfusion.text import alphabet
from ctcfusion.text.label_sources import LabelSource, read_labels
from ctcfusion.text.label_styles import WORD_START, Style
from ctcfusion.text.scripts import UNKNOWN

BPE_TOKEN = WORD_START
UNK_TOKEN = UNKNOWN
UNK_BPE_TOKEN = BPE_TOKEN + UNK_TOKEN + BPE_TOKEN

SPECIAL_TOKEN_PTN = re.compile(r"[<\[].+[>\]]$")
BLANK_TOKEN_PTN = re.compile(r"(?i)[<\[]pad[>\]]$")
UNK_TOKEN_PTN = re.compile(r"(?i)[<\[]unk[>\]]$")

logger = logging.getLogger(__name__)


class Alphabet(alphabet.Alphabet):
    """A `ctcfusion.Alphabet` whose blank is the one that pyctcdecode would take."""

    @classmethod
    def build_alphabet(
        cls,
        labels: LabelSource | alphabet.Alphabet,
        blank: int | str | None = None,
        space: int | str | None = None,
        *,
        style: Style | None = None,
        language: str | None = None,
    ) -> alphabet.Alphabet:
        """Read labels, with the arguments and the result of `ctcfusion.Alphabet.build_alphabet`.

        The blank is "" or a padding label; failing those, "_" among characters; and else one more column.

        Example:
            >>> Alphabet.build_alphabet(["-", "a"]).labels
            ['-', 'a', '']
        """
        if blank is None and not isinstance(labels, alphabet.Alphabet):
            if isinstance(labels, Iterator):  # they are read twice
                labels = list(labels)
            stated = read_labels(labels, language)
            blank = _blank_of(stated.names, space) if stated.blank is None else stated.blank
        return super().build_alphabet(labels, blank, space, style=style, language=language)


def _blank_of(names: list[str], space: int | str | None) -> int | str:
    for name in names:
        if not name or BLANK_TOKEN_PTN.match(name):
            return name
    are_pieces = any(name.startswith((BPE_TOKEN, "##")) for name in names)
    return "_" if "_" in names and not are_pieces and space != "_" else len(names)


def verify_alphabet_coverage(alphabet: alphabet.Alphabet, unigrams: Collection[str]) -> None:
    """Log a warning if the labels cannot spell most of the words.

    Args:
        alphabet: the labels.
        unigrams: the words.

    Example:
        >>> verify_alphabet_coverage(Alphabet.build_alphabet(["a", "b"]), ["ab", "ba"])
    """
    if 2 * sum(map(alphabet._orthography.can_spell, unigrams)) < len(unigrams):
        logger.warning("The labels cannot spell most of the unigrams.")
