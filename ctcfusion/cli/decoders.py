"""From the options of a command to its decoder."""

import warnings
from typing import TYPE_CHECKING, Any

import click

from ctcfusion.cli.options import SEARCH_FLAGS, Options, flag_of, given, how_labels_are_read

if TYPE_CHECKING:
    from ctcfusion import AcousticModel, Decoder
    from ctcfusion.saving import DecoderParts

_WEIGHTS = "alpha", "beta", "unk_score_offset"


def open_acoustic_model(options: Options) -> "AcousticModel | None":
    from ctcfusion.acoustic.model import AcousticModel

    if not options["model"]:
        return None
    return AcousticModel(options["model"], options["device"], language=options["language"])


def open_decoder(options: Options, acoustic: "AcousticModel | None") -> "Decoder":
    """Make the decoder. What the options name replaces that part of a saved decoder, and the rest of it stays."""
    from ctcfusion import Decoder

    parts = _open_parts(options, acoustic)
    parts = parts._replace(language_model=_open_models(options, parts.language_model))
    decoder = Decoder._from_parts(parts._replace(**given(options, "lexicon", "lm_unit")))
    if not decoder.language_model and (idle := given(options, *_WEIGHTS, "lm_unit")):
        raise click.UsageError(f"{flag_of(idle)} has no effect without --lm")
    return _with_options(decoder.with_params(**given(options, *_WEIGHTS)), options, acoustic)


def _with_options(decoder: "Decoder", options: Options, acoustic: "AcousticModel | None") -> "Decoder":
    from ctcfusion import Rescorer
    from ctcfusion.formats.hotword_files import read_hotwords
    from ctcfusion.options import NO_OPTIONS
    from ctcfusion.tables.hotword_automaton import NO_HOTWORDS

    search = given(options, *SEARCH_FLAGS)
    listed = [phrase for path in options.get("hotwords", ()) for phrase in read_hotwords(path)]
    others = {
        "hotwords": [*options.get("hotword", ()), *listed] or None,
        "rescorer": Rescorer(options["rescore"], device=options["device"]) if options.get("rescore") else None,
        "frame_duration": options.get("frame_duration") or (acoustic.frame_duration if acoustic else None),
    }
    with warnings.catch_warnings(record=True) as faults:
        warnings.simplefilter("always")
        decoder = decoder.with_options(**search, **given(others, *others))
    for fault in faults:
        if decoder._job(NO_OPTIONS).config.hotwords is NO_HOTWORDS:  # none is left, so the option would do nothing
            raise click.UsageError(str(fault.message))
        click.echo(f"Warning: {fault.message}", err=True)
    if "hotword_weight" in search and not decoder.options.hotwords and not given(options, "hotwords"):
        raise click.UsageError("--hotword-weight has no effect without --hotword or --hotwords")
    return decoder


def _open_parts(options: Options, acoustic: "AcousticModel | None") -> "DecoderParts":
    from ctcfusion import Alphabet, LanguageModel
    from ctcfusion.building import model_that_comes_with
    from ctcfusion.saving import DecoderParts, holds_decoder, load_decoder

    if len(options["labels"]) > 1:
        raise click.UsageError("Give one of --labels and --decoder, once")
    if not options["labels"] and acoustic is None:
        raise click.UsageError("Missing option '--labels', '--decoder' or '--model'.")
    source: Any = options["labels"][0] if options["labels"] else acoustic
    reading = how_labels_are_read(options)
    if source is acoustic or not holds_decoder(source):
        model = model_that_comes_with(source) if options.get("lm") == () else None  # `align` takes no model
        return DecoderParts(Alphabet.build_alphabet(source, **reading), model, None, "auto")

    parts = load_decoder(source, None, LanguageModel)
    if not reading:
        return parts
    reading.setdefault("blank", parts.alphabet.blank)
    return parts._replace(alphabet=Alphabet.build_alphabet(parts.alphabet.names, **reading))


def _open_models(options: Options, saved: Any) -> Any:
    """Open the language models. New ones take the weights of the saved one."""
    from ctcfusion import LanguageModel, MultiLanguageModel, mix_language_models

    model = saved
    if models := [LanguageModel(path, options["unigrams"]) for path in options.get("lm", ())]:
        model = mix_language_models(models) if len(models) > 1 else models[0]
        if saved:
            model.reset_params(**saved._weights[0].settings)
    elif options.get("unigrams"):
        raise click.UsageError("--unigrams has no effect without --lm")

    if not options.get("lm_weight"):
        return model
    if not isinstance(model, MultiLanguageModel):
        raise click.UsageError("--lm-weight has no effect without several --lm")
    return model.with_weights(options["lm_weight"])
