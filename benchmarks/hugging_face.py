"""`Wav2Vec2ProcessorWithLM.batch_decode` on our decoder and on pyctcdecode's."""

import functools
import json
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.contenders import peer_decoder
from benchmarks.timing import figure, own_process, race, table
from ctcfusion.support.pools import cores


def _measure(data, is_ours):
    if is_ours:
        import ctcfusion.pyctcdecode

        ctcfusion.pyctcdecode.install()
    import transformers

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vocab.json").write_text(json.dumps({label: at for at, label in enumerate(data.labels)}))
        tokenizer = transformers.Wav2Vec2CTCTokenizer(Path(folder, "vocab.json"))
    decoder = peer_decoder("pyctcdecode", data)
    processor = transformers.Wav2Vec2ProcessorWithLM(transformers.Wav2Vec2FeatureExtractor(), tokenizer, decoder)
    longest = max(map(len, data.matrices))
    batch = np.stack([np.pad(rows, [(0, longest - len(rows)), (0, 0)], constant_values=-100) for rows in data.matrices])
    with multiprocessing.get_context("fork").Pool(cores()) as pool:
        runs = {
            "whole": lambda: processor.batch_decode(batch, pool).text,
            "decoder": functools.partial(decoder.decode_beams_batch, pool, data.matrices),
        }
        (whole, texts), (own, _) = race(runs, 3).values()
    return data.wer(texts), whole, own


def processor(data):
    results = {}
    for name in ("ctcfusion", "pyctcdecode"):
        with own_process() as worker:
            results[name] = worker.submit(_measure, data, name == "ctcfusion").result()
    _, our_whole, our_part = results["ctcfusion"]
    rows = [
        [name, f"{wer:.2f}", figure(whole), figure(whole / our_whole), figure(part), figure(part / our_part)]
        for name, (wer, whole, part) in results.items()
    ]
    return table(["Decoder", "WER %", "`batch_decode`, s", "Times ours", "The decoder's part, s", "Times ours"], rows)
