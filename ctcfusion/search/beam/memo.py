"""The one language model operation, (state, entry) -> (scores, state), and its memo.

A row is one answer, and stands for the state that it led to. Row 0 is the start state. Scores are kept
raw, so rows stay good when the weights change.
"""

import numpy as np

from ctcfusion.jit import Array, Record, Struct, compiled, f8, i4, inline, int64, struct, u8
from ctcfusion.lm.kenlm.lookup import Context, prefetch_entries, score_word
from ctcfusion.search.hashing import SEED, mix
from ctcfusion.search.inputs import Settings, Tables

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


@struct
class Memo(Struct):
    rows: Array[Row]
    answers: Array[Answer]  # [row, model]
    contexts: Array[Context]  # [row, `Tables.history_offsets`]
    count: int
    answered: int  # rows from here on wait for Python
    slots: Array[i4]  # a hash table of rows, 0 where empty


@compiled
def _hash_state(memo: Memo, t: Tables, row: int) -> None:
    state, models = SEED, len(t.models)
    for model in range(models):
        first = row * t.history_offsets[models] + t.history_offsets[model]
        for at in range(first, first + memo.answers[row * models + model].history_length):
            state = mix(state, memo.contexts[at].word + 1)
        state = mix(state, 0)
    memo.rows[row].state = state


@inline
def set_start(memo: Memo, t: Tables, settings: Settings) -> None:
    for at in range(len(settings.start)):
        memo.contexts[at] = settings.start[at]
    for model in range(len(t.models)):
        memo.answers[model].history_length = settings.weights[model].start_length
    _hash_state(memo, t, 0)


@compiled
def _answer(memo: Memo, t: Tables, source: int, entry: int, row: int) -> None:
    models = len(t.models)
    for model in range(models):
        answer, word = memo.answers[row * models + model], t.word_ids[entry * models + model]
        answer.is_unknown = word < 0
        if len(t.models[model].levels):
            size, offset = t.history_offsets[models], t.history_offsets[model]
            length = memo.answers[source * models + model].history_length
            answer.log10, answer.history_length = score_word(
                t.models[model], memo.contexts, source * size + offset, length, max(word, ~word),
                row * size + offset,
            )  # fmt: skip
    _hash_state(memo, t, row)


@compiled
def prefetch_answer(memo: Memo, t: Tables, source: int, entry: int) -> None:
    models = len(t.models)
    for model in range(models):
        if len(t.models[model].levels):
            word, history = (
                t.word_ids[entry * models + model],
                source * t.history_offsets[models] + t.history_offsets[model],
            )
            length = memo.answers[source * models + model].history_length
            prefetch_entries(t.models[model], memo.contexts, history, length, max(word, ~word))


@inline
def find_row(memo: Memo, t: Tables, source: int, entry: int, spelling: u8) -> int:
    """The answer for `entry` after the state `source`; NO_ROW if that needs a new row and there is none."""
    question = mix(mix(memo.rows[source].state, entry), spelling)
    mask = len(memo.slots) - 1
    slot = int64(question >> np.uint64(36)) & mask
    while memo.slots[slot]:
        if memo.rows[memo.slots[slot]].question == question:
            return memo.slots[slot]
        slot = (slot + 1) & mask
    row = memo.count
    if row == len(memo.rows):
        return NO_ROW
    memo.slots[slot], memo.count = row, row + 1
    memo.rows[row].question, memo.rows[row].source, memo.rows[row].entry = question, source, entry
    _answer(memo, t, source, entry, row)
    if not t.asks_python:
        memo.answered = memo.count
    return row
