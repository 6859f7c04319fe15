"""From candidates to the next beam: the threshold, recombination, and the cut to the beam's width."""

import math

import numpy as np

from ctcfusion.jit import Array, compiled, inline
from ctcfusion.search.arithmetic import larger, smaller
from ctcfusion.search.beam.lattice import JOIN, new_link
from ctcfusion.search.beam.prefixes import claim_slot, empty_slots, exact_score, mass, position_key, recombination_key
from ctcfusion.search.beam.spared import find_spared, is_spared
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.status import DEAD_END, LINKS_FULL

EXHAUSTIVE = 30.0
"""With a threshold this wide, prefixes are recombined only when they would otherwise be cut."""

_RECOMBINATION_INTERVAL = 32  # steps, for emissions in which no frame is purely blank
_SLACK = 2.0  # after a cut, the next frame takes candidates this much further down than the cut fell
_RANK_RESOLUTION = 1e-6  # ranks closer than this tie
_MASS_RANGE = 1e30  # a mass within this factor of 1 can be multiplied by the smallest probability


@inline
def _join(search: Search, winner: Prefix, loser: Prefix, distance: float) -> None:
    """In noise, rivals can keep joining a prefix that writes nothing. A beam's width of them says enough."""
    last = search.lattice.links[winner.link]
    joins = last.entry if last.label == JOIN else 0
    if joins >= search.beam_width:
        return
    winner.link = new_link(search.lattice, winner.link, JOIN, joins + 1, loser.link)
    doubt = search.doubt[0]
    lead = search.lattice.leads[winner.link]
    lm_part = winner.lm_part - loser.lm_part
    lead.suited_part = winner.suited_part - loser.suited_part
    lead.unscaled = distance - doubt.scale * lm_part - doubt.bonus_scale * lead.suited_part
    lead.lm_part = lm_part
    lead.word_part = winner.word_part - loser.word_part
    lead.hotword_part = winner.hotword_part - loser.hotword_part


@compiled
def _recombine(search: Search) -> None:
    """Of prefixes with the same future keep the best. The others can only ever be its runners-up."""
    beam = search.beam
    keys = search.candidates  # they are free now, and the prefixes still need their merge keys
    size = 0
    empty_slots(search, search.size)
    for index in range(search.size):
        keys[size].key = recombination_key(search, beam[index])
        first = claim_slot(search, keys, size)
        if first == size:
            beam[size] = beam[index]
            size += 1
            continue
        lead = exact_score(search, beam[first]) - exact_score(search, beam[index])
        winner, loser = (first, index) if lead >= 0 else (index, first)
        if search.detailed:
            _join(search, beam[winner], beam[loser], abs(lead))
        beam[first] = beam[winner]
    search.size = size


@compiled
def _prune_histories(search: Search) -> None:
    """Prefixes that write the same partial word differ only in what the language model will add.

    That is seldom much, so a tighter threshold holds among them, and the beam has room for other words.
    """
    beam = search.beam
    keys = search.candidates
    groups = search.parents
    best_of_group = search.ranks
    empty_slots(search, search.size)
    for index in range(search.size):
        keys[index].key = position_key(beam[index])
        groups[index] = claim_slot(search, keys, index)
        best_of_group[index] = beam[index].rank
        best_of_group[groups[index]] = larger(best_of_group[groups[index]], beam[index].rank)
    size = 0
    for index in range(search.size):
        beam[size] = beam[index]
        size += beam[size].rank >= best_of_group[groups[index]] - search.history_margin
    search.size = size


@compiled
def _rank_bounds(search: Search, prefixes: Array[Prefix], count: int, wanted: int) -> tuple[float, float, int]:
    """Bisect for (low, high, n): n <= `wanted` prefixes rank above high, and the rest tie down to low."""
    ranks = search.ranks
    low = np.inf
    high = -np.inf
    for index in range(count):
        ranks[index] = prefixes[index].rank
        low = smaller(low, ranks[index])
        high = larger(high, ranks[index])
    above = 0
    middle = (low + high) / 2
    while above < wanted and low + _RANK_RESOLUTION < middle < high:
        found = 0
        for index in range(count):
            found += ranks[index] > middle
        if found > wanted:
            low = middle
        else:
            high = middle
            above = found
        middle = (low + high) / 2
    return low, high, above


