"""Every layout and every form of ARPA gives the same scores."""

import bz2
import gzip
import lzma
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from oracle import LETTERS, LN10, Backoff, knowing, random_logits, read_arpa, said

from ctcfusion import Alphabet, Decoder, LanguageModel, build_decoder
from ctcfusion.files import compressed
from ctcfusion.lm.kenlm.model import NgramModel

LAYOUTS = Path(__file__).parent / "layouts"
CLEAN = LAYOUTS / "model.arpa"
MODEL = read_arpa(CLEAN)
WORDS = [ngram[0] for ngram in MODEL.ngrams if len(ngram) == 1 and ngram[0][0] != "<"]
LABELS = ["", " ", "a", "b", "c", "d", "é"]

layouts = pytest.mark.parametrize("path", [CLEAN, *sorted(LAYOUTS.glob("*.bin"))], ids=lambda path: path.name)


def sentences(model):
    """Chains of the model's own n-grams, so that every order is met, with unknown words among them."""
    rng = np.random.default_rng(0)
    ngrams = [[word for word in ngram if word[0] != "<"] for ngram in model.ngrams] + [["unknown"]] * 9
    return [[word for at in rng.integers(len(ngrams), size=3) for word in ngrams[at]] for _ in range(60)]


def scores(scorer, words):
    state, result = scorer.start(True), []
    for word in words:
        score, state = scorer.score(state, word)
        result.append(score)
    return [*result, scorer.finish(state)]


def assert_scores_as(path, model, tolerance=1e-5):
    ours = NgramModel(path)
    for words in sentences(model):
        expected = [model.log10(["<s>", *words[:at]], word) for at, word in enumerate([*words, "</s>"])]
        expected[-1] *= ("</s>",) in model.ngrams
        assert scores(ours, words) == pytest.approx(expected, abs=tolerance)


def assert_scores_as_kenlm(path, kenlm_path, model):
    ours, theirs = NgramModel(path), pytest.importorskip("kenlm").Model(str(kenlm_path))
    for words in sentences(model):
        expected = [score for score, _, _ in theirs.full_scores(" ".join(words))]
        assert scores(ours, words) == pytest.approx(expected, abs=1e-5)


@layouts
def test_layouts_score_as_backing_off_does(path):
    assert_scores_as(path, MODEL, tolerance=0.2 if "quantised" in path.name else 1e-5)


@layouts
def test_layouts_score_as_kenlm_does(path):
    assert_scores_as_kenlm(path, path, MODEL)


@layouts
def test_layouts_decode_alike(path):
    unigrams = WORDS if "no-strings" in path.name else None
    decoder, clean = build_decoder(LABELS, path, unigrams=unigrams), build_decoder(LABELS, CLEAN)
    for seed in range(5):
        logits = random_logits(seed, 30, LABELS, spread=4)
        best, expected = decoder.decode_beams(logits)[0], clean.decode_beams(logits)[0]
        assert best.text == expected.text or "quantised" in path.name
        assert best.lm_score == pytest.approx(expected.lm_score, abs=0.5 if "quantised" in path.name else 1e-4)


@pytest.mark.parametrize("name", ["probing-no-strings.bin", "trie-no-strings.bin"])
def test_binary_without_strings_needs_words(name):
    with pytest.raises(ValueError, match=r"without its word strings.*unigrams= or lexicon="):
        build_decoder(LABELS, LAYOUTS / name)
    logits = random_logits(0, 30, LABELS)
    decoders = [build_decoder(LABELS, path, lexicon=WORDS) for path in (LAYOUTS / name, CLEAN)]
    assert decoders[0].decode(logits) == decoders[1].decode(logits) != ""


FORMS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "spaces": lambda text: text.replace(b"\t", b"  "),
    "indented": lambda text: text.replace(b"\n", b" \n "),
    "preamble": lambda text: b"Made by a tool; see \\data\\ below\nngram 1=9\n\n" + text,
    "irstlm header": lambda text: b"\n" + re.sub(rb"ngram (\d)=", rb"ngram  \1=     ", text),
    "no zero back-offs": lambda text: re.sub(rb"\t-?0\.0\n", b"\n", text),
    "exponents": lambda text: re.sub(rb"-\d\.\d+", lambda number: b"%.6E" % float(number[0]), text),
    "no empty lines": lambda text: text.replace(b"\n\n", b"\n").rstrip(),
    "more empty lines": lambda text: text.replace(b"\n", b"\n\n") + b"notes",
    "repeated </s>": lambda text: text.replace(b"1=67", b"1=68").replace(b"\n\n\\2-", b"\n0\t</s>\t0\n\n\\2-"),
    "upper-case <unk>": lambda text: text.replace(b"<unk>", b"<UNK>"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["model", "model.gz"])
