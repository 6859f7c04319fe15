"""Labels from wherever users have them, with the facts that their source states."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from ctcfusion.files.text import read_json
from ctcfusion.support.messages import some_of
from ctcfusion.text.label_files import read_label_lines
from ctcfusion.text.label_styles import Style, is_blank_name

MAX_LABELS = 1_000_000

_FILES_OF_A_FOLDER = ("alphabet.json", "vocab.json", "tokenizer.json", "tokens.txt")
_TOKENIZER_FACTS = ("pad_token", "word_delimiter_token", "phone_delimiter_token")

# A string of characters, and not the path of a file
_FEWEST_CHARACTERS = 10
_LEAST_DISTINCT = 0.9  # as a share; some sets have a character twice
_PATH = re.compile(r".*\.\w{1,5}|[\w.~: -]*[/\\][\w./\\ -]*")


class Tokenizer(Protocol):
    """A Hugging Face tokenizer."""

    def get_vocab(self) -> dict[str, int]: ...


class Processor(Protocol):
    """A Hugging Face processor."""

    tokenizer: Tokenizer


LabelSource: TypeAlias = Iterable[str] | Mapping[str, int] | Tokenizer | Processor | os.PathLike[str]


@dataclass(frozen=True)
class StatedLabels:
    """Labels in column order. What the source does not state is None."""

    names: list[str]
    blank: int | str | None = None
    space: str | None = None
    style: Style | None = None


def read_labels(source: Any, language: str | None = None) -> StatedLabels:
    """Read labels from any source. `language` chooses from a vocabulary that has several."""
    if isinstance(source, str) and _is_string_of_characters(source):
        source = list(source)
    if isinstance(source, str | os.PathLike):
        return _from_path(Path(source).expanduser(), language)
    if hasattr(source, "get_modelmeta"):
        return _from_onnx_session(source)
    source = getattr(source, "c2l", source)  # Kraken's codec
    tokenizer: Any = getattr(source, "tokenizer", None)
    tokenizer = tokenizer if hasattr(tokenizer, "get_vocab") else source
    if hasattr(tokenizer, "get_vocab"):
        facts = {name: getattr(tokenizer, name, None) for name in _TOKENIZER_FACTS}
        return _with_facts(tokenizer.get_vocab(), facts)
    return StatedLabels(in_column_order(_of_language(source, language, "The dict of labels")))


def _is_string_of_characters(text: str) -> bool:
    """Say whether the labels are one string of characters, as EasyOCR and docTR give them."""
    are_distinct = len(set(text)) >= max(_LEAST_DISTINCT * len(text), _FEWEST_CHARACTERS)
    return are_distinct and not _PATH.fullmatch(text) and not os.path.exists(os.path.expanduser(text))


def _from_onnx_session(session: Any) -> StatedLabels:
    """Read the labels in one of RapidOCR's models.

    They are PaddleOCR's dictionary, which lists neither the blank nor the space.
    """
    dictionary = session.get_modelmeta().custom_metadata_map.get("character")
    if not dictionary:
        raise ValueError("This ONNX model does not hold its labels; give its dictionary, and blank=0 for PaddleOCR's")
    return StatedLabels(dictionary.removesuffix("\n").split("\n"), blank=0)


def _with_facts(vocabulary: Mapping[str, int], facts: Mapping[str, Any]) -> StatedLabels:
    """Add what Hugging Face's models imply: padding is the blank, and a column without a token prints nothing."""
    by_column = {column: name for name, column in vocabulary.items()}
    names = in_column_order(by_column.get(column, f"<unused{column}>") for column in range(max(by_column) + 1))

    def token(key: str) -> str | None:
        value = facts.get(key)
        name = value.get("content") if isinstance(value, dict) else value and str(value)
        return name if name in vocabulary else None

    style: Style | None = "words" if facts.get("phone_delimiter_token") else None
    return StatedLabels(names, token("pad_token"), token("word_delimiter_token"), style)


def label_file_in(folder: Path) -> Path | None:
    return next((folder / name for name in _FILES_OF_A_FOLDER if (folder / name).is_file()), None)


def _from_path(path: Path, language: str | None) -> StatedLabels:
    if path.is_dir():
        found = label_file_in(path)
        if found is None:
            raise FileNotFoundError(f"The folder {path} has none of {', '.join(_FILES_OF_A_FOLDER)}")
        path = found
    if not path.exists():
        raise FileNotFoundError(f"There is no label file {path}. To use the characters of a string, pass list(text)")
    lines = read_label_lines(path)
    return _from_json(path, read_json(path), language) if lines is None else StatedLabels(in_column_order(lines))


