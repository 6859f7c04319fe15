"""How likely a spelling is, for a word that the language model lacks.

The word is spelled byte by byte under an n-gram model of the letters of the vocabulary's own words, without regard
to case; `tables.letter_model` makes that. Any *part* of the word that is itself a word, as in s'attachant or Haustür,
may instead be drawn from the vocabulary. The likeliest division into parts and letters counts. No character costs
more than a part does, since in Chinese a character is a word.

Few prefixes go far outside the vocabulary. So a prefix carries no spelling along, and its word is read back from the
lattice when that is needed: at its end, and for the look-ahead once it is long or has a joint.
"""

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.inputs import APOSTROPHE, MARK, SPACE, LetterModel, Tables
from ctcfusion.search.lattice import JOIN
from ctcfusion.search.state import HAS_JOINT, Prefix, Scratch, Search
from ctcfusion.search.trie import OUTSIDE, ROOT, child

LONGEST_SPELLED = 48
"""Letters. A longer run is no word of any language, and each of its letters costs the same."""

# In log10
ANY_BYTE = -2.408  # one of 256
_ANY_LETTER = -1.5  # one of some thirty, in a run that is too long
_SEAM = -2.0  # for each side on which a part is written onto a letter, with no hyphen or apostrophe between

# What the look-ahead expects, in log10
_EXPECTED_START = -4.0  # for leaving the ways of known words, and for ending
_EXPECTED_LETTER = -1.1
_EXPECTED_END = -3.0  # of a longer word, whose letters so far are scored


@inline
def is_spelled(prefix: Prefix) -> bool:
    return prefix.letters + prefix.marks <= LONGEST_SPELLED


@inline
def next_byte(model: LetterModel, context: int, byte: int) -> tuple[float, int]:
    """Return the log10 probability of a byte after the n-gram `context`, and the context after it."""
    nodes = model.ngrams.nodes
    log10 = 0.0
    ngram = child(model.ngrams, context, byte)
    while ngram == OUTSIDE:
        log10 += model.backoffs[context]
        if context == ROOT:
            return log10 + ANY_BYTE, int64(ROOT)
        context = int64(nodes[context].entry)
        ngram = child(model.ngrams, context, byte)
    return log10 + nodes[ngram].best_below, int64(ngram if nodes[ngram].children else nodes[ngram].entry)


@inline
def _read_back(search: Search, prefix: Prefix, end_symbol: int) -> tuple[int, int]:
    """Put the word that ends before a symbol, without the punctuation around it, at the end of `scratch.word`.

    It stands between two spaces. Returns the place of the first, and the number of its characters.
    """
    tables = search.tables
    word = search.scratch.word
    first = len(word) - 1
    characters = 0
    marks = int64(prefix.marks)
    letters = int64(prefix.letters)
    link = int64(prefix.link)
    begin = int64(tables.labels[prefix.last].first_symbol)
    at = end_symbol
    while letters > 0 and first > 1 and (at > begin or link):
        if at == begin:
            label = search.lattice.links[link].label
            link = int64(search.lattice.links[link].parent)
            if label != JOIN:
                begin = int64(tables.labels[label].first_symbol)
                at = int64(tables.labels[label].end_symbol)
            continue
        at -= 1
        symbol = tables.symbols[at]
        if symbol.kind <= MARK and marks > 0:
            marks -= symbol.letters
        elif symbol.kind <= MARK:
            first -= 1
            word[first].byte = symbol.byte
            word[first].caseless_byte = symbol.caseless_byte
            word[first].is_joint = symbol.kind == MARK or symbol.byte == APOSTROPHE
            letters -= symbol.letters
            characters += symbol.letters > 0
    for edge in (first - 1, len(word) - 1):
        word[edge].caseless_byte = SPACE
        word[edge].is_joint = True
    return first - 1, characters


@inline
def _spell_letters(scratch: Scratch, model: LetterModel, start: int) -> None:
    """Set `spelled` for each byte from the space at `start` to the closing one. No part has saved anything yet."""
    word = scratch.word
    word[start].spelled = 0.0
    word[start].saved = 0.0
    context = model.start
    for at in range(start + 1, len(word)):
        log10, context = next_byte(model, context, int64(word[at].caseless_byte))
        word[at].spelled = word[at - 1].spelled + log10
        word[at].saved = 0.0


@inline
def _try_parts(tables: Tables, scratch: Scratch, model: LetterModel, before: int, may_go_on: bool) -> None:
    """Try the known words that start after the byte `before` as parts of this one.

    Each that is cheaper than its letters raises `saved` where it ends.
    """
    word = scratch.word
    trie = tables.trie
    last = len(word) - 2
    opening = model.part + _SEAM * (not word[before].is_joint)
    if opening <= word[last].spelled - word[before].spelled:  # all the letters that are left cost less than one part
        return
    node = int64(ROOT)
    for at in range(before + 1, last + 1):
        node = child(trie, node, word[at].byte)
        if node == OUTSIDE:
            return
        if trie.nodes[node].entry or (may_go_on and at == last):
            as_part = opening + _SEAM * (not word[at + 1].is_joint)
            as_letters = word[at].spelled - word[before].spelled
            word[at].saved = max(word[at].saved, word[before].saved + as_part - as_letters)


@compiled
def spelling_score(search: Search, prefix: Prefix, end_symbol: int, may_go_on: bool) -> float:
    """Return the log10 probability that a new word is spelled as the prefix's is before this symbol, or starts so."""
    if not is_spelled(prefix):
        return _ANY_LETTER * prefix.letters
    model = search.config.letter_model
    word = search.scratch.word
    start, characters = _read_back(search, prefix, end_symbol)
    _spell_letters(search.scratch, model, start)
    for before in range(start, len(word) - 1):
        _try_parts(search.tables, search.scratch, model, before, may_go_on)
        word[before + 1].saved = max(word[before + 1].saved, word[before].saved)
    last = word[len(word) - 1 - may_go_on]
    return max(last.spelled + last.saved, model.part * characters)


@inline
def expected_spelling(search: Search, prefix: Prefix) -> float:
    """Return the log10 look-ahead of a prefix that has just taken a label and whose word has left the vocabulary."""
    if prefix.letters <= search.config.pruning.short_word and not prefix.flags & HAS_JOINT:
        return _EXPECTED_START + _EXPECTED_LETTER * prefix.letters
    return _EXPECTED_END + spelling_score(search, prefix, int64(search.tables.labels[prefix.last].end_symbol), True)
