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

from ctcfusion import (
    Decoder,
    Hotword,
    build_decoder,
    error_counts,
    format_transcript,
    mix_language_models,
    train_language_model,
)
from ctcfusion.cli import main

SAMPLE, REFERENCES, LABELS = DATA / "wav2vec2-sample.npz", DATA / "transcripts.tsv", DATA / "wav2vec2-labels.json"


@pytest.fixture
def run(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, *args, fails=False):
        model = (
            ["--labels", LABELS, "--lm", speech.lm]
            if command in ("decode", "eval", "tune") and "--decoder" not in args
            else []
        )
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
    found = decoder.decode_beams(speech.logits[0], nbest=2, hotwords=[Hotword("WEST", weight=2), "the old"])
    first = json.loads(run("decode", *common, "--format", "jsonl", "--nbest", 2).stdout.splitlines()[0])
    assert [(h["text"], h["hotword_bonus"]) for h in first["nbest"]] == [
        (h.text, round(h.hotword_bonus, 4)) for h in found
    ]
    word = found[0].words[0]
    assert first["nbest"][0]["words"][0]["end_seconds"] == pytest.approx(word.end * 0.02)
    run("decode", *common, "-o", "out.ctm")
    line = f"sample-00 1 {word.start * 0.02:.3f} {(word.end - word.start) * 0.02:.3f} THE {word.confidence:.3f}\n"
    assert (tmp_path / "out.ctm").read_text().startswith(line)
    run("decode", *common, "--format", "srt", "-o", "subtitles")
    assert (tmp_path / "subtitles" / "sample-00.srt").read_text().startswith(f"1\n00:00:00,{word.start * 20:03} --> ")


def test_subtitles_are_short_ordered_and_complete(decoder, speech):
    best = decoder.decode_beams(np.vstack(speech.logits), nbest=1)[0]
    cues = [
        cue.splitlines()
        for cue in format_transcript(decoder.with_options(frame_duration=0.02), best, "srt").strip().split("\n\n")
    ]
    times = [time for cue in cues for time in cue[1].split(" --> ")]
    assert times == sorted(times)
    assert " ".join(line for cue in cues for line in cue[2:]) == best.text
    assert all(len(cue) <= 4 and max(map(len, cue[2:])) <= 42 for cue in cues)


def test_subtitles_without_spaces():
    decoder = build_decoder(["山", "水", ""]).with_options(frame_duration=0.02)
    srt = format_transcript(decoder, decoder.decode_beams(np.eye(3)[[0, 2, 1, 2] * 50]), "srt")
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
        (["decode", "nan.npz", "-o", "nan.npz", "--format", "text"], "overwritten"),
        (["decode", SAMPLE, "--beam-width", 0], "beam_width"),
        (["decode", SAMPLE, "--alpha", "much"], "--alpha"),
        (["decode", SAMPLE, "--format", "ctm"], "--frame-duration"),
        (["eval", "nan.npz", REFERENCES], "no reference for 'first', 'second'.*'sample-00'"),
        (["tune", SAMPLE, REFERENCES, "--csv", "absent/grid.csv"], "no folder"),
        (["decode", SAMPLE, "-o", "out.docx"], "names no format"),
        (["decode", ".", "-o", "pickled.npy", "--format", "text"], "overwritten"),
        (["decode", DATA / "audio"], "needs --model"),
        (["decode", SAMPLE, "--hotword-weight", 3], "no effect"),
        (["tune", SAMPLE, REFERENCES, "--save", "kept.txt"], "kept.txt is a file"),
        (["train", "kept.txt", "-o", "kept.txt"], "overwritten"),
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


def test_other_model_keeps_the_rest_of_a_saved_decoder(run, speech, tmp_path):
    words = " ".join(speech.references[:3]).split()
    build_decoder(speech.labels, speech.lm, 2, -1, lexicon=words).with_options(beam_width=3).save_to_dir("saved")
    (tmp_path / "text.txt").write_text("\n".join(speech.references[:20]))
    run("train", "text.txt", "--order", 3, "--prune", 0, 0, 1, "-o", "other.arpa.gz")
    expected = build_decoder(speech.labels, "other.arpa.gz", 2, -1, lexicon=words, unk_score_offset=-4)
    found = run("decode", SAMPLE, "--decoder", "saved", "--lm", "other.arpa.gz").stdout
    assert re.findall("\t(.*)", found) == expected.decode_batch(None, speech.logits, beam_width=3)


