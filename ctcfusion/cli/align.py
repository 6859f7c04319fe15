"""`ctcfusion align`."""

from pathlib import Path
from typing import Any

import click

from ctcfusion.cli.inputs import open_inputs
from ctcfusion.cli.options import PATH, label_options
from ctcfusion.cli.outputs import TranscriptOutput, transcript_options


@click.command()
@click.argument("recording", type=PATH)
@click.argument("text", type=PATH)
@label_options
@transcript_options
def align(recording: Path, text: Path, output: Path | None, **options: Any) -> None:
    """Find the times of each line of TEXT in a RECORDING: audio, or the emissions of one utterance.

    The text may be as people write it. Speech that it lacks is skipped, and words that were not spoken get no times.
    Subtitles in SRT or WebVTT keep their cues and styling, and get new times.

    \b
    Examples:
      ctcfusion align talk.mp3 talk.txt --model facebook/wav2vec2-base-960h -o talk.srt
      ctcfusion align talk.npy talk.txt --labels vocab.json --format jsonl
      ctcfusion align talk.mp4 old.srt --model facebook/wav2vec2-base-960h -o new.srt
    """
    from ctcfusion.alignment.transcript import read_transcript
    from ctcfusion.formats.transcripts import format_transcript

    target = TranscriptOutput(output, options["form"], recording, text, *options.values())
    transcript = read_transcript(text)
    if not transcript.strip():
        raise ValueError(f"{text} is empty")
    utterances, decoder = open_inputs([recording], options)
    if len(utterances) > 1:
        raise click.UsageError(f"{recording} has {len(utterances)} utterances, and align takes one")
    target.check(decoder, 1)
    ((name, logits),) = utterances.items()
    aligned = decoder.align_transcript(logits, transcript)
    target.write([(name, format_transcript(decoder, aligned, target.format, name))])
    unspoken = sum(segment.start is None for segment in aligned.segments)
    if unspoken or aligned.gaps:
        click.echo(f"Lines not spoken: {unspoken}. Stretches of speech not in the text: {len(aligned.gaps)}.", err=True)
