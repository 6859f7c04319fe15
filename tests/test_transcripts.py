"""Transcripts as people write them, and the subtitles that come of them."""

import itertools
import json
import re
import textwrap

import numpy as np
import pysubs2
import pytest
from oracle import LETTERS, said

from ctcfusion import build_decoder, format_transcript
from ctcfusion.text.written import joined, pieces_of

CASED = [*LETTERS, *map(str.upper, LETTERS[2:]), ",", ".", "?"]
PAUSE = "-" * 25  # a second, since `said` gives each sign two frames
UNSPOKEN = "Meanwhile, far away in quite another county, nobody whatever was reading aloud from this curious volume."


def timed(labels=LETTERS):
    return build_decoder(labels).with_options(frame_duration=0.02)


def spoken(text, labels=LETTERS):
    return np.maximum(said(text, labels), -12)


def words_of(aligned):
    return [word for segment in aligned.segments for word in segment.words if word.end > word.start]


def cues_of(decoder, result, **options):
    return pysubs2.SSAFile.from_string(format_transcript(decoder, result, "srt", **options), "srt")


def shown(cues):
    return [cue.plaintext.replace("\u2060", "") for cue in cues]


@pytest.mark.parametrize(
    "text", ["He said: “go--now”, [a note]. <b> Mr. X", "他说：“明年去《北京》。”OK吗 yes", "สวัสดีครับ ผมชื่อ", "a—b – c"]
)
def test_pieces_are_the_whole_text(text):
    assert joined(pieces_of(text)) == text


def test_layout_does_not_change_which_words_are_found(decoder, speech):
    sentences = [f"{reference.capitalize()}." for reference in speech.references[:12]]
    for place in (9, 5, 0):
        sentences.insert(place, f"{UNSPOKEN} {UNSPOKEN}")
    sentences[3] = sentences[3].replace(" ", f" {UNSPOKEN * 3} ", 1)
    whole, logits = " ".join(sentences), np.vstack(speech.logits[:12])
    layouts = [whole, sentences, textwrap.fill(whole, 60), whole.split()]
    found = [words_of(decoder.align_transcript(logits, layout)) for layout in layouts]
    assert found[1:] == found[:1] * 3
    assert [word.text.upper().strip(".") for word in found[0]] == " ".join(speech.references[:12]).split()


@pytest.mark.parametrize(("first", "count"), list(itertools.product([0, 2, 6], [1, 3, 40])))
def test_any_run_of_words_may_be_unspoken(first, count):
    words = "the ferry left before every storm".split()  # noqa: SIM905
    written = [*words[:first], *(UNSPOKEN.split() * 3)[:count], *words[first:]]
    aligned = timed().align_transcript(spoken(" ".join(words)), " ".join(written))
    assert ([word.text for word in words_of(aligned)], aligned.gaps) == (words, [])
    assert aligned.segments[0].confidence < 0.5


@pytest.mark.parametrize(
    ("text", "said_aloud", "found"),
    [
        ("We left. It was so late by then. It was raining.", "we left it was raining", [True, False, True]),
        ("We went home. Nobody else was at home. Rain fell.", "we went home rain fell", [True, False, True]),
    ],
)
def test_word_that_fits_either_end_of_unspoken_text_goes_with_its_sentence(text, said_aloud, found):
    aligned = timed().align_transcript(spoken(said_aloud), re.split(r"(?<=\.) ", text))
    assert [bool(segment.words) for segment in aligned.segments] == found


def test_speech_is_found_in_a_book(decoder, speech):
    rng = np.random.default_rng(0)
    vocabulary = " ".join(speech.references).split()
    book = [" ".join(rng.choice(vocabulary, 10)) for _ in range(6000)]
    book[4000:4000] = speech.references[:20]
    aligned = decoder.align_transcript(np.vstack(speech.logits[:20]), book)
    assert [at for at, segment in enumerate(aligned.segments) if segment.words] == list(range(4000, 4020))


@pytest.mark.filterwarnings("ignore:The labels cannot spell most")
@pytest.mark.parametrize("text", ["", "...", "[Music]", UNSPOKEN * 30, "привет мир " * 30, "12 " * 500, "(a) B:"])
@pytest.mark.parametrize("frames", [0, 1, 200])
def test_no_text_makes_the_call_fail(decoder, speech, text, frames):
    timed_decoder = decoder.with_options(frame_duration=0.02)
    aligned = timed_decoder.align_transcript(speech.logits[0][:frames], text)
    assert all(0 <= word.start < word.end <= frames for word in words_of(aligned))
    for form in ("text", "jsonl", "ctm", "srt", "vtt"):
        assert isinstance(format_transcript(timed_decoder, aligned, form), str)