def _from_json(path: Path, content: Any, language: str | None) -> StatedLabels:
    if isinstance(content, dict) and isinstance(content.get("labels"), list):  # a saved alphabet, in normal form
        style: Style | None = "sentencepiece" if content.get("is_bpe") else None
        return StatedLabels(in_column_order(content["labels"]), style=style)
    added: dict[str, int] = {}
    if isinstance(content, dict) and isinstance(content.get("model"), dict):
        content, added = _tokenizer_vocabulary(content)
    content = _of_language(content, language, str(path))
    if isinstance(content, list) and _are_strings(content):
        return StatedLabels(in_column_order(content))

    vocabulary = _columns_by_label(content, path)
    config = path.with_name("tokenizer_config.json")
    if path.name in _FILES_OF_A_FOLDER and config.is_file():
        return _with_config(vocabulary, added, config)
    return StatedLabels(in_column_order(vocabulary | added))


def _tokenizer_vocabulary(content: dict[str, Any]) -> tuple[Any, dict[str, int]]:
    """Return the vocabulary of a tokenizer.json, with its added tokens."""
    vocabulary = content["model"].get("vocab")
    if isinstance(vocabulary, list):  # pieces with their scores
        vocabulary = {piece: column for column, (piece, _) in enumerate(vocabulary)}
    return vocabulary, {token["content"]: token["id"] for token in content.get("added_tokens", ())}


def _columns_by_label(content: Any, path: Path) -> dict[str, int]:
    if isinstance(content, dict) and content:
        if all(isinstance(column, int | list) for column in content.values()):
            return content
        if all(map(str.isdigit, content)) and _are_strings(content.values()):  # the other way round
            return {label: int(column) for column, label in content.items()}
    raise ValueError(f"{path} must hold a list of labels, or an object that maps each label to a whole number")


def _with_config(vocabulary: dict[str, int], added: dict[str, int], config: Path) -> StatedLabels:
    facts = read_json(config)
    added = added | {token["content"]: int(column) for column, token in facts.get("added_tokens_decoder", {}).items()}
    added_file = config.with_name("added_tokens.json")
    if added_file.is_file():
        added |= read_json(added_file)
    beyond = {name: column for name, column in added.items() if column >= len(vocabulary)}
    return _with_facts(beyond | vocabulary, facts)


def _are_strings(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def _of_language(labels: Any, language: str | None, origin: str) -> Any:
    """Choose one language's vocabulary. Multilingual models, such as MMS, have one for each."""
    if not (isinstance(labels, Mapping) and labels and all(isinstance(own, Mapping) for own in labels.values())):
        if language is not None:
            raise ValueError(f"{origin} is not divided by language, so {language!r} cannot be chosen")
        return labels
    if language in labels or (language is None and len(labels) == 1):
        return labels[language or next(iter(labels))]
    raise ValueError(
        f"{origin} has labels for {len(labels)} languages ({some_of(labels)}). Choose one of them with language= or "
        "--language, or pass a tokenizer whose target_lang is set"
    )


def _sorted_by_column(labels: Mapping[str, Any]) -> list[str]:
    """Put the labels in column order.

    Kraken puts each column into a list, and counts from 1, since column 0 is the blank.
    """
    columns = {name: own[0] if isinstance(own, list) and len(own) == 1 else own for name, own in labels.items()}
    if not all(hasattr(column, "__index__") for column in columns.values()):
        raise TypeError("A dict of labels must map each label to one column number")
    if columns and min(columns.values()) == 1 and not any(map(is_blank_name, map(str, columns))):
        columns[""] = 0
    if missing := set(range(len(columns))) - set(columns.values()):
        raise ValueError(f"The dict of {len(labels)} labels has none for column {min(missing)}")
    return sorted(columns, key=columns.__getitem__)


def in_column_order(labels: Iterable[str] | Mapping[str, int]) -> list[str]:
    if isinstance(labels, Mapping):
        labels = _sorted_by_column(labels)
    if isinstance(labels, set | frozenset) or not isinstance(labels, Iterable):
        raise TypeError(
            f"labels must be a list in column order, a dict, a tokenizer or a path, not {type(labels).__name__}"
        )
    names = list(labels)
    if not 0 < len(names) <= MAX_LABELS:
        raise ValueError(f"There are {len(names):,} labels; there must be 1 to {MAX_LABELS:,}")
    for column, name in enumerate(names):
        if not isinstance(name, str):
            raise TypeError(f"labels must be strings, but label {column} is {name!r}")
    return [str(name) for name in names]
