"""Weights that set themselves, and words that the language model lacks."""

import math
from collections import defaultdict

import numpy as np
import pytest
from automatic_oracle import Automatic, fused, suited_alpha
from oracle import (
    LETTERS,
    LN10,
    NO_PRUNING,
    Backoff,
    frames,
    hotword_bonus,
    knowing,
    label_scores,
    random_logits,
    said,
    text_of,
    text_scores,
)
from test_brute_force import CHARACTERS, WORDS, alphabets, assert_equal_scores, seeds

from ctcfusion import (
    Alphabet,
    Decoder,
    LanguageModel,
    MultiLanguageModel,
    build_decoder,
    error_counts,
    train_language_model,
)

NO_FLOORS = (-math.inf, -math.inf)


def expected_scores(logits, labels, log10):
    alpha = suited_alpha(logits, labels)
    return {
        text: p + fused(log10(text.split()), text, labels, alpha) for text, p in text_scores(logits, labels).items()
    }


@seeds
@alphabets
def test_equal_to_brute_force(arpa, labels, seed):
    model, logits = Backoff.random(WORDS, seed=seed), random_logits(seed, 6, labels, spread=2 + 2 * seed)
    decoder = build_decoder(labels, arpa(model))
    for h in assert_equal_scores(decoder, logits, expected_scores(logits, labels, Automatic(model).log10))[:20]:
        assert h.alpha == pytest.approx(suited_alpha(logits, labels))
        assert decoder.align(logits, h.text).lm_score == pytest.approx(h.lm_score, abs=1e-4)


def test_frames_that_are_merely_flat_do_not_raise_alpha(speech):
    decoder = build_decoder(speech.labels, speech.lm)
    logits = np.vstack(speech.logits[:10])
    sharp, flat = (decoder.decode_beams(logits / temperature, nbest=1)[0].alpha for temperature in (1, 4))
    assert flat < 2 * sharp


@seeds
def test_each_weight_is_given_or_not_by_itself(arpa, seed):
    model, logits = Backoff.random(WORDS, seed=seed), random_logits(seed, 6, CHARACTERS)
    oracle, alpha, acoustic = Automatic(model), suited_alpha(logits, CHARACTERS), text_scores(logits, CHARACTERS)
    expected = {text: p + fused(oracle.log10(text.split()), text, CHARACTERS, 0.9) for text, p in acoustic.items()}
    assert_equal_scores(build_decoder(CHARACTERS, arpa(model), alpha=0.9), logits, expected)
    expected = {
        text: p + alpha * LN10 * oracle.log10(text.split(), floors=NO_FLOORS) + 2 * len(text.split())
        for text, p in acoustic.items()
    }
    assert_equal_scores(build_decoder(CHARACTERS, arpa(model), beta=2), logits, expected)


@seeds
@alphabets
def test_hotwords_and_lexicon(arpa, labels, seed):
    model, logits = Backoff.random(WORDS, seed=seed), random_logits(seed, 6, labels)
    oracle, hotwords = Automatic(model), {"a b": 2.5, "bb": 2.0}
    scores = expected_scores(logits, labels, lambda words: oracle.log10(words, listed={"bb"}))
    expected = {text: score + hotword_bonus(text.split(), hotwords) for text, score in scores.items()}
    assert_equal_scores(build_decoder(labels, arpa(model)), logits, expected, hotwords=hotwords)

    allowed = {"a", "ab", "bb"}
    expected = {text: score for text, score in scores.items() if set(text.split()) <= allowed}
    assert_equal_scores(build_decoder(labels, arpa(model), lexicon=sorted(allowed)), logits, expected)


@seeds
def test_mixture(arpa, seed):
    models, logits = [Backoff.random(WORDS, seed=seed + own) for own in (0, 9)], random_logits(seed, 6, CHARACTERS)
    first, second = map(Automatic, models)
    expected = expected_scores(logits, CHARACTERS, lambda words: 0.75 * first.log10(words) + 0.25 * second.log10(words))
    mixture = MultiLanguageModel([LanguageModel(arpa(model)) for model in models], [3, 1])
    assert_equal_scores(Decoder(Alphabet.build_alphabet(CHARACTERS), mixture), logits, expected)


@seeds
def test_token_model(arpa, seed):
    """Label sequences with the same text are added up at the alpha of their time, so one that moves is not exact."""
    tokens, logits = ["", "|", "a", "b"], random_logits(seed, 5, CHARACTERS)
    model = Backoff.random(tokens[1:], seed=seed)

    def scores_at(alpha):
        scores = defaultdict(lambda: -math.inf)
        for sequence, score in label_scores(logits).items():
            text = text_of(sequence, CHARACTERS)
            log10 = Automatic(model).log10([tokens[label] for label in sequence])
            scores[text] = np.logaddexp(scores[text], score + fused(log10, text, CHARACTERS, alpha))
        return dict(scores)

    assert_equal_scores(build_decoder(CHARACTERS, arpa(model), 0.9), logits, scores_at(0.9))
    best = build_decoder(CHARACTERS, arpa(model)).decode_beams(logits, **NO_PRUNING)[0]
    assert best.lm_score == pytest.approx(max(scores_at(suited_alpha(logits, CHARACTERS)).values()), abs=0.2)


