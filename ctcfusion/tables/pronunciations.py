"""The tables of a lexicon that lists the labels of each word."""

import functools
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from ctcfusion.lm.source import Source
from ctcfusion.search.inputs import FIRST_ENTRY, LETTER, UNKNOWN_ENTRY, Pronunciations, Strings
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie
from ctcfusion.tables.symbols import SCRIPT_BREAK, Speller, SymbolFields
from ctcfusion.tables.trie_builder import build_trie
from ctcfusion.tables.vocabulary import Vocabulary, expected_scores, lexicon_ids, parents_of
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.word_list import WordList


def separator_label(alphabet: Alphabet) -> int | None:
    """Return the label that parts words. In a spelling, a lone word-piece marker is a piece like any other."""
    if " " not in alphabet.pieces:
        return None
    label = alphabet.pieces.index(" ")
    return None if alphabet.is_bpe and alphabet.names[label] != "|" else label


def _code(alphabet: Alphabet, label: int) -> bytes:
    """Return the bytes that stand for a label in the trie."""
    return label.to_bytes((len(alphabet).bit_length() + 7) // 8)


def pronunciation_symbols(alphabet: Alphabet) -> list[list[SymbolFields]]:
    """Return the symbols of each label, and of the one that finishes the last word, which acts as the separator."""
    separator = separator_label(alphabet)
    labels = [*range(len(alphabet)), alphabet.blank if separator is None else separator]
    return [[SymbolFields(LETTER, byte) for byte in _code(alphabet, label)] for label in labels]


def pronounced_vocabulary(
    alphabet: Alphabet, sources: Sequence[Source], lexicon: Lexicon
) -> tuple[Vocabulary, Pronunciations]:
    """Make the vocabulary of a lexicon with spellings.

    Words are printed as the lexicon has them, so other text is matched by the lexicon's own orthography.
    """
    codes = [_code(alphabet, label) for label in range(len(alphabet))]
    spellings = [b"".join([codes[label] for label in labels]) for labels in read_spellings(alphabet, lexicon)]
    pairs = list(dict.fromkeys(zip(lexicon.words, spellings, strict=True)))
    if lexicon.unlisted:
        pairs.append((lexicon.unlisted, b""))
    texts = [word for word, _ in pairs]
    words = WordList.from_strings(texts)
    speller = Speller(Orthography([" ", *set("".join(texts))]), reads_case=False)
    word_ids = lexicon_ids(alphabet, sources, words, speller)
    scores = expected_scores(sources, words, word_ids)
    trie, ends = build_trie(WordList.from_bytes([code for _, code in pairs]), scores)
    homophones = _enter_words(trie, ends)
    if lexicon.unlisted:
        _enter_at_inner_nodes(trie, len(word_ids) - 1, len(codes[0]))
    nodes = trie.nodes[:]
    nodes["entry"][ROOT] = UNKNOWN_ENTRY
    nodes["best_below"][ROOT] = 0
    return Vocabulary(trie, words, word_ids, scores, speller, len(words)), _texts_by_entry(texts, speller, homophones)


def _enter_words(trie: Trie, ends: np.ndarray) -> np.ndarray:
    """Give each node the last word that ends there. Return, by entry, the one before it that has the same labels."""
    order = np.argsort(ends, kind="stable")
    trie.nodes["entry"][ends[order]] = FIRST_ENTRY + order
    is_shared = ends[order[1:]] == ends[order[:-1]]
    homophones = np.zeros(FIRST_ENTRY + len(ends), np.int32)
    homophones[FIRST_ENTRY + order[1:][is_shared]] = FIRST_ENTRY + order[:-1][is_shared]
    return homophones


def _enter_at_inner_nodes(trie: Trie, entry: int, code_size: int) -> None:
    """Give the entry to each node that has none and is reached by whole labels."""
    nodes = trie.nodes[:]
    parents = parents_of(trie)
    depths = np.zeros(len(nodes), int)
    above = np.arange(len(nodes))
    while above.any():
        depths += above > OUTSIDE
        above = parents[above]
    nodes["entry"][(nodes["entry"] == UNKNOWN_ENTRY) & (depths > 0) & (depths % code_size == 0)] = entry


def _texts_by_entry(words: list[str], speller: Speller, homophones: np.ndarray) -> Pronunciations:
    texts = [""] * FIRST_ENTRY + words
    first_entries: dict[str, int] = {}
    printed = WordList.from_strings(f" {text}" if text else "" for text in texts)
    keys = WordList.from_strings(texts).converted(
        lambda text: speller.hotword_keys(speller.orthography.write(text)).replace(SCRIPT_BREAK, " ")
    )
    return Pronunciations(
        texts=Strings(text=printed.text, bounds=printed.bounds),
        hotword_texts=Strings(text=keys.text, bounds=keys.bounds),
        words=np.array([first_entries.setdefault(text, entry) for entry, text in enumerate(texts)], np.int32),
        homophones=homophones,
    )


def read_spellings(alphabet: Alphabet, lexicon: Lexicon) -> list[tuple[int, ...]]:
    """Return the labels of each spelling."""
    separator = separator_label(alphabet)
    columns = _columns_by_name(alphabet)
    spellings = []
    for word, spelling in zip(lexicon.words, lexicon.spellings or (), strict=True):
        if "#" in spelling and "#" not in columns:  # a comment, as in CMUdict
            spelling = f" {spelling}".partition(" #")[0]
        try:
            labels = tuple(map(columns.__getitem__, filter(None, spelling.replace("\t", " ").split(" "))))
        except KeyError as error:
            raise ValueError(f"{lexicon.origin} spells {word!r} with {error}, which is not a label") from None
        while labels[:1] == (separator,) and not lexicon.keeps_separators:
            labels = labels[1:]
        if not labels:
            raise ValueError(f"{lexicon.origin} has no labels for {word!r}")
        spellings.append(labels)
    return spellings


def _columns_by_name(alphabet: Alphabet) -> dict[str, int]:
    separator = separator_label(alphabet)
    columns = {} if separator is None else {"|": separator}
    named = [*enumerate(alphabet.labels), *enumerate(alphabet.names)]
    forms: list[Callable[[str], str]] = [functools.partial(unicodedata.normalize, form) for form in ("NFD", "NFC")]
    for convert in (*forms, str.upper, str.lower, str):  # the exact name comes last, and so wins
        columns |= {convert(name): alphabet._canonical[at] for at, name in named if alphabet.pieces[at]}
    return columns
