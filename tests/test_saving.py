"""Saved decoders."""

import gc
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from oracle import GIVEN, Backoff, knowing, random_logits, said

from ctcfusion import (
    Alphabet,
    Decoder,
    Hotword,
    LanguageModel,
    MultiLanguageModel,
    Rescorer,
    build_decoder,
    mix_language_models,
)
from ctcfusion.files import transaction

LABELS = ["", " ", "a", "b"]
MODEL = Backoff.random(["a", "b", "ab", "ba"])
RELEASED = Path(__file__).parent / "saved"

SET_UPS = {
    "plain": lambda arpa: build_decoder(LABELS),
    "blank": lambda arpa: build_decoder(["<pad>", "|", "a", "-"], blank=3),
    "model": lambda arpa: build_decoder(LABELS, arpa(MODEL), 0.3, -1, unk_score_offset=-2, lm_score_boundary=False),
    "automatic": lambda arpa: build_decoder(LABELS, arpa(MODEL)),
    "unigrams": lambda arpa: build_decoder(LABELS, arpa(MODEL), unigrams=["a", "ab"]),
    "order 1": lambda arpa: build_decoder(LABELS, arpa(Backoff.random(["a", "ab"], 1))),
    "word list": lambda arpa: build_decoder(LABELS, lexicon=["ab", "b"]),
    "spellings": lambda arpa: build_decoder(
        ["", "|", "AH", "B"], arpa(MODEL), lexicon={"a": ["AH |", "B B |"], "b": "B"}
    ),
    "pieces": lambda arpa: build_decoder(["a", "##a", "##b", "[PAD]"], arpa(Backoff.random(["a", "##a", "##b"]))),
    "tokens": lambda arpa: build_decoder(LABELS, arpa(Backoff.random(["a", "b"])), lm_unit="token"),
    "mixture": lambda arpa: Decoder(
        Alphabet.build_alphabet(LABELS),
        MultiLanguageModel([LanguageModel(arpa(MODEL)), LanguageModel(arpa(knowing("bb")), alpha=2)], [1, 3]),
    ),
}


def behaviour(decoder):
    return [(h.text, round(h.lm_score, 4)) for h in decoder.decode_beams(random_logits(3, 12, LABELS))]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", SET_UPS)
def test_round_trip_over_any_earlier_save(arpa, tmp_path, name):
    decoder = SET_UPS[name](arpa)
    decoder.save_to_dir(tmp_path / "fresh")
    for earlier in ("mixture", "plain", "model"):
        SET_UPS[earlier](arpa).save_to_dir(tmp_path / "used")
        decoder.save_to_dir(tmp_path / "used")
        assert contents(tmp_path / "used") == contents(tmp_path / "fresh")
    assert behaviour(Decoder.load_from_dir(tmp_path / "used")) == behaviour(decoder)


def test_format_1_still_opens(arpa):
    """The folder was written by release 0.1 and must never be made again."""
    models = MultiLanguageModel(
        [LanguageModel(arpa(MODEL), ["a", "ab"], **GIVEN), LanguageModel(arpa(knowing("b")), None, 2, 1.5, -4)], [1, 3]
    )
    same = Decoder(
        Alphabet.build_alphabet(["-", "|", "AH", "B"]), models, lexicon={"a": "AH |", "b": "B", "ab": "AH B"}
    )
    assert behaviour(Decoder.load_from_dir(RELEASED / "format-1")) == behaviour(same)


def format_2(arpa):
    mixture = mix_language_models([arpa(MODEL), arpa(knowing("bb"))], [1, 3])
    hotwords = ["ab", Hotword("B.A.", sounds_like=["b a"], weight=2)]
    decoder = build_decoder(LABELS, mixture, 0.7, 1.5, unk_score_offset=-4, lexicon=["a", "ab", re.compile("b+")])
    return decoder.with_options(beam_width=9, hotwords=hotwords, pattern="a.*", frame_duration=0.04)


def test_format_2_still_opens(arpa):
    """The folder was written by release 0.2 and must never be made again."""
    saved, same = Decoder.load_from_dir(RELEASED / "format-2"), format_2(arpa)
    assert (saved.options, saved.frame_duration) == (same.options, 0.04)
    assert repr(saved.rescorer) == "Rescorer('some/model', weight=0.3)"
    logits = random_logits(3, 12, LABELS)
    assert saved.decode_beams(logits, rescorer=Rescorer(lambda texts: [0] * len(texts))) == same.decode_beams(
        logits, rescorer=Rescorer(lambda texts: [0] * len(texts))
    )


