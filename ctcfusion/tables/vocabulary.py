"""The trie of the words that the search knows, and the entries that the language models score."""

import functools
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ctcfusion.lm.source import Source
from ctcfusion.search.inputs import FIRST_ENTRY, SENTENCE_END
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie
from ctcfusion.tables.symbols import Speller, common_case, is_mark
from ctcfusion.tables.trie_builder import build_trie
from ctcfusion.tables.units import check_fit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.word_list import WordList

_NO_WORDS = WordList.from_strings([])
_UNKNOWN_PENALTY = -4.0  # what the look-ahead expects of a trie word that one of the models lacks


@dataclass(frozen=True)
class Vocabulary:
    """Entry `FIRST_ENTRY + i` is `words[i]`."""

    trie: Trie
    words: WordList
    word_ids: np.ndarray  # [entry, model]
    speller: Speller
    homophones: np.ndarray | None = None  # only where the trie holds spellings


def entry_ids(sources: Sequence[Source], words: WordList) -> np.ndarray:
    """The table `Tables.word_ids` for these words."""
    ids = np.full((FIRST_ENTRY + len(words), len(sources)), ~0, np.int32)
    for model, source in enumerate(sources):
        ids[SENTENCE_END, model] = source.ngrams.sentence_end if source.ngrams else 0
        if words:
            ids[FIRST_ENTRY:, model] = source.word_ids(words)
    return ids


def _expected_scores(sources: Sequence[Source], words: WordList, word_ids: np.ndarray) -> np.ndarray:
    """The mean unigram score of each word."""
    scores = np.zeros(len(words), np.float32)
    for source, ids in zip(sources, word_ids[FIRST_ENTRY:].T, strict=True):
        scores += (source.unigram_scores(words, ids) + np.float32(_UNKNOWN_PENALTY) * (ids < 0)) / len(sources)
    return scores


def _check_model_fit(alphabet: Alphabet, source: Source) -> None:
    check_fit(alphabet, source.likeliest_words, alphabet.can_spell, f"the language model {source.name}")


def open_vocabulary(alphabet: Alphabet, sources: Sequence[Source]) -> Vocabulary:
    """The words of the models. Of those that differ only in a case that the labels lack, the likeliest."""
    sample: dict[str, float] = {}
    for source in sources:
        if source.ngrams and source.words is None:
            raise ValueError(
                f"The language model {source.name} was built without its word strings; "
                "give its words as unigrams= or lexicon="
            )
        _check_model_fit(alphabet, source)
        likeliest = source.likeliest_words
        if alphabet.is_unspaced and likeliest:
            raise ValueError(
                f"The language model {source.name} has words such as {', '.join(list(likeliest)[:6])}, but no "
                "label marks where a word ends. Use a character model, or give the words as lexicon="
            )
        sample |= likeliest
    lists = [source.words or _NO_WORDS for source in sources]
    words = lists[0] if len(lists) == 1 else WordList.from_terminated(b"".join(w.terminated() for w in lists))
    fold = common_case(alphabet, sample)
    keys = words.converted(fold)
    word_ids = entry_ids(sources, words if len(sources) == 1 else _NO_WORDS)
    if len(sources) > 1:
        word_ids = np.concatenate([word_ids, np.full((len(words), len(sources)), ~0, np.int32)])
        _share_ids(keys, lists, sources, word_ids[FIRST_ENTRY:])
    return _text_vocabulary(alphabet, sources, words, fold, keys, word_ids)


def _share_ids(keys: WordList, lists: list[WordList], sources: Sequence[Source], ids: np.ndarray) -> None:
    """Give each word of every model its id in all the models."""
    trie, ends = build_trie(keys, np.zeros(len(keys)))
    first = 0
    for model, (source, words) in enumerate(zip(sources, lists, strict=True)):
        by_node = np.full(len(trie.nodes), ~0, np.int32)
        if words:
            own = source.word_ids(words)
            order = np.argsort(source.unigram_scores(words, own))
            by_node[ends[first + order]] = own[order]
        ids[:, model], first = by_node[ends], first + len(words)


def listed_vocabulary(alphabet: Alphabet, sources: Sequence[Source], lexicon: Lexicon) -> Vocabulary:
    """A lexicon without spellings."""
    words, sample = WordList.from_strings(lexicon.words), _sample(lexicon.words)
    check_fit(alphabet, dict.fromkeys(sample, 1.0), alphabet.can_spell, lexicon.origin.replace("The", "the", 1))
    fold = common_case(alphabet, sample)
    keys, word_ids = words.converted(fold), _lexicon_ids(alphabet, sources, words)
    return _text_vocabulary(alphabet, sources, words, fold, keys, word_ids)


