"""Files that other tools wrote, and other platforms: read rightly, or refused by name."""

import gzip
import json
import os
import textwrap
import threading

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import LETTERS, Backoff, said

from ctcfusion import Decoder, Hotword, LanguageModel, build_decoder, error_counts, train_language_model
from ctcfusion.cli import main
from ctcfusion.formats.hotword_files import read_hotwords
from ctcfusion.formats.references import read_references


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_text(content, "utf-8", newline="")
        return tmp_path / name

    return save


def arpa_of(tmp_path, text, **options):
    train_language_model(text, 2, **options).save_arpa(tmp_path / "model.arpa")
    return (tmp_path / "model.arpa").read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("阿里巴巴 20\n", "FunASR"),
        ("达摩院\n阿里巴巴 20\n", "Line 2.*FunASR"),
        ("hello world 40\nokonkwo 15\n", "FunASR"),
        ("阿里巴巴 :2.0\n", "sherpa-onnx"),
        ("lisbon\n阿里巴巴: 100\n", "WeNet"),
        ("lisbon:2\n", "Deepgram"),
        ("docker_docker\ngpu_gpu_g p u\n", "NeMo"),
        ("riva\t80\n", "'riva' the weight 80.*certain speech"),
        ('[{"title": "Okonkwo"}]', "'title', and no 'phrase'"),
        ("phrase,notes\nOkonkwo,big,customer\nLisbon,city\n", "Line 2.*more cells"),
        ('<?xml version="1.0"?><lexicon/>', "XML"),
    ],
)
def test_lists_of_other_decoders_are_refused_by_name(saved, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_hotwords(saved(content))


@pytest.mark.parametrize("content", ["RTX 4090\n", "Formula 1\nLisbon\n", "snake_case\nLisbon\n", "John 3:16\n"])
def test_phrases_may_have_numbers_and_signs(saved, content):
    assert read_hotwords(saved(content)) == content.splitlines()


def test_weight_that_overwrites_certain_speech_is_named():
    with pytest.warns(UserWarning, match="weight 80 .* 'riva' over certain speech"):
        build_decoder(LETTERS).decode(said("the end"), hotwords={"lisbon": 3, "riva": 80})


@pytest.mark.parametrize(
    "content",
    [
        "phrase,weight,notes\nOkonkwo,7,customer\nNVIDIA,,\n",
        "Names for May\r\n\r\nNotes;Boost;Keyword\r\ncustomer;7,0;Okonkwo\r\n;;NVIDIA\r\n",
        '[{"notes": "customer", "phrase": "Okonkwo", "boost": 7}, {"phrase": "NVIDIA"}]',
        '{"phrase": "Okonkwo", "weight": 7}\n{"phrase": "NVIDIA", "weight": null}\n',
        '{"Okonkwo": 7, "NVIDIA": null}',
        '{"phrases": [{"text": "Okonkwo", "boost": 7}, {"text": "NVIDIA"}]}',
    ],
)
def test_columns_of_hotwords_go_by_their_names(saved, content):
    assert read_hotwords(saved(content)) == [Hotword("Okonkwo", weight=7, as_written=False), "NVIDIA"]


@pytest.mark.parametrize(
    "content", ["Sounds like\tPhrase\nin video\tNVIDIA\n", '[{"text": "NVIDIA", "sounds_like": ["in video"]}]']
)
def test_column_of_spellings(saved, content):
    assert read_hotwords(saved(content)) == [Hotword("NVIDIA", ["in video"])]


SENTENCES = ["Open the door, please", 'She said "no"', "The end"]
RECORDS = [{"audio_filepath": f"{at}.wav", "duration": 1.5, "text": text} for at, text in enumerate(SENTENCES)]
QUOTED = ['"' + text.replace('"', '""') + '"' for text in SENTENCES]


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("manifest.json", "".join(f"{json.dumps(record)}\n" for record in RECORDS), None),
        ("list.json", json.dumps(RECORDS, indent=1), None),
        ("strings.json", json.dumps(SENTENCES), None),
        ("by-id.json", json.dumps(dict(enumerate(RECORDS))), None),
        ("other.jsonl", "\n".join(json.dumps({"text": "no", "Body": text}) for text in SENTENCES), "body"),
        (
            "train.tsv",
            "client_id\tpath\tsentence\tup_votes\n" + "".join(f"x\ty\t{own}\t2\n" for own in SENTENCES),
            None,
        ),
        ("sheet.txt", "My set\r\n\r\nid,Text\r\n" + "".join(f"1,{own}\r\n" for own in QUOTED), None),
        ("one.csv", "text\n" + "\n".join(QUOTED), None),
        ("metadata.csv", "".join(f"LJ-{at}|{own}|x\n" for at, own in enumerate(SENTENCES)), 1),
        ("text", "".join(f"84-121123-000{at} {own}\n" for at, own in enumerate(SENTENCES)), 1),
    ],
)
def test_training_takes_the_text_column(tmp_path, saved, name, content, column):
    path = saved(content, name)
    compressed = path.with_name(f"{name}.gz")
    compressed.write_bytes(gzip.compress(path.read_bytes()))
    assert {arpa_of(tmp_path, own, column=column) for own in (path, compressed)} == {arpa_of(tmp_path, SENTENCES)}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"body": "a"}\n{"body": "b"}\n', "'body', and no 'text'.*--column"),
        ("a.txt", "id\tutterance\n1\ta\n", "'utterance', and no 'text'"),
        ("a.txt", "a1\tgood day\na2\tso long\n", "0 is 'a1', 1 is 'good day'"),
        ("a.csv", "speaker,said\nAnn,good day\n", "0 is 'speaker', 1 is 'said'"),
        ("a.csv", "id,text\n1,good day\n2,well, then\n", "Line 3.*too many columns"),
        ("text", "utt-001 good day\nutt-002 so long\n", "0 is 'utt-001'"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nGood day\n", "SRT"),
        ("a.html", "<!DOCTYPE html><p>Good day", "HTML"),
    ],
)
def test_training_asks_where_the_text_is(saved, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        train_language_model(saved(content, name))


@pytest.mark.parametrize(
    "lines",
    [
        ["Words, words, words.", "The text, she said, was all that he had left of it."],
        ["\tAn indented line", "\tand another"],
        ["a b | c d", "e | f"],
        ["1984 was a year", "2001 was another"],
    ],
)
def test_prose_is_not_taken_for_a_table(tmp_path, saved, lines):
    assert arpa_of(tmp_path, saved("\n".join(lines))) == arpa_of(tmp_path, lines)


PROSE = "‘It is late. Don’t go,’ she said to the boys' father, who had been standing by the door for a long time."


@pytest.mark.parametrize("width", [30, 72, 1000])
def test_prose_is_trained_on_by_sentences(tmp_path, saved, width):
    text = "\n\n".join(["Chapter one", *[textwrap.fill(f"{PROSE} {PROSE}", width)] * 2])
    sentences = ["it is late", "don't go she said to the boys' " + PROSE[PROSE.index("father") :].replace(",", "")] * 4
    assert arpa_of(tmp_path, saved(text), labels=LETTERS) == arpa_of(
        tmp_path, ["chapter one", *sentences], labels=LETTERS
    )


def test_list_of_commands_is_not_taken_for_wrapped_prose(tmp_path, saved):
    lines = ["Turn on the kitchen light", "Turn off the hallway light", "What is the time?", "Play the next song now"]
    assert arpa_of(tmp_path, saved("\n".join(lines)), labels=LETTERS) == arpa_of(tmp_path, lines, labels=LETTERS)


@pytest.mark.parametrize(("lines", "word"), [(["打开空调", "关灯，好"], "空"), (["打开 空调", "关 灯"], "空调")])
def test_short_lines_without_spaces_are_characters(lines, word):
    model = train_language_model(lines, labels=["", *"打开空调关灯好"])
    assert {own for own in ("空", "空调", "打开空调") if own in model} == {word}


def test_standard_input_is_utf8_whatever_the_locale(tmp_path):
    content = '{"text": "café"}\n{"text": "thé"}\n'.encode()
    result = CliRunner(charset="cp1252").invoke(
        main, ["train", "-", "--order", "2", "-o", str(tmp_path / "a.arpa")], input=content
    )
    assert result.exit_code == 0, result.output
    assert (tmp_path / "a.arpa").read_text("utf-8") == arpa_of(tmp_path, ["café", "thé"])


@pytest.mark.parametrize(
    ("printed", "typed"),
    [
        ("کتاب", "كتاب"),
        ("احمد", "احمـــد"),
        ("یک", "يك"),
        ("يك", "یک"),
        ("علی", "ﻋﻠﯽ"),
        ("۱۲", "١٢"),
        ("അവൻ", "അവന്\u200d"),
        ("น้ำ", "น้ํา"),
        ("ţară", "țară"),
    ],
)
def test_one_letter_as_two_keyboards_type_it(printed, typed):
    labels = ["", " ", *sorted(set(printed))]
    assert build_decoder(labels).align(said(printed, labels), typed).text == printed
    assert error_counts(printed, typed).character_errors == 0


def test_letters_that_only_look_alike_differ():
    assert error_counts(["ی", "بھی", "ı"], ["ں", "بہی", "i"]).word_errors == 3


def test_sentence_marks_of_htk(arpa, speech):
    path = arpa(Backoff.random(["a", "b", "ab"], order=2))
    other = path.with_name("htk.arpa")
    other.write_text(path.read_text().replace("</s>", "!EXIT").replace("<s>", "!ENTER"))
    assert LanguageModel(other).perplexity(["a b", "ab"]) == LanguageModel(path).perplexity(["a b", "ab"])
    ours, theirs = (build_decoder(LETTERS, own).decode_beams(said("a b"))[0] for own in (path, other))
    assert theirs.lm_score == pytest.approx(ours.lm_score)


def test_references_without_a_text_column(saved):
    with pytest.raises(ValueError, match="'id', 'duration', and no 'text'"):
        read_references(saved("id,duration\na1,3.5\n"), ["a1"])


def test_archive_of_a_model_is_no_file_of_labels(saved):
    with pytest.raises(ValueError, match="NeMo archive"):
        build_decoder(saved("\0", "model.nemo"))


def test_folder_is_saved_over_itself_where_fstat_and_stat_differ(tmp_path, speech, monkeypatch):
    def fstat(descriptor, real=os.fstat):
        status = real(descriptor)
        return os.stat_result(status, {"st_mtime_ns": status.st_mtime_ns, "st_ctime_ns": 1})

    def replace(source, target, real=os.replace):
        if "books" in f"{os.path.basename(source)}{os.path.basename(target)}":
            raise PermissionError(13, "Access is denied", os.fspath(target))
        real(source, target)

    build_decoder(speech.labels, speech.lm).save_to_dir(tmp_path)
    monkeypatch.setattr(os, "fstat", fstat)
    monkeypatch.setattr(os, "replace", replace)
    decoder = Decoder.load_from_dir(tmp_path)
    decoder.with_params(alpha=0.3).save_to_dir(tmp_path)
    assert Decoder.load_from_dir(tmp_path).alpha == 0.3

    in_use = tmp_path / "language_model" / "books.bin"
    decoder.language_model.save_binary(in_use)
    with pytest.raises(PermissionError, match="cannot replace a file that is open"):
        train_language_model(["a b"]).save_binary(in_use)
    assert in_use.read_bytes() == speech.lm.read_bytes()


class OnGpu:
    """Only the thread that made it is on a stream that waits for its values."""

    is_cuda = True

    def __init__(self, values):
        self.values, self.shape, self.ndim, self.dtype = values, values.shape, values.ndim, values.dtype
        self.thread = threading.current_thread()

    def detach(self):
        return self

    def cpu(self):
        assert threading.current_thread() is self.thread
        return self

    def numpy(self):
        return self.values


def test_tensors_on_a_gpu_are_copied_by_the_callers_thread(decoder, speech):
    batch = list(map(OnGpu, speech.logits))
    assert (
        decoder.decode_batch(2, batch) == list(decoder.decode_many(batch, 2)) == decoder.decode_batch(2, speech.logits)
    )
    assert decoder.decode_batch(2, batch, np.zeros(len(batch), int)) == [""] * len(batch)


def test_apples_gpu_is_chosen(monkeypatch):
    torch = pytest.importorskip("torch")
    from ctcfusion.support.extras import best_device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert best_device() == "mps"