def test_patterns_saved_in_format_2_still_ignore_case(tmp_path):
    labels = ["", " ", "a", "b", "A", "B"]
    build_decoder(labels, lexicon=[re.compile("a+"), "b"]).with_options(pattern="a b").save_to_dir(tmp_path)
    logits = said([{"A": 0.9, "a": 0.1}, " ", "b"], labels)
    assert Decoder.load_from_dir(tmp_path).decode(logits) == "a b"
    own_file = tmp_path / "ctcfusion.json"
    own_file.write_text(json.dumps(json.loads(own_file.read_text()) | {"format": 2}))
    assert Decoder.load_from_dir(tmp_path).decode(logits) == "A b"


def test_flags_of_a_pattern_are_saved(tmp_path):
    labels = ["", "a", "A", "1", "１"]
    pattern = re.compile(r"a \d  # a code", re.IGNORECASE | re.ASCII | re.VERBOSE)
    build_decoder(labels).with_options(pattern=pattern).save_to_dir(tmp_path)
    assert Decoder.load_from_dir(tmp_path).decode(said(["A", {"１": 0.9, "1": 0.1}], labels)) == "A1"


def format_3(arpa):
    return build_decoder(LABELS, arpa(MODEL), beta=0.5).with_options(pattern="a.*")


def test_format_3_still_opens(arpa):
    """The folder must never be made again."""
    saved = Decoder.load_from_dir(RELEASED / "format-3")
    assert (saved.alpha, saved.beta, saved.options) == (None, 0.5, format_3(arpa).options)
    assert behaviour(saved) == behaviour(format_3(arpa))


def test_weight_that_was_edited_in_the_folder_is_meant(arpa, tmp_path):
    build_decoder(LABELS, arpa(MODEL)).save_to_dir(tmp_path / "saved")
    path = tmp_path / "saved" / "language_model" / "attrs.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"alpha": 0.9}))
    loaded = Decoder.load_from_dir(tmp_path / "saved")
    assert (loaded.alpha, loaded.beta) == (0.9, None)


def test_later_format_is_refused(tmp_path):
    folder = shutil.copytree(RELEASED / "format-1", tmp_path / "copy")
    (folder / "ctcfusion.json").write_text('{"format": 99}')
    with pytest.raises(ValueError, match="later release"):
        Decoder.load_from_dir(folder)


def test_model_in_the_folder_stays_where_it_is(tmp_path):
    build_decoder(LABELS, MODEL.write(tmp_path / "m.arpa")).save_to_dir(tmp_path / "saved")
    inside = tmp_path / "saved" / "language_model"
    (inside / "m.bin").unlink()
    MODEL.write(inside / "mine.arpa")
    decoder = Decoder.load_from_dir(tmp_path / "saved").with_params(alpha=2)
    decoder.save_to_dir(tmp_path / "saved")
    assert sorted(contents(inside)) == ["__ctcfusion.json", "attrs.json", "mine.arpa", "unigrams.txt"]
    assert behaviour(Decoder.load_from_dir(tmp_path / "saved")) == behaviour(decoder)


def test_files_of_the_user_are_left_alone(arpa, tmp_path):
    folder, decoder = tmp_path / "saved", build_decoder(LABELS, MODEL.write(tmp_path / "m.arpa"))
    (folder / "language_model").mkdir(parents=True)
    for name in ("config.json", "language_model/m.bin", "language_model/source.arpa"):
        (folder / name).write_text("mine")
    before = contents(folder)
    for saved in (decoder, decoder, build_decoder(LABELS)):
        saved.save_to_dir(folder)
        assert before.items() <= contents(folder).items()
        assert behaviour(Decoder.load_from_dir(folder)) == behaviour(saved)


@pytest.mark.parametrize("is_killed", [False, True])
def test_interrupted_save_leaves_the_earlier_one(arpa, tmp_path, monkeypatch, is_killed):
    folder, later, replace = tmp_path / "saved", SET_UPS["mixture"](arpa), os.replace
    SET_UPS["model"](arpa).save_to_dir(folder)
    mapped, before = Decoder.load_from_dir(folder), contents(folder)
    expected, failures = behaviour(mapped), 0
    if os.name == "nt":  # There a model cannot be replaced while it is mapped.
        mapped = None
    while True:
        calls = iter(range(99))

        def failing(*args, calls=calls, failures=failures):
            if next(calls) == failures:
                raise KeyboardInterrupt
            replace(*args)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", failing)
            if is_killed:  # nothing gets to clean up
                transaction.roll_back(folder)
                patch.setattr(transaction, "roll_back", lambda folder: None)
            try:
                later.save_to_dir(folder)
                break
            except KeyboardInterrupt:
                failures += 1
        assert behaviour(Decoder.load_from_dir(folder)) == expected
        assert is_killed or contents(folder) == before
    assert failures > 10
    assert behaviour(Decoder.load_from_dir(folder)) == behaviour(later)
    assert mapped is None or behaviour(mapped) == expected


