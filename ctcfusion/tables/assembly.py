"""Puts the tables together."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctcfusion.lm.kenlm.layout import Ngrams
from ctcfusion.lm.source import Source
from ctcfusion.search.inputs import FIRST_ENTRY, SENTENCE_END, UNIT, LetterModel, Pattern, Tables
from ctcfusion.search.trie import Trie
from ctcfusion.support.locks import cached_property
from ctcfusion.tables import units
from ctcfusion.tables.labels import add_tokens, set_labels
from ctcfusion.tables.letter_model import build_letter_model
from ctcfusion.tables.patterns import NO_PATTERN, compile_patterns
from ctcfusion.tables.pronunciations import pronounced_vocabulary, pronunciation_symbols, separator_label
from ctcfusion.tables.symbols import SCRIPT_BREAK, SymbolFields
from ctcfusion.tables.trie_builder import build_trie
from ctcfusion.tables.vocabulary import Vocabulary, listed_vocabulary, open_vocabulary
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.word_list import WordList

RARE_LOG10 = -4.5
"""A language model gives no head start to a word whose unigram score is below this."""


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
        """A trie of what the labels print. A node's entry is its label plus one."""
        labels = np.array(self.alphabet._printing_labels, np.int32)
        trie, ends = build_trie(WordList.from_strings(self.alphabet.pieces[at] for at in labels), np.zeros(len(labels)))
        trie.nodes["entry"][ends] = labels + 1
        return trie

    @cached_property
    def letter_model(self) -> LetterModel:
        return build_letter_model(self.vocabulary)

    @cached_property
    def hotword_label_trie(self) -> tuple[Trie, np.ndarray]:
        """The tables `Hotwords.labels` and `Hotwords.alike`."""
        speller = self.vocabulary.speller
        alphabet = self.alphabet
        labels = alphabet._printing_labels
        keys = [speller.hotword_keys(alphabet._orthography.write(alphabet.pieces[label])) for label in labels]
        spaced = WordList.from_strings(re.sub(f"[ {SCRIPT_BREAK}]+", " ", key.rstrip(SCRIPT_BREAK)) for key in keys)
        trie, ends = build_trie(spaced, np.zeros(len(labels)))
        entries = trie.nodes["entry"]
        alike = np.zeros(len(alphabet), np.int32)
        for label, node in zip(labels, ends.tolist(), strict=True):
            alike[label] = entries[node]
            entries[node] = label + 1
        return trie, alike

    @cached_property
    def common_words(self) -> tuple[Trie, np.ndarray]:
        """A trie of the models' likely words, and their unigram scores. It fits in the processor's cache."""
        has_scores = self.tables.knows_words and not self.tables.has_pronunciations and not self.tables.asks_python
        vocabulary = self.vocabulary
        common = np.flatnonzero(vocabulary.scores[: vocabulary.size * has_scores] > RARE_LOG10)
        common = common[np.argsort(vocabulary.scores[common])]  # Of words with one key, the likeliest stays.
        scores = vocabulary.scores[common].astype(np.float32)
        words = WordList.from_strings(vocabulary.words[word] for word in common.tolist())
        trie, ends = build_trie(words.converted(vocabulary.speller.keys), scores)
        trie.nodes["entry"][ends] = FIRST_ENTRY + np.arange(len(ends))
        return trie, scores

    def compile_pattern(self, pattern: str | re.Pattern[str]) -> Pattern:
        if self.tables.has_pronunciations:
            raise ValueError(
                "A pattern cannot be used with a lexicon that has spellings; give the lexicon as bare words"
            )
        return compile_patterns([pattern], self.tables, self.alphabet)

    def unknown_words(self, words: list[str]) -> list[str]:
        """Pick the words that the lexicon lacks, or that all the word-level models lack."""
        key = self.vocabulary.speller.caseless_keys
        is_unknown = np.zeros(len(words), bool)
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
        runs = pronunciation_symbols(alphabet)
        separator = separator_label(alphabet)
        separators = [label == separator for label in range(len(alphabet))]
    else:
        if lexicon:
            vocabulary = listed_vocabulary(alphabet, word_sources, lexicon)
        else:
            vocabulary = open_vocabulary(alphabet, word_sources)
        runs = [vocabulary.speller.symbols(piece) for piece in [*alphabet.pieces, " "]]
        separators = [piece == " " for piece in alphabet.pieces]
    entry_names = vocabulary.words
    word_ids = vocabulary.word_ids
    if tables.scores_tokens:
        entry_names, word_ids = add_tokens(alphabet, sources, runs)
    runs.append([SymbolFields(UNIT, value=SENTENCE_END)] if sources else [])  # the second closing label
    tables.trie = vocabulary.trie
    tables.first_other_case = FIRST_ENTRY + vocabulary.size
    tables.knows_words = tables.scores_words and len(vocabulary.words) > 0
    set_labels(tables, alphabet, runs, [*separators, True, False])
    if tables.has_pronunciations:  # the last label of a word brings all its letters
        tables.labels["hotword_bytes"] = np.iinfo(np.int32).max
    _set_models(tables, sources, word_ids)
    word_patterns = lexicon.patterns if lexicon else []
    tables.word_pattern = compile_patterns(word_patterns, tables, alphabet) if word_patterns else NO_PATTERN
    return Assembly(tables, alphabet, sources, lexicon, vocabulary, entry_names)


def _set_models(tables: Tables, sources: Sequence[Source], word_ids: np.ndarray) -> None:
    tables.word_ids = word_ids.ravel()
    tables.interpolates = any(source.is_interpolated for source in sources)
    tables.models = [source.ngrams.layout if source.ngrams else Ngrams() for source in sources]
    history_sizes = [source.ngrams.history_size if source.ngrams else 0 for source in sources]
    tables.history_offsets = np.cumsum([0, *history_sizes], dtype=np.int32)
