"""The trie of the words that the search knows, and the entries that the language models score."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ctcfusion.lm.source import SAMPLE_SIZE, UNKNOWN_ID, Source
from ctcfusion.search.inputs import FIRST_ENTRY, SENTENCE_END, UNKNOWN_ENTRY
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie
from ctcfusion.tables.symbols import Speller, is_cased
from ctcfusion.tables.trie_builder import build_trie
from ctcfusion.tables.units import check_fit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.text.word_list import WordList, to_text

_NO_WORDS = WordList.from_strings([])

_RECASED_WORDS = 50_000  # rarer ones would make a large model slow to open, and are seldom met in another case

_PRECEDENCE = np.float32(1000)  # more than the scores of two words differ by
_UNKNOWN_PENALTY = np.float32(-4)  # what the look-ahead expects of a trie word that one of the models lacks


@dataclass(frozen=True)
class Vocabulary:
    """The words that the search knows. Entry `FIRST_ENTRY + i` is `words[i]`."""

    trie: Trie
    words: WordList
    word_ids: np.ndarray  # [entry, model]
    scores: np.ndarray  # for each word, the log10 probability that is expected of it without context
    speller: Speller
    size: int  # the words after so many are those words again, in other cases

    def sample(self, count: int) -> str:
        """Return about so many words, each ended by a zero character. They are the same for every layout of a model."""
        entries = self.trie.nodes["entry"]
        entries = entries[entries >= FIRST_ENTRY]
        entries = entries[(self.word_ids[entries] >= 0).any(axis=1)]
        return to_text(self.words.take(entries[:: max(len(entries) // count, 1)] - FIRST_ENTRY).terminated())


def entry_ids(sources: Sequence[Source], words: WordList, key: Callable[[str], str] | None) -> np.ndarray:
    """Return the table `Tables.word_ids` for these words. See `Source.word_ids` for `key`."""
    ids = _no_ids(sources, len(words))
    for model, source in enumerate(sources):
        ids[FIRST_ENTRY:, model] = source.word_ids(words, key)
    return ids


def _no_ids(sources: Sequence[Source], count: int) -> np.ndarray:
    ids = np.full((FIRST_ENTRY + count, len(sources)), UNKNOWN_ID, np.int32)
    ids[SENTENCE_END] = [source.ngrams.sentence_end if source.ngrams else 0 for source in sources]
    return ids


def expected_scores(sources: Sequence[Source], words: WordList, word_ids: np.ndarray) -> np.ndarray:
    """Return the unigram score of each word, under equal shares of the models."""
    if any(source.is_interpolated for source in sources):  # the model that knows a word best gives most of its sum
        ids = word_ids[FIRST_ENTRY:].T
        own = np.array([source.unigram_scores(words, row) for source, row in zip(sources, ids, strict=True)])
        known = np.where(ids >= 0, own, own.min(axis=0) + _UNKNOWN_PENALTY)
        return known.max(axis=0) - np.float32(np.log10(len(sources)))
    scores = np.zeros(len(words), np.float32)
    for source, ids in zip(sources, word_ids[FIRST_ENTRY:].T, strict=True):
        scores += (source.unigram_scores(words, ids) + _UNKNOWN_PENALTY * (ids < 0)) / len(sources)
    return scores


def _check_model_fit(alphabet: Alphabet, source: Source) -> None:
    check_fit(alphabet, source.likeliest_words, alphabet._orthography.can_spell, f"the language model {source.name}")


def open_vocabulary(alphabet: Alphabet, sources: Sequence[Source]) -> Vocabulary:
    """Make a vocabulary of the models' words."""
    for source in sources:
        if source.ngrams and source.words is None:
            raise ValueError(
                f"The language model {source.name} was built without its word strings; "
                "give its words as unigrams= or lexicon="
            )
        _check_model_fit(alphabet, source)
    sample = [word for source in sources for word in source.likeliest_words]
    speller = Speller(alphabet._orthography, is_cased(sample))
    if len(sources) == 1:
        words = sources[0].words or _NO_WORDS
        word_ids = entry_ids(sources, words, speller.caseless_keys)
    else:
        words = WordList.from_terminated(b"".join(source.words.terminated() for source in sources if source.words))
        word_ids = _shared_ids(sources, words.converted(speller.keys))
    size = len(words)
    if speller.keeps_case:
        words, word_ids = _with_other_cases(sources, words, word_ids)
    return _text_vocabulary(sources, words, speller, word_ids, size)


