"""Streams, their partial results and endpoints."""

import itertools
import json
import os
import pickle
import tracemalloc

import numpy as np
import pytest
from oracle import LETTERS, doubtful, frames, knowing, said

from ctcfusion import Hotword, build_decoder
from ctcfusion.search.settling import SETTLING_ROWS


@pytest.mark.parametrize("cut", range(9))
def test_stream_cut_anywhere(cut):
    decoder, logits = build_decoder(LETTERS), frames(LETTERS, *"hell-lo")
    stream = decoder.stream()
    stream.feed(logits[:cut])
    stream.feed(logits[cut:])
    assert stream.finish() == decoder.decode_beams(logits)
    assert decoder.decode(logits) == "hello"


@pytest.mark.parametrize("seed", range(3))
def test_stream_equals_offline_and_its_stable_text_only_grows(decoder, speech, seed):
    """Long enough for the lattice to be committed several times."""
    logits, options = np.vstack(speech.logits * 4), {"hotwords": ["the boats"]} if seed else {}
    stream, partials = decoder.stream(**options), []
    for chunk in np.split(logits, np.sort(np.random.default_rng(seed).integers(len(logits), size=500))):
        stream.feed(chunk)
        partials.append(stream.partial())
    found, offline = stream.finish(), decoder.decode_beams(logits, **options)
    assert [(h, h.words, h.tokens) for h in found] == [(h, h.words, h.tokens) for h in offline]
    assert found[0].text == decoder.decode(logits, **options)
    assert all(b.stable.startswith(a.stable) and a.text.startswith(a.stable) for a, b in itertools.pairwise(partials))
    assert found[0].text.startswith(partials[-1].stable)
    assert len(partials[-1].stable) > len(found[0].text) - 100
    with pytest.raises(ValueError, match="finished"):
        stream.feed(logits)


