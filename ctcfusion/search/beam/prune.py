"""From candidates to the next beam: the threshold, recombination, and the cut to the beam's width."""

import math

import numpy as np

from ctcfusion.jit import Array, compiled, inline, u8
from ctcfusion.search.beam.lattice import JOIN, NO_WORD
from ctcfusion.search.beam.spelling import can_end
from ctcfusion.search.beam.state import (
    LINKS_FULL,
    Prefix,
    Search,
    add_paths,
    claim_slot,
    empty_slots,
    exact_score,
    larger,
)
from ctcfusion.search.hashing import mix
from ctcfusion.search.trie import OUTSIDE

_EXHAUSTIVE = 30.0
"""With a threshold this wide, prefixes are recombined only when they would otherwise be cut."""

_RECOMBINATION_INTERVAL = 32  # steps, for emissions in which no frame is purely blank
_LONG_WORD = 64
_SLACK = 2.0  # after a cut, the next frame takes candidates this much further down than the cut fell


@inline
def new_link(s: Search, parent: int, label: int, entry: int, rival: int) -> int:
    link = s.links[s.link_count]
    link.parent, link.label, link.entry, link.rival = parent, label, entry, rival
    s.link_count += 1
    return s.link_count - 1


@inline
def _future(s: Search, prefix: Prefix) -> u8:
    """A hash of all that decides what the rest of the utterance adds to a prefix's score."""
    t = s.tables
    key = mix(s.memo.rows[prefix.lm_state].state, prefix.tail << np.uint64(64 - t.tail_bits))
    key = mix(mix(key, (prefix.node << 32) + prefix.hot_state), (prefix.last << 32) + prefix.marks)
    if prefix.node == OUTSIDE and t.scores_words:
        key = mix(key, prefix.text if t.asks_python else np.uint64(min(prefix.letters, _LONG_WORD)))
    return key


@inline
def _join(s: Search, winner: Prefix, loser: Prefix, lead: float) -> None:
    winner.link = new_link(s, winner.link, JOIN, NO_WORD, loser.link)
    gap = s.gaps[winner.link]
    gap.score, gap.lm_part = lead, winner.lm_part - loser.lm_part
    gap.word_part = winner.word_part - loser.word_part
    gap.hotword_part = winner.hotword_part - loser.hotword_part


@compiled
def _recombine(s: Search) -> None:
    """Of prefixes with the same future keep the best. The others can only ever be its runners-up."""
    beam, size = s.beam, 0
    empty_slots(s, s.size)
    for index in range(s.size):
        s.candidates[size].key = _future(s, beam[index])
        first = claim_slot(s, s.candidates, size)
        if first == size:
            beam[size] = beam[index]
            size += 1
            continue
        lead = exact_score(s, beam[first]) - exact_score(s, beam[index])
        winner, loser = (first, index) if lead >= 0 else (index, first)
        if s.detailed:
            _join(s, beam[winner], beam[loser], abs(lead))
        beam[first] = beam[winner]
    s.size = size


@compiled
def _rank_bounds(s: Search, prefixes: Array[Prefix], count: int, wanted: int) -> tuple[float, float, int]:
    """Bisect for (low, high, n): n <= `wanted` prefixes rank above high, and the rest tie down to low."""
    ranks, low, high, above = s.ranks, np.inf, -np.inf, 0
    for index in range(count):
        ranks[index] = prefixes[index].rank
        low, high = -larger(-low, -ranks[index]), larger(high, ranks[index])
    middle = (low + high) / 2
    while above < wanted and low + 1e-6 < middle < high:
        found = 0
        for index in range(count):
            found += ranks[index] > middle
        if found > wanted:
            low = middle
        else:
            high, above = middle, found
        middle = (low + high) / 2
    return low, high, above


@inline
def raise_cutoff(s: Search) -> None:
    """Stop taking candidates that the cut would drop, with a margin for merging and recombination."""
    width = s.settings.beam_width
    low = _rank_bounds(s, s.candidates, s.count, 2 * width)[0]
    s.cutoff = max(s.cutoff, min(low, s.best))


@compiled
def _find_keeper(s: Search, prefixes: Array[Prefix], count: int) -> int:
    """The best prefix that could end here without its credit: there must always be such a one left."""
    keeper, best = -1, -np.inf
    for index in range(count):
        prefix = prefixes[index]
        if prefix.rank - prefix.credit > best and can_end(s, prefix):
            keeper, best = index, prefix.rank - prefix.credit
    return keeper


@inline
def _keeper(s: Search, prefixes: Array[Prefix], count: int) -> int:
    return _find_keeper(s, prefixes, count) if s.tables.closed or len(s.settings.hotwords.states) else -1


@compiled
def _cut(s: Search) -> None:
    keeper, size = _keeper(s, s.beam, s.size), 0
    low, high, above = _rank_bounds(s, s.beam, s.size, s.settings.beam_width)
    spare, s.threshold = s.settings.beam_width - above, min(s.threshold, max(s.best - low, 0.0) + _SLACK)
    for index in range(s.size):
        rank = s.ranks[index]
        ties = (rank <= high) & (rank >= low) & (spare > 0)
        spare -= ties
        s.beam[size] = s.beam[index]
        size += (rank > high) | ties | (index == keeper)
    s.size = size


@compiled
def _rescale(prefix: Prefix) -> None:
    mass = prefix.blank + prefix.emitting
    prefix.blank, prefix.emitting = prefix.blank / mass, prefix.emitting / mass
    prefix.base += math.log(mass)


@inline
def prune(s: Search) -> None:
    if s.link_count + 2 * s.count > len(s.links):
        s.status = LINKS_FULL
        return
    keeper, size = _keeper(s, s.candidates, s.count), 0
    for index in range(s.count):
        s.beam[size] = s.candidates[index]
        prefix = s.beam[size]
        survives = (prefix.rank >= s.cutoff) | (index == keeper)
        if not 1e-30 < prefix.blank + prefix.emitting < 1e30 and survives:
            _rescale(prefix)
        link = new_link(s, prefix.link, prefix.last, prefix.entry, 0)
        s.link_count -= not (survives & prefix.is_new)  # taken back without a branch
        prefix.link, prefix.is_new = prefix.link + (link - prefix.link) * prefix.is_new, False
        size += survives
    s.size, s.steps, s.threshold = size, s.steps + 1, min(s.threshold + _SLACK, s.settings.threshold)
    is_due = s.steps % _RECOMBINATION_INTERVAL == 0 and s.settings.threshold < _EXHAUSTIVE
    if size > s.settings.beam_width or is_due:
        _recombine(s)
        if s.size > s.settings.beam_width:
            _cut(s)
    s.keeper = _keeper(s, s.beam, s.size)


@inline
def pass_blank(s: Search) -> None:
    """A frame that can only be blank. No path is under way between prefixes, so it is the time to recombine."""
    if s.link_count + s.size > len(s.links):
        s.status = LINKS_FULL
        return
    for index in range(s.size):
        prefix = s.beam[index]
        prefix.blank, prefix.emitting = add_paths(s, prefix.blank, prefix.emitting), 0.0
    if s.size > 1 and s.settings.threshold < _EXHAUSTIVE:
        _recombine(s)
        s.keeper = _keeper(s, s.beam, s.size)
