"""What a label does to a prefix: it spells the word, finishes it, and advances the hotwords and patterns.

A label is a run of symbols. In a script without spaces a word may end before any letter. A label then has several
*segmentations*: each bit of that number says whether the word ends at one of its breaks. Prefixes that differ only in
that print the same text.
"""

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.jit.arithmetic import mix
from ctcfusion.search.frames import ANY_ENTRY
from ctcfusion.search.fusion import HOTWORD, LEXICON_WORD, TOKEN, WORD, add_space, add_word_bonus, score_entry
from ctcfusion.search.hotword_matching import advance_hotwords, end_hot_word, has_phrases, letters_in, pass_joint
from ctcfusion.search.inputs import (
    APOSTROPHE,
    BOUNDARY,
    BREAK,
    LETTER,
    MARK,
    SPACE,
    UNIT,
    UNKNOWN_ENTRY,
    SearchConfig,
    Symbol,
    Tables,
)
from ctcfusion.search.objective import counts_separators, entry_bonus
from ctcfusion.search.patterns import DEAD, accepts, follow_pattern, is_given, next_state
from ctcfusion.search.prefixes import offer
from ctcfusion.search.state import (
    AFTER_UNSPACED,
    CANDIDATES_FULL,
    FINISH_TEXT,
    HAS_JOINT,
    MATCHES_WORD_PATTERN,
    VOCABULARY_SKIPPED,
    Candidates,
    Doubt,
    Prefix,
    Search,
)
from ctcfusion.search.trie import OUTSIDE, ROOT, child

_MOST_MARKS = 0xFF  # what `Prefix.marks` can hold


@compiled
def _add_mark(search: Search, prefix: Prefix, symbol: Symbol) -> None:
    """Add punctuation. It is followed in the trie where a word has it, and else passed over."""
    prefix.text = mix(prefix.text, symbol.value)
    prefix.marks = min(prefix.marks + symbol.letters, _MOST_MARKS)
    node = child(search.tables.trie, prefix.node, symbol.byte)
    if node == OUTSIDE:
        prefix.flags |= VOCABULARY_SKIPPED
    else:
        prefix.node = node
    if has_phrases(search.config.hotwords):
        pass_joint(search.config, search.doubt[0], prefix, int64(symbol.hot_byte))


@compiled
def _resume_after_marks(tables: Tables, prefix: Prefix, symbol: Symbol) -> None:
    """Go on with a letter after punctuation, which therefore leads the word or is inside it."""
    if prefix.letters:
        prefix.letters += prefix.marks
        prefix.flags |= HAS_JOINT
        if prefix.flags & VOCABULARY_SKIPPED:
            prefix.node = OUTSIDE
    elif child(tables.trie, prefix.node, symbol.byte) == OUTSIDE:
        prefix.node = ROOT
    prefix.marks = 0
    prefix.flags &= ~VOCABULARY_SKIPPED


@inline
def _add_hot_letter(config: SearchConfig, doubt: Doubt, prefix: Prefix, symbol: Symbol) -> None:
    if symbol.byte == APOSTROPHE:
        pass_joint(config, doubt, prefix, int64(APOSTROPHE))
        return
    if symbol.opens_hot_word:
        end_hot_word(config, doubt, prefix)
    advance_hotwords(config, doubt, prefix, symbol.hot_byte)


@inline
def _add_letter(search: Search, prefix: Prefix, symbol: Symbol) -> None:
    if prefix.marks:
        _resume_after_marks(search.tables, prefix, symbol)
    if has_phrases(search.config.hotwords):
        _add_hot_letter(search.config, search.doubt[0], prefix, symbol)
    prefix.node = child(search.tables.trie, prefix.node, symbol.byte)
    prefix.letters += symbol.letters
    prefix.flags |= HAS_JOINT * (symbol.byte == APOSTROPHE)
    prefix.text = mix(prefix.text, symbol.value)


@compiled
def _follow_word_pattern(tables: Tables, prefix: Prefix, at: int) -> None:
    """Move the word pattern on by a letter or a mark. As in the trie, punctuation around the word is passed over."""
    pattern = tables.word_pattern
    is_letter = tables.symbols[at].kind == LETTER
    state = next_state(pattern, prefix.word_state, pattern.classes[at])
    if is_letter or prefix.letters or state != DEAD:
        prefix.word_state = state
    if is_letter:
        prefix.flags &= ~MATCHES_WORD_PATTERN
    if accepts(pattern, state):
        prefix.flags |= MATCHES_WORD_PATTERN


@inline
def _stand_between_words(prefix: Prefix) -> None:
    prefix.node = ROOT
    prefix.letters = 0
    prefix.marks = 0
    prefix.listed_letters = 0
    prefix.flags = 0
    prefix.word_state = 0


