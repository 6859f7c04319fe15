"""Hotwords: the names that lines of text hold, and the deep-biasing protocol of Le and others (2021).

In that protocol each utterance has its rare words among N distractors.
"""

import gzip
import random
import re

from rapidfuzz.distance import Levenshtein

from benchmarks.contenders import peer_decoder
from benchmarks.timing import figure, own_process, race, table
from ctcfusion import build_decoder

SIZES = (100, 2000)

_CAPITALISED = re.compile(r"(?:(?<=[a-zé,'] )|(?<=[ld]'))[A-ZÉ][^\W\d_]{3,}")


def biasing_lists(data, size):
    """For each utterance, its rare words and its whole list."""
    common = set(data.path.with_name("common-words.txt").read_text().upper().split())
    rare = gzip.decompress(data.path.with_name("rare-words.txt.gz").read_bytes()).decode().upper().split()
    draw = random.Random(size)
    own = [set(reference.upper().split()) - common for reference in data.references]
    return own, [draw.sample(words := sorted(each) + draw.sample(rare, size), len(words)) for each in own]


def error_rates(data, texts, rare_words):
    """B-WER and U-WER."""
    errors = [0, 0]
    words = [0, 0]
    for text, reference, rare in zip(texts, data.references, rare_words, strict=True):
        written = text.upper().split()
        said = reference.upper().split()
        for word in said:
            words[word not in rare] += 1
        for edit in Levenshtein.editops(said, written):
            errors[(written[edit.dest_pos] if edit.tag == "insert" else said[edit.src_pos]) not in rare] += 1
    return [f"{100 * wrong / count:.2f}" for wrong, count in zip(errors, words, strict=True)]


def _with_lists(decoder, data, lists):
    return [decoder.decode(matrix, hotwords=own) for matrix, own in zip(data.matrices, lists, strict=True)]


def _peer(data, lists):
    decoder = peer_decoder("ctc_beam_decoder", data)
    return race({"peer": lambda: _with_lists(decoder, data, lists)}, rounds=1)["peer"]


def biasing(data_sets):
    rows = []
    for data in data_sets:
        decoder = data.decoder()
        rare_words = biasing_lists(data, 0)[0]
        lists = {0: [None] * len(rare_words)} | {size: biasing_lists(data, size)[1] for size in SIZES}
        results = race(
            {size: lambda own=own, d=decoder, s=data: _with_lists(d, s, own) for size, own in lists.items()}, 3
        )
        with own_process() as worker:
            for size, own in lists.items():
                for name, (time, texts) in {
                    "ctcfusion": results[size],
                    "ctc-beam-decoder": worker.submit(_peer, data, own).result(),
                }.items():
                    rows.append(
                        [
                            data.name,
                            size or "no list",
                            name,
                            *error_rates(data, texts, rare_words),
                            figure(time / results[0][0]),
                        ]
                    )
    header = ["Set", "Distractors", "Decoder", "B-WER %", "U-WER %", "Times our plain `decode`"]
    data = data_sets[0]
    plain, misled = (
        data.wer(data.decoder().decode_batch(None, data.matrices, hotwords=own)) for own in (None, data.near_misses())
    )
    note = f"A list of 10,000 rare words, none of them spoken, takes the WER from {plain:.2f} to {misled:.2f}."
    return f"{table(header, rows)}\n\n{note}"


def _names_in(data):
    """Words with a capital inside a sentence. Chinese has no capitals, so there they are what jieba tags as names."""
    references = list(map(data.comparable, data.references))
    if data.domain != "chinese":
        return sorted({name for line in references for name in _CAPITALISED.findall(line)})
    from jieba import posseg

    tagged = (pair for line in references for pair in posseg.cut(line))
    return sorted({word for word, tag in tagged if tag[:2] in ("nr", "ns", "nt") and len(word) > 1})


def names_on_lines(suite_rows):
    rows = []
    for row in (row for row in suite_rows if row.data.is_lines):
        data = row.data
        names = _names_in(data)
        rates = [
            data.error_rate(decoder.decode_batch(None, data.emissions, hotwords=own))
            for decoder in (build_decoder(data.labels), row.decoder)
            for own in (None, names)
        ]
        rows.append([data.name, len(names), *(f"{rate:.2f}" for rate in rates)])
    return table(["Set", "Names", "No model", "With the names", "Its own model", "With the names"], rows)
