"""Files of references, as people save them."""

import pytest

from ctcfusion.formats.references import read_references


@pytest.mark.parametrize(
    "content",
    [
        'a1\tHello, "you\nb2\tthere\n',
        '\ufeffMy set\r\n\r\nID\tText\r\nb2\tthere\t\r\n\t\r\nA1\tHello, "you\r\n',
        'a1 Hello, "you\nb2\tthere\nc3 not decoded\n',
        'id,text\na1,"Hello, ""you"\nb2,there\n',
        '[\n {"id": "a1",\n "text": "Hello, \\"you"},\n {"id": "b2", "text": "there"}\n]',
        'sep=;\n"Hello, ""you";a1\nthere;b2\n',
        'path|speaker|sentence\nclips/a1.mp3|x|Hello, "you\nclips/b2.mp3|y|there\n',
        '{"audio_filepath": "C:\\\\x\\\\a1.wav", "text": "Hello, \\"you"}\n\n{"id": "b2", "text": "there"}\n',
    ],
)
def test_reference_files(tmp_path, content):
    (tmp_path / "references").write_text(content, "utf-8", newline="")
    assert read_references(tmp_path / "references", ["a1", "b2"]).texts == {"a1": 'Hello, "you', "b2": "there"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a1,Hello, you\n", "Line 1.*quotes"),
        ("a1\tx\na1\ty\n", "Line 2.*second"),
        ("a1\t7\tHello\n", "header"),
        ("", "'a1'"),
    ],
)
def test_ambiguous_reference_files(tmp_path, content, cause):
    (tmp_path / "references").write_text(content)
    with pytest.raises(ValueError, match=cause):
        read_references(tmp_path / "references", ["a1"])


@pytest.mark.parametrize(
    "content",
    [
        ",id,text\n0,1,good day\n1,0,so long\n",
        '{\n "1": {\n  "wav": "1.wav",\n  "words": "good day"\n },\n "0": {\n  "words": "so long"\n }\n}',
        "good day (1)\nso long (0)\n",
        '{"file_name": "a/1.wav", "transcription": "good day"}\n{"file_name": "0.wav", "transcription": "so long"}',
        '{"key": "1", "wav": "x.wav", "txt": "good day"}\n{"key": "0", "wav": "y.wav", "txt": "so long"}',
    ],
)
def test_reference_files_of_other_toolkits(tmp_path, content):
    (tmp_path / "references").write_text(content)
    assert read_references(tmp_path / "references", ["0", "1"]).texts == {"0": "so long", "1": "good day"}
