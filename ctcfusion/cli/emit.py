"""`ctcfusion emit`."""

from pathlib import Path
from typing import Any

import click

from ctcfusion.cli.inputs import open_utterances, reading, with_progress
from ctcfusion.cli.options import PATH, language_option, model_options
from ctcfusion.cli.outputs import check_output


@click.command()
@click.argument("audio", type=PATH, nargs=-1, required=True)
@model_options
@language_option
@click.option("--top-k", type=click.IntRange(min=2), help="Keep only so many labels of each frame, such as 16.")
@click.option("-o", "--output", type=PATH, required=True, help="A .npz file.")
def emit(audio: tuple[Path, ...], top_k: int | None, output: Path, **options: Any) -> None:
    """Save the logits of AUDIO, files or folders, so that they can be decoded many times.

    \b
    Example:
      ctcfusion emit dev/ --model facebook/wav2vec2-base-960h -o dev.npz
    """
    from ctcfusion.formats.emissions import write_emissions

    if output.suffix.lower() != ".npz":
        raise click.UsageError(f"The name of {output} must end in .npz")
    check_output(output, audio, options["model"])
    if not options["model"]:
        raise click.UsageError("Missing option '--model'.")
    utterances = open_utterances(audio, options)[0]
    with reading(utterances, utterances) as pairs:
        write_emissions(output, with_progress(pairs, len(utterances)), top_k)
