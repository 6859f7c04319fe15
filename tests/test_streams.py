"""Streams, their partial results and endpoints."""

import itertools
import os
import pickle
import tracemalloc

import numpy as np
import pytest
from oracle import LETTERS, frames, knowing

from ctcfusion import Hotword, build_decoder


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
