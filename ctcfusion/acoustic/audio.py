"""Audio in any of its forms, as blocks of mono samples at one rate.

A file is read as a player plays it: its default track, on the clock of its container, with all its channels.
"""

import contextlib
import io
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ctcfusion.runtime.logits import to_numpy
from ctcfusion.support.extras import import_extra

AudioFile: TypeAlias = str | os.PathLike[str] | bytes | BinaryIO
Audio: TypeAlias = AudioFile | ArrayLike | Iterable[ArrayLike]

AUDIO_SUFFIXES = frozenset(
    ".aac .aif .aiff .amr .au .caf .flac .m4a .m4b .mkv .mov .mp3 .mp4 .oga .ogg .opus .sph .wav .webm .wma".split()  # noqa: SIM905
)

_MOST_CHANNELS = 64  # a block that is wider has its channels first
_JITTER = 0.05  # seconds, by which the times of a container may be off
_OPPOSED = -0.5  # the correlation below which a channel is in opposite phase to the loudest

# A playlist could make the library open other files or addresses, so no protocol is allowed.
_OPTIONS = {"protocol_whitelist": "none"}
# A pipe may be live, and the usual probing would wait for its first five seconds.
_PIPE_OPTIONS = _OPTIONS | {"probesize": "4096", "analyzeduration": "1"}


class _Stretch(NamedTuple):
    samples: np.ndarray  # of shape (samples, channels), from -1 to 1
    rate: int


