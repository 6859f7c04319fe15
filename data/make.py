"""Makes the sample data: speaks sentences.txt with Piper, adds noise, and runs wav2vec2 on the result.

    pip install piper-tts transformers torch scipy soundfile
    python data/make.py

It downloads rhasspy/piper-voices and facebook/wav2vec2-base-960h. Piper samples its prosody, so each run
gives slightly different files.
"""

import json
from pathlib import Path

import numpy as np
import soundfile
import torch
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import lfilter, resample_poly
from transformers import AutoModelForCTC, AutoProcessor

HERE = Path(__file__).parent
MODEL = "facebook/wav2vec2-base-960h"
VOICES = ["en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"]
RATE = 16_000
SIGNAL_TO_NOISE_DB = 12
CLIPS_KEPT = 3


def load_voice(name):
    locale, speaker, quality = name.split("-")
    stem = f"en/{locale}/{speaker}/{quality}/{name}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json")))


def speak(voice, sentence, random):
    speech = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence + ".")])
    speech = np.pad(resample_poly(speech, RATE, voice.config.sample_rate), RATE // 4)
    noise = lfilter([1], [1, -0.7], random.standard_normal(len(speech)))
    noisy = speech + noise * speech.std() / noise.std() * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
    return (0.9 * noisy / np.abs(noisy).max()).astype(np.float32)


def main():
    random, voices = np.random.default_rng(0), [load_voice(name) for name in VOICES]
    processor, model = AutoProcessor.from_pretrained(MODEL), AutoModelForCTC.from_pretrained(MODEL)
    (HERE / "audio").mkdir(exist_ok=True)
    emissions, references = {}, []
    for number, sentence in enumerate((HERE / "sentences.txt").read_text().splitlines()):
        name, audio = f"sample-{number:02}", speak(voices[number % len(voices)], sentence, random)
        with torch.no_grad():
            logits = model(**processor(audio, sampling_rate=RATE, return_tensors="pt")).logits[0]
        emissions[name] = logits.numpy().astype(np.float16)
        references.append(f"{name}\t{sentence.upper()}\n")
        if number < CLIPS_KEPT:
            soundfile.write(HERE / "audio" / f"{name}.flac", audio, RATE)
    vocabulary = processor.tokenizer.get_vocab()
    np.savez_compressed(HERE / "wav2vec2-sample.npz", **emissions)
    (HERE / "wav2vec2-labels.json").write_text(json.dumps(sorted(vocabulary, key=vocabulary.get)) + "\n")
    (HERE / "transcripts.tsv").write_text("".join(references))


if __name__ == "__main__":
    main()
