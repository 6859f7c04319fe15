"""From audio to text and subtitles. These tests download facebook/wav2vec2-base-960h."""

import re
import wave

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import DATA

from ctcfusion import AcousticModel, Decoder, build_decoder, error_counts
from ctcfusion.acoustic.audio import read_audio
from ctcfusion.cli import main

pytest.importorskip("transformers")
pytest.importorskip("av")

MODEL = "facebook/wav2vec2-base-960h"
FILES = sorted((DATA / "audio").iterdir())


@pytest.fixture(scope="module")
def acoustic():
    return AcousticModel(MODEL)


def samples(path, rate=16_000):
    return np.concatenate(list(read_audio(path, rate)))


def test_any_rate_and_channels(acoustic, speech, tmp_path):
    with wave.open(str(tmp_path / "stereo.wav"), "wb") as file:
        file.setparams((2, 2, 44_100, 0, "NONE", ""))
        file.writeframes(np.repeat(samples(FILES[0], 44_100) * 30_000, 2).astype("<i2").tobytes())
    decoder = build_decoder(acoustic, speech.lm)
    assert decoder.decode(acoustic.emit(tmp_path / "stereo.wav")) == decoder.decode(speech.logits[0])
    assert (decoder.frame_duration, acoustic.emit([]).shape) == (0.02, (0, 32))
    with pytest.raises(ValueError, match=r"README\.md as audio"):
        acoustic.emit(DATA / "README.md")


def test_chunks_lose_and_repeat_no_frames(acoustic, speech):
    joined = np.concatenate([samples(path) for path in FILES] * 4)
    logits, decoder = acoustic.emit(joined), build_decoder(acoustic, speech.lm)
    assert len(joined) > 35 * 16_000
    assert len(logits) == (len(joined) - 80) // 320
    assert error_counts(decoder.decode(logits), " ".join(decoder.decode_batch(None, speech.logits[:3]) * 4)).cer < 0.04


def test_commands(speech, tmp_path, monkeypatch):
    def run(*args):
        result = CliRunner().invoke(main, [*map(str, args), "--model", MODEL], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text(f"{speech.references[0].capitalize()}.")
    run("transcribe", DATA / "audio", "--lm", speech.lm, "--format", "vtt", "-o", "subtitles")
    assert re.match(r"WEBVTT\n.*00:00:00\.\d+ --> .*THE OLD", (tmp_path / "subtitles/sample-00.vtt").read_text(), re.S)
    run("emit", FILES[0], "--top-k", 8, "-o", "top.npz")
    assert run("decode", "top.npz").startswith("sample-00\tTHE OLD")
    assert "The old ferry" in run("align", FILES[0], "text.txt", "--format", "srt")
    run("tune", DATA / "audio", DATA / "transcripts.tsv", "--lm", speech.lm, "--save", "tuned")
    assert Decoder.load_from_dir("tuned").frame_duration == 0.02
