"""How users' words, in any case, form and script, meet the labels."""

import math
import unicodedata

import numpy as np
import pytest
from oracle import GIVEN, LETTERS, doubtful, frames, knowing, said

from ctcfusion import build_decoder, error_counts, train_language_model


@pytest.mark.parametrize("of_labels", [str.lower, str.upper])
@pytest.mark.parametrize("of_model", [str.lower, str.upper, str.title])
def test_letter_case_of_labels_and_model(arpa, of_labels, of_model):
    decoder = build_decoder([*map(of_labels, LETTERS)], arpa(knowing(of_model("cat"))))
    assert decoder.decode(frames(LETTERS, "c", {"a": 0.3, "o": 0.7}, "t")) == of_labels("cat")


def test_punctuation_and_case_are_kept_and_not_scored(arpa):
    labels, model = ["", " ", ",", ".", "a", "b", "A", "B"], knowing("a", "b")
    best = build_decoder(labels, arpa(model), **GIVEN).decode_beams(
        frames(labels, "A", {",": 0.99, "-": 0.01}, " ", "b")
    )[0]
    assert (best.text, best.lm_score) == ("A, b", pytest.approx(math.log(0.99) + model.fused(["a", "b"])))


def test_character_model_without_spaces(arpa):
    labels = ["山", "水", "木", ""]
    decoder = build_decoder(labels, arpa(knowing(*labels[:3], bigrams={"山 水": -0.1})))
    assert decoder.decode(frames(labels, "山", {"木": 0.6, "水": 0.4})) == "山水"


def assert_favoured_everywhere(arpa, labels, word, written, other):
    """The last letter is doubtful. The word must win as a word of a model, of a lexicon and of a hotword list."""
    logits, plain = doubtful(written, len(written) - 1, other, labels), build_decoder(labels)
    assert plain.decode(logits) != written
    assert {
        "model": build_decoder(labels, arpa(knowing(word)), lm_unit="word").decode(logits),
        "trained": build_decoder(labels, train_language_model([word] * 3, labels=labels), lm_unit="word").decode(
            logits
        ),
        "lexicon": build_decoder(labels, lexicon=[word]).decode(logits),
        "hotword": plain.decode(logits, hotwords=[word]),
        "aligned": plain.align(logits, word).text,
    } == dict.fromkeys(["model", "trained", "lexicon", "hotword", "aligned"], written)


SCRIPTS = {
    "Latin": "abcdeéèñöstuç",
    "Greek": "αβγδέήλμνοπφω",
    "Cyrillic": "абвгдеёйклмно",
    "Turkish": "abcçeğıiklöşü",
    "Vietnamese": "abcđêếệơớnth",
    "Armenian": "աբգդեզէթժիլխ",
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("script", SCRIPTS)
def test_any_case_and_normal_form_acts_the_same(arpa, script, seed):
    def upper(text):
        return (text.replace("i", "İ") if script == "Turkish" else text).upper()

    rng, letters = np.random.default_rng(seed), SCRIPTS[script]
    small = "".join(rng.choice(list(letters), 5))
    of_labels, of_word = rng.choice([str, upper]), rng.choice([str, upper, lambda text: upper(text[0]) + text[1:]])
    word = unicodedata.normalize(rng.choice(["NFC", "NFD"]), of_word(small))
    labels = ["", rng.choice([" ", "|", "▁"]).item(), *rng.permutation(list(of_labels(letters))).tolist()]
    other = of_labels(next(letter for letter in letters if letter != small[-1]))
    assert_favoured_everywhere(arpa, labels, word, of_labels(small), other)


@pytest.mark.parametrize(
    ("letters", "word", "written"),
    [
        ("ABCDEFGHIJSUß", "Haus", "HAUS"),
        ("ABCDEFGHIJSUº", "Haus", "HAUS"),
        ("alhome'", "l’homme", "l'homme"),
        ("aizmrıkp", "İzmir", "izmir"),
        ("aizmrıkp", "KAPI", "kapı"),
        ("ΑΦΩΣ", "φως", "ΦΩΣ"),
        ("αφωσς", "ΦΩΣ", "φως"),
        ("acfe", "Café", "cafe"),
    ],
)
def test_words_that_the_labels_write_otherwise(arpa, letters, word, written):
    assert_favoured_everywhere(arpa, ["", " ", *letters], word, written, letters[0])


def test_one_word_with_a_mark_does_not_cost_the_others_theirs(arpa):
    labels = ["", " ", "क", "म", "ल", "।"]
    logits = said([*"कम", {"।": 0.9, "-": 0.1}], labels)
    assert build_decoder(labels, arpa(knowing("कम", "कल", "मल।"))).decode(logits) == "कम।"


@pytest.mark.parametrize("space", ["<space>", "|", "▁"])
def test_script_without_spaces_beside_a_space_label(arpa, space):
    text, words = "我们明天去公园", ["我们", "明天", "去", "公园"]
    labels = ["", space, *text]
    for decoder in (build_decoder(labels, lexicon=words), build_decoder(labels, arpa(knowing(*words)))):
        assert decoder.decode(np.maximum(said(text, labels), -12)) == text


def test_character_model_with_some_english_words(arpa):
    text = "我们明天去公园"
    labels = ["", "<space>", *text, "元", *"okapp"[:4]]
    decoder = build_decoder(labels, arpa(knowing(*text, "ok", "app")))
    assert decoder.decode(np.maximum(doubtful(text, 6, "元", labels), -12)) == text


def test_token_codes_are_not_text(arpa):
    labels = [f"▁w{column}" for column in range(130)]
    codes = [chr(100 + column) for column in range(130) if column not in (25, 124)]
    decoder = build_decoder(labels, arpa(knowing(*codes)), **GIVEN)
    parts = [decoder.decode_beams(np.eye(131)[[column]])[0].lm_part for column in (25, 124, 3)]
    assert parts[0] == parts[1] < parts[2]


@pytest.mark.parametrize(
    ("labels", "words"),
    [(["Ġa", "Ġb", "Ã", "ł", "à", "b", "Ġ"], ["à", "a", "ab"]), (["[UNK]", "a", "##b", "b"], ["[unk]", "ab", "a"])],
)
def test_word_model_is_not_taken_for_one_of_tokens(arpa, labels, words):
    assert "scored by word" in repr(build_decoder(labels, arpa(knowing(*words))))


@pytest.mark.parametrize(
    "content",
    ["one HH W AH N\none(2) W AH N # US\n", '\ufeffword,pronunciation\r\n"one","HH W AH N"\r\n\r\none,W AH N\r\n'],
)
def test_pronouncing_dictionary(tmp_path, content):
    (tmp_path / "lexicon").write_text(content, "utf-8", newline="")
    labels = ["", "HH", "W", "AH", "N"]
    assert build_decoder(labels, lexicon=tmp_path / "lexicon").decode(said(["W", "AH", "N"], labels)) == "one"


def test_error_counts_of_any_form():
    assert error_counts("izmir ılık", "İzmir Ilık").wer == 0
    assert error_counts("the cat", "the bat").wer == 0.5
    assert error_counts({"a": "the", "b": "cat"}, {"b": "bat", "a": "the"}).wer == 0.5
    with pytest.raises(TypeError, match="both be dicts"):
        error_counts({"a": "the"}, ["the"])
