"""Small inputs that other decoders get wrong."""

import gzip
import math
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from oracle import LN10, NO_PRUNING, frames, knowing, log_softmax, random_logits

from ctcfusion import Decoder, LanguageModel, build_decoder

LETTERS = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]


def said(text, labels=LETTERS):
    """Each character for certain, with a blank after it."""
    return frames(labels, *(column for character in text for column in (character, "-")))


def test_lone_word_marker_is_not_free():
    labels = ["▁a", "▁", "b", ""]
    found = build_decoder(labels).decode_beams(frames(labels, "▁a", {"-": 0.99, "▁": 0.01}, "b"))
    assert [(h.text, round(math.exp(h.lm_score), 6)) for h in found] == [("ab", 0.99), ("a b", 0.01)]


def test_trailing_space_is_not_a_word(arpa):
    decoder = build_decoder(LETTERS, arpa(knowing("a")))
    plain, spaced = (decoder.decode_beams(frames(LETTERS, "a", last))[0] for last in "- ")
    assert (
        (plain.text, plain.lm_score)
        == (spaced.text, spaced.lm_score)
        == ("a", pytest.approx(knowing("a").fused(["a"])))
    )


@pytest.mark.parametrize("options", [{}, {"beam_width": 500, "beam_prune_logp": -50, "token_min_logp": -20}])
def test_neighbours_are_not_glued_to_an_unknown_word(arpa, options):
    logits = frames(LETTERS, *({" ": 0.999, "-": 0.001} if c == " " else c for c in "the qzxwvkj dose"))
    assert build_decoder(LETTERS, arpa(knowing("the", "dose"))).decode(logits, **options) == "the qzxwvkj dose"


@pytest.mark.parametrize("of_labels", [str.lower, str.upper])
@pytest.mark.parametrize("of_model", [str.lower, str.upper, str.title])
def test_letter_case_of_labels_and_model(arpa, of_labels, of_model):
    decoder = build_decoder([*map(of_labels, LETTERS)], arpa(knowing(of_model("cat"))))
    assert decoder.decode(frames(LETTERS, "c", {"a": 0.3, "o": 0.7}, "t")) == of_labels("cat")


def test_punctuation_and_case_are_kept_and_not_scored(arpa):
    labels, model = ["", " ", ",", ".", "a", "b", "A", "B"], knowing("a", "b")
    best = build_decoder(labels, arpa(model)).decode_beams(frames(labels, "A", {",": 0.99, "-": 0.01}, " ", "b"))[0]
    assert (best.text, best.lm_score) == ("A, b", pytest.approx(math.log(0.99) + model.fused(["a", "b"])))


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


def test_zero_weights_are_no_model(arpa):
    logits = frames(LETTERS, *"abcdefghijk", {"l": 0.8, "m": 0.2})
    assert build_decoder(LETTERS, arpa(knowing("abcdefghijkm")), 0, 0).decode(logits) == "abcdefghijkl"


def test_word_times_come_from_the_best_alignment():
    faint = {"a": 0.01, "-": 0.99}
    best = build_decoder(LETTERS).decode_beams(frames(LETTERS, *[faint] * 3, "a", *[faint] * 3))[0]
    assert best.text_frames == [("a", (3, 4))]


@pytest.mark.parametrize(("weight", "p"), [(10, 0.005), (1000, 0.005), (20, 1e-7), (1000, 1e-200)])
def test_hotword_passes_the_pruning(weight, p):
    logits = frames(LETTERS, "b", "a", {"t": 1 - p, "d": p})
    assert build_decoder(LETTERS).decode(logits, token_min_logp=-5, hotwords=["bad"], hotword_weight=weight) == "bad"


def test_phrase_of_pieces_passes_the_pruning():
    labels = ["▁new", "▁yo", "rk", "lk", ""]
    logits = frames(labels, "▁new", "▁yo", {"lk": 1 - 1e-6, "rk": 1e-6})
    assert build_decoder(labels).decode(logits, hotwords=["new york"], hotword_weight=10) == "new york"