@pytest.mark.parametrize("word", ["sunflowerseed", "sun-flower", "flower's", "zzyzx", "flowen", "q"])
def test_spelling_by_letters_and_parts(arpa, word):
    labels, model = [*LETTERS, "-", "'"], knowing("sunflower", "seed", "sun", "flower", "lower", "seen")
    rows = np.log(np.eye(len(labels))[[column for letter in word for column in (labels.index(letter), 0)]] + 1e-30)
    best = build_decoder(labels, arpa(model), 1, 0).decode_beams(rows)[0]
    assert (best.text, best.lm_part) == (word, pytest.approx(LN10 * Automatic(model).log10([word], floors=NO_FLOORS)))


@pytest.mark.parametrize("sharpness", [0.6, 1, 3])
def test_every_way_of_decoding_agrees(speech, sharpness):
    decoder, batch = build_decoder(speech.labels, speech.lm), [sharpness * logits for logits in speech.logits[:12]]
    texts = [decoder.decode(logits) for logits in batch]
    assert texts == decoder.decode_batch(2, batch[::-1])[::-1]
    recording, stream = np.vstack(batch), decoder.stream()
    for chunk in np.array_split(recording, 37):
        stream.feed(chunk)
    assert stream.finish(nbest=3) == decoder.decode_beams(recording, nbest=3)


def test_alpha_follows_the_doubt(speech):
    decoder, recording = build_decoder(speech.labels, speech.lm), np.vstack(speech.logits[:5])
    alphas = [decoder.decode_beams(sharpness * recording, nbest=1)[0].alpha for sharpness in (0.7, 1, 2, 6)]
    assert (alphas, decoder.alpha) == (sorted(alphas, reverse=True), None)
    assert alphas[0] > 4 * alphas[-1]


def test_no_worse_than_greedy_with_a_poor_model(speech):
    def errors(decode):
        return error_counts(map(decode, speech.logits[5:]), speech.references[5:]).word_errors

    tiny = build_decoder(speech.labels, train_language_model(speech.references[:5], 3))
    assert (
        errors(build_decoder(speech.labels, speech.lm).decode) < errors(tiny.decode) <= errors(tiny.decode_greedy) + 2
    )


def leaning(text, place, other, labels, share=0.2):
    """The frames say the text, but for a rival at one place."""
    return said([*text[:place], {text[place]: 1 - share, other: share}, *text[place + 1 :]], labels)


def test_sure_spaces_between_unknown_words_stay(speech):
    text = "the dns tld was xyz"
    logits = said([{" ": 0.995, "-": 0.005} if character == " " else character for character in text])
    assert build_decoder(LETTERS, speech.lm).decode(logits) == text


@pytest.mark.parametrize("offset", [None, -10])
def test_long_unknown_word_is_not_cut_into_known_ones(speech, offset):
    """pyctcdecode saves the offset -10 into every folder."""
    columns = [*"la", {"c": 0.999, "t": 0.001}, *"er", {"a": 0.999, " ": 0.001}, *"ting"]
    assert build_decoder(LETTERS, speech.lm, 0.5, 1.5, unk_score_offset=offset).decode(said(columns)) == "lacerating"


def test_known_part_helps_an_unknown_word():
    labels = [*LETTERS, "'"]
    model = train_language_model(["en attachant le chien", "il est attachant", "elle est partie", "s'il le faut"] * 3)
    decoder = build_decoder(labels, model)
    assert decoder.decode(said(["e", "n", " ", {"s": 0.9, "-": 0.1}, {"'": 0.9, "-": 0.1}, *"attachant"], labels)) == (
        "en s'attachant"
    )
    assert decoder.decode(leaning("en s'attachant", 8, "o", labels, share=0.6)) == "en s'attachant"


def test_character_that_the_frames_lean_to_is_not_deleted():
    text = "把风能转换成电能，再送出去"
    model = train_language_model(["把水转换成风", "再送出去", "电，水，风", "他能把风送出去", "电很好"])
    labels = ["", *sorted(set(text + "水他很好")), *map(chr, range(0x5000, 0x5800))]
    labels = list(dict.fromkeys(labels))
    assert build_decoder(labels, model).decode(leaning(text, 7, "-", labels, share=0.1)) == text


@pytest.mark.parametrize(("text", "place"), [("le Secretaire general", 3), ("une Information", 4), ("le chef", 3)])
def test_case_that_the_frames_are_sure_of_stays(text, place):
    labels = [*LETTERS, *map(str.upper, LETTERS[2:])]
    model = train_language_model(["le secretaire general", "une information", "le Chef", "Le Chef du Conseil"] * 3)
    logits = leaning(text, place, text[place].swapcase(), labels, share=0.02)
    assert build_decoder(labels, model).decode(logits) == text


def test_doubtful_letter_is_mended(speech):
    logits = frames(LETTERS, *"the old fer", "-", {"r": 0.3, "n": 0.7}, "y")
    assert build_decoder(LETTERS, speech.lm).decode(logits) == "the old ferry"