def test_two_models_are_mixed(run, speech):
    train_language_model(speech.references).save_binary("own.bin")
    expected = build_decoder(speech.labels, mix_language_models([speech.lm, "own.bin"])).decode_batch(
        None, speech.logits
    )
    assert re.findall("\t(.*)", run("decode", SAMPLE, "--lm", "own.bin").stdout) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes and no /dev/stdout")
def test_outputs_keep_what_is_there(run, speech, tmp_path):
    (tmp_path / "private.txt").touch(0o600)
    run("decode", SAMPLE, "-o", "private.txt")
    assert (tmp_path / "private.txt").stat().st_mode & 0o777 == 0o600
    with open("log", "a") as log:
        print("earlier", file=log, flush=True)
        command = [sys.executable, "-m", "ctcfusion", "decode", SAMPLE, "--labels", LABELS, "-o", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    assert (tmp_path / "log").read_text().startswith("earlier\nsample-00\t")


def test_ctm_is_sorted_and_its_ids_distinct(run, speech):
    np.savez("ids.npz", **dict.fromkeys(["utt2", "utt10", "a_b", "a b"], speech.logits[0]))
    lines = run("decode", "ids.npz", "--format", "ctm", "--frame-duration", 0.02).stdout.splitlines()
    assert list(dict.fromkeys(line.split()[0] for line in lines)) == ["a%20b", "a_b", "utt10", "utt2"]


def test_users_text_stays_text_in_subtitles(run, speech, tmp_path):
    np.save("one.npy", speech.logits[0])
    (tmp_path / "text.txt").write_text(speech.references[0].replace("OLD", r"<b> {\an8} OLD & -->"))
    for name in ("out.vtt", "out.srt"):
        run("align", "one.npy", "text.txt", "--labels", LABELS, "--frame-duration", 0.02, "-o", name)
    vtt, srt = ((tmp_path / name).read_text("utf-8") for name in ("out.vtt", "out.srt"))
    assert vtt.startswith("WEBVTT")
    assert r"&lt;b&gt; {\an8} OLD &amp; --&gt;" in vtt.replace("\u2060", "")
    assert (r"<b> {\an8} OLD & -->" in srt.replace("\u2060", ""), "<b>" in srt) == (True, False)


def test_info(run, speech, tmp_path):
    (tmp_path / "text.txt").write_text("He said xyzzy.")
    assert "blank '<pad>' in column 0" in run("info", LABELS).stdout
    assert re.search(
        "3-gram.*by word.*1 unknown words",
        run("info", speech.lm, "--labels", LABELS, "--text", "text.txt").stdout,
        re.S,
    )
    assert run("info", SAMPLE).stdout.startswith("40 utterances")


@pytest.mark.parametrize("option", ["--labels", "--model"])
def test_text_files_of_a_model_folder_are_not_overwritten(run, speech, tmp_path, option):
    tokens = tmp_path / "model" / "tokens.txt"
    tokens.parent.mkdir()
    tokens.write_text("\n".join(speech.labels))
    args = ["decode", str(SAMPLE), option, "model", "-o", "model/tokens.txt"]
    assert "overwritten" in CliRunner().invoke(main, args).output
    assert tokens.read_text() == "\n".join(speech.labels)
    assert run("decode", SAMPLE, "--decoder", "model").stdout == run("decode", SAMPLE, "--decoder", LABELS).stdout


def test_results_beside_the_emissions_can_be_written_again(run, speech, tmp_path):
    np.save("first.npy", speech.logits[0])
    for _ in range(2):
        run("decode", ".", "-o", "transcripts.txt")
    assert (tmp_path / "transcripts.txt").read_text().startswith("first\tTHE OLD FERRY")
