"""The best text so far, as UTF-8. Its stable part is written once, so a stream never goes over it again."""

import numpy as np

from ctcfusion.jit import Array, compiled, inline, int64, kernel, u1
from ctcfusion.search.beam.lattice import JOIN
from ctcfusion.search.beam.state import Search, exact_score
from ctcfusion.search.inputs import SPACE, Tables

_UNSETTLED_LABELS = 256
"""Agreed labels that stay in the lattice, as room for alternatives and context for alignment."""


@inline
def write_label(t: Tables, label: int, entry: int, text: Array[u1], begin: int, size: int) -> int:
    """Append what a label prints, without leading or doubled spaces. Returns the new size, or -1 if full."""
    strings, index = (t.entry_texts, max(entry, 0)) if t.spelled else (t.label_texts, label)
    first, end = strings.bounds[index], strings.bounds[index + 1] - 1
    if size < 0 or size + end - first > len(text):
        return -1
    for at in range(first, end):
        text[size] = strings.text[at]
        size += (strings.text[at] != SPACE) | ((size > begin) & (text[max(size - 1, 0)] != SPACE))
    return size


@compiled
def _write_links(s: Search, after: int, last: int, size: int) -> int:
    count = 0
    while last != after:
        s.path[count] = last
        count += s.links[last].label != JOIN
        last = s.links[last].parent
    for at in range(count - 1, -1, -1):
        link = s.links[s.path[at]]
        size = write_label(s.tables, link.label, link.entry, s.text, s.text_begin, size)
    return size


@compiled
def _common_ancestor(s: Search) -> int:
    ancestor = s.beam[0].link
    for index in range(1, s.size):
        other = s.beam[index].link
        while other != ancestor:
            ancestor, other = s.links[max(ancestor, other)].parent, min(ancestor, other)
    return ancestor


@inline
def write_stable(s: Search) -> bool:
    """Extend the stable part to the last label that all prefixes share. False if the text is full."""
    ancestor = _common_ancestor(s)
    size = _write_links(s, int64(s.stable_link), int64(ancestor), s.stable_size)
    if size >= 0:
        s.stable_link, s.stable_size = ancestor, size
    return size >= 0


@inline
def standing(s: Search, index: int) -> float:
    """The score of a prefix with its look-ahead, which once the text is finished is the same for all."""
    prefix = s.beam[index]
    return exact_score(s, prefix) + (np.float64(prefix.outlook) - prefix.credit)


@inline
def write_best(s: Search) -> bool:
    leader, best = 0, -np.inf
    for index in range(s.size):
        score = standing(s, index)
        if score > best:
            leader, best = index, score
    s.text_size = _write_links(s, s.stable_link, int64(s.beam[leader].link), s.stable_size)
    if not 0 <= s.text_size < len(s.text):
        return False
    s.text[s.text_size] = 0
    return True


@kernel
def find_anchor(s: Search) -> tuple[int, int]:
    """The link before which the lattice can be let go, and the number of labels before it."""
    link, anchor, labels = s.stable_link, 0, 0
    while link:
        if s.links[link].label != JOIN:
            labels += 1
            anchor = link if labels == _UNSETTLED_LABELS else anchor
        link = s.links[link].parent
    return anchor, max(labels - _UNSETTLED_LABELS, 0)
