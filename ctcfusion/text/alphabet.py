"""A model's labels, and what each of them prints."""

import functools
import json
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from ctcfusion.text.word_list import to_bytes, to_text

MAX_LABELS = 1_000_000
WORD_START = "▁"
UNKNOWN = "⁇"
SPACE_NAMES = ("|", "<space>", "<SPACE>", "[SPACE]", "<sp>", WORD_START)

_BLANK = re.compile(r"|[<\[](pad|blank|blk|ctc_blank|ctc|eps|epsilon)[>\]]", re.IGNORECASE)
_UNKNOWN = re.compile(r"[<\[]unk[>\]]", re.IGNORECASE)
_CONTROL = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


class Alphabet:
    """The labels of a CTC model, in column order. Make one with `build_alphabet`.

    `labels` is the normal form that pyctcdecode uses too: the blank is "", and word boundaries are " "
    among characters and "▁" among word pieces. `names` are the labels as they were given.
    """

    names_are_tokens = False  # whether a token-level model must be asked by name, without any guessing

    def __init__(self, labels: Sequence[str], is_bpe: bool, names: Sequence[str] | None = None) -> None:
        if "" not in labels:
            raise ValueError("Normalised labels must have '' for the blank; use Alphabet.build_alphabet")
        self._labels, self._is_bpe = list(labels), bool(is_bpe)
        self.names = list(labels if names is None else names)
        self.blank = self._labels.index("")
        self.pieces = [_piece(label) for label in labels]

    @classmethod
    def build_alphabet(cls, labels: Iterable[str] | Mapping[str, int], blank: int | None = None) -> "Alphabet":
        """From labels in column order, or a `{label: column}` dict.

        The blank is found by its name, or taken to be one more column after the labels. `blank` names its
        column instead.
        """
        names = _in_column_order(labels)
        blank = _find_blank(names) if blank is None else _checked_blank(blank, names)
        if blank == len(names):
            names.append("")
        is_bpe, normalise = _style([name for column, name in enumerate(names) if column != blank])
        normal = [_normal_label(name, is_bpe, normalise) for name in names]
        # Only the blank itself may be "", so that its column can be told from the normal form.
        normal = ["" if column == blank else label or "<pad>" for column, label in enumerate(normal)]
        return cls(normal, is_bpe, names)

    @property
    def labels(self) -> list[str]:
        return self._labels[:]

    @property
    def is_bpe(self) -> bool:
        return self._is_bpe

    def __len__(self) -> int:
        return len(self._labels)

    def __reduce__(self) -> tuple:
        return type(self), (self._labels, self._is_bpe, self.names)

    def dumps(self) -> str:
        return json.dumps({"labels": self._labels, "is_bpe": self._is_bpe})

    @classmethod
    def loads(cls, s: str) -> "Alphabet":
        fields = json.loads(s)
        if not isinstance(fields, dict) or not {"labels", "is_bpe"} <= fields.keys():
            raise ValueError("A saved alphabet must be a JSON object with 'labels' and 'is_bpe'")
        return cls(_in_column_order(fields["labels"]), fields["is_bpe"])

    @functools.cached_property
    def canonical(self) -> list[int]:
        """For each column, the first that prints the same. What prints nothing is the blank."""
        first = {"": self.blank}
        return [first.setdefault(piece, column) for column, piece in enumerate(self.pieces)]

    @functools.cached_property
    def characters(self) -> frozenset[str]:
        return frozenset("".join(self.pieces)) - {" "}

    @functools.cached_property
    def case(self) -> str:
        """One of upper, lower, mixed and none."""
        has_upper, has_lower = (any(map(test, self.characters)) for test in (str.isupper, str.islower))
        return ("none", "lower", "upper", "mixed")[2 * has_upper + has_lower]

    @functools.cached_property
    def is_unspaced(self) -> bool:
        """Whether it writes a script without spaces, and cannot mark where words end either."""
        has_spaces = any(" " in piece for piece in self.pieces)
        return not has_spaces and any(map(is_unspaced_script, self.characters))

    @functools.cached_property
    def _is_composed(self) -> bool:
        """Whether an accented letter is one label, and never a letter and an accent."""
        return all(unicodedata.category(c)[0] != "M" and not "\u1100" <= c <= "\u11ff" for c in self.characters)

    def in_own_case(self, text: str) -> str:
        """Text as these labels would write it."""
        text = unicodedata.normalize("NFC", text) if self._is_composed else text
        return text.upper() if self.case == "upper" else text.lower() if self.case == "lower" else text

    def can_spell(self, word: str) -> bool:
        """Whether some labels print the word, in any letter case."""
        word = self.in_own_case(word).lower()
        if self._lone_characters.issuperset(word):
            return True
        wanted = to_bytes(f" {word} ")
        reached = {0, 1}
        for start in range(len(wanted)):
            if start in reached:
                ends = range(start + 1, min(start + 64, len(wanted)) + 1)
                reached.update(end for end in ends if wanted[start:end] in self._lower_pieces)
        return max(reached) >= len(wanted) - 1

    @functools.cached_property
    def _lone_characters(self) -> frozenset[str]:
        return frozenset(piece.lower() for piece in self.pieces if len(piece) == 1)

    @functools.cached_property
    def _lower_pieces(self) -> frozenset[bytes]:
        return frozenset(to_bytes(piece.lower()) for piece in self.pieces)


