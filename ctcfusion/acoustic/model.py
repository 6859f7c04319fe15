"""`AcousticModel`."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ctcfusion.acoustic.audio import Audio, is_file, is_pipe, is_samples, read_audio
from ctcfusion.acoustic.windows import LIVE_DELAY, RECORDED, Plan, Window, batches, joined, live_plan, windows
from ctcfusion.saving import ALPHABET_FILE, download_decoder
from ctcfusion.support import checks
from ctcfusion.support.extras import best_device, import_extra
from ctcfusion.support.locks import cached_property
from ctcfusion.support.messages import some_of
from ctcfusion.support.progress import progress_bar
from ctcfusion.text.alphabet import Alphabet

# In seconds
_SHORTEST = 0.2  # less is padded, since convolutions need some length
_PROBE = 0.64  # a multiple of every usual frame duration
_CPU_BATCH = 25.0  # of audio that the model hears in one call
_GPU_BATCH = 300.0


class AcousticModel:
    """A Hugging Face CTC model, which turns audio into logits. Pass it to `build_decoder` as the labels.

    Args:
        name: its name on the Hugging Face Hub, or its folder. No code that comes with it is run.
        device: by default a GPU, if there is one.
        language: of a model that has an adapter for each, as MMS does, such as "rus".
        dtype: a torch type or its name. By default float32 on a processor, and half precision on a GPU.

    Attributes:
        alphabet: its labels, with the blank and the space that its tokenizer names.
        sampling_rate: that of the audio which it takes.

    Example:
        >>> acoustic = AcousticModel("facebook/wav2vec2-base-960h")  # doctest: +SKIP
        >>> build_decoder(acoustic).decode(acoustic.emit("data/audio/sample-00.flac"))  # doctest: +SKIP
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        device: str | None = None,
        *,
        language: str | None = None,
        dtype: object = None,
    ) -> None:
        self._torch = import_extra("torch", "models", "AcousticModel")
        transformers = import_extra("transformers", "models", "AcousticModel")
        self._name = os.path.expanduser(name)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self._name, trust_remote_code=False)
        self._features = transformers.AutoFeatureExtractor.from_pretrained(self._name, trust_remote_code=False)
        self._model = transformers.AutoModelForCTC.from_pretrained(self._name, trust_remote_code=False, dtype="auto")
        if language is not None:
            self._choose(language)
        place = self._torch.device(device or best_device())
        self._model.to(place, self._quick_type(place) if dtype is None else self._type_named(dtype))
        self._batch_seconds = _CPU_BATCH if place.type == "cpu" else _GPU_BATCH
        self.alphabet = Alphabet.build_alphabet(self.tokenizer)
        self.sampling_rate: int = self._features.sampling_rate

    def _choose(self, language: str) -> None:
        languages = getattr(self.tokenizer, "vocab", {})
        if not all(isinstance(own, dict) for own in languages.values()) or not languages:
            raise ValueError(f"{self._name} has no adapters for languages, so {language!r} cannot be chosen")
        if language not in languages:
            raise ValueError(f"{self._name} has no adapter for {language!r}. It has {some_of(languages)}")
        self.tokenizer.set_target_lang(language)
        self._model.load_adapter(language)

    def _quick_type(self, device: Any) -> Any:
        """Choose the type to run in.

        Processors have no quick half precision, and weights in bfloat16 may overflow in float16.
        """
        torch = self._torch
        if device.type not in ("cuda", "mps"):
            return torch.float32
        if self._model.dtype != torch.bfloat16:
            return torch.float16
        is_native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float32

    def _type_named(self, dtype: object) -> Any:
        found = getattr(self._torch, dtype, None) if isinstance(dtype, str) else dtype
        if not isinstance(found, self._torch.dtype) or not found.is_floating_point:
            raise ValueError(f"dtype must be a floating-point type of torch, such as 'float32', not {dtype!r}")
        return found

    @cached_property
    def _decoder_folder(self) -> Path | None:
        """Find the folder in which a "with LM" model has its language model."""
        folder = Path(self._name)
        if not folder.is_dir():
            hub = import_extra("huggingface_hub", "models", "AcousticModel")
            try:
                hub.hf_hub_download(self._name, ALPHABET_FILE)
            except hub.errors.EntryNotFoundError:
                return None
            folder = Path(download_decoder(self._name))
        return folder

    def __repr__(self) -> str:
        return f"<AcousticModel: {self._name} on {self._model.device}; {self.alphabet._description}>"

    @cached_property
    def frame_duration(self) -> float:
        """The seconds that one frame covers. Models do not all state it, so it is measured."""
        noise = np.random.default_rng(0).normal(size=round(3 * _PROBE * self.sampling_rate)).astype(np.float32)
        return 2 * _PROBE / (len(self._run([noise])[0]) - len(self._run([noise[: len(noise) // 3]])[0]))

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
        heard = self._windows(audio, own_rate, plan)
        return (logits for _, logits in self._hear(heard, self._batch_seconds if plan is RECORDED else 0.0))

    def _windows(self, audio: Audio, own_rate: int | None, plan: Plan) -> Iterator[Window]:
        return windows(read_audio(audio, self.sampling_rate, own_rate), plan, self.sampling_rate, self.frame_duration)

    def _emit_files(self, paths: Iterable[Path], faults: dict[Path, Exception]) -> Iterator[tuple[Path, np.ndarray]]:
        """Do what `emit` does for many files, of which short ones share batches.

        One that cannot be read goes to `faults`.
        """

        def all_windows() -> Iterator[Window]:
            for path in paths:
                try:
                    yield from (window._replace(source=path) for window in self._windows(path, None, RECORDED))
                except (ValueError, OSError) as error:
                    faults[path] = error

        for path, own in itertools.groupby(self._hear(all_windows(), self._batch_seconds), lambda pair: pair[0].source):
            logits = np.concatenate([chunk for _, chunk in own])
            if path not in faults:
                yield path, logits

    def _hear(self, heard: Iterable[Window], batch_seconds: float) -> Iterator[tuple[Window, np.ndarray]]:
        takes_padding = bool(getattr(self._features, "return_attention_mask", False))
        groups = batches(heard, round(batch_seconds * self.sampling_rate), takes_padding)
        runs = (zip(batch, self._run([window.samples for window in batch]), strict=True) for batch in groups)
        return joined(itertools.chain.from_iterable(runs), self.alphabet.blank)

    def _run(self, batch: list[np.ndarray]) -> list[np.ndarray]:
        batch = [np.pad(own, (0, max(round(_SHORTEST * self.sampling_rate) - len(own), 0))) for own in batch]
        inputs = self._features(batch, sampling_rate=self.sampling_rate, padding="longest", return_tensors="pt")
        with self._torch.inference_mode():
            output = self._model(**inputs.to(self._model.device).to(self._model.dtype)).logits
        logits = output[:, :, : len(self.alphabet)].float().cpu().numpy()  # further columns only round the size up
        paddings = [max(map(len, batch)) - len(own) for own in batch]
        padded_frames = [own and math.ceil(own / self.sampling_rate / self.frame_duration) for own in paddings]
        return [own[: len(own) - padded] for own, padded in zip(logits, padded_frames, strict=True)]
