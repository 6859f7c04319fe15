"""Training, against stored output of lmplz and the kenlm package."""

import copy
import gzip
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA
from oracle import LETTERS, Backoff, doubtful, read_arpa, said

from ctcfusion import Decoder, build_decoder, error_counts, train_language_model

STORED = Path(__file__).parent / "lmplz"


def sample_text(unit):
    """The text of the stored models."""
    lines = [line.split("\t")[1] for line in (DATA / "transcripts.tsv").read_text().splitlines()]
    return lines if unit == "words" else [" ".join(line.replace(" ", "|")) for line in lines]


def as_dict(model, tmp_path):
    model.save_arpa(tmp_path / "model.arpa")
    return read_arpa(tmp_path / "model.arpa").ngrams


@pytest.mark.parametrize("path", sorted(STORED.glob("*.gz")), ids=lambda path: path.name)
def test_equal_to_lmplz(tmp_path, path):
    unit, order, *prune = path.name.partition(".")[0].split("-")
    (tmp_path / "stored").write_bytes(gzip.decompress(path.read_bytes()))
    wanted = read_arpa(tmp_path / "stored").ngrams
    found = as_dict(train_language_model(sample_text(unit), int(order), prune=[*map(int, prune)]), tmp_path)
    assert found.keys() == wanted.keys()
    assert (
        max(abs(a - b) for key in wanted.keys() - {("<unk>",)} for a, b in zip(found[key], wanted[key], strict=True))
        < 1e-4
    )


def zipf_text(seed, sentences):
    rng = np.random.default_rng(seed)
    return [" ".join(f"w{word % 5000}" for word in rng.zipf(1.3, rng.integers(1, 12))) for _ in range(sentences)]


@pytest.mark.parametrize("prune", [None, [0, 1, 2], [2]])
def test_probabilities_sum_to_one_and_kenlm_agrees(tmp_path, prune):
    """On enough text for several parts."""
    text = zipf_text(0, 20_000)
    model = train_language_model(text, 3, prune=prune, memory="1M")
    oracle = Backoff(as_dict(model, tmp_path))
    words = [ngram[0] for ngram in oracle.ngrams if len(ngram) == 1 and ngram != ("<s>",)]
    for history in (["<s>"], ["w1", "w2"], ["w77", "w1"], ["new"]):
        assert sum(10 ** oracle.log10(history, word) for word in words) == pytest.approx(1, abs=1e-3)
    model.save_binary(tmp_path / "model.bin")
    kenlm = pytest.importorskip("kenlm")
    for name in ("model.bin", "model.arpa"):
        peer = kenlm.Model(str(tmp_path / name))
        for sentence in zipf_text(1, 100):
            assert peer.perplexity(sentence) == pytest.approx(model.perplexity([sentence]), rel=1e-4)


def test_pools_and_memory_change_nothing(tmp_path):
    text = zipf_text(2, 15_000)
    with ProcessPoolExecutor(2) as pool:
        for name, options in {"a": {}, "b": {"pool": pool}, "c": {"pool": 1, "memory": 10**6}}.items():
            train_language_model(text, **options).save_binary(tmp_path / name)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_text_as_people_have_it(tmp_path):
    lines, path = sample_text("words"), tmp_path / "text"
    wanted = as_dict(train_language_model(lines), tmp_path)
    marked = " ".join(f"<s> {line} </s>" for line in lines)
    for content in (
        "\r\n\r\n".join(lines).encode("utf-8-sig"),
        gzip.compress("\r".join(lines).encode()),
        marked.encode(),
    ):
        path.write_bytes(content)
        assert as_dict(train_language_model(str(path)), tmp_path) == wanted
    path.write_text(" ".join(f"“{line.title()},”." for line in lines), "utf-8")
    assert as_dict(train_language_model([path], labels=DATA / "wav2vec2-labels.json"), tmp_path) == wanted


