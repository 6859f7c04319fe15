"""`AcousticModel`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ctcfusion.acoustic.audio import read_audio
from ctcfusion.runtime.emissions import to_numpy
from ctcfusion.support.extras import best_device, import_extra
from ctcfusion.support.locks import cached_property
from ctcfusion.support.progress import progress_bar
from ctcfusion.text.alphabet import Alphabet

Audio: TypeAlias = str | os.PathLike[str] | ArrayLike

# In seconds. CTC models are trained on single utterances, and are unsure near the edges of what they hear. On joined
# sentences, wav2vec2 makes a third fewer errors in windows of ten seconds than in windows of thirty.
_LONGEST_UTTERANCE = 30.0  # up to which audio is heard whole
_STEP = 6.0
_CONTEXT = 2.0  # on either side
_SHORTEST = 0.2  # less is padded, since convolutions need some length
_PROBE = 0.64  # a multiple of every usual frame duration


class AcousticModel:
    """A Hugging Face CTC model, which turns audio into logits. Pass it to `build_decoder` as the labels.

    Args:
        name: its name on the Hugging Face Hub, or its folder. No code that comes with it is run.
        device: by default a GPU, if there is one.

    Attributes:
        alphabet: its labels, with the blank and the space that its tokenizer names.
        sampling_rate: that of the audio which it takes.

    Example:
        >>> acoustic = AcousticModel("facebook/wav2vec2-base-960h")  # doctest: +SKIP
        >>> build_decoder(acoustic).decode(acoustic.emit("data/audio/sample-00.flac"))  # doctest: +SKIP
    """

    def __init__(self, name: str | os.PathLike[str], device: str | None = None) -> None:
        self._torch = import_extra("torch", "models", "AcousticModel")
        transformers = import_extra("transformers", "models", "AcousticModel")
        self._name = os.path.expanduser(name)
        device = device or best_device()
        self._model = transformers.AutoModelForCTC.from_pretrained(self._name, trust_remote_code=False).to(device)
        self._features = transformers.AutoFeatureExtractor.from_pretrained(self._name, trust_remote_code=False)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self._name, trust_remote_code=False)
        self.alphabet = Alphabet.build_alphabet(self.tokenizer)
        self.sampling_rate: int = self._features.sampling_rate

    def __repr__(self) -> str:
        return f"<AcousticModel: {self._name} on {self._model.device}; {self.alphabet._description}>"

    @cached_property
    def frame_duration(self) -> float:
        """The seconds that one frame covers. Models do not all state it, so it is measured."""
        noise = np.random.default_rng(0).normal(size=round(3 * _PROBE * self.sampling_rate)).astype(np.float32)
        return 2 * _PROBE / (len(self._run(noise)) - len(self._run(noise[: len(noise) // 3])))

    def emit(self, audio: Audio, progress: bool | None = None) -> np.ndarray:
        """Compute the logits of audio of any length.

        Args:
            audio: the path of a file in any common format and at any rate, or mono samples at `sampling_rate`.
            progress: whether to show a bar; by default, on a terminal and for long audio.

        Returns:
            Logits of shape (frames, labels).

        Example:
            >>> logits = acoustic.emit("data/audio/sample-00.flac")  # doctest: +SKIP
        """
        blocks = []
        with progress_bar(progress, unit=" s of audio", unit_scale=True, delay=2, leave=False) as bar:
            for block in self.emit_chunks(audio):
                blocks.append(block)
                bar.update(_STEP)
        return np.concatenate(blocks)

    def emit_chunks(self, audio: Audio) -> Iterator[np.ndarray]:
        """`emit` in bounded memory, for a stream. The model hears each chunk with some seconds on either side.

        Args:
            audio: as for `emit`.

        Returns:
            An iterator of logits.

        Example:
            >>> for chunk in acoustic.emit_chunks("data/audio/sample-00.flac"):  # doctest: +SKIP
            ...     stream.feed(chunk)
        """
        heard: list[np.ndarray] = [np.zeros(0, np.float32)]
        size = 0
        first_frame = 0
        for block in self._samples(audio):
            heard.append(block)
            size += len(block)
            while size > (_STEP + 2 * _CONTEXT if first_frame else _LONGEST_UTTERANCE) * self.sampling_rate:
                step, context = (round(seconds / self.frame_duration) for seconds in (_STEP, _CONTEXT))
                per_frame = round(self.frame_duration * self.sampling_rate)
                samples = np.concatenate(heard)
                yield self._run(samples[: (step + 2 * context) * per_frame])[first_frame : step + context]
                heard = [samples[step * per_frame :]]
                size = len(heard[0])
                first_frame = context
        rest = self._run(np.concatenate(heard))[first_frame:]
        yield rest if size else rest[:0]  # no audio at all was padded, and has no frames

    def _samples(self, audio: Audio) -> Iterable[np.ndarray]:
        if isinstance(audio, str | os.PathLike):
            return read_audio(audio, self.sampling_rate)
        samples = to_numpy(audio)
        if samples.ndim != 1:
            raise ValueError(f"audio must be a path, or mono samples in one dimension, not of shape {samples.shape}")
        scale = np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1
        blocks = np.array_split(samples, len(samples) // self.sampling_rate + 1)
        return (block.astype(np.float32) / scale for block in blocks)

    def _run(self, samples: np.ndarray) -> np.ndarray:
        samples = np.pad(samples, (0, max(round(_SHORTEST * self.sampling_rate) - len(samples), 0)))
        inputs = self._features(samples, sampling_rate=self.sampling_rate, return_tensors="pt")
        with self._torch.inference_mode():
            logits = self._model(**inputs.to(self._model.device).to(self._model.dtype)).logits[0]
        return logits[:, : len(self.alphabet)].float().cpu().numpy()  # further columns only round the size up