@pytest.mark.parametrize("width", [1, 2, 32])
def test_abandoned_hotword_leaves_the_right_text(width):
    logits = frames(LETTERS, {"c": 0.9, "b": 0.1}, "a", "t")
    assert build_decoder(LETTERS).decode(logits, width, hotwords=["bad"], hotword_weight=1000) == "cat"


@pytest.mark.parametrize("hotwords", [["a b"], "ab", {"b": -5}])
def test_hotwords_count_only_whole(hotwords):
    assert build_decoder(LETTERS).decode(frames(LETTERS, {"c": 0.9, "b": 0.1}), hotwords=hotwords) == "c"


def test_hotword_that_the_model_lacks(arpa):
    logits = frames(LETTERS, "c", {"a": 0.7, "o": 0.3}, "t")
    assert build_decoder(LETTERS, arpa(knowing("cat")), 2).decode(logits, hotwords=["Cot"], hotword_weight=10) == "cot"


def test_hotword_that_starts_a_longer_one():
    best = build_decoder(LETTERS).decode_beams(said("new york"), hotwords=["new york", "new york city"])[0]
    assert (best.text, best.hotword_bonus, best.lm_score) == ("new york", 10, 10)


@pytest.mark.parametrize("p", [0.004, 1e-7])
def test_lexicon_forces_its_word(arpa, p):
    logits = frames(LETTERS, "g", {"u": 1 - p, "o": p})
    assert build_decoder(LETTERS, lexicon=["go"]).decode(logits, token_min_logp=-5) == "go"


def test_infinite_unknown_word_offset(arpa):
    decoder = build_decoder(LETTERS, arpa(knowing("go")), unk_score_offset=-math.inf)
    assert decoder.decode(frames(LETTERS, "g", {"u": 0.996, "o": 0.004})) == "go"
    assert decoder.with_params(alpha=0).decode(frames(LETTERS, "g", {"u": 0.996, "o": 0.004})) == "gu"


def test_character_model_without_spaces(arpa):
    labels = ["山", "水", "木", ""]
    decoder = build_decoder(labels, arpa(knowing(*labels[:3], bigrams={"山 水": -0.1})))
    assert decoder.decode(frames(labels, "山", {"木": 0.6, "水": 0.4})) == "山水"


@pytest.mark.parametrize("cut", range(9))
def test_stream_cut_anywhere(cut):
    decoder, logits = build_decoder(LETTERS), frames(LETTERS, *"hell-lo")
    stream = decoder.stream()
    stream.feed(logits[:cut])
    stream.feed(logits[cut:])
    assert stream.finish() == decoder.decode_beams(logits)
    assert decoder.decode(logits) == "hello"


@pytest.mark.parametrize("types", [("f2",), ("f4", "f8"), ("f2", "f4")])
@pytest.mark.parametrize("length", [1, 40])
def test_probabilities(types, length):
    logits, decoder = random_logits(1, length, LETTERS, spread=4), build_decoder(LETTERS)
    probabilities, stream = np.exp(log_softmax(logits)), decoder.stream()
    for dtype in types:
        probabilities = probabilities.astype(dtype)
    for row in probabilities:
        stream.feed(row[None])
    expected = decoder.decode_beams(logits)[0]
    for best in (decoder.decode_beams(probabilities)[0], stream.finish()[0]):
        assert (best.text, best.lm_score) == (expected.text, pytest.approx(expected.lm_score, abs=0.02))


@pytest.mark.parametrize("filler", [0, -100, -np.inf])
@pytest.mark.parametrize("convert", [np.asarray, lambda logits: np.exp(log_softmax(logits))])
def test_padding(decoder, speech, filler, convert):
    logits = convert(speech.logits[0])
    padded = np.pad(logits, [(0, 200), (0, 0)], constant_values=filler)
    assert decoder.decode_beams(padded) == decoder.decode_beams(logits)
    assert (decoder.decode(padded), decoder.decode_greedy(padded)) == (
        decoder.decode(logits),
        decoder.decode_greedy(logits),
    )


