"""Confidence of words and texts."""

import numpy as np
import pytest

from ctcfusion import build_decoder


def test_confidence_is_lower_for_wrong_words(decoder, speech):
    right, wrong = [], []
    for logits, reference in zip(speech.logits, speech.references, strict=True):
        for word in decoder.decode_beams(logits, nbest=1)[0].words:
            (right if word.text in reference.split() else wrong).append(word.confidence)
    assert 0 < min(right + wrong) < max(right + wrong) < 1
    assert (np.array(right)[:, None] > wrong).mean() > 0.9


@pytest.mark.parametrize("constraint", ["lexicon", "pattern"])
def test_forced_words_are_doubted(speech, constraint):
    words = ["coffee", "milk", "sugar", "large", "small", "with", "espresso"]
    decoder = build_decoder(speech.labels, lexicon=words if constraint == "lexicon" else None)
    pattern = f"(({'|'.join(words)}) ?)+" if constraint == "pattern" else None
    found = [decoder.decode_beams(logits, nbest=1, pattern=pattern)[0] for logits in speech.logits]
    assert np.mean([word.confidence > 0.5 for h in found for word in h.words if word.text != "WITH"]) < 0.1
    assert max(h.confidence for h in found) < 0.5


def test_confidence_of_the_whole_text(decoder, speech):
    found = [decoder.decode_beams(logits, nbest=1)[0] for logits in speech.logits]
    is_right = np.array([h.text == reference for h, reference in zip(found, speech.references, strict=True)])
    confidences = np.array([h.confidence for h in found])
    assert (confidences[is_right][:, None] > confidences[~is_right]).mean() > 0.75