def test_dropped_decoder_lets_go_of_its_model_at_once(arpa, tmp_path):
    """Until it does, Windows cannot replace or remove the file."""
    SET_UPS["model"](arpa).save_to_dir(tmp_path)
    gc.disable()
    try:
        decoder = Decoder.load_from_dir(tmp_path)
        behaviour(decoder)
        model = weakref.ref(decoder.language_model._sources[0].ngrams)
        del decoder
        assert model() is None
    finally:
        gc.enable()


def test_python_model_cannot_be_saved(tmp_path):
    class Flat:
        start = score = finish = print

    with pytest.raises(TypeError, match="Python object"):
        build_decoder(LABELS, Flat()).save_to_dir(tmp_path)
    assert contents(tmp_path) == {}


def test_language_model_folder(arpa, tmp_path):
    LanguageModel(arpa(MODEL), ["a"], alpha=0.25).save_to_dir(tmp_path / "lm")
    loaded = LanguageModel.load_from_dir(tmp_path / "lm")
    assert (loaded.alpha, loaded.order, loaded._sources[0].known_words()) == (0.25, 3, ["a"])


def test_not_a_saved_decoder(tmp_path):
    with pytest.raises(OSError, match=r"alphabet\.json"):
        Decoder.load_from_dir(tmp_path)


def test_hub_layout(arpa, tmp_path):
    """A snapshot in the hub's cache, whose files are links, with the acoustic model's files beside ours."""
    pytest.importorskip("huggingface_hub")
    decoder, repository, revision = SET_UPS["model"](arpa), tmp_path / "models--someone--with-lm", "0" * 40
    decoder.save_to_dir(repository / "blobs")
    shutil.copytree(repository / "blobs", repository / "snapshots" / revision, copy_function=os.symlink)
    (repository / "snapshots" / revision / "config.json").write_text(json.dumps({}))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(revision)
    assert behaviour(Decoder.load_from_hf_hub("someone/with-lm", str(tmp_path), local_files_only=True)) == behaviour(
        decoder
    )


def test_pickle_notices_another_model_at_its_path(arpa):
    path = arpa(MODEL)
    pickled = pickle.dumps(build_decoder(LABELS, path))
    knowing("a").write(path)
    with pytest.raises(ValueError, match="not the file that the decoder was built from"):
        pickle.loads(pickled)


def test_saving_twice_beside_a_readme_under_the_c_locale(arpa, tmp_path):
    labels, folder = ["", " ", "é", "t"], tmp_path / "saved"
    decoder = build_decoder(labels, arpa(knowing("été")))
    decoder.save_to_dir(folder)
    for place in (folder, folder / "language_model"):
        (place / "README.md").write_text("mine")
    code = "import sys, ctcfusion; ctcfusion.Decoder.load_from_dir(sys.argv[1]).save_to_dir(sys.argv[1])"
    c_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-c", code, folder], env=os.environ | c_locale, check=True)
    assert Decoder.load_from_dir(folder).decode_beams(said("été", labels)) == decoder.decode_beams(said("été", labels))
    assert [path.read_text() for path in folder.rglob("README.md")] == ["mine"] * 2


def test_one_whole_save_wins_when_processes_save_at_once(arpa, tmp_path):
    names = "mixture", "model", "word list"
    for name in names:
        SET_UPS[name](arpa).save_to_dir(tmp_path / name)
    code = (
        "import sys, ctcfusion; decoder = ctcfusion.Decoder.load_from_dir(sys.argv[1]); print(flush=True); input()\n"
        "for _ in range(30): decoder.save_to_dir(sys.argv[2])"
    )
    commands = [[sys.executable, "-c", code, tmp_path / name, tmp_path / "shared"] for name in names]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for command in commands]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0, 0]
    assert contents(tmp_path / "shared") in [contents(tmp_path / name) for name in names]
