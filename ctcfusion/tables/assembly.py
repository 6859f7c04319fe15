"""Puts the tables together."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctcfusion.lm.kenlm.layout import Ngrams
from ctcfusion.lm.source import Source
from ctcfusion.search.inputs import BOUNDARY, BREAK, FIRST_ENTRY, SENTENCE_END, UNIT, Label, Strings, Symbol, Tables
from ctcfusion.search.trie import Trie
from ctcfusion.support.locks import cached_property
from ctcfusion.tables import units
from ctcfusion.tables.patterns import NO_PATTERN, compile_pattern
from ctcfusion.tables.pronunciations import pronounced_vocabulary, pronunciation_symbols, separator_label
from ctcfusion.tables.symbols import SCRIPT_BREAK, SymbolFields
from ctcfusion.tables.trie_builder import build_trie
from ctcfusion.tables.vocabulary import Vocabulary, entry_ids, listed_vocabulary, open_vocabulary
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.patterns import any_of
from ctcfusion.text.scripts import is_mark
from ctcfusion.text.word_list import WordList

# Bits of `Prefix.tail` that recombined prefixes share: three characters, or two word pieces
_CHARACTER_TAIL = 48
_PIECE_TAIL = 32

# Labels after which a word is taken to have ended, where boundaries are written and where they are not
_LONGEST_WORD = 24
_USUAL_WORD = 4

_MOST_BREAKS = 6  # in one label; each doubles its candidates

SymbolRuns = list[list[SymbolFields]]


@dataclass(frozen=True)
class Assembly:
    """The tables, and what they were made from."""

    tables: Tables
    alphabet: Alphabet
    sources: Sequence[Source]
    lexicon: Lexicon | None
    vocabulary: Vocabulary
    entry_names: WordList  # what the models score, from `FIRST_ENTRY` on: the vocabulary's words, or tokens

    @cached_property
    def label_trie(self) -> Trie:
        """Of what the labels print. A node's entry is its label plus one."""
        labels = np.array(sorted(set(self.alphabet._canonical) - {self.alphabet.blank}), np.int32)
        trie, ends = build_trie(WordList.from_strings(self.alphabet.pieces[at] for at in labels), np.zeros(len(labels)))
        trie.nodes["entry"][ends] = labels + 1
        return trie

    @cached_property
    def hotword_label_trie(self) -> tuple[Trie, np.ndarray]:
        """`Hotwords.labels` and `Hotwords.alike`."""
        speller, alphabet = self.vocabulary.speller, self.alphabet
        labels = sorted(set(alphabet._canonical) - {alphabet.blank})
        keys = [speller.hotword_keys(alphabet._orthography.write(alphabet.pieces[label])) for label in labels]
        spaced = WordList.from_strings(re.sub(f"[ {SCRIPT_BREAK}]+", " ", key.rstrip(SCRIPT_BREAK)) for key in keys)
        trie, ends = build_trie(spaced, np.zeros(len(labels)))
        entries, alike = trie.nodes["entry"], np.zeros(len(alphabet), np.int32)
        for label, node in zip(labels, ends.tolist(), strict=True):
            alike[label] = entries[node]
            entries[node] = label + 1
        return trie, alike

    def unknown_words(self, words: list[str]) -> list[str]:
        """Those that the lexicon lacks, or that all the word-level models do."""
        key, is_unknown = self.vocabulary.speller.caseless_keys, np.zeros(len(words), bool)
        listed = WordList.from_strings(words)
        if self.tables.scores_words:
            is_unknown = np.all([source.word_ids(listed, key) < 0 for source in self.sources], axis=0)
        if self.lexicon:
            known = set(self.vocabulary.words.converted(key).strings())
            is_unknown |= np.array([word not in known for word in listed.converted(key).strings()], bool)
        return list(itertools.compress(words, is_unknown))

    @property
    def description(self) -> list[str]:
        reading = "scored by token" if self.tables.scores_tokens else "scored by word"
        if self.tables.knows_words:
            reading += ", case kept" if self.vocabulary.speller.keeps_case else ", case ignored"
        parts = [self.alphabet._description, *(f"{source.description}, {reading}" for source in self.sources)]
        if self.lexicon:
            spelled = " with their spellings" if self.lexicon.spellings else ""
            parts.append(f"a lexicon of {len(self.lexicon.word_set):,} words{spelled}")
        return parts


