"""The one language model operation, (state, entry) -> (scores, state), and its memo.

A row is one answer, and stands for the state that it led to. Row 0 is the start state. Scores are kept
raw, so rows stay good when the weights change. Only this module knows that a model may be a Python object:
its rows are left unanswered, for the runtime to fill in.
"""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f8, i4, inline, struct, u8
from ctcfusion.jit.arithmetic import SEED, home_slot, mix
from ctcfusion.lm.kenlm.lookup import UNKNOWN_WORD, Context, prefetch_entries, score_word
from ctcfusion.search.inputs import SearchConfig, Tables

NO_ROW = -1


class Row(Record):
    question: u8  # hashes
    state: u8
    # The question spelled out, for models in Python
    source: i4
    entry: i4
    link: i4  # an unknown word is read back from the labels up to here
    symbol: i4  # and then the label that this symbol is part of


class Answer(Record):
    log10: f8
    history_length: i4
    is_unknown: i4
    has_ngrams: i4  # the model scored the word itself, and not <unk>, though it may count as unknown


@struct
class Memo(Struct):
    rows: Array[Row]
    answers: Array[Answer]  # [row, model]
    contexts: Array[Context]  # [row, `Tables.history_offsets`]
    count: int
    answered: int  # rows from here on wait for Python
    slots: Array[i4]  # a hash table of rows, 0 where empty


@inline
def answer_of(memo: Memo, tables: Tables, row: int, model: int) -> Answer:
    return memo.answers[row * len(tables.models) + model]


@inline
def _history(tables: Tables, row: int, model: int) -> int:
    """Return where a model's contexts start in `Memo.contexts`."""
    return row * tables.history_offsets[len(tables.models)] + tables.history_offsets[model]


@inline
def _word_id(tables: Tables, entry: int, model: int) -> int:
    """Return an entry's id in a model. The id is complemented for a word that counts as unknown."""
    return tables.word_ids[entry * len(tables.models) + model]


@inline
def unknown_word_key(tables: Tables, text: u8) -> u8:
    """Return the key of an unknown word.

    To an n-gram model they are all one, but a model in Python may tell them apart.
    """
    return text if tables.asks_python else np.uint64(0)


@compiled
def _hash_state(memo: Memo, tables: Tables, row: int) -> None:
    state = SEED
    for model in range(len(tables.models)):
        first = _history(tables, row, model)
        for at in range(first, first + answer_of(memo, tables, row, model).history_length):
            state = mix(state, memo.contexts[at].word + 1)
        state = mix(state, 0)
    memo.rows[row].state = state


@inline
def set_start(memo: Memo, tables: Tables, config: SearchConfig) -> None:
    for at in range(len(config.start)):
        memo.contexts[at] = config.start[at]
    for model in range(len(tables.models)):
        memo.answers[model].history_length = config.scales[model].start_length
    _hash_state(memo, tables, 0)


@compiled
def _ask_ngrams(memo: Memo, tables: Tables, source: int, entry: int, row: int) -> None:
    for model in range(len(tables.models)):
        answer = answer_of(memo, tables, row, model)
        word = _word_id(tables, entry, model)
        answer.is_unknown = word < 0
        answer.has_ngrams = max(word, ~word) != UNKNOWN_WORD
        if len(tables.models[model].levels):
            history = _history(tables, source, model)
            length = answer_of(memo, tables, source, model).history_length
            answer.log10, answer.history_length = score_word(
                tables.models[model], memo.contexts, history, length, max(word, ~word), _history(tables, row, model)
            )
    _hash_state(memo, tables, row)


@compiled
def prefetch_answer(memo: Memo, tables: Tables, source: int, entry: int) -> None:
    for model in range(len(tables.models)):
        if len(tables.models[model].levels):
            word = _word_id(tables, entry, model)
            history = _history(tables, source, model)
            length = answer_of(memo, tables, source, model).history_length
            prefetch_entries(tables.models[model], memo.contexts, history, length, max(word, ~word))


@inline
def find_row(memo: Memo, tables: Tables, source: int, entry: int, spelling: u8) -> int:
    """Return the row that answers for `entry` after the state `source`, or NO_ROW if the memo is full."""
    question = mix(mix(memo.rows[source].state, entry), spelling)
    mask = len(memo.slots) - 1
    slot = home_slot(question, mask)
    while memo.slots[slot]:
        if memo.rows[memo.slots[slot]].question == question:
            return memo.slots[slot]
        slot = (slot + 1) & mask
    row = memo.count
    if row == len(memo.rows):
        return NO_ROW
    memo.count += 1
    memo.slots[slot] = row
    memo.rows[row].question = question
    memo.rows[row].source = source
    memo.rows[row].entry = entry
    _ask_ngrams(memo, tables, source, entry, row)
    if not tables.asks_python:
        memo.answered = memo.count
    return row
