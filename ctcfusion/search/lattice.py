"""The lattice of back-pointers. A link comes after its parent, and link 0 is the empty text."""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, f4, i4, inline, kernel, struct, u1

JOIN = -1
"""In place of a label: here `rival`, which had the same future, lost to `parent`."""

NO_WORD = -1


class Link(Record):
    parent: i4
    label: i4
    entry: i4  # the word that the label finished, or NO_WORD; of a join, how many there are in a row
    rival: i4


class Lead(Record):
    """How far the winner of a join was ahead of its rival, in each of the parts that a prefix keeps."""

    unscaled: f4  # in all that no scale of `Doubt` multiplies, since those may yet move
    lm_part: f4
    word_part: f4
    hotword_part: f4
    suited_part: f4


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


def compact(lattice: Lattice, roots: np.ndarray, anchor: int) -> np.ndarray:
    """Keep the links between `anchor` and the roots. Return each link's new number, which is 0 if it is dropped."""
    alive = np.zeros(lattice.count, np.uint8)
    alive[roots] = 1
    mark_alive(lattice, anchor, np.zeros_like(alive), alive)
    kept = np.flatnonzero(alive)
    numbers = np.zeros(lattice.count, np.int32)
    numbers[kept] = np.arange(len(kept))

    links = lattice.links[:].take(kept)
    links["parent"] = numbers[links["parent"]]
    links["rival"] = numbers[links["rival"]]
    lattice.links[: len(kept)] = links
    lattice.leads[: len(kept)] = lattice.leads[:].take(kept)
    lattice.count = len(kept)
    return numbers


@kernel
def mark_alive(lattice: Lattice, anchor: int, descends: Array[u1], alive: Array[u1]) -> None:
    """Spread `alive` back to the anchor. A rival that parted from the winner before the anchor is let go."""
    links = lattice.links
    descends[anchor] = 1
    for link in range(anchor + 1, lattice.count):
        descends[link] = descends[links[link].parent]
    for link in range(lattice.count - 1, anchor, -1):
        if alive[link]:
            alive[links[link].parent] = 1
            alive[links[link].rival] |= descends[links[link].rival]
    alive[0] = 1
