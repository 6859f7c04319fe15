"""`ctcfusion decode` and `ctcfusion transcribe`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ctcfusion.cli.decoders import open_acoustic_model, open_decoder
from ctcfusion.cli.inputs import naming_utterances, open_inputs, reading, with_progress
from ctcfusion.cli.options import PATH, Options, decoder_options, flag_of, given, group_of, weight_options
from ctcfusion.cli.outputs import TranscriptOutput, transcript_options

_STANDARD_INPUT = Path("-")
_NAME_OF_INPUT = "stdin"

# In seconds
_PAUSE = 0.8
_LONGEST_SEGMENT = 30.0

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
@click.option("--delay", type=float, help="With -, the most seconds of audio that a frame waits for. 1.8 by default.")
@click.option("--pause", type=click.FloatRange(0), help="With -, the seconds that end a segment. 0.8 by default.")
def transcribe(audio: tuple[Path, ...], **options: Any) -> None:
    """Write the transcripts or subtitles of AUDIO: files of any length, or folders of them.

    With - as AUDIO, it is read from the standard input, and each segment is written as soon as it ends.

    \b
    Examples:
      ctcfusion transcribe talk.mp3 --model facebook/wav2vec2-base-960h --lm model.bin -o talk.vtt
      ctcfusion transcribe calls/ --model facebook/wav2vec2-base-960h --decoder tuned --format srt -o subtitles
      ffmpeg -f alsa -i default -f wav - | ctcfusion transcribe - --model facebook/wav2vec2-base-960h
    """
    if audio == (_STANDARD_INPUT,):
        _write_segments(options)
    elif _STANDARD_INPUT in audio:
        raise click.UsageError("Give - alone, without files")
    elif idle := given(options, "delay", "pause"):
        raise click.UsageError(f"{flag_of(idle)} has no effect unless AUDIO is -")
    else:
        _write_transcripts(audio, options)


def _write_segments(options: Options) -> None:
    from ctcfusion.acoustic.windows import LIVE_DELAY
    from ctcfusion.formats.transcripts import format_segments

    output = TranscriptOutput(options.pop("output"), options["form"], *options.values())
    if options["nbest"] > 1:
        raise click.UsageError("--nbest has no effect if AUDIO is -")
    acoustic = open_acoustic_model(options)
    if acoustic is None:
        raise click.UsageError("Audio needs --model")
    decoder = open_decoder(options, acoustic)
    pause = _PAUSE if options["pause"] is None else options["pause"]
    stream = decoder.stream(
        endpoint_frames=max(round(pause / acoustic.frame_duration), 1),
        max_segment_frames=round(_LONGEST_SEGMENT / acoustic.frame_duration),
    )
    chunks = acoustic.emit_chunks(sys.stdin.buffer, delay=LIVE_DELAY if options["delay"] is None else options["delay"])

    def segments() -> Iterator[Any]:
        try:
            for chunk in chunks:
                yield from stream.feed(chunk)
        except KeyboardInterrupt:  # the usual way to stop a microphone, which must not lose what has been said
            pass
        with contextlib.suppress(ValueError):  # Ctrl-C inside the search has ended the stream
            yield from (rest for rest in stream.finish(nbest=1) if rest.text)

    output.write_as_they_come(_NAME_OF_INPUT, format_segments(decoder, segments(), output.format, _NAME_OF_INPUT))


def _write_transcripts(paths: tuple[Path, ...], options: Options) -> None:
    from ctcfusion.formats.transcripts import as_text, ctm_id, format_transcript
    from ctcfusion.options import NO_OPTIONS

    output = TranscriptOutput(options.pop("output"), options["form"], paths, *options.values())
    if options["nbest"] > 1 and output.format != "jsonl":
        raise click.UsageError("--nbest needs --format jsonl")
    utterances, decoder = open_inputs(paths, options)
    output.check(decoder, len(utterances))
    names = sorted(utterances, key=ctm_id) if output.format == "ctm" else list(utterances)  # sclite needs it sorted
    read: list[str] = []  # the ids of the logits so far

    def blocks(pairs: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, str]]:
        def logits() -> Iterator[Any]:
            for name, matrix in pairs:
                read.append(name)
                yield matrix

        if output.format == "text":
            for place, text in enumerate(decoder.decode_many(logits(), options["workers"])):
                yield read[place], as_text(read[place], text)
            return
        for place, found in enumerate(decoder._beams_many(NO_OPTIONS, logits(), options["workers"], options["nbest"])):
            yield read[place], format_transcript(decoder, found, output.format, read[place])

    with reading(utterances, names) as pairs, naming_utterances(read):
        output.write(with_progress(blocks(pairs), len(names)))
