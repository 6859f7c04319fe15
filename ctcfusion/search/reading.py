"""From the next row to a frame: the labels that pass the floor, and those below it that the beam has a use for."""

import math

import numpy as np

from ctcfusion.jit import compiled, inline
from ctcfusion.search.beam.hotwords import credit_gained, has_phrases
from ctcfusion.search.beam.spared import NONE, find_finisher
from ctcfusion.search.beam.state import Search
from ctcfusion.search.objective import NO_LABEL, adjust_tokens, normalises
from ctcfusion.search.scan.frames import SEVERAL, Token, add_frame, add_lone_label, divide, has_room
from ctcfusion.search.scan.rows import LOGITS, is_padding, prefetch_row, row_start, scan_block, weigh
from ctcfusion.search.scan.tokens import ensure_label, gather_tokens
from ctcfusion.search.status import BAD_ROW, DONE, FRAMES_FULL

_FLAT = 0.999  # only a row whose mean relative probability is above this can be padding


@compiled
def _hotword_floor(search: Search) -> float:
    """The least probability with which a label could go on with a hotword and stay in the beam."""
    hotwords, symbols = search.config.hotwords, search.tables.most_symbols
    depth = hotwords.largest_bonus
    if not search.tables.has_pronunciations:
        reach = -np.inf
        for index in range(search.size):
            prefix = search.beam[index]
            step = hotwords.states[prefix.hot_state].next_credit + (symbols - 1) * hotwords.largest_step
            reach = max(reach, prefix.rank + step)
        depth = min(depth, reach - search.leading + search.threshold)
    return math.exp(-depth)


@inline
def _helps_hotword(search: Search, token: Token) -> bool:
    tables, hotwords = search.tables, search.config.hotwords
    least = search.leading - search.threshold - token.logp
    most = (tables.labels[token.label].end_symbol - tables.labels[token.label].first_symbol) * hotwords.largest_step
    for index in range(search.size):
        prefix = search.beam[index]
        if prefix.rank + most >= least:
            gain = credit_gained(hotwords, tables, prefix, token.label)
            if gain > 0 and prefix.rank + gain >= least:
                return True
    return False


@compiled
def _drop_unhelpful(search: Search, end: int, least: float) -> int:
    """Of the tokens below `least`, keep those that go on with a hotword. Returns their new end."""
    tokens = search.frames.tokens
    kept = search.frames.token_count + 1
    for at in range(kept, end):
        tokens[kept] = tokens[at]
        kept += tokens[at].p >= least or _helps_hotword(search, tokens[at])
    return kept


@compiled
def _add_ways_on(search: Search, end: int) -> int:
    """A lexicon or a pattern may forbid every label that passed. Returns the new end of the tokens."""
    rows, tables = search.rows, search.tables
    finisher = find_finisher(search, search.beam, search.size)
    search.finishing_label = NO_LABEL
    if finisher != NONE:
        label = search.config.pattern.states[search.beam[finisher].pattern_state].toward
        search.finishing_label = label
        end = ensure_label(rows, search.frames, label, label, end)
    return ensure_label(rows, search.frames, tables.blank, _blank_column(search), end)


@inline
def _blank_column(search: Search) -> int:
    """A matrix that ends before the blank has a control label in its place."""
    return search.tables.blank if search.tables.blank < search.rows.columns else search.tables.first_silent_column


@inline
def _add_weighed_row(search: Search, hotword_floor: float) -> None:
    rows, frames, config = search.rows, search.frames, search.config
    row = rows.next_row
    total = rows.totals[row]
    blank_leads = rows.relative[row * rows.padded_columns + _blank_column(search)] >= 1
    floor = search.floor if blank_leads else min(search.floor, config.floor_off_blank)
    end = gather_tokens(rows, frames, search.tables, min(floor, hotword_floor) * total)
    if hotword_floor < floor and not search.tables.has_pronunciations:
        end = _drop_unhelpful(search, end, floor * total)
    end = adjust_tokens(config.objective, frames, end)
    if config.is_constrained:
        end = _add_ways_on(search, end)
    add_frame(frames, end, total)
    if rows.kind != LOGITS or normalises(config.objective):
        divide(frames, total)
    else:
        frames.log_scale += rows.tops[row]


@inline
def read_row(search: Search) -> int:
    """Add the next row to the frames. On BAD_ROW, `frames.time` is the row at fault.

    Unless the search is detailed, `frames.log_scale` misses the rows in which one label is all there is.
    """
    rows, frames, config = search.rows, search.frames, search.config
    if not has_room(frames, rows.columns):
        return FRAMES_FULL
    if rows.next_row == rows.block_size:
        scan_block(rows, config.floor, search.detailed != 0 or config.is_constrained != 0)
    row = rows.next_row
    prefetch_row(rows, row + rows.block_size)  # the next block arrives while this one is searched
    hotword_floor = _hotword_floor(search) if has_phrases(config.hotwords) else 1.0
    if min(search.floor, hotword_floor) < config.floor and rows.lone_columns[row] != SEVERAL:
        weigh(rows, row)
    if rows.lone_columns[row] != SEVERAL:
        add_lone_label(frames, search.tables.canonical[rows.lone_columns[row]], 1, 1.0)
    elif not rows.totals[row] < _FLAT * rows.columns and is_padding(rows, row_start(rows, row)):
        frames.time += 1
    elif math.isnan(rows.totals[row]):
        return BAD_ROW
    else:
        _add_weighed_row(search, hotword_floor)
    rows.next_row += 1
    return DONE