def test_what_cannot_be_spelled_is_reported(caplog):
    model = train_language_model(["Mr. Hall left in 1984.", "He is 7."], labels=[*LETTERS, ".", ","])
    assert re.search("2 of the text's 8 words.*'1984', '7'", caplog.text)
    assert ("Left" in model, "hall," in model, "right" in model) == (True, True, False)


@pytest.mark.parametrize(
    "labels", [LETTERS, ["", "▁c", "▁the", "at", "ot", "▁", *"theaoc"]], ids=["characters", "pieces"]
)
def test_token_models(labels):
    decoder = build_decoder(labels, train_language_model(["The cat."] * 3, labels=labels, unit="token"))
    columns = [*"the c", {"a": 0.3, "o": 0.7}, "t"] if labels is LETTERS else ["▁the", "▁c", {"at": 0.3, "ot": 0.7}]
    assert (decoder.decode(said(columns, labels)), "by token" in repr(decoder)) == ("the cat", True)


def test_text_without_spaces():
    labels = ["", *"我们明天去公园元"]
    decoder = build_decoder(labels, train_language_model(["我们明天去公园。明天去公园！"], labels=labels))
    assert decoder.decode(doubtful("我们去公园", 4, "元", labels)) == "我们去公园"


@pytest.mark.parametrize("order", [1, 2, 4])
def test_probabilities_of_a_closed_domain_sum_to_one(tmp_path, order):
    commands = [f"turn {state} the {thing}" for state in ("on", "off") for thing in ("light", "fan")] * 50
    oracle = Backoff(as_dict(train_language_model([*commands, "stop"], order), tmp_path))
    words = [ngram[0] for ngram in oracle.ngrams if len(ngram) == 1 and ngram != ("<s>",)]
    for history in (["<s>"], ["turn", "on"], ["stop"], ["new"]):
        assert sum(10 ** oracle.log10(history, word) for word in words) == pytest.approx(1, abs=1e-3)


def test_closed_domain_gets_a_strict_unknown_word_score(tmp_path):
    commands = [f"turn {state} the {thing}" for state in ("on", "off") for thing in ("light", "fan")] * 500
    assert as_dict(train_language_model(commands), tmp_path)["<unk>",][0] < -4


def test_trained_model_travels(speech, tmp_path):
    decoder = build_decoder(speech.labels, train_language_model(speech.references))
    decoder.save_to_dir(tmp_path)
    for same in (Decoder.load_from_dir(tmp_path), build_decoder(speech.labels, copy.deepcopy(decoder.language_model))):
        assert same.decode_beams(speech.logits[0]) == decoder.decode_beams(speech.logits[0])
    assert error_counts(decoder.decode_batch(None, speech.logits), speech.references).wer < 0.05


def test_failure_leaves_no_files(tmp_path, monkeypatch):
    def interrupted():
        yield from zipf_text(0, 5000)
        raise KeyboardInterrupt

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        train_language_model(interrupted())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"text": ["", " "]}, ValueError, "no words"),
        ({"text": "absent.txt"}, OSError, "absent.txt"),
        ({"text": [["a", "b"]]}, TypeError, "must be a string"),
        ({"text": DATA / "wav2vec2-sample.npz"}, ValueError, "not UTF-8"),
        ({"text": [str(DATA / "sentences.txt")]}, TypeError, "pass Path objects"),
        ({"order": 0}, ValueError, "order"),
        ({"prune": [1, 0]}, ValueError, "prune"),
        ({"unit": "char"}, ValueError, "unit"),
        ({"memory": "much"}, ValueError, "memory"),
    ],
)
def test_bad_arguments(arguments, error, cause):
    with pytest.raises(error, match=cause):
        train_language_model(**{"text": ["a b"]} | arguments)


def test_training_on_dask(tmp_path, speech):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None) as client:
        train_language_model(speech.references, 3, pool=client).save_binary(tmp_path / "dask.bin")
    train_language_model(speech.references, 3).save_binary(tmp_path / "here.bin")
    assert (tmp_path / "dask.bin").read_bytes() == (tmp_path / "here.bin").read_bytes()
