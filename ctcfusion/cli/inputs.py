"""The utterances and references that commands read."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ctcfusion.cli.decoders import open_acoustic_model, open_decoder
from ctcfusion.cli.options import Options
from ctcfusion.support.messages import some_of
from ctcfusion.support.progress import progress_bar

if TYPE_CHECKING:
    from ctcfusion import AcousticModel, Decoder

T = TypeVar("T")
Utterances = Mapping[str, Any]


class _AudioFiles(Utterances):
    """Logits by id, computed when they are asked for."""

    def __init__(self, paths: dict[str, Path], acoustic: "AcousticModel") -> None:
        self._paths = paths
        self._acoustic = acoustic

    def __getitem__(self, name: str) -> Any:
        return self._acoustic.emit(self._paths[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def readable(self, names: Iterable[str], faults: dict[Path, Exception]) -> Iterator[tuple[str, Any]]:
        names_by_path = {self._paths[name]: name for name in names}
        found = self._acoustic._emit_files(names_by_path, faults)
        return ((names_by_path[path], logits) for path, logits in found)


@contextlib.contextmanager
def reading(utterances: Utterances, names: Iterable[str]) -> Iterator[Iterator[tuple[str, Any]]]:
    """Give the ids with their logits.

    Among several audio files, those that cannot be read are named when all else is done.
    """
    if not isinstance(utterances, _AudioFiles) or len(utterances) == 1:
        yield ((name, utterances[name]) for name in names)
        return
    faults: dict[Path, Exception] = {}
    yield utterances.readable(names, faults)
    if faults:
        causes = "; ".join(map(str, faults.values()))
        raise click.ClickException(f"{len(faults)} of {len(utterances)} files are left out. {causes}")


def open_utterances(paths: Sequence[Path], options: Options) -> tuple[Utterances, "AcousticModel | None"]:
    """Open emissions or, with --model, audio."""
    from ctcfusion.acoustic.audio import AUDIO_SUFFIXES, find_audio
    from ctcfusion.formats.emissions import EmissionFiles, holds_emissions

    is_audio = options["model"] or any(file.suffix.lower() in AUDIO_SUFFIXES for file in (*paths, *paths[0].glob("*")))
    if len(paths) == 1 and (holds_emissions(paths[0]) or not is_audio):
        return EmissionFiles(paths[0]), open_acoustic_model(options)
    audio = find_audio(paths)
    acoustic = open_acoustic_model(options)
    if acoustic is None:
        raise click.UsageError("Audio needs --model")
    return _AudioFiles(audio, acoustic), acoustic


def open_inputs(paths: Sequence[Path], options: Options) -> tuple[Utterances, "Decoder"]:
    utterances, acoustic = open_utterances(paths, options)
    return utterances, open_decoder(options, acoustic)


def matched_references(path: Path, utterances: Utterances) -> list[str]:
    from ctcfusion.formats.references import read_references

    references = read_references(path, list(utterances))
    if references.unused:
        click.echo(f"No emissions for {some_of(references.unused)} in {path}; left out.", err=True)
    return [references.texts[name] for name in utterances]


@contextlib.contextmanager
def naming_utterances(names: Iterable[str]) -> Iterator[None]:
    """Name the utterance of an error by its id, where the library has only counted it."""
    from ctcfusion.runtime.logits import LogitsError

    try:
        yield
    except LogitsError as error:
        if isinstance(error.utterance, int):
            error.utterance = list(names)[error.utterance]
        raise


def with_progress(items: Iterable[T], total: int) -> Iterator[T]:
    return iter(progress_bar(None, items, total=total, unit=" utterances", delay=1))