def test_forms_of_arpa(tmp_path, form, name):
    (tmp_path / name).write_bytes(FORMS[form](CLEAN.read_bytes()))
    assert_scores_as(tmp_path / name, MODEL)


@pytest.mark.parametrize("form", ["crlf", "cr", "gzip"])
def test_lines_and_headings_across_blocks(tmp_path, monkeypatch, form):
    monkeypatch.setattr(compressed, "_BLOCK", 13)
    model = Backoff.random(["a", "b", "c"])
    (tmp_path / "model").write_bytes(FORMS[form](model.arpa().encode()))
    assert_scores_as(tmp_path / "model", model)


@pytest.mark.parametrize("word", ["<unk>", "</s>", "<s>"])
def test_missing_special_word(arpa, word):
    model = Backoff({ngram: weights for ngram, weights in MODEL.ngrams.items() if word not in ngram})
    if word == "<s>":  # then there is no context at the start
        assert NgramModel(arpa(model)).score(NgramModel(CLEAN).start(False), "aa")[0] == pytest.approx(
            model.log10([], "aa")
        )
    else:
        assert_scores_as(arpa(model), model)


@pytest.mark.parametrize("order", [1, 2, 7, 20])
def test_orders(arpa, order):
    rng = np.random.default_rng(0)
    text = ["<s>", *map(str, rng.choice(["a", "b"], 40)), "</s>"]
    ngrams = [tuple(text[start : start + size]) for size in range(1, order + 1) for start in range(len(text))]
    model = Backoff({ngram: (-rng.random(), -rng.random()) for ngram in [("<unk>",), *ngrams]})
    assert NgramModel(arpa(model)).order == order
    assert_scores_as(arpa(model), model)


@pytest.mark.parametrize("share", [0.1, 0.95])
def test_pruned_model_without_lower_orders(arpa, tmp_path, share):
    rng, whole = np.random.default_rng(0), Backoff.random(list("abcde"), 5, density=0.6)
    model = Backoff({g: w for g, w in whole.ngrams.items() if len(g) in (1, 5) or rng.random() > share})
    assert_scores_as(arpa(model), model)
    LanguageModel(arpa(model)).save_binary(tmp_path / "pruned.bin")
    assert_scores_as_kenlm(arpa(model), tmp_path / "pruned.bin", model)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_kenlm_opens_our_binary(arpa, tmp_path, order):
    model = Backoff.random(WORDS, order)
    LanguageModel(arpa(model)).save_binary(tmp_path / "ours.bin")
    assert_scores_as(tmp_path / "ours.bin", model)
    assert_scores_as_kenlm(arpa(model), tmp_path / "ours.bin", model)


def test_kenlm_model_object(speech, decoder, tmp_path):
    copy = shutil.copy(speech.lm, tmp_path)
    model, alphabet = pytest.importorskip("kenlm").Model(copy), Alphabet.build_alphabet(speech.labels)
    wrapped = Decoder(alphabet, LanguageModel(model, alpha=0.5, beta=1.0))
    assert wrapped.decode_batch(None, speech.logits) == decoder.decode_batch(None, speech.logits)
    del wrapped
    Path(copy).unlink()
    called = Decoder(alphabet, LanguageModel(model, alpha=0.5, beta=1.0)).decode_beams(speech.logits[0])[0]
    assert called.lm_part == pytest.approx(decoder.align(speech.logits[0], called.text).lm_part, abs=1e-3)


def test_fused_score_of_a_word(arpa):
    model = knowing("a", "b")
    lm, total = LanguageModel(arpa(model), ["a"], alpha=0.7, beta=0.3, unk_score_offset=-2), 0
    state = lm.get_start_state()
    for word in ["a", "b", "abababababab"]:
        score, state = lm.score(pickle.loads(pickle.dumps(state)), word, is_last_word=len(word) > 1)
        total += score
    unlisted = 0.7 * np.log(10) * -2
    assert total == pytest.approx(model.fused(["a", "b", "abababababab"], 0.7, 0.3, -2) + unlisted)


