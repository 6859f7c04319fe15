"""Damaged files give an error or a transcript. CI runs these with bounds checks, where a stray read raises.

FUZZ_ROUNDS sets how many variants of each file are tried.
"""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest
from oracle import random_logits

from ctcfusion import build_decoder

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
LAYOUTS = Path(__file__).parent / "layouts"
LABELS = ["", " ", "a", "b", "c", "d", "é", "."]
WORDS = ["aa", "ab", "aba", "cdé", "dd"]
INSERTS = [
    b"\n",
    b"\t",
    b" ",
    b"\0",
    b"-",
    b"e99",
    b"inf",
    b"9" * 30,
    b"\\2-grams:\n",
    b"\\end\\\n",
    b"\xff",
    b"|",
    b"<s>",
]


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 30])):
        at = rng.integers(min(len(data), 200) if rng.random() < 0.15 else len(data))
        size = min(rng.choice([1, 4, 8, 64, 2000]), len(data) - at)
        match rng.integers(6):
            case 0 | 1:
                data[at : at + size] = rng.bytes(size)
            case 2:
                data[at : at + size] = bytes([rng.choice([0, 127, 255])]) * size
            case 3 | 4:
                data[at] ^= 1 << rng.integers(8)
            case _:
                data[at : at + 1] = INSERTS[rng.integers(len(INSERTS))]
    return bytes(data)


def count_transcripts(content, tmp_path, build):
    rng, logits, transcripts = np.random.default_rng(0), random_logits(0, 40, LABELS), 0
    for number in range(ROUNDS):
        path = tmp_path / str(number)
        path.write_bytes(damaged(content, rng))
        with contextlib.suppress(ValueError):
            decoder = build(path)
            best = decoder.decode_beams(logits, nbest=3)[0]
            assert np.isfinite(best.lm_score)
            assert best.text == decoder.decode(logits)
            transcripts += 1
        decoder = best = None
        path.unlink()  # On Windows this also shows that nothing keeps the file open.
    return transcripts


@pytest.mark.parametrize("path", [LAYOUTS / "model.arpa", *sorted(LAYOUTS.glob("*.bin"))], ids=lambda path: path.name)
def test_language_models(path, tmp_path):
    unigrams = WORDS if "no-strings" in path.name else None
    assert (
        0
        < count_transcripts(path.read_bytes(), tmp_path, lambda lm: build_decoder(LABELS, lm, unigrams=unigrams))
        < ROUNDS
    )


@pytest.mark.parametrize("is_spelled", [False, True])
def test_lexicons(tmp_path, is_spelled):
    content = "".join(f"{word} {' '.join(word + '|') * is_spelled}\n" for word in WORDS * 5).encode()
    assert (
        0
        < count_transcripts(content, tmp_path, lambda path: build_decoder(LABELS, LAYOUTS / "trie.bin", lexicon=path))
        < ROUNDS
    )
