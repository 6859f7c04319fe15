"""Shallow fusion: what the language models add to a prefix, and what they are expected to add."""

import math

import numpy as np

from ctcfusion.jit import compiled, inline
from ctcfusion.lm.unknown_words import length_factor
from ctcfusion.search.beam.memo import NO_ROW, answer_of, find_row, prefetch_answer, unknown_word_key
from ctcfusion.search.beam.state import Prefix, Search
from ctcfusion.search.inputs import SENTENCE_END, UNKNOWN_ENTRY
from ctcfusion.search.status import ASKING_PYTHON, MEMO_FULL
from ctcfusion.search.trie import OUTSIDE, ROOT

_LN_10 = math.log(10)


@inline
def add_word_bonus(prefix: Prefix, bonus: float) -> None:
    prefix.word_part += bonus
    prefix.base += bonus


@inline
def _interpolated(search: Search, row: int) -> tuple[float, bool]:
    """The log10 probability under a linear mixture, and whether all its models lack the word."""
    probability = 0.0
    for model in range(len(search.tables.models)):
        answer = answer_of(search.memo, search.tables, row, model)
        if not answer.is_unknown:
            probability += search.config.scales[model].share * math.exp(answer.log10 * _LN_10)
    if probability > 0:
        return math.log(probability) / _LN_10, False
    fallback = answer_of(search.memo, search.tables, row, search.config.fallback_model)
    return fallback.log10, fallback.is_unknown != 0


@compiled
def score_entry(search: Search, prefix: Prefix, entry: int, unknown_factor: float, symbol: int) -> bool:
    """Add the models' scores and the word bonus. False, with `search.status` set, if they are not to be had yet."""
    tables = search.tables
    memo = search.memo
    config = search.config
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
    mixed = _interpolated(search, row) if tables.interpolates else (0.0, False)
    for model in range(len(tables.models)):
        scales = config.scales[model]
        answer = answer_of(memo, tables, row, model)
        log10, is_unknown = mixed if tables.interpolates else (answer.log10, answer.is_unknown != 0)
        score += (scales.sentence_end if entry == SENTENCE_END else scales.word) * log10
        score += scales.unknown * is_unknown * unknown_factor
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
