"""Making the prefixes agree about the distant past, so that time and memory stay flat on any input.

In speech they soon agree by themselves, since those with the same future are recombined. In noise or music, or under a
pattern, rivals can live on for ever, and with them all the frames since they parted. So every `SETTLING_ROWS` rows,
the prefixes are dropped that differ from the leader in what they had written the time before. That depends on the rows
alone, so a stream still equals offline decoding.
"""

from ctcfusion.jit import compiled, inline
from ctcfusion.search.going_back import forget_checkpoints
from ctcfusion.search.lattice import JOIN, Lattice
from ctcfusion.search.limits import WIDEST
from ctcfusion.search.pruning import find_spared, is_spared
from ctcfusion.search.spelling import can_end
from ctcfusion.search.state import Beam, Prefix, Search, Settling

SETTLING_ROWS = 1024
"""Some twenty seconds of speech. No choice stays open for more than twice as long."""


@inline
def begin_settling(settling: Settling) -> None:
    settling.time = SETTLING_ROWS
    settling.old_links = 1


@compiled
def _old_label(lattice: Lattice, settling: Settling, prefix: Prefix) -> int:
    """Return the link of the last label that a prefix already had when the search last settled."""
    links = lattice.links
    link = prefix.link
    while link >= settling.old_links or (link and links[link].label == JOIN):
        link = links[link].parent
    return link


@inline
def _leader(beam: Beam) -> Prefix:
    best = 0
    for index in range(beam.size):
        if (
            beam.prefixes[index].rank - beam.prefixes[index].credit
            > beam.prefixes[best].rank - beam.prefixes[best].credit
        ):
            best = index
    return beam.prefixes[best]


@inline
def _drop_dissenters(search: Search) -> None:
    """Drop the prefixes that disagree with the leader about the distant past.

    Those that pruning spares stay, unless the text could end without them.
    """
    agreed = _old_label(search.lattice, search.settling, _leader(search.beam))
    agrees = search.scratch.parents
    has_ending = False
    for index in range(search.beam.size):
        agrees[index] = _old_label(search.lattice, search.settling, search.beam.prefixes[index]) == agreed
        has_ending |= agrees[index] != 0 and can_end(search.tables, search.config, search.beam.prefixes[index])
    spared = find_spared(search, search.beam.prefixes, search.beam.size, search.tables.blank)
    size = 0
    for index in range(search.beam.size):
        search.beam.prefixes[size] = search.beam.prefixes[index]
        size += agrees[index] != 0 or (is_spared(spared, index) and not has_ending)
    if size < search.beam.size:
        forget_checkpoints(search.config, search.trail)  # they would bring the dissenters back
    search.beam.size = size


@compiled
def settle(search: Search) -> None:
    """Make the prefixes agree on the distant past. This is called between two rows."""
    if search.config.pruning.threshold < WIDEST:
        _drop_dissenters(search)
    search.settling.old_links = search.lattice.count
    search.settling.time = search.frames.time + SETTLING_ROWS
