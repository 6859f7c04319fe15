"""The letter model of a vocabulary, by which `search.unknown_words` spells the words that it lacks.

It is an n-gram model of bytes, smoothed in the manner of Witten and Bell. For a context h that comes n times, before
t different bytes,

    P(byte | h) = (count(h byte) + escape * P(byte | h without its first byte)) / (n + escape)
    escape      = 2 * t + 10
"""

import math

import numpy as np

from ctcfusion.jit import Array, i4, inline, int64, kernel
from ctcfusion.search.inputs import SPACE, LetterModel
from ctcfusion.search.trie import OUTSIDE, ROOT, child
from ctcfusion.search.unknown_words import ANY_BYTE, next_byte
from ctcfusion.tables.trie_builder import build_trie_of_spans
from ctcfusion.tables.vocabulary import Vocabulary
from ctcfusion.text.word_list import to_bytes

NO_LETTER_MODEL = LetterModel()

_ORDER = 5  # in characters
_SAMPLE_WORDS = 20_000  # more take longer and spell no better
_FEWEST_PARTS = 1000  # so that a small vocabulary does not make it cheap to glue its words together

_ESCAPE_PER_KIND = 2.0
_LEAST_ESCAPE = 10.0  # so that a model of a few words does not take their spellings for the only ones
_STRANGE_SHARE = 0.1  # escapes the empty context too, for digits and signs that no word of the vocabulary has


def build_letter_model(vocabulary: Vocabulary) -> LetterModel:
    """Train a model of how these words are spelled.

    Every word counts once, since new words are like rare ones and not like running text.
    """
    sample = vocabulary.speller.caseless_keys(vocabulary.sample(_SAMPLE_WORDS))
    spaced = f" {sample}".replace("\0", " ")
    text = np.frombuffer(bytearray(to_bytes(spaced)), np.uint8)
    order = round(_ORDER * len(text) / len(spaced))

    # An n-gram starts at each byte, and stops at the end of its word.
    starts = np.arange(len(text) - 1)
    spaces = np.flatnonzero(text == SPACE)
    word_ends = np.repeat(spaces[1:] + 1, np.diff(spaces))
    ngrams, last_nodes = build_trie_of_spans(text, starts, np.minimum(starts + order, word_ends), np.zeros(len(starts)))

    size = len(ngrams.nodes)
    model = LetterModel(ngrams=ngrams, backoffs=np.zeros(size, np.float32))
    model.part = -math.log10(max(vocabulary.size, _FEWEST_PARTS))
    model.start = _smooth(model, np.bincount(last_nodes, minlength=size).astype(np.int32), np.empty(size, np.int32))
    return model


@inline
def _followers(model: LetterModel, counts: Array[i4], context: int) -> int:
    node = model.ngrams.nodes[context]
    total = 0
    for ngram in range(node.first_child, node.first_child + node.children):
        total += counts[ngram]
    return total


@inline
def _smooth_context(model: LetterModel, counts: Array[i4], context: int) -> None:
    """Set a context's back-off, and the probability and suffix of each n-gram that it starts."""
    nodes = model.ngrams.nodes
    node = nodes[context]
    followers = _followers(model, counts, context)
    escape = _ESCAPE_PER_KIND * node.children + _LEAST_ESCAPE + _STRANGE_SHARE * followers * (context == ROOT)
    model.backoffs[context] = math.log10(escape / (followers + escape))
    for ngram in range(node.first_child, node.first_child + node.children):
        shorter = ANY_BYTE
        if context != ROOT:
            shorter, nodes[ngram].entry = next_byte(model, int64(node.entry), int64(model.ngrams.bytes[ngram]))
        nodes[ngram].best_below = math.log10((counts[ngram] + escape * 10**shorter) / (followers + escape))


@kernel
def _smooth(model: LetterModel, counts: Array[i4], queue: Array[i4]) -> int:
    """Smooth all n-grams, and return the context at the start of a word.

    `counts` are those of the spans that end at each node.
    """
    nodes = model.ngrams.nodes
    for context in range(len(nodes) - 1, OUTSIDE, -1):
        counts[context] += _followers(model, counts, context)

    # Breadth first, so that an n-gram's suffixes are done before it.
    queue[0] = ROOT
    queued = 1
    taken = 0
    while taken < queued:
        node = nodes[queue[taken]]
        _smooth_context(model, counts, int64(queue[taken]))
        taken += 1
        for ngram in range(node.first_child, node.first_child + node.children):
            queue[queued] = ngram
            queued += nodes[ngram].children > 0
    space = child(model.ngrams, ROOT, SPACE)
    return ROOT if space == OUTSIDE else space
