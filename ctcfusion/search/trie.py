"""A trie over bytes, in flat arrays. It holds the vocabulary, a lexicon's spellings, or hotwords."""

from ctcfusion.jit import Array, Record, Struct, f4, i4, inline, struct, u1
from ctcfusion.jit.memory import BYTE_LANES, equal_bytes, lowest_bit, prefetch

ROOT = 0
OUTSIDE = 1  # where bytes that begin no word lead; it has no children


class Node(Record):
    first_child: i4  # children are adjacent, and come after their parent
    children: i4
    best_below: f4  # the highest score of a word here or below
    entry: i4  # what a word that ends here stands for; 0 if none does


@struct
class Trie(Struct):
    nodes: Array[Node]
    bytes: Array[u1]  # the byte that leads to each node


@inline
def child(trie: Trie, parent: int, byte: int) -> int:
    node = trie.nodes[parent]
    offset = 0
    mask = equal_bytes(trie.bytes, node.first_child, byte)
    while node.children > offset + BYTE_LANES and not mask:
        offset += BYTE_LANES
        mask = equal_bytes(trie.bytes, node.first_child + offset, byte)
    offset += lowest_bit(mask)
    return node.first_child + offset if offset < node.children else OUTSIDE


@inline
def prefetch_children(trie: Trie, parent: int) -> None:
    """Ask ahead for a node's children. Four places spread over them reach nearly all of their cache lines."""
    node = trie.nodes[parent]
    prefetch(trie.bytes, node.first_child)
    prefetch(trie.bytes, node.first_child + BYTE_LANES - 1)
    for eighths in (0, 3, 5, 8):
        prefetch(trie.nodes, min(node.first_child + (node.children * eighths >> 3), len(trie.nodes) - 1))
