"""Decoders in folders, in pyctcdecode's layout.

alphabet.json
language_model/     attrs.json, unigrams.txt and the model
language_model_2/   the next of several models
ctcfusion.json      only where there is more to say than pyctcdecode's files can hold
"""

import contextlib
import json
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from ctcfusion.files.text import read_json, read_text
from ctcfusion.files.transaction import Files, begin_change, committed_files, replace_files, text_writer
from ctcfusion.lm.folder import earlier_files, find_model, model_writers, read_model, require
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.mixtures import LinearMixture, MultiLanguageModel
from ctcfusion.lm.weights import WEIGHT_NAMES
from ctcfusion.options import NO_OPTIONS, SearchOptions, checked
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.support.extras import import_extra
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.hotwords import Hotword
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.patterns import pattern_text

ALPHABET_FILE = "alphabet.json"
MODEL_FOLDER = "language_model"
EXTRAS_FILE = "ctcfusion.json"

_PROCESSOR_ARGUMENTS = (*WEIGHT_NAMES, "unigram_encoding")
_FORMAT = 2
_READABLE_FORMATS = (1, 2)  # format 2 only adds keys


class DecoderParts(NamedTuple):
    alphabet: Alphabet
    language_model: LanguageModel | MultiLanguageModel | None
    lexicon: Lexicon | None
    lm_unit: LMUnit
    options: SearchOptions = NO_OPTIONS
    rescorer: Rescorer | None = None
    frame_duration: float | None = None


def load_decoder(folder: Path, encoding: str | None, model_class: type[LanguageModel]) -> DecoderParts:
    files = committed_files(folder)
    try:
        alphabet = Alphabet.loads(read_text(require(files, ALPHABET_FILE, folder)))
        extras = _read_extras(files)
        names = _model_names(files, extras)
        options = _read_options(extras.get("options", {}))
    except ValueError as error:
        raise ValueError(f"Cannot load the decoder in {folder}: {error}") from error
    models = [model_class(*read_model(files, name, folder, encoding)) for name in names]
    mixture_class = LinearMixture if extras.get("linear") else MultiLanguageModel
    return DecoderParts(
        Alphabet(alphabet.labels, alphabet.is_bpe, extras.get("labels")),
        mixture_class(models, extras["weights"]) if len(models) > 1 else next(iter(models), None),
        Lexicon(**extras["lexicon"]) if extras.get("lexicon") else None,
        extras.get("lm_unit", "auto"),
        options,
        _read_rescorer(extras["rescorer"]) if extras.get("rescorer") else None,
        extras.get("frame_duration"),
    )


def _read_extras(files: Files) -> dict[str, Any]:
    extras = read_json(files[EXTRAS_FILE]) if EXTRAS_FILE in files else {"format": _FORMAT}
    if not isinstance(extras, dict) or extras.get("format") not in _READABLE_FORMATS:
        raise ValueError(f"{files[EXTRAS_FILE]} is damaged, or from a later release of ctcfusion")
    return extras


def _model_names(files: Files, extras: dict[str, Any]) -> list[str]:
    if "models" in extras or not any(name.startswith(f"{MODEL_FOLDER}/") for name in files):
        return extras.get("models", [])
    return [find_model(files, f"{MODEL_FOLDER}/")]


def _read_options(saved: dict[str, Any]) -> SearchOptions:
    if unknown := saved.keys() - set(SearchOptions._fields):
        raise ValueError(f"{EXTRAS_FILE} has the option {min(unknown)!r}, which this release lacks")
    options: dict[str, Any] = {
        name: -math.inf if value == "-inf" and name != "pattern" else value for name, value in saved.items()
    }
    if isinstance(options.get("hotwords"), list):
        options["hotwords"] = [Hotword(**each) if isinstance(each, dict) else each for each in saved["hotwords"]]
    return checked(SearchOptions(**options)) if saved else NO_OPTIONS


def _read_rescorer(saved: dict[str, Any]) -> Rescorer:
    if not isinstance(saved.get("model"), str):
        raise ValueError(f"The rescorer in {EXTRAS_FILE} must give its model by name")
    return Rescorer(**saved)


def _written_options(options: SearchOptions) -> dict[str, Any]:
    if options.lm_start_state is not None:
        raise ValueError("A decoder whose options hold an lm_start_state cannot be saved; pass that to each call")
    given = {name: value for name, value in options._asdict().items() if value is not None}
    if isinstance(options.hotwords, list):
        given["hotwords"] = [vars(each) if isinstance(each, Hotword) else each for each in options.hotwords]
    if isinstance(options.pattern, re.Pattern):
        given["pattern"] = pattern_text(options.pattern)
    return {name: "-inf" if value == -math.inf else value for name, value in given.items()}  # JSON has no infinity


def download_decoder(model_id: str, **options: Any) -> str:
    snapshot_download = import_extra("huggingface_hub", "hub", "load_from_hf_hub").snapshot_download
    wanted = [ALPHABET_FILE, EXTRAS_FILE, f"{MODEL_FOLDER}*/*"]
    # Hugging Face's processor passes on its own arguments, and patterns that miss what only we save.
    own = {name: value for name, value in options.items() if name not in _PROCESSOR_ARGUMENTS}
    return snapshot_download(model_id, **own | {"allow_patterns": [*wanted, *(options.get("allow_patterns") or ())]})


def save_decoder(parts: DecoderParts, scores_tokens: bool, folder: Path) -> None:
    alphabet, model, lexicon, lm_unit, options, rescorer, frame_duration = parts
    settings = {
        "options": _written_options(options),
        "rescorer": rescorer and rescorer._settings(),
        "frame_duration": frame_duration,
    }
    files = begin_change(folder)
    earlier = _earlier_save(files)
    writers = {ALPHABET_FILE: text_writer(alphabet.dumps())}
    names = []
    for number, pair in enumerate(zip(model._sources, model._weights, strict=True) if model else (), 1):
        name, own = model_writers(*pair, f"{MODEL_FOLDER}{f'_{number}' if number > 1 else ''}/", files, earlier)
        names.append(name)
        writers |= own
    obsolete = earlier - set(names)
    has_strangers = any(name.startswith(f"{MODEL_FOLDER}/") for name in files.keys() - earlier - set(names))
    if lexicon or len(names) > 1 or scores_tokens or lm_unit != "auto" or any(settings.values()) or has_strangers:
        extras = {
            "format": _FORMAT,
            "labels": alphabet.names,
            "models": names,
            "weights": [weights.share for weights in model._weights] if model else [],
            "linear": isinstance(model, LinearMixture),
            "lm_unit": lm_unit,
            "lexicon": lexicon
            and {"words": lexicon.words, "spellings": lexicon.spellings, "patterns": lexicon.patterns},
            **settings,
        }
        writers[EXTRAS_FILE] = text_writer(json.dumps(extras, default=float))
    replace_files(folder, writers, obsolete)


def _earlier_save(files: Files) -> set[str]:
    """The files that a new save may replace or remove."""
    models: list[str] | None = []
    with contextlib.suppress(ValueError):  # then the models are not surely ours, and stay
        models = _read_extras(files).get("models")
    return earlier_files(files, f"{MODEL_FOLDER}/", models) | (files.keys() & {EXTRAS_FILE})
