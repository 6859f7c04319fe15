"""Confidence of words and texts."""

import numpy as np
import pytest
from oracle import doubtful, said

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


@pytest.mark.parametrize("pattern", ["call (?P<who>.+)", "play (?P<song>.*)", ".* please"])
@pytest.mark.parametrize("has_model", [False, True])
def test_free_slot_does_not_make_other_speech_a_command(speech, pattern, has_model):
    decoder = build_decoder(speech.labels, speech.lm if has_model else None).with_options(pattern=pattern)
    assert max(found[0].confidence for found in decoder.decode_beams_batch(None, speech.logits, nbest=1)) < 0.5


def test_pattern_that_forbids_nothing_changes_no_confidence(decoder, speech):
    wide = {"beam_width": 200, "beam_prune_logp": -20, "token_min_logp": -20, "nbest": 1}
    for logits in speech.logits[:10]:
        free, held = (decoder.decode_beams(logits, pattern=own, **wide)[0] for own in (None, ".*"))
        assert held.confidence == pytest.approx(free.confidence, abs=0.03)


def test_rivals_that_match_too_lower_the_confidence():
    labels = ["", *"0123456789/"]
    decoder = build_decoder(labels).with_options(pattern=r"\d\d/\d\d/\d{4}")
    sure, doubtful_year = said("14/04/2024", labels), doubtful("14/04/2024", 6, "3", labels)
    assert decoder.decode_beams(sure)[0].confidence > 0.9
    wrong = decoder.decode_beams(doubtful_year)[0]
    assert (wrong.text, wrong.confidence < 0.6) == ("14/04/3024", True)
    assert decoder.decode_beams(doubtful_year, pattern=r"\d\d/\d\d/20\d\d")[0].confidence > 0.9


def test_mean_confidence_is_near_the_share_that_is_right(speech):
    found = [own[0] for own in build_decoder(speech.labels, speech.lm).decode_beams_batch(None, speech.logits)]
    pairs = list(zip(found, speech.references, strict=True))
    words = [(word.confidence, word.text in spoken.split()) for best, spoken in pairs for word in best.words]
    texts = [(best.confidence, best.text == spoken) for best, spoken in pairs]
    for judged, tolerance in ((words, 0.05), (texts, 0.15)):
        confidence, right = np.mean(judged, axis=0)
        assert confidence == pytest.approx(right, abs=tolerance)


def test_align_is_as_confident_as_the_search(decoder, speech):
    for logits in speech.logits[:20]:
        best = decoder.decode_beams(logits, nbest=1)[0]
        assert decoder.align(logits, best.text).confidence == pytest.approx(best.confidence, abs=0.1)
        words = best.text.split()
        wrong = decoder.align(logits, " ".join([words[0], "ZEBRA", *words[2:]]))
        assert max(wrong.confidence, wrong.words[1].confidence) < 0.05