@inline
def finish_entry(search: Search, prefix: Prefix, entry: int, symbol: int) -> bool:
    """Score a whole word, and stand between words. Return False if its score is not to be had yet."""
    tables = search.tables
    kind = LEXICON_WORD if tables.closed and entry != UNKNOWN_ENTRY else WORD
    if has_phrases(search.config.hotwords):
        end_hot_word(search.config, search.doubt[0], prefix)
        if 0 < prefix.letters <= prefix.listed_letters:
            kind = HOTWORD
    if tables.scores_words and not score_entry(search, prefix, entry, int64(kind), symbol):
        return False
    if tables.symbols[symbol].kind != BREAK:
        add_space(search, prefix)
    prefix.entry = entry
    _stand_between_words(prefix)
    return True


@compiled
def _finish_word(search: Search, prefix: Prefix, symbol: int) -> bool:
    if prefix.node == ROOT and not prefix.marks:
        return True
    entry = search.tables.trie.nodes[prefix.node].entry
    if entry >= search.tables.first_other_case and not search.config.spells:  # a given offset is for all such words
        entry = UNKNOWN_ENTRY
    has_only_marks = prefix.marks and not prefix.letters
    is_allowed = not search.tables.closed or prefix.flags & MATCHES_WORD_PATTERN != 0
    prefix.text = mix(prefix.text, SPACE)
    if entry == UNKNOWN_ENTRY:
        if has_only_marks:
            add_space(search, prefix)
            _stand_between_words(prefix)
            return True
        if not is_allowed:
            return False
    return finish_entry(search, prefix, entry, symbol)


@compiled
def _pass_break(search: Search, prefix: Prefix, at: int, ends_word: bool) -> bool:
    """Pass a place where a word may end without a space, and return False if the prefix is not possible.

    There is such a place if the next letter or the last is of a script without spaces.
    """
    starts_unspaced = search.tables.symbols[at].value
    is_place = prefix.letters > 0 and (starts_unspaced != 0 or prefix.flags & AFTER_UNSPACED != 0)
    if ends_word:
        if not is_place or not _finish_word(search, prefix, at):
            return False
        prefix.text = mix(prefix.text, BREAK)  # it is not the text that has a space here
    elif is_place and has_phrases(search.config.hotwords):  # to hotwords, every such place is a boundary
        end_hot_word(search.config, search.doubt[0], prefix)
    if starts_unspaced:
        prefix.flags |= AFTER_UNSPACED
    else:
        prefix.flags &= ~AFTER_UNSPACED
    return True


@inline
def _is_outside_lexicon(tables: Tables, prefix: Prefix) -> bool:
    if not tables.closed or prefix.node != OUTSIDE:
        return False
    may_match = prefix.word_state != DEAD or prefix.flags & MATCHES_WORD_PATTERN != 0
    return not (is_given(tables.word_pattern) and may_match)


@compiled
def follow_text_pattern(search: Search, prefix: Prefix, label: int) -> bool:
    """Move the pattern on, and return False if it forbids the label. Where the text ends, it must match."""
    pattern = search.config.pattern
    tables = search.tables
    prefix.pattern_state = follow_pattern(pattern, tables, prefix.pattern_state, label)
    ends_text = label > tables.closing_label or (
        label == tables.closing_label and search.control.tasks & FINISH_TEXT != 0
    )
    return accepts(pattern, prefix.pattern_state) if ends_text else prefix.pattern_state != DEAD


@inline
def follow_label(search: Search, prefix: Prefix, label: int, segmentation: int) -> bool:
    """Take a prefix through a label's symbols.

    Return False if the vocabulary or a pattern forbids the label, or if a score is not to be had yet.
    """
    tables = search.tables
    if is_given(search.config.pattern) and not follow_text_pattern(search, prefix, label):
        return False
    for at in range(tables.labels[label].first_symbol, tables.labels[label].end_symbol):
        symbol = tables.symbols[at]
        if symbol.kind <= MARK:
            if symbol.kind == LETTER:
                _add_letter(search, prefix, symbol)
            else:
                _add_mark(search, prefix, symbol)
            if is_given(tables.word_pattern):
                _follow_word_pattern(tables, prefix, at)
        elif symbol.kind == BOUNDARY:
            if not _finish_word(search, prefix, at):
                return False
        elif symbol.kind == BREAK:
            if not _pass_break(search, prefix, at, segmentation & 1 != 0):
                return False
            segmentation >>= 1
        elif not score_entry(search, prefix, int64(symbol.value), int64(TOKEN), at):
            return False
    return not _is_outside_lexicon(tables, prefix)


@inline
def may_end_word(tables: Tables, prefix: Prefix) -> bool:
    """Say whether a lexicon allows the letters since the last boundary as a word."""
    return prefix.flags & MATCHES_WORD_PATTERN != 0 or tables.trie.nodes[prefix.node].entry != UNKNOWN_ENTRY