def test_numbers_part_at_the_pause_between_them():
    text = f"it ended in nineteen forty five {PAUSE}two hundred people came home"
    first, second = timed().align_transcript(spoken(text), ["It ended in 1945.", "200 people came home."]).segments
    assert (first.end, second.start) == (2 * text.index(" -") - 1, 2 * text.index("two"))


def test_each_of_several_numbers_gets_its_speech():
    text = f"three {PAUSE}two {PAUSE}one"
    segments = timed().align_transcript(spoken(text), ["3", "2", "1"]).segments
    assert [segment.start for segment in segments] == [2 * text.index(word) for word in ("three", "two", "one")]


def test_number_does_not_swallow_the_speech_after_it():
    text = f"born in nineteen ten {PAUSE}and all this was never written down by anybody at all"
    aligned = timed().align_transcript(spoken(text), "Born in 1910")
    year = aligned.segments[0].words[-1]
    assert (year.end, aligned.gaps) == (2 * text.index(" -") - 1, [(2 * text.index("and"), 2 * len(text) - 1)])
    assert year.confidence < 0.8


@pytest.mark.parametrize("labels", [LETTERS, CASED])
def test_names_and_notes_are_shown_and_are_not_speech(labels):
    lines = ["MARGARET: Yes.", "(door slams) Where were you?", "[Applause]", "Dr. Watson: Out (of course)."]
    decoder = timed(labels)
    aligned = decoder.align_transcript(spoken(f"yes {PAUSE}where were you {PAUSE * 4}out of course", labels), lines)
    assert [segment.confidence > 0.9 for segment in aligned.segments] == [True, True, False, True]
    assert [word.text for word in words_of(aligned)] == ["Yes.", "Where", "were", "you?", "Out", "(of", "course)."]
    cues = cues_of(decoder, aligned)
    assert " ".join(shown(cues)).split() == " ".join(lines).split()
    assert "[Applause]" in shown(cues)
    assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(cues))


