"""What the search is given. All of it is read-only, and shared between threads."""

from typing import Any

from ctcfusion.jit import Array, FrozenStruct, Record, Struct, f4, f8, i4, struct, u1, u2
from ctcfusion.lm.kenlm.layout import Ngrams
from ctcfusion.lm.kenlm.lookup import Context
from ctcfusion.search.limits import Pruning
from ctcfusion.search.objective import Objective
from ctcfusion.search.trie import Trie

SPACE = ord(" ")
APOSTROPHE = ord("'")
FILLER = 0x7F  # makes the keys of a letter's two cases equally long

# Kinds of symbol
LETTER = 0  # one byte of a word
MARK = 1  # punctuation, which at either end of a word is printed and not scored
BOUNDARY = 2  # finishes the word, if one has been begun
BREAK = 3  # a word may end here without a space; `value` says if the next letter's script is one without spaces
UNIT = 4  # is scored on the spot: a token of a token-level model, or the end of the sentence

# Entries are what a language model scores. Two are not words.
UNKNOWN_ENTRY = 0
SENTENCE_END = 1
FIRST_ENTRY = 2


class Symbol(Record):
    """The smallest step of the text. A label is a run of symbols."""

    kind: u1
    byte: u1  # in the vocabulary's trie
    caseless_byte: u1  # for the letter model
    hot_byte: u1  # for hotwords
    opens_hot_word: u1  # to hotwords, a word starts here even without a space
    letters: u1  # 1 for the first byte of a character
    value: i4  # what it prints, for telling texts apart; of a unit, its entry
    character: i4  # the code point that it starts, or 0


class Label(Record):
    first_symbol: i4
    end_symbol: i4
    hotword_bytes: i4  # how far it can advance the hotwords
    is_separator: u2
    segmentations: u2  # the ways in which words may end at its breaks
    finishes_word: u2  # with its first symbol
    has_boundary: u2  # as any of its symbols
    characters: i4  # that it prints
    information: f4  # in nats, of the characters other than spaces


@struct
class Strings(Struct):
    """The arrays of a `WordList`."""

    text: Array[u1]
    bounds: Array[i4]


@struct
class Pronunciations(Struct):
    """The words of a lexicon that lists the labels of each. Every array is indexed by entry."""

    texts: Strings  # what it prints
    hotword_texts: Strings  # the same in the bytes that hotwords are matched by
    words: Array[i4]  # equal for the pronunciations of one word
    homophones: Array[i4]  # the next entry with the same labels, or 0


class PatternState(Record):
    first_arc: i4
    end_arc: i4
    distance: i4  # the fewest labels that lead to a match
    toward: i4  # the first of those
    is_free: i4  # many characters lead here, so the pattern does not prescribe the last


class PatternArc(Record):
    character_class: i4  # a state's arcs are sorted by it
    target: i4


@struct
class Pattern(Struct):
    """A deterministic automaton. It starts in state 0, and has no states if there is no pattern."""

    states: Array[PatternState]
    arcs: Array[PatternArc]
    classes: Array[i4]  # of each symbol's character
    source: Any  # the `Nfa`, which finds the groups


@struct
class Tables(FrozenStruct):
    """Labels, vocabulary and language models: all that stays the same through a decoder's life.

    Two labels follow those of the alphabet, and are fed after the last frame. One finishes the last word
    and the other scores the end of the sentence.
    """

    blank: int
    first_silent_column: int  # of the blank or a control label
    closing_label: int  # the first of the two
    canonical: Array[i4]  # the label of each column: duplicates share one, and control labels are the blank
    labels: Array[Label]
    symbols: Array[Symbol]
    most_symbols: int  # of a label
    space_information: float  # as `Label.information`
    label_texts: Strings
    writes_boundaries: int  # Every word ends at a label with a boundary.

    trie: Trie
    first_other_case: int  # the entries from here on are words that the models have only in another case
    closed: int  # only the trie's words may be written
    word_pattern: Pattern  # and those that match this
    has_pronunciations: int  # the trie holds sequences of labels, and a word ends where its sequence does
    pronunciations: Pronunciations

    models: Array[Ngrams]  # one that has no levels stands for a Python object
    history_offsets: Array[i4]  # where each model's contexts start in a state, and last the state's size
    word_ids: Array[i4]  # [entry, model]; ~id for a word that pays the unknown-word offset
    scores_words: int
    scores_tokens: int
    knows_words: int  # a word outside the trie is one that the models lack
    asks_python: int
    interpolates: int  # the models' probabilities are averaged, and not their logarithms


