"""Regular expressions that the whole text must match."""

import re

import numpy as np
import pytest
from oracle import GIVEN, LETTERS, NO_PRUNING, Backoff, random_logits, said, text_scores

from ctcfusion import build_decoder

CHARACTERS, PIECES = ["", " ", "a", "b"], ["▁a", "b", "▁", "ab", ""]


def random_expression(rng, depth=3):
    if depth == 0:
        return rng.choice(["a", "b", " ", "[ab]", ".", r"\w", "[^a]", "ab"])
    left, right = (random_expression(rng, depth - 1) for _ in range(2))
    forms = ["{}{}", "{}{}", "(?:{}|{})", "(?:{})*{}", "{}(?:{})?", "(?:{})+{}", "(?:{}){{1,2}}{}"]
    return rng.choice(forms).format(left, right)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("labels", [CHARACTERS, PIECES], ids=["characters", "pieces"])
def test_equal_to_brute_force(arpa, labels, seed):
    pattern, logits = random_expression(np.random.default_rng(seed), 2), random_logits(seed, 5, labels)
    model = Backoff.random(["a", "b", "ab"], seed=seed) if seed % 2 else None
    decoder = build_decoder(labels, model and arpa(model), lm_unit="word", **GIVEN)
    expected = {
        text: p + (model.fused(text.split()) if model else 0)
        for text, p in text_scores(logits, labels).items()
        if re.fullmatch(pattern, text)
    }
    if not expected:
        with pytest.raises(ValueError, match="pattern"):
            decoder.decode(logits, pattern=pattern)
        return
    found = decoder.decode_beams(logits, pattern=pattern, **NO_PRUNING)
    assert {h.text: h.lm_score for h in found} == pytest.approx(expected, abs=1e-4)
    assert decoder.decode(logits, pattern=pattern) in expected


def test_groups_with_their_frames():
    decoder, logits = build_decoder([*map(str.upper, LETTERS)]), np.maximum(said("set hill to low"), -15)
    pattern = r"set (?P<room>hall|attic) to (?P<level>low|high)(?P<polite> please)?"
    best, stream = decoder.decode_beams(logits, pattern=pattern)[0], decoder.stream(pattern=pattern)
    stream.feed(logits)
    assert (best.text, best.groups, best.groups["polite"]) == (
        "SET HALL TO LOW",
        {"room": "HALL", "level": "LOW"},
        None,
    )
    assert (best.groups["room"].start, best.groups["room"].end) == (8, 15)
    assert stream.finish()[0] == best


def test_free_text_is_scored_by_the_model(decoder, speech):
    logits, wide = speech.logits[0], {"beam_width": 100, "beam_prune_logp": -25, "token_min_logp": -20}
    assert decoder.decode_beams(logits, pattern="the old .*", **wide)[0].lm_part == pytest.approx(
        decoder.decode_beams(logits, **wide)[0].lm_part
    )


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(a)\1", "reference"),
        ("a(?=b)", "look"),
        ("room 7", "'7'"),
        ("(a", "pattern"),
        ("[ab]*a[ab]{40}", "states"),
        ("a{50}", "too few"),
        (r"room \d", r"nothing of \[\\d\]"),
        pytest.param("(" * 300 + "a*" + ")*" * 300, "nested too deeply", id="deep"),
        pytest.param("(?:" * 3000 + "a" + ")" * 3000, "nested too deeply", id="deeper"),
        pytest.param("|".join(["abc"] * 1_000_000), "too large.*lexicon", id="a million alternatives"),
    ],
)
def test_patterns_that_cannot_be_used(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        build_decoder(LETTERS).decode(said("abc"), pattern=pattern)


def test_lexicon_lets_a_pattern_through(tmp_path):
    labels = [*LETTERS, *"0123456789"]
    logits = np.maximum(said("in 1984 hi", labels), -9)
    (tmp_path / "words").write_text("in\nhe\n/\\d+/\n")
    for lexicon in (["in", "he", re.compile(r"\d+")], tmp_path / "words"):
        assert build_decoder(labels, lexicon=lexicon).decode(logits) == "in 1984 he"


CASED = ["", "a", "A", "é", "É", "1", "１"]


def flagged_expression(rng):
    atoms = ["a", "A", "é", "[A-Z]", "[^a-z]", r"\d", r"\w", r"\W", "[é1]", r"\b", "[^É]"]
    scopes = ["{}", "{}", "(?i:{})", "(?-i:{})", "(?a:{})", "(?u:{})"]
    return "".join(rng.choice(scopes).format(rng.choice(atoms)) + rng.choice(["", ".?"]) for _ in range(2))


@pytest.mark.parametrize("seed", range(40))
def test_case_and_flags_mean_what_they_do_in_re(seed):
    rng = np.random.default_rng(seed)
    pattern = re.compile(flagged_expression(rng) + ".?", [0, re.I, re.A, re.I | re.A][seed % 4])
    logits = random_logits(seed, 3, CASED)
    expected = set(filter(pattern.fullmatch, text_scores(logits, CASED)))
    decoder = build_decoder(CASED)
    if not expected:
        with pytest.raises(ValueError, match="pattern"):
            decoder.decode(logits, pattern=pattern)
        return
    assert {found.text for found in decoder.decode_beams(logits, pattern=pattern, **NO_PRUNING)} == expected


def test_capitals_are_capitals_where_the_labels_have_both_cases():
    labels = [*LETTERS, *map(str.upper, LETTERS[2:]), "0", "1", "１"]
    decoder = build_decoder(labels)
    logits = said(["A", {"b": 0.6, "B": 0.4}, {"１": 0.6, "1": 0.4}], labels)
    assert decoder.decode(logits, pattern=r"(?-i:[A-Z]{2})\d") == decoder.decode(logits, pattern=r"[A-Z]+\d") == "AB１"
    assert decoder.decode(logits, pattern=re.compile(r"[A-Z]{2}\d", re.ASCII)) == "AB1"
    assert decoder.decode(logits, pattern=r"(?i)[A-Z]{2}\d") == "Ab１"
    assert decoder.decode(np.maximum(said("WAIT", labels), -20), pattern="[^a-z]+") == "WAIT"


def test_each_pattern_of_a_lexicon_has_its_own_flags():
    lexicon = [re.compile("a1", re.IGNORECASE), re.compile("É1")]
    decoder = build_decoder(CASED, lexicon=lexicon)
    found = decoder.decode_beams(random_logits(0, 2, CASED), **NO_PRUNING)
    assert {each.text for each in found} == {"", "a1", "A1", "É1"}


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("a b[.!?]?", "a b"),
        ("a b[.!?]", "a b"),
        ("a(,|;)? b", "a b"),
        (r"a b\d*", "a b"),
        (r"(\d+|a) b", "a b"),
        ("[^é]", "e"),
        ("[^é]+", "the"),
        ("[xé]", "e"),
        ("gro[ßx]", "gross"),
        ("((){100000}){100000}a", "a"),
    ],
)
def test_sets_with_characters_that_the_labels_lack(pattern, text):
    assert build_decoder(LETTERS).decode(np.maximum(said(text), -20), pattern=pattern) == text
