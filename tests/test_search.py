"""What the search finds at its default settings, and the lists that it gives."""

import dataclasses
import itertools
import math
import pickle

import numpy as np
import pytest
from oracle import GIVEN, LETTERS, collapse, frames, knowing, random_logits, said, text_of

from ctcfusion import build_decoder, error_counts


def test_lone_word_marker_is_not_free():
    labels = ["▁a", "▁", "b", ""]
    found = build_decoder(labels).decode_beams(frames(labels, "▁a", {"-": 0.99, "▁": 0.01}, "b"))
    assert [(h.text, round(math.exp(h.lm_score), 6)) for h in found] == [("ab", 0.99), ("a b", 0.01)]


def test_trailing_space_is_not_a_word(arpa):
    decoder = build_decoder(LETTERS, arpa(knowing("a")), **GIVEN)
    plain, spaced = (decoder.decode_beams(frames(LETTERS, "a", last))[0] for last in "- ")
    assert (
        (plain.text, plain.lm_score)
        == (spaced.text, spaced.lm_score)
        == ("a", pytest.approx(knowing("a").fused(["a"])))
    )


@pytest.mark.parametrize("options", [{}, {"beam_width": 500, "beam_prune_logp": -50, "token_min_logp": -20}])
def test_neighbours_are_not_glued_to_an_unknown_word(arpa, options):
    logits = frames(LETTERS, *({" ": 0.999, "-": 0.001} if c == " " else c for c in "the qzxwvkj dose"))
    assert build_decoder(LETTERS, arpa(knowing("the", "dose"))).decode(logits, **options) == "the qzxwvkj dose"


def test_zero_weights_are_no_model(arpa):
    logits = frames(LETTERS, *"abcdefghijk", {"l": 0.8, "m": 0.2})
    assert build_decoder(LETTERS, arpa(knowing("abcdefghijkm")), 0, 0).decode(logits) == "abcdefghijkl"


def test_word_times_come_from_the_best_alignment():
    faint = {"a": 0.01, "-": 0.99}
    best = build_decoder(LETTERS).decode_beams(frames(LETTERS, *[faint] * 3, "a", *[faint] * 3))[0]
    assert best.text_frames == [("a", (3, 4))]


@pytest.mark.parametrize("p", [0.004, 1e-7])
def test_lexicon_forces_its_word(arpa, p):
    logits = frames(LETTERS, "g", {"u": 1 - p, "o": p})
    assert build_decoder(LETTERS, lexicon=["go"]).decode(logits, token_min_logp=-5) == "go"


def test_infinite_unknown_word_offset(arpa):
    decoder = build_decoder(LETTERS, arpa(knowing("go")), unk_score_offset=-math.inf)
    assert decoder.decode(frames(LETTERS, "g", {"u": 0.996, "o": 0.004})) == "go"
    assert decoder.with_params(alpha=0).decode(frames(LETTERS, "g", {"u": 0.996, "o": 0.004})) == "gu"


def wer(decode, speech, **options):
    return error_counts([decode(logits, **options) for logits in speech.logits], speech.references).wer


def test_fusion_beats_greedy_and_widening_does_no_harm(decoder, speech):
    fused = wer(decoder.decode, speech)
    assert fused < 0.9 * wer(decoder.decode_greedy, speech)
    assert wer(decoder.decode, speech, beam_width=200, beam_prune_logp=-16, token_min_logp=-14) <= fused + 0.003


def test_greedy_is_the_best_path(decoder, speech):
    pieces = [{"|": " "}.get(label, label) for label in speech.labels]
    for logits in speech.logits:
        assert decoder.decode_greedy(logits) == text_of(collapse(logits.argmax(1), 0), pieces)


@pytest.mark.parametrize(
    "options", [{}, {"beam_width": 100, "beam_prune_logp": -12, "hotwords": ["the old", "walnut"]}]
)
def test_nbest_lists(decoder, speech, options):
    for logits in speech.logits[:15]:
        found = decoder.decode_beams(logits, nbest=8, **options)
        assert found[0].text == decoder.decode(logits, **options)
        assert len({h.text for h in found}) == len(found) <= 8
        assert [h.lm_score for h in found] == sorted((h.lm_score for h in found), reverse=True)
        for h in found:
            exact = decoder.align(logits, h.text, **options)
            assert h.word_bonus == pytest.approx(len(h.words), abs=1e-3)
            assert (h.lm_part, h.word_bonus, h.hotword_bonus) == pytest.approx(
                (exact.lm_part, exact.word_bonus, exact.hotword_bonus), abs=1e-3
            )
            assert h.logit_score <= exact.logit_score + 0.1
            assert [word.text for word in h.words] == h.text.split()
            assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(h.words))
        assert found[0].text_frames == decoder.align(logits, found[0].text).text_frames
        assert found[0].logit_score == pytest.approx(decoder.align(logits, found[0].text).logit_score, abs=0.5)


def test_prune_history(decoder, speech):
    whole, pruned = (decoder.decode_beams(speech.logits[2], 50, -15, -15, prune) for prune in (False, True))
    assert pruned[0] == whole[0]
    assert len({tuple(h.text.split()[-2:]) for h in pruned}) == len(pruned) < len(whole)


