"""The scores of labels that are given, and not searched for."""

from ctcfusion.jit import Array, int64, kernel
from ctcfusion.search.beam.lattice import new_link
from ctcfusion.search.beam.pronunciations import finish_pronounced_word, follow_pronunciation
from ctcfusion.search.beam.spelling import follow_label
from ctcfusion.search.beam.state import Search
from ctcfusion.search.results.viterbi import TimedLabel
from ctcfusion.search.status import DONE, LINKS_FULL


@kernel
def follow_labels(search: Search, labels: Array[TimedLabel]) -> int:
    """Take the beam's one prefix through the labels. It stops early at one that the lexicon forbids."""
    prefix = search.candidates[0]
    search.status = DONE
    while search.cursor < len(labels):
        if search.lattice.count == len(search.lattice.links):
            return LINKS_FULL
        search.candidates[0] = search.beam[0]
        timed = labels[search.cursor]
        if search.tables.has_pronunciations:
            follow_pronunciation(search, prefix, timed.label)
            if timed.entry > 0 and not search.status:
                finish_pronounced_word(search, prefix, int64(timed.entry))
        elif not follow_label(search, prefix, timed.label):
            break
        if search.status:
            break
        prefix.link = new_link(search.lattice, prefix.link, timed.label, timed.entry, 0)
        search.beam[0] = prefix
        search.cursor += 1
        search.progress += 1
    return search.status
