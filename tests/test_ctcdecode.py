"""ctcdecode's interface, against brute force under its rules."""

import itertools
import math
import pickle

import numpy as np
import pytest
from oracle import LN10, Backoff

from ctcfusion.ctcdecode import CTCBeamDecoder, DecoderState, OnlineCTCBeamDecoder

SYMBOLS = ["a", "<s>", "_", "|", "a"]
LETTERS = ["_", " ", "a", "b"]


def beams_of(results, utterance=0):
    labels, scores, _, lengths = (own[utterance] for own in results)
    return {
        tuple(own[:length].tolist()): score
        for own, length, score in zip(labels, lengths, scores, strict=False)
        if score < math.inf
    }


def all_paths(logits, blank):
    totals = {}
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != blank)
        totals[labels] = np.logaddexp(totals.get(labels, -math.inf), logits[range(len(path)), path].sum())
    return totals


def log10(model, words):
    return sum(model.log10(["<s>", *words[:place]], word) for place, word in enumerate(words))


def log_probabilities(seed, frames, labels):
    return np.log(np.random.default_rng(seed).dirichlet(np.ones(len(labels)) * 2, frames)).astype(np.float32)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("are_logs", [False, True])
def test_labels_are_symbols_and_scores_are_negative_log_probabilities(seed, are_logs):
    logits = log_probabilities(seed, 4, SYMBOLS)
    decoder = CTCBeamDecoder(SYMBOLS, beam_width=400, blank_id=2, log_probs_input=are_logs)
    found = beams_of(decoder.decode(logits[None] if are_logs else np.exp(logits)[None]))
    expected = sorted(all_paths(logits, 2).items(), key=lambda pair: -pair[1])[:50]
    assert list(found.items())[:50] == [(labels, pytest.approx(-score, abs=1e-4)) for labels, score in expected]


@pytest.mark.parametrize("seed", range(3))
def test_model_of_characters_scores_each_label(arpa, seed):
    model, logits = Backoff.random(["a", "b"], seed=seed), log_probabilities(seed, 5, LETTERS)
    decoder = CTCBeamDecoder(LETTERS, str(arpa(model)), alpha=0.7, beta=0.4, beam_width=400)
    assert (decoder.character_based(), decoder.dict_size(), decoder.max_order()) == (True, 0, 3)
    totals = {
        labels: score + 0.7 * LN10 * log10(model, [LETTERS[own] for own in labels]) + 0.4 * len(labels)
        for labels, score in all_paths(logits, 0).items()
        if 1 not in labels
    }
    found = beams_of(decoder.decode(logits[None]))
    assert list(found)[:10] == sorted(totals, key=lambda labels: -totals[labels])[:10]
    best = next(iter(found))
    whole = 0.7 * LN10 * log10(model, [*(LETTERS[own] for own in best), "</s>"])
    assert found[best] == pytest.approx(-(totals[best] - 0.4 * len(best) - whole), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_model_of_words_closes_the_vocabulary(arpa, seed):
    model = Backoff.random(["ab", "ba", "b", "abc"], seed=seed)
    decoder = CTCBeamDecoder("".join(LETTERS), arpa(model), alpha=1, beta=1)
    assert (decoder.character_based(), decoder.dict_size()) == (False, 3)
    texts = [
        "".join(LETTERS[own] for own in labels)
        for labels in beams_of(decoder.decode(log_probabilities(seed, 12, LETTERS)[None]))
    ]
    assert {word for text in texts for word in text.removesuffix(" ").split(" ") if text} == {"ab", "ba", "b"}

    unsure = np.array([[[0, 0, 0.5, 0.5], [1, 0, 0, 0], [0, 0, 0.5, 0.5]]], np.float32)
    likelier = max(["ab", "ba"], key=lambda word: log10(model, [word]))
    found = [labels for labels in beams_of(decoder.decode(unsure)) if len(labels) == 2]
    assert "".join(LETTERS[own] for own in found[0]) == likelier


def test_four_tensors():
    torch = pytest.importorskip("torch")
    probs = torch.tensor([[0.9, 0, 0.1, 0], [0.4, 0, 0.6, 0], [0.1, 0, 0.9, 0], [0.3, 0, 0.7, 0], [0, 0, 0, 1]])
    decoder = pickle.loads(pickle.dumps(CTCBeamDecoder(LETTERS, beam_width=7)))
    results = decoder.decode(torch.stack([probs] * 3), torch.tensor([9, 4, 0]))
    assert [(tuple(own.shape), own.dtype) for own in results] == [
        ((3, 7, 5), torch.int32),
        ((3, 7), torch.float32),
        ((3, 7, 5), torch.int32),
        ((3, 7), torch.int32),
    ]
    labels, scores, timesteps, lengths = results
    assert (labels[0, 0, :2].tolist(), timesteps[0, 0, :2].tolist(), lengths[:, 0].tolist()) == (
        [2, 3],
        [2, 4],
        [2, 1, 0],
    )
    assert scores[2].tolist() == [0] + [math.inf] * 6
    assert (decoder.character_based(), decoder.max_order(), decoder.dict_size()) == (None, None, None)


def test_cutoff_and_new_weights(arpa):
    logits = log_probabilities(0, 8, LETTERS)
    greedy = tuple(label for label, _ in itertools.groupby(logits.argmax(axis=1).tolist()) if label)
    assert list(beams_of(CTCBeamDecoder(LETTERS, cutoff_top_n=1).decode(logits[None]))) == [greedy]

    path = arpa(Backoff.random(["ab", "ba", "b"]))
    decoder = CTCBeamDecoder(LETTERS, path)
    decoder.reset_params(2, 3)
    assert beams_of(decoder.decode(logits[None])) == beams_of(CTCBeamDecoder(LETTERS, path, 2, 3).decode(logits[None]))


@pytest.mark.parametrize("words", [None, ["a", "b"], ["ab", "ba", "b"]])
def test_chunks_give_what_whole_utterances_do(arpa, words):
    arguments = LETTERS, words and arpa(Backoff.random(words)), 0.5, 1.0
    batch = np.stack([log_probabilities(seed, 12, LETTERS) for seed in range(2)])
    online = OnlineCTCBeamDecoder(*arguments)
    states = [DecoderState(online), DecoderState(online)]
    first = online.decode(batch[:, :5], states, [False, True], [5, 3])
    last = online.decode(batch[:1, 5:], states[:1], [True])
    whole = CTCBeamDecoder(*arguments).decode(batch, [12, 3])
    assert (beams_of(first, 0), beams_of(first, 1), beams_of(last)) == ({}, beams_of(whole, 1), beams_of(whole, 0))
    assert (last[2][0, 0] == whole[2][0, 0, : last[2].shape[2]]).all()
    with pytest.raises(ValueError, match="has had its last chunk"):
        online.decode(batch, states, [True, True])


def test_model_that_the_labels_cannot_spell_is_refused(arpa):
    with pytest.raises(ValueError, match="spell no word"):
        CTCBeamDecoder(LETTERS, arpa(Backoff.random(["AB", "BA"])))
