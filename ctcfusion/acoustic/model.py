"""`AcousticModel`."""

from __future__ import annotations

import os
from collections.abc import Iterator

import numpy as np

from ctcfusion.acoustic.audio import Audio, is_file, is_pipe, is_samples, read_audio
from ctcfusion.acoustic.windows import LIVE_DELAY, RECORDED, Plan, live_plan, windows
from ctcfusion.support import checks
from ctcfusion.support.extras import best_device, import_extra
from ctcfusion.support.locks import cached_property
from ctcfusion.support.progress import progress_bar
from ctcfusion.text.alphabet import Alphabet

# In seconds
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

    def emit(self, audio: Audio, progress: bool | None = None, *, sampling_rate: int | None = None) -> np.ndarray:
        """Compute the logits of audio of any length.

        Args:
            audio: a file in any common format, as its path, its bytes or a file object; or an array of samples, of
                shape (samples,) or (samples, channels); or any iterable of such arrays.
            progress: whether to show a bar; by default, on a terminal and for long audio.
            sampling_rate: that of the samples, if it is not the model's. A file states its own.

        Returns:
            Logits of shape (frames, labels).

        Example:
            >>> logits = acoustic.emit("data/audio/sample-00.flac")  # doctest: +SKIP
        """
        chunks = []
        with progress_bar(progress, unit=" s of audio", unit_scale=True, delay=2, leave=False) as bar:
            for chunk in self._chunks(audio, sampling_rate, RECORDED):
                chunks.append(chunk)
                bar.update(len(chunk) * self.frame_duration)
        return np.concatenate(chunks)

    def emit_chunks(
        self, audio: Audio, sampling_rate: int | None = None, delay: float | None = None
    ) -> Iterator[np.ndarray]:
        """Compute logits while the audio arrives, in bounded memory, for a stream.

        Args:
            audio, sampling_rate: as for `emit`.
            delay: the most seconds of audio that may follow a frame before it is given, apart from the rest of the
                block. A shorter one makes more errors and more work. By default it is 1.8 for blocks and for a
                pipe. Audio that is all there already is heard as `emit` hears it.

        Returns:
            An iterator of logits.

        Example:
            >>> for chunk in acoustic.emit_chunks(microphone_blocks, sampling_rate=48_000):  # doctest: +SKIP
            ...     stream.feed(chunk)
        """
        if delay is not None:
            return self._chunks(audio, sampling_rate, live_plan(checks.number("delay", delay, 2 * self.frame_duration)))
        is_live = is_pipe(audio) if is_file(audio) else not is_samples(audio)
        return self._chunks(audio, sampling_rate, live_plan(LIVE_DELAY) if is_live else RECORDED)

    def _chunks(self, audio: Audio, sampling_rate: int | None, plan: Plan) -> Iterator[np.ndarray]:
        own_rate = None if sampling_rate is None else checks.count("sampling_rate", sampling_rate)
        blocks = read_audio(audio, self.sampling_rate, own_rate)
        heard = windows(blocks, plan, self.sampling_rate, self.frame_duration)
        return (self._run(window.samples)[window.frames] for window in heard)

    def _run(self, samples: np.ndarray) -> np.ndarray:
        samples = np.pad(samples, (0, max(round(_SHORTEST * self.sampling_rate) - len(samples), 0)))
        inputs = self._features(samples, sampling_rate=self.sampling_rate, return_tensors="pt")
        with self._torch.inference_mode():
            logits = self._model(**inputs.to(self._model.device).to(self._model.dtype)).logits[0]
        return logits[:, : len(self.alphabet)].float().cpu().numpy()  # further columns only round the size up