def assemble(alphabet: Alphabet, sources: Sequence[Source], lexicon: Lexicon | None, lm_unit: str) -> Assembly:
    tables = Tables(closed=lexicon is not None, asks_python=any(source.ngrams is None for source in sources))
    tables.scores_tokens = units.scores_tokens(alphabet, sources, lm_unit)
    tables.scores_words = bool(sources) and not tables.scores_tokens
    word_sources = sources if tables.scores_words else ()
    if lexicon and lexicon.spellings is not None:
        tables.has_pronunciations = True
        vocabulary, tables.pronunciations = pronounced_vocabulary(alphabet, word_sources, lexicon)
        runs, separator = pronunciation_symbols(alphabet), separator_label(alphabet)
        separators = [label == separator for label in range(len(alphabet))]
    else:
        vocabulary = (
            listed_vocabulary(alphabet, word_sources, lexicon) if lexicon else open_vocabulary(alphabet, word_sources)
        )
        runs = [vocabulary.speller.symbols(piece) for piece in [*alphabet.pieces, " "]]
        separators = [piece == " " for piece in alphabet.pieces]
    entry_names, word_ids = vocabulary.words, vocabulary.word_ids
    if tables.scores_tokens:
        entry_names, word_ids = _add_tokens(alphabet, sources, runs)
    runs.append([SymbolFields(UNIT, value=SENTENCE_END)] if sources else [])
    tables.trie = vocabulary.trie
    tables.knows_words = tables.scores_words and len(vocabulary.words) > 0
    _set_labels(tables, alphabet, runs, [*separators, True, False])
    _set_models(tables, sources, word_ids)
    word_pattern = any_of(lexicon.patterns) if lexicon else ""
    tables.word_pattern = compile_pattern(word_pattern, tables, alphabet) if word_pattern else NO_PATTERN
    return Assembly(tables, alphabet, sources, lexicon, vocabulary, entry_names)


def _add_tokens(alphabet: Alphabet, sources: Sequence[Source], runs: SymbolRuns) -> tuple[WordList, np.ndarray]:
    """Make each label score its tokens. Spaces and punctuation that no model knows are not scored."""
    tokens, are_text = units.label_tokens(alphabet, sources[0])
    entries = {token: entry for entry, token in enumerate(dict.fromkeys(itertools.chain(*tokens)), FIRST_ENTRY)}
    names = WordList.from_strings(entries)
    key = alphabet._orthography.lower if are_text else None
    word_ids = entry_ids(sources, names, key)
    is_known = word_ids.max(axis=1) >= 0
    for run, own, piece in zip(runs, tokens, alphabet.pieces, strict=False):
        scored = [t for t in own if is_known[entries[t]] or not are_text or not (piece == " " or all(map(is_mark, t)))]
        run += [SymbolFields(UNIT, value=entries[token]) for token in scored]
    written = {token.lower() for token in entries}
    for source in sources:
        what = f"the language model {source.name}, read as one of tokens"
        units.check_fit(alphabet, source.likeliest_words, lambda word: word.lower() in written, what)
    return names, word_ids


def _set_labels(tables: Tables, alphabet: Alphabet, runs: SymbolRuns, separators: list[bool]) -> None:
    kinds = [[symbol.kind for symbol in run] for run in runs]
    labels = Label.zeros(len(runs))
    labels["end_symbol"] = np.cumsum([len(run) for run in runs])
    labels["first_symbol"][1:] = labels["end_symbol"][:-1]
    labels["is_separator"] = separators
    labels["finishes_word"] = [own[:1] == [BOUNDARY] for own in kinds]
    labels["has_boundary"] = [
        BOUNDARY in own or is_separator for own, is_separator in zip(kinds, separators, strict=True)
    ]
    has_words = tables.scores_words or tables.closed
    labels["segmentations"] = [1 << min(own.count(BREAK), _MOST_BREAKS) * has_words for own in kinds]
    texts = WordList.from_strings([*alphabet.pieces, " ", ""])

    tables.labels = labels
    tables.symbols = np.array([symbol for run in runs for symbol in run], Symbol.dtype)
    tables.label_texts = Strings(text=texts.text, bounds=texts.bounds)
    tables.canonical = np.array(alphabet._canonical, np.int32)
    tables.blank = alphabet.blank
    tables.first_silent_column = alphabet.pieces.index("")
    tables.closing_label = len(alphabet)
    tables.most_symbols = max(map(len, runs))
    tables.tail_bits = _PIECE_TAIL if alphabet.is_bpe else _CHARACTER_TAIL
    writes_boundaries = labels["has_boundary"][: len(alphabet)].any() and labels["segmentations"].max() == 1
    tables.longest_word = _LONGEST_WORD if writes_boundaries else _USUAL_WORD


def _set_models(tables: Tables, sources: Sequence[Source], word_ids: np.ndarray) -> None:
    tables.word_ids = word_ids.ravel()
    tables.interpolates = any(source.is_interpolated for source in sources)
    tables.models = [source.ngrams.layout if source.ngrams else Ngrams() for source in sources]
    history_sizes = [source.ngrams.history_size if source.ngrams else 0 for source in sources]
    tables.history_offsets = np.cumsum([0, *history_sizes], dtype=np.int32)
