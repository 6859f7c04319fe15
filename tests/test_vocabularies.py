"""Label sets, and how language models and lexicons are matched with them."""

import numpy as np
import pytest
from oracle import GIVEN, LN10, frames, knowing

from ctcfusion import Alphabet, Decoder, LanguageModel, build_decoder

LETTERS = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]
STYLES = {
    "sentencepiece": ["▁the", "▁caf", "é", "s"],
    "wordpiece": ["the", "caf", "##é", "##s"],
    "word-final": ["the</w>", "caf", "é", "s</w>"],
    "subword-nmt": ["the", "caf@@", "é@@", "s"],
    "underscore": ["_the", "_caf", "é", "s"],
    "byte-level": ["the", "Ġcaf", "Ã", "©s"],
    "byte fallback": ["▁the", "▁caf", "<0xC3>", "<0xA9>", "s"],
    "several characters": ["th", "e", "|", "ca", "fé", "s"],
    "named space": ["the", "<space>", "cafés"],
}


@pytest.mark.parametrize("style", STYLES)
def test_styles_of_labels(arpa, style):
    labels, model = [*STYLES[style], "<pad>"], knowing("the", "cafés")
    logits = np.eye(len(labels))[:-1]
    for alphabet in (Alphabet.build_alphabet(labels), Alphabet.loads(Alphabet.build_alphabet(labels).dumps())):
        decoder = Decoder(alphabet, LanguageModel(arpa(model), **GIVEN))
        best = decoder.decode_beams(logits, hotwords={"CAFÉS": 2})[0]
        assert (best.text, best.tokens) == ("the cafés", list(range(len(logits))))
        assert best.lm_score == pytest.approx(model.fused(["the", "cafés"]) + 2)
        assert [(word.start, word.end) for word in best.words][-1][1] == len(logits)
        assert decoder.align(logits, "the cafés").text_frames == best.text_frames


def test_stream_holds_back_half_a_character():
    stream = build_decoder(["▁a", "<0xC3>", "<0xA9>", ""]).stream()
    seen = []
    for row in np.eye(4):
        stream.feed(row[None])
        seen.append((stream.partial().stable, stream.partial().text))
    assert seen == [("a", "a"), ("a", "a"), ("aé", "aé"), ("aé", "aé")]


def test_unknown_label_prints_a_mark():
    assert build_decoder(["▁a", "<unk>", "b", ""]).decode(np.eye(4)) == "a ⁇ b"


def test_five_thousand_characters(arpa):
    labels = ["<blank>", *map(chr, range(0x4E00, 0x4E00 + 5000))]
    first, wrong, right = labels[4000], labels[17], labels[4999]
    logits = frames(["", *labels[1:]], first, {wrong: 0.6, right: 0.4})
    model = arpa(knowing("OK", *labels[1:], bigrams={f"{first} {right}": -0.1}))
    assert build_decoder(labels, model).decode(logits) == first + right
    assert (
        build_decoder(labels).decode(np.vstack([logits, logits]), hotwords=[right + first])
        == first + right + first + wrong
    )
    words = [first + right, wrong]
    assert build_decoder(labels, arpa(knowing(*words)), lexicon=words).decode(logits) == first + right
    assert build_decoder(labels, arpa(knowing(*words))).decode(logits) == first + right


def test_fifty_thousand_pieces(arpa):
    labels = [f"{'▁' * (number % 2)}{np.base_repr(number, 36).lower()}" for number in range(49_999)] + [""]
    word = labels[40_001][1:] + labels[30_000]
    logits = frames(labels, labels[40_001], {labels[30_000]: 0.3, labels[2]: 0.7})
    assert build_decoder(labels, arpa(knowing(word))).decode(logits) == word
    assert build_decoder(labels, lexicon={"found": [[labels[40_001], labels[30_000]]]}).decode(logits) == "found"


def test_cased_model_is_used_as_it_is(arpa):
    labels = ["", " ", *"usUS"]
    logits = frames(labels, {"u": 0.6, "U": 0.4}, {"s": 0.6, "S": 0.4})
    assert build_decoder(labels, arpa(knowing("US", "sus"))).decode(logits) == "US"
    assert build_decoder(labels, arpa(knowing("us", "sus"))).decode(logits) == "us"


@pytest.mark.parametrize(
    ("text", "scored"),
    [("end.", "end"), ("end.com", "end.com"), ("(end),", "end"), ("u.s.", "u.s."), ("u.s.,", "u.s."), ("e,nd", "e,nd")],
)
def test_punctuation_that_the_model_has_too(arpa, text, scored):
    labels, model = [*LETTERS, *"(),."], knowing("end", "end.com", "u.s.", "(c")
    best = build_decoder(labels, arpa(model), **GIVEN).decode_beams(frames(labels, *text))[0]
    assert (best.text, best.lm_score) == (text, pytest.approx(model.fused([scored])))


