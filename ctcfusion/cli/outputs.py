"""Where commands write. All of it is checked before the work starts."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args
from urllib.parse import quote

import click

from ctcfusion.cli.options import PATH, frame_option, group_of
from ctcfusion.files.atomic import atomic_write
from ctcfusion.formats.endings import FORMATS_BY_ENDING, SUBTITLES, Format, format_of

if TYPE_CHECKING:
    from ctcfusion import Decoder

_RESULT_ENDINGS = {*FORMATS_BY_ENDING, ".csv", ".png", ".svg", ".pdf", ".npz"} - {""}

transcript_options = group_of(
    click.option(
        "--format", "form", type=click.Choice(get_args(Format)), help="By default, the ending of --output, or text."
    ),
    frame_option,
    click.option("-o", "--output", type=PATH, help="A file; a folder for the subtitles of several utterances."),
)


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    """Find the paths among the values of a command's arguments."""
    for each in inputs:
        if isinstance(each, tuple):
            yield from _paths(each)
        elif isinstance(each, Path):
            yield each


def _may_be_read(file: Path, source: Path) -> bool:
    """Say whether reading `source` may read the file.

    Results may lie beside audio or emissions. In the folder of a model or decoder, text files hold labels and words.
    """
    from ctcfusion.text.label_sources import label_file_in

    if not source.is_dir():
        return source.is_file() and file.samefile(source)
    places = file.parent.resolve() / file.name, file.resolve()  # a model's files are often links
    if not any(place.is_relative_to(source.resolve()) for place in places):
        return False
    ending = file.suffix.lower()
    return ending not in _RESULT_ENDINGS or (ending == ".txt" and label_file_in(source) is not None)


def check_output(output: Path | None, *inputs: object) -> None:
    if output is None:
        return
    if output.is_dir():
        raise IsADirectoryError(f"Cannot write {output}: it is a folder")
    if not output.resolve().parent.is_dir():
        raise FileNotFoundError(f"Cannot write {output}: there is no folder {output.parent}")
    for path in _paths(inputs):
        if output.is_file() and _may_be_read(output, path):
            role = f"a file of the input folder {path}" if path.is_dir() else "one of the inputs"
            raise click.UsageError(f"{output} is {role}, and would be overwritten")


def check_folder(folder: Path | None) -> None:
    if folder is None:
        return
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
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

    def write(self, blocks: Iterable[tuple[str, str]]) -> None:
        """Write transcripts, each of which is the id of an utterance and its text."""
        if self._output is None:
            sys.stdout.writelines(text for _, text in blocks)
        elif self._is_folder:
            self._output.mkdir(parents=True, exist_ok=True)
            for name, text in blocks:
                _write(self._output / f"{_file_stem(name)}.{self.format}", [text])
        else:
            _write(self._output, (text for _, text in blocks))

    def write_as_they_come(self, name: str, parts: Iterable[str]) -> None:
        """Write the parts of one utterance. A file still appears only when it is whole."""
        if self._output is not None:
            self.write([(name, "".join(parts))])
            return
        for part in parts:
            sys.stdout.write(part)
            sys.stdout.flush()


def _file_stem(name: str) -> str:
    """Escape an id, so that it is never a path."""
    return "".join(sign if sign.isalnum() or sign == " " else quote(sign, safe="") for sign in name)


def _write(path: Path, blocks: Iterable[str]) -> None:
    with atomic_write(path) as file:
        file.writelines(block.encode() for block in blocks)
