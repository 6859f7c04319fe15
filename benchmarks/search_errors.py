"""Where the default search misses a text that a wide search finds, and what small models do at default weights."""

import lzma

import numpy as np

from benchmarks.timing import figure, race, table
from ctcfusion import build_decoder, train_language_model

WIDE = {"beam_width": 100, "beam_prune_logp": -30, "token_min_logp": -25}
MARGIN = 3  # by which the wide search's text must score better


def kinds_of_search(characters, pieces, accent, orders, small_lm):
    """Each is a set, a name and a decoder."""
    common = {"kenlm_path": small_lm, "lexicon": characters.words[:5000]}
    cases = [
        (characters, "large model", {"kenlm_path": characters.lm}),
        (characters, "large model, alpha 2", {"kenlm_path": characters.lm, "alpha": 2}),
        (characters, "large model and its words", {"kenlm_path": characters.lm, "lexicon": characters.words}),
        (characters, "small model, 5,000 words", common),
        (pieces, "small model, 5,000 words", common),
        (accent, "large model", {"kenlm_path": characters.lm}),
        (orders, "trained model", {"kenlm_path": orders.model}),
        (orders, "lexicon", {"lexicon": orders.vocabulary}),
        (orders, "lexicon and trained model", {"kenlm_path": orders.model, "lexicon": orders.vocabulary}),
    ]
    kinds = [(data, name, build_decoder(data.labels, **own)) for data, name, own in cases]
    return [*kinds, (orders, "grammar", build_decoder(orders.labels).with_options(pattern=orders.pattern))]


def search_errors(kinds):
    rows = [[data.name, name, *_compare(data, decoder)] for data, name, decoder in kinds]
    return table(["Set", "Decoder", "Search errors %", "Default", "Wide", "Times faster than wide"], rows)


def _compare(data, decoder):
    (time, texts), (wide_time, wide_texts) = race(
        {
            "default": lambda: [decoder.decode(matrix) for matrix in data.matrices],
            "wide": lambda: [decoder.decode(matrix, **WIDE) for matrix in data.matrices],
        },
        rounds=1,
    ).values()
    errors = [
        text != wide and decoder.align(matrix, wide).lm_score > decoder.align(matrix, text).lm_score + MARGIN
        for matrix, text, wide in zip(data.matrices, texts, wide_texts, strict=True)
    ]
    return f"{100 * np.mean(errors):.1f}", data.quality(texts), data.quality(wide_texts), figure(wide_time / time)


def small_models(data):
    sentences = lzma.decompress(data.path.with_name("books-text.txt.xz").read_bytes()).decode().splitlines()
    rows = [["No model", f"{data.wer(build_decoder(data.labels).decode_batch(None, data.matrices)):.2f}"]]
    for step in (100_000, 10_000, 1000, 100, 10):
        model = train_language_model(own := sentences[step - 1 :: step], 3)
        texts = build_decoder(data.labels, model).decode_batch(None, data.matrices)
        rows.append([f"{len(own):,}", f"{data.wer(texts):.2f}"])
    return table(["Sentences", "WER %"], rows)
