"""One chapter that a reader has read in part: finding it in its book, its subtitles, and transcribing its audio."""

import json
import re
import subprocess
import sys

import numpy as np
import pysubs2
from rapidfuzz.distance import Levenshtein

from benchmarks.live import chapter_reference
from benchmarks.timing import figure, table, timed
from ctcfusion import build_decoder, error_counts, format_transcript
from ctcfusion.metrics import normalise
from ctcfusion.text.written import ends_clause

MODELS = ("facebook/wav2vec2-base-960h", "nvidia/parakeet-ctc-0.6b")
PAUSE = 0.3  # seconds
PIPELINE = """
import sys, torch, transformers
from ctcfusion.acoustic.audio import read_audio
import numpy as np
samples = np.concatenate(list(read_audio(sys.argv[1], 16_000)))
recogniser = transformers.pipeline("automatic-speech-recognition", sys.argv[2], dtype=torch.float32)
if "parakeet" in sys.argv[2]:  # its config does not state this, and the pipeline then drops most of each chunk
    recogniser.model.config.inputs_to_logits_ratio = 1280
print(recogniser(samples, chunk_length_s=10)["text"])
"""


def _layouts(book):
    paragraphs = [" ".join(paragraph.split()) for paragraph in book.split("\n\n")]
    return {
        "Wrapped": book,
        "By paragraphs": paragraphs,
        "By sentences": re.split(r"(?<=[.!?”])\s+(?=[A-Z“])", " ".join(paragraphs)),
        "On one line": " ".join(paragraphs),
    }


def _wrong_or_missing(aligned, folder):
    """A word is right if it is the one spoken, and lies in the time of its utterance."""
    rows = [line.split("\t") for line in (folder / "spoken.tsv").read_text("utf-8").splitlines()]
    spoken = [(word, float(start), float(end)) for start, end, text in rows for word in normalise(text).split()]
    words = [word for segment in aligned.segments for word in segment.words if word.end > word.start]
    found = [(part, word.start * 0.02) for word in words for part in normalise(word.text).split()]
    right = 0
    for block in Levenshtein.opcodes([own[0] for own in found], [own[0] for own in spoken]):
        if block.tag == "equal":
            pairs = zip(found[block.src_start : block.src_end], spoken[block.dest_start : block.dest_end], strict=True)
            right += sum(start <= time <= end for (_, time), (_, start, end) in pairs)
    return max(len(found), len(spoken)) - right, len(spoken)


def _judge_cues(decoder, aligned):
    cues = pysubs2.SSAFile.from_string(format_transcript(decoder, aligned, "srt"), "srt")
    words = [word for segment in aligned.segments for word in segment.words]
    ends = np.array([word.end for word in words]) * 20
    starts = np.array([word.start for word in words]) * 20
    pauses = [following.start - ends[starts.searchsorted(following.start) - 1] for following in cues[1:]]
    well_ended = [
        ends_clause(cue.plaintext.split()[-1]) or pause >= 1000 * PAUSE
        for cue, pause in zip(cues, [*pauses, np.inf], strict=True)
    ]
    too_large = [
        cue.duration > 7000 or cue.plaintext.count("\n") > 1 or max(map(len, cue.plaintext.split("\n"))) > 42
        for cue in cues
    ]
    return len(cues), sum(too_large), sum(len(cue.plaintext.split()) == 1 for cue in cues), 100 * np.mean(well_ended)


def book(folder):
    decoder = build_decoder(folder.with_name("wav2vec2-labels.json")).with_options(frame_duration=0.02)
    (logits,) = np.load(folder / "wav2vec2.npz").values()
    text = (folder / "book.txt").read_text("utf-8")
    rows = []
    for name, layout in _layouts(text).items():
        aligned = decoder.align_transcript(logits, layout)
        wrong, count = _wrong_or_missing(aligned, folder)
        *counts, well_ended = _judge_cues(decoder, aligned)
        rows.append([name, f"{wrong} of {count}", *counts, f"{well_ended:.0f}"])
    header = [
        "The book",
        "Words wrong or missing",
        "Cues",
        "Past a limit",
        "Of one word",
        "End at punctuation or a pause, %",
    ]

    words = text.split()
    seconds = []
    for count in (600, 6000):
        lines = [" ".join(line) for line in np.random.default_rng(0).choice(words, (count, 10))]
        seconds.append(timed(decoder.align_transcript, logits, [*lines[: count // 2], text, *lines[count // 2 :]])[0])
    note = f"Inside 600 further lines of text it takes {figure(seconds[0])} s, and inside 6,000 {figure(seconds[1])} s."
    return f"{table(header, rows)}\n\n{note}"


def transcribing(folder):
    def text_of(*command):
        printed = subprocess.run(
            [sys.executable, *map(str, command)], capture_output=True, text=True, check=True
        ).stdout
        return json.loads(printed)["text"] if printed.startswith("{") else printed

    audio = folder / "audio.flac"
    rows = []
    for model in MODELS:
        runs = {
            "`ctcfusion transcribe`": ("-m", "ctcfusion", "transcribe", audio, "--model", model, "--format", "jsonl"),
            "The pipeline": ("-c", PIPELINE, audio, model),
        }
        # The order is A, B, B, A, so that a drift in the machine's speed hits both alike.
        laps = [{name: timed(text_of, *runs[name]) for name in order} for order in (runs, reversed(runs))]
        for name in runs:
            wer = 100 * error_counts(laps[0][name][1], chapter_reference(folder)).wer
            rows.append([model.partition("/")[2], name, f"{wer:.2f}", figure(np.mean([lap[name][0] for lap in laps]))])
    return table(["Model", "Program", "WER %", "Seconds"], rows)