@pytest.mark.parametrize("blank", [["<blank>"], ["<blk>"], ["[PAD]"], ["_"], [""], []])
def test_blank_and_control_labels(blank):
    logits = frames(["<s>", "a", ""], "<s>", "a", "-", "a", "<s>")
    assert build_decoder(["<s>", "a", *blank]).decode(logits) == "aa"


def test_two_possible_blanks():
    with pytest.raises(ValueError, match=r"'<pad>'.*'<blank>'.*blank="):
        build_decoder(["<pad>", "<blank>", "a"])
    assert build_decoder(["<pad>", "<blank>", "a"], blank=1).decode(np.eye(3)[[2, 1, 2, 0]]) == "aa"


def test_same_piece_in_two_columns():
    found = build_decoder(["▁a", "▁b", "▁a", ""]).decode_beams(np.log([[0.3, 0.39, 0.3, 0.01]]), **NO_PRUNING)
    assert (found[0].text, found[0].lm_score) == ("a", pytest.approx(math.log(0.6)))


POOLS = {method: multiprocessing.get_context(method).Pool for method in multiprocessing.get_all_start_methods()}


@pytest.mark.parametrize(
    "make_pool", [*POOLS.values(), ProcessPoolExecutor, ThreadPoolExecutor], ids=[*POOLS, "processes", "threads"]
)
def test_pools(speech, make_pool):
    with make_pool(2) as pool:
        decoder, results = build_decoder(speech.labels, speech.lm), []
        for alpha in (0.0, 2.0):
            decoder.reset_params(alpha=alpha)
            results.append(decoder.decode_batch(pool, speech.logits))
            assert results[-1] == [decoder.decode(logits) for logits in speech.logits]
        assert decoder.decode_beams_batch(pool, speech.logits[:3]) == decoder.decode_beams_batch(
            None, speech.logits[:3]
        )
    assert results[0] != results[1]


@pytest.mark.parametrize("make_pool", [POOLS["spawn"], ProcessPoolExecutor], ids=["spawn", "processes"])
def test_worker_that_cannot_open_the_model(arpa, make_pool):
    path = arpa(knowing("a"))
    decoder = build_decoder(LETTERS, path)
    path.unlink()
    with make_pool(1) as pool, pytest.raises(OSError, match=path.name):
        decoder.decode_batch(pool, [said("a")])


def test_arguments_of_many_types(speech):
    plain = build_decoder(speech.labels, str(speech.lm), alpha=1.0, beta=0.5)
    vocabulary = {label: column for column, label in reversed(list(enumerate(speech.labels)))}
    decoder, logits = (
        build_decoder(vocabulary, speech.lm, alpha=np.float32(0.5), beta=np.float32(0.5)),
        speech.logits[0],
    )
    decoder.reset_params(alpha=1)
    read_only = logits.copy()
    read_only.flags.writeable = False
    others = (
        logits[None],
        logits.tolist(),
        np.asfortranarray(logits),
        logits.astype(">f4"),
        np.repeat(logits, 2, 1)[:, ::2],
    )
    for same in (
        *others,
        read_only,
        logits.astype("f2"),
        np.asfortranarray(logits, "f2"),
        logits.astype(np.longdouble),
    ):
        assert decoder.decode_beams(same, beam_width=np.int64(32)) == plain.decode_beams(logits)


def test_torch_tensors(decoder, speech):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(speech.logits[0], requires_grad=True)
    assert decoder.decode(tensor * 1) == decoder.decode(speech.logits[0])
    assert decoder.decode(tensor.bfloat16()[None]) == decoder.decode(tensor.bfloat16().float())
    assert decoder.decode_batch(None, tensor[None], torch.tensor([50])) == [decoder.decode(tensor[:50])]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("columns", [0, -1, slice(None)])
def test_nan_names_the_frame(value, dtype, columns):
    decoder, logits = build_decoder(LETTERS), said("abcdefgh").astype(dtype)
    logits[9, columns] = value
    for call in (decoder.decode, decoder.decode_greedy, decoder.decode_beams, decoder.stream().feed):
        with pytest.raises(ValueError, match=r"frame 9\b"):
            call(logits)
    assert decoder.decode(logits[:9]) == "abcde"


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
