"""Making the prefixes agree about the distant past, so that time and memory stay flat on any input.

In speech they soon agree by themselves, since those with the same future are recombined. In noise or music, or under a
pattern, rivals can live on for ever, and with them all the frames since they parted. So every `SETTLING_ROWS` rows,
the prefixes are dropped that differ from the leader in what they had written the time before. That depends on the rows
alone, so a stream still equals offline decoding.
"""

from ctcfusion.jit import compiled, inline
from ctcfusion.search.beam.extension import can_end
from ctcfusion.search.beam.lattice import JOIN
from ctcfusion.search.beam.prune import EXHAUSTIVE
from ctcfusion.search.beam.spared import find_spared, is_spared
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.beam.widening import forget_checkpoints

SETTLING_ROWS = 1024
"""Some twenty seconds of speech. No choice stays open for more than twice as long."""


@inline
def begin_settling(search: Search) -> None:
    search.settling_time = SETTLING_ROWS
    search.old_links = 1


@compiled
def _old_label(search: Search, prefix: Prefix) -> int:
    """The link of the last label that it had the time before."""
    links = search.lattice.links
    link = prefix.link
    while link >= search.old_links or (link and links[link].label == JOIN):
        link = links[link].parent
    return link


@inline
def _leader(search: Search) -> Prefix:
    best = 0
    for index in range(search.size):
        if search.beam[index].rank - search.beam[index].credit > search.beam[best].rank - search.beam[best].credit:
            best = index
    return search.beam[best]


@inline
def _drop_dissenters(search: Search) -> None:
    """Those that pruning spares stay, unless the text could end without them."""
    agreed = _old_label(search, _leader(search))
    agrees = search.parents
    has_ending = False
    for index in range(search.size):
        agrees[index] = _old_label(search, search.beam[index]) == agreed
        has_ending |= agrees[index] != 0 and can_end(search, search.beam[index])
    spared = find_spared(search, search.beam, search.size, search.tables.blank)
    size = 0
    for index in range(search.size):
        search.beam[size] = search.beam[index]
        size += agrees[index] != 0 or (is_spared(spared, index) and not has_ending)
    if size < search.size:
        forget_checkpoints(search)  # they would bring the dissenters back
    search.size = size


@compiled
def settle(search: Search) -> None:
    """Between two rows."""
    if search.config.threshold < EXHAUSTIVE:
        _drop_dissenters(search)
    search.old_links = search.lattice.count
    search.settling_time = search.frames.time + SETTLING_ROWS
