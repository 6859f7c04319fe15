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
from ctcfusion.jit.arithmetic import larger, rough_log
from ctcfusion.search.frames import Frame, Token
from ctcfusion.search.fusion import add_characters, character_gain, prefetch_word
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.lattice import NO_WORD
from ctcfusion.search.objective import add_paths
from ctcfusion.search.prefixes import mass, merge
from ctcfusion.search.pruning import pass_blank, prune, raise_cutoff
from ctcfusion.search.spelling import offer_extension
from ctcfusion.search.state import CANDIDATES_FULL, Prefix, Search

_OUT_OF_REACH = 1e300  # unlike infinity, it can be multiplied by zero


@inline
def _stay(search: Search) -> float:
    """Carry each prefix over unchanged, by a blank or by its last label going on. Return the beam's top rank."""
    p_blank = search.scratch.label_p[search.tables.blank]
    best = -np.inf
    top = -np.inf
    count = 0
    for index in range(search.beam.size):
        prefix = search.beam.prefixes[index]
        search.candidates.prefixes[count] = prefix
        stayed = search.candidates.prefixes[count]
        stayed.blank = mass(search.config, prefix) * p_blank
        stayed.emitting = prefix.emitting * search.scratch.label_p[prefix.last]
        remaining = mass(search.config, stayed)
        stayed.rank = rough_log(remaining) + prefix.base + prefix.look_ahead
        count += remaining > 0
        top = larger(top, prefix.rank)
        best = larger(best, stayed.rank - prefix.credit - _OUT_OF_REACH * (remaining == 0))
    search.candidates.count = count
    search.candidates.best = best
    search.candidates.cutoff = best - search.limits.threshold
    return top


@inline
def _source_mass(config: SearchConfig, parent: Prefix, label: int) -> float:
    """Return the mass of a parent that can go on with a label. The same label again is a new one only after a blank."""
    return add_paths(config.objective, parent.blank, parent.emitting * (label != parent.last))


@inline
def _largest_boost(search: Search, label: int) -> float:
    """Return the most that hotwords can add to a rank with this label."""
    hotwords = search.config.hotwords
    most = min(hotwords.largest_bonus, search.tables.labels[label].hotword_bytes * hotwords.largest_step)
    return search.doubt[0].credit_scale * most


@inline
def _token_gain(search: Search, token: Token) -> float:
    """Return what a token adds to any rank, before the language models and hotwords."""
    return token.logp + character_gain(search.config, search.doubt[0], search.tables.labels[token.label].information)


@inline
def _choose_parents(search: Search, token: Token, is_under_floor: bool) -> int:
    """List the prefixes that could reach the cutoff with this label, if need be with a hotword's help."""
    least = (
        search.candidates.cutoff - _token_gain(search, token) if token.label < search.tables.closing_label else -np.inf
    )
    boost = _largest_boost(search, token.label)
    is_boost_known = boost > 0 and search.tables.labels[token.label].hotword_bytes == 1
    count = 0
    for index in range(search.beam.size):
        parent = search.beam.prefixes[index]
        if is_boost_known:
            boost = search.doubt[0].credit_scale * search.config.hotwords.states[parent.hot_state].next_credit
        search.scratch.parents[count] = index
        is_possible = _source_mass(search.config, parent, token.label) * token.p > 0
        count += is_possible & (parent.rank + boost >= least) & ((boost > 0) | (not is_under_floor))
    return count


@inline
def _extend(search: Search, token: Token, is_under_floor: bool) -> None:
    """Offer each parent with the token's label added, as a candidate."""
    tables = search.tables
    beam = search.beam
    candidates = search.candidates
    parents = search.scratch.parents
    label = token.label
    count = _choose_parents(search, token, is_under_floor)
    search.control.work += count
    if tables.labels[label].finishes_word and count > 1:
        for at in range(count):
            prefetch_word(tables, search.memo, beam.prefixes[parents[at]])
    for segmentation in range(tables.labels[label].segmentations):
        for at in range(count):
            parent = beam.prefixes[parents[at]]
            candidates.prefixes[candidates.count] = parent
            prefix = candidates.prefixes[candidates.count]
            prefix.blank = 0.0
            prefix.emitting = _source_mass(search.config, parent, label) * token.p
            prefix.last = label
            prefix.entry = NO_WORD
            prefix.is_new = True
            add_characters(search.config, search.doubt[0], prefix, tables.labels[label].information)
            offer_extension(search, prefix, label, segmentation)


@inline
def _floor_after_best(search: Search, top: float) -> float:
    """Return the floor for a frame's other labels.

    A floor that the user gave gives way only if the frame's best label has left every prefix far behind.
    """
    pruning = search.config.pruning
    holds = pruning.is_floor_given and search.candidates.best >= top - search.limits.threshold
    return search.limits.floor if holds else min(search.limits.floor, pruning.floor_off_blank)


@inline
def _extend_by_tokens(search: Search, frame: Frame, top: float) -> None:
    """Extend the beam by each token of a frame.

    The best token comes first, and sets the cutoff for the others. `top` is the best rank of the beam.
    """
    tables = search.tables
    limits = search.limits
    candidates = search.candidates
    floor = 0.0
    crowd = search.config.pruning.crowd * limits.beam_width
    for at in range(frame.first_token, frame.end_token):
        token = search.frames.tokens[at]
        search.scratch.label_p[token.label] = 0.0
        is_needed = (at == frame.first_token) | (token.label == search.beam.finishing_label)
        if is_needed & (search.config.is_constrained != 0):  # The prefixes that pruning spares may be far behind.
            candidates.cutoff = -np.inf
        highest_rank = top + _token_gain(search, token) + _largest_boost(search, token.label)
        is_in_reach = is_needed | (highest_rank >= candidates.cutoff)
        most_added = search.beam.size * tables.labels[token.label].segmentations
        if candidates.count + most_added + 1 >= len(candidates.prefixes):
            search.control.status = CANDIDATES_FULL
        elif (token.label != tables.blank) & is_in_reach:
            _extend(search, token, (not is_needed) & (token.p < floor))
            if candidates.count > crowd:
                raise_cutoff(search)
                crowd = candidates.count + limits.beam_width
        candidates.cutoff = larger(candidates.cutoff, candidates.best - limits.threshold)
        if at == frame.first_token:
            floor = _floor_after_best(search, top) * frame.total


@compiled
def _full_step(search: Search, frame: Frame) -> None:
    tokens = search.frames.tokens
    candidates = search.candidates
    for at in range(frame.first_token, frame.end_token):
        search.scratch.label_p[tokens[at].label] = tokens[at].p
    candidates.required_entry = frame.required_entry or candidates.required_entry
    leading_label = tokens[frame.first_token].label
    if leading_label >= search.tables.closing_label:
        search.limits.threshold = search.limits.full_threshold  # The beam cannot overflow any more.
    top = _stay(search)
    stayed = candidates.count
    _extend_by_tokens(search, frame, top)
    if search.control.status:
        return
    if candidates.count > stayed:
        merge(search)
    prune(search, leading_label)


@inline
def step(search: Search, frame: Frame) -> None:
    is_lone = frame.end_token == frame.first_token + 1
    if is_lone & (search.frames.tokens[frame.first_token].label == search.tables.blank):
        pass_blank(search)
    else:
        _full_step(search, frame)
