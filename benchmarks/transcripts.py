"""Aligning a flawed transcript with joined utterances, beside the ctc-segmentation package; and endpointing."""

import tracemalloc

import numpy as np

from benchmarks.timing import figure, table, timed
from ctcfusion import error_counts

UNSPOKEN = [
    "This line was never read aloud.",
    "Chapter the Ninth: A Voyage to Lisbon",
    "All rights are reserved by the publisher.",
]
TOLERANCE = 0.2  # seconds
PAUSE = 0.8  # seconds, for endpointing


def _peer_starts(data, matrix, lines):
    import ctc_segmentation as peer

    config = peer.CtcSegmentationParameters(
        char_list=[piece or f"<{at}>" for at, piece in enumerate(data.alphabet.pieces)],
        blank=data.alphabet.blank,
        index_duration=1.0,
    )
    config.blank_transition_cost_zero = True  # its setting for speech that the text lacks
    columns = {piece: column for column, piece in enumerate(data.alphabet.pieces)}
    tokens = [np.array([columns[letter] for letter in line.upper() if letter in columns]) for line in lines]
    truth, starts = peer.prepare_token_list(config, tokens)
    timings = peer.ctc_segmentation(config, matrix, truth)[0]
    return [timings[start + 1] for start in starts[:-1]]


def _flawed(data, count):
    """The joined matrix, the lines, and the true start of each, which is None for one that is not spoken."""
    decoder = data.decoder()
    middle = count // 2
    matrices, references = (
        [items[at % len(items)] for at in range(count)] for items in (data.matrices, data.references)
    )
    offsets = np.cumsum([0, *map(len, matrices)])
    pairs = [
        (f"{references[at].capitalize()}.", offsets[at] + decoder.align(matrices[at], references[at]).words[0].start)
        for at in [*range(4, middle), *range(middle + 8, count - 3)]
    ]
    for number, line in enumerate(UNSPOKEN, 1):
        pairs.insert(number * len(pairs) // 5, (line, None))
    return np.concatenate(matrices), *zip(*pairs, strict=True)


def transcripts(characters, pieces):
    rows = []
    for data, count in ((characters, 100), (pieces, 80), (characters, 570)):
        (matrix, lines, truth) = _flawed(data, count)
        decoder = data.decoder()
        runs = {"ctcfusion": lambda: [segment.start for segment in decoder.align_transcript(matrix, lines).segments]}  # noqa: B023
        runs |= {} if data.alphabet.is_bpe else {"ctc-segmentation": lambda: _peer_starts(data, matrix, lines)}  # noqa: B023
        for name, run in runs.items():
            seconds, starts = timed(run)
            tracemalloc.start()
            run()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            pairs = list(zip(starts, truth, strict=True))
            near = [
                own is not None and abs(own - true) * data.frame_duration <= TOLERANCE
                for own, true in pairs
                if true is not None
            ]
            found = pairs.count((None, None)) if name == "ctcfusion" else ""
            minutes = len(matrix) * data.frame_duration / 60
            rows.append(
                [
                    data.name,
                    f"{minutes:.0f}",
                    name,
                    f"{100 * np.mean(near):.1f}",
                    found,
                    figure(seconds),
                    f"{peak / 1e6:.0f}",
                ]
            )
    header = ["Set", "Minutes", "Aligner", "Starts within 0.2 s, %", "Unspoken lines found, of 3", "Seconds", "Peak MB"]
    return f"{table(header, rows)}\n\n{_endpointing(characters)}"


def _endpointing(data, count=100):
    decoder = data.decoder()
    matrix = np.concatenate(data.matrices[:count])
    said = " ".join(data.references[:count])
    stream = decoder.stream(endpoint_frames=round(PAUSE / data.frame_duration))
    segments = [segment for chunk in np.array_split(matrix, len(matrix) // 8) for segment in stream.feed(chunk)]
    live = " ".join(segment.text for segment in [*segments, stream.finish()[0]])
    rates = [100 * error_counts(text, said).wer for text in (live, decoder.decode(matrix))]
    return (
        f"A stream over {count} joined utterances, with endpoints after {PAUSE} s, gives "
        f"{len(segments)} segments and a WER of {rates[0]:.2f}, against {rates[1]:.2f} offline."
    )
