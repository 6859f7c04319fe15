"""Cutting audio into the overlapping windows that a model hears.

CTC models are trained on single utterances, and are unsure near the edges of what they hear. So each window gives only
the frames of its *step*, and has some context on either side. Two windows may put one label into different frames,
so they are joined where they agree.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

LIVE_DELAY = 1.8
"""Seconds, by default. With blocks of up to 0.2 s, no frame is then more than two seconds late."""

_LIVE_CONTEXT = 4.0  # seconds before a step; that audio has come already, so it costs time and no delay
_MOST_PADDING = 0.2  # as a share of a batch
_COMPARED_LABELS = 3  # at a seam: the next label, and two before it, since one may be the first of a pair


class Plan(NamedTuple):
    """How audio is cut into windows, in seconds."""

    before: float
    step: float
    after: float
    whole: float = 0.0  # audio up to this length is heard in one window


# On joined sentences, wav2vec2 makes a third fewer errors in windows of about ten seconds than in windows of thirty.
RECORDED = Plan(before=1.5, step=8.0, after=1.5, whole=30.0)


def live_plan(delay: float) -> Plan:
    """Plan windows for a delay.

    The first frame of a step waits for the rest of the step, and for the context after it.
    """
    after = min(delay / 2, RECORDED.after)
    return Plan(_LIVE_CONTEXT, min(delay - after, RECORDED.step), after)


class Window(NamedTuple):
    samples: np.ndarray
    frames: slice  # of the model's output, those that count
    source: Any = None  # which audio it is of, where several are heard in turn


def windows(blocks: Iterable[np.ndarray], plan: Plan, rate: int, frame_duration: float) -> Iterator[Window]:
    """Yield each window as soon as the blocks allow. Where the blocks are cut makes no difference."""
    per_frame = round(frame_duration * rate)
    before, step, after = (max(int(seconds / frame_duration + 1e-6), 1) for seconds in plan[:3])
    held = [np.zeros(0, np.float32)]
    size = 0
    done = 0  # frames of the held samples that have been given
    for block in blocks:
        held.append(block)
        size += len(block)
        while size >= (done + step + after) * per_frame and (done or size > plan.whole * rate):
            samples = np.concatenate(held)
            yield Window(samples[: (done + step + after) * per_frame], slice(done, done + step))
            dropped = max(done + step - before, 0)
            held = [samples[dropped * per_frame :]]
            size = len(held[0])
            done += step - dropped
    yield Window(np.concatenate(held), slice(done, None if size else 0))


def joined(heard: Iterable[tuple[Window, np.ndarray]], blank: int) -> Iterator[tuple[Window, np.ndarray]]:
    """Take each window with all its logits, and yield it with those of its step.

    A step starts with the earlier window's frames, up to the first place where both have written the same labels.
    Otherwise a label that one puts just before the seam, and the other just after it, would be doubled or lost.
    """
    earlier, earlier_stop = np.zeros(0), 0
    for window, logits in heard:
        start = window.frames.start
        step = logits[window.frames].copy()
        if start:  # Only the first window of each audio starts at frame 0.
            overlap = earlier[earlier_stop - start :][: start + len(step)]
            seam = _find_seam(overlap.argmax(axis=1).tolist(), logits.argmax(axis=1).tolist(), start, blank)
            step[: seam - start] = overlap[start:seam]
        earlier, earlier_stop = logits, window.frames.stop
        yield window, step


def _find_seam(earlier: list[int], later: list[int], start: int, blank: int) -> int:
    """Return the first frame from `start` on at which the later path can take over unharmed, or else `start`."""

    def ending(path: list[int]) -> list[int]:
        return [label for label, _ in itertools.groupby(path) if label != blank][-_COMPARED_LABELS:]

    for seam in range(start, min(len(earlier), len(later))):
        if ending([*earlier[:seam], later[seam]]) == ending(later[: seam + 1]):
            return seam
    return start


def batches(heard: Iterable[Window], most_samples: int, takes_padding: bool) -> Iterator[list[Window]]:
    """Group windows in a row that are about as long. A model that is given no mask would hear padding as silence."""
    batch: list[Window] = []
    for window in heard:
        sizes = [len(own.samples) for own in (*batch, window)]
        padded = max(sizes) * len(sizes)
        if batch and (padded > most_samples or sum(sizes) < padded * (1 - _MOST_PADDING * takes_padding)):
            yield batch
            batch = []
        batch.append(window)
        if (len(batch) + 1) * len(window.samples) > most_samples:  # live audio must not wait for another window
            yield batch
            batch = []
    if batch:
        yield batch
