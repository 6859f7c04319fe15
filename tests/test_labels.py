"""How labels and their files are read."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import NO_PRUNING, frames, knowing

from ctcfusion import build_decoder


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


def spelled(labels, columns, **arguments):
    """The text of these labels, given by name, with a blank after each."""
    decoder = build_decoder(labels, **arguments)
    names, blank = decoder.alphabet.names, decoder.alphabet.blank
    return decoder.decode(np.eye(len(names))[[column for name in columns for column in (names.index(name), blank)]])


@pytest.mark.parametrize(
    ("labels", "columns", "arguments", "text"),
    [
        ("<unk> ##s the cat ▁", "the cat ##s", {}, "the cats"),
        ("blank a b _", "a _ b", {}, "a_b"),
        ("[CTCblank] a b _", "a _ b", {}, "a_b"),
        ("<b> a b _ .", "a _ b", {}, "a_b"),
        ("a b _ . @", "a _ b", {}, "a_b"),
        ("<ctc> a b | <space>", "a | b <space> a", {}, "a|b a"),
        ("<pad> a b _", "a _ b", {"space": "_"}, "a b"),
        ("<pad> a b _", "a _ b", {"space": 3}, "a b"),
        ("▁caf é ▁il Ġi ▁u", "▁caf é", {}, "café"),
        ("K OW T", "K OW T", {}, "K OW T"),
        ("k ou t", "k ou t", {"style": "words"}, "k ou t"),
        ("do@@ g 天 气", "天 气", {}, "天气"),
        ("do@@ g 天 气", "do@@ g do@@ g", {}, "dog dog"),
    ],
)
def test_styles_blanks_and_spaces(labels, columns, arguments, text):
    assert spelled(labels.split(), columns.split(), **arguments) == text


def test_tokenizer_says_which_label_is_the_space(arpa):
    vocabulary = {"[PAD]": 0, " ": 1, "|": 2, "a": 3, "b": 4, "<s>": 5, "</s>": 6}
    tokenizer = SimpleNamespace(get_vocab=lambda: vocabulary, pad_token="[PAD]", word_delimiter_token="|")
    decoder = build_decoder(SimpleNamespace(tokenizer=tokenizer), arpa(knowing("a", "b")))
    assert decoder.decode(np.eye(7)[[3, 2, 4]]) == decoder.decode(np.eye(5)[[3, 2, 4]]) == "a b"
    assert "space '|' in column 2" in repr(decoder)
    with pytest.raises(ValueError, match="<s> and </s>"):
        build_decoder(list(vocabulary)[:5]).decode(np.eye(7)[:3])


def test_path_of_a_label_file(tmp_path, monkeypatch):
    (tmp_path / "labels.json").write_text('["", "a"]')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert build_decoder("labels.json").alphabet.names == build_decoder("~/labels.json").alphabet.names == ["", "a"]
    with pytest.raises(OSError, match=r"absent\.json"):
        build_decoder("absent.json")
    with pytest.raises(TypeError, match="alpha"):
        build_decoder(["", "a"], alpha="x")


@pytest.mark.parametrize(
    ("name", "content", "names"),
    [
        ("tokens.txt", "<blk> 0\n▁a 1\n▁, 2\n", ["<blk>", "▁a", "▁,"]),
        ("tokens.txt", "<blk> 0\n\u3000 1\n天 2\n", ["<blk>", "\u3000", "天"]),
        ("alphabet.txt", "# A comment\n \na\n\\#\n# The end\n", [" ", "a", "#", ""]),
        ("alphabet.json", '{"labels": ["", " ", "a"], "is_bpe": false}', ["", " ", "a"]),
        ("vocab.json", '{"eng": {"<pad>": 0, "a": 1}}', ["<pad>", "a"]),
    ],
)
def test_label_files_of_other_toolkits(tmp_path, name, content, names):
    (tmp_path / name).write_text(content, "utf-8")
    assert build_decoder(tmp_path / name).alphabet.names == names


def test_disambiguation_symbols_have_no_columns(tmp_path):
    (tmp_path / "tokens.txt").write_text("<blk> 0\n▁a 1\nb 2\n#0 3\n#1 4\n", "utf-8")
    assert build_decoder(tmp_path / "tokens.txt").decode(np.eye(3)[[1, 2]]) == "ab"


def test_vocabulary_of_several_languages(tmp_path):
    (tmp_path / "vocab.json").write_text('{"eng": {"<pad>": 0, "a": 1}, "ell": {"<pad>": 0, "α": 1}}', "utf-8")
    with pytest.raises(ValueError, match="language="):
        build_decoder(tmp_path / "vocab.json")
    assert build_decoder(tmp_path / "vocab.json", language="ell").decode(np.eye(2)[[1]]) == "α"


def test_tokenizer_that_names_no_special_labels():
    tokenizer = SimpleNamespace(get_vocab=lambda: {"Ġa": 0, "None": 1, "Ġb": 2}, pad_token=None)
    assert build_decoder(tokenizer).decode(np.eye(4)[[0, 1, 3, 2]]) == "aNone b"
