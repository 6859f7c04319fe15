"""The commands and the files that they read."""

import json
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner
from conftest import DATA
from safetensors.numpy import save_file

from ctcfusion import Decoder, build_decoder, error_counts
from ctcfusion.cli import main
from ctcfusion.formats.references import read_references
from ctcfusion.formats.transcripts import as_srt

SAMPLE, REFERENCES, LABELS = DATA / "wav2vec2-sample.npz", DATA / "transcripts.tsv", DATA / "wav2vec2-labels.json"


@pytest.fixture
def run(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, *args, fails=False):
        model = ["--labels", LABELS, "--lm", speech.lm] if command != "convert" and "--decoder" not in args else []
        result = CliRunner().invoke(main, map(str, [command, *model, *args]), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result

    return run


def test_all_containers_of_emissions(run, speech, tmp_path):
    matrices = {f"u{number}": speech.logits[number].astype(ml_dtypes.bfloat16) for number in range(2)}
    save_file(matrices, "all.safetensors")
    (tmp_path / "folder").mkdir()
    for name, matrix in matrices.items():
        np.save(f"folder/{name}.npy", matrix.astype("f4"))
    np.savez("all.npz", **{name: matrix.astype("f4") for name, matrix in matrices.items()})
    lines = [f"{name}\t{build_decoder(speech.labels, speech.lm).decode(matrix)}\n" for name, matrix in matrices.items()]
    assert [run("decode", path).stdout for path in ("all.safetensors", "folder", "all.npz")] == ["".join(lines)] * 3
    assert run("decode", "folder/u1.npy").stdout == lines[1]


def test_output_formats(run, decoder, speech, tmp_path):
    (tmp_path / "hot.txt").write_text("west\t2\n\nthe old\n")
    common = SAMPLE, "--beta", 1, "--frame-duration", 0.02, "--hotwords", "hot.txt"
    found = decoder.decode_beams(speech.logits[0], nbest=2, hotwords={"west": 2, "the old": 5})
    first = json.loads(run("decode", *common, "--format", "jsonl", "--nbest", 2).stdout.splitlines()[0])
    assert [(h["text"], h["hotword_bonus"]) for h in first["nbest"]] == [(h.text, h.hotword_bonus) for h in found]
    word = found[0].words[0]
    assert first["nbest"][0]["words"][0]["end_seconds"] == pytest.approx(word.end * 0.02)
    run("decode", *common, "-o", "out.ctm")
    line = f"sample-00 1 {word.start * 0.02:.3f} {(word.end - word.start) * 0.02:.3f} THE {word.confidence:.3f}\n"
    assert (tmp_path / "out.ctm").read_text().startswith(line)
    run("decode", *common, "--format", "srt", "-o", "subtitles")
    assert (tmp_path / "subtitles" / "sample-00.srt").read_text().startswith(f"1\n00:00:00,{word.start * 20:03} --> ")


def test_subtitles_are_short_ordered_and_complete(decoder, speech):
    best = decoder.decode_beams(np.vstack(speech.logits), nbest=1)[0]
    cues = [cue.splitlines() for cue in as_srt(best, decoder.alphabet.pieces, 0.02).strip().split("\n\n")]
    times = [time for cue in cues for time in cue[1].split(" --> ")]
    assert times == sorted(times)
    assert " ".join(line for cue in cues for line in cue[2:]) == best.text
    assert all(len(cue) <= 4 and max(map(len, cue[2:])) <= 42 for cue in cues)


def test_subtitles_without_spaces():
    decoder = build_decoder(["山", "水", ""])
    srt = as_srt(decoder.decode_beams(np.eye(3)[[0, 2, 1, 2] * 50])[0], decoder.alphabet.pieces, 0.02)
    assert ("".join(re.findall("[山水]", srt)), srt.count("-->")) == ("山水" * 50, 3)


def test_id_is_not_a_path(run, speech, tmp_path):
    np.savez("odd.npz", **{"../up": speech.logits[0]})
    run("decode", "odd.npz", "--format", "srt", "--frame-duration", 0.02, "-o", "out")
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.srt")] == ["out/..%2Fup.srt"]


def test_tune_save_and_evaluate(run, speech, tmp_path):
    table = run(
        "tune", SAMPLE, REFERENCES, "--alphas", "0.2:1:3", "--betas=-1,1", "--save", "tuned", "--json", "r.json"
    ).stdout
    saved, report = Decoder.load_from_dir("tuned"), json.loads((tmp_path / "r.json").read_text())
    errors = error_counts(saved.decode_batch(None, speech.logits), speech.references)
    assert {row["alpha"] for row in report["grid"]} == {0.2, 0.6, 1}
    assert (saved.language_model.alpha, errors.wer) == (report["best"]["alpha"], report["best"]["wer"])
    evaluation = run("eval", SAMPLE, REFERENCES, "--decoder", "tuned").stdout
    assert str(errors) in table
    assert str(errors) in evaluation
    assert re.search(r"\d  \w+ -> \w+", evaluation)


def test_convert(run, speech, tmp_path):
    run("convert", DATA / "books3-small.arpa.gz", "out.bin")
    assert (tmp_path / "out.bin").read_bytes() == speech.lm.read_bytes()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["decode", "absent.npz"], "absent.npz"),
        (["decode", "pickled.npy"], "pickled.npy.*not a plain array"),
        (["decode", "kept.txt"], "must be .npy"),
        (["decode", "nan.npz", "-o", "kept.txt"], "second: .*frame 0"),
        (["decode", "nan.npz", "-o", "nan.npz"], "overwritten"),
        (["decode", SAMPLE, "--beam-width", 0], "beam_width"),
        (["decode", SAMPLE, "--alpha", "much"], "--alpha"),
        (["decode", SAMPLE, "--format", "ctm"], "--frame-duration"),
        (["eval", "nan.npz", REFERENCES], "no reference for 'first', 'second'.*'sample-00'"),
        (["tune", SAMPLE, REFERENCES, "--csv", "absent/grid.csv"], "no folder"),
        (["convert", "kept.txt", "out.bin"], "kept.txt.*neither"),
    ],
)
def test_mistake_is_one_line_and_loses_nothing(run, speech, tmp_path, args, cause):
    np.save("pickled.npy", np.array([{}], object))
    np.savez("nan.npz", first=speech.logits[0], second=np.full((2, 32), np.nan))
    (tmp_path / "kept.txt").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(*args, fails=True)
    assert re.fullmatch(f"Error: .*{cause}.*\n", result.stderr)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_has_examples_and_needs_no_numba():
    code = "import sys; from ctcfusion.cli import main; main(['tune', '-h'], standalone_mode=False);"
    code += "print('numpy' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "Examples:" in printed
    assert printed.endswith("False\n")


