"""Aligning known texts and real transcripts."""

import numpy as np
import pytest
from oracle import LETTERS, said

from ctcfusion import build_decoder


@pytest.mark.parametrize("has_extra_text", [False, True])
def test_long_alignment_bridges_a_gap(decoder, speech, has_extra_text):
    whole, gapped = range(40), [*range(5), *range(13, 40)]
    spoken, written = (gapped, whole) if has_extra_text else (whole, gapped)
    logits = np.vstack([speech.logits[at] for at in spoken])
    aligned = decoder.align(logits, " ".join(speech.references[at] for at in written))
    start = len(logits) - sum(map(len, speech.logits[25:]))
    tail = decoder.align(logits[start:], " ".join(speech.references[25:])).words
    assert [word.start for word in aligned.words[-len(tail) :]] == [start + word.start for word in tail]


def test_plain_alignment_takes_punctuation():
    assert build_decoder(LETTERS).align(said("well i think"), "“Well, I think!”").text == "well i think"


def test_transcript_as_people_write_it():
    spoken = "mister brown was born in nineteen ten and died"
    aligned = build_decoder(LETTERS).align_transcript(
        said(spoken), "Mr. Brown was born in 1910,\n\n[Applause] and died."
    )
    first, second = aligned.segments
    assert [word.text for word in first.words] == ["Mr.", "Brown", "was", "born", "in", "1910,"]
    assert first.words[-1][1:3] == (2 * spoken.index("nineteen"), 2 * spoken.index(" and") - 1)
    assert (second.text, second.start, aligned.gaps) == ("[Applause] and died.", 2 * spoken.index("and"), [])


def test_transcript_with_missing_and_unspoken_lines(decoder, speech):
    kept, unspoken = [*range(3, 15), *range(22, 38)], "Nobody ever said these particular words aloud."
    lines = [f"{speech.references[at].capitalize()}." for at in kept]
    aligned = decoder.align_transcript(np.vstack(speech.logits), [*lines[:5], unspoken, *lines[5:]])
    offsets = np.cumsum([0, *map(len, speech.logits)])
    starts = [offsets[at] + decoder.align(speech.logits[at], speech.references[at]).words[0].start for at in kept]
    missing = aligned.segments.pop(5)
    assert (missing.text, missing.start, missing.end, missing.words) == (unspoken, None, None, [])
    assert [segment.start for segment in aligned.segments] == pytest.approx(starts, abs=5)
    assert np.ravel(aligned.gaps).tolist() == pytest.approx(offsets[[0, 3, 15, 22, 38, 40]], abs=40)


def test_confidence_shows_a_line_that_is_partly_wrong(decoder, speech):
    words = speech.references[0].split()
    wrong = " ".join([*words[:3], "PURPLE", "MONKEY", *words[5:]])
    good, bad = (decoder.align_transcript(speech.logits[0], text).segments[0] for text in (speech.references[0], wrong))
    assert bad.confidence < 0.7 < good.confidence


def test_runners_up_have_the_times_of_their_own_best_alignment(decoder, speech):
    """They are aligned only where they differ from a better text."""
    checked = 0
    for logits in speech.logits:
        for hypothesis in decoder.decode_beams(logits, 100, -14, -14, nbest=8)[1:]:
            exact = decoder.align(logits, hypothesis.text)
            if exact.tokens == hypothesis.tokens:  # they may differ in spaces
                assert hypothesis.token_frames == exact.token_frames
                checked += 1
    assert checked > 100
