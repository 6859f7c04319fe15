"""Puts the tables together."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctcfusion.lm.kenlm.layout import Ngrams
from ctcfusion.lm.source import Source
from ctcfusion.search.inputs import (
    BOUNDARY,
    FIRST_ENTRY,
    LETTER,
    SENTENCE_END,
    UNIT,
    Label,
    Pronunciations,
    Strings,
    Symbol,
    Tables,
)
from ctcfusion.tables import units, vocabulary
from ctcfusion.tables.symbols import Speller, SymbolFields, is_mark
from ctcfusion.tables.vocabulary import Vocabulary
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.word_list import WordList, to_bytes

LM_UNITS = ("auto", "word", "token")

_TAIL_BITS = {False: 48, True: 32}  # three characters, or two word pieces


@dataclass(frozen=True)
class Assembly:
    tables: Tables
    speller: Speller
    entry_names: WordList  # what the models score, from `FIRST_ENTRY` on
    words: WordList  # the same, unless the models score tokens
    lexicon: Lexicon | None
    alphabet: Alphabet
    sources: Sequence[Source]

    @property
    def description(self) -> list[str]:
        return [f"{len(self.alphabet)} labels", *(source.description for source in self.sources)]


def assemble(
    alphabet: Alphabet, sources: Sequence[Source], lexicon: Lexicon | None = None, lm_unit: str = "auto"
) -> Assembly:
    by_token = _scores_tokens(alphabet, sources, lm_unit)
    if lexicon and lexicon.spellings is None and alphabet.is_unspaced:  # a word ends where its characters do
        listed = list(filter(alphabet.characters.issuperset, lexicon.words))
        lexicon = Lexicon(listed, [" ".join(word) for word in listed], f"{lexicon.origin}, in these labels,")
    words = _vocabulary(alphabet, () if by_token else sources, lexicon)
    t = Tables(blank=alphabet.blank, closing_label=len(alphabet), canonical=np.array(alphabet.canonical, np.int32))
    t.trie, t.closed, t.tail_bits = words.trie, lexicon is not None, _TAIL_BITS[alphabet.is_bpe]
    t.label_texts = _strings([*map(to_bytes, alphabet.pieces), b" ", b""])
    runs, separators = _spell_labels(alphabet, words)
    if words.homophones is not None:
        _set_spelled_words(t, words, words.homophones)
    entry_names, word_ids = words.words, words.word_ids
    if by_token:
        entry_names, word_ids = _add_tokens(alphabet, sources, runs)
    runs.append([(UNIT, 0, 0, 0, SENTENCE_END)] if sources else [])
    _set_labels(t, runs, [*separators, False])
    t.word_ids, t.models = word_ids.ravel(), [s.ngrams.layout if s.ngrams else Ngrams() for s in sources]
    t.history_offsets = np.cumsum([0, *(s.ngrams.history_size if s.ngrams else 0 for s in sources)], dtype=np.int32)
    t.scores_tokens, t.scores_words = by_token, bool(sources) and not by_token
    t.knows_words = t.scores_words and len(words.words) > 0
    t.asks_python = any(source.ngrams is None for source in sources)
    return Assembly(t, words.speller, entry_names, words.words, lexicon, alphabet, sources)


def _scores_tokens(alphabet: Alphabet, sources: Sequence[Source], lm_unit: str) -> bool:
    if lm_unit not in LM_UNITS:
        raise ValueError(f"lm_unit must be one of {', '.join(LM_UNITS)}, not {lm_unit!r}")
    if lm_unit != "auto":
        return lm_unit == "token" and bool(sources)
    kinds = {units.is_token_level(alphabet, source) for source in sources if source.words}
    if len(kinds) > 1:
        raise ValueError("The language models must all be of words, or all of tokens; set lm_unit if they are")
    return kinds == {True}


def _vocabulary(alphabet: Alphabet, sources: Sequence[Source], lexicon: Lexicon | None) -> Vocabulary:
    if lexicon is None:
        return vocabulary.open_vocabulary(alphabet, sources)
    if lexicon.spellings is None:
        return vocabulary.listed_vocabulary(alphabet, sources, lexicon)
    return vocabulary.spelled_vocabulary(alphabet, sources, lexicon)


def _spell_labels(alphabet: Alphabet, words: Vocabulary) -> tuple[list[list[SymbolFields]], list[bool]]:
    """The symbols of each label and of the one that finishes the last word, and which are separators."""
    if words.homophones is None:
        pieces = [*alphabet.pieces, " "]
        return [words.speller.symbols(piece) for piece in pieces], [piece == " " for piece in pieces]
    separator = vocabulary.separator_label(alphabet)
    labels = [*range(len(alphabet)), alphabet.blank if separator is None else separator]
    runs = [[(LETTER, byte, 0, 0, 0) for byte in vocabulary.label_code(alphabet, label)] for label in labels]
    return runs, [*(label == separator for label in range(len(alphabet))), True]


def _set_spelled_words(t: Tables, words: Vocabulary, homophones: np.ndarray) -> None:
    texts = [""] * FIRST_ENTRY + words.words.strings()
    first_entries: dict[str, int] = {}
    t.has_pronunciations = True
    t.pronunciations = p = Pronunciations(homophones=homophones)
    p.words = np.array([first_entries.setdefault(text, entry) for entry, text in enumerate(texts)], np.int32)
    p.texts = _strings([to_bytes(f" {text}" if text else "") for text in texts])
    p.hotword_texts = _strings([words.speller.hotword_bytes(text) for text in texts])


def _add_tokens(
    alphabet: Alphabet, sources: Sequence[Source], runs: list[list[SymbolFields]]
) -> tuple[WordList, np.ndarray]:
    """Make each label score its tokens. Spaces and punctuation that no model knows are not scored."""
    tokens = units.tokens_of_labels(alphabet, sources[0])
    entries = {token: entry for entry, token in enumerate(dict.fromkeys(itertools.chain(*tokens)), FIRST_ENTRY)}
    names = WordList.from_strings(entries)
    word_ids = vocabulary.entry_ids(sources, names)
    is_known = word_ids.max(axis=1) >= 0
    for run, own, piece in zip(runs, tokens, alphabet.pieces, strict=False):
        scored = [t for t in own if is_known[entries[t]] or not (piece == " " or all(map(is_mark, t)))]
        run += [(UNIT, 0, 0, 0, entries[token]) for token in scored]
    written = {token.lower() for token in entries}
    for source in sources:
        what = f"the language model {source.name}, read as one of tokens"
        units.check_fit(alphabet, source.likeliest_words, lambda word: word.lower() in written, what)
    return names, word_ids


def _set_labels(t: Tables, runs: list[list[SymbolFields]], separators: list[bool]) -> None:
    labels, ends = Label.zeros(len(runs)), np.cumsum([len(run) for run in runs])
    labels["first_symbol"][1:], labels["end_symbol"], labels["is_separator"] = ends[:-1], ends, separators
    labels["finishes_word"] = [bool(run) and run[0][0] == BOUNDARY for run in runs]
    labels["has_boundary"] = [any(symbol[0] == BOUNDARY for symbol in run) for run in runs] | labels["is_separator"]
    t.longest_word = 24 if labels["has_boundary"][:-2].any() else 4
    t.labels, t.symbols = labels, np.array([symbol for run in runs for symbol in run], Symbol.dtype)


def _strings(words: list[bytes]) -> Strings:
    packed = WordList.from_bytes(words)
    return Strings(text=packed.text, bounds=packed.bounds)
