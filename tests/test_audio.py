"""From audio to text and subtitles. These tests download facebook/wav2vec2-base-960h."""

import io
import json
import re
import shutil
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


def tiny_model(folder, vocabulary, **config):
    """A random wav2vec2 in a folder. It is given a mask, as most models are."""
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    layers = {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
    norms = {"feat_extract_norm": "layer", "do_stable_layer_norm": True}
    folder.mkdir()
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    language = {"target_lang": "eng"} if "eng" in vocabulary else {}
    transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"), **language).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    config = transformers.Wav2Vec2Config(
        vocab_size=len(vocabulary.get("eng", vocabulary)), **sizes, **layers, **norms, **config
    )
    return transformers.Wav2Vec2ForCTC(config)


def vocabulary_of(letters):
    return {label: column for column, label in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *letters])}


def test_half_precision_weights_run_as_float32_on_a_processor(tmp_path):
    torch = pytest.importorskip("torch")
    tiny_model(tmp_path / "model", vocabulary_of("ab")).to(torch.bfloat16).save_pretrained(tmp_path / "model")
    assert AcousticModel(tmp_path / "model", "cpu")._model.dtype == torch.float32
    assert AcousticModel(tmp_path / "model", "cpu", dtype="bfloat16").emit(np.zeros(8000)).dtype == np.float32
    with pytest.raises(ValueError, match="dtype"):
        AcousticModel(tmp_path / "model", dtype="int8")


def test_language_chooses_an_adapter_and_its_labels(tmp_path):
    from safetensors.torch import save_file

    folder = tmp_path / "mms"
    model = tiny_model(folder, {"eng": vocabulary_of("ab"), "rus": vocabulary_of("дан")}, adapter_attn_dim=4)
    model.save_pretrained(folder)
    russian = tiny_model(tmp_path / "other", vocabulary_of("дан"), adapter_attn_dim=4)
    russian.lm_head.bias.data[5] = 100
    save_file({name: own.data for name, own in russian._get_adapters().items()}, folder / "adapter.rus.safetensors")
    result = CliRunner().invoke(main, ["transcribe", str(FILES[0]), "--model", str(folder), "--language", "rus"])
    assert result.stdout == "sample-00\tд\n"
    with pytest.raises(ValueError, match="no adapter for 'xyz'"):
        AcousticModel(folder, language="xyz")
    with pytest.raises(ValueError, match="no adapters"):
        AcousticModel(MODEL, language="rus")


def test_model_with_lm_brings_its_language_model(speech, tmp_path):
    folder = tmp_path / "with-lm"
    tiny_model(folder, {label: column for column, label in enumerate(speech.labels)}).save_pretrained(folder)
    build_decoder(speech.labels, speech.lm, 0.7).save_to_dir(folder)
    acoustic = AcousticModel(folder)
    assert (build_decoder(acoustic).alpha, build_decoder(folder).alpha) == (0.7, 0.7)
    assert build_decoder(acoustic.alphabet).language_model is None
    result = CliRunner().invoke(main, ["decode", str(DATA / "wav2vec2-sample.npz"), "--model", str(folder)])
    assert re.findall("\t(.*)", result.stdout) == Decoder.load_from_dir(folder).decode_batch(None, speech.logits)


def test_short_files_in_one_batch_give_what_they_do_alone(tmp_path):
    tiny_model(tmp_path / "model", vocabulary_of("ab")).save_pretrained(tmp_path / "model")
    acoustic = AcousticModel(tmp_path / "model")
    for path, logits in acoustic._emit_files(FILES, {}):
        alone = acoustic.emit(path)
        assert 0 <= len(alone) - len(logits) <= 1
        assert logits == pytest.approx(alone[: len(logits)], abs=1e-4)


def test_unreadable_file_does_not_stop_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_model(tmp_path / "model", vocabulary_of("ab")).save_pretrained("model")
    shutil.copytree(DATA / "audio", "calls")
    (tmp_path / "calls" / "sample-00b.wav").write_text("not audio")
    for command, output in (("transcribe", "all.txt"), ("emit", "all.npz")):
        result = CliRunner().invoke(main, [command, "calls", "--model", "model", "-o", output])
        assert (result.exit_code, "sample-00b.wav" in result.stderr) == (1, True)
    names = [path.stem for path in FILES]
    assert re.findall("(?m)^(.*)\t", (tmp_path / "all.txt").read_text()) == list(np.load("all.npz")) == names
