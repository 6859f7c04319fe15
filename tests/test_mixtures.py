"""Linear mixtures of language models, and perplexity."""

import math

import numpy as np
import pytest
from oracle import LN10, NO_PRUNING, Backoff, random_logits, text_scores

from ctcfusion import (
    Decoder,
    LanguageModel,
    build_decoder,
    error_counts,
    mix_language_models,
    train_language_model,
    tune,
)

LABELS = ["", " ", "a", "b"]


def mixed_log10(models, shares, words):
    """A word that both lack is scored by the first, which is the larger."""
    total, history = 0.0, ["<s>"]
    for word in [*words, "</s>"]:
        pairs = zip(models, shares, strict=True)
        p = sum(share * 10 ** model.log10(history, word) for model, share in pairs if (word,) in model.ngrams)
        total += math.log10(p) if p else models[0].log10(history, word) - 4
        history.append(word)
    return total


@pytest.mark.parametrize("seed", range(4))
def test_equal_to_brute_force(arpa, tmp_path, seed):
    models = [Backoff.random(["a", "b", "ab", "aab"], 3, seed), Backoff.random(["a", "ba"], 2, seed + 9)]
    mixture, logits = mix_language_models([arpa(model) for model in models], [3, 1]), random_logits(seed, 6, LABELS)
    build_decoder(LABELS, mixture, 0.7, 0, unk_score_offset=-4).save_to_dir(tmp_path / "saved")
    found = Decoder.load_from_dir(tmp_path / "saved").decode_beams(logits, **NO_PRUNING)
    expected = {
        text: p + 0.7 * LN10 * mixed_log10(models, [0.75, 0.25], text.split())
        for text, p in text_scores(logits, LABELS).items()
    }
    assert {h.text: h.lm_score for h in found} == pytest.approx(expected, abs=1e-4)
    assert mixture.perplexity(["A ba."]) == pytest.approx(10 ** (-mixed_log10(models, [0.75, 0.25], ["a", "ba"]) / 3))
    score = mixture.score(mixture.get_start_state(), "bb", is_last_word=True)[0]
    assert score == pytest.approx(0.5 * LN10 * mixed_log10(models, [0.75, 0.25], ["bb"]) + 1.5)


def test_weights_fitted_to_a_text(speech):
    models, text = [speech.lm, train_language_model(speech.references[:20])], speech.references[15:]
    fitted = mix_language_models(models, text=text)
    others = [mix_language_models(models, [share, 1 - share]) for share in np.linspace(0.05, 0.95, 10)]
    assert fitted.perplexity(text) <= min(other.perplexity(text) for other in others)


def test_tune_searches_the_weights(speech):
    decoder = build_decoder(
        speech.labels, mix_language_models([speech.lm, train_language_model(speech.references[:9])])
    )
    result = tune(decoder, speech.logits, speech.references)
    tuned = result.tuned_decoder()
    assert len({row.mixture_weight for row in result.grid}) > 2
    assert tuned.language_model.weights[1] == pytest.approx(result.best.mixture_weight or 0.5)
    assert error_counts(tuned.decode_batch(None, speech.logits), speech.references).wer == result.wer


def test_perplexity_matches_words_as_the_decoder_does(speech):
    model, prose = LanguageModel(speech.lm), [f"{line.capitalize()}." for line in speech.references]
    assert model.perplexity(prose) == model.perplexity(speech.references) < 1000
    assert ("ferry" in model, "Don’t" in model, "xyzzy" in model) == (True, True, False)
