"""`ctcfusion decode` and `ctcfusion transcribe`."""

from pathlib import Path
from typing import Any

import click

from ctcfusion.cli.inputs import naming_utterances, open_inputs, with_progress
from ctcfusion.cli.options import PATH, Options, decoder_options, group_of, weight_options
from ctcfusion.cli.outputs import TranscriptOutput, transcript_options

_options = group_of(
    decoder_options,
    weight_options,
    click.option("--nbest", type=click.IntRange(min=1), default=1, help="Hypotheses for each utterance, in jsonl."),
    transcript_options,
)


@click.command()
@click.argument("emissions", type=PATH)
@_options
def decode(emissions: Path, **options: Any) -> None:
    """Write the transcripts of EMISSIONS: a .npy, .npz or .safetensors file, or a folder of .npy files.

    \b
    Examples:
      ctcfusion decode test.npz --labels vocab.json --lm model.bin --alpha 0.5 --beta 1
      ctcfusion decode test.npz --decoder tuned --format jsonl --nbest 5
      ctcfusion decode talk.npy --decoder tuned --frame-duration 0.02 -o talk.srt
    """
    _write_transcripts((emissions,), options)


@click.command()
@click.argument("audio", type=PATH, nargs=-1, required=True)
@_options
def transcribe(audio: tuple[Path, ...], **options: Any) -> None:
    """Write the transcripts or subtitles of AUDIO: files of any length, or folders of them.

    \b
    Examples:
      ctcfusion transcribe talk.mp3 --model facebook/wav2vec2-base-960h --lm model.bin -o talk.vtt
      ctcfusion transcribe calls/ --model facebook/wav2vec2-base-960h --decoder tuned --format srt -o subtitles
    """
    _write_transcripts(audio, options)


def _write_transcripts(paths: tuple[Path, ...], options: Options) -> None:
    from ctcfusion.formats.transcripts import as_text, ctm_id, format_transcript
    from ctcfusion.options import NO_OPTIONS

    output = TranscriptOutput(options.pop("output"), options["form"], paths, *options.values())
    if options["nbest"] > 1 and output.format != "jsonl":
        raise click.UsageError("--nbest needs --format jsonl")
    utterances, decoder = open_inputs(paths, options)
    output.check(decoder, len(utterances))
    names = sorted(utterances, key=ctm_id) if output.format == "ctm" else list(utterances)  # sclite needs it sorted
    logits = (utterances[name] for name in names)
    if output.format == "text":
        blocks: Any = map(as_text, names, decoder.decode_many(logits, options["workers"]))
    else:
        lists = decoder._beams_many(NO_OPTIONS, logits, options["workers"], options["nbest"])
        blocks = (
            format_transcript(decoder, found, output.format, name) for name, found in zip(names, lists, strict=True)
        )
    with naming_utterances(names):
        output.write(names, with_progress(blocks, len(names)))
