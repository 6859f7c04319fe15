"""From the candidates of a frame to the next beam: the threshold, recombination, and the cut to the beam's width."""

import math

import numpy as np

from ctcfusion.jit import Array, compiled, inline
from ctcfusion.jit.arithmetic import larger, smaller
from ctcfusion.search.hotword_matching import has_phrases
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.lattice import JOIN, new_link
from ctcfusion.search.limits import WIDEST
from ctcfusion.search.patterns import accepts, is_given
from ctcfusion.search.prefixes import claim_slot, empty_slots, exact_score, mass, recombination_key
from ctcfusion.search.spelling import can_end
from ctcfusion.search.state import DEAD_END, LINKS_FULL, Beam, Prefix, Scratch, Search

_RANK_RESOLUTION = 1e-6  # ranks closer than this tie
_MASS_RANGE = 1e30  # a mass within this factor of 1 can be multiplied by the smallest probability


@inline
def _join(search: Search, winner: Prefix, loser: Prefix, distance: float) -> None:
    """Note in the lattice that `loser` was recombined into `winner`.

    In noise, rivals can keep joining a prefix that writes nothing, so no more than a beam's width of them are noted in
    a row.
    """
    last = search.lattice.links[winner.link]
    joins = last.entry if last.label == JOIN else 0
    if joins >= search.limits.beam_width:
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
    """Keep only the best of the prefixes that have the same future. The others can only ever be its runners-up."""
    prefixes = search.beam.prefixes
    keys = search.candidates.prefixes  # they are free now, and the prefixes still need their merge keys
    size = 0
    empty_slots(search.key_table, search.beam.size)
    for index in range(search.beam.size):
        keys[size].key = recombination_key(search, prefixes[index])
        first = claim_slot(search.key_table, keys, size)
        if first == size:
            prefixes[size] = prefixes[index]
            size += 1
            continue
        lead = exact_score(search.config, prefixes[first]) - exact_score(search.config, prefixes[index])
        winner, loser = (first, index) if lead >= 0 else (index, first)
        if search.control.detailed:
            _join(search, prefixes[winner], prefixes[loser], abs(lead))
        prefixes[first] = prefixes[winner]
    search.beam.size = size


@compiled
def _rank_bounds(scratch: Scratch, prefixes: Array[Prefix], count: int, wanted: int) -> tuple[float, float, int]:
    """Bisect for (low, high, n): n <= `wanted` prefixes rank above high, and the rest tie down to low."""
    ranks = scratch.ranks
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
    low = _rank_bounds(
        search.scratch, search.candidates.prefixes, search.candidates.count, 2 * search.limits.beam_width
    )[0]
    search.candidates.cutoff = max(search.candidates.cutoff, min(low, search.candidates.best))


@compiled
def _cut(search: Search) -> None:
    width = search.limits.beam_width
    spared = find_spared(search, search.beam.prefixes, search.beam.size, search.tables.blank)
    low, high, above = _rank_bounds(search.scratch, search.beam.prefixes, search.beam.size, width)
    search.limits.threshold = min(
        search.limits.threshold, max(search.candidates.best - low, 0.0) + search.config.pruning.slack
    )
    places_for_ties = width - above
    size = 0
    for index in range(search.beam.size):
        rank = search.scratch.ranks[index]
        ties = (rank <= high) & (rank >= low) & (places_for_ties > 0)
        places_for_ties -= ties
        search.beam.prefixes[size] = search.beam.prefixes[index]
        size += (rank > high) | ties | is_spared(spared, index)
    search.beam.size = size


@inline
def _is_out_of_range(prefix: Prefix) -> bool:
    total = prefix.blank + prefix.emitting
    return (total <= 1 / _MASS_RANGE) | (total >= _MASS_RANGE)


@compiled
def _rescale(beam: Beam) -> None:
    for index in range(beam.size):
        prefix = beam.prefixes[index]
        if _is_out_of_range(prefix):
            total = prefix.blank + prefix.emitting
            prefix.blank /= total
            prefix.emitting /= total
            prefix.base += math.log(total)


@inline
def _admit_candidates(search: Search, leading_label: int) -> None:
    """Make the beam of the candidates that reach the cutoff, and enter their last labels in the lattice."""
    lattice = search.lattice
    spared = find_spared(search, search.candidates.prefixes, search.candidates.count, leading_label)
    size = 0
    must_rescale = False
    for index in range(search.candidates.count):
        candidate = search.candidates.prefixes[index]
        survives = (candidate.rank >= search.candidates.cutoff) | is_spared(spared, index)
        must_rescale |= survives & _is_out_of_range(candidate)
        # Every candidate writes a link, and one that is not needed is taken back. That avoids a branch.
        link = new_link(lattice, candidate.link, candidate.last, candidate.entry, 0)
        lattice.count -= not (survives & candidate.is_new)

        search.beam.prefixes[size] = candidate
        search.beam.prefixes[size].link = candidate.link + (link - candidate.link) * candidate.is_new
        search.beam.prefixes[size].is_new = False
        size += survives
    search.beam.size = size
    if must_rescale:
        _rescale(search.beam)


