"""pyctcdecode's alphabet, which reads a list of labels by rules of its own."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterator

from ctcfusion.text import alphabet
from ctcfusion.text.label_sources import LabelSource, read_labels
from ctcfusion.text.label_styles import SURE_SPACE_NAMES, WORD_START, Style
from ctcfusion.text.scripts import UNKNOWN

BPE_TOKEN = WORD_START
UNK_TOKEN = UNKNOWN
UNK_BPE_TOKEN = BPE_TOKEN + UNK_TOKEN + BPE_TOKEN

SPECIAL_TOKEN_PTN = re.compile(r"[<\[].+[>\]]$")
BLANK_TOKEN_PTN = re.compile(r"(?i)[<\[]pad[>\]]$")
UNK_TOKEN_PTN = re.compile(r"(?i)[<\[]unk[>\]]$")

logger = logging.getLogger(__name__)


class Alphabet(alphabet.Alphabet):
    """A `ctcfusion.Alphabet` that is read as pyctcdecode would read it."""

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

        The blank is "" or a padding label; failing those, "_" among characters; and else one more column. A list is
        one of word pieces only if a label starts with ▁ or ##. Among characters, "|" is the space unless " " is there.

        Example:
            >>> Alphabet.build_alphabet(["-", "a"]).labels
            ['-', 'a', '']
        """
        if isinstance(labels, alphabet.Alphabet):
            return super().build_alphabet(labels, blank, space, style=style, language=language)
        if isinstance(labels, Iterator):  # they are read twice
            labels = list(labels)
        stated = read_labels(labels, language)
        names = stated.names
        if blank is None:
            blank = _blank_of(names, space) if stated.blank is None else stated.blank
        if isinstance(labels, list | tuple):  # pyctcdecode takes no other source
            style = style or _style_of(names)
            if space is None and style == "characters" and "|" in names and " " not in names:
                space = "|"
        built = super().build_alphabet(labels, blank, space, style=style, language=language)
        _keep_names_of_spaces(built)
        return built


def _style_of(names: list[str]) -> Style:
    if any(name.startswith("##") for name in names):
        return "wordpiece"
    return "sentencepiece" if " " not in names and any(name.startswith(BPE_TOKEN) for name in names) else "characters"


def _keep_names_of_spaces(built: alphabet.Alphabet) -> None:
    """Keep the names that Hugging Face's processor looks for: each token of its tokenizer, and one " "."""
    spaces = [column for column, label in enumerate(built._labels) if label == " "]
    for column in sorted(spaces, key=lambda column: built.names[column] in SURE_SPACE_NAMES)[1:]:
        if built.names[column] in SURE_SPACE_NAMES:
            built._labels[column] = built.names[column]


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
