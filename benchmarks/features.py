"""What each feature costs, as a multiple of the plain `decode` in the same run."""

import tracemalloc

import numpy as np

from benchmarks.timing import figure, race, table
from ctcfusion import build_decoder, mix_language_models
from ctcfusion.runtime.top_k import top_k

CHUNK = 8
FRAMES_AN_HOUR = 180_000


class InPython:
    """The same model, asked through the interface for Python objects."""

    def __init__(self, path):
        import kenlm

        from ctcfusion.lm.adapters import KenlmScorer

        self._scorer = KenlmScorer(kenlm.Model(str(path)))
        self.start = self._scorer.start
        self.score = self._scorer.score
        self.finish = self._scorer.finish


def stream(decoder, matrix):
    live = decoder.stream()
    for start in range(0, len(matrix), CHUNK):
        live.feed(matrix[start : start + CHUNK])
        live.partial().text  # noqa: B018
    return live.finish(nbest=1)[0].text


def ten_best(decoder, matrix):
    found = decoder.decode_beams(matrix, nbest=10)
    words = [hypothesis.words for hypothesis in found]
    return " ".join(word.text for word in words[0])


def costs(data, other_layouts, second_lm):
    decoder = data.decoder()
    matrices = data.matrices

    def each(decode, inputs=matrices):
        return lambda: [decode(matrix) for matrix in inputs]

    runs = {
        "`decode`": each(decoder.decode),
        "`decode_greedy`": each(decoder.decode_greedy),
        "No language model": each(build_decoder(data.labels).decode),
        **{f"`{path.name}`": each(data.decoder(path).decode) for path in other_layouts},
        f"Mixed with `{second_lm.name}`": each(data.decoder(mix_language_models([data.lm, second_lm])).decode),
        "The model as a Python object": each(data.decoder(InPython(data.lm), unigrams=data.words).decode),
        "Lexicon of the model's words": each(data.decoder(lexicon=data.words).decode),
        "float16 input": each(decoder.decode, [matrix.astype(np.float16) for matrix in matrices]),
        "The top 16 of each frame": each(decoder.decode, [top_k(matrix, 16) for matrix in matrices]),
        "10-best with word times": each(lambda matrix: ten_best(decoder, matrix)),
        f"Stream, {CHUNK} frames and `partial()` a time": each(lambda matrix: stream(decoder, matrix)),
        "`decode_batch`, one thread": lambda: decoder.decode_batch(1, matrices),
        "`decode_batch`, all cores": lambda: decoder.decode_batch(None, matrices),
        "`decode_many`, all cores": lambda: list(decoder.decode_many(matrices)),
    }
    results = race(runs, rounds=15)
    plain = results["`decode`"][0]
    count = len(matrices)
    rows = [
        [name, f"{data.wer(texts):.2f}", figure(time / count * 1e6), f"{time / plain:.2f}"]
        for name, (time, texts) in results.items()
    ]
    extra = next(time for name, (time, _) in results.items() if name.startswith("Stream")) - plain
    chunks = sum(-(-len(matrix) // CHUNK) for matrix in matrices)
    listed = np.mean([len(decoder.decode_beams(matrix, nbest=10)) for matrix in matrices])
    notes = f"A chunk of the stream costs {extra / chunks * 1e6:.1f} µs more than offline. "
    notes += f"The 10-best lists hold {listed:.1f} texts on average."
    return f"{table(['Call', 'WER %', 'µs an utterance', 'Times `decode`'], rows)}\n\n{notes}"


def long_input(data):
    decoder = data.decoder()
    matrices = []
    while sum(map(len, matrices)) < FRAMES_AN_HOUR:
        matrices.append(data.matrices[len(matrices) % len(data.matrices)])
    hour = np.concatenate(matrices)
    text = decoder.decode(hour)
    calls = {}
    calls["`decode`"] = lambda d: d.decode(hour)
    calls["`decode_beams`, 10-best"] = lambda d: d.decode_beams(hour, nbest=10)
    calls[f"Stream, {CHUNK} frames a time"] = lambda d: stream(d, hour)
    calls["`align`"] = lambda d: d.align(hour, text)
    runs = {name: lambda call=call: call(decoder) for name, call in calls.items()}
    results = race({"": lambda: [decoder.decode(matrix) for matrix in matrices], **runs}, rounds=3)
    rows = []
    for name, call in calls.items():
        fresh = data.decoder()
        fresh.decode(data.matrices[0])  # this builds its letter model
        tracemalloc.start()
        call(fresh)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            [name, figure(results[name][0] * 1000), f"{results[name][0] / results[''][0]:.2f}", f"{peak / 1e6:.1f}"]
        )
    return table(["Call", "ms", "Times `decode` of the utterances one by one", "Peak MB beyond the input"], rows)
