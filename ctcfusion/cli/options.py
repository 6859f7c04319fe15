"""The options that several commands have."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from ctcfusion.options import OPTIONS

Options = dict[str, Any]


class _Path(click.Path):
    def convert(self, value: Any, parameter: Any, context: Any) -> Path:
        return Path(value).expanduser()


class _Label(click.ParamType):
    name = "column or name"

    def convert(self, value: Any, parameter: Any, context: Any) -> int | str:
        return int(value) if value.removeprefix("-").isdecimal() else value


class _ModelName(click.ParamType):
    """A model's name or folder. A folder becomes a path, so that its files count as inputs."""

    name = "name"

    def convert(self, value: Any, parameter: Any, context: Any) -> str | Path:
        folder = Path(value).expanduser()
        return folder if value and folder.is_dir() else value


PATH = _Path()


def group_of(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


SEARCH_FLAGS = [name for name, option in OPTIONS.items() if option.flag_type]
"""These search options go from the command line to the decoder as they are."""


def _search_options() -> Iterator[Callable[[Any], Any]]:
    for name in SEARCH_FLAGS:
        option = OPTIONS[name]
        yield click.option(f"--{name.replace('_', '-')}", type=option.flag_type, help=option.help.capitalize())


model_options = group_of(
    click.option(
        "--model",
        type=_ModelName(),
        help="A Hugging Face CTC model, by name or folder. It gives the labels, and reads audio.",
    ),
    click.option("--device", help="Where neural models run, such as cpu. By default, on a GPU if there is one."),
)
language_option = click.option("--language", help="Which to take from a model or vocabulary of several languages.")
reading_options = group_of(
    click.option("--blank", type=_Label(), help="The blank, if the labels do not tell."),
    click.option("--space", type=_Label(), help="The label between words, if the labels do not tell."),
    click.option("--style", help="How the labels mark words, such as sentencepiece; for phones, words."),
    language_option,
)
workers_option = click.option("--workers", type=click.IntRange(min=1), help="Threads. By default, one for each core.")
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
    click.option("--unk-score-offset", type=float, help="Added to an unknown word's log10 score, not its spelling's."),
    *_search_options(),
    click.option("--hotword", multiple=True, help="A phrase to favour. May be repeated."),
    click.option(
        "--hotwords", type=PATH, multiple=True, help="A file of phrases, each perhaps with a tab and a weight."
    ),
    click.option("--rescore", type=_ModelName(), help="A Hugging Face causal language model, for a second pass."),
    workers_option,
)
weight_options = group_of(
    click.option("--alpha", type=float, help="The weight of the LM. By default it sets itself."),
    click.option("--beta", type=float, help="The bonus for each word. By default it sets itself."),
)
frame_option = click.option(
    "--frame-duration",
    type=click.FloatRange(0, min_open=True),
    help="In seconds: 0.02 for wav2vec2. Times need it, unless --model or a saved decoder gives it.",
)


def given(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if options.get(name) not in (None, ())}


def how_labels_are_read(options: Options) -> Options:
    """Return those of `reading_options` that were given."""
    return given(options, "blank", "space", "style", "language")


def flag_of(options: Options) -> str:
    """Return the flag of one of `reading_options`."""
    return f"--{min(options).replace('_', '-')}"
