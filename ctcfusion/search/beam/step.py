"""One frame of the prefix search: stay, extend, merge, prune.

    blank(y)    = (blank(y) + emitting(y)) * p(blank)
    emitting(y) = emitting(y) * p(last label of y)
                + sum over y = x + c of (blank(x) + emitting(x) if c is not x's last label) * p(c)

A beam holds few prefixes, and which of them survive cannot be predicted. So the loops write each candidate
and then count it or not, which is cheaper than a branch that the processor guesses wrong.

The beam is only read here. If a step runs out of room or must ask Python, it is simply taken again.
"""

import numpy as np

from ctcfusion.jit import compiled, inline
from ctcfusion.search.arithmetic import larger, rough_log
from ctcfusion.search.beam.candidates import merge
from ctcfusion.search.beam.extension import offer_extension
from ctcfusion.search.beam.fusion import add_characters, character_gain, prefetch_word
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.beam.prefixes import mass
from ctcfusion.search.beam.prune import pass_blank, prune, raise_cutoff
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.objective import add_paths
from ctcfusion.search.scan.frames import Frame, Token
from ctcfusion.search.status import CANDIDATES_FULL

_OUT_OF_REACH = 1e300  # unlike infinity, it can be multiplied by zero
_TAIL_BITS_PER_LABEL = np.uint64(16)
_CROWD = 3  # beam widths of candidates at which it pays to raise the cutoff before trying more labels


@inline
def _stay(search: Search) -> float:
    """The text does not change: the frame is a blank, or the last label goes on. Returns the beam's top rank."""
    p_blank = search.label_p[search.tables.blank]
    best = -np.inf
    top = -np.inf
    count = 0
    for index in range(search.size):
        prefix = search.beam[index]
        search.candidates[count] = prefix
        stayed = search.candidates[count]
        stayed.blank = mass(search, prefix) * p_blank
        stayed.emitting = prefix.emitting * search.label_p[prefix.last]
        remaining = mass(search, stayed)
        stayed.rank = rough_log(remaining) + prefix.base + prefix.look_ahead
        count += remaining > 0
        top = larger(top, prefix.rank)
        best = larger(best, stayed.rank - prefix.credit - _OUT_OF_REACH * (remaining == 0))
    search.count = count
    search.best = best
    search.cutoff = best - search.threshold
    return top


@inline
def _source_mass(search: Search, parent: Prefix, label: int) -> float:
    """The same label again is a new one only after a blank."""
    return add_paths(search.config.objective, parent.blank, parent.emitting * (label != parent.last))


@inline
def _largest_boost(search: Search, label: int) -> float:
    """The most that hotwords can add to a rank with this label."""
    hotwords = search.config.hotwords
    most = min(hotwords.largest_bonus, search.tables.labels[label].hotword_bytes * hotwords.largest_step)
    return search.doubt[0].credit_scale * most


@inline
def _token_gain(search: Search, token: Token) -> float:
    """What a token adds to any rank, before the language models and hotwords."""
    return token.logp + character_gain(search, search.tables.labels[token.label].information)


@inline
def _choose_parents(search: Search, token: Token, is_under_floor: bool) -> int:
    """List the prefixes that could reach the cutoff with this label, if need be with a hotword's help."""
    least = search.cutoff - _token_gain(search, token) if token.label < search.tables.closing_label else -np.inf
    boost = _largest_boost(search, token.label)
    is_boost_known = boost > 0 and search.tables.labels[token.label].hotword_bytes == 1
    count = 0
    for index in range(search.size):
        parent = search.beam[index]
        if is_boost_known:
            boost = search.doubt[0].credit_scale * search.config.hotwords.states[parent.hot_state].next_credit
        search.parents[count] = index
        is_possible = _source_mass(search, parent, token.label) * token.p > 0
        count += is_possible & (parent.rank + boost >= least) & ((boost > 0) | (not is_under_floor))
    return count


@inline
def _extend(search: Search, token: Token, is_under_floor: bool) -> None:
    tables = search.tables
    label = token.label
    parents = _choose_parents(search, token, is_under_floor)
    if tables.labels[label].finishes_word and parents > 1:
        for at in range(parents):
            prefetch_word(search, search.beam[search.parents[at]])
    for segmentation in range(tables.labels[label].segmentations):
        for at in range(parents):
            parent = search.beam[search.parents[at]]
            search.candidates[search.count] = parent
            prefix = search.candidates[search.count]
            prefix.blank = 0.0
            prefix.emitting = _source_mass(search, parent, label) * token.p
            prefix.last = label
            prefix.tail = (parent.tail << _TAIL_BITS_PER_LABEL) ^ np.uint64(label)
            prefix.entry = NO_WORD
            prefix.is_new = True
            add_characters(search, prefix, tables.labels[label].information)
            offer_extension(search, prefix, label, segmentation)


@compiled
def _full_step(search: Search, frame: Frame) -> None:
    tables = search.tables
    config = search.config
    tokens = search.frames.tokens
    for at in range(frame.first_token, frame.end_token):
        search.label_p[tokens[at].label] = tokens[at].p
    search.required_entry = frame.required_entry or search.required_entry
    leading_label = tokens[frame.first_token].label
    if leading_label >= tables.closing_label:
        search.threshold = search.full_threshold  # the beam cannot overflow any more
    top = _stay(search)
    stayed = search.count
    floor = min(search.floor, config.floor_off_blank) * frame.total
    crowd = _CROWD * search.beam_width
    for at in range(frame.first_token, frame.end_token):  # the best comes first, and sets the cutoff
        token = tokens[at]
        search.label_p[token.label] = 0.0
        is_needed = (at == frame.first_token) | (token.label == search.finishing_label)
        if is_needed & (config.is_constrained != 0):  # the prefixes that pruning spares may be far behind
            search.cutoff = -np.inf
        highest_rank = top + _token_gain(search, token) + _largest_boost(search, token.label)
        is_in_reach = is_needed | (highest_rank >= search.cutoff)
        if search.count + search.size * tables.labels[token.label].segmentations + 1 >= len(search.candidates):
            search.status = CANDIDATES_FULL
        elif (token.label != tables.blank) & is_in_reach:
            _extend(search, token, (not is_needed) & (token.p < floor))
            if search.count > crowd:
                raise_cutoff(search)
                crowd = search.count + search.beam_width
        search.cutoff = larger(search.cutoff, search.best - search.threshold)
    if not search.status:
        if search.count > stayed:
            merge(search)
        prune(search, leading_label)


@inline
def step(search: Search, frame: Frame) -> None:
    is_lone = frame.end_token == frame.first_token + 1
    if is_lone & (search.frames.tokens[frame.first_token].label == search.tables.blank):
        pass_blank(search)
    else:
        _full_step(search, frame)