SRT = """1
00:00:20,000 --> 00:00:21,000
<i>The old</i> ferry
<font color="red">left</font>

2
00:00:21,500 --> 00:00:22,000
[Applause]

3
00:00:25,000 --> 00:00:26,000
{\\an8}before noon.
"""
VTT = """WEBVTT

STYLE
::cue { color: red }

first
00:20.000 --> 00:21.000 align:start
<v Ann><i>The old</i> ferry
left

NOTE nobody says this

00:21.500 --> 00:22.000
[Applause]

00:25.000 --> 00:26.000
before&nbsp;noon.
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("form", "source"), [("srt", SRT), ("vtt", VTT)])
def test_subtitles_are_retimed_and_keep_the_rest(tmp_path, form, source, line_end):
    path = tmp_path / f"old.{form}"
    path.write_text(source.replace("\n", line_end), "utf-8-sig", newline="")
    text, decoder = f"{PAUSE}the old ferry left {PAUSE * 3}before noon", timed()
    aligned = decoder.align_transcript(spoken(text), path)
    assert [segment.text for segment in aligned.segments] == ["The old ferry left", "[Applause]", "before noon."]

    timing = r"[\d:.,]+ --> [\d:.,]+"
    assert re.sub(timing, "", format_transcript(decoder, aligned, form)) == re.sub(timing, "", source)
    for other in ("srt", "vtt"):
        written = format_transcript(decoder, aligned, other)
        first, note, last = pysubs2.SSAFile.from_string(written, other)
        assert (first.start, last.start, "<i>The old</i>" in written) == (1000, 40 * text.index("before"), True)
        assert first.end <= note.start < note.end <= last.start


@pytest.mark.parametrize(
    ("content", "name"), [('File type = "ooTextFile"\n', "TextGrid"), ('{"text": "a"}', "JSON"), ('[{"a": 1}]', "JSON")]
)
def test_other_formats_are_refused_by_name(tmp_path, content, name):
    (tmp_path / "text").write_text(content)
    with pytest.raises(ValueError, match=name):
        timed().align_transcript(spoken("a"), tmp_path / "text")


@pytest.mark.parametrize(
    "text",
    [
        "他说：“明年去《北京》。”" * 9,
        "今日は 天気が いいですね、ちょっと 散歩に 行きましょう。" * 4,
        "ผมอยากไปเที่ยวเชียงใหม่กับเพื่อนในเดือนหน้าเพราะอากาศเย็นสบาย และมีดอกไม้สวยงามมากมายให้เราได้ชมกันทุกวัน" * 2,
    ],
    ids=["Chinese", "Japanese", "Thai"],
)
def test_scripts_without_spaces_are_broken_by_their_rules_and_not_altered(text):
    sounds = re.sub("[：“”《》。、 ]", "", text)
    labels = ["", *sorted(set(sounds))]
    decoder, logits = timed(labels), spoken(sounds, labels)
    for result, written in ((decoder.align_transcript(logits, text), text), (decoder.decode_beams(logits), sounds)):
        lines = "\n".join(shown(cues_of(decoder, result))).split("\n")
        assert len(lines) > 2
        assert re.fullmatch(" ?".join(map(re.escape, lines)), written)
        assert not any(re.match("[：”》。、ょ\u0e30-\u0e3a\u0e47-\u0e4e]|.*[“《เแโใไ]$", line) for line in lines)


def test_cues_are_balanced_and_end_at_punctuation():
    text = "When the storm had passed over the harbour, we walked down to look at what was left of it. Nobody spoke."
    decoder = timed()
    aligned = decoder.align_transcript(spoken(re.sub("[,.]", "", text.lower())), textwrap.fill(text, 25))
    assert [cue.replace("\n", " ") for cue in shown(cues_of(decoder, aligned))][:1] == [text[: text.index(",") + 1]]
    assert all(cue[-1] in ",." and len(cue.split()) > 1 for cue in shown(cues_of(decoder, aligned)))


@pytest.mark.parametrize("slowness", [1, 4])
def test_cues_keep_their_limits(speech, slowness):
    decoder = build_decoder(speech.labels, speech.lm).with_options(frame_duration=0.02 * slowness)
    found = decoder.decode_beams(np.vstack(speech.logits), nbest=2)
    cues = cues_of(decoder, found)
    assert " ".join(shown(cues)).split() == found[0].text.split()
    assert all(a.end <= b.start for a, b in itertools.pairwise(cues))
    for cue, text in zip(cues, shown(cues), strict=True):
        assert 0 < cue.duration <= 7000
        assert (text.count("\n") <= 1, max(map(len, text.split("\n"))) <= 42, len(text.split()) > 1) == (True,) * 3


@pytest.mark.parametrize("form", ["text", "jsonl", "ctm", "srt", "vtt"])
def test_all_segments_of_a_stream_are_written(form):
    decoder = timed(CASED)
    stream = decoder.stream(endpoint_frames=20)
    segments = stream.feed(spoken([*"One. ", *PAUSE, *"Two? ", *PAUSE, *"Thre", {"e": 0.6, "a": 0.4}], CASED))
    written = format_transcript(decoder, segments + stream.finish(), form)
    assert re.search(r"(?s)One\..*Two\?.*Three", written)
    assert ("Threa" in written) == (form == "jsonl")
    assert format_transcript(decoder, [], form).strip() in ("", "WEBVTT")


def test_rewritten_words_keep_their_times():
    def rewrite(text):
        return text.replace("twenty one", "21").replace("um ", "").replace("home", "home. Good").capitalize() + "!"

    text, decoder = "um twenty one people came home", timed()
    for result in (decoder.decode_beams(spoken(text), nbest=1), decoder.align_transcript(spoken(text), text)):
        lines = [line.split() for line in format_transcript(decoder, result, "ctm", rewrite=rewrite).splitlines()]
        assert [(line[4], round(float(line[2]) * 25)) for line in lines][1:4] == [
            (written, text.index(word)) for written, word in (("people", "people"), ("came", "came"), ("home.", "home"))
        ]
        assert (lines[0][4], float(lines[0][2]) + float(lines[0][3])) == ("21", pytest.approx(0.04 * 13, abs=0.03))
        assert " ".join(shown(cues_of(decoder, result, rewrite=rewrite))) == "21 people came home. good!"
        assert "21 people" in json.dumps(json.loads(format_transcript(decoder, result, "jsonl", rewrite=rewrite)))
    with pytest.raises(TypeError, match="rewrite must return a string"):
        format_transcript(decoder, result, "srt", rewrite=len)