def test_character_model_for_handwriting(arpa):
    model = knowing(*"abcdefghijkl", "<space>", bigrams={"<space> b": -0.1})
    best = build_decoder(LETTERS, arpa(model), 1, 0).decode_beams(frames(LETTERS, "a", " ", {"b": 0.4, "c": 0.6}))[0]
    assert (best.text, best.lm_part) == ("a b", pytest.approx(model.fused(["a", "<space>", "b"], 1, 0)))


def test_unit_can_be_named(arpa):
    path, logits = arpa(knowing("a", "b")), frames(LETTERS, "a", "b")
    for unit, log10 in (("token", -3.3), ("word", -7.1)):
        decoder = build_decoder(LETTERS, path, 1, 0, unk_score_offset=-4, lm_unit=unit)
        assert decoder.decode_beams(logits)[0].lm_part == pytest.approx(log10 * LN10)


def test_model_that_the_labels_cannot_spell(arpa, speech):
    with pytest.raises(ValueError, match=r"hardly spell.*привет"):
        build_decoder(LETTERS, arpa(knowing("привет", "мир", "дом", "ok")))
    with pytest.raises(ValueError, match=r"hardly spell.*▁the"):
        build_decoder(LETTERS, arpa(knowing("▁the", "▁a", "▁of", "ing")))
    with pytest.raises(ValueError, match=r"hardly spell.*THE"):
        build_decoder(speech.labels, speech.lm, lm_unit="token")


def test_lexicon_always_gives_a_result():
    assert build_decoder(LETTERS, lexicon=["go", "gone"]).decode(frames(LETTERS, *"go xyz go gon")) in (
        "go go go",
        "go go",
    )
    assert build_decoder(LETTERS, lexicon={"go": "g o |"}).decode_beams(frames(LETTERS, *"xyz"))[0].text == ""


def test_many_homophones(arpa):
    words = [f"w{number}" for number in range(700)]
    model = knowing(*words, bigrams={"<s> w555": -0.1})
    decoder = build_decoder(["", "|", "AH"], arpa(model), lexicon=dict.fromkeys(words, "AH |"))
    found = decoder.decode_beams(np.eye(3)[[2]], beam_width=1000)
    assert (found[0].text, len(found)) == ("w555", 700)


def test_lexicon_files(tmp_path):
    path, logits = tmp_path / "lexicon", frames(LETTERS, "g", {"u": 0.9, "o": 0.1})
    for content, expected in [("\ufeffGO\r\n\r\nno\r\n", "go"), ("\ufeffGo\tG O |\r\n\r\nno  n o |\r\n", "Go")]:
        path.write_text(content, "utf-8", newline="")
        assert build_decoder(LETTERS, lexicon=path).decode(logits) == expected
    for content, cause in [("go g o |\nno\n", "line 2"), ("go g 0 |\n", "'go' with '0'"), ("\n", "no words")]:
        path.write_text(content)
        with pytest.raises(ValueError, match=f"lexicon.*{cause}"):
            build_decoder(LETTERS, lexicon=path)


def test_python_model_raises_its_own_error():
    class Failing:
        error = KeyError("mine")

        def start(self, sentence_start):
            return ()

        def score(self, state, word):
            if word == "b":
                raise self.error
            return -1.0, (word,)

        def finish(self, state):
            return 0.0

    decoder = build_decoder(LETTERS, Failing())
    for call in (decoder.decode, lambda logits: decoder.decode_batch(None, [logits])):
        with pytest.raises(KeyError) as caught:
            call(frames(LETTERS, *"a b"))
        assert (caught.value, caught.value.args) == (Failing.error, ("mine",))
    assert decoder.decode(frames(LETTERS, *"a c")) == "a c"


def test_model_that_fuses_its_own_scores(arpa):
    class Doubled(LanguageModel):
        def score(self, prev_state, word, is_last_word=False):
            score, state = super().score(prev_state, word, is_last_word)
            return 2 * score, state

    model = knowing("a", "b")
    decoder = Decoder(Alphabet.build_alphabet(LETTERS), Doubled(arpa(model)))
    decoder.reset_params(alpha=0.8)
    assert decoder.decode_beams(frames(LETTERS, *"a c"))[0].lm_score == pytest.approx(2 * model.fused(["a", "c"], 0.8))