# --- A lexicon may list the labels of each word, as with phones. The trie then holds labels and not letters.
# A word ends where its labels do, and only then is its text known.


@inline
def _follow_pronunciation(search: Search, prefix: Prefix, label: int) -> bool:
    """Take a prefix through a label. Return False if no word goes on with it, or if a score is not to be had yet."""
    tables = search.tables
    for at in range(tables.labels[label].first_symbol, tables.labels[label].end_symbol):
        symbol = tables.symbols[at]
        if symbol.kind != UNIT:
            prefix.node = child(tables.trie, prefix.node, symbol.byte)
        elif not score_entry(search, prefix, int64(symbol.value), int64(TOKEN), at):
            return False
    return prefix.node != OUTSIDE


@compiled
def _finish_pronounced_word(search: Search, prefix: Prefix, entry: int) -> bool:
    """Score a word, and let the hotwords catch up with its letters. Return False if its score is not to be had yet."""
    config = search.config
    pronunciations = search.tables.pronunciations
    texts = pronunciations.hotword_texts
    prefix.text = mix(prefix.text, pronunciations.words[entry])
    for at in range(texts.bounds[entry], texts.bounds[entry + 1] - 1):
        prefix.letters += letters_in(texts.text[at])
        if has_phrases(config.hotwords):
            if texts.text[at] == SPACE:
                end_hot_word(config, search.doubt[0], prefix)
            else:
                advance_hotwords(config, search.doubt[0], prefix, texts.text[at])
    if not len(search.tables.models):  # otherwise the bonus comes with their scores
        add_word_bonus(prefix, config.word_bonus)
    is_last_entry = entry == len(pronunciations.homophones) - 1  # which is `Lexicon.unlisted`, if there is one
    add_word_bonus(prefix, entry_bonus(config.objective, is_last_entry))
    return finish_entry(search, prefix, entry, int64(0))


@inline
def _is_wanted(tables: Tables, candidates: Candidates, entry: int) -> bool:
    """Say whether a known text lets this word end here or, for entry 0, lets the pronunciation go on."""
    required = candidates.required_entry
    words = tables.pronunciations.words
    if required == ANY_ENTRY:
        return True
    return words[entry] == words[abs(required)] if entry else required < 0


@inline
def _offer_separator(search: Search, prefix: Prefix, label: int) -> None:
    """Offer a prefix with a separator added. Any number of separators may come between two words."""
    if counts_separators(search.config.objective):
        if label < search.tables.closing_label:
            return
        prefix.text = mix(prefix.text, SPACE)
    offer(search, prefix)


@compiled
def offer_pronounced(search: Search, label: int) -> None:
    """Take the next free candidate through the label. Each word that ends with it forks off; the rest go on."""
    tables = search.tables
    prefixes = search.candidates.prefixes
    spare = len(prefixes) - 1
    prefixes[spare] = prefixes[search.candidates.count]
    if prefixes[spare].node == ROOT and tables.labels[label].is_separator:
        _offer_separator(search, prefixes[search.candidates.count], label)
        if label >= tables.closing_label:
            return
    if not _follow_pronunciation(search, prefixes[spare], label):
        return
    is_between_words = prefixes[spare].node == ROOT
    node = tables.trie.nodes[prefixes[spare].node]
    entry = node.entry
    goes_on = is_between_words or (node.children > 0 and label < tables.closing_label)
    while entry or goes_on:
        if search.candidates.count + search.beam.size >= spare:
            search.control.status = CANDIDATES_FULL
            return
        prefixes[search.candidates.count] = prefixes[spare]
        prefix = prefixes[search.candidates.count]
        if _is_wanted(tables, search.candidates, entry) and (
            not entry or _finish_pronounced_word(search, prefix, int64(entry))
        ):
            offer(search, prefix)
        goes_on = goes_on and entry != 0
        entry = tables.pronunciations.homophones[entry]


# --- The rest of the search sees no difference between the two kinds of vocabulary.


@inline
def offer_extension(search: Search, prefix: Prefix, label: int, segmentation: int) -> None:
    """Take a prefix, which lies in the first free place among the candidates, through one more label."""
    if search.tables.has_pronunciations:
        offer_pronounced(search, label)
    elif follow_label(search, prefix, label, segmentation):
        offer(search, prefix)


@inline
def can_end(tables: Tables, config: SearchConfig, prefix: Prefix) -> bool:
    """Say whether the text may end with this prefix. A pronounced word that is complete has forked off already."""
    pattern = config.pattern
    if is_given(pattern) and not accepts(pattern, prefix.pattern_state):
        return False
    if not tables.closed or prefix.node == ROOT:
        return True
    return not tables.has_pronunciations and may_end_word(tables, prefix)
