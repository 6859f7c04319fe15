"""A model's labels, and what each of them prints."""

from __future__ import annotations

import json
import operator
import warnings
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ctcfusion.support.locks import cached_property
from ctcfusion.text import label_guesses, label_styles
from ctcfusion.text.label_sources import LabelSource, in_column_order, read_labels
from ctcfusion.text.label_styles import Style
from ctcfusion.text.orthography import Orthography

_PRIVATE_USE = 0xF0000

Unlisted = Literal["first", "last"]
"""Where a blank that the labels did not list has been put, if only the width of a matrix can confirm that."""


class Columns(NamedTuple):
    """What a matrix must look like for a set of labels."""

    widths: range  # tokenizers add control labels that their models lack, so there may be several
    unlisted_blank: Unlisted | None = None

    def settled_at(self, width: int) -> Columns:
        """Return the rule for a stream's later chunks.

        They must be as wide as the first, and cannot put the blank in doubt.
        """
        is_first = self.unlisted_blank == "first" and width == self.widths[0]
        return Columns(range(width, width + 1), "first" if is_first else None)


class Alphabet:
    """The labels of a CTC model, in column order. Make one with `Alphabet.build_alphabet`.

    Args:
        labels: in the normal form that pyctcdecode uses too: the blank is "", and a word boundary is " " among
            characters and "▁" among word pieces.
        is_bpe: whether they are word pieces.
        names: the labels as the model's makers wrote them. By default, `labels`.

    Attributes:
        blank: the blank's column.
        names: as above.
        pieces: what each label prints, with a space for each word boundary.

    Example:
        >>> Alphabet.build_alphabet(["<pad>", "|", "a", "b"])
        <Alphabet: 4 labels (lower-case characters), blank '<pad>' in column 0, space '|' in column 1>
    """

    _names_are_tokens = False  # whether a token-level model must be asked by name, without any guessing
    _unlisted_blank: Unlisted | None = None

    def __init__(self, labels: Sequence[str], is_bpe: bool, names: Sequence[str] | None = None) -> None:
        if "" not in labels:
            raise ValueError("Normalised labels must have '' for the blank; use Alphabet.build_alphabet")
        self._labels = list(labels)
        self._is_bpe = bool(is_bpe)
        self.names = list(labels if names is None else names)
        self.blank = self._labels.index("")
        self.pieces = [label_styles.printed(label) for label in labels]

    @classmethod
    def build_alphabet(
        cls,
        labels: LabelSource | Alphabet,
        blank: int | str | None = None,
        space: int | str | None = None,
        *,
        style: Style | None = None,
        language: str | None = None,
    ) -> Alphabet:
        """Read labels in any of their forms. What neither you nor their source states is guessed from their names.

        Args:
            labels: a list in column order, a `{label: column}` dict, a string of characters, a Hugging Face
                tokenizer or processor, or the path of a label file or a model's folder.
            blank: the blank's column or name. It may be one more column after the labels, or with 0 before them.
            space: the column or name of the label that stands between words.
            style: how the labels mark words: "characters", "sentencepiece" (▁the), "underscore" (_the), "byte-level"
                (Ġthe), "wordpiece" (##ing), "word-final" (the</w>), "subword-nmt" (th@@), or "words" where each
                label is printed as a word, as phones are.
            language: which to take from a vocabulary of several languages.

        Returns:
            The alphabet. Its repr says how the labels were read.

        Example:
            >>> Alphabet.build_alphabet(["_", "a", "b"], space="_").labels
            [' ', 'a', 'b', '']
        """
        if isinstance(labels, Alphabet):
            if any(given is not None for given in (blank, space, style, language)):
                raise TypeError("An Alphabet has been read already; give blank, space or style where you make it")
            return labels
        stated = read_labels(labels, language)
        names = stated.names
        space_column = _column("space", stated.space if space is None else space, names, last=len(names) - 1)
        blank_column = _column("blank", stated.blank if blank is None else blank, names, last=len(names))
        unlisted_blank: Unlisted | None = None
        if blank_column is None:
            blank_column = label_guesses.guess_blank(names, space_column)
            unlisted_blank = "last" if blank_column == len(names) else None
        elif blank_column == 0 and not isinstance(blank, str) and label_guesses.lacks_first_blank(names):
            unlisted_blank = "first"
            names = ["", *names, *label_guesses.unlisted_space(names, space_column)]
            space_column = None if space_column is None else space_column + 1
        if blank_column == space_column:
            raise ValueError(f"Column {blank_column} cannot be both the blank and the space")
        if blank_column == len(names):
            names = [*names, ""]

        without_blank = ["" if column == blank_column else name for column, name in enumerate(names)]
        style = style or stated.style or label_guesses.guess_style(without_blank)
        if space_column is None:
            space_column = label_guesses.guess_space(without_blank, style)
        labels = label_styles.normal_labels(names, style, blank_column, space_column)
        alphabet = cls(labels, style != "characters", names)
        alphabet._unlisted_blank = unlisted_blank if style == "characters" or unlisted_blank == "first" else None
        return alphabet

    @property
    def labels(self) -> list[str]:
        """The labels in normal form."""
        return self._labels[:]

    @property
    def is_bpe(self) -> bool:
        """Whether the labels are word pieces."""
        return self._is_bpe

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"<Alphabet: {self._description}>"

    def __reduce__(self) -> tuple:
        return type(self), (self._labels, self._is_bpe, self.names), {"_unlisted_blank": self._unlisted_blank}

    def dumps(self) -> str:
        """Return the alphabet as JSON, as pyctcdecode saves it.

        Example:
            >>> Alphabet.build_alphabet(["a"]).dumps()
            '{"labels": ["a", ""], "is_bpe": false}'
        """
        return json.dumps({"labels": self._labels, "is_bpe": self._is_bpe})

    @classmethod
    def loads(cls, s: str) -> Alphabet:
        """Read what `dumps` wrote.

        Args:
            s: the JSON text.

        Returns:
            The alphabet.

        Example:
            >>> Alphabet.loads('{"labels": ["a", ""], "is_bpe": false}').blank
            1
        """
        fields = json.loads(s)
        if not isinstance(fields, dict) or not {"labels", "is_bpe"} <= fields.keys():
            raise ValueError("A saved alphabet must be a JSON object with 'labels' and 'is_bpe'")
        return cls(in_column_order(fields["labels"]), fields["is_bpe"])

    @property
    def _description(self) -> str:
        case = {"upper": "upper-case ", "lower": "lower-case ", "mixed": "cased ", "none": ""}[self._orthography.case]
        kind = "word pieces" if self._is_bpe else "characters"
        blank = f"blank {self.names[self.blank]!r}" if self.names[self.blank] else "blank"
        parts = [f"{len(self):,} labels ({case}{kind})", f"{blank} in column {self.blank}"]
        if not self._orthography.has_spaces:
            parts.append("no space")
        elif not self._is_bpe:
            spaces = [column for column, piece in enumerate(self.pieces) if piece == " "]
            parts += [f"space {self.names[column]!r} in column {column}" for column in spaces]
        return ", ".join(parts)

    @cached_property
    def _orthography(self) -> Orthography:
        return Orthography(self.pieces)

    @cached_property
    def _canonical(self) -> list[int]:
        """For each column, the first that prints the same. A column that prints nothing is the blank."""
        first = {"": self.blank}
        return [first.setdefault(piece, column) for column, piece in enumerate(self.pieces)]

    @cached_property
    def _printing_labels(self) -> list[int]:
        """One column for each thing that is printed."""
        return sorted(set(self._canonical) - {self.blank})

    @cached_property
    def _columns(self) -> Columns:
        if self._unlisted_blank == "first":
            may_lack_last = self.names[-1] == label_guesses.UNLISTED_SPACE
            return Columns(range(len(self) - may_lack_last, len(self) + 1), "first")
        least = len(self)
        while least > 1 and "" in self.pieces[: least - 1] and self._may_be_missing(least - 1):
            least -= 1
        return Columns(range(least, len(self) + 1), self._unlisted_blank)

    def _report_misfit(self, message: str) -> None:
        """Refuse a model or a lexicon that these labels can hardly spell."""
        raise ValueError(message)

    def _may_be_missing(self, column: int) -> bool:
        if column == self.blank:  # then it was a guess, and another control label is the blank
            return not self.names[column]
        return not self.pieces[column] or label_styles.is_unknown_name(self.names[column])


class Symbols(Alphabet):
    """Labels that mean nothing by their names, as in Flashlight and ctcdecode. Each prints a character of its own."""

    _names_are_tokens = True

    def _report_misfit(self, message: str) -> None:
        """Only warn, for those decoders take any model and score what it lacks as unknown."""
        warnings.warn(message, stacklevel=2)

    @classmethod
    def from_names(cls, names: Sequence[str], blank: int, separator: int | None) -> Symbols:
        special = {separator: " ", blank: ""}
        return cls([special.get(index, chr(_PRIVATE_USE + index)) for index in range(len(names))], False, names)


def _column(argument: str, given: int | str | None, names: list[str], last: int) -> int | None:
    if given is None:
        return None
    if isinstance(given, str):
        if given not in names:
            raise ValueError(f"{argument}={given!r} is not one of the labels")
        return names.index(given)
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"{argument} must be a column number or a label, not {given!r}")
    if not -len(names) <= given <= last:
        raise ValueError(f"{argument}={given} is not a column of {len(names)} labels")
    return operator.index(given) + (len(names) if given < 0 else 0)