def is_blank_name(name: str) -> bool:
    return _BLANK.fullmatch(name) is not None


def is_unspaced_script(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)


def _piece(label: str) -> str:
    """What a normalised label prints, with a space for each word boundary."""
    if _BYTE.search(label):
        label = to_text(to_bytes(_BYTE.sub(lambda byte: to_text(bytes.fromhex(byte[1])), label)))
    elif _CONTROL.fullmatch(label):
        return ""
    return re.sub(rf"[\s{WORD_START}]+", " ", label).replace("\0", "")


def _in_column_order(labels: Iterable[str] | Mapping[str, int]) -> list[str]:
    if isinstance(labels, Mapping):
        if not all(hasattr(column, "__index__") for column in labels.values()):
            raise TypeError("A dict of labels must map each label to its column number")
        if missing := set(range(len(labels))) - set(labels.values()):
            raise ValueError(f"The dict of {len(labels)} labels has none for column {min(missing)}")
        labels = sorted(labels, key=labels.__getitem__)
    if isinstance(labels, set | frozenset) or not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a list in column order or a dict, not {type(labels).__name__}")
    names = list(labels)
    if not 0 < len(names) <= MAX_LABELS:
        raise ValueError(f"There are {len(names):,} labels; there must be 1 to {MAX_LABELS:,}")
    for column, name in enumerate(names):
        if not isinstance(name, str):
            raise TypeError(f"labels must be strings, but label {column} is {name!r}")
    return [str(name) for name in names]


def _find_blank(names: list[str]) -> int:
    found = [column for column, name in enumerate(names) if is_blank_name(name)]
    if len(found) > 1:
        choices = " or ".join(f"{names[column]!r} (column {column})" for column in found[:4])
        raise ValueError(f"The blank could be {choices}: say which with blank=")
    if found or "_" in names:
        return found[0] if found else names.index("_")
    return 0 if names[0] == "-" else len(names)  # torchaudio's models start with "-"


def _checked_blank(blank: int, names: list[str]) -> int:
    if not hasattr(blank, "__index__"):
        raise TypeError(f"blank must be a column number, not {blank!r}")
    if not -len(names) <= blank <= len(names):
        raise ValueError(f"blank={blank} is not a column of {len(names)} labels, nor the one after them")
    return operator.index(blank) + (len(names) if blank < 0 else 0)


def _style(names: list[str]) -> tuple[bool, Callable[[str], str]]:
    """Whether the labels are word pieces, and how to rewrite their way of marking words."""
    longer = [name for name in names if len(name) > 1]
    if any(name.startswith("Ġ") for name in longer):
        return True, _from_byte_level
    if any(name.endswith("</w>") for name in longer):
        return True, lambda name: name.replace("</w>", WORD_START)
    if any(WORD_START in name for name in names):
        return True, str
    if any(name.startswith("##") and name.strip("#") for name in longer):
        return True, lambda name: name[2:] if name.startswith("##") and name[2:] else WORD_START + name
    if any(name.endswith("@@") and name.strip("@") for name in longer):
        return True, lambda name: name[:-2] if name.endswith("@@") else name + WORD_START
    if any(name.startswith("_") and name[1].isalpha() for name in longer):
        return True, lambda name: WORD_START + name[1:] if name.startswith("_") else name
    return False, lambda name: " " if name == "|" and " " not in names else name


def _normal_label(name: str, is_bpe: bool, normalise: Callable[[str], str]) -> str:
    if _UNKNOWN.fullmatch(name):
        return WORD_START + UNKNOWN + WORD_START if is_bpe else UNKNOWN
    if name in SPACE_NAMES and len(name) > 1:
        return WORD_START if is_bpe else " "
    return name if not name or (_CONTROL.fullmatch(name) and name != "</w>") else normalise(name)


def _from_byte_level(name: str) -> str:
    """GPT-2 writes each byte as a character: a visible Latin-1 one as itself, the others from U+0100 on."""
    text = to_text(b"".join(_byte_of_character().get(character, to_bytes(character)) for character in name))
    return re.sub("[\udc80-\udcff]", lambda byte: f"<0x{ord(byte[0]) & 255:02X}>", text).replace(" ", WORD_START)


@functools.cache
def _byte_of_character() -> dict[str, bytes]:
    hidden = [byte for byte in range(256) if not chr(byte).isprintable() or byte == ord(" ")]
    return {chr(256 + hidden.index(byte) if byte in hidden else byte): bytes([byte]) for byte in range(256)}