TEXT = CLEAN.read_bytes()
BINARY = (LAYOUTS / "probing.bin").read_bytes()
FAULTS = {
    "is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 5\n",
    "neither a KenLM binary nor ARPA": b"PK\x03\x04 something else\n",
    "UTF-16": TEXT.decode().encode("utf-16"),
    "compressed binary": gzip.compress(BINARY),
    "compressed data is damaged": gzip.compress(TEXT)[:900] + bytes(50) + gzip.compress(TEXT)[950:],
    "version 4": BINARY.replace(b"version 5", b"version 4"),
    "header counts 999,999,999,999 2-grams": re.sub(rb"ngram 2=\d+", b"ngram 2=999999999999", TEXT),
    "header counts 5 1-grams": re.sub(rb"ngram 1=\d+", b"ngram 1=5", TEXT),
    "header counts 500 3-grams": re.sub(rb"ngram 3=\d+", b"ngram 3=500", TEXT),
    "counts need": BINARY[:116] + (10**13).to_bytes(8, "little") + BINARY[124:],
    "NaN": re.sub(rb"\n-\S+\taa\t", b"\nnan\taa\t", TEXT),
    "above zero": re.sub(rb"\n-\S+\taa\t", b"\n0.5\taa\t", TEXT),
    "no 1-gram": TEXT.replace(b"\taa\t", b"\tzz\t"),
    "zero byte": TEXT.replace(b"\tab\t", b"\ta\0b\t"),
    "too few or too many fields": TEXT.replace(b"\taa\t", b"\taa\t1\t"),
    "limit is 64": b"\\data\\\n" + b"".join(b"ngram %d=1\n" % n for n in range(1, 66)) + b"\\1-grams:\n",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faults_name_the_file_and_the_cause(tmp_path, cause):
    (tmp_path / "faulty").write_bytes(FAULTS[cause])
    with pytest.raises(ValueError, match=f"faulty.*{cause}"):
        LanguageModel(tmp_path / "faulty")


@pytest.mark.parametrize("share", [0.0003, 0.001, 0.004, 0.3, 0.9, 0.998])
@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        gzip.compress(TEXT),
        lzma.compress(TEXT),
        bz2.compress(TEXT),
        BINARY,
        (LAYOUTS / "trie-compressed.bin").read_bytes(),
    ],
    ids=range(6),
)
def test_truncated(tmp_path, content, share):
    (tmp_path / "cut").write_bytes(content[: max(int(len(content) * share), 6)])
    with pytest.raises(ValueError, match=r"cut.*truncated"):
        LanguageModel(tmp_path / "cut")


def test_missing_file(tmp_path):
    with pytest.raises(OSError, match="absent"):
        LanguageModel(tmp_path / "absent.arpa")


def test_one_model_under_any_name(arpa, tmp_path):
    path = arpa(knowing("cat", "cot"))
    (tmp_path / "m.arpa.gz").write_bytes(gzip.compress(path.read_bytes()))
    (tmp_path / "text").write_bytes(path.read_bytes())
    for name in ("m.bin", "binary"):
        LanguageModel(path).save_binary(tmp_path / name)
    results = [build_decoder(LETTERS, each).decode_beams(random_logits(0, 9, LETTERS)) for each in tmp_path.iterdir()]
    assert results == [results[0]] * 5


def test_unigram_without_back_off(tmp_path):
    (tmp_path / "m").write_text(knowing("a", "b").arpa().replace("\ta\t-0.1", "\ta"))
    best = build_decoder(LETTERS, tmp_path / "m", alpha=1, beta=0).decode_beams(said("a"))[0]
    assert best.lm_part == pytest.approx(LN10 * (-0.1 - 1 - 1))


@pytest.mark.parametrize("kind", ["iARPA", "qARPA"])
def test_irstlm_formats_are_named(tmp_path, kind):
    (tmp_path / "model").write_text(f"{kind}\n\n{knowing('a').arpa()}")
    with pytest.raises(ValueError, match="compile-lm"):
        LanguageModel(tmp_path / "model")


def test_trie_with_a_repeated_word():
    """From `build_binary trie model.arpa`, which has </s> twice. The score is the kenlm package's."""
    decoder = build_decoder(LETTERS, Path(__file__).parent / "repeated-end" / "trie.bin", 1 / LN10, 0)
    assert decoder.decode_beams(said("he said"))[0].lm_part == pytest.approx(-2.4, abs=1e-5)