@inline
def prune(search: Search, leading_label: int) -> None:
    limits = search.limits
    if search.lattice.count + 2 * search.candidates.count > len(search.lattice.links):  # a label and a join for each
        search.control.status = LINKS_FULL
        return
    if search.candidates.count == 0:
        search.control.status = DEAD_END
        return
    _admit_candidates(search, leading_label)
    search.beam.leading = search.candidates.best
    limits.threshold = min(limits.threshold + search.config.pruning.slack, limits.full_threshold)
    if search.beam.size > limits.beam_width:
        _recombine(search)
    if search.beam.size > limits.beam_width:
        _cut(search)


@inline
def pass_blank(search: Search) -> None:
    """Pass a frame that can only be blank. No path is under way between prefixes, so this is the time to recombine."""
    if search.lattice.count + search.beam.size > len(search.lattice.links):
        search.control.status = LINKS_FULL
        return
    for index in range(search.beam.size):
        prefix = search.beam.prefixes[index]
        prefix.blank = mass(search.config, prefix)
        prefix.emitting = 0.0
    if search.beam.size > 1 and search.config.pruning.threshold < WIDEST:
        _recombine(search)


# --- The prefixes that pruning spares, however badly they rank.
#
# The *fallback* is the best prefix that could end here without its hotword credit, so there is always a result.
#
# The *follower* is the best prefix that has just taken the frames' own leading label. A leader that is stuck in
# a word of the lexicon loses no more on each frame than the fallback does, so the fallback alone would never
# overtake it. The follower starts from the fallback, writes the next word as it is spoken, and so catches up.
#
# The *finisher* is the prefix that is fewest labels short of matching the pattern. Each frame offers it the next of
# those labels, so a match is reached even where the frames hold none. Then the next finisher is taken from near the
# leader, and so the fallback keeps up with that.

NONE = -1


@compiled
def _find_fallback(tables: Tables, config: SearchConfig, prefixes: Array[Prefix], count: int) -> int:
    fallback = NONE
    best = -np.inf
    for index in range(count):
        prefix = prefixes[index]
        if prefix.rank - prefix.credit > best and can_end(tables, config, prefix):
            fallback = index
            best = prefix.rank - prefix.credit
    return fallback


@inline
def _place(prefix: Prefix) -> int:
    return (prefix.node << 32) + prefix.pattern_state


@compiled
def _find_follower(tables: Tables, beam: Beam, prefixes: Array[Prefix], count: int, label: int) -> int:
    """Return the follower after a frame that `label` leads.

    While that is the blank, or the label goes on, the follower keeps its place.
    """
    follower = NONE
    best = -np.inf
    for index in range(count):
        prefix = prefixes[index]
        has_label = prefix.last == label
        has_stayed = (_place(prefix) == beam.follower_place) & (has_label | (label == tables.blank))
        if prefix.rank > best and (has_stayed | (prefix.is_new & has_label)):
            follower = index
            best = prefix.rank
    if follower != NONE:
        beam.follower_place = _place(prefixes[follower])
    return follower


@inline
def _has_finished(search: Search, prefixes: Array[Prefix], count: int) -> bool:
    """Say whether the finisher's label has just completed a match. A space after a match completes nothing."""
    for index in range(count):
        prefix = prefixes[index]
        has_label = prefix.is_new and prefix.last == search.beam.finishing_label
        if has_label and accepts(search.config.pattern, prefix.pattern_state):
            return not search.tables.labels[prefix.last].is_separator
    return False


@compiled
def find_finisher(search: Search, prefixes: Array[Prefix], count: int) -> int:
    pattern = search.config.pattern
    if not is_given(pattern):
        return NONE
    least_rank = search.candidates.cutoff if _has_finished(search, prefixes, count) else -np.inf
    finisher = NONE
    nearest = np.inf
    for index in range(count):
        prefix = prefixes[index]
        state = pattern.states[prefix.pattern_state]
        # The same label again must wait for a blank. NaN is the rank of a prefix that has been merged.
        distance = state.distance + 0.5 * (prefix.last == state.toward and prefix.blank == 0)
        is_nearer = distance < nearest or (distance == nearest and prefix.rank > prefixes[finisher].rank)
        if state.distance > 0 and is_nearer and prefix.rank >= least_rank:
            finisher = index
            nearest = distance
    return finisher


@inline
def find_spared(search: Search, prefixes: Array[Prefix], count: int, label: int) -> tuple[int, int, int]:
    """Return the fallback, the follower and the finisher. Each is NONE where it is not needed."""
    if search.config.is_constrained:
        fallback = _find_fallback(search.tables, search.config, prefixes, count)
        follower = _find_follower(search.tables, search.beam, prefixes, count, label)
        finisher = find_finisher(search, prefixes, count)
        return fallback, follower if search.config.pruning.spares_follower else NONE, finisher
    if has_phrases(search.config.hotwords):
        return _find_fallback(search.tables, search.config, prefixes, count), NONE, NONE
    return NONE, NONE, NONE


@inline
def is_spared(spared: tuple[int, int, int], index: int) -> bool:
    return (index == spared[0]) | (index == spared[1]) | (index == spared[2])
