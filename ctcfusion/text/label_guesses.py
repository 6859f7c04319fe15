"""What the labels' names suggest where nobody has said: the blank, the space, and how words are marked."""

import re
from collections.abc import Sequence

from ctcfusion.text.label_styles import (
    CONTROL,
    SPACE_NAMES,
    SURE_SPACE_NAMES,
    WORD_START,
    Style,
    byte_of_character,
    is_blank_name,
    is_unknown_name,
    printed,
)

_ARPABET = re.compile(r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?|[CDJSTZ]H|HH|NG|[BDFGKLMNPRSTVWYZ]")
_MARKED: dict[Style, re.Pattern[str]] = {
    "sentencepiece": re.compile("▁.+|.+▁.*"),
    "underscore": re.compile(r"_[^\W\d_].*"),
    "byte-level": re.compile("Ġ.+"),
    "wordpiece": re.compile("##.*[^#].*"),
    "word-final": re.compile(".*</w>"),
    "subword-nmt": re.compile(".*[^@].*@@"),
}
_LEAST_SHARE = 0.1  # of the labels with several characters must have a mark, or those that do are strays
_SMALL_SET = 20  # in fewer labels than this, even one with a mark may be meant
_MOSTLY_CHARACTERS = 0.9  # of the labels, in a set that is one of characters
_CHOICES_SHOWN = 4

UNLISTED_SPACE = " "
"""The name of the column that PaddleOCR's models have after those of their dictionary."""


def guess_blank(names: Sequence[str], space: int | None) -> int:
    """Return the blank's column, which is one after the labels if none of them looks like it.

    A control label such as <s> need not be found: it counts as a blank anyway, and then that column may be missing.
    """
    found = [column for column, name in enumerate(names) if is_blank_name(name)]
    if len(found) > 1:
        choices = " or ".join(f"{names[column]!r} (column {column})" for column in found[:_CHOICES_SHOWN])
        raise ValueError(f"The blank could be {choices}: say which with blank=")
    if found:
        return found[0]
    others = [name for column, name in enumerate(names) if column != space]
    are_characters = sum(len(name) == 1 for name in names) > _MOSTLY_CHARACTERS * len(names)
    if "blank" in others and (names[0] == "blank" or are_characters):
        return names.index("blank")  # PaddleOCR's; among word pieces it would be a piece
    if "_" in others and _is_underscore_blank(names):
        return names.index("_")
    return 0 if names[0] == "-" and space != 0 else len(names)  # torchaudio's models start with "-"


def _is_underscore_blank(names: Sequence[str]) -> bool:
    """Say whether "_" is the blank.

    It is not where it marks word pieces, or where it is one sign among others and there is a likelier place for the
    blank.
    """
    if names[0] == "_":
        return sum(1 for name in names if _MARKED["underscore"].fullmatch(name)) < 2
    if any(mark.fullmatch(name) for name in names for mark in _MARKED.values()) or names[0].lower() in ("<b>", "[b]"):
        return False
    return not _has_signs(names) or (names[-1] == "_" and all(printed(name) or is_unknown_name(name) for name in names))


def _has_signs(names: Sequence[str]) -> bool:
    """Say whether there are punctuation and symbols beyond those that labels for speech have."""
    return any(len(name) == 1 and not name.isalnum() and name not in "_ |'’-" for name in names)


def lacks_first_blank(names: Sequence[str]) -> bool:
    """Say whether the first label is a character like the others, and not the name of a blank in column 0."""
    first = names[0]
    if len(first) != 1 or first in "-_" or any(map(is_blank_name, names)):
        return False
    return not _has_signs([first]) or _has_signs(names[1:])


def unlisted_space(names: Sequence[str], space: int | None) -> list[str]:
    """Return the label that a model may have after a list of characters, unless the list has a name for its space."""
    has_name = any(name in SURE_SPACE_NAMES and name != WORD_START for name in names)
    is_named = has_name or space is not None or guess_space(names, "characters") is not None
    return [] if is_named or guess_style(names) != "characters" else [UNLISTED_SPACE]


def _is_list_of_print(names: Sequence[str]) -> bool:
    """Say whether a bar or a ▁ is only one more sign in a list.

    Tokenizers, which have control labels, mean the space by them.
    """
    return {"#", "@"} <= {*names} and not any(map(CONTROL.fullmatch, names))


def guess_style(names: Sequence[str]) -> Style:
    """Guess the style from what most of the labels look like. `names` are without the blank."""
    printing = [name for name in names if name and not CONTROL.fullmatch(name)]
    longer = [name for name in printing if len(name) > 1]
    counts = {style: sum(1 for name in longer if mark.fullmatch(name)) for style, mark in _MARKED.items()}
    if not byte_of_character().keys() >= set("".join(printing)):
        counts["byte-level"] = 0
    least = max(_LEAST_SHARE * len(longer), 1 if len(printing) < _SMALL_SET else 2)
    likely = sorted((style for style in counts if counts[style] >= least), key=lambda style: -counts[style])
    if len(likely) > 1 and counts[likely[0]] < 2 * counts[likely[1]] and likely[0] != "sentencepiece":
        raise ValueError(f"The labels could be in the style {likely[0]!r} or {likely[1]!r}: say which with style=")
    if likely:
        return likely[0]
    # The marker is no letter of any script, but a large set of characters may have it beside its space.
    if any(WORD_START in name for name in printing) and " " not in names and not _is_list_of_print(names):
        return "sentencepiece"
    has_space = any(name == " " or name in SPACE_NAMES for name in names)
    are_phones = longer and all(map(_ARPABET.fullmatch, printing))
    return "words" if are_phones and not has_space else "characters"


def guess_space(names: Sequence[str], style: Style) -> int | None:
    """Return the column of a "|" that stands for the space. The other names of the space need no guessing."""
    has_other = any(name == " " or name in SURE_SPACE_NAMES for name in names)
    is_space = "|" in names and not has_other and not _is_list_of_print(names)
    return names.index("|") if is_space and style in ("characters", "words") else None
