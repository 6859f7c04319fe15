"""What a label does to a prefix: its symbols spell the word, finish it, and advance the hotwords."""

import numpy as np

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.beam.memo import NO_ROW, find_row, prefetch_answer
from ctcfusion.search.beam.state import ASKING_PYTHON, MEMO_FULL, Prefix, Search
from ctcfusion.search.hashing import mix
from ctcfusion.search.inputs import BOUNDARY, LETTER, MARK, SENTENCE_END, SPACE, UNKNOWN_ENTRY, Hotwords, Symbol
from ctcfusion.search.trie import OUTSIDE, ROOT, child

_VOCABULARY_SKIPPED, _HOTWORDS_SKIPPED = 1, 2


@inline
def length_factor(letters: int) -> float:
    """A long unknown word pays for its length; otherwise gluing its neighbours onto it would be cheap."""
    return max(1.0, letters * (1 / 6))


@inline
def next_hot_state(hotwords: Hotwords, state: int, byte: int) -> int:
    following = child(hotwords.trie, state, byte)
    while following == OUTSIDE and state != ROOT:
        state = hotwords.states[state].fallback
        following = child(hotwords.trie, state, byte)
    return ROOT if following == OUTSIDE else following


@inline
def _advance_hotwords(hotwords: Hotwords, prefix: Prefix, byte: int) -> None:
    prefix.hot_state = next_hot_state(hotwords, prefix.hot_state, byte)
    state = hotwords.states[prefix.hot_state]
    prefix.hotword_part += state.bonus
    prefix.base += state.bonus
    prefix.credit = state.credit


@compiled
def _add_mark(s: Search, prefix: Prefix, symbol: Symbol) -> None:
    """Punctuation is followed where a word or hotword has it, and else passed over."""
    prefix.text = mix(prefix.text, symbol.value)
    prefix.marks = min(prefix.marks + symbol.letters, 0xFFFF)
    node = child(s.tables.trie, prefix.node, symbol.byte)
    if node == OUTSIDE:
        prefix.skipped_marks |= _VOCABULARY_SKIPPED
    else:
        prefix.node = node
    hotwords = s.settings.hotwords
    if len(hotwords.states) and child(hotwords.trie, prefix.hot_state, symbol.hotword_byte) != OUTSIDE:
        _advance_hotwords(hotwords, prefix, symbol.hotword_byte)
    else:
        prefix.skipped_marks |= _HOTWORDS_SKIPPED


@compiled
def _resume_after_marks(s: Search, prefix: Prefix, symbol: Symbol) -> None:
    """A letter follows punctuation, which therefore leads the word or is inside it."""
    if prefix.letters:
        prefix.letters += prefix.marks
        if prefix.skipped_marks & _VOCABULARY_SKIPPED:
            prefix.node = OUTSIDE
        if prefix.skipped_marks & _HOTWORDS_SKIPPED:
            prefix.hot_state = ROOT
    elif child(s.tables.trie, prefix.node, symbol.byte) == OUTSIDE:
        prefix.node = ROOT
    prefix.marks = prefix.skipped_marks = 0


@inline
def _add_letter(s: Search, prefix: Prefix, symbol: Symbol) -> None:
    if prefix.marks:
        _resume_after_marks(s, prefix, symbol)
    prefix.node = child(s.tables.trie, prefix.node, symbol.byte)
    prefix.letters += symbol.letters
    if not s.tables.spelled:
        prefix.text = mix(prefix.text, symbol.value)
        if len(s.settings.hotwords.states):
            _advance_hotwords(s.settings.hotwords, prefix, symbol.hotword_byte)


@compiled
def _score_entry(s: Search, prefix: Prefix, entry: int, unknown_factor: float, symbol: int) -> bool:
    """Add the models' scores and the word bonus. False, with `s.status` set, if they are not to be had yet."""
    t, memo, settings = s.tables, s.memo, s.settings
    spelling = prefix.text if t.asks_python and entry == UNKNOWN_ENTRY else np.uint64(0)
    row = find_row(memo, t, prefix.lm_state, entry, spelling)
    if row == NO_ROW:
        s.status = MEMO_FULL
        return False
    if row >= memo.answered:
        memo.rows[row].link, memo.rows[row].symbol = prefix.link, symbol
        s.status = s.status or ASKING_PYTHON
        return False
    score, models = 0.0, len(t.models)
    for model in range(models):
        weights, answer = settings.weights[model], memo.answers[row * models + model]
        score += (weights.sentence_end if entry == SENTENCE_END else weights.word) * answer.log10
        score += weights.unknown * answer.is_unknown * unknown_factor
    prefix.lm_part += score
    prefix.base += score
    if entry != SENTENCE_END:  # the state stays open, so that the text can be continued
        prefix.lm_state = row
        prefix.word_part += settings.word_bonus
        prefix.base += settings.word_bonus
    return True


