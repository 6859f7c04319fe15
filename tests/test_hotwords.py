"""Hotwords."""

import itertools

import numpy as np
import pytest
from oracle import LETTERS, NO_PRUNING, doubtful, frames, hotword_bonus, knowing, random_logits, said, text_scores

from ctcfusion import Hotword, build_decoder
from ctcfusion.formats.hotword_files import read_hotwords
from ctcfusion.runtime import engine


@pytest.mark.parametrize(("weight", "p"), [(10, 0.005), (1000, 0.005), (20, 1e-7), (1000, 1e-200)])
@pytest.mark.filterwarnings("ignore:The weight")
def test_hotword_passes_the_pruning(weight, p):
    logits = frames(LETTERS, "b", "a", {"t": 1 - p, "d": p})
    assert build_decoder(LETTERS).decode(logits, token_min_logp=-5, hotwords=["bad"], hotword_weight=weight) == "bad"


def test_phrase_of_pieces_passes_the_pruning():
    labels = ["▁new", "▁yo", "rk", "lk", ""]
    logits = frames(labels, "▁new", "▁yo", {"lk": 1 - 1e-6, "rk": 1e-6})
    assert build_decoder(labels).decode(logits, hotwords=["new york"], hotword_weight=10) == "new york"


@pytest.mark.parametrize("width", [1, 2, 32])
@pytest.mark.filterwarnings("ignore:The weight")
def test_abandoned_hotword_leaves_the_right_text(width):
    logits = frames(LETTERS, {"c": 0.9, "b": 0.1}, "a", "t")
    assert build_decoder(LETTERS).decode(logits, width, hotwords=["bad"], hotword_weight=1000) == "cat"


@pytest.mark.parametrize("hotwords", [["a b"], "ab"])
def test_hotwords_count_only_whole(hotwords):
    assert build_decoder(LETTERS).decode(frames(LETTERS, {"c": 0.9, "b": 0.1}), hotwords=hotwords) == "c"


def test_hotword_that_the_model_lacks(arpa):
    logits = frames(LETTERS, "c", {"a": 0.7, "o": 0.3}, "t")
    assert build_decoder(LETTERS, arpa(knowing("cat")), 2).decode(logits, hotwords=["Cot"], hotword_weight=10) == "cot"


def test_hotword_that_starts_a_longer_one():
    best = build_decoder(LETTERS).decode_beams(
        said("new york"), hotwords=["new york", "new york city"], hotword_weight=5
    )[0]
    assert (best.text, best.hotword_bonus, best.lm_score) == ("new york", 10, 10)


def test_hotword_lists_are_compiled_once_and_changes_noticed(decoder, speech, monkeypatch):
    compiled, compile_hotwords = [], engine.compile_hotwords
    monkeypatch.setattr(engine, "compile_hotwords", lambda *args: compiled.append(1) or compile_hotwords(*args))
    hotwords = ["garden"]
    bonuses = [
        decoder.decode_beams(speech.logits[0], hotwords=same)[0].hotword_bonus
        for same in (hotwords, ["garden"], iter(hotwords))
    ]
    hotwords.append("west")
    assert (bonuses, len(compiled)) == ([0, 0, 0], 1)
    assert decoder.decode_beams(speech.logits[0], hotwords=hotwords)[0].hotword_bonus > 0


def test_negative_weight_never_helps_a_word(arpa):
    decoder, logits = build_decoder(LETTERS, arpa(knowing("cat"))), said(["c", {"a": 0.02, "o": 0.98}, "t"])
    assert decoder.decode(logits) == decoder.decode(logits, hotwords={"cot": -2}) == "cat"


def test_negative_weight_holds_a_word_back():
    decoder, logits = build_decoder(LETTERS), frames(LETTERS, {"b": 0.9, "c": 0.1})
    assert (decoder.decode(logits), decoder.decode(logits, hotwords={"b": -5})) == ("b", "c")


@pytest.mark.parametrize("hotword", ["iPad", "小米10", "奈々"])
def test_hotwords_in_text_without_spaces(hotword):
    labels, text = ["", *"我买了小米奈々ipad10"], f"我买{hotword.lower()}了"
    assert build_decoder(labels).decode(doubtful(text, 2, "了", labels), hotwords=[hotword]) == text


@pytest.mark.parametrize(
    ("hotword", "text"), [("Jean-Paul", "JEAN PAUL"), ("Dr. No", "DR NO"), ("José", "JOSE"), ("O’Brien", "O'BRIEN")]
)
def test_hotwords_as_people_write_them(hotword, text):
    labels = [*map(str.upper, LETTERS), "'"]
    with pytest.warns(UserWarning, match="AT&T"):
        assert build_decoder(labels).decode(doubtful(text, 0, "X", labels), hotwords=[hotword, "AT&T"]) == text


