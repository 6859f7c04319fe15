"""A folder of audio to the files that `ctcfusion tune` and the benchmarks read.

    python examples/audio_to_emissions.py data/audio out/wav2vec2-mine.npz

This writes the logits, by file name, and out/wav2vec2-labels.json. Needs `torch`, `transformers`, `soundfile`
and `scipy`, and downloads the model.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import soundfile
import torch
from scipy.signal import resample_poly
from tqdm import tqdm
from transformers import AutoModelForCTC, AutoProcessor

MODEL = "facebook/wav2vec2-base-960h"
SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3"}


def read_audio(path, rate):
    samples, own_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample_poly(samples.mean(axis=1), rate, own_rate)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audio", type=Path, nargs="?", default=Path(__file__).parent.parent / "data" / "audio")
    parser.add_argument("output", type=Path, nargs="?", default=Path("wav2vec2-mine.npz"))
    parser.add_argument("--model", default=MODEL)
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.audio.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths or len({path.stem for path in paths}) < len(paths):
        parser.error(f"{arguments.audio} must hold audio files, each with a name of its own")
    processor, model = (
        AutoProcessor.from_pretrained(arguments.model),
        AutoModelForCTC.from_pretrained(arguments.model),
    )
    rate, emissions = processor.feature_extractor.sampling_rate, {}
    for path in tqdm(paths, disable=None):
        with torch.no_grad():
            logits = model(**processor(read_audio(path, rate), sampling_rate=rate, return_tensors="pt")).logits[0]
        emissions[path.stem] = logits.numpy().astype(np.float16)
    labels = processor.tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))
    labels_path = arguments.output.with_name(f"{arguments.output.stem.partition('-')[0]}-labels.json")
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(arguments.output, **emissions)
    labels_path.write_text(json.dumps(labels) + "\n")
    print(f"Wrote {len(emissions)} utterances to {arguments.output}, and {labels_path}")


if __name__ == "__main__":
    main()
