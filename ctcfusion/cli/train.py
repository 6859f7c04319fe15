"""`ctcfusion train`."""

import sys
from pathlib import Path
from typing import Any

import click

from ctcfusion.cli.convert import names_arpa
from ctcfusion.cli.options import PATH, flag_of, given, how_labels_are_read, reading_options, workers_option
from ctcfusion.cli.outputs import check_output

_STANDARD_INPUT = Path("-")


class _TrainCommand(click.Command):
    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        """Take `--prune 0 0 1`, as lmplz does, for one value."""
        joined: list[str] = []
        for argument in args:
            if joined[-2:-1] == ["--prune"] and argument.isdecimal():
                joined[-1] += f" {argument}"
            else:
                joined.append(argument)
        return super().parse_args(context, joined)


def _counts(text: str) -> list[int]:
    return [int(count) for count in text.replace(",", " ").split()]


def _column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


@click.command(cls=_TrainCommand)
@click.argument("text", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, help="A KenLM binary, or ARPA if it ends in .arpa(.gz).")
@click.option("--order", type=int, default=4, show_default=True, help="The length of the longest n-grams.")
@click.option("--prune", type=_counts, metavar="COUNTS", help="For each order, the highest count left out: 0 0 1.")
@click.option("--labels", type=PATH, help="The CTC model's labels. Raw text is then written as they would write it.")
@reading_options
@click.option("--column", type=_column, metavar="NAME", help="Of a table or JSON, the one with the text.")
@click.option("--unit", type=click.Choice(["word", "token"]), default="word", help="Token: characters or word pieces.")
@click.option("--memory", help="For the work, beside the finished model, such as 2G. By default 500M.")
@workers_option
def train(text: tuple[Path, ...], output: Path, order: int, labels: Path | None, **options: Any) -> None:
    """Train an n-gram model on TEXT: files, compressed or not, with a sentence on each line, or - for standard input.

    \b
    Examples:
      ctcfusion train manual.txt emails.txt.gz --labels vocab.json -o model.bin
      ctcfusion train corpus.txt --order 5 --prune 0 0 1 -o model.arpa.gz
    """
    from ctcfusion import Alphabet, train_language_model

    check_output(output, text, labels)
    reading = how_labels_are_read(options)
    if reading and not labels:
        raise click.UsageError(f"{flag_of(reading)} has no effect without --labels")
    for path in text:  # a mistyped name should not show only after the other files have been read
        if path != _STANDARD_INPUT:
            path.stat()
    model = train_language_model(
        [sys.stdin.buffer if path == _STANDARD_INPUT else path for path in text],  # type: ignore[arg-type]
        order,
        labels=labels and Alphabet.build_alphabet(labels, **reading),
        pool=options["workers"],
        **given(options, "prune", "column", "unit", "memory"),
    )
    if names_arpa(output):
        model.save_arpa(output)
    else:
        model.save_binary(output)
