"""Building a trie by a radix sort of its words."""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f4, float32, i4, inline, kernel, struct, u1
from ctcfusion.jit.memory import BYTE_LANES
from ctcfusion.search.trie import OUTSIDE, Node, Trie
from ctcfusion.text.word_list import WordList

_FEW = 24  # words below a node for which insertion sort beats counting sort
_WORD_END = 0  # the sort key of a word that has no more bytes; a byte's key is one more than the byte
_KEYS = 257
_BELOW_ANY_SCORE = -1e30


class _Group(Record):
    """The words `order[begin:end]`, whose first `depth` bytes lead to `node`."""

    node: i4
    depth: i4
    begin: i4
    end: i4


class _Word(Record):
    start: i4
    end: i4
    score: f4


class _Place(Record):
    """A place in the order."""

    word: i4
    key: i4
    moved: i4  # the word that was here before a counting sort


@struct
class _Builder(Struct):
    text: Array[u1]
    words: Array[_Word]
    trie: Trie
    last_nodes: Array[i4]
    order: Array[_Place]
    tally: Array[i4]
    pending: Array[_Group]  # a stack


def build_trie(words: WordList, scores: np.ndarray) -> tuple[Trie, np.ndarray]:
    """Return a trie without entries, and the node at which each word ends."""
    return build_trie_of_spans(words.text, words.bounds[:-1], words.bounds[1:] - 1, scores)


def build_trie_of_spans(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, scores: np.ndarray
) -> tuple[Trie, np.ndarray]:
    """Do what `build_trie` does, for the words `text[starts[i] : ends[i]]`."""
    count = len(starts)
    most = int((ends - starts).sum()) + OUTSIDE + 1
    trie = Trie(nodes=Node.zeros(most), bytes=np.zeros(most + BYTE_LANES, np.uint8))
    words = np.empty(count, _Word.dtype)
    words["start"] = starts
    words["end"] = ends
    words["score"] = scores
    last_nodes = np.empty(count, np.int32)
    builder = _Builder(text=text, words=words, trie=trie, last_nodes=last_nodes)
    builder.order = np.empty(count, _Place.dtype)
    builder.tally = np.empty(_KEYS + 1, np.int32)
    builder.pending = np.zeros(count + 1, _Group.dtype)
    size = _build(builder)
    trie.nodes = trie.nodes[:size]
    trie.bytes = trie.bytes[: size + BYTE_LANES]
    return trie, last_nodes


@inline
def _next_key(builder: _Builder, word: int, depth: int) -> int:
    at = builder.words[word].start + depth
    return builder.text[at] + 1 if at < builder.words[word].end else _WORD_END


@inline
def _insertion_sort(builder: _Builder, begin: int, end: int, depth: int) -> None:
    for at in range(begin, end):
        word = builder.order[at].word
        key = _next_key(builder, word, depth)
        while at > begin and builder.order[at - 1].key > key:
            builder.order[at].key = builder.order[at - 1].key
            builder.order[at].word = builder.order[at - 1].word
            at -= 1
        builder.order[at].key = key
        builder.order[at].word = word


@compiled
def _counting_sort(builder: _Builder, begin: int, end: int, depth: int) -> None:
    tally = builder.tally
    for key in range(len(tally)):
        tally[key] = 0
    for at in range(begin, end):
        builder.order[at].moved = builder.order[at].word
        tally[_next_key(builder, builder.order[at].word, depth) + 1] += 1
    for key in range(1, len(tally)):
        tally[key] += tally[key - 1]
    for at in range(begin, end):
        key = _next_key(builder, builder.order[at].moved, depth)
        builder.order[begin + tally[key]].key = key
        builder.order[begin + tally[key]].word = builder.order[at].moved
        tally[key] += 1


@kernel
def _build(builder: _Builder) -> int:
    """Make a node of each group, depth first so that a word's tail shares cache lines. Return their number."""
    nodes = builder.trie.nodes
    size = OUTSIDE + 1
    for word in range(len(builder.order)):
        builder.order[word].word = word
    builder.pending[0].end = len(builder.order)
    waiting = 1
    while waiting:
        waiting -= 1
        group = builder.pending[waiting]
        parent = group.node
        depth = group.depth
        begin = group.begin
        end = group.end
        if end - begin <= _FEW:
            _insertion_sort(builder, begin, end, depth)
        else:
            _counting_sort(builder, begin, end, depth)
        nodes[parent].first_child = size
        best = float32(_BELOW_ANY_SCORE)
        previous_key = _WORD_END
        for at in range(begin, end):
            key = builder.order[at].key
            best = max(best, builder.words[builder.order[at].word].score)
            if key == _WORD_END:
                builder.last_nodes[builder.order[at].word] = parent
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
