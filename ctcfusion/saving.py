"""A decoder in a folder: pyctcdecode's layout, and ctcfusion.json for all that its files cannot hold.

alphabet.json
language_model/     attrs.json, unigrams.txt and the model; __ctcfusion.json if weights set themselves
language_model_2/   the next of several models
ctcfusion.json      only where there is more to say than pyctcdecode's files can hold
"""

import contextlib
import copy
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ctcfusion.files.text import read_text
from ctcfusion.files.transaction import Files, changing, committed_files, replace_files, text_writer
from ctcfusion.lm.folder import FORMAT, earlier_files, find_model, model_writers, read_model, read_own_file, require
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.mixtures import LinearMixture, MultiLanguageModel
from ctcfusion.lm.weights import WEIGHT_NAMES
from ctcfusion.options import NO_OPTIONS, OPTIONS, SearchOptions, checked, given_options
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.support.extras import import_extra
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.hotwords import Hotword
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.patterns import pattern_text


class DecoderParts(NamedTuple):
    alphabet: Alphabet
    language_model: LanguageModel | MultiLanguageModel | None
    lexicon: Lexicon | None
    lm_unit: LMUnit
    options: SearchOptions = NO_OPTIONS
    rescorer: Rescorer | None = None
    frame_duration: float | None = None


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
    """List the files that a new save may replace or remove."""
    models: list[str] | None = []
    with contextlib.suppress(ValueError):  # then the models are not surely ours, and stay
        models = read_extras(files).get("models")
    return earlier_files(files, _model_prefix(1), models) | (files.keys() & {EXTRAS_FILE})


# --- The content of ctcfusion.json.

EXTRAS_FILE = "ctcfusion.json"

_MINUS_INFINITY = "-inf"  # JSON has no number for it
_FIRST_WITH_CASE = 3  # in earlier formats, case does not count in a pattern


def read_extras(files: Files) -> dict[str, Any]:
    """Read what `ctcfusion.json` says, which is nothing if the folder has no such file."""
    return read_own_file(files[EXTRAS_FILE]) if EXTRAS_FILE in files else {}


def parts_from(extras: dict[str, Any], alphabet: Alphabet, models: list[LanguageModel]) -> DecoderParts:
    if extras and extras["format"] < _FIRST_WITH_CASE and alphabet._orthography.case == "mixed":
        extras = _with_caseless_patterns(extras)
    model: LanguageModel | MultiLanguageModel | None = models[0] if models else None
    if len(models) > 1:
        mixture_class = LinearMixture if extras.get("linear") else MultiLanguageModel
        model = mixture_class(models, extras["weights"])
    alphabet = Alphabet(alphabet.labels, alphabet.is_bpe, extras.get("labels"))
    alphabet._unlisted_blank = extras.get("unlisted_blank")
    return DecoderParts(
        alphabet,
        model,
        Lexicon(**extras["lexicon"]) if extras.get("lexicon") else None,
        extras.get("lm_unit", "auto"),
        _read_options(extras["options"]) if extras.get("options") else NO_OPTIONS,
        _read_rescorer(extras["rescorer"]) if extras.get("rescorer") else None,
        extras.get("frame_duration"),
    )


def _with_caseless_patterns(extras: dict[str, Any]) -> dict[str, Any]:
    extras = copy.deepcopy(extras)
    if (options := extras.get("options")) and "pattern" in options:
        options["pattern"] = f"(?i){options['pattern']}"
    if lexicon := extras.get("lexicon"):
        lexicon["patterns"] = [f"(?i){pattern}" for pattern in lexicon.get("patterns", ())]
    return extras


def extras_of(parts: DecoderParts) -> dict[str, Any]:
    """Return the content of `ctcfusion.json`, except for "models", the names of the model files."""
    model = parts.language_model
    return {
        "format": FORMAT,
        "labels": parts.alphabet.names,
        "unlisted_blank": parts.alphabet._unlisted_blank,
        "weights": [weights.share for weights in model._weights] if model else [],
        "linear": isinstance(model, LinearMixture),
        "lm_unit": parts.lm_unit,
        "lexicon": _written_lexicon(parts.lexicon) if parts.lexicon else None,
        "options": _written_options(parts.options),
        "rescorer": parts.rescorer._settings() if parts.rescorer else None,
        "frame_duration": parts.frame_duration,
    }


def says_more(extras: dict[str, Any]) -> bool:
    """Say whether the extras hold anything that pyctcdecode's files do not."""
    has_settings = any(extras[key] for key in ("lexicon", "options", "rescorer", "frame_duration"))
    return (
        has_settings or extras["unlisted_blank"] == "first" or len(extras["weights"]) > 1 or extras["lm_unit"] != "auto"
    )


def _read_options(saved: dict[str, Any]) -> SearchOptions:
    if unknown := saved.keys() - set(SearchOptions._fields):
        raise ValueError(f"{EXTRAS_FILE} has the option {min(unknown)!r}, which this release lacks")
    numbers = {name for name, option in OPTIONS.items() if option.flag_type is float}
    options: dict[str, Any] = {
        name: -math.inf if name in numbers and own == _MINUS_INFINITY else own for name, own in saved.items()
    }
    if isinstance(options.get("hotwords"), list):
        options["hotwords"] = [Hotword(**each) if isinstance(each, dict) else each for each in saved["hotwords"]]
    return checked(SearchOptions(**options))


def _written_options(options: SearchOptions) -> dict[str, Any]:
    if options.lm_start_state is not None:
        raise ValueError("A decoder whose options hold an lm_start_state cannot be saved; pass that to each call")
    given = given_options(options)
    if isinstance(options.hotwords, list):
        given["hotwords"] = [vars(each) if isinstance(each, Hotword) else each for each in options.hotwords]
    if isinstance(options.pattern, re.Pattern):
        given["pattern"] = pattern_text(options.pattern)
    return {name: _MINUS_INFINITY if value == -math.inf else value for name, value in given.items()}


def _written_lexicon(lexicon: Lexicon) -> dict[str, Any]:
    return {"words": lexicon.words, "spellings": lexicon.spellings, "patterns": lexicon.patterns}


def _read_rescorer(saved: dict[str, Any]) -> Rescorer:
    if not isinstance(saved.get("model"), str):
        raise ValueError(f"The rescorer in {EXTRAS_FILE} must give its model by name")
    return Rescorer(**saved)
