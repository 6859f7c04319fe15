"""Searching a bad stretch again, more widely, under a lexicon or a pattern.

There a narrow search goes wrong where its leader looks good for a while and then has to pay, since no word goes on as
the frames do. What would have paid less was pruned some frames before. So the beam is saved at the last few word
boundaries. When the leader pays more for one word than it is allowed, the search goes back to the oldest of these
checkpoints.

A rival can gain no more than that excess. So the excess, with some headroom, is the *widening*: it is added to the
threshold and taken off the token floor, and the beam grows with it. It lasts until the word in trouble has ended.
All of this depends only on the rows that have been read, so a stream still equals offline decoding.
"""

import math

from ctcfusion.jit import compiled, inline
from ctcfusion.search.doubt import present_alpha
from ctcfusion.search.frames import Frames, drop_frames_from
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.limits import WIDEST, set_limits
from ctcfusion.search.scan import step_back
from ctcfusion.search.state import CHECKPOINTS, FINISH_WORD, NEVER, Checkpoint, Search, Trail

_MOST_ROWS = 64  # between checkpoints, which bounds the rows that a stream must keep


@inline
def widen(search: Search, widening: float) -> None:
    """Set the limits for this widening, and for the present alpha."""
    set_limits(search.limits, search.config.pruning, present_alpha(search.config, search.doubt[0]), widening)


@inline
def begin_widening(search: Search) -> None:
    widen(search, 0.0)
    search.trail.trouble_time = 0
    forget_checkpoints(search.config, search.trail)


@inline
def forget_checkpoints(config: SearchConfig, trail: Trail) -> None:
    trail.first = 0
    trail.end = 0
    trail.due = 0 if config.pruning.allowance < math.inf else NEVER


@inline
def checkpoint(trail: Trail, number: int) -> Checkpoint:
    return trail.checkpoints[number % CHECKPOINTS]


@inline
def saved_place(number: int, index: int) -> int:
    """Return where in `Trail.prefixes` a prefix of a checkpoint lies."""
    return index * CHECKPOINTS + number % CHECKPOINTS


@inline
def note_reach(frames: Frames, trail: Trail) -> None:
    """Tell Python how many rows it must keep for the next call."""
    trail.reach = frames.time - checkpoint(trail, trail.first).time if trail.first < trail.end else 0


@compiled
def take_checkpoint(search: Search) -> None:
    """Save the beam, so that the search can come back to it. This is called between two rows."""
    trail = search.trail
    frames = search.frames
    for index in range(search.beam.size):
        trail.prefixes[saved_place(trail.end, index)] = search.beam.prefixes[index]
    saved = checkpoint(trail, trail.end)
    saved.size = search.beam.size
    saved.follower_place = search.beam.follower_place
    saved.leading = search.beam.leading
    saved.time = frames.time
    saved.log_scale = frames.log_scale
    saved.divisor = frames.divisor
    trail.doubts[trail.end % CHECKPOINTS] = search.doubt[0]
    trail.end += 1
    trail.first = max(trail.first, trail.end - CHECKPOINTS)
    trail.due = frames.time + _MOST_ROWS
    trail.labels = 0
    if search.limits.widening > 0 and frames.time > trail.trouble_time:
        widen(search, 0.0)


@inline
def _go_back(search: Search) -> None:
    trail = search.trail
    frames = search.frames
    saved = checkpoint(trail, trail.first)
    for index in range(saved.size):
        search.beam.prefixes[index] = trail.prefixes[saved_place(trail.first, index)]
    search.beam.size = saved.size
    search.beam.follower_place = saved.follower_place
    search.beam.leading = saved.leading
    search.doubt[0] = trail.doubts[trail.first % CHECKPOINTS]
    step_back(search.rows, frames.time - saved.time)
    drop_frames_from(frames, saved.time)
    frames.log_scale = saved.log_scale
    frames.divisor = saved.divisor
    search.control.cursor = frames.count
    trail.end = trail.first + 1
    trail.due = saved.time + _MOST_ROWS
    trail.labels = 0


@compiled
def _meet_trouble(search: Search, excess: float) -> bool:
    """Go back and search more widely if that is still possible, and return whether the search has gone back."""
    trail = search.trail
    trail.trouble_time = max(trail.trouble_time, search.frames.time)
    if excess <= search.limits.widening or search.limits.widening >= WIDEST:
        return False
    _go_back(search)
    widen(search, excess + search.config.pruning.headroom)
    return True


@inline
def review_frame(search: Search, label: int) -> None:
    """Go back if the leader is in trouble after a frame that `label` led, or else see if a checkpoint is due."""
    tables = search.tables
    trail = search.trail
    if trail.first == trail.end or label == tables.blank:
        return
    excess = checkpoint(trail, trail.end - 1).leading - search.beam.leading - search.limits.allowance
    if excess > 0 and _meet_trouble(search, excess):
        if label == tables.closing_label:  # it has been undone with the rest
            search.control.tasks |= FINISH_WORD
    elif label == tables.closing_label:  # it is in no row, so it could not be read again
        forget_checkpoints(search.config, trail)
    else:
        trail.labels += 1
        may_have_ended = not tables.writes_boundaries and trail.labels >= search.config.pruning.unspaced_word
        if tables.labels[label].has_boundary or may_have_ended:
            trail.due = 0
