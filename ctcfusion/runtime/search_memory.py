"""The arrays that a search works in. They start small, and double when the kernel finds them full."""

from typing import NamedTuple

import numpy as np

from ctcfusion.search import status
from ctcfusion.search.beam.lattice import Lattice, Lead, Link
from ctcfusion.search.beam.prefixes import SLOTS_PER_PREFIX, SMALLEST_TABLE
from ctcfusion.search.beam.state import (
    CHECKPOINTS,
    BestText,
    Checkpoint,
    Doubt,
    Prefix,
    Queue,
    QueuedUtterance,
    Search,
    Trail,
    WalkStep,
    WordByte,
)
from ctcfusion.search.beam.unknown_words import LONGEST_SPELLED
from ctcfusion.search.inputs import Tables
from ctcfusion.search.loop import COMMIT_INTERVAL
from ctcfusion.search.scan.frames import Frame, Frames, Token
from ctcfusion.search.scan.rows import new_rows

NO_QUEUE = Queue(utterances=QueuedUtterance.zeros(0))

_EMPTY_PREFIX = Prefix.zeros(1)
_MOST_HOTWORD_LABELS = 256  # in a frame. It does not grow, so it must be the same for streams and offline.
_WORD_BYTES = 3 * LONGEST_SPELLED + 2  # letters take up to three as a rule, and a space stands at either end
_LARGEST_KEPT = 1 << 24  # bytes; a search that has grown past this is not kept for the next utterance


class Sizes(NamedTuple):
    frames: int  # and tokens, links and bytes of text
    candidates: int
    memo_rows: int


USUAL_SIZES = Sizes(512, 128, 4096)  # the memo holds the answers of some dozens of utterances, within the cache
SMALL_SIZES = Sizes(64, 16, 64)  # for streams, of which there may be thousands


def new_search(tables: Tables, sizes: Sizes) -> Search:
    """Without its memo, which a `MemoStore` gives it."""
    columns = tables.closing_label
    size = sizes.frames
    search = Search(
        tables=tables,
        rows=new_rows(columns),
        frames=Frames(frames=Frame.zeros(size), tokens=Token.zeros(size + columns)),
        lattice=Lattice(links=Link.zeros(size), leads=Lead.zeros(size), path=np.zeros(size, np.int32)),
        best_text=BestText(text=np.zeros(size, np.uint8)),
        queue=NO_QUEUE,
        trail=Trail(
            checkpoints=Checkpoint.zeros(CHECKPOINTS), prefixes=Prefix.zeros(0), doubts=Doubt.zeros(CHECKPOINTS)
        ),
        doubt=Doubt.zeros(1),
        word=WordByte.zeros(_WORD_BYTES),
        empty=_EMPTY_PREFIX,
        beam=Prefix.zeros(0),
        label_p=np.zeros(len(tables.labels)),
        walk=WalkStep.zeros(_MOST_HOTWORD_LABELS),
        wanted_labels=np.zeros(_MOST_HOTWORD_LABELS, np.int32),
        epoch=1,
        commit_interval=COMMIT_INTERVAL,
    )
    _reserve_candidates(search, sizes.candidates)
    return search


def grow(search: Search, full: int) -> None:
    """Double the arrays that a status names as full."""
    match full:
        case status.CANDIDATES_FULL:
            _reserve_candidates(search, 2 * len(search.candidates))
        case status.TEXT_FULL:
            search.best_text.grow("text")
        case status.LINKS_FULL:
            for name in ("links", "leads", "path"):
                search.lattice.grow(name)
        case status.FRAMES_FULL:
            search.frames.grow("frames" if search.frames.count == len(search.frames.frames) else "tokens")


def is_oversized(search: Search) -> bool:
    largest = search.beam[:], search.lattice.links[:], search.frames.tokens[:]
    return sum(array.nbytes for array in largest) > _LARGEST_KEPT


def _reserve_candidates(search: Search, size: int) -> None:
    search.reserve("beam", size)
    search.trail.reserve("prefixes", CHECKPOINTS * size)
    search.candidates = Prefix.zeros(size)
    search.ranks = np.zeros(size)
    search.parents = np.zeros(size, np.int32)
    search.slots = np.zeros(max(SLOTS_PER_PREFIX * size, SMALLEST_TABLE), np.int64)
