"""Where the beam tells the two kinds of vocabulary apart: words by their letters, and by their pronunciations."""

from ctcfusion.jit import inline
from ctcfusion.search.beam.candidates import offer
from ctcfusion.search.beam.patterns import accepts, is_given
from ctcfusion.search.beam.pronunciations import offer_pronounced
from ctcfusion.search.beam.spelling import follow_label, may_end_word
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.trie import ROOT


@inline
def offer_extension(search: Search, prefix: Prefix, label: int, segmentation: int) -> None:
    """Take a prefix, which lies in the first free place among the candidates, through one more label."""
    if search.tables.has_pronunciations:
        offer_pronounced(search, label)
    elif follow_label(search, prefix, label, segmentation):
        offer(search, prefix)


@inline
def can_end(search: Search, prefix: Prefix) -> bool:
    """Whether the text may end with it. A pronounced word that is complete has forked off already."""
    pattern = search.config.pattern
    if is_given(pattern) and not accepts(pattern, prefix.pattern_state):
        return False
    if not search.tables.closed or prefix.node == ROOT:
        return True
    return not search.tables.has_pronunciations and may_end_word(search, prefix)
