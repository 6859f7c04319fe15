"""`ctcfusion decode`."""

import functools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from ctcfusion.cli import shared
from ctcfusion.files.atomic import atomic_write

_FORMATS = ("text", "jsonl", "ctm", "srt")


@click.command()
@click.argument("emissions", type=shared.PATH)
@shared.decoder_options()
@click.option("--format", "form", type=click.Choice(_FORMATS), help="By default, the ending of --output, or text.")
@click.option("--nbest", type=click.IntRange(min=1), default=1, help="Hypotheses for each utterance, in jsonl.")
@click.option(
    "--frame-duration",
    type=click.FloatRange(0, min_open=True),
    help="In seconds: 0.02 for wav2vec2. Needed for ctm and srt.",
)
@click.option("-o", "--output", type=shared.PATH, help="A file; a folder for the subtitles of several utterances.")
def decode(
    emissions: Path, form: str | None, nbest: int, frame_duration: float | None, output: Path | None, **options: Any
) -> None:
    """Write the transcripts of EMISSIONS: a .npy, .npz or .safetensors file, or a folder of .npy files.

    \b
    Examples:
      ctcfusion decode test.npz --labels vocab.json --lm model.bin --alpha 0.5 --beta 1
      ctcfusion decode test.npz --decoder tuned --format jsonl --nbest 5
      ctcfusion decode talk.npy --decoder tuned --frame-duration 0.02 -o talk.srt
    """
    from ctcfusion.formats.emissions import EmissionFiles

    form = form or next((name for name in _FORMATS if output and output.suffix.lower() == f".{name}"), "text")
    if form in ("ctm", "srt") and not frame_duration:
        raise click.UsageError(f"{form} needs --frame-duration, the seconds that one frame covers")
    if nbest > 1 and form != "jsonl":
        raise click.UsageError("--nbest needs --format jsonl")
    files = EmissionFiles(emissions)
    to_folder = form == "srt" and output is not None and (output.is_dir() or output.suffix.lower() != ".srt")
    if form == "srt" and len(files) > 1 and not to_folder:
        raise click.UsageError(f"{emissions} has {len(files)} utterances, so srt needs a folder as --output")
    shared.refuse_overwriting(output, emissions, *options.values())
    with shared.naming_utterances(files):
        blocks = shared.with_progress(_blocks(files, form, nbest, frame_duration, options), len(files))
        if output is None:
            sys.stdout.writelines(blocks)
        elif to_folder:
            output.mkdir(parents=True, exist_ok=True)
            for name, block in zip(files, blocks, strict=True):
                # An id is a name and never a path.
                _write(
                    output / f"{''.join(c if c.isalnum() or c == ' ' else quote(c, safe='') for c in name)}.srt",
                    [block],
                )
        else:
            _write(output, blocks)


def _write(path: Path, blocks: Iterable[str]) -> None:
    with atomic_write(path) as file:
        file.writelines(block.encode() for block in blocks)


def _blocks(files: Any, form: str, nbest: int, duration: Any, options: dict[str, Any]) -> Any:
    from ctcfusion.formats import transcripts
    from ctcfusion.options import SearchOptions
    from ctcfusion.runtime.pools import lazy_chunks, map_lazily

    decoder, search = shared.open_decoder(options), shared.search_options(options)
    if form == "text":
        return map(transcripts.as_text, files, decoder.decode_many(files.values(), options["workers"], **search))
    job = functools.partial(decoder._job(SearchOptions(**search)).beams, nbest, False)
    writers = {
        "jsonl": lambda name, found: transcripts.as_jsonl(name, found, duration),
        "ctm": lambda name, found: transcripts.as_ctm(name, found[0], duration),
        "srt": lambda name, found: transcripts.as_srt(found[0], decoder.alphabet.pieces, duration),
    }
    return map(writers[form], files, map_lazily(job, lazy_chunks(files.values()), options["workers"]))