def test_continuing_from_a_state(decoder, speech):
    decoder.reset_params(lm_score_boundary=False)
    first = decoder.decode_beams(speech.logits[0])[0]
    second = decoder.decode_beams(speech.logits[1], lm_start_state=first.last_lm_state)[0]
    joined = decoder.align(np.vstack(speech.logits[:2]), f"{first.text} {second.text}")
    assert first.lm_part + second.lm_part == pytest.approx(joined.lm_part)
    assert second.last_lm_state == joined.last_lm_state


def test_hypotheses_are_tuples_and_dataclasses(decoder, speech):
    best = decoder.decode_beams(speech.logits[0])[0]
    assert tuple(best) == (best.text, best.last_lm_state, best.text_frames, best.logit_score, best.lm_score)
    assert (best[0], best[-1], best[2:4], len(best)) == (
        best.text,
        best.lm_score,
        (best.text_frames, best.logit_score),
        5,
    )
    assert dataclasses.replace(best, lm_score=1.0).words == pickle.loads(pickle.dumps(best)).words == best.words
    batched = decoder.decode_beams_batch(None, speech.logits[:1])[0][0]
    assert tuple(batched) == (best.text, best.text_frames, best.logit_score, best.lm_score)


def test_long_input_keeps_times_and_confidence(decoder, speech):
    once = np.vstack(speech.logits)
    long = decoder.decode_beams(np.vstack([once] * 5), nbest=2)[0]
    aligned = decoder.align(np.vstack([once] * 5), long.text)
    assert np.mean([a == b for a, b in zip(long.text_frames, aligned.text_frames, strict=True)]) > 0.99
    assert long.lm_part == pytest.approx(aligned.lm_part)
    assert long.logit_score == pytest.approx(aligned.logit_score, rel=0.03)
    second, fourth = ([word.confidence for word in long.words if word.start // len(once) == lap] for lap in (1, 3))
    assert np.mean(np.isclose(second, fourth, atol=0.05)) > 0.99


def test_no_frames(decoder):
    nothing = np.zeros((0, 32))
    assert decoder.decode(nothing) == decoder.decode([]) == decoder.decode_greedy(nothing) == ""
    assert [(h.text, h.words, h.logit_score) for h in decoder.decode_beams(nothing)] == [("", [], 0)]
    assert decoder.stream().finish() == decoder.decode_beams(nothing) == [decoder.align(nothing, "")]


def test_flat_emissions_fill_a_huge_beam(decoder):
    logits = random_logits(0, 6, range(32), spread=0.1)
    found = decoder.decode_beams(logits, beam_width=10_000, beam_prune_logp=-np.inf, token_min_logp=-np.inf)
    assert len({h.text for h in found}) == len(found) > 9000  # prefixes that end in a space merge at the end
    for h in found[:20]:
        assert h.lm_score == pytest.approx(decoder.align(logits, h.text).lm_score, abs=0.01)


def test_unknown_word_an_hour_long(decoder):
    logits = np.eye(32, dtype=np.float32)[np.tile([31, 0, 30, 0], 45_000)] * 30
    best = decoder.decode_beams(logits, nbest=2)[0]
    assert best.text == decoder.decode(logits) == "ZQ" * 45_000
    assert best.text_frames == [(best.text, (0, 179_999))]


def faint(logits, floor=-25):
    """No label is impossible, as with a real model."""
    return np.maximum(logits, floor)


@pytest.mark.parametrize("floor", [-7, -14, -30, -50, -np.inf])
def test_stranger_to_the_lexicon_does_not_swallow_what_follows(floor):
    decoder = build_decoder(LETTERS, lexicon=["cavalier", "was", "his", "name"])
    assert decoder.decode(faint(said("caval was his name"), floor)).endswith("was his name")


def test_lexicon_reaches_a_label_far_below_the_floor():
    labels = ["", " ", "I", *"0123456789"]
    logits = said([*"47", {"I": 1, "1": math.exp(-23)}, *"930"], labels)
    assert build_decoder(labels, lexicon=["471930", "805512"]).decode(logits) == "471930"


def test_short_word_of_the_lexicon_does_not_beat_a_better_long_one():
    logits = faint(said([{"i": 1, "s": 1e-5}, {"s": 1, "u": 1e-5}, *"pposed"]), -12)
    assert build_decoder(LETTERS, lexicon=["is", "supposed"]).decode(logits) == "supposed"


def test_unknown_words_in_a_row_stay_apart(speech):
    logits = said([{" ": 0.99, "-": 0.01} if c == " " else c for c in "the blog app has wifi"])
    assert build_decoder(LETTERS, speech.lm).decode(logits) == "the blog app has wifi"


@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize("has_lexicon", [False, True])
def test_default_search_finds_what_a_wide_one_does(speech, alpha, has_lexicon):
    lexicon = " ".join(speech.references[::2]).split() if has_lexicon else None
    decoder, wide = build_decoder(speech.labels, speech.lm, alpha, lexicon=lexicon), (100, -30, -25)
    losses = [
        decoder.align(logits, decoder.decode(logits, *wide)).lm_score
        - decoder.align(logits, decoder.decode(logits)).lm_score
        for logits in speech.logits
    ]
    assert sum(loss > 3 for loss in losses) <= 2


def test_given_options_are_not_widened(arpa):
    decoder, logits = build_decoder(LETTERS, arpa(knowing("cat")), 3), said(["c", {"o": 1, "a": math.exp(-9)}, "t"])
    assert (decoder.decode(logits), decoder.decode(logits, token_min_logp=-5)) == ("cat", "cot")
