"""The scores of labels that are given, and not searched for."""

from ctcfusion.jit import Array, int64, kernel
from ctcfusion.search.beam.prune import new_link
from ctcfusion.search.beam.spelling import finish_spelled_word, follow_label
from ctcfusion.search.beam.state import DONE, LINKS_FULL, Search
from ctcfusion.search.results.viterbi import TimedLabel


@kernel
def follow_labels(s: Search, labels: Array[TimedLabel]) -> int:
    """Take the beam's one prefix through the labels. It stops early at one that the lexicon forbids."""
    s.status, prefix = DONE, s.candidates[0]
    while s.cursor < len(labels):
        if s.link_count == len(s.links):
            return LINKS_FULL
        s.candidates[0], timed = s.beam[0], labels[s.cursor]
        is_allowed = follow_label(s, prefix, timed.label) or s.tables.spelled
        if timed.entry > 0 and not s.status:
            finish_spelled_word(s, prefix, int64(timed.entry))
        if s.status or not is_allowed:
            break
        prefix.link = new_link(s, prefix.link, timed.label, timed.entry, 0)
        s.beam[0], s.cursor, s.progress = prefix, s.cursor + 1, s.progress + 1
    return s.status
