"""Decoders in folders, in pyctcdecode's layout.

alphabet.json
language_model/     attrs.json, unigrams.txt and the model
language_model_2/   the next of several models
ctcfusion.json      only where there is more to say than pyctcdecode's files can hold
"""

import contextlib
import functools
import itertools
import json
import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from ctcfusion.files.atomic import atomic_write
from ctcfusion.files.text import read_json, read_text
from ctcfusion.files.transaction import committed_files, replace_files, roll_back
from ctcfusion.lm.language_model import Fusion, LanguageModel, MultiLanguageModel
from ctcfusion.lm.source import Source
from ctcfusion.runtime.engine import Engine
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon

ALPHABET, MODEL_FOLDER, EXTRAS = "alphabet.json", "language_model", "ctcfusion.json"

_FORMAT = 1
_WEIGHTS, _UNIGRAMS = "attrs.json", "unigrams.txt"
_WEIGHT_NAMES = ("alpha", "beta", "unk_score_offset", "score_boundary")
_MODEL_SUFFIXES = (".arpa", ".bin", ".binary")

Files = dict[str, Path]
Writers = dict[str, Callable[[Path], object]]


def _beside(name: str, other: str) -> str:
    return PurePosixPath(name).with_name(other).as_posix()


def _model_files(files: Files, prefix: str) -> list[str]:
    """The files in one folder that could be its model."""
    inside = [name for name in sorted(files) if name.startswith(prefix) and "/" not in name[len(prefix) :]]
    named = [name for name in inside if {*map(str.lower, PurePosixPath(name).suffixes)} & {*_MODEL_SUFFIXES}]
    return named or [name for name in inside if not name.lower().endswith((".json", ".txt", ".md"))]


def _saved_models(files: Files, prefix: str, extras: dict[str, Any]) -> list[str]:
    if "models" in extras or not any(name.startswith(prefix) for name in files):
        return extras.get("models", [])
    found = _model_files(files, prefix)
    if len(found) != 1:
        raise ValueError(f"{prefix or 'The folder'} must hold one language model, and it has {found or 'none'}")
    return found


def _read_extras(files: Files) -> dict[str, Any]:
    extras = read_json(files[EXTRAS]) if EXTRAS in files else {"format": _FORMAT}
    if not isinstance(extras, dict) or extras.get("format") != _FORMAT:
        raise ValueError(f"{files[EXTRAS]} is damaged, or from a later release of ctcfusion")
    return extras


def _require(files: Files, name: str, folder: object) -> Path:
    if name not in files:
        raise FileNotFoundError(f"{folder} has no {name}; is it a saved decoder?")
    return files[name]


def _load_model(files: Files, name: str, folder: object, encoding: str | None) -> LanguageModel:
    weights_path = _require(files, _beside(name, _WEIGHTS), folder)
    weights = read_json(weights_path)
    if not isinstance(weights, dict) or not weights.keys() >= set(_WEIGHT_NAMES):
        raise ValueError(f"{weights_path} must give {', '.join(_WEIGHT_NAMES)}")
    listed = files.get(_beside(name, _UNIGRAMS))
    unigrams = [line.strip(" \t") for line in read_text(listed, encoding).split("\n")] if listed else None
    return LanguageModel(_require(files, name, folder), unigrams, *(weights[key] for key in _WEIGHT_NAMES))


def load_language_model(folder: str | os.PathLike[str], encoding: str | None) -> LanguageModel:
    files = committed_files(Path(folder))
    _require(files, _WEIGHTS, folder)
    return _load_model(files, _saved_models(files, "", {})[0], folder, encoding)


def load_decoder(folder: str | os.PathLike[str], encoding: str | None) -> dict[str, Any]:
    """The arguments of `Decoder`."""
    files = committed_files(Path(folder))
    try:
        alphabet, extras = Alphabet.loads(read_text(_require(files, ALPHABET, folder))), _read_extras(files)
        names = _saved_models(files, f"{MODEL_FOLDER}/", extras)
    except ValueError as error:
        raise ValueError(f"Cannot load the decoder in {folder}: {error}") from error
    models = [_load_model(files, name, folder, encoding) for name in names]
    return {
        "alphabet": Alphabet(alphabet.labels, alphabet.is_bpe, extras.get("labels")),
        "language_model": MultiLanguageModel(models, extras["weights"]) if models[1:] else next(iter(models), None),
        "lexicon": Lexicon(**extras["lexicon"]) if extras.get("lexicon") else None,
        "lm_unit": extras.get("lm_unit", "auto"),
    }


