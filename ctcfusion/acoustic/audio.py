"""Audio files, as blocks of mono samples."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ctcfusion.support.extras import import_extra

AUDIO_SUFFIXES = frozenset(
    ".aac .aif .aiff .amr .au .caf .flac .m4a .m4b .mkv .mov .mp3 .mp4 .oga .ogg .opus .sph .wav .webm .wma".split()  # noqa: SIM905
)


def read_audio(path: str | os.PathLike[str], rate: int) -> Iterator[np.ndarray]:
    av = import_extra("av", "models", "Reading audio")
    resampler = av.AudioResampler(format="flt", layout="mono", rate=rate)
    with Path(path).expanduser().open("rb") as file:
        try:
            # A playlist could make the library open other files or addresses, so no protocol is allowed.
            with av.open(file, container_options={"protocol_whitelist": "none"}) as container:
                if not container.streams.audio:
                    raise ValueError(f"{path} has no audio")
                for frame in container.decode(audio=0):
                    yield from (block.to_ndarray()[0] for block in resampler.resample(frame))
            yield from (block.to_ndarray()[0] for block in resampler.resample(None))
        except av.FFmpegError as error:
            raise ValueError(f"Cannot read {path} as audio: {error.strerror}") from error


def find_audio(paths: Iterable[Path]) -> dict[str, Path]:
    """By id, which is the name without its ending: these files, and those in and below these folders."""
    found: dict[str, Path] = {}
    for path in paths:
        path.stat()
        inside = (file for file in path.rglob("[!.]*") if file.suffix.lower() in AUDIO_SUFFIXES)
        files = sorted(inside) if path.is_dir() else [path]
        if not files:
            raise ValueError(f"{path} holds no audio files")
        for file in files:
            if found.setdefault(file.stem, file) != file:
                raise ValueError(f"{found[file.stem]} and {file} would both have the id {file.stem!r}; rename one")
    return found
