"""A live service: audio in small blocks, a day in one stream, and long music in one call."""

import functools
import gc
import mmap
import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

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


def _resident_bytes():
    gc.collect()
    resident, shared = map(int, Path("/proc/self/statm").read_text().split()[1:3])
    return (resident - shared) * mmap.PAGESIZE  # Shared pages are those of the mapped model.


def _feed(stream, minute, reads_partials):
    for chunk in np.split(minute, FRAMES_A_MINUTE // CHUNK):
        stream.feed(chunk)
        if reads_partials:
            stream.partial().text  # noqa: B018


def _stream_a_day(data, name, options):
    """In the last hour a new stream takes turns with the old one, so that a busy machine hits them alike."""
    noise = np.load(data.path.with_name("wav2vec2-noise.npz"))
    kinds = np.concatenate(data.matrices), noise["white"], noise["music"], data.matrices[0][:1]
    minutes = np.split(np.concatenate([_repeated(kind, 15 * FRAMES_A_MINUTE) for kind in kinds]), 60)
    feed = functools.partial(_feed, reads_partials=name in ("`partial()`", "All four"))
    decoder = data.decoder().with_options(**{key: own for key, own in options.items() if key != "endpoint_frames"})
    new_stream = functools.partial(decoder.stream, endpoint_frames=options.get("endpoint_frames"))
    feed(new_stream(), minutes[0])  # This loads the compiled code.

    before = _resident_bytes()
    old = new_stream()
    for minute in minutes * 23:
        feed(old, minute)
    streams = new_stream(), old
    seconds = np.sum([[timed(feed, stream, minute)[0] for stream in streams] for minute in minutes], axis=0)
    del streams
    first, last = seconds * 1e6 / (60 * FRAMES_A_MINUTE // CHUNK)
    growth = (_resident_bytes() - before) / 1e6
    return [name, figure(first), figure(last), f"{growth:.1f}", f"{len(old.partial().text):,}"]


def day(data):
    together = {name: value for options in SETTINGS.values() for name, value in options.items()}
    settings = {"All four": together} | SETTINGS
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as workers:
        rows = list(workers.map(functools.partial(_stream_a_day, data), settings, settings.values()))
    header = ["With", "µs a chunk, first hour", "Last hour", "Growth of the process, MB", "Characters still held"]
    return f"{table(header, rows)}\n\n{_music(data, np.load(data.path.with_name('wav2vec2-noise.npz'))['music'])}"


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
