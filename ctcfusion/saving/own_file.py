"""ctcfusion.json: all about a decoder that pyctcdecode's files cannot hold."""

import copy
import math
import re
from typing import Any

from ctcfusion.files.transaction import Files
from ctcfusion.lm.folder import FORMAT, read_own_file
from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.mixtures import LinearMixture, MultiLanguageModel
from ctcfusion.options import NO_OPTIONS, SearchOptions, checked, given_options
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.saving.decoder_parts import DecoderParts
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.hotwords import Hotword
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.patterns import pattern_text

EXTRAS_FILE = "ctcfusion.json"

_MINUS_INFINITY = "-inf"  # JSON has no number for it
_FIRST_WITH_CASE = 3  # in earlier formats, case does not count in a pattern


def read_extras(files: Files) -> dict[str, Any]:
    """Empty if the folder has no such file."""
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
    """Without "models", the names of the model files."""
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
    """Than pyctcdecode's files do."""
    has_settings = any(extras[key] for key in ("lexicon", "options", "rescorer", "frame_duration"))
    return (
        has_settings or extras["unlisted_blank"] == "first" or len(extras["weights"]) > 1 or extras["lm_unit"] != "auto"
    )


def _read_options(saved: dict[str, Any]) -> SearchOptions:
    if unknown := saved.keys() - set(SearchOptions._fields):
        raise ValueError(f"{EXTRAS_FILE} has the option {min(unknown)!r}, which this release lacks")
    options = dict(saved)
    for name in ("beam_prune_logp", "token_min_logp"):
        if options.get(name) == _MINUS_INFINITY:
            options[name] = -math.inf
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
