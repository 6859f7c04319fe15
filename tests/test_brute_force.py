"""With pruning off, every kind of search equals a sum over all paths."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from oracle import (
    GIVEN,
    NO_PRUNING,
    Backoff,
    collapse,
    hotword_bonus,
    label_scores,
    paths,
    random_logits,
    text_of,
    text_scores,
)

from ctcfusion import Alphabet, Decoder, LanguageModel, MultiLanguageModel, build_decoder

pytestmark = pytest.mark.filterwarnings("ignore:The weight 1000")

CHARACTERS = ["", " ", "a", "b"]
PIECES = ["▁a", "b", "▁", "ab", ""]
ENDINGS = ["a▁", "b", "a", "", "b▁"]
WORDS = ["a", "b", "ab", "ba", "aab"]

seeds = pytest.mark.parametrize("seed", range(4))
alphabets = pytest.mark.parametrize("labels", [CHARACTERS, PIECES, ENDINGS], ids=["characters", "pieces", "endings"])


def assert_equal_scores(decoder, logits, expected, **options):
    found = decoder.decode_beams(logits, **NO_PRUNING, **options)
    assert {h.text: h.lm_score for h in found} == pytest.approx(expected, abs=1e-4)
    assert len(found) == len(expected)
    assert all(a.lm_score >= b.lm_score - 1e-9 for a, b in itertools.pairwise(found))
    assert decoder.decode(logits, **NO_PRUNING, **options) == found[0].text
    stream = decoder.stream(**NO_PRUNING, **options)
    for row in logits:
        stream.feed(row[None])
    assert stream.finish() == found
    return found


@seeds
@alphabets
def test_without_a_model(labels, seed):
    logits = random_logits(seed, 6, labels)
    assert_equal_scores(build_decoder(labels), logits, text_scores(logits, labels))


@seeds
@alphabets
@pytest.mark.parametrize("boundary", [True, False])
def test_with_a_model(arpa, labels, seed, boundary):
    model, logits = Backoff.random(WORDS, seed=seed), random_logits(seed, 6, labels)
    decoder = build_decoder(labels, arpa(model), 0.7, 0.4, unk_score_offset=-2, lm_score_boundary=boundary)
    acoustic = text_scores(logits, labels)
    expected = {text: p + model.fused(text.split(), 0.7, 0.4, -2, boundary) for text, p in acoustic.items()}
    for h in assert_equal_scores(decoder, logits, expected)[:20]:
        assert h.logit_score == pytest.approx(acoustic[h.text], abs=1e-4)
        assert h.word_bonus == pytest.approx(0.4 * len(h.words))
        assert text_of(h.tokens, labels) == h.text
        aligned = decoder.align(logits, h.text)
        assert (aligned.lm_score, aligned.logit_score) == pytest.approx((h.lm_score, h.logit_score), abs=1e-4)
        assert (aligned.text, aligned.last_lm_state) == (h.text, h.last_lm_state)


@seeds
@alphabets
@pytest.mark.parametrize("scale", [1, 400])
def test_hotwords(arpa, labels, seed, scale):
    model, logits = Backoff.random(WORDS, seed=seed), random_logits(seed, 6, labels)
    hotwords = {"a b": 2.5 * scale, "a b a": 1.0 * scale, "bb": 2.0 * scale, "b": -1.5 * scale, "a a": 0.5}
    expected = {
        text: p + model.fused(text.split(), waived={"bb"}) + hotword_bonus(text.split(), hotwords)
        for text, p in text_scores(logits, labels).items()
    }
    for h in assert_equal_scores(build_decoder(labels, arpa(model), **GIVEN), logits, expected, hotwords=hotwords):
        assert h.hotword_bonus == pytest.approx(hotword_bonus(h.text.split(), hotwords))


@seeds
@alphabets
@pytest.mark.parametrize("has_model", [False, True])
def test_word_list(arpa, labels, seed, has_model):
    model, logits, allowed = (Backoff.random(WORDS, seed=seed), random_logits(seed, 6, labels), ["a", "ab", "abb"])
    expected = {
        text: p + has_model * model.fused(text.split())
        for text, p in text_scores(logits, labels).items()
        if set(text.split()) <= set(allowed)
    }
    decoder = build_decoder(labels, arpa(model) if has_model else None, lexicon=allowed, **GIVEN)
    assert_equal_scores(decoder, logits, expected)


def readings(names, lexicon):
    """Every way to read labels as words. Separators may stand between words, and the last may be missing."""
    if not names:
        yield ()
    elif names[0] == "|":
        yield from readings(names[1:], lexicon)
    else:
        for word, spelling in lexicon:
            if names[: len(spelling)] == spelling or [*names, "|"] == spelling:
                yield from ((word, *rest) for rest in readings(names[len(spelling) :], lexicon))


@seeds
@pytest.mark.parametrize("ending", [["|"], []], ids=["separated", "unseparated"])
def test_spelled_lexicon_with_homophones(arpa, tmp_path, seed, ending):
    labels, hotwords = ["", "|", "AH", "B"], {"ba a": 1.5, "bee": -1.0}
    spellings = [("a", "AH"), ("a", "AH AH"), ("b", "B"), ("bee", "B"), ("ba", "B AH"), ("ab", "AH B")]
    lexicon = [(word, spelling.split() + ending) for word, spelling in spellings]
    (tmp_path / "lexicon.txt").write_text("".join(f"{word}\t{' '.join(names)}\n" for word, names in lexicon))
    model, logits, acoustic = (Backoff.random(WORDS, seed=seed), random_logits(seed, 5, labels), defaultdict(list))
    for sequence, score in label_scores(logits).items():
        for words in readings([labels[label] for label in sequence], lexicon):
            acoustic[words].append(score)
    expected = {
        " ".join(words): np.logaddexp.reduce(scores) + model.fused(words) + hotword_bonus(list(words), hotwords)
        for words, scores in acoustic.items()
    }
    decoder = build_decoder(labels, arpa(model), lexicon=tmp_path / "lexicon.txt", **GIVEN)
    for h in assert_equal_scores(decoder, logits, expected, hotwords=hotwords)[:10]:
        assert [word.text for word in h.words] == h.text.split()
        assert decoder.align(logits, h.text, hotwords=hotwords).lm_score == pytest.approx(h.lm_score, abs=1e-4)


@seeds
@pytest.mark.parametrize("style", ["pieces", "nemo", "characters"])
def test_token_level_models(arpa, seed, style):
    labels = CHARACTERS if style == "characters" else PIECES
    tokens = {"pieces": PIECES, "nemo": [chr(100 + n) for n in range(5)], "characters": ["", "|", "a", "b"]}[style]
    model = Backoff.random([token for token, label in zip(tokens, labels, strict=True) if label], seed=seed)
    logits, expected = random_logits(seed, 5, labels), defaultdict(lambda: -math.inf)
    for sequence, score in label_scores(logits, labels.index("")).items():
        text = text_of(sequence, labels)
        expected[text] = np.logaddexp(expected[text], score + model.fused([tokens[n] for n in sequence]))
    assert_equal_scores(build_decoder(labels, arpa(model), **GIVEN), logits, dict(expected))


class PythonModel:
    def __init__(self, model, make_state=tuple):
        self.model, self.make_state = model, make_state

    def __contains__(self, word):
        return (word,) in self.model.ngrams

    def start(self, sentence_start):
        return self.make_state(["<s>"] * sentence_start)

    def score(self, state, word):
        return self.model.log10(state, word), self.make_state([*state, word][-2:])

    def finish(self, state):
        return self.model.log10(state, "</s>")


@alphabets
@pytest.mark.parametrize("make_state", [tuple, list], ids=["hashable", "unhashable"])
@pytest.mark.parametrize("unigrams", [None, WORDS])
def test_python_model(labels, make_state, unigrams):
    model, logits = Backoff.random(WORDS), random_logits(1, 6, labels)
    decoder = Decoder(Alphabet.build_alphabet(labels), LanguageModel(PythonModel(model, make_state), unigrams, **GIVEN))
    expected = {text: p + model.fused(text.split()) for text, p in text_scores(logits, labels).items()}
    best = assert_equal_scores(decoder, logits, expected)[0]
    assert decoder.align(logits, best.text).lm_score == pytest.approx(best.lm_score, abs=1e-4)


@seeds
@pytest.mark.parametrize("in_python", [False, True])
def test_mixture(arpa, seed, in_python):
    general, domain = Backoff.random(WORDS, seed=seed), Backoff.random(["a", "bb", "abb"], 2, seed + 9)
    models = [
        LanguageModel(arpa(general), alpha=0.6, beta=1, unk_score_offset=-4),
        LanguageModel(PythonModel(domain) if in_python else arpa(domain), None, 0.2, -1, -3, False),
    ]
    logits = random_logits(seed, 6, CHARACTERS)
    expected = {
        text: p + 0.75 * general.fused(text.split(), 0.6, 1) + 0.25 * domain.fused(text.split(), 0.2, -1, -3, False)
        for text, p in text_scores(logits, CHARACTERS).items()
    }
    decoder = Decoder(Alphabet.build_alphabet(CHARACTERS), MultiLanguageModel(models, weights=[3, 1]))
    assert_equal_scores(decoder, logits, expected)


@seeds
def test_case_and_surrounding_punctuation_are_not_scored(arpa, seed):
    labels, model = ["", " ", "a", "A", ",", "«"], Backoff.random(["a", "aa", "a,a"], seed=seed)
    logits, expected = random_logits(seed, 5, labels), {}
    for text, p in text_scores(logits, labels).items():
        words = [bare for word in text.lower().split() if (bare := word.strip(",«"))]
        expected[text] = p + model.fused(words)
    assert_equal_scores(build_decoder(labels, arpa(model), **GIVEN), logits, expected)


@seeds
def test_hotwords_among_capitals_and_punctuation(seed):
    labels = ["", " ", "a", "A", ",", "'"]
    bonuses = {"Aa": 4, "AA": 4, "aa": 1, "a a": 0.5, "A a": 0.5, "A A": 0.5}
    logits = random_logits(seed, 5, labels)
    expected = {
        text: p + hotword_bonus(text.replace(",", " ").replace("'", " ").split(), bonuses)
        for text, p in text_scores(logits, labels).items()
    }
    assert_equal_scores(build_decoder(labels), logits, expected, hotwords={"Aa": 4, "a a": 0.5})


@seeds
def test_widely_spread_logits(seed):
    logits = random_logits(seed, 6, CHARACTERS, spread=60)
    assert_equal_scores(build_decoder(CHARACTERS), logits, text_scores(logits, CHARACTERS))


@seeds
@alphabets
def test_times_are_those_of_the_best_path(labels, seed):
    logits, decoder, blank = random_logits(seed, 6, labels), build_decoder(labels), labels.index("")
    ranked = [path for path, _ in sorted(paths(logits), key=lambda pair: -pair[1])]

    def spans(path):
        runs = [(label, [time for time, _ in run]) for label, run in itertools.groupby(enumerate(path), lambda x: x[1])]
        return [(times[0], times[-1] + 1) for label, times in runs if label != blank]

    for h in decoder.decode_beams(logits, nbest=5, **NO_PRUNING):
        assert h.token_frames == spans(next(path for path in ranked if list(collapse(path, blank)) == h.tokens))
        best = next(path for path in ranked if text_of(collapse(path, blank), labels) == h.text)
        assert decoder.align(logits, h.text).token_frames == spans(best)
