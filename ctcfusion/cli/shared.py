"""The options and steps that several commands have."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ctcfusion import Decoder
    from ctcfusion.formats.emissions import EmissionFiles

PATH = click.Path(path_type=Path)

_DECODER_OPTIONS = [
    click.option(
        "--labels",
        "--decoder",
        "labels",
        type=PATH,
        required=True,
        help="A JSON list, vocab.json, tokens.txt, or a saved decoder's folder.",
    ),
    click.option("--lm", type=PATH, help="An ARPA file, compressed or not, or a KenLM binary."),
    click.option("--lexicon", type=PATH, help="A closed vocabulary: a word, and perhaps its labels, on each line."),
    click.option("--unigrams", type=PATH, help="The words that count as known to the LM, one a line."),
    click.option("--lm-unit", type=click.Choice(["auto", "word", "token"]), help="What the LM's words are."),
    click.option("--blank", type=int, help="The blank's column, if its name does not tell."),
    click.option("--unk-score-offset", type=float, help="Added to the log10 score of an unknown word."),
    click.option("--beam-width", type=int, help="The most hypotheses kept after a frame."),
    click.option("--beam-prune-logp", type=float, help="Drop hypotheses this far below the best."),
    click.option("--token-min-logp", type=float, help="Do not try labels less likely than this."),
    click.option("--hotword", multiple=True, help="A phrase to favour. May be repeated."),
    click.option("--hotwords", type=PATH, help="A file of phrases, one a line, each perhaps with a tab and a weight."),
    click.option("--hotword-weight", type=float, help="The bonus for each word of a phrase."),
    click.option("--workers", type=click.IntRange(min=1), help="Threads. By default, one for each core."),
]
_WEIGHT_OPTIONS = [
    click.option("--alpha", type=float, help="The weight of the LM."),
    click.option("--beta", type=float, help="The bonus for each word."),
]


def decoder_options(with_weights: bool = True) -> Callable[[Any], Any]:
    options = _DECODER_OPTIONS[:2] + _WEIGHT_OPTIONS * with_weights + _DECODER_OPTIONS[2:]
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


def _given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def open_decoder(options: dict[str, Any]) -> "Decoder":
    from ctcfusion import Decoder, build_decoder

    weights = _given(options, "alpha", "beta", "unk_score_offset")
    parts = _given(options, "lexicon", "unigrams", "lm_unit", "blank")
    if not options["labels"].is_dir():
        decoder = build_decoder(options["labels"], options["lm"], **parts)
    elif options["lm"] or parts:
        saved = Decoder.load_from_dir(options["labels"])
        if saved.language_model and not options["lm"]:
            raise click.UsageError(f"--{min(parts).replace('_', '-')} cannot change a saved decoder; give --lm too")
        parts.setdefault("blank", saved.alphabet.blank)
        decoder = build_decoder(saved.alphabet.names, options["lm"], **parts)
    else:
        decoder = Decoder.load_from_dir(options["labels"])
    if weights and not decoder.language_model:
        raise click.UsageError(f"--{min(weights).replace('_', '-')} has no effect without --lm")
    return decoder.with_params(**weights)


def search_options(options: dict[str, Any]) -> dict[str, Any]:
    from ctcfusion.formats.hotwords import read_hotwords

    search = _given(options, "beam_width", "beam_prune_logp", "token_min_logp", "hotword_weight")
    phrases = [*options["hotword"], *(read_hotwords(options["hotwords"]) if options["hotwords"] else ())]
    return search | {"hotwords": phrases or None}


def refuse_overwriting(output: Path | None, *inputs: object) -> None:
    paths = [path for path in inputs if isinstance(path, Path) and path.is_file()]
    if output and output.is_file() and any(map(output.samefile, paths)):
        raise click.UsageError(f"{output} is one of the inputs, and would be overwritten")


def matched_references(path: Path, files: "EmissionFiles") -> list[str]:
    from ctcfusion.formats.references import name_some, read_references

    references = read_references(path, list(files))
    if references.unused:
        click.echo(f"No emissions for {name_some(references.unused)} in {path}; left out.", err=True)
    return [references.texts[name] for name in files]


@contextlib.contextmanager
def naming_utterances(files: "EmissionFiles") -> Iterator[None]:
    """The library counts utterances; here they have ids."""
    from ctcfusion.runtime.emissions import LogitsError

    try:
        yield
    except LogitsError as error:
        if isinstance(error.utterance, int):
            error.utterance = list(files)[error.utterance]
        raise


def with_progress(results: Iterator[Any], total: int) -> Iterator[Any]:
    from tqdm import tqdm

    return iter(tqdm(results, total=total, unit=" utterances", delay=1, disable=None))
