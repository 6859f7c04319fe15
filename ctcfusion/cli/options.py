"""The options that several commands have, and the decoder that they describe."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ctcfusion import AcousticModel, Decoder

Options = dict[str, Any]


class _Path(click.Path):
    def convert(self, value: Any, parameter: Any, context: Any) -> Path:
        return Path(value).expanduser()


class _Label(click.ParamType):
    name = "column or name"

    def convert(self, value: Any, parameter: Any, context: Any) -> int | str:
        return int(value) if value.removeprefix("-").isdecimal() else value


PATH = _Path()


def group_of(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


model_options = group_of(
    click.option("--model", help="A Hugging Face CTC model, by name or folder. It gives the labels, and reads audio."),
    click.option("--device", help="Where neural models run, such as cpu. By default, on a GPU if there is one."),
)
reading_options = group_of(
    click.option("--blank", type=_Label(), help="The blank, if the labels do not tell."),
    click.option("--space", type=_Label(), help="The label between words, if the labels do not tell."),
    click.option("--style", help="How the labels mark words, such as phones."),
    click.option("--language", help="Which to take from a vocabulary of several languages."),
)
label_options = group_of(
    click.option(
        "--labels",
        "--decoder",
        "labels",
        type=PATH,
        multiple=True,
        help="A JSON list, vocab.json, tokens.txt, or a saved decoder's folder.",
    ),
    model_options,
    reading_options,
)
decoder_options = group_of(
    label_options,
    click.option("--lm", type=PATH, multiple=True, help="An ARPA file or KenLM binary. Several are mixed linearly."),
    click.option("--lm-weight", type=float, multiple=True, help="The share of each --lm. By default they are equal."),
    click.option("--lexicon", type=PATH, help="A closed vocabulary: a word, and perhaps its labels, on each line."),
    click.option("--unigrams", type=PATH, help="The words that count as known to the LM, one a line."),
    click.option("--lm-unit", type=click.Choice(["auto", "word", "token"]), help="What the LM's words are."),
    click.option("--unk-score-offset", type=float, help="Added to the log10 score of an unknown word."),
    click.option("--beam-width", type=int, help="The most hypotheses kept after a frame."),
    click.option("--beam-prune-logp", type=float, help="Drop hypotheses this far below the best."),
    click.option("--token-min-logp", type=float, help="Do not try labels less likely than this."),
    click.option("--hotword", multiple=True, help="A phrase to favour. May be repeated."),
    click.option(
        "--hotwords", type=PATH, multiple=True, help="A file of phrases, each perhaps with a tab and a weight."
    ),
    click.option("--hotword-weight", type=float, help="The bonus for each word of a phrase."),
    click.option("--pattern", help="A regular expression that each whole text must match."),
    click.option("--rescore", metavar="NAME", help="A Hugging Face causal language model, for a second pass."),
    click.option("--workers", type=click.IntRange(min=1), help="Threads. By default, one for each core."),
)
weight_options = group_of(
    click.option("--alpha", type=float, help="The weight of the LM."),
    click.option("--beta", type=float, help="The bonus for each word."),
)
frame_option = click.option(
    "--frame-duration",
    type=click.FloatRange(0, min_open=True),
    help="In seconds: 0.02 for wav2vec2. Times need it, unless --model or a saved decoder gives it.",
)


def given(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if options.get(name) not in (None, ())}


def _flag(options: Options) -> str:
    return f"--{min(options).replace('_', '-')}"


def open_acoustic_model(options: Options) -> "AcousticModel | None":
    from ctcfusion.acoustic.model import AcousticModel

    return AcousticModel(options["model"], options["device"]) if options["model"] else None


def open_decoder(options: Options, acoustic: "AcousticModel | None") -> "Decoder":
    """What the options name replaces that part of a saved decoder, and the rest of it stays."""
    from ctcfusion import Decoder, Rescorer
    from ctcfusion.formats.hotwords import read_hotwords

    parts = _open_parts(options, acoustic)
    parts = parts._replace(language_model=_open_models(options, parts.language_model))
    decoder = Decoder._from_parts(parts._replace(**given(options, "lexicon", "lm_unit")))
    if not decoder.language_model and (idle := given(options, "alpha", "beta", "unk_score_offset", "lm_unit")):
        raise click.UsageError(f"{_flag(idle)} has no effect without --lm")
    search = given(options, "beam_width", "beam_prune_logp", "token_min_logp", "hotword_weight", "pattern")
    listed = [phrase for path in options.get("hotwords", ()) for phrase in read_hotwords(path)]
    decoder = decoder.with_params(**given(options, "alpha", "beta", "unk_score_offset")).with_options(
        **search,
        hotwords=[*options.get("hotword", ()), *listed] or None,
        rescorer=Rescorer(options["rescore"], device=options["device"]) if options.get("rescore") else None,
        frame_duration=options.get("frame_duration") or (acoustic.frame_duration if acoustic else None),
    )
    if "hotword_weight" in search and not decoder.options.hotwords and not given(options, "hotwords"):
        raise click.UsageError("--hotword-weight has no effect without --hotword or --hotwords")
    return decoder


def _open_parts(options: Options, acoustic: "AcousticModel | None") -> Any:
    from ctcfusion import Alphabet, LanguageModel
    from ctcfusion.formats.saved_decoder import ALPHABET_FILE, DecoderParts, load_decoder

    if len(options["labels"]) > 1:
        raise click.UsageError("Give one of --labels and --decoder, once")
    path, reading = next(iter(options["labels"]), None), given(options, "blank", "space", "style", "language")
    if path is None and acoustic is None:
        raise click.UsageError("Missing option '--labels', '--decoder' or '--model'.")
    if path and path.is_dir() and ((path / ALPHABET_FILE).exists() or not (path / "vocab.json").exists()):
        parts = load_decoder(path, None, LanguageModel)
        if not reading:
            return parts
        reading.setdefault("blank", parts.alphabet.blank)
        return parts._replace(alphabet=Alphabet.build_alphabet(parts.alphabet.names, **reading))
    return DecoderParts(Alphabet.build_alphabet(path or acoustic, **reading), None, None, "auto")  # type: ignore[arg-type]


def _open_models(options: Options, saved: Any) -> Any:
    from ctcfusion import LanguageModel, MultiLanguageModel, mix_language_models

    paths, shares = options.get("lm", ()), options.get("lm_weight") or None
    if not paths and options.get("unigrams"):
        raise click.UsageError("--unigrams has no effect without --lm")
    models = [LanguageModel(path, options["unigrams"]) for path in paths]
    model: Any = mix_language_models(models) if len(models) > 1 else next(iter(models), saved)
    if shares and not isinstance(model, MultiLanguageModel):
        raise click.UsageError("--lm-weight has no effect without several --lm")
    if models and saved:
        model.reset_params(*saved._weights[0][:4])
    return model.with_weights(shares) if shares else model
