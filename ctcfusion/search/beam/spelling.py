"""What a label does to a prefix: its symbols spell the word, finish it, and advance the hotwords."""

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.lm.unknown_words import length_factor
from ctcfusion.search.arithmetic import mix
from ctcfusion.search.beam.fusion import score_entry
from ctcfusion.search.beam.hotwords import advance_hotwords, has_phrases
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.inputs import BOUNDARY, LETTER, MARK, SPACE, UNKNOWN_ENTRY, Symbol
from ctcfusion.search.trie import OUTSIDE, ROOT, child

# Flags of `Prefix.skipped_marks`
_VOCABULARY_SKIPPED = 1
_HOTWORDS_SKIPPED = 2

_MOST_MARKS = 0xFFFF  # what `Prefix.marks` can hold


@inline
def _forget_marks(prefix: Prefix) -> None:
    prefix.marks = 0
    prefix.skipped_marks = 0


@compiled
def _add_mark(search: Search, prefix: Prefix, symbol: Symbol) -> None:
    """Punctuation is followed where a word or hotword has it, and else passed over."""
    prefix.text = mix(prefix.text, symbol.value)
    prefix.marks = min(prefix.marks + symbol.letters, _MOST_MARKS)
    node = child(search.tables.trie, prefix.node, symbol.byte)
    if node == OUTSIDE:
        prefix.skipped_marks |= _VOCABULARY_SKIPPED
    else:
        prefix.node = node
    hotwords = search.config.hotwords
    if has_phrases(hotwords) and child(hotwords.trie, prefix.hot_state, symbol.hotword_byte) != OUTSIDE:
        advance_hotwords(hotwords, prefix, symbol.hotword_byte)
    else:
        prefix.skipped_marks |= _HOTWORDS_SKIPPED


@compiled
def _resume_after_marks(search: Search, prefix: Prefix, symbol: Symbol) -> None:
    """A letter follows punctuation, which therefore leads the word or is inside it."""
    if prefix.letters:
        prefix.letters += prefix.marks
        if prefix.skipped_marks & _VOCABULARY_SKIPPED:
            prefix.node = OUTSIDE
        if prefix.skipped_marks & _HOTWORDS_SKIPPED:
            prefix.hot_state = ROOT
    elif child(search.tables.trie, prefix.node, symbol.byte) == OUTSIDE:
        prefix.node = ROOT
    _forget_marks(prefix)


@inline
def _add_letter(search: Search, prefix: Prefix, symbol: Symbol) -> None:
    if prefix.marks:
        _resume_after_marks(search, prefix, symbol)
    prefix.node = child(search.tables.trie, prefix.node, symbol.byte)
    prefix.letters += symbol.letters
    prefix.text = mix(prefix.text, symbol.value)
    if has_phrases(search.config.hotwords):
        advance_hotwords(search.config.hotwords, prefix, symbol.hotword_byte)


@inline
def finish_entry(search: Search, prefix: Prefix, entry: int, symbol: int) -> bool:
    """Score a whole word, and stand between words. False if its score is not to be had yet."""
    unknown_factor = length_factor(prefix.letters)
    hotwords = search.config.hotwords
    if has_phrases(hotwords):
        advance_hotwords(hotwords, prefix, SPACE)
        unknown_factor *= not hotwords.states[prefix.hot_state].ends_listed_word
    prefix.entry = entry
    prefix.node = ROOT
    prefix.letters = 0
    return not search.tables.scores_words or score_entry(search, prefix, entry, unknown_factor, symbol)


@compiled
def _finish_word(search: Search, prefix: Prefix, symbol: int) -> bool:
    if prefix.node == ROOT and not prefix.marks:
        return True
    entry = search.tables.trie.nodes[prefix.node].entry
    has_only_marks = prefix.marks and not prefix.letters
    prefix.text = mix(prefix.text, SPACE)
    _forget_marks(prefix)
    if entry == UNKNOWN_ENTRY:
        if has_only_marks:
            prefix.node = ROOT
            return True
        if search.tables.closed:
            return False
    return finish_entry(search, prefix, entry, symbol)


@inline
def follow_label(search: Search, prefix: Prefix, label: int) -> bool:
    """False if the vocabulary forbids the label, or a score is not to be had yet."""
    tables = search.tables
    for at in range(tables.labels[label].first_symbol, tables.labels[label].end_symbol):
        symbol = tables.symbols[at]
        if symbol.kind == LETTER:
            _add_letter(search, prefix, symbol)
        elif symbol.kind == BOUNDARY:
            if not _finish_word(search, prefix, at):
                return False
        elif symbol.kind == MARK:
            _add_mark(search, prefix, symbol)
        elif not score_entry(search, prefix, int64(symbol.value), 1.0, at):
            return False
    return not (tables.closed and prefix.node == OUTSIDE)


@inline
def can_end(search: Search, prefix: Prefix) -> bool:
    """Whether the closing label is allowed after it."""
    tables = search.tables
    if not tables.closed or prefix.node == ROOT:
        return True
    return not tables.has_pronunciations and tables.trie.nodes[prefix.node].entry != UNKNOWN_ENTRY
