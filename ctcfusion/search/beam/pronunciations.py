"""Extending a prefix where the lexicon lists the labels of each word, as with phones.

The trie then holds labels and not letters. A word ends where its labels do, and only then is its text known.
"""

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.search.arithmetic import mix
from ctcfusion.search.beam.candidates import offer
from ctcfusion.search.beam.fusion import TOKEN, add_word_bonus, score_entry
from ctcfusion.search.beam.hotwords import advance_hotwords, end_hot_word, has_phrases, letters_in
from ctcfusion.search.beam.spelling import finish_entry
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.inputs import SPACE, UNIT
from ctcfusion.search.objective import counts_separators, entry_bonus
from ctcfusion.search.scan.frames import ANY_ENTRY
from ctcfusion.search.status import CANDIDATES_FULL
from ctcfusion.search.trie import OUTSIDE, ROOT, child


@inline
def _follow_pronunciation(search: Search, prefix: Prefix, label: int) -> bool:
    """False if no word goes on with the label, or a score is not to be had yet."""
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
    """The hotwords catch up with the word's letters here. False if its score is not to be had yet."""
    config = search.config
    pronunciations = search.tables.pronunciations
    texts = pronunciations.hotword_texts
    prefix.text = mix(prefix.text, pronunciations.words[entry])
    for at in range(texts.bounds[entry], texts.bounds[entry + 1] - 1):
        prefix.letters += letters_in(texts.text[at])
        if has_phrases(config.hotwords):
            if texts.text[at] == SPACE:
                end_hot_word(search, prefix)
            else:
                advance_hotwords(search, prefix, texts.text[at])
    if not len(search.tables.models):  # otherwise the bonus comes with their scores
        add_word_bonus(prefix, config.word_bonus)
    is_last_entry = entry == len(pronunciations.homophones) - 1  # which is `Lexicon.unlisted`, if there is one
    add_word_bonus(prefix, entry_bonus(config.objective, is_last_entry))
    return finish_entry(search, prefix, entry, int64(0))


@inline
def _is_wanted(search: Search, entry: int) -> bool:
    """Whether a known text lets this word end here or, for entry 0, lets the pronunciation go on."""
    required = search.required_entry
    words = search.tables.pronunciations.words
    if required == ANY_ENTRY:
        return True
    return words[entry] == words[abs(required)] if entry else required < 0


@inline
def _offer_separator(search: Search, prefix: Prefix, label: int) -> None:
    """Between words, any number of them may come."""
    if counts_separators(search.config.objective):
        if label < search.tables.closing_label:
            return
        prefix.text = mix(prefix.text, SPACE)
    offer(search, prefix)


@compiled
def offer_pronounced(search: Search, label: int) -> None:
    """Take the next free candidate through the label. Each word that ends with it forks off; the rest go on."""
    tables = search.tables
    candidates = search.candidates
    spare = len(candidates) - 1
    candidates[spare] = candidates[search.count]
    if candidates[spare].node == ROOT and tables.labels[label].is_separator:
        _offer_separator(search, candidates[search.count], label)
        if label >= tables.closing_label:
            return
    if not _follow_pronunciation(search, candidates[spare], label):
        return
    is_between_words = candidates[spare].node == ROOT
    node = tables.trie.nodes[candidates[spare].node]
    entry = node.entry
    goes_on = is_between_words or (node.children > 0 and label < tables.closing_label)
    while entry or goes_on:
        if search.count + search.size >= spare:
            search.status = CANDIDATES_FULL
            return
        candidates[search.count] = candidates[spare]
        prefix = candidates[search.count]
        if _is_wanted(search, entry) and (not entry or _finish_pronounced_word(search, prefix, int64(entry))):
            offer(search, prefix)
        goes_on = goes_on and entry != 0
        entry = tables.pronunciations.homophones[entry]
