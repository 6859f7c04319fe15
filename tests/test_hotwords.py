"""Hotwords."""

import itertools

import pytest
from oracle import LETTERS, doubtful, frames, knowing, said

from ctcfusion import Hotword, build_decoder
from ctcfusion.formats.hotwords import read_hotwords
from ctcfusion.runtime import configs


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
    compiled, compile_hotwords = [], configs.compile_hotwords
    monkeypatch.setattr(configs, "compile_hotwords", lambda *args: compiled.append(1) or compile_hotwords(*args))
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
