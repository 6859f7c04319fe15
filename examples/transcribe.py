"""Audio files to transcripts with word times, through a Hugging Face pipeline.

    python examples/transcribe.py [AUDIO ...]

Needs `torch`, `transformers`, `soundfile` and `scipy`, and downloads facebook/wav2vec2-base-960h.
"""

import sys

import sample_data
from audio_to_emissions import MODEL, read_audio
from transformers import AutoTokenizer, pipeline

from ctcfusion import build_decoder

decoder = build_decoder(AutoTokenizer.from_pretrained(MODEL).get_vocab(), sample_data.LM, alpha=0.5, beta=1.0)
recognise = pipeline("automatic-speech-recognition", MODEL, decoder=decoder)

for path in sys.argv[1:] or sorted((sample_data.DATA / "audio").iterdir()):
    audio = read_audio(path, recognise.feature_extractor.sampling_rate)
    result = recognise(audio, chunk_length_s=20, return_timestamps="word")
    print(f"{path}\n  {result['text']}")
    print("  " + " ".join(f"{chunk['text']}@{chunk['timestamp'][0]:.2f}" for chunk in result["chunks"]))