@inline
def raise_cutoff(search: Search) -> None:
    """Stop taking candidates that the cut would drop. Twice the width leaves a margin for those that merge."""
    low = _rank_bounds(search, search.candidates, search.count, 2 * search.beam_width)[0]
    search.cutoff = max(search.cutoff, min(low, search.best))


@compiled
def _cut(search: Search) -> None:
    width = search.beam_width
    spared = find_spared(search, search.beam, search.size, search.tables.blank)
    low, high, above = _rank_bounds(search, search.beam, search.size, width)
    search.threshold = min(search.threshold, max(search.best - low, 0.0) + _SLACK)
    places_for_ties = width - above
    size = 0
    for index in range(search.size):
        rank = search.ranks[index]
        ties = (rank <= high) & (rank >= low) & (places_for_ties > 0)
        places_for_ties -= ties
        search.beam[size] = search.beam[index]
        size += (rank > high) | ties | is_spared(spared, index)
    search.size = size


@inline
def _is_out_of_range(prefix: Prefix) -> bool:
    total = prefix.blank + prefix.emitting
    return (total <= 1 / _MASS_RANGE) | (total >= _MASS_RANGE)


@compiled
def _rescale(search: Search) -> None:
    for index in range(search.size):
        prefix = search.beam[index]
        if _is_out_of_range(prefix):
            total = prefix.blank + prefix.emitting
            prefix.blank /= total
            prefix.emitting /= total
            prefix.base += math.log(total)


@inline
def _admit_candidates(search: Search, leading_label: int) -> None:
    """Those that reach the cutoff become the beam, and their last labels enter the lattice."""
    lattice = search.lattice
    spared = find_spared(search, search.candidates, search.count, leading_label)
    size = 0
    must_rescale = False
    for index in range(search.count):
        candidate = search.candidates[index]
        survives = (candidate.rank >= search.cutoff) | is_spared(spared, index)
        must_rescale |= survives & _is_out_of_range(candidate)
        # Every candidate writes a link, and one that is not needed is taken back. That avoids a branch.
        link = new_link(lattice, candidate.link, candidate.last, candidate.entry, 0)
        lattice.count -= not (survives & candidate.is_new)

        search.beam[size] = candidate
        search.beam[size].link = candidate.link + (link - candidate.link) * candidate.is_new
        search.beam[size].is_new = False
        size += survives
    search.size = size
    if must_rescale:
        _rescale(search)


@inline
def prune(search: Search, leading_label: int) -> None:
    config = search.config
    if search.lattice.count + 2 * search.count > len(search.lattice.links):  # a label and a join for each
        search.status = LINKS_FULL
        return
    if search.count == 0:
        search.status = DEAD_END
        return
    _admit_candidates(search, leading_label)
    search.leading = search.best
    search.steps += 1
    search.threshold = min(search.threshold + _SLACK, search.full_threshold)
    is_due = search.steps % _RECOMBINATION_INTERVAL == 0 and config.threshold < EXHAUSTIVE
    if search.size > search.beam_width or is_due:
        _recombine(search)
        if search.size > search.beam_width and search.history_margin < np.inf:
            _prune_histories(search)
        if search.size > search.beam_width:
            _cut(search)


@inline
def pass_blank(search: Search) -> None:
    """A frame that can only be blank. No path is under way between prefixes, so it is the time to recombine."""
    if search.lattice.count + search.size > len(search.lattice.links):
        search.status = LINKS_FULL
        return
    for index in range(search.size):
        prefix = search.beam[index]
        prefix.blank = mass(search, prefix)
        prefix.emitting = 0.0
    if search.size > 1 and search.config.threshold < EXHAUSTIVE:
        _recombine(search)
