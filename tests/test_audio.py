"""From audio to text and subtitles. These tests download facebook/wav2vec2-base-960h."""

import io
import re
import subprocess
import sys
import threading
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


def test_blocks_at_any_rate_come_out_within_the_delay(acoustic, speech):
    """The microphone is stereo, and fills one buffer again and again."""
    recording = np.concatenate([samples(path, 48_000) for path in FILES[:2]])
    buffer, given = np.zeros((4800, 2), np.int16), [0.0]

    def microphone():
        for start in range(0, len(recording) - 4800, 4800):
            buffer[:] = recording[start : start + 4800, None] * 30_000
            given[0] += 0.1
            yield buffer

    for delay, most in ((None, 2.0), (3, 3.2)):
        stream, frames, given[0] = build_decoder(acoustic, speech.lm).stream(), 0, 0.0
        for chunk in acoustic.emit_chunks(microphone(), 48_000, delay):
            assert given[0] - frames * 0.02 <= most
            frames += len(chunk)
            stream.feed(chunk)
        assert frames == pytest.approx(given[0] / 0.02, abs=2)
        assert error_counts(stream.finish()[0].text, " ".join(speech.references[:2])).cer < 0.06


def test_bytes_and_file_objects_work_as_paths_do():
    expected = samples(FILES[0])
    with FILES[0].open("rb") as file:
        assert np.array_equal(samples(file), expected)
    assert np.array_equal(samples(FILES[0].read_bytes()), expected)
    with pytest.raises(TypeError, match="frombuffer"):
        samples([np.array(b"ab")[None]])


def wav_of(recording):
    data = io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((recording * 30_000).astype("<i2").tobytes())
    return data.getvalue()


def test_standard_input_is_transcribed_while_it_is_still_open(speech):
    pause = np.random.default_rng(0).normal(0, 0.003, 4 * 16_000)
    first = np.concatenate([samples(FILES[0]), pause])
    data = wav_of(np.concatenate([first, samples(FILES[1])]))
    command = [sys.executable, "-m", "ctcfusion", "transcribe", "-", "--model", MODEL]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        process.stdin.write(data[: 2 * len(first)])
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"stdin\tTHE OLD")
        rest = process.communicate(data[2 * len(first) :])[0]
        watchdog.cancel()
    assert process.returncode == 0
    assert error_counts(rest.decode().removeprefix("stdin"), speech.references[1]).cer < 0.15


def test_subtitles_of_standard_input_are_one_file():
    data = wav_of(np.concatenate([samples(FILES[0]), np.zeros(32_000), samples(FILES[1])]))
    result = CliRunner().invoke(main, ["transcribe", "-", "--model", MODEL, "--format", "vtt", "--delay", "6"], data)
    numbers = re.findall(r"(?m)^\d+$", result.stdout)
    assert (result.stdout.count("WEBVTT"), numbers) == (1, [str(at + 1) for at in range(max(len(numbers), 2))])
