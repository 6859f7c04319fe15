"""A trie over bytes, in flat arrays. It holds the vocabulary, a lexicon's spellings, or hotwords."""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, float32, i4, inline, kernel, struct, u1
from ctcfusion.jit.memory import BYTE_LANES, equal_bytes, lowest_bit, prefetch
from ctcfusion.text.word_list import WordList

ROOT = 0
OUTSIDE = 1  # where bytes that begin no word lead; it has no children

_FEW = 24  # words below a node for which insertion sort beats counting sort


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
    first, offset = node.first_child, 0
    mask = equal_bytes(trie.bytes, first, byte)
    while node.children > offset + BYTE_LANES and not mask:
        offset += BYTE_LANES
        mask = equal_bytes(trie.bytes, first + offset, byte)
    offset += lowest_bit(mask)
    return first + offset if offset < node.children else OUTSIDE


@inline
def prefetch_children(trie: Trie, parent: int) -> None:
    node, last = trie.nodes[parent], len(trie.nodes) - 1
    prefetch(trie.bytes, node.first_child)
    prefetch(trie.bytes, node.first_child + BYTE_LANES - 1)
    for eighths in (0, 3, 5, 8):
        prefetch(trie.nodes, min(node.first_child + (node.children * eighths >> 3), last))


def build_trie(words: WordList, scores: np.ndarray) -> tuple[Trie, np.ndarray]:
    """A trie without entries, and the node at which each word ends."""
    most = int(words.bounds[-1]) - len(words) + 2
    trie = Trie(nodes=Node.zeros(most), bytes=np.zeros(most + BYTE_LANES, np.uint8))
    builder = _Builder(text=words.text, bounds=words.bounds, scores=scores.astype(np.float32), trie=trie)
    builder.order = np.arange(len(words), dtype=np.int32)
    builder.keys, builder.moved, builder.ends = np.zeros((3, len(words)), np.int32)
    builder.tally = np.zeros(258, np.int32)
    builder.pending = _Group.zeros(len(words) + 1)
    size = _build(builder)
    trie.nodes, trie.bytes = trie.nodes[:size], trie.bytes[: size + BYTE_LANES]
    return trie, builder.ends[:].copy()


class _Group(Record):
    """The words `order[begin:end]`, whose first `depth` bytes lead to `node`."""

    node: i4
    depth: i4
    begin: i4
    end: i4


@struct
class _Builder(Struct):
    text: Array[u1]
    bounds: Array[i4]
    scores: Array[f4]
    trie: Trie
    order: Array[i4]
    keys: Array[i4]  # beside `order`: the word's next byte plus one, or 0 at its end
    moved: Array[i4]
    tally: Array[i4]
    ends: Array[i4]
    pending: Array[_Group]


@inline
def _next_key(b: _Builder, word: int, depth: int) -> int:
    at = b.bounds[word] + depth
    return b.text[at] + 1 if at + 1 < b.bounds[word + 1] else 0


@compiled
def _sort_by_next_byte(b: _Builder, begin: int, end: int, depth: int) -> None:
    if end - begin <= _FEW:
        for at in range(begin, end):
            word = b.order[at]
            key = _next_key(b, word, depth)
            while at > begin and b.keys[at - 1] > key:
                b.keys[at], b.order[at] = b.keys[at - 1], b.order[at - 1]
                at -= 1
            b.keys[at], b.order[at] = key, word
        return
    for key in range(len(b.tally)):
        b.tally[key] = 0
    for at in range(begin, end):
        b.moved[at] = b.order[at]
        b.tally[_next_key(b, b.order[at], depth) + 1] += 1
    for key in range(1, len(b.tally)):
        b.tally[key] += b.tally[key - 1]
    for at in range(begin, end):
        key = _next_key(b, b.moved[at], depth)
        b.keys[begin + b.tally[key]], b.order[begin + b.tally[key]] = key, b.moved[at]
        b.tally[key] += 1


@kernel
def _build(b: _Builder) -> int:
    """A radix sort that makes a node of each group. Depth first, so that a word's tail shares cache lines."""
    nodes, size, waiting = b.trie.nodes, OUTSIDE + 1, 1
    b.pending[0].end = len(b.order)
    while waiting:
        waiting -= 1
        group = b.pending[waiting]
        parent, depth, begin, end = group.node, group.depth, group.begin, group.end
        _sort_by_next_byte(b, begin, end, depth)
        best, previous, nodes[parent].first_child = float32(-1e30), 0, size
        for at in range(begin, end):
            key = b.keys[at]
            best = max(best, b.scores[b.order[at]])
            if key == 0:
                b.ends[b.order[at]] = parent
                continue
            if key != previous:
                group = b.pending[waiting]
                group.node, group.depth, group.begin = size, depth + 1, at
                b.trie.bytes[size], previous = key - 1, key
                size, waiting = size + 1, waiting + 1
            b.pending[waiting - 1].end = at + 1
        nodes[parent].children = size - nodes[parent].first_child
        nodes[parent].best_below = best if end > begin else 0.0
    return size