def test_refused_chunk_leaves_the_stream_whole(decoder, speech):
    stream, logits = decoder.stream(), speech.logits[0]
    stream.feed(logits[:50])
    for bad, cause in [
        (np.vstack([logits[50:60], np.full((1, 32), np.nan)]), "frame 60"),
        (logits[:, :5], "5 columns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            stream.feed(bad)
    stream.feed(logits[50:])
    assert stream.finish() == decoder.decode_beams(logits)


def test_day_long_stream_grows_with_its_transcript_only(decoder, speech):
    block, stream = np.vstack(speech.logits), decoder.stream()
    laps = 24 * 3600 * 50 // len(block)
    tracemalloc.start()
    for _ in range(laps):
        stream.feed(block)
    used, characters = tracemalloc.get_traced_memory()[0], len(stream.partial().stable)
    tracemalloc.stop()
    assert used < 40 * characters
    assert (laps - 1) * len(block) < stream.finish(nbest=1)[0].words[-1].start < laps * len(block)


@pytest.mark.parametrize("every", [1, 7, 400])
def test_partial_words_are_those_of_the_best_hypothesis(decoder, speech, every):
    """Long enough for the lattice to be let go, between two readings too."""
    logits, stream, checked = np.vstack(speech.logits * 4), decoder.stream(), 0
    for number, chunk in enumerate(np.array_split(logits, 1201)):
        stream.feed(chunk)
        if number % every == 0:
            words = stream.partial().words
            if number % 100 == 0:
                assert [word[:3] for word in words] == [word[:3] for word in stream.hypotheses(1)[0].words]
                checked += len(words)
    assert checked > 1000


def test_partial_result_is_a_snapshot(decoder, speech):
    stream = decoder.stream()
    stream.feed(speech.logits[0][:60])
    early = stream.partial()
    stream.feed(speech.logits[0][60:])
    stream.finish()
    assert " ".join(word.text for word in early.words) == early.text != ""


@pytest.mark.parametrize("chunks", [1, 37, 900])
def test_endpoints(decoder, speech, chunks):
    silence = np.tile(speech.logits[0][0], (60, 1))
    logits = np.vstack([part for each in speech.logits[:8] for part in (each, silence)])
    stream = decoder.stream(endpoint_frames=50)
    segments = [segment for chunk in np.array_split(logits, chunks) for segment in stream.feed(chunk)]
    offline = decoder.decode_beams(logits, nbest=1)[0]
    assert (len(segments), stream.partial().text, stream.finish()[0].text) == (8, "", "")
    assert [pair for segment in segments for pair in segment.text_frames] == offline.text_frames
    assert [span for segment in segments for span in segment.token_frames][-1] >= (offline.words[-1].start, 0)


def test_context_is_kept_across_an_endpoint(arpa):
    decoder = build_decoder(LETTERS, arpa(knowing("a", "b", "c", bigrams={"a b": -0.01})))
    stream = decoder.stream(endpoint_frames=3)
    (first,) = stream.feed(frames(LETTERS, "a", "-", "-", "-", {"b": 0.4, "c": 0.6}))
    assert (first.text, stream.finish()[0].text_frames) == ("a", [("b", (4, 5))])


def test_finished_streams_leave_little_memory(decoder, speech):
    decoder.decode_beams(speech.logits[0])
    tracemalloc.start()
    streams = [decoder.stream() for _ in range(200)]
    for stream in streams:
        stream.feed(speech.logits[0])
    opened = tracemalloc.get_traced_memory()[0]
    for stream in streams:
        stream.finish(1)
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < opened * (os.cpu_count() + 5) / 200


def test_partial_result_can_be_sent_to_another_process(decoder, speech):
    stream = decoder.stream(hotwords=[Hotword("Ye", sounds_like=["the"])])
    stream.feed(speech.logits[0][:150])
    partial = stream.partial()
    copy = pickle.loads(pickle.dumps(partial))
    assert partial.stable.startswith("Ye OLD")
    assert (copy.text, copy.stable, copy.words) == (partial.text, partial.stable, partial.words)


def test_nothing_is_invented_in_silence_or_at_a_blip():
    stream = build_decoder(LETTERS).stream(pattern="the old ferry|stop|(?P<other>go on)", endpoint_frames=10)
    texts = [segment.text for segment in stream.feed(np.maximum(said(["s", *"top", *"-" * 8]), -12))]
    for blip in ("x", "s"):
        texts += [segment.text for segment in stream.feed(np.maximum(said([blip, *"-" * 8]), -12))]
    texts += [segment.text for segment in stream.feed(np.maximum(said([*"go on", *"-" * 6]), -12))]
    (rest,) = stream.finish()
    assert (texts, rest.text, rest.words, rest.groups["other"]) == (["stop", "go on"], "", [], None)


def test_blip_that_is_too_short_for_any_match_loses_no_segment():
    stream = build_decoder(LETTERS).stream(pattern="stop", endpoint_frames=2)
    chunk = frames(LETTERS, *"stop--x--stop--")
    assert [(segment.text, segment.words[0].start) for segment in stream.feed(chunk)] == [("stop", 0), ("stop", 9)]
    assert stream.finish()[0].text == ""


@pytest.mark.parametrize("chunks", [1, 53])
def test_segment_has_a_greatest_length(decoder, speech, chunks):
    logits = np.vstack(speech.logits[:12])
    stream = decoder.stream(endpoint_frames=500, max_segment_frames=400)
    segments = [segment for chunk in np.array_split(logits, chunks) for segment in stream.feed(chunk)]
    assert len(segments) >= len(logits) // 400
    assert max(segment.words[-1].end - segment.words[0].start for segment in segments) <= 400
    words = [word for segment in [*segments, stream.finish()[0]] for word in segment.text.split()]
    assert len(words) == pytest.approx(len(decoder.decode(logits).split()), abs=1)


def noise(count, spread, seed=0):
    """The blank leads, and letters are never far behind."""
    rows = np.random.default_rng(seed).normal(0, spread, (count, 32)).astype(np.float32)
    rows[:, 0] += 6
    return rows


@pytest.mark.parametrize(
    "options", [{}, {"endpoint_frames": 40}, {"pattern": ".* over and out"}, {"hotwords": ["okonkwo", "in a"]}]
)
@pytest.mark.parametrize("spread", [0.5, 1.1])
def test_noise_takes_no_more_memory_as_it_goes_on(decoder, options, spread):
    rows, stream, used = noise(10_000, spread), decoder.stream(**options), []
    tracemalloc.start()
    for _ in range(6):
        for chunk in np.split(rows, 20):
            stream.feed(chunk)
            assert len(stream.partial().words) < 2000
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] < 1.5 * used[2] + 100_000


@pytest.mark.parametrize("options", [{}, {"pattern": ".* over and out"}, {"hotwords": ["okonkwo", "in a"]}])
def test_stream_equals_offline_across_long_noise(decoder, speech, options):
    logits = np.vstack([speech.logits[0], noise(20_000, 1.1), *speech.logits[:9], noise(9000, 0.5), speech.logits[1]])
    stream = decoder.stream(**options)
    for chunk in np.array_split(logits, 77):
        stream.feed(chunk)
        assert len(stream.partial().words) > 5
    best, offline = stream.finish(1)[0], decoder.decode_beams(logits, nbest=1, **options)[0]
    assert (best, best.words, best.text) == (offline, offline.words, decoder.decode(logits, **options))
    opening = decoder.decode_beams(logits[:500], **options)[0].words[:10]
    assert [word[:3] for word in best.words[:10]] == [word[:3] for word in opening]
    assert best.words[-1].start > len(logits) - 200


def test_stable_text_grows_under_a_pattern_that_is_yet_to_match(decoder, speech):
    logits = np.vstack(speech.logits)
    stream = decoder.stream(pattern=".* over and out")
    stream.feed(logits)
    assert len(stream.partial().stable) > len(decoder.decode(logits[: -2 * SETTLING_ROWS]))
    assert len(stream.finish(1)[0].text) > len(decoder.decode(logits)) - 20


def test_hotwords_are_respelled_bit_by_bit_as_they_are_at_once(decoder, speech):
    hotwords = [Hotword("Ye Olde", ["the old"]), Hotword("†", ["in the"]), Hotword("T H E", ["the"])]
    stream, stable = decoder.stream(hotwords=hotwords), ""
    for chunk in np.array_split(np.vstack(speech.logits), 150):
        stream.feed(chunk)
        partial, best = stream.partial(), stream.hypotheses(1)[0]
        assert (partial.text, [word[:3] for word in partial.words]) == (best.text, [word[:3] for word in best.words])
        assert partial.stable.startswith(stable)
        stable = partial.stable
    assert stable.count("†") > 1


def test_hotwords_change_in_a_running_stream():
    stream = build_decoder(LETTERS).stream(hotwords=[Hotword("Cat")], endpoint_frames=4)
    words = doubtful("cat ", 1, "u"), doubtful("dog ", 1, "i")
    stream.feed(np.vstack(words))
    stream.set_hotwords([Hotword("Dog")])
    with pytest.raises(TypeError, match="hotwords"):
        stream.set_hotwords([7])
    stream.feed(np.vstack([*words, said("cat ")]))
    assert stream.partial().text == "Cat dig cut Dog cat"
    assert [segment.text for segment in stream.feed(said("---"))] == ["Cat dig cut Dog cat"]
    stream.feed(words[1])
    stream.set_hotwords(None)
    stream.feed(words[1])
    assert stream.finish()[0].text == "Dog dig"


def test_results_turn_into_json(decoder, speech):
    stream = decoder.stream(pattern="the (?P<rest>.*)")
    stream.feed(speech.logits[0][:50])
    partial, best = json.loads(stream.partial().to_json(0.02)), json.loads(stream.finish()[0].to_json())
    assert (partial["text"], best["text"], best["groups"]) == ("THE OLD FERRY", "THE OLD FERRY", {"rest": "OLD FERRY"})
    assert partial["words"][1]["start_seconds"] == pytest.approx(best["words"][1]["start"] * 0.02)
