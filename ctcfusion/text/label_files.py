"""Text files of labels: one a line, alone or with its column. Only ASCII spaces and tabs separate anything."""

import csv
import re
from pathlib import Path

from ctcfusion.files.text import numbered_lines, read_text
from ctcfusion.text.label_styles import SPACE_NAMES, SURE_SPACE_NAMES, WORD_START, is_blank_name

_JSON = re.compile(r'\s*(\[\s*".*",.*\]|\{\s*".*":.*\})\s*', re.DOTALL)
_SCORED = re.compile(r"(.+?)\t-?[\d.e-]+[ \t]*")  # SentencePiece's .vocab
_SPEECHBRAIN = re.compile(r"""(['"])(.*)\1 => (\d+)""")
_NUMBERED = re.compile(r"[ \t]*([^ \t]*)[ \t]+([0-9]+)[ \t]*")  # a line of only a number is the space's
_COMMENT = re.compile(r"# +[^\d ].*")  # as in DeepSpeech's alphabet.txt
_DISAMBIGUATION = re.compile(r"#\d+")  # Kaldi's and icefall's symbols for building graphs; the model lacks them
_TITLE = re.compile(r"(label|token|char|character|symbol|unit|vocab|vocabulary|alphabet|piece)s?", re.IGNORECASE)

Pairs = dict[int, tuple[str, str] | None]
"""By line number: a label and its column, or None for a line that is not that."""


def read_label_lines(path: Path) -> list[str] | None:
    """Return the labels in column order, or None if the file is JSON."""
    if path.suffix == ".model":
        raise ValueError(f"{path} is a SentencePiece model; give its .vocab file, or the list of its pieces")
    if path.suffix == ".nemo":
        raise ValueError(f"{path} is a NeMo archive; load it there, and give list(model.decoder.vocabulary)")
    if path.suffix in (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".mlmodel"):
        raise ValueError(f"{path} holds a model's weights; give the file or the list of its labels")
    if path.suffix == ".onnx":
        raise ValueError(f"{path} is an ONNX model; give its onnxruntime.InferenceSession, or its dictionary")
    text = read_text(path)
    if not text.strip():
        raise ValueError(f"{path} is empty")
    if path.suffix.lower() == ".json" or _JSON.fullmatch(text):
        return None
    lines = dict(numbered_lines(text))
    scored = [match[1] for line in lines.values() if (match := _SCORED.fullmatch(line))]
    if "\t-" in text and len(scored) == len(lines):  # scores are negative, and columns are not
        return scored
    for pairs in (_speechbrain_pairs(lines), _spaced_pairs(lines), _csv_pairs(lines, ","), _csv_pairs(lines, ";")):
        if sum(map(bool, pairs.values())) > len(pairs) / 2:
            return _from_pairs(path, pairs, lines)
    return _from_lines(path, text.rstrip("\n").split("\n"))


def _spaced_pairs(lines: dict[int, str]) -> Pairs:
    matches = {number: match for number, line in lines.items() if (match := _NUMBERED.fullmatch(line))}
    labels = _unquoted([match[1] for match in matches.values()])
    pairs: Pairs = dict.fromkeys(lines)
    for (number, match), label in zip(matches.items(), labels, strict=True):
        pairs[number] = label, match[2]
    return pairs


def _speechbrain_pairs(lines: dict[int, str]) -> Pairs:
    """Read the file of SpeechBrain's label encoder, which has further facts after a rule."""
    end = next((number for number, line in lines.items() if line.startswith("====")), max(lines) + 1)
    matches = {number: _SPEECHBRAIN.fullmatch(line) for number, line in lines.items() if number < end}
    return {number: match and (match[2], match[3]) for number, match in matches.items()}


def _csv_pairs(lines: dict[int, str], delimiter: str) -> Pairs:
    rows = {number: next(csv.reader([line.rstrip(delimiter)], delimiter=delimiter)) for number, line in lines.items()}
    return {
        number: (row[0], row[1]) if len(row) == 2 and row[1].strip().isdigit() else None
        for number, row in rows.items()
        if row
    }


def _unquoted(labels: list[str]) -> list[str]:
    """Take the quotation marks off. They can be labels, so they count as quoting only if they are around every one."""
    if all(len(label) > 1 and label[0] == label[-1] == '"' for label in labels):
        return [label[1:-1].replace('""', '"') for label in labels]
    return labels


def _from_pairs(path: Path, pairs: Pairs, lines: dict[int, str]) -> list[str]:
    """Read labels that come with their indices. Lines above the first label are a title."""
    labels: dict[int, str] = {}
    for number, pair in pairs.items():
        if pair and int(pair[1]) not in labels:
            labels[int(pair[1])] = pair[0] or " "
        elif labels:
            raise ValueError(
                f"Line {number} of {path} is {lines[number]!r}; it must be a label and a column of its own"
            )
    if missing := set(range(len(labels))) - labels.keys():
        raise ValueError(
            f"{path} has no label for column {min(missing)}. If its numbers are counts, as in fairseq's "
            "dictionaries, list all the model's labels in column order instead"
        )
    names = [labels[column] for column in range(len(labels))]
    if "#0" in names and all(map(_DISAMBIGUATION.fullmatch, names[names.index("#0") :])):
        del names[names.index("#0") :]
    return names


def _from_lines(path: Path, lines: list[str]) -> list[str]:
    """Read a label on each line.

    An empty line may be the blank and a lone space may be a label, unless another label has that job.
    """
    has_comments = any(map(_COMMENT.fullmatch, lines))
    numbered = {
        number: line if line == " " else line.strip(" \t")
        for number, line in enumerate(lines, 1)
        if not (has_comments and line.startswith("#"))
    }
    labels = _unquoted([label for label in numbered.values() if label])

    def refuse(label: str, advice: str) -> ValueError:
        number = next(number for number, line in numbered.items() if label in (line, line.strip('"')))
        return ValueError(f"Line {number} of {path} is {label!r}. {advice}")

    for label in labels:
        if label != " " and re.search("[ \t]", label):
            raise refuse(label, "Each line must be one label, or a label and its column")
    if labels and _TITLE.fullmatch(labels[0]):
        raise refuse(labels[0], "Remove it if it is a title, or else put each label's column after it")
    if "" in numbered.values() and not any(map(is_blank_name, labels)) and labels[0] != "-":
        raise refuse("", "Remove it, or write <blank> if it is the blank")
    # Among signs such as # and @, a bar is one more of them.
    space_names = SURE_SPACE_NAMES if {"#", "@"} & {*labels} else SPACE_NAMES
    if " " in labels and (labels.count(" ") > 1 or any(name in space_names or WORD_START in name for name in labels)):
        raise refuse(" ", "Remove it, or write <space> if it is a label")
    return ["#" if has_comments and label == "\\#" else label for label in labels]