def test_sounds_like(arpa):
    decoder, logits = build_decoder(LETTERS, arpa(knowing("buy", "an", "now"))), doubtful("buy in video now", 4, "a")
    hotwords = [Hotword("NVIDIA", sounds_like=["in video", "envidia"], weight=8)]
    best, stream = decoder.decode_beams(logits, hotwords=hotwords)[0], decoder.stream(hotwords=hotwords)
    stream.feed(logits)
    assert best.text == decoder.decode(logits, hotwords=hotwords) == stream.partial().text == "buy NVIDIA now"
    assert best.words[1][:3] == stream.partial().words[1][:3] == ("NVIDIA", 8, 23)
    assert decoder.decode_batch(None, [said("envidia")], hotwords=hotwords) == ["NVIDIA"]


def test_default_weight_follows_the_list(decoder):
    def bonus(word, others=()):
        logits = said(word.upper(), ["", *decoder.alphabet.pieces[1:]])
        return decoder.align(logits, word, hotwords=[word, *others]).hotword_bonus

    many = ["".join(letters) for letters in itertools.product("bdkmptvz", "aeiou", "lnrs", "aeiou", "kx")]
    assert bonus("okonkwo") > bonus("okonkwo", many) > 0
    assert bonus("okonkwo") > bonus("the") > 0


@pytest.mark.parametrize(
    "content",
    [
        "Okonkwo\t7\nnew york\n",
        '\ufeffHotword,Weight\r\n"Okonkwo",7\r\n\r\n"new york",\r\n',
        '# Exported today\nOkonkwo\t7\n"new\nyork"\n',
        "phrase;weight\rOkonkwo;7,0\rnew york;\r",
    ],
)
def test_hotword_files(tmp_path, content):
    (tmp_path / "list").write_text(content, "utf-8", newline="")
    assert read_hotwords(tmp_path / "list") == [Hotword("Okonkwo", weight=7, as_written=False), "new york"]


def test_total_under_the_weights_is_not_taken_for_a_hotword(tmp_path):
    path = tmp_path / "names.csv"
    path.write_text("Okonkwo,4\nLisbon,2.5\nTotal,6.5\n")
    with pytest.raises(ValueError, match=r"Line 3.*total"):
        read_hotwords(path)
    path.write_text("Shell,4\nExxon,2.5\nTotal,4\n")
    assert [hotword.text for hotword in read_hotwords(path)] == ["Shell", "Exxon", "Total"]


def test_empty_cells_of_a_hotword_table(tmp_path):
    path = tmp_path / "names.tsv"
    path.write_text("NVIDIA\t8\t\tin video\n")
    assert read_hotwords(path) == [Hotword("NVIDIA", ["in video"], 8)]
    path.write_text("Lisbon\t2\n\t4\n")
    with pytest.raises(ValueError, match=r"Line 2.*no phrase"):
        read_hotwords(path)


CASED = [*LETTERS, *map(str.upper, LETTERS[2:])]


def blurred(text, labels, least=-7):
    """No letter is ruled out in any frame."""
    return np.maximum(said(text, labels), least)


def test_name_that_was_never_written_is_not_put_in():
    labels = ["", *"三井并合二为一"]
    decoder = build_decoder(labels)
    assert decoder.decode(said(["三", {"并": 0.999, "井": 0.001}, "一"], labels), hotwords=["三井"]) == "三并一"
    assert decoder.decode(said(["三", {"并": 0.6, "井": 0.4}, "一"], labels), hotwords=["三井"]) == "三井一"


def test_flat_frames_are_not_filled_with_a_hotword():
    logits = blurred("let me answer that", CASED, least=-3)
    assert build_decoder(CASED).decode(logits, hotwords=["Senate"]).lower().count("senate") == 0


def test_hotword_is_written_with_its_capitals():
    decoder = build_decoder(CASED)
    logits = said([{"s": 0.6, "S": 0.4}, *"enat", {"a": 0.6, "e": 0.4}], CASED)
    assert decoder.decode(logits, hotwords=["Senate"]) == "Senate"
    assert decoder.decode(doubtful("SENATE", 3, "O", CASED), hotwords=["Senate"]) == "SENATE"
    assert decoder.decode(doubtful("Senate", 3, "o", CASED), hotwords=["senate"]) == "Senate"
    assert decoder.decode(doubtful("iPhone", 1, "p", CASED), hotwords=["iPhone"]) == "iPhone"


