"""Building a trie by a radix sort of its words."""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, float32, i4, inline, kernel, struct, u1
from ctcfusion.jit.memory import BYTE_LANES
from ctcfusion.search.trie import OUTSIDE, Node, Trie
from ctcfusion.text.word_list import WordList

_FEW = 24  # words below a node for which insertion sort beats counting sort
_WORD_END = 0  # the sort key of a word that has no more bytes; a byte's key is one more than the byte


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
    keys: Array[i4]  # beside `order`
    moved: Array[i4]
    tally: Array[i4]
    ends: Array[i4]
    pending: Array[_Group]  # a stack


def build_trie(words: WordList, scores: np.ndarray) -> tuple[Trie, np.ndarray]:
    """A trie without entries, and the node at which each word ends."""
    most = int(words.bounds[-1]) - len(words) + 2
    trie = Trie(nodes=Node.zeros(most), bytes=np.zeros(most + BYTE_LANES, np.uint8))
    builder = _Builder(text=words.text, bounds=words.bounds, scores=scores.astype(np.float32), trie=trie)
    builder.order = np.arange(len(words), dtype=np.int32)
    builder.keys, builder.moved, builder.ends = np.zeros((3, len(words)), np.int32)
    builder.tally = np.zeros(256 + 2, np.int32)
    builder.pending = _Group.zeros(len(words) + 1)
    size = _build(builder)
    trie.nodes = trie.nodes[:size]
    trie.bytes = trie.bytes[: size + BYTE_LANES]
    return trie, builder.ends[:].copy()


@inline
def _next_key(builder: _Builder, word: int, depth: int) -> int:
    at = builder.bounds[word] + depth
    return builder.text[at] + 1 if at + 1 < builder.bounds[word + 1] else _WORD_END


@inline
def _insertion_sort(builder: _Builder, begin: int, end: int, depth: int) -> None:
    for at in range(begin, end):
        word = builder.order[at]
        key = _next_key(builder, word, depth)
        while at > begin and builder.keys[at - 1] > key:
            builder.keys[at] = builder.keys[at - 1]
            builder.order[at] = builder.order[at - 1]
            at -= 1
        builder.keys[at] = key
        builder.order[at] = word


@compiled
def _counting_sort(builder: _Builder, begin: int, end: int, depth: int) -> None:
    tally = builder.tally
    for key in range(len(tally)):
        tally[key] = 0
    for at in range(begin, end):
        builder.moved[at] = builder.order[at]
        tally[_next_key(builder, builder.order[at], depth) + 1] += 1
    for key in range(1, len(tally)):
        tally[key] += tally[key - 1]
    for at in range(begin, end):
        key = _next_key(builder, builder.moved[at], depth)
        builder.keys[begin + tally[key]] = key
        builder.order[begin + tally[key]] = builder.moved[at]
        tally[key] += 1


@kernel
def _build(builder: _Builder) -> int:
    """Make a node of each group, depth first so that a word's tail shares cache lines. Returns their number."""
    nodes = builder.trie.nodes
    size = OUTSIDE + 1
    builder.pending[0].end = len(builder.order)
    waiting = 1
    while waiting:
        waiting -= 1
        group = builder.pending[waiting]
        parent, depth, begin, end = group.node, group.depth, group.begin, group.end
        if end - begin <= _FEW:
            _insertion_sort(builder, begin, end, depth)
        else:
            _counting_sort(builder, begin, end, depth)
        nodes[parent].first_child = size
        best = float32(-1e30)
        previous_key = _WORD_END
        for at in range(begin, end):
            key = builder.keys[at]
            best = max(best, builder.scores[builder.order[at]])
            if key == _WORD_END:
                builder.ends[builder.order[at]] = parent
                continue
            if key != previous_key:
                group = builder.pending[waiting]
                group.node = size
                group.depth = depth + 1
                group.begin = at
                builder.trie.bytes[size] = key - 1
                previous_key = key
                size += 1
                waiting += 1
            builder.pending[waiting - 1].end = at + 1
        nodes[parent].children = size - nodes[parent].first_child
        nodes[parent].best_below = best if end > begin else 0.0
    return size
