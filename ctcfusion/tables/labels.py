"""The labels as runs of symbols, and the facts about each that the search looks up."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ctcfusion.lm.source import Source
from ctcfusion.search.inputs import APOSTROPHE, BOUNDARY, BREAK, FIRST_ENTRY, MARK, UNIT, Label, Strings, Symbol, Tables
from ctcfusion.tables import units
from ctcfusion.tables.symbols import SymbolFields
from ctcfusion.tables.vocabulary import entry_ids
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.scripts import is_mark, is_wide
from ctcfusion.text.word_list import WordList

_WIDE_FACTOR = 2  # on the information of a Chinese or Japanese character, which is a word as well as a label
_MARK_FACTOR = 0.5  # on that of punctuation, for which a model of words does not pay
_MOST_BREAKS = 6  # in one label; each doubles its candidates
SymbolRuns = list[list[SymbolFields]]


def add_tokens(alphabet: Alphabet, sources: Sequence[Source], runs: SymbolRuns) -> tuple[WordList, np.ndarray]:
    """Make each label score its tokens. Return their names, and `Tables.word_ids` for them."""
    tokens, are_text = units.label_tokens(alphabet, sources[0])
    entries = {token: entry for entry, token in enumerate(dict.fromkeys(itertools.chain(*tokens)), FIRST_ENTRY)}
    names = WordList.from_strings(entries)
    word_ids = entry_ids(sources, names, alphabet._orthography.lower if are_text else None)

    is_known = word_ids.max(axis=1) >= 0
    for run, own_tokens, piece in zip(runs, tokens, alphabet.pieces, strict=False):
        for token in own_tokens:
            is_space_or_mark = are_text and (piece == " " or all(map(is_mark, token)))
            if is_known[entries[token]] or not is_space_or_mark:
                run.append(SymbolFields(UNIT, value=entries[token]))

    written = {token.lower() for token in entries}
    for source in sources:
        what = f"the language model {source.name}, read as one of tokens"
        units.check_fit(alphabet, source.likeliest_words, lambda word: word.lower() in written, what)
    return names, word_ids


def set_labels(tables: Tables, alphabet: Alphabet, runs: SymbolRuns, separators: list[bool]) -> None:
    """Fill in the tables of the labels. `runs` and `separators` cover the two closing labels too."""
    labels = _label_records(runs, separators, has_words=bool(tables.scores_words or tables.closed))
    texts = WordList.from_strings([*alphabet.pieces, " ", ""])
    tables.labels = labels
    _set_information(tables, alphabet)
    tables.symbols = np.array([symbol for run in runs for symbol in run], Symbol.dtype)
    tables.label_texts = Strings(text=texts.text, bounds=texts.bounds)
    tables.canonical = np.array(alphabet._canonical, np.int32)
    tables.blank = alphabet.blank
    tables.first_silent_column = alphabet.pieces.index("")
    tables.closing_label = len(alphabet)
    tables.most_symbols = max(map(len, runs))
    tables.writes_boundaries = bool(
        labels["has_boundary"][: len(alphabet)].any() and labels["segmentations"].max() == 1
    )


def _set_information(tables: Tables, alphabet: Alphabet) -> None:
    """Set each label's information.

    A label is one choice among all of them, and a character has its share of the labels that it is part of.
    """
    pieces = alphabet.pieces
    uses = Counter("".join(pieces))
    lengths = Counter("".join(piece * len(piece) for piece in pieces))
    information = {character: math.log(len(pieces)) * count / lengths[character] for character, count in uses.items()}
    information |= {character: _WIDE_FACTOR * own for character, own in information.items() if is_wide(character)}
    if tables.scores_words:
        information |= {mark: _MARK_FACTOR * own for mark, own in information.items() if is_mark(mark)}
    tables.space_information = information.pop(" ", math.log(len(pieces)))
    tables.labels["information"][: len(pieces)] = [sum(information.get(own, 0) for own in piece) for piece in pieces]

    # The name of a phone may have several letters, and is printed as a word, but it is one sound.
    are_parts_of_words = alphabet.is_bpe and any(piece and " " not in piece for piece in pieces)
    tables.labels["characters"][: len(pieces)] = [len(piece) if are_parts_of_words else bool(piece) for piece in pieces]


def _label_records(runs: SymbolRuns, separators: list[bool], has_words: bool) -> np.ndarray:
    kinds = [[symbol.kind for symbol in run] for run in runs]
    labels = Label.zeros(len(runs))
    labels["end_symbol"] = np.cumsum([len(run) for run in runs])
    labels["first_symbol"][1:] = labels["end_symbol"][:-1]
    labels["hotword_bytes"] = [sum(map(_hotword_bytes, run)) for run in runs]
    labels["is_separator"] = separators
    labels["finishes_word"] = [own[:1] == [BOUNDARY] for own in kinds]
    labels["has_boundary"] = np.logical_or([BOUNDARY in own for own in kinds], separators)
    labels["segmentations"] = [2 ** min(own.count(BREAK), _MOST_BREAKS) for own in kinds] if has_words else 1
    return labels


def _hotword_bytes(symbol: SymbolFields) -> int:
    """Count a symbol's bytes as hotwords read them. To hotwords, punctuation has a space on either side."""
    return 3 if symbol.kind == MARK or symbol.byte == APOSTROPHE else 1 + symbol.opens_hot_word
