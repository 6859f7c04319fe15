"""Loading, downloading and saving a decoder's folder."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ctcfusion.files.text import read_text
from ctcfusion.files.transaction import Files, changing, committed_files, replace_files, text_writer
from ctcfusion.lm.folder import earlier_files, find_model, model_writers, read_model, require
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.weights import WEIGHT_NAMES
from ctcfusion.saving.decoder_parts import DecoderParts
from ctcfusion.saving.own_file import EXTRAS_FILE, extras_of, parts_from, read_extras, says_more
from ctcfusion.support.extras import import_extra
from ctcfusion.text.alphabet import Alphabet

ALPHABET_FILE = "alphabet.json"
MODEL_FOLDER = "language_model"

_PROCESSOR_ARGUMENTS = (*WEIGHT_NAMES, "unigram_encoding")


def holds_decoder(folder: Path) -> bool:
    return folder.is_dir() and ALPHABET_FILE in committed_files(folder)


def load_decoder(folder: Path, encoding: str | None, model_class: type[LanguageModel]) -> DecoderParts:
    files = committed_files(folder)
    try:
        alphabet = Alphabet.loads(read_text(require(files, ALPHABET_FILE, folder)))
        extras = read_extras(files)
        models = [model_class(*read_model(files, name, folder, encoding)) for name in _model_names(files, extras)]
        return parts_from(extras, alphabet, models)
    except ValueError as error:
        raise ValueError(f"Cannot load the decoder in {folder}: {error}") from error


def _model_names(files: Files, extras: dict[str, Any]) -> list[str]:
    if "models" in extras:
        return extras["models"]
    return [find_model(files, _model_prefix(1))] if _has_model_files(files) else []


def _model_prefix(number: int) -> str:
    return f"{MODEL_FOLDER}/" if number == 1 else f"{MODEL_FOLDER}_{number}/"


def _has_model_files(names: Iterable[str]) -> bool:
    return any(name.startswith(_model_prefix(1)) for name in names)


def download_decoder(model_id: str, **options: Any) -> str:
    snapshot_download = import_extra("huggingface_hub", "hub", "load_from_hf_hub").snapshot_download
    wanted = [ALPHABET_FILE, EXTRAS_FILE, f"{MODEL_FOLDER}*/*"]
    # Hugging Face's processor passes on its own arguments, and patterns that miss what only we save.
    own = {name: value for name, value in options.items() if name not in _PROCESSOR_ARGUMENTS}
    return snapshot_download(model_id, **own | {"allow_patterns": [*wanted, *(options.get("allow_patterns") or ())]})


def save_decoder(parts: DecoderParts, scores_tokens: bool, folder: Path) -> None:
    extras = extras_of(parts)  # what cannot be saved is refused before the folder is touched
    with changing(folder) as files:
        _replace_save(parts, extras, scores_tokens, folder, files)


def _replace_save(parts: DecoderParts, extras: dict[str, Any], scores_tokens: bool, folder: Path, files: Files) -> None:
    earlier = _earlier_save(files)
    writers = {ALPHABET_FILE: text_writer(parts.alphabet.dumps())}
    names = []
    if model := parts.language_model:
        for number, (source, weights) in enumerate(zip(model._sources, model._weights, strict=True), 1):
            name, own_writers = model_writers(source, weights, _model_prefix(number), files, earlier)
            names.append(name)
            writers |= own_writers

    # A token-level model needs the labels' own names. Among the user's files, our model must be named.
    if says_more(extras) or scores_tokens or _has_model_files(files.keys() - earlier - set(names)):
        writers[EXTRAS_FILE] = text_writer(json.dumps(extras | {"models": names}, default=float))
    replace_files(folder, writers, obsolete=earlier - set(names))


def _earlier_save(files: Files) -> set[str]:
    """The files that a new save may replace or remove."""
    models: list[str] | None = []
    with contextlib.suppress(ValueError):  # then the models are not surely ours, and stay
        models = read_extras(files).get("models")
    return earlier_files(files, _model_prefix(1), models) | (files.keys() & {EXTRAS_FILE})
