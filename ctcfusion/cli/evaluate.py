"""`ctcfusion eval`."""

from pathlib import Path
from typing import Any

import click

from ctcfusion.cli.inputs import matched_references, naming_utterances, open_inputs, with_progress
from ctcfusion.cli.options import PATH, decoder_options, weight_options


@click.command("eval")
@click.argument("emissions", type=PATH)
@click.argument("references", type=PATH)
@decoder_options
@weight_options
@click.option("--top", type=click.IntRange(min=0), default=10, show_default=True, help="Errors listed of each kind.")
@click.option("--worst", type=click.IntRange(min=0), default=5, show_default=True, help="Utterances shown in full.")
def evaluate(emissions: Path, references: Path, top: int, worst: int, **options: Any) -> None:
    """Print the WER and CER on EMISSIONS, or on audio with --model, and explain the errors.

    REFERENCES is TSV, CSV, JSON Lines, or a Kaldi or sclite text file. Case and punctuation do not count for WER.
    Where the labels and the references have them, they count for CER, and that comes first.

    \b
    Examples:
      ctcfusion eval test.npz test.tsv --decoder tuned
      ctcfusion eval logits/ manifest.jsonl --labels tokens.txt --lm model.bin --alpha 0.3
    """
    import ctcfusion

    utterances, decoder = open_inputs([emissions], options)
    wanted = matched_references(references, utterances)
    logits = with_progress(utterances.values(), len(utterances))
    with naming_utterances(utterances):
        report = ctcfusion.evaluate(decoder, logits, wanted, list(utterances), options["workers"])
    click.echo(report.describe(top, worst))
