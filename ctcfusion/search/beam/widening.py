"""Searching a bad stretch again, more widely.

A narrow search goes wrong where its leader looks good for a while and then has to pay: for an unknown word, a
word that the lexicon lacks, or one that the language model finds unlikely. What would have paid less was pruned
some frames before. So the beam is saved at the last few word boundaries. When the leader pays more for one word
than the config allows, the search goes back to the oldest of these checkpoints.

A rival can gain no more than that excess. So the excess, with some headroom, is the *widening*: it is added to the
threshold and taken off the token floor, and the beam grows with it. It lasts until the leader has had some ordinary
words. All of this depends only on the rows that have been read, so a stream still equals offline decoding.

The constants are the quickest that kept search errors under 3% in every row of benchmarks/search_errors.py.
"""

import math

from ctcfusion.jit import compiled, inline
from ctcfusion.search.beam.limits import WIDEST, set_limits
from ctcfusion.search.beam.state import CHECKPOINTS, Checkpoint, Search
from ctcfusion.search.scan.frames import drop_frames_from
from ctcfusion.search.scan.rows import step_back
from ctcfusion.search.status import FINISH_WORD, NEVER

_HEADROOM = 8.0  # the leader has rarely finished paying, and each step up costs another search of the stretch
_CALM_WORDS = 2  # after the last trouble, before the search narrows again
_MOST_ROWS = 64  # between checkpoints, which bounds the rows that a stream must keep


@inline
def begin_widening(search: Search) -> None:
    set_limits(search, 0.0)
    search.trail.trouble_time = 0
    forget_checkpoints(search)


@inline
def forget_checkpoints(search: Search) -> None:
    trail = search.trail
    trail.first = 0
    trail.end = 0
    trail.due = 0 if search.config.allowance < math.inf else NEVER


@inline
def checkpoint(search: Search, number: int) -> Checkpoint:
    return search.trail.checkpoints[number % CHECKPOINTS]


@inline
def saved_place(number: int, index: int) -> int:
    """Where in `Trail.prefixes` a prefix of a checkpoint lies."""
    return index * CHECKPOINTS + number % CHECKPOINTS


@inline
def note_reach(search: Search) -> None:
    """Tell Python how many rows it must keep for the next call."""
    trail = search.trail
    trail.reach = search.frames.time - checkpoint(search, trail.first).time if trail.first < trail.end else 0


@compiled
def take_checkpoint(search: Search) -> None:
    """Between two rows."""
    trail = search.trail
    frames = search.frames
    for index in range(search.size):
        trail.prefixes[saved_place(trail.end, index)] = search.beam[index]
    saved = checkpoint(search, trail.end)
    saved.size = search.size
    saved.steps = search.steps
    saved.follower_place = search.follower_place
    saved.leading = search.leading
    saved.time = frames.time
    saved.log_scale = frames.log_scale
    saved.divisor = frames.divisor
    trail.doubts[trail.end % CHECKPOINTS] = search.doubt[0]
    trail.end += 1
    trail.first = max(trail.first, trail.end - CHECKPOINTS)
    trail.due = frames.time + _MOST_ROWS
    trail.labels = 0
    if search.widening > 0 and frames.time > trail.trouble_time:
        trail.calm_words += 1
        if trail.calm_words >= _CALM_WORDS:
            set_limits(search, 0.0)


@inline
def _go_back(search: Search) -> None:
    trail = search.trail
    frames = search.frames
    saved = checkpoint(search, trail.first)
    for index in range(saved.size):
        search.beam[index] = trail.prefixes[saved_place(trail.first, index)]
    search.size = saved.size
    search.steps = saved.steps
    search.follower_place = saved.follower_place
    search.leading = saved.leading
    search.doubt[0] = trail.doubts[trail.first % CHECKPOINTS]
    step_back(search.rows, frames.time - saved.time)
    drop_frames_from(frames, saved.time)
    frames.log_scale = saved.log_scale
    frames.divisor = saved.divisor
    search.cursor = frames.count
    trail.end = trail.first + 1
    trail.due = saved.time + _MOST_ROWS
    trail.labels = 0


@compiled
def _meet_trouble(search: Search, excess: float) -> bool:
    """Returns whether the search has gone back."""
    trail = search.trail
    trail.trouble_time = max(trail.trouble_time, search.frames.time)
    trail.calm_words = 0
    if excess <= search.widening or search.widening >= WIDEST:
        return False
    _go_back(search)
    set_limits(search, excess + _HEADROOM)
    return True


@inline
def review_frame(search: Search, label: int) -> None:
    """After a frame that `label` led: go back if the leader is in trouble, or else see if a checkpoint is due."""
    tables = search.tables
    trail = search.trail
    if trail.first == trail.end or label == tables.blank:
        return
    excess = checkpoint(search, trail.end - 1).leading - search.leading - search.allowance
    if excess > 0 and _meet_trouble(search, excess):
        if label == tables.closing_label:  # it has been undone with the rest
            search.tasks |= FINISH_WORD
    elif label == tables.closing_label:  # it is in no row, so it could not be read again
        forget_checkpoints(search)
    else:
        trail.labels += 1
        if tables.labels[label].has_boundary or trail.labels >= tables.longest_word:
            trail.due = 0
