"""The lattice of back-pointers. A link comes after its parent, and link 0 is the empty text."""

from typing import Any

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, i4, inline, kernel, struct, u1

JOIN = -1
"""In place of a label: here `rival`, which had the same future, lost to `parent`."""

NO_WORD = -1


class Link(Record):
    parent: i4
    label: i4
    entry: i4  # the word that the label finished, or NO_WORD
    rival: i4


class Lead(Record):
    """Beside a join: how far the winner was ahead of the rival, in all and in each part."""

    score: f4
    lm_part: f4
    word_part: f4
    hotword_part: f4


@struct
class Lattice(Struct):
    links: Array[Link]
    leads: Array[Lead]
    count: int
    path: Array[i4]  # scratch space, as long as the links


@inline
def new_link(lattice: Lattice, parent: int, label: int, entry: int, rival: int) -> int:
    link = lattice.links[lattice.count]
    link.parent = parent
    link.label = label
    link.entry = entry
    link.rival = rival
    lattice.count += 1
    return lattice.count - 1


def compact(links: Any, roots: np.ndarray, anchor: int = 0, beside: Any = None) -> tuple[np.ndarray, int]:
    """Keep the links between `anchor` and the roots, in place. Returns their new numbers and their count.

    `links` has the fields `parent` and `rival`, and the rows of `beside` move with it. A link that is dropped
    gets the number 0.
    """
    alive = np.zeros(len(links), np.uint8)
    alive[roots] = 1
    mark_alive(links["parent"].copy(), links["rival"].copy(), anchor, np.zeros_like(alive), alive)
    kept = np.flatnonzero(alive)
    numbers = np.zeros(len(links), np.int32)
    numbers[kept] = np.arange(len(kept))
    links[: len(kept)] = links.take(kept)
    for field in ("parent", "rival"):
        links[field][: len(kept)] = numbers[links[field][: len(kept)]]
    if beside is not None:
        beside[: len(kept)] = beside.take(kept)
    return numbers, len(kept)


@kernel
def mark_alive(parents: Array[i4], rivals: Array[i4], anchor: int, descends: Array[u1], alive: Array[u1]) -> None:
    """Spread `alive` back to the anchor. A rival that parted from the winner before the anchor is let go."""
    descends[anchor] = 1
    for link in range(anchor + 1, len(parents)):
        descends[link] = descends[parents[link]]
    for link in range(len(parents) - 1, anchor, -1):
        if alive[link]:
            alive[parents[link]] = 1
            alive[rivals[link]] |= descends[rivals[link]]
    alive[0] = 1