def download_decoder(model_id: str, **options: Any) -> str:
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise ImportError("load_from_hf_hub needs huggingface-hub, which the 'hub' extra installs") from error
    return snapshot_download(model_id, **{"allow_patterns": [ALPHABET, EXTRAS, f"{MODEL_FOLDER}*/*"], **options})


def _text_writer(text: str) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        with atomic_write(path) as file:
            file.write(text.encode(errors="replace"))

    return write


def _add_model(writers: Writers, files: Files, earlier: set[str], prefix: str, source: Source, fusion: Fusion) -> str:
    """Returns the model's name. It is written from memory as a binary, unless it is there already."""
    model = source.ngrams
    if model is None:
        raise TypeError(f"{source.name} is a Python object; only language models from files can be saved")
    writers[prefix + _UNIGRAMS] = _text_writer("".join(f"{word}\n" for word in sorted(source.known_words())))
    writers[prefix + _WEIGHTS] = _text_writer(json.dumps({key: getattr(fusion, key) for key in _WEIGHT_NAMES}))
    for name in _model_files(files, prefix):
        if model.is_unchanged_at(files[name]):
            return name
    stem = model.path.name.lstrip("._").partition(".")[0] or "model"
    choices = (f"{prefix}{stem}{f'-{number}' if number else ''}.bin" for number in itertools.count())
    name = next(choice for choice in choices if choice in earlier or choice not in files)
    writers[name] = model.save
    return name


def _open_for_saving(folder: Path, prefix: str) -> tuple[Files, set[str]]:
    """The files there, and those of them that make up an earlier save."""
    folder.mkdir(parents=True, exist_ok=True)
    roll_back(folder)
    files = committed_files(folder)
    earlier = {prefix + _WEIGHTS, prefix + _UNIGRAMS} if prefix + _WEIGHTS in files else set()
    with contextlib.suppress(ValueError):  # what is not surely ours stays
        for name in _saved_models(files, prefix, _read_extras(files)) if earlier else ():
            earlier |= {name, _beside(name, _WEIGHTS), _beside(name, _UNIGRAMS)}
    return files, earlier & files.keys()


def save_language_model(model: LanguageModel, folder: str | os.PathLike[str]) -> None:
    files, earlier = _open_for_saving(Path(folder), "")
    writers: Writers = {}
    name = _add_model(writers, files, earlier, "", model.sources[0], model.fusions[0])
    replace_files(Path(folder), writers, earlier - {name})


def save_decoder(
    engine: Engine, model: LanguageModel | MultiLanguageModel | None, folder: str | os.PathLike[str]
) -> None:
    files, earlier = _open_for_saving(Path(folder), f"{MODEL_FOLDER}/")
    writers: Writers = {ALPHABET: _text_writer(engine.alphabet.dumps())}
    fusions, add = model.fusions if model else (), functools.partial(_add_model, writers, files, earlier)
    names = [
        add(f"{MODEL_FOLDER}{f'_{number}' if number > 1 else ''}/", source, fusion)
        for number, (source, fusion) in enumerate(zip(engine.sources, fusions, strict=True), 1)
    ]
    obsolete = (earlier | (files.keys() & {EXTRAS})) - set(names)
    strangers = [name for name in files.keys() - obsolete - set(names) if name.startswith(f"{MODEL_FOLDER}/")]
    if engine.lexicon or names[1:] or engine.tables.scores_tokens or engine.lm_unit != "auto" or strangers:
        extras = {
            "format": _FORMAT,
            "labels": engine.alphabet.names,
            "models": names,
            "weights": [fusion.share for fusion in fusions],
            "lm_unit": engine.lm_unit,
            "lexicon": engine.lexicon and {"words": engine.lexicon.words, "spellings": engine.lexicon.spellings},
        }
        writers[EXTRAS] = _text_writer(json.dumps(extras))
    replace_files(Path(folder), writers, obsolete)