class HotState(Record):
    """A state of an Aho-Corasick automaton over the bytes of the text."""

    bonus: f8  # of the phrases that end here and have a given weight
    suited_bonus: f4  # of the others, before `Doubt.bonus_scale`
    credit: f4  # an advance on the phrases under way; it only steers pruning
    next_credit: f4  # the most that one more byte can add
    fallback: i4  # the longest proper suffix that is a state
    letters: i4  # of the phrase under way
    listed_letters: i4  # of the longest word of a favoured phrase that ends here


@struct
class Hotwords(Struct):
    trie: Trie
    states: Array[HotState]  # none when there are no hotwords
    labels: Trie  # of the labels' keys; an entry is a label plus one
    alike: Array[i4]  # by label: the entry of another that has its key, or 0
    start: int
    follows_frames: int  # some phrase has no given weight
    largest_bonus: float
    largest_given_bonus: float
    largest_step: float  # of all `next_credit`
    respeller: Any  # a `Respeller`, or None if every phrase is printed as it is heard


class ModelScales(Record):
    """How one model's log10 scores enter the total."""

    word: f8
    sentence_end: f8
    share: f8
    start_length: i4  # of its history in `SearchConfig.start`

    # What is added, in log10, to the score of <unk>
    spells: i4  # the next two hold, and not the offset
    new_word: f8  # beside its spelling
    listed_word: f8  # for a word of the lexicon, a hotword or a token, which need not be spelled
    offset: f8
    ahead_offset: f8  # for the look-ahead, to which every word is unknown if the model cannot list its own


@struct
class LetterModel(FrozenStruct):
    """The n-grams of the bytes of a vocabulary's words, each word with a space on either side."""

    ngrams: Trie  # a node's `best_below` is the log10 probability of its last byte, and its `entry` is its suffix
    backoffs: Array[f4]  # by node
    start: int  # the node of a space
    part: float  # the log10 probability of drawing one word of the vocabulary


@struct
class SearchConfig(FrozenStruct):
    """Weights and options in compiled form: all that may differ between two searches of the same tables."""

    pruning: Pruning
    fewest_left_out: float  # A top k that leaves out more labels is searched as it is listed.
    scan_floor: float  # Rows are scanned at no higher floor than this, so that their rivals can be counted.

    # The weights. An alpha that sets itself counts as 1 in all of them, and `Doubt.scale` multiplies them.
    alpha: float  # of a mixture, the mean
    sets_alpha: int
    alpha_per_doubt: float  # these three are `Coefficients`
    prior_doubt: float
    prior_characters: float
    word_bonus: float  # a given beta; the next five take the place of one that is left out
    character_bonus: float  # times `Label.information`
    character_score: float  # the same, as part of the language models' score
    word_score: float  # likewise, for each word before a space
    least_word: float  # in log10, as is the next
    least_sentence_end: float
    spells: int  # unknown words are scored by their spelling
    letter_model: LetterModel
    scales: Array[ModelScales]
    fallback_model: int  # of a linear mixture: the one that scores a word which all lack
    start: Array[Context]
    python_start: Any  # the start states of the models in Python
    hotwords: Hotwords
    pattern: Pattern
    is_constrained: int  # by a lexicon or a pattern
    objective: Objective

    # Look-ahead: the expected score of the word being written
    ahead_scale: float  # times `best_below`
    ahead_unknown: float  # the score of <unk>
