"""The command line. Commands import the decoder only when they run, so that help is instant."""

import io
import sys
from typing import Any

import click

from ctcfusion import __version__
from ctcfusion.cli.align import align
from ctcfusion.cli.convert import convert
from ctcfusion.cli.decode import decode, transcribe
from ctcfusion.cli.emit import emit
from ctcfusion.cli.evaluate import evaluate
from ctcfusion.cli.info import info
from ctcfusion.cli.train import train
from ctcfusion.cli.tune import tune


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        """Run a command, and report a user's mistake in one line."""
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from error
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            raise click.ClickException(" ".join(str(error).split("\n"))) from error


@click.group(
    cls=_Commands,
    commands=[transcribe, emit, decode, align, train, tune, evaluate, info, convert],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Turn the output of a CTC model into text, with a KenLM language model.

    \b
    Examples:
      ctcfusion train text.txt --labels vocab.json -o model.bin
      ctcfusion transcribe talk.mp3 --model facebook/wav2vec2-base-960h --lm model.bin -o talk.vtt
      ctcfusion tune dev.npz dev.tsv --labels vocab.json --lm model.arpa --save tuned
      ctcfusion decode test.npz --decoder tuned
      ctcfusion eval test.npz test.tsv --decoder tuned
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
