"""Hugging Face's processor and pipeline on our decoder, in a process that cannot import the peers."""

import subprocess
import sys

import pytest
from conftest import DATA

from ctcfusion import build_decoder

pytest.importorskip("transformers")

PROGRAM = """
import json, sys
sys.modules["kenlm"] = None
import ctcfusion.pyctcdecode
ctcfusion.pyctcdecode.install()
import numpy as np, pyctcdecode, torch, transformers as hf
from pyctcdecode.decoder import BeamSearchDecoderCTC, build_ctcdecoder

data, model_path = sys.argv[1:]
labels = json.load(open(f"{data}/wav2vec2-labels.json"))
json.dump({label: column for column, label in enumerate(labels)}, open("vocab.json", "w"))
decoder = build_ctcdecoder(labels, model_path)
features = hf.Wav2Vec2FeatureExtractor()
processor = hf.Wav2Vec2ProcessorWithLM(features, hf.Wav2Vec2CTCTokenizer("vocab.json"), decoder)
processor.save_pretrained("saved")
if hasattr(hf.ProcessorMixin, "_get_arguments_from_pretrained"):
    processor = hf.Wav2Vec2ProcessorWithLM.from_pretrained("saved")
else:  # from_pretrained fails in these versions of transformers, with any decoder
    processor = hf.Wav2Vec2ProcessorWithLM(features, processor.tokenizer, BeamSearchDecoderCTC.load_from_dir("saved"))
assert type(processor.decoder) is BeamSearchDecoderCTC is ctcfusion.BeamSearchDecoderCTC

rows = [matrix.astype("f4") for matrix in np.load(f"{data}/wav2vec2-sample.npz").values()]
batch = np.stack([np.pad(each, [(0, 400 - len(each)), (0, 0)], constant_values=-100) for each in rows])
for alpha in (0.5, 0.0):
    assert processor.batch_decode(batch, alpha=alpha).text == decoder.with_params(alpha).decode_batch(None, rows)
assert processor.language_model.alpha == 0
found, word = processor.decode(rows[0], alpha=0.5, output_word_offsets=True), decoder.decode_beams(rows[0])[0].words[1]
assert found.word_offsets[1] == {"word": "OLD", "start_offset": word.start, "end_offset": word.end}

class Replay(hf.Wav2Vec2ForCTC):
    def forward(self, input_values, **rest):
        return hf.modeling_outputs.CausalLMOutput(logits=torch.tensor(rows[0])[None])

model = Replay(hf.Wav2Vec2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16))
pipeline = hf.pipeline(
    "automatic-speech-recognition", model, tokenizer=processor.tokenizer, feature_extractor=features, decoder=decoder
)
assert pipeline.decoder is decoder
print(pipeline(np.zeros(16000, "f4"))["text"])
"""


def test_processor_and_pipeline(speech, tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, DATA, speech.lm], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == build_decoder(speech.labels, speech.lm).decode(speech.logits[0]) + "\n"