def _with_other_cases(sources: Sequence[Source], words: WordList, word_ids: np.ndarray) -> tuple[WordList, np.ndarray]:
    """Add the likelier words again in their other cases. They keep their n-grams."""
    is_known = (word_ids[FIRST_ENTRY:] >= 0).any(axis=1)
    scores = np.where(is_known, expected_scores(sources, words, word_ids), -np.inf)
    least = np.sort(scores)[-_RECASED_WORDS:][0]
    chosen = np.flatnonzero(is_known & (scores >= least))
    forms = [_other_cases(word) for word in words.take(chosen).strings()]
    ids = np.repeat(word_ids[FIRST_ENTRY + chosen], [len(own) for own in forms], axis=0)
    recased = WordList.from_strings(itertools.chain(*forms))
    all_words = WordList.from_terminated(words.terminated() + recased.terminated())
    return all_words, np.concatenate([word_ids, np.minimum(ids, ~ids)])


def _other_cases(word: str) -> set[str]:
    """Return the words in their other cases, such as L'homme, L'Homme, l'Homme and L'HOMME."""
    title = word.title()
    return {word.lower(), word.capitalize(), title, title[:1].lower() + title[1:], word.upper()} - {word}


def _shared_ids(sources: Sequence[Source], keys: WordList) -> np.ndarray:
    """Return each word's id in all the models. The words of one model come after those of the other."""
    trie, ends = build_trie(keys, np.zeros(len(keys)))
    ids = _no_ids(sources, len(keys))
    first = 0
    for model, source in enumerate(sources):
        by_node = np.full(len(trie.nodes), UNKNOWN_ID, np.int32)
        if source.words:
            own = source.word_ids(source.words, None)
            order = np.argsort(source.unigram_scores(source.words, own))  # the last assignment stays
            by_node[ends[first + order]] = own[order]
            first += len(own)
        ids[FIRST_ENTRY:, model] = by_node[ends]
    return ids


def listed_vocabulary(alphabet: Alphabet, sources: Sequence[Source], lexicon: Lexicon) -> Vocabulary:
    """Make the vocabulary of a lexicon without spellings.

    An entry that the labels write as several words, as Jean-Paul, gives each.
    """
    orthography = alphabet._orthography
    sample = lexicon.words[:: len(lexicon.words) // SAMPLE_SIZE + 1]
    check_fit(alphabet, dict.fromkeys(sample, 1.0), orthography.can_spell, lexicon.origin.replace("The", "the", 1))
    written = orthography.write("\0".join(lexicon.words))
    parts = [part for entry in written.split("\0") if " " in entry.strip() for part in entry.split()]
    words = WordList.from_strings([*lexicon.words, *parts])
    speller = Speller(orthography, is_cased(sample))
    return _text_vocabulary(sources, words, speller, lexicon_ids(alphabet, sources, words, speller), len(words))


def lexicon_ids(alphabet: Alphabet, sources: Sequence[Source], words: WordList, speller: Speller) -> np.ndarray:
    word_ids = entry_ids(sources, words, speller.caseless_keys)
    for source, ids in zip(sources, word_ids[FIRST_ENTRY:].T, strict=True):
        if (ids < 0).all():
            _check_model_fit(alphabet, source)
    return word_ids


def _text_vocabulary(
    sources: Sequence[Source], words: WordList, speller: Speller, word_ids: np.ndarray, size: int
) -> Vocabulary:
    """Make a vocabulary of written words.

    Of those that share a key, the likeliest that has kept its length is taken: us before U.S.

    The first `size` come before all that are only in another case.
    """
    keys = words.converted(speller.keys)
    scores = expected_scores(sources, words, word_ids)
    trie, ends = build_trie(keys, scores)
    order = np.arange(len(words))
    if keys is not words or size < len(words):
        has_kept_length = np.diff(keys.bounds) == np.diff(words.bounds)
        order = np.argsort(scores + _PRECEDENCE * (has_kept_length + np.float32(2) * (order < size)))
    nodes = trie.nodes[:]
    nodes["entry"][ends[order]] = FIRST_ENTRY + order  # the last assignment stays
    nodes["entry"][ROOT] = UNKNOWN_ENTRY
    nodes["best_below"][ROOT] = 0  # between words, there may be none to come
    if speller.mark_bytes:
        _let_marks_trail(trie, speller.mark_bytes)
    return Vocabulary(trie, words, word_ids, scores, speller, size)


def parents_of(trie: Trie) -> np.ndarray:
    nodes = trie.nodes[:]
    inner = np.flatnonzero(nodes["children"])
    inner = inner[np.argsort(nodes["first_child"][inner])]
    return np.append(np.zeros(OUTSIDE + 1, int), np.repeat(inner, nodes["children"][inner]))


def _let_marks_trail(trie: Trie, marks: list[int]) -> None:
    """Let the text `end.` be the word `end`, even where the trie goes on to `end.com`."""
    nodes = trie.nodes[:]
    parents = parents_of(trie)
    entries = nodes["entry"]
    for node in np.flatnonzero(np.isin(trie.bytes[: len(nodes)], marks) & (entries == UNKNOWN_ENTRY)):
        entries[node] = entries[parents[node]]