def _sample(words: list[str]) -> list[str]:
    return words[:: len(words) // 1000 + 1]


def _lexicon_ids(alphabet: Alphabet, sources: Sequence[Source], words: WordList) -> np.ndarray:
    word_ids = entry_ids(sources, words)
    for source, ids in zip(sources, word_ids[FIRST_ENTRY:].T, strict=True):
        if (ids < 0).all():
            _check_model_fit(alphabet, source)
    return word_ids


def _text_vocabulary(
    alphabet: Alphabet,
    sources: Sequence[Source],
    words: WordList,
    fold: Callable[[str], str],
    keys: WordList,
    word_ids: np.ndarray,
) -> Vocabulary:
    scores = _expected_scores(sources, words, word_ids)
    trie, ends = build_trie(keys, scores)
    order = np.arange(len(words)) if keys is words else np.argsort(scores)  # the last assignment stays
    trie.nodes["entry"][ends[order]] = FIRST_ENTRY + order
    trie.nodes["best_below"][ROOT] = 0  # between words, there may be none to come
    if marks := [ord(character) for character in alphabet.characters if character.isascii() and is_mark(character)]:
        _let_marks_trail(trie, marks)
    return Vocabulary(trie, words, word_ids, Speller(fold, keys))


def _parents(trie: Trie) -> np.ndarray:
    nodes = trie.nodes[:]
    inner = np.flatnonzero(nodes["children"])
    inner = inner[np.argsort(nodes["first_child"][inner])]
    return np.append(np.zeros(OUTSIDE + 1, int), np.repeat(inner, nodes["children"][inner]))


def _let_marks_trail(trie: Trie, marks: list[int]) -> None:
    """The text `end.` is the word `end`, even where the trie goes on to `end.com`."""
    nodes, parents = trie.nodes[:], _parents(trie)
    entries = nodes["entry"]
    for node in np.flatnonzero(np.isin(trie.bytes[: len(nodes)], marks) & (entries == 0)):
        entries[node] = entries[parents[node]]


def label_code(alphabet: Alphabet, label: int) -> bytes:
    """The bytes that stand for a label in a trie of spellings."""
    return label.to_bytes((len(alphabet).bit_length() + 7) // 8)


def separator_label(alphabet: Alphabet) -> int | None:
    """In a spelling, a lone word-piece marker is a piece like any other."""
    return alphabet.pieces.index(" ") if " " in alphabet.pieces and not alphabet.is_bpe else None


def spelled_vocabulary(alphabet: Alphabet, sources: Sequence[Source], lexicon: Lexicon) -> Vocabulary:
    """A lexicon whose words are sequences of labels."""
    codes = [label_code(alphabet, label) for label in range(len(alphabet))]
    spellings = [b"".join([codes[label] for label in labels]) for labels in read_spellings(alphabet, lexicon)]
    pairs = list(dict.fromkeys(zip(lexicon.words, spellings, strict=True)))
    pairs += [(lexicon.unlisted, b"")] if lexicon.unlisted else []
    words = WordList.from_strings(word for word, _ in pairs)
    word_ids = _lexicon_ids(alphabet, sources, words)
    trie, ends = build_trie(
        WordList.from_bytes([code for _, code in pairs]), _expected_scores(sources, words, word_ids)
    )
    order = np.argsort(ends, kind="stable")
    is_shared = ends[order[1:]] == ends[order[:-1]]
    homophones = np.zeros(len(word_ids), np.int32)
    homophones[FIRST_ENTRY + order[1:][is_shared]] = FIRST_ENTRY + order[:-1][is_shared]
    trie.nodes["entry"][ends[order]] = FIRST_ENTRY + order
    if lexicon.unlisted:
        _enter_at_inner_nodes(trie, len(word_ids) - 1, len(codes[0]))
    trie.nodes[:]["best_below"][ROOT] = trie.nodes[:]["entry"][ROOT] = 0
    return Vocabulary(trie, words, word_ids, Speller(str, _NO_WORDS), homophones)


def _enter_at_inner_nodes(trie: Trie, entry: int, code_size: int) -> None:
    """Give the entry to each node that has none and is reached by whole labels."""
    nodes, parents = trie.nodes[:], _parents(trie)
    depths, above = np.zeros(len(nodes), int), np.arange(len(nodes))
    while above.any():
        depths, above = depths + (above > OUTSIDE), parents[above]
    nodes["entry"][(nodes["entry"] == 0) & (depths > 0) & (depths % code_size == 0)] = entry


def read_spellings(alphabet: Alphabet, lexicon: Lexicon) -> list[tuple[int, ...]]:
    separator = separator_label(alphabet)
    columns = {} if separator is None else {"|": separator}
    named = [*enumerate(alphabet.labels), *enumerate(alphabet.names)]
    # The exact name comes last, and so wins.
    for convert in (functools.partial(unicodedata.normalize, "NFD"), str.upper, str.lower, str):
        columns |= {convert(name): alphabet.canonical[at] for at, name in named if alphabet.pieces[at]}
    spellings = []
    for word, spelling in zip(lexicon.words, lexicon.spellings or (), strict=True):
        try:
            labels = tuple(map(columns.__getitem__, spelling.split()))
        except KeyError as error:
            raise ValueError(f"{lexicon.origin} spells {word!r} with {error}, which is not a label") from None
        while labels[:1] == (separator,):  # separators are always allowed between words
            labels = labels[1:]
        if labels:
            spellings.append(labels)
        else:
            raise ValueError(f"{lexicon.origin} has no labels for {word!r}")
    return spellings
