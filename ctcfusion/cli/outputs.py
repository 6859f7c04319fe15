"""Where commands write. All of it is checked before the work starts."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args
from urllib.parse import quote

import click

from ctcfusion.cli.options import PATH, frame_option, group_of
from ctcfusion.files.atomic import atomic_write
from ctcfusion.formats.endings import SUBTITLES, Format, format_of

if TYPE_CHECKING:
    from ctcfusion import Decoder

_RESULTS = {".txt", ".text", ".tsv", ".jsonl", ".ctm", ".srt", ".vtt", ".csv", ".png", ".svg", ".pdf", ".npz"}

transcript_options = group_of(
    click.option(
        "--format", "form", type=click.Choice(get_args(Format)), help="By default, the ending of --output, or text."
    ),
    frame_option,
    click.option("-o", "--output", type=PATH, help="A file; a folder for the subtitles of several utterances."),
)


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    for each in inputs:
        yield from _paths(each) if isinstance(each, tuple) else [each] if isinstance(each, Path) else ()


def check_output(output: Path | None, *inputs: object) -> None:
    """A file in an input folder counts as an input, unless it is of a kind that only commands write there."""
    if output is None:
        return
    if output.is_dir():
        raise IsADirectoryError(f"Cannot write {output}: it is a folder")
    if not output.resolve().parent.is_dir():
        raise FileNotFoundError(f"Cannot write {output}: there is no folder {output.parent}")
    for path in _paths(inputs):
        is_inside = path.is_dir() and output.resolve().is_relative_to(path.resolve())
        is_read = is_inside and (output.suffix.lower() not in _RESULTS or output.name == "unigrams.txt")
        if output.is_file() and (is_read or (path.is_file() and output.samefile(path))):
            raise click.UsageError(f"{output} is one of the inputs, and would be overwritten")


def check_folder(folder: Path | None) -> None:
    nearest = next((path for path in (folder, *folder.parents) if path.exists()), None) if folder else None
    if nearest and not nearest.is_dir():
        raise NotADirectoryError(f"Cannot make the folder {folder}: {nearest} is a file")


class TranscriptOutput:
    """The standard output, a file, or a folder with a file of subtitles for each utterance."""

    def __init__(self, output: Path | None, form: Format | None, *inputs: object) -> None:
        self.format: Format = form or (format_of(output) if output else "text")
        self._output = output
        is_file = output is not None and (output.suffix.lower() == f".{self.format}" or output.exists())
        self._is_folder = self.format in SUBTITLES and output is not None and (output.is_dir() or not is_file)
        if self._is_folder:
            check_folder(output)
        else:
            check_output(output, *inputs)

    def check(self, decoder: "Decoder", count: int) -> None:
        if self.format in ("ctm", *SUBTITLES) and not decoder.frame_duration:
            raise click.UsageError(f"{self.format} needs --frame-duration, the seconds that one frame covers")
        if self.format in SUBTITLES and count > 1 and not self._is_folder:
            raise click.UsageError(
                f"There are {count} utterances, so {self.format} needs a folder as --output, and --format {self.format}"
            )

    def write(self, names: Iterable[str], blocks: Iterable[str]) -> None:
        if self._output is None:
            sys.stdout.writelines(blocks)
        elif self._is_folder:
            self._output.mkdir(parents=True, exist_ok=True)
            for name, block in zip(names, blocks, strict=True):
                stem = "".join(c if c.isalnum() or c == " " else quote(c, safe="") for c in name)  # never a path
                _write(self._output / f"{stem}.{self.format}", [block])
        else:
            _write(self._output, blocks)


def _write(path: Path, blocks: Iterable[str]) -> None:
    with atomic_write(path) as file:
        file.writelines(block.encode() for block in blocks)