def is_file(audio: Audio) -> bool:
    return isinstance(audio, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(audio, "read")


def is_samples(audio: Any) -> bool:
    """Say whether the audio is all its samples at once, and not in blocks."""
    return hasattr(audio, "shape") or (isinstance(audio, list | tuple) and not (audio and np.ndim(audio[0])))


def is_pipe(audio: Any) -> bool:
    return hasattr(audio, "read") and not (hasattr(audio, "seekable") and audio.seekable())


def read_audio(audio: Any, rate: int, own_rate: int | None = None) -> Iterator[np.ndarray]:
    """Read audio at `rate`. `own_rate` is that of samples, if it is not `rate`. A file states its own."""
    if is_file(audio):
        stretches = _read_file(audio)
    else:
        stretches = (_Stretch(_as_channels(block), own_rate or rate) for block in _blocks_of(audio, own_rate or rate))
    for (source_rate, _), run in itertools.groupby(stretches, lambda own: (own.rate, own.samples.shape[1])):
        mono = _mixed(stretch.samples for stretch in run)
        yield from mono if source_rate == rate else _resampled(mono, source_rate, rate)


def _blocks_of(audio: Any, rate: int) -> Iterable[Any]:
    if is_samples(audio):
        samples = _with_channels_last(to_numpy(audio))
        return np.array_split(samples, len(samples) // rate + 1)
    if not isinstance(audio, Iterable):
        raise TypeError(f"audio must be a file, samples or blocks of samples, not {type(audio).__name__}")
    return audio


def _with_channels_last(samples: np.ndarray) -> np.ndarray:
    if samples.dtype.kind not in "fiu":
        raise TypeError("Samples must be numbers. For raw bytes, say their type: np.frombuffer(block, np.int16)")
    if samples.ndim == 2 and samples.shape[1] > _MOST_CHANNELS:
        samples = samples.T
    if samples.ndim not in (1, 2) or samples.shape[1:] > (_MOST_CHANNELS,):
        raise ValueError(f"Samples must have the shape (samples,) or (samples, channels), not {samples.shape}")
    return samples if samples.ndim == 2 else samples[:, None]


def _as_channels(block: Any) -> np.ndarray:
    """Return the samples by channel. They are copied, since a microphone fills the same buffer again."""
    samples = _with_channels_last(to_numpy(block))
    floats = samples.astype(np.float32)
    if samples.dtype.kind == "f":
        return floats
    limits = np.iinfo(samples.dtype)
    half_range = (limits.max - limits.min + 1) / 2
    return (floats - np.float32(limits.min + half_range)) / np.float32(half_range)


def _mixed(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Return the mean of the channels. One that would cancel the loudest is turned over first."""
    products: Any = 0.0
    for block in blocks:
        if block.shape[1] == 1:
            yield block[:, 0]
            continue
        products = products + block.T.astype(float) @ block
        energies = np.diag(products)
        loudest = energies.argmax()
        is_opposed = products[loudest] < _OPPOSED * np.sqrt(energies * energies[loudest])
        yield block @ (np.where(is_opposed, -1, 1) / block.shape[1]).astype(np.float32)


def _resampled(blocks: Iterable[np.ndarray], source_rate: int, rate: int) -> Iterator[np.ndarray]:
    av = import_extra("av", "models", "Changing the sampling rate")
    resampler = av.AudioResampler(format="flt", layout="mono", rate=rate)
    for block in filter(len, blocks):
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block[None]), format="flt", layout="mono")
        frame.sample_rate = source_rate
        yield from (resampled.to_ndarray()[0] for resampled in resampler.resample(frame))
    yield from (resampled.to_ndarray()[0] for resampled in resampler.resample(None))


def _read_file(audio: Any) -> Iterator[_Stretch]:
    av = import_extra("av", "models", "Reading audio")
    is_path = isinstance(audio, str | os.PathLike)
    name = str(audio if is_path else getattr(audio, "name", "the input"))
    with contextlib.ExitStack() as stack:
        if is_path:
            audio = stack.enter_context(Path(audio).expanduser().open("rb"))
        elif not hasattr(audio, "read"):
            audio = io.BytesIO(audio)
        options = _OPTIONS
        if is_pipe(audio):
            audio, options = _Pipe(audio), _PIPE_OPTIONS
        try:
            container = stack.enter_context(av.open(audio, "r", container_options=options))
            if not container.streams.audio:
                raise ValueError(f"{name} has no audio")
            damage = _Damage()
            yield from _on_the_clock(av, container, _frames_of(av, container, damage), damage)
        except av.FFmpegError as error:
            raise ValueError(f"Cannot read {name} as audio: {error.strerror}") from error
    if damage.seconds:
        message = f"{name} is damaged or has holes: {damage.seconds:.2f} s without audio stay as silence"
        warnings.warn(message, stacklevel=2)
    elif damage.fault:
        warnings.warn(f"{name} is damaged or cut off ({damage.fault.strerror}). The rest was read", stacklevel=2)


@dataclass
class _Damage:
    fault: Any = None  # the last that FFmpeg reported
    seconds: float = 0.0  # that the track lacks between its start and its end


class _Pipe:
    """A file that gives what has arrived. A buffered one would wait until it has all that is asked for."""

    def __init__(self, file: Any) -> None:
        self.read = getattr(file, "read1", file.read)


def _frames_of(av: Any, container: Any, damage: _Damage) -> Iterator[Any]:
    """Yield a track's frames. A packet that cannot be decoded is passed over, and a file that breaks off ends there."""
    frame = None
    try:
        for packet in container.demux(container.streams.best("audio")):
            try:
                for frame in packet.decode():
                    yield frame
            except av.FFmpegError as error:
                damage.fault = error
    except av.FFmpegError as error:
        damage.fault = error
    if damage.fault and frame is None:
        raise damage.fault


def _on_the_clock(av: Any, container: Any, frames: Iterable[Any], damage: _Damage) -> Iterator[_Stretch]:
    """Put silence where the track has no audio for a while. A clock that goes back starts anew, as on a join."""
    origin = (container.start_time or 0) / av.time_base
    played = 0.0
    first_rate = None
    for _, run in itertools.groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        to_floats = av.AudioResampler(format="flt")
        for frame in run:
            rate = frame.sample_rate
            channels = frame.layout.nb_channels
            first_rate = first_rate or rate
            if rate != first_rate:
                origin = math.nan  # a raw stream has no clock, and FFmpeg goes on counting at the first rate
            hole = 0.0 if frame.time is None else frame.time - origin - played
            if hole < -_JITTER:
                origin += hole
            elif hole > _JITTER and played:
                damage.seconds += hole
            while hole > _JITTER:
                silence = np.zeros((round(min(hole, 1.0) * rate), channels), np.float32)
                yield _Stretch(silence, rate)
                played += len(silence) / rate
                hole -= len(silence) / rate
            played += frame.samples / rate
            for floats in to_floats.resample(frame):
                yield _Stretch(floats.to_ndarray().reshape(-1, channels), rate)


def find_audio(paths: Iterable[Path]) -> dict[str, Path]:
    """Return these files, and those in and below these folders, by id. An id is the name without its ending."""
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
