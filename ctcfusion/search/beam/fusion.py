"""Shallow fusion: what the language models add to a prefix, and what they are expected to add."""

import numpy as np

from ctcfusion.jit import compiled, inline
from ctcfusion.lm.unknown_words import length_factor
from ctcfusion.search.beam.memo import NO_ROW, answer_of, find_row, prefetch_answer, unknown_word_key
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.inputs import SENTENCE_END, UNKNOWN_ENTRY
from ctcfusion.search.status import ASKING_PYTHON, MEMO_FULL
from ctcfusion.search.trie import OUTSIDE, ROOT


@inline
def add_word_bonus(prefix: Prefix, bonus: float) -> None:
    prefix.word_part += bonus
    prefix.base += bonus


@compiled
def score_entry(search: Search, prefix: Prefix, entry: int, unknown_factor: float, symbol: int) -> bool:
    """Add the models' scores and the word bonus. False, with `search.status` set, if they are not to be had yet."""
    tables, memo, config = search.tables, search.memo, search.config
    spelling = unknown_word_key(tables, prefix.text) if entry == UNKNOWN_ENTRY else np.uint64(0)
    row = find_row(memo, tables, prefix.lm_state, entry, spelling)
    if row == NO_ROW:
        search.status = MEMO_FULL
        return False
    if row >= memo.answered:
        memo.rows[row].link = prefix.link
        memo.rows[row].symbol = symbol
        search.status = search.status or ASKING_PYTHON
        return False
    score = 0.0
    for model in range(len(tables.models)):
        scales, answer = config.scales[model], answer_of(memo, tables, row, model)
        score += (scales.sentence_end if entry == SENTENCE_END else scales.word) * answer.log10
        score += scales.unknown * answer.is_unknown * unknown_factor
    prefix.lm_part += score
    prefix.base += score
    if entry != SENTENCE_END:  # the state stays open, so that the text can be continued
        prefix.lm_state = row
        add_word_bonus(prefix, config.word_bonus)
    return True


@inline
def prefetch_word(search: Search, prefix: Prefix) -> None:
    """Ask ahead for the memory that finishing the word reads, so that the waits of several prefixes overlap."""
    tables = search.tables
    if tables.scores_words and prefix.node != ROOT:
        prefetch_answer(search.memo, tables, prefix.lm_state, tables.trie.nodes[prefix.node].entry)


@inline
def word_look_ahead(search: Search, prefix: Prefix) -> float:
    """What the word being written is expected to score. A word that has left the trie pays at once."""
    config = search.config
    if prefix.node != OUTSIDE:
        return config.ahead_scale * search.tables.trie.nodes[prefix.node].best_below
    if prefix.hot_state != ROOT:  # it may be a hotword, which pays no offset
        return config.ahead_unknown
    return config.ahead_unknown + config.ahead_unknown_length * length_factor(prefix.letters)
