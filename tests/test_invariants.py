"""What must hold for any decoder, input and options. FUZZ_ROUNDS sets how many are drawn."""

import itertools
import os

import numpy as np
import pytest
from oracle import Backoff
from test_brute_force import PythonModel

from ctcfusion import build_decoder
from ctcfusion.runtime import engine
from ctcfusion.runtime.workspace import Sizes

pytestmark = pytest.mark.filterwarnings("ignore:The weight 1000")

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
WORDS = ["a", "b", "ab", "ba", "aab", "c", "cab"]
ALPHABETS = [
    ["<pad>", "<s>", "<unk>", "|", "a", "b", "c"],
    ["▁a", "b", "▁", "ab", "a", "c", "▁c", "b", "<unk>", "a▁b", ""],
    ["a", "A", "b", "c", ",", "—", " ", "_"],
]


def draw_decoder(rng, arpa):
    labels, model = ALPHABETS[rng.integers(3)], Backoff.random(WORDS, rng.integers(1, 5), rng.integers(99))
    lm = [None, arpa(model), arpa(model), PythonModel(model)][rng.integers(4)]
    ending = " |" * ("|" in labels and rng.random() < 0.5)
    spellings = {word: " ".join(word) + ending for word in WORDS} | {"see": "c" + ending}
    lexicon = [None, None, WORDS[1:], spellings][rng.integers(4)]
    unit = "token" if rng.random() < 0.15 else "word"
    return build_decoder(labels, lm, rng.uniform(0, 3), rng.uniform(-5, 5), lexicon=lexicon, lm_unit=unit)


def draw_logits(rng, columns):
    logits = rng.normal(0, rng.choice([0.1, 2, 8, 300]), (rng.choice([1, 3, 20, 300]), columns))
    logits = np.repeat(logits, rng.integers(1, 4, len(logits)), axis=0)
    logits[rng.random(logits.shape) < rng.choice([0, 0.6])] = -np.inf
    logits[rng.random(len(logits)) < 0.05] = 0
    return logits.astype(np.float32)


def draw_options(rng):
    return {
        "beam_width": rng.choice([1, 2, 8, 100]),
        "beam_prune_logp": rng.choice([None, 0, -3, -40, -np.inf]),
        "token_min_logp": rng.choice([0, -2, -7, -np.inf]),
        "hotwords": rng.choice([None, None, {"ab": 3, "a cab": 1000, "b": -2}]),
    }


@pytest.mark.parametrize("batch", range(4))
def test_all_calls_agree(arpa, monkeypatch, batch):
    monkeypatch.setattr(
        engine, "USUAL_SIZES", Sizes(frames=64, candidates=16, memo_rows=8)
    )  # so that the memo fills up
    for seed in range(batch, ROUNDS * 2, 4):
        rng = np.random.default_rng(seed)
        decoder = draw_decoder(rng, arpa)
        logits, options = draw_logits(rng, len(decoder.alphabet)), draw_options(rng)
        found, stream, stable = decoder.decode_beams(logits, nbest=5, **options), decoder.stream(**options), ""
        for chunk in np.array_split(logits, rng.integers(1, 9)):
            stream.feed(chunk)
            assert stream.partial().stable.startswith(stable), seed
            stable = stream.partial().stable
        assert stream.finish(nbest=5) == found, seed
        assert found[0].text == decoder.decode(logits, **options), seed
        assert found[0].text.startswith(stable), seed
        assert len({h.text for h in found}) == len(found), seed
        assert all(a.lm_score >= b.lm_score - 1e-6 for a, b in itertools.pairwise(found)), seed
        for h in found:
            assert np.isfinite(h.lm_score), seed
            assert [word.text for word in h.words] == h.text.split(), seed
            assert all(0 <= w.start < w.end <= len(logits) and 0 <= w.confidence <= 1 for w in h.words), seed
            if decoder._engine.lexicon:
                assert {word.strip(",—") for word in h.text.lower().split()} <= {*WORDS, "see", ""}, seed
