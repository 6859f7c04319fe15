"""Shallow fusion: what the language models add to a prefix, and what they are expected to add."""

import math

import numpy as np

from ctcfusion.jit import compiled, inline, int64
from ctcfusion.lm.unknown_words import cost_by_length
from ctcfusion.search.inputs import SENTENCE_END, UNKNOWN_ENTRY, ModelScales, SearchConfig, Tables
from ctcfusion.search.memo import NO_ROW, Answer, Memo, answer_of, find_row, prefetch_answer, unknown_word_key
from ctcfusion.search.state import ASKING_PYTHON, MEMO_FULL, Doubt, Prefix, Search
from ctcfusion.search.trie import OUTSIDE, ROOT
from ctcfusion.search.unknown_words import expected_spelling, spelling_score

# What an entry is, which says what it pays if a model lacks it
WORD = 0
LEXICON_WORD = 1
HOTWORD = 2
TOKEN = 3

_LN_10 = math.log(10)
_OTHER_CASE = -1.5  # in log10: about one word in thirty is not in its usual case. It holds for `unigrams` too.
_ATTACHED_LETTER = -2.0  # in log10: dear enough that it does not pay to glue a further word onto a name


@inline
def add_word_bonus(prefix: Prefix, bonus: float) -> None:
    prefix.word_part += bonus
    prefix.base += bonus


@inline
def _add_model_score(doubt: Doubt, prefix: Prefix, score: float) -> None:
    prefix.lm_part += score
    prefix.base += doubt.scale * score


@inline
def character_gain(config: SearchConfig, doubt: Doubt, information: float) -> float:
    """Return what `add_characters` adds to a score."""
    return (config.character_bonus + doubt.scale * config.character_score) * information


@inline
def add_characters(config: SearchConfig, doubt: Doubt, prefix: Prefix, information: float) -> None:
    """Where beta sets itself, pay the characters a share of their information."""
    add_word_bonus(prefix, config.character_bonus * information)
    _add_model_score(doubt, prefix, config.character_score * information)


@inline
def add_space(search: Search, prefix: Prefix) -> None:
    """Pay for a space in the text, or for its end. Punctuation that stands alone before it pays as a word does."""
    add_characters(search.config, search.doubt[0], prefix, search.tables.space_information)
    _add_model_score(search.doubt[0], prefix, search.config.word_score)


@inline
def _interpolated(search: Search, row: int) -> float:
    """Return the probability under a linear mixture. It is zero if all its models lack the word."""
    probability = 0.0
    for model in range(len(search.tables.models)):
        answer = answer_of(search.memo, search.tables, row, model)
        if not answer.is_unknown:
            probability += search.config.scales[model].share * math.exp(answer.log10 * _LN_10)
    return probability


@inline
def _attached_cost(prefix: Prefix, scales: ModelScales, listed_letters: int) -> float:
    """Return the cost of a word of a favoured phrase with more written onto it, as in Okonkwo's."""
    if not listed_letters:
        return -math.inf
    return scales.listed_word + _ATTACHED_LETTER * max(prefix.letters - listed_letters, 0)


@compiled
def _unknown_cost(search: Search, prefix: Prefix, scales: ModelScales, answer: Answer, kind: int, symbol: int) -> float:
    """Return what is added, in log10, to the answer of a model that lacks the entry."""
    if not scales.spells:
        return 0.0 if kind == HOTWORD else cost_by_length(scales.offset, prefix.letters * (kind != TOKEN))
    if answer.has_ngrams:
        return 0.0 if kind == HOTWORD else _OTHER_CASE
    if kind != WORD:
        return scales.listed_word
    spelled = scales.new_word + spelling_score(search, prefix, symbol, False)
    return max(spelled, _attached_cost(prefix, scales, prefix.listed_letters))


@compiled
def score_entry(search: Search, prefix: Prefix, entry: int, kind: int, symbol: int) -> bool:
    """Add the models' scores and a given beta to a prefix.

    If the scores are not to be had yet, set `control.status` and return False.
    """
    tables = search.tables
    memo = search.memo
    config = search.config
    spelling = unknown_word_key(tables, prefix.text) if entry == UNKNOWN_ENTRY else np.uint64(0)
    row = find_row(memo, tables, prefix.lm_state, entry, spelling)
    if row == NO_ROW:
        search.control.status = MEMO_FULL
        return False
    if row >= memo.answered:
        memo.rows[row].link = prefix.link
        memo.rows[row].symbol = symbol
        search.control.status = search.control.status or ASKING_PYTHON
        return False
    score = 0.0
    mixed = _interpolated(search, row) if tables.interpolates else 0.0
    for model in range(len(tables.models)):
        scales = config.scales[model]
        answer = answer_of(memo, tables, row, config.fallback_model if tables.interpolates else model)
        log10 = math.log(mixed) / _LN_10 if mixed > 0 else answer.log10
        if entry == SENTENCE_END:
            score += scales.sentence_end * max(log10, config.least_sentence_end)
        elif answer.is_unknown and mixed == 0:
            score += scales.word * (log10 + _unknown_cost(search, prefix, scales, answer, kind, symbol))
        else:
            score += scales.word * max(log10, config.least_word)
    _add_model_score(search.doubt[0], prefix, score)
    if entry != SENTENCE_END:  # the state stays open, so that the text can be continued
        prefix.lm_state = row
        add_word_bonus(prefix, config.word_bonus)
    return True


@inline
def prefetch_word(tables: Tables, memo: Memo, prefix: Prefix) -> None:
    """Ask ahead for the memory that finishing the word reads, so that the waits of several prefixes overlap."""
    if tables.scores_words and prefix.node != ROOT:
        prefetch_answer(memo, tables, prefix.lm_state, tables.trie.nodes[prefix.node].entry)


@inline
def _unknown_look_ahead(search: Search, prefix: Prefix) -> float:
    config = search.config
    score = config.ahead_unknown
    listed_letters = int64(prefix.listed_letters)
    if prefix.hot_state != ROOT:  # it may become a hotword, which pays less
        listed_letters = max(listed_letters, config.hotwords.states[prefix.hot_state].letters)
    for model in range(len(config.scales)):
        scales = config.scales[model]
        if scales.spells:
            cost = scales.new_word + expected_spelling(search, prefix)
        else:
            cost = cost_by_length(scales.ahead_offset, prefix.letters)
        score += scales.word * max(cost, _attached_cost(prefix, scales, listed_letters))
    return score


@inline
def word_look_ahead(search: Search, prefix: Prefix) -> float:
    """Return what the word being written is expected to score. A word that has left the trie pays at once."""
    if prefix.node != OUTSIDE:
        return search.doubt[0].scale * search.config.ahead_scale * search.tables.trie.nodes[prefix.node].best_below
    return search.doubt[0].scale * _unknown_look_ahead(search, prefix) if search.tables.scores_words else 0.0
