"""A live service: audio in small blocks, a day in one stream, and long music in one call."""

import time
import tracemalloc

import numpy as np

from benchmarks.timing import figure, table, timed
from ctcfusion import AcousticModel, Hotword, build_decoder, error_counts

MODEL = "facebook/wav2vec2-base-960h"
BLOCK = 0.1  # seconds
CHUNK = 25  # frames
FRAMES_A_MINUTE = 3000
SETTINGS = {
    "Endpoints": {"endpoint_frames": 40},
    "`partial()`": {},
    "A `Hotword`": {"hotwords": [Hotword("Mr", ["mister"])]},
    "A pattern": {"pattern": ".* over and out"},
}


def chapter_reference(folder):
    return " ".join(line.split("\t")[2] for line in (folder / "spoken.tsv").read_text("utf-8").splitlines())


def live_audio(folder, lm):
    from ctcfusion.acoustic.audio import read_audio

    acoustic = AcousticModel(MODEL)
    decoder = build_decoder(acoustic, lm)
    rate = acoustic.sampling_rate
    samples = np.concatenate(list(read_audio(folder / "audio.flac", rate)))
    given = [0]  # samples so far

    def microphone():
        for start in range(0, len(samples), round(BLOCK * rate)):
            block = samples[start : start + round(BLOCK * rate)]
            given[0] = start + len(block)
            yield block

    def listen():
        stream = decoder.stream()
        frames = 0
        latest = 0.0
        for chunk in acoustic.emit_chunks(microphone()):
            latest = max(latest, given[0] / rate - frames * acoustic.frame_duration)
            frames += len(chunk)
            stream.feed(chunk)
        return stream.finish(nbest=1)[0].text, f"{latest:.2f}"

    runs = {"The whole file": lambda: (decoder.decode(acoustic.emit(samples)), ""), f"Blocks of {BLOCK} s": listen}
    rows = []
    for name, run in runs.items():
        seconds, (text, latest) = timed(run)
        wer = 100 * error_counts(text, chapter_reference(folder)).wer
        rows.append([name, f"{wer:.2f}", latest, f"{seconds * rate / len(samples):.2f}"])
    return table(["Audio", "WER %", "Latest frame, s", "Time, over that of the audio"], rows)


def _repeated(matrix, frames):
    return np.tile(matrix, (frames // len(matrix) + 1, 1))[:frames].astype(np.float32)


def _stream_a_day(decoder, hour, options, reads_partials):
    """The µs of a chunk in the first hour and in the last, and the characters of the text that is still held."""
    stream = decoder.stream(**options)
    chunks = np.split(hour, len(hour) // CHUNK)
    times = []
    for _ in range(24):
        start = time.perf_counter()
        for chunk in chunks:
            stream.feed(chunk)
            if reads_partials:
                stream.partial().text  # noqa: B018
        times.append((time.perf_counter() - start) / len(chunks) * 1e6)
    return times[0], times[-1], len(stream.partial().text)


def _growth_in_a_day(decoder, hour, options, reads_partials):
    """In bytes. Tracing slows every call, so the chunks are a minute long here."""
    tracemalloc.start()
    stream = decoder.stream(**options)
    for _ in range(24):
        for chunk in np.split(hour, 60):
            stream.feed(chunk)
            if reads_partials:
                stream.partial()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def day(data):
    noise = np.load(data.path.with_name("wav2vec2-noise.npz"))
    kinds = np.concatenate(data.matrices), noise["white"], noise["music"], data.matrices[0][:1]
    hour = np.concatenate([_repeated(kind, 15 * FRAMES_A_MINUTE) for kind in kinds])
    together = {name: value for options in SETTINGS.values() for name, value in options.items()}
    rows = []
    for name, options in (SETTINGS | {"All four": together}).items():
        reads_partials = name in ("`partial()`", "All four")
        first, last, characters = _stream_a_day(data.decoder(), hour, options, reads_partials)
        held = _growth_in_a_day(data.decoder(), hour, options, reads_partials)
        rows.append([name, figure(first), figure(last), f"{held / 1e6:.1f}", f"{characters:,}"])
    header = ["With", "µs a chunk, first hour", "Last hour", "MB held at the end", "Characters still held"]
    return f"{table(header, rows)}\n\n{_music(data, noise['music'])}"


def _music(data, music):
    hotwords = data.near_misses()[:100]
    costs = []
    for minutes in (1, 10):
        matrix = _repeated(music, minutes * FRAMES_A_MINUTE)
        decoder = data.decoder().with_options(hotwords=hotwords)
        tracemalloc.start()
        decoder.decode_beams(matrix)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        costs.append([timed(decoder.decode_beams, matrix)[0], peak])
    seconds, memory = np.divide(costs[1], costs[0])
    return (
        f"With 100 hotwords, `decode_beams` on ten minutes of music takes {seconds:.1f} times the time and "
        f"{memory:.1f} times the memory of one minute."
    )