@inline
def _finish_entry(s: Search, prefix: Prefix, entry: int, symbol: int) -> bool:
    unknown_factor = length_factor(prefix.letters)
    hotwords = s.settings.hotwords
    if len(hotwords.states):
        _advance_hotwords(hotwords, prefix, SPACE)
        unknown_factor *= not hotwords.states[prefix.hot_state].ends_listed_word
    prefix.entry, prefix.node, prefix.letters = entry, ROOT, 0
    return not s.tables.scores_words or _score_entry(s, prefix, entry, unknown_factor, symbol)


@compiled
def _finish_word(s: Search, prefix: Prefix, symbol: int) -> bool:
    if prefix.node == ROOT and not prefix.marks:
        return True
    entry, only_marks = s.tables.trie.nodes[prefix.node].entry, prefix.marks and not prefix.letters
    prefix.text, prefix.marks, prefix.skipped_marks = mix(prefix.text, SPACE), 0, 0
    if only_marks and entry == UNKNOWN_ENTRY:
        prefix.node = ROOT
        return True
    return not (s.tables.closed and entry == UNKNOWN_ENTRY) and _finish_entry(s, prefix, entry, symbol)


@compiled
def finish_spelled_word(s: Search, prefix: Prefix, entry: int) -> bool:
    """The word's letters are known only now, so the hotwords catch up with them here."""
    settings, texts = s.settings, s.tables.hotword_texts
    prefix.text, prefix.letters = mix(prefix.text, s.tables.entry_words[entry]), 0
    for at in range(texts.bounds[entry], texts.bounds[entry + 1] - 1):
        prefix.letters += texts.text[at] & 0xC0 != 0x80  # not a continuation byte
        if len(settings.hotwords.states):
            _advance_hotwords(settings.hotwords, prefix, texts.text[at])
    bonus = 0.0 if len(s.tables.models) else settings.word_bonus
    if entry == len(s.tables.homophones) - 1:
        bonus += settings.unlisted_bonus
    prefix.word_part += bonus
    prefix.base += bonus
    return _finish_entry(s, prefix, entry, 0)


@inline
def follow_label(s: Search, prefix: Prefix, label: int) -> bool:
    """False if the vocabulary forbids the label, or a score is not to be had yet."""
    t = s.tables
    for at in range(t.labels[label].first_symbol, t.labels[label].end_symbol):
        symbol = t.symbols[at]
        if symbol.kind == LETTER:
            _add_letter(s, prefix, symbol)
        elif symbol.kind == BOUNDARY:
            if not _finish_word(s, prefix, at):
                return False
        elif symbol.kind == MARK:
            _add_mark(s, prefix, symbol)
        elif not _score_entry(s, prefix, int64(symbol.value), 1.0, at):
            return False
    return not (t.closed and prefix.node == OUTSIDE)


@inline
def prefetch_word(s: Search, prefix: Prefix) -> None:
    """Ask ahead for the memory that finishing the word reads, so that the waits of several prefixes overlap."""
    if s.tables.scores_words and prefix.node != ROOT:
        prefetch_answer(s.memo, s.tables, prefix.lm_state, s.tables.trie.nodes[prefix.node].entry)


@inline
def look_ahead(s: Search, prefix: Prefix) -> float:
    """What the word being written is expected to score. A word that has left the trie pays at once."""
    settings = s.settings
    if prefix.node != OUTSIDE:
        return settings.ahead_scale * s.tables.trie.nodes[prefix.node].best_below
    if prefix.hot_state != ROOT:
        return settings.ahead_unknown
    return settings.ahead_unknown + settings.ahead_unknown_length * length_factor(prefix.letters)


@inline
def can_end(s: Search, prefix: Prefix) -> bool:
    t = s.tables
    return not t.closed or prefix.node == ROOT or (not t.spelled and t.trie.nodes[prefix.node].entry != 0)
