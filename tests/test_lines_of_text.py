"""The labels and probabilities of recognisers for printed and written lines, and how their errors are counted."""

import json
import pickle
import string
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import doubtful, said

from ctcfusion import Alphabet, Decoder, build_decoder, evaluate, train_language_model, tune

EASYOCR = "0123456789!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ €" + string.ascii_uppercase + string.ascii_lowercase
PADDLEOCR = [*string.punctuation, *string.digits, *string.ascii_letters, "▁", "你", "好"]
DOCTR = string.digits + string.ascii_letters + string.punctuation + "°£€"
LINE = "Hello, No. 10 | A_z!"


def probabilities(text, columns):
    """`said` takes a hyphen for the blank, so the columns are looked up here."""
    path = [column for character in text for column in (columns.index(character), columns.index(""))]
    return np.eye(len(columns), dtype=np.float32)[path] * 0.999 + 0.001 / len(columns)


@pytest.mark.parametrize("labels", [EASYOCR, list(EASYOCR), " " + EASYOCR.replace(" ", "")])
def test_easyocr(labels):
    rows = probabilities(LINE, ["", *labels])
    decoder = build_decoder(labels, blank=0)
    assert decoder.decode(rows) == decoder.decode(np.log(rows)) == decoder.align(rows, LINE).text == LINE
    assert decoder.decode_beams(rows)[0].tokens == rows.argmax(axis=1)[::2].tolist()
    with pytest.raises(ValueError, match="blank=0"):
        build_decoder(labels).decode(rows)
    with pytest.raises(ValueError, match="blank=0"):
        build_decoder(labels).stream().feed(rows)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("has_space", [True, False])
def test_paddleocr_dictionary(tmp_path, line_end, has_space):
    path = tmp_path / "dict.txt"
    path.write_text("".join(label + line_end for label in PADDLEOCR), "utf-8", newline="")
    text = LINE if has_space else "你好-A|0"
    rows = probabilities(text, ["", *PADDLEOCR, *" " * has_space])
    decoder = build_decoder(path, blank=0)
    decoder.save_to_dir(tmp_path / "saved")
    for same in (decoder, Decoder.load_from_dir(tmp_path / "saved"), pickle.loads(pickle.dumps(decoder))):
        assert same.decode(rows) == text
    with pytest.raises(ValueError, match="blank=0"):
        build_decoder(path).decode(rows)


def test_list_in_an_onnx_model():
    metadata = SimpleNamespace(custom_metadata_map={"character": "\n".join(PADDLEOCR) + "\n"})
    session = SimpleNamespace(get_modelmeta=lambda: metadata)
    assert build_decoder(session).decode(probabilities(LINE, ["", *PADDLEOCR, " "])[None]) == LINE
    metadata.custom_metadata_map = {}
    with pytest.raises(ValueError, match="does not hold its labels"):
        build_decoder(session)


@pytest.mark.parametrize("name", ["ε", "0", "*", "-"])
@pytest.mark.parametrize("convert", [np.asarray, np.log])
def test_first_label_names_the_blank_if_there_is_no_further_column(name, convert):
    rows = convert(probabilities("a b", ["", " ", "a", "b"]))
    decoder = build_decoder([name, " ", "a", "b"], blank=0)
    stream = decoder.stream()
    for row in rows:
        stream.feed(row[None])
    assert decoder.decode(rows) == stream.finish()[0].text == "a b"


def test_doctr():
    text = "000|A-1"
    assert build_decoder(DOCTR).decode(probabilities(text, [*DOCTR, ""])) == text


def test_kraken(tmp_path):
    codec = {label: [column] for column, label in enumerate(EASYOCR, 1)}
    (tmp_path / "codec.json").write_text(json.dumps(codec))
    rows = probabilities(LINE, ["", *EASYOCR])
    for labels in (codec, SimpleNamespace(c2l=codec), tmp_path / "codec.json"):
        assert build_decoder(labels).decode(rows) == LINE
    with pytest.raises(TypeError, match="one column"):
        build_decoder({"a": [1], "ä": [1, 2]})


def test_pylaia(tmp_path):
    names = ["<ctc>", *EASYOCR.replace(" ", ""), "<unk>", "<space>"]
    (tmp_path / "syms.txt").write_text("".join(f"{name} {column}\n" for column, name in enumerate(names)), "utf-8")
    assert build_decoder(tmp_path / "syms.txt").decode(probabilities(LINE, ["", *names[1:-1], " "])) == LINE


@pytest.mark.parametrize("path", ["vocab.json", "models/dict", "my_labels.txt"])
def test_missing_file_is_not_taken_for_characters(path):
    with pytest.raises(FileNotFoundError, match="no label file"):
        build_decoder(path)


def test_one_word_marker_among_many_characters():
    alphabet = Alphabet.build_alphabet(["blank", *PADDLEOCR, *map(chr, range(0x4E00, 0x5E00)), " "])
    assert not alphabet.is_bpe


CASED = ["", " ", *string.ascii_letters, ",", ".", "|"]


def test_bar_in_the_text_of_a_character_model():
    lines = ["the cat sat on the mat", "a cat is at home"] * 20
    logits = doubtful("the cat sat at home", 3, "e", CASED)
    for text in (lines, [*lines, "Home | About"]):
        model = train_language_model(text, labels=CASED, unit="token")
        assert build_decoder(CASED, model).decode(logits) == "the cat sat at home"


def test_lines_are_judged_by_their_characters_with_case_and_punctuation():
    references = ["Hello, World.", "Good day."] * 3
    lines = [said(text, CASED) for text in ["hello World.", "Good day."] * 3]
    decoder = build_decoder(CASED, train_language_model(references, labels=CASED))
    report, result = evaluate(decoder, lines, references), tune(decoder, lines, references)
    assert (report.metric, report.errors.character_errors, report.errors.word_errors) == ("cer", 6, 0)
    assert str(report).startswith("6 utterances: CER 9.09% (6 errors in 66 characters), WER 0.00%")
    assert "H -> h" in str(report)
    assert (result.metric, result.cer) == ("cer", report.errors.cer)
    assert str(result).index("CER") < str(result).index("WER")


def test_case_that_the_references_lack_does_not_count():
    report = evaluate(build_decoder(CASED), [said("Hello, World.", CASED)], ["HELLO WORLD"])
    assert (report.metric, report.errors.character_errors) == ("wer", 0)


def test_script_without_spaces_is_judged_by_its_characters():
    labels = ["", " ", *"你好世界"]
    report = evaluate(build_decoder(labels), [said("你好世世", labels)], ["你好世界。"])
    assert (report.metric, report.errors.cer) == ("cer", 0.25)
