"""A language model in a folder, as pyctcdecode keeps it: attrs.json, unigrams.txt and the model's file.

Files are named by their paths relative to the folder that is being saved or loaded, which may be a decoder's.

pyctcdecode needs a number for every weight, and refuses any further file unless its name starts with two underscores.
So attrs.json has the stand-ins of the weights that set themselves, and __ctcfusion.json names those weights.
"""

import contextlib
import itertools
import json
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ctcfusion.files.text import read_json, read_text
from ctcfusion.files.transaction import Files, Writers, changing, committed_files, replace_files, text_writer
from ctcfusion.lm.source import Source
from ctcfusion.lm.weights import STAND_INS, WEIGHT_NAMES, FusionWeights

WEIGHTS_FILE = "attrs.json"
UNIGRAMS_FILE = "unigrams.txt"
_LEFT_OUT_FILE = "__ctcfusion.json"

FORMAT = 3
"""That of the files which only we write, here and in a decoder's folder."""

_BESIDE_A_MODEL = (WEIGHTS_FILE, UNIGRAMS_FILE, _LEFT_OUT_FILE)
_MODEL_SUFFIXES = {".arpa", ".bin", ".binary"}


class SavedModel(NamedTuple):
    """The arguments of `LanguageModel`."""

    path: Path
    unigrams: list[str] | None
    alpha: float | None
    beta: float | None
    unk_score_offset: float | None
    score_boundary: bool


def load_model(folder: Path, encoding: str | None) -> SavedModel:
    files = committed_files(folder)
    require(files, WEIGHTS_FILE, folder)
    return read_model(files, find_model(files, ""), folder, encoding)


def save_model(source: Source, weights: FusionWeights, folder: Path) -> None:
    with changing(folder) as files:
        earlier = earlier_files(files, "")
        name, writers = model_writers(source, weights, "", files, earlier)
        replace_files(folder, writers, earlier - {name})


def require(files: Files, name: str, folder: Path) -> Path:
    if name not in files:
        raise FileNotFoundError(f"{folder} has no {name}; is it a saved decoder?")
    return files[name]


def find_model(files: Files, prefix: str) -> str:
    """Return the name of the one model that starts with `prefix`, which is "" or a subfolder and a slash."""
    found = _possible_models(files, prefix)
    if len(found) != 1:
        raise ValueError(f"{prefix or 'The folder'} must hold one language model, and it has {found or 'none'}")
    return found[0]


def _possible_models(files: Files, prefix: str) -> list[str]:
    inside = [name for name in sorted(files) if name.startswith(prefix) and "/" not in name[len(prefix) :]]
    named = [name for name in inside if {*map(str.lower, PurePosixPath(name).suffixes)} & _MODEL_SUFFIXES]
    return named or [name for name in inside if not name.lower().endswith((".json", ".txt", ".md"))]


def _beside(name: str, other: str) -> str:
    return PurePosixPath(name).with_name(other).as_posix()


def read_own_file(path: Path) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") not in range(1, FORMAT + 1):
        raise ValueError(f"{path} is damaged, or from a later release of ctcfusion")
    return content


def read_model(files: Files, name: str, folder: Path, encoding: str | None) -> SavedModel:
    weights_path = require(files, _beside(name, WEIGHTS_FILE), folder)
    weights = read_json(weights_path)
    if not isinstance(weights, dict) or not weights.keys() >= set(WEIGHT_NAMES):
        raise ValueError(f"{weights_path} must give {', '.join(WEIGHT_NAMES)}")
    if path := files.get(_beside(name, _LEFT_OUT_FILE)):
        left_out = read_own_file(path).get("automatic", ())
        # A number that someone has changed in attrs.json since is meant.
        weights |= {key: None for key, number in STAND_INS.items() if key in left_out and weights[key] == number}
    listed = files.get(_beside(name, UNIGRAMS_FILE))
    unigrams = [line.strip(" \t") for line in read_text(listed, encoding).split("\n")] if listed else None
    return SavedModel(require(files, name, folder), unigrams, *(weights[key] for key in WEIGHT_NAMES))


def earlier_files(files: Files, prefix: str, models: list[str] | None = None) -> set[str]:
    """List the files of an earlier save, whose models are named or else looked for.

    What is not surely ours is left out.
    """
    if prefix + WEIGHTS_FILE not in files:
        return set()
    earlier = {prefix + own for own in _BESIDE_A_MODEL}
    with contextlib.suppress(ValueError):
        for name in [find_model(files, prefix)] if models is None else models:
            earlier |= {name, *(_beside(name, own) for own in _BESIDE_A_MODEL)}
    return earlier & files.keys()


def model_writers(
    source: Source, weights: FusionWeights, prefix: str, files: Files, earlier: set[str]
) -> tuple[str, Writers]:
    """Return the model's name, and what to write. It is written from memory as a binary, unless it is there already."""
    model = source.require_ngrams("be saved")
    writers = {
        prefix + UNIGRAMS_FILE: text_writer("".join(f"{word}\n" for word in sorted(source.known_words()))),
        prefix + WEIGHTS_FILE: text_writer(json.dumps(weights.fixed.settings)),
    }
    if weights.left_out:
        writers[prefix + _LEFT_OUT_FILE] = text_writer(json.dumps({"format": FORMAT, "automatic": weights.left_out}))
    for name in _possible_models(files, prefix):
        if model.is_unchanged_at(files[name]):
            return name, writers
    stem = model.path.name.lstrip("._").partition(".")[0] or "model"
    choices = itertools.chain(
        [f"{prefix}{stem}.bin"], (f"{prefix}{stem}-{number}.bin" for number in itertools.count(1))
    )
    name = next(choice for choice in choices if choice in earlier or choice not in files)
    return name, writers | {name: model.save}