def test_small_letter_that_is_certain_stays():
    decoder = build_decoder(CASED)
    assert decoder.decode(blurred("you may go", CASED), hotwords=["May"]) == "you may go"
    assert decoder.decode(doubtful("senate", 3, "o", CASED), hotwords=["Senate"]) == "senate"
    assert decoder.decode(said("senate", CASED), hotwords=[Hotword("Senate")]) == "Senate"


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("bank of new york is here", "bank of new york city"),
        ("the ferry will not leave before noon on any day", "the ferry will now leave before noon on any day"),
        ("a red card", "cart"),
    ],
)
@pytest.mark.parametrize("has_model", [False, True])
def test_certain_word_is_never_overwritten(speech, text, phrase, has_model):
    decoder = build_decoder(LETTERS, speech.lm if has_model else None)
    assert decoder.decode(blurred(text, LETTERS, least=-9), hotwords=[phrase]) == text


def test_long_phrase_does_not_overwrite_real_speech(speech):
    decoder = build_decoder(speech.labels, speech.lm)
    for logits, reference in zip(speech.logits, speech.references, strict=True):
        words = reference.split()
        phrase = " ".join([*words[:3], "NOT", *words[4:]])
        assert phrase == reference or phrase not in decoder.decode(logits, hotwords=[phrase])


@pytest.mark.parametrize(
    ("hotword", "text", "place", "other"),
    [
        ("Okonkwo", "okonkwo's hut", 2, "u"),
        ("Okonkwo", "anti/okonkwo", 7, "u"),
        ("Orléans", "duc d'orléans", 9, "e"),
        ("삼성전자", "삼성전자는 크다", 2, "천"),
        ("Nvidia", "nvidia는 크다", 2, "e"),
        ("القاهرة", "والقاهرة هنا", 3, "ف"),
        ("ירושלים", "בירושלים כאן", 3, "ז"),
    ],
)
@pytest.mark.parametrize("has_model", [False, True])
def test_name_is_found_with_what_attaches_to_it(arpa, hotword, text, place, other, has_model):
    labels = ["", *sorted({*text, other})]
    model = arpa(knowing(*(word for word in text.split() if hotword.lower() not in word), text[-2:]))
    decoder = build_decoder(labels, model if has_model else None, lm_unit="word")
    logits = np.maximum(doubtful(text, place, other, labels), -9)
    assert build_decoder(labels).decode(logits) != text
    assert decoder.decode(logits, hotwords=[hotword]) == text


def test_hotword_is_printed_anew_with_what_attaches_to_it():
    labels = [*LETTERS, "'", "/"]
    hotwords = [Hotword("Okonkwo", sounds_like=["o conquo"])]
    assert build_decoder(labels).decode(said("ex/o conquo's hut", labels), hotwords=hotwords) == "ex/Okonkwo's hut"


def test_name_in_labels_that_hold_bytes():
    labels = ["", "▁", *(f"<0x{byte:02X}>" for byte in range(0x80, 0x100))]
    columns = [f"<0x{byte:02X}>" for byte in "삼성은".encode()]
    logits = doubtful(columns, 5, "<0x80>", labels)
    assert build_decoder(labels).decode(logits, hotwords=["삼성"]) == "삼성은"


def test_name_does_not_excuse_the_words_before_it(arpa):
    labels = ["", *"三井山水木火"]
    decoder = build_decoder(labels, arpa(knowing("山", "水", "木火")), lm_unit="word")
    logits = said("火木火木三井", labels)
    alone, helped = (decoder.decode_beams(logits, hotwords=own)[0].lm_part for own in ([], {"三井": 0}))
    assert alone < helped < decoder.decode_beams(said("三井", labels), hotwords={"三井": 0})[0].lm_part


@pytest.mark.parametrize("seed", range(6))
def test_default_bonus_equals_brute_force(seed):
    labels = ["", " ", "a", "b"]
    logits = random_logits(seed, 7, labels, spread=5)
    leaders = logits.argmax(axis=1)
    is_new = (leaders != 0) & (leaders != np.append(0, leaders[:-1]))
    is_doubtful = logits.max(axis=1) - np.sort(logits)[:, -2] < 5
    doubt = is_doubtful.sum() / (is_new.sum() + 20)
    certainty = 1 - (is_doubtful & is_new).sum() / max(is_new.sum(), 1)
    bonus = 21 * (2 / 7) ** 0.7 / (1 + 2 / 3000) * (0.2 + 0.8 * min(doubt / 0.3, certainty / 0.7, 1))
    expected = {
        text: p + hotword_bonus(text.split(), {"ab": bonus, "b": 1.5})
        for text, p in text_scores(logits, labels).items()
    }
    decoder = build_decoder(labels).with_options(hotwords=["ab", Hotword("b", weight=1.5)])
    found = decoder.decode_beams(logits, **NO_PRUNING)
    assert {h.text: h.lm_score for h in found} == pytest.approx(expected, abs=1e-4)
    assert decoder.align(logits, "ab").lm_score == pytest.approx(expected["ab"], abs=1e-4)