@pytest.mark.parametrize(
    "content",
    [
        'a1\tHello, "you\nb2\tthere\n',
        '\ufeffMy set\r\n\r\nID\tText\r\nb2\tthere\t\r\n\t\r\nA1\tHello, "you\r\n',
        'a1 Hello, "you\nb2\tthere\nc3 not decoded\n',
        'id,text\na1,"Hello, ""you"\nb2,there\n',
        '[\n {"id": "a1",\n "text": "Hello, \\"you"},\n {"id": "b2", "text": "there"}\n]',
        'sep=;\n"Hello, ""you";a1\nthere;b2\n',
        'path|speaker|sentence\nclips/a1.mp3|x|Hello, "you\nclips/b2.mp3|y|there\n',
        '{"audio_filepath": "C:\\\\x\\\\a1.wav", "text": "Hello, \\"you"}\n\n{"id": "b2", "text": "there"}\n',
    ],
)
def test_reference_files(tmp_path, content):
    (tmp_path / "references").write_text(content, "utf-8", newline="")
    assert read_references(tmp_path / "references", ["a1", "b2"]).texts == {"a1": 'Hello, "you', "b2": "there"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a1,Hello, you\n", "Line 1.*quotes"),
        ("a1\tx\na1\ty\n", "Line 2.*second"),
        ("a1\t7\tHello\n", "header"),
        ("", "'a1'"),
    ],
)
def test_ambiguous_reference_files(tmp_path, content, cause):
    (tmp_path / "references").write_text(content)
    with pytest.raises(ValueError, match=cause):
        read_references(tmp_path / "references", ["a1"])


@pytest.mark.parametrize(
    "content",
    [
        '["<blk>", "▁a", "7"]',
        '\ufeff{"7": 2, "▁a": 1, "<blk>": 0}',
        "<blk>\r\n\r\n▁a \r\n7\r\n\r\n",
        "token id\n<blk> 0\n7\t2\n\n▁a  1\n",
        "<blk>\t0\n▁a\t-1.5\n7\t-2\n",
    ],
)
def test_label_files(tmp_path, content):
    (tmp_path / "labels").write_text(content, "utf-8", newline="")
    assert build_decoder(tmp_path / "labels").alphabet.names == ["<blk>", "▁a", "7"]


@pytest.mark.parametrize(
    ("content", "cause"), [("\na\nb\n", "Line 1.*<blank>"), ("| 902\nE 511\n", "counts"), ("My labels\na\n", "Line 1")]
)
def test_ambiguous_label_files(tmp_path, content, cause):
    (tmp_path / "labels").write_text(content)
    with pytest.raises(ValueError, match=cause):
        build_decoder(tmp_path / "labels")
