"""From a list of hotwords to the Aho-Corasick automaton that `search.hotword_matching` follows.

`compile_hotwords` weighs each phrase, writes it in each form that a text may give it, builds a trie of those, and
links the trie's states. The steps that run once for each phrase are compiled, since a list may be new in each call.
"""

import math
import warnings

import numpy as np

from ctcfusion.jit import Array, ReadOnly, Record, Struct, compiled, f4, f8, float32, i4, inline, kernel, struct, u1
from ctcfusion.options import SearchOptions
from ctcfusion.search.hotword_matching import letters_in, next_hot_state, worth
from ctcfusion.search.inputs import FIRST_ENTRY, SPACE, HotState, Hotwords
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie, child
from ctcfusion.support.messages import some_of
from ctcfusion.tables.assembly import RARE_LOG10, Assembly
from ctcfusion.tables.symbols import SCRIPT_BREAK, Speller
from ctcfusion.tables.trie_builder import build_trie_of_spans
from ctcfusion.text.hotwords import Phrases, Respeller, in_other_cases, list_phrases, with_particles
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.word_list import to_bytes

# --- The bonus of a hotword for which the user gives no weight, before the frames have their say; see `doubt`.
#
# Every phrase is a chance of a false match, so the bonus is lower in a long list, for a short word, and for one that
# the language model finds likely anyway. A phrase gets the mean of its words' bonuses and not their sum, since all of
# it could be spent on overwriting one of them.

_FULL_BONUS = 21.0  # of a long, rare word in a short list
_HALVING_LENGTH = 3000  # phrases in a list that gets half of that
_LEAST_LIST_FACTOR = 0.05  # so that even a huge list still does something
_PIECES_FACTOR = 0.7  # a word is few pieces, so forcing a wrong one costs the frames less

_LONG = 7  # letters, from which a word is seldom heard by mistake
_LENGTH_POWER = 0.7  # below that, the bonus falls a little more slowly than the length

_FACTOR_PER_LOG10 = 0.3  # that a likelier word loses
_LEAST_LIKELIHOOD_FACTOR = 0.15  # for the commonest words


def largest_bonus(phrases: int, has_pieces: bool) -> float:
    """Return the bonus of a long, rare word in a list of this length."""
    list_factor = max(1 / (1 + phrases / _HALVING_LENGTH), _LEAST_LIST_FACTOR)
    return _FULL_BONUS * list_factor * (_PIECES_FACTOR if has_pieces else 1.0)


@inline
def _word_share(letters: int, log10: float) -> float:
    share = 1.0
    if letters < _LONG:
        share *= (letters / _LONG) ** _LENGTH_POWER
    if log10 > RARE_LOG10:
        share *= max(1 - _FACTOR_PER_LOG10 * (log10 - RARE_LOG10), _LEAST_LIKELIHOOD_FACTOR)
    return share


@inline
def _unigram_score(vocabulary: Trie, scores: Array[f4], keys: ReadOnly[u1], start: int, end: int) -> float:
    """Return the score of one word, if it is among the common ones."""
    node = ROOT
    for at in range(start, end):
        node = child(vocabulary, node, keys[at])
        if node == OUTSIDE:
            return RARE_LOG10
    entry = vocabulary.nodes[node].entry
    return scores[entry - FIRST_ENTRY] if entry else RARE_LOG10


@kernel
def find_shares(vocabulary: Trie, scores: Array[f4], keys: ReadOnly[u1], shares: Array[f8]) -> None:
    """Find each phrase's share of the largest bonus. A zero byte ends its key."""
    phrase = 0
    words = 0
    total = 0.0
    word_start = 0
    letters = 0
    for at in range(len(keys)):
        if keys[at] != SPACE and keys[at] != 0:
            letters += letters_in(keys[at])
            continue
        if letters:
            log10 = _unigram_score(vocabulary, scores, keys, word_start, at)
            total += _word_share(letters, log10)
            words += 1
        word_start = at + 1
        letters = 0
        if keys[at] == 0:
            shares[phrase] = total / max(words, 1)
            phrase += 1
            words = 0
            total = 0.0


# --- From the keys of hotwords to the spans of text that their trie is built of, each with its bonus.
#
# A phrase is matched with a space on either side, which stands for any word boundary. Each word of a longer phrase
# is a span too, without a bonus, since it need not be spelled wherever it stands.

_BREAK = ord(SCRIPT_BREAK)


class Weight(Record):
    """What one form of a phrase earns."""

    given: f8  # for each word; NaN if it is left to us
    suited: f8  # for the whole phrase, in that case
    words: i4  # 0 for as many as the form has


class Span(Record):
    """A phrase, or a word of one, in `Spans.text`."""

    start: i4
    end: i4
    slope: f4  # the bonus for each letter
    listed_letters: i4  # those of a word, unless its weight is negative
    bonus: f8  # NaN for a word of a longer phrase
    is_suited: i4


@struct
class Spans(Struct):
    text: Array[u1]  # keys, with single spaces
    size: int
    spans: Array[Span]
    count: int


@inline
def _add_span(found: Spans, start: int, listed_letters: int) -> None:
    span = found.spans[found.count]
    span.start = start
    span.end = found.size
    span.slope = 0.0
    span.listed_letters = listed_letters
    span.bonus = math.nan
    found.count += 1


@inline
def _append(found: Spans, byte: int) -> None:
    found.text[found.size] = byte
    found.size += 1


@inline
def _copy_word(found: Spans, keys: Array[u1], at: int) -> tuple[int, int]:
    """Copy up to the next space or zero byte, and add a space. Return the place of that byte, and the letters."""
    text = found.text
    size = found.size
    letters = 0
    while keys[at] != SPACE and keys[at] != 0:
        text[size] = SPACE if keys[at] == _BREAK else keys[at]
        letters += letters_in(text[size])
        size += (keys[at] != _BREAK) | (text[size - 1] != SPACE)
        at += 1
    found.size = size
    if text[size - 1] != SPACE:
        _append(found, SPACE)
    return at, letters


@inline
def _set_bonus(span: Span, weight: Weight, words: int) -> None:
    span.is_suited = math.isnan(weight.given)
    span.bonus = weight.suited if span.is_suited else weight.given * (weight.words or words)
    span.slope = max(span.bonus, 0.0) / (span.end - span.start - 2)


@kernel
def find_spans(found: Spans, keys: ReadOnly[u1], weights: Array[Weight]) -> None:
    """Copy each phrase of `keys`, and note its span and those of its words."""
    at = 0
    for phrase in range(len(weights)):
        weight = weights[phrase]
        start = found.size
        first_span = found.count
        _append(found, SPACE)
        while keys[at] != 0:
            word_start = found.size - 1
            at, letters = _copy_word(found, keys, at)
            if found.size - 1 > word_start:
                _add_span(found, word_start, 0 if weight.given < 0 else letters)
            at += keys[at] == SPACE
        at += 1
        words = found.count - first_span
        if words > 1:
            _add_span(found, start, 0)
        if words:
            _set_bonus(found.spans[found.count - 1], weight, words)


# --- The fallback, bonus and credit of each state turn the trie into an automaton.


@compiled
def _link_child(hotwords: Hotwords, parent: int, index: int, depth: int) -> None:
    """Complete a state from its longest suffix. Credit grows with the letters, and at the end becomes the bonus."""
    trie = hotwords.trie
    own = hotwords.states[index]
    above = hotwords.states[parent]
    node = trie.nodes[index]
    byte = trie.bytes[index]
    slope = node.best_below
    if parent != ROOT and (above.fallback != ROOT or byte == SPACE):
        own.fallback = next_hot_state(hotwords, above.fallback, byte)
    if byte == SPACE:
        slope = float32(0)
        for below in range(node.first_child, node.first_child + node.children):
            slope = max(slope, trie.nodes[below].best_below)
    suffix = hotwords.states[own.fallback]
    own.credit = max(slope * (depth - 1), suffix.credit)
    own.letters = above.letters + letters_in(byte)
    own.bonus += suffix.bonus
    own.suited_bonus += suffix.suited_bonus
    own.listed_letters = max(own.listed_letters, suffix.listed_letters)
    above.next_credit = max(above.next_credit, worth(own) - above.credit)


@inline
def _enter_span(hotwords: Hotwords, span: Span, state: HotState) -> None:
    """Note a phrase at the state where it ends. Of the phrases that end in one state, the last counts."""
    state.listed_letters = max(state.listed_letters, span.listed_letters)
    if not math.isnan(span.bonus):
        state.bonus = 0.0 if span.is_suited else span.bonus
        state.suited_bonus = span.bonus if span.is_suited else 0.0
        hotwords.follows_frames |= span.is_suited
        hotwords.largest_bonus = max(hotwords.largest_bonus, span.bonus)
        hotwords.largest_given_bonus = max(hotwords.largest_given_bonus, state.bonus)


@kernel
def link_states(hotwords: Hotwords, found: Spans, ends: Array[i4], queue: Array[i4]) -> None:
    """Link the states breadth first, so that a state's suffixes are done before it.

    `queue` holds pairs of a state and its depth.
    """
    states = hotwords.states
    for at in range(found.count):
        _enter_span(hotwords, found.spans[at], states[ends[at]])
    queue[0] = ROOT
    queue[1] = 0
    taken = 0
    queued = 2
    while taken < queued:
        parent = queue[taken]
        depth = queue[taken + 1]
        taken += 2
        node = hotwords.trie.nodes[parent]
        for index in range(node.first_child, node.first_child + node.children):
            _link_child(hotwords, parent, index, depth + 1)
            queue[queued] = index
            queue[queued + 1] = depth + 1
            queued += 2
        own = states[parent]
        suffix = states[own.fallback]
        own.next_credit = max(own.next_credit, suffix.next_credit + suffix.credit - own.credit)
        hotwords.largest_step = max(hotwords.largest_step, own.next_credit)
    hotwords.start = next_hot_state(hotwords, ROOT, SPACE)


# --- These steps put the automaton together.

NO_HOTWORDS = Hotwords(respeller=None)

_NAMES_SHOWN = 10
_WITHOUT_CAPITALS = 0.25  # the share of its bonus that a phrase earns where the text lacks its capitals


def compile_hotwords(assembly: Assembly, options: SearchOptions) -> Hotwords:
    """Build the automaton of the hotwords. The options must have been checked."""
    if not options.hotwords:
        return NO_HOTWORDS
    speller = assembly.vocabulary.speller
    orthography = speller.orthography
    phrases = list_phrases(options.hotwords, options.hotword_weight)  # type: ignore[arg-type]
    written = _spellable(phrases, orthography)
    found = _spans_of(speller, _forms_of(speller, phrases, written, _weights_of(assembly, phrases, written)))
    if not found.count:
        return NO_HOTWORDS

    spans = found.spans[: found.count]
    trie, ends = build_trie_of_spans(found.text[: found.size], spans["start"], spans["end"], spans["slope"])
    hotwords = Hotwords(trie=trie, states=np.zeros(len(trie.nodes), HotState.dtype), respeller=None)
    hotwords.labels, hotwords.alike = assembly.hotword_label_trie
    link_states(hotwords, found, ends, np.empty(2 * len(trie.nodes), np.int32))
    if printed := _printed_by_spelling(phrases):
        hotwords.respeller = Respeller(printed, orthography)
    return hotwords


def _as_array(keys: str) -> np.ndarray:
    return np.frombuffer(to_bytes(keys), np.uint8)


def _weights_of(assembly: Assembly, phrases: Phrases, written: str) -> np.ndarray:
    shares = np.empty(len(phrases.texts))
    keys = _as_array(assembly.vocabulary.speller.word_keys(written))
    find_shares(*assembly.common_words, keys, shares)
    weights = np.empty(len(shares), Weight.dtype)
    weights["given"] = phrases.weights
    weights["suited"] = shares * largest_bonus(len(shares), assembly.alphabet.is_bpe)
    weights["words"] = phrases.word_counts
    return weights


def _forms_of(speller: Speller, phrases: Phrases, written: str, weights: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Return the whole list in each form in which a text may have it, with the weights.

    The user's own form comes last.
    """
    forms = dict.fromkeys([*with_particles(written).values(), written], weights)
    if not speller.reads_case:
        return list(forms.items())
    orthography = speller.orthography
    # A phrase that is discouraged, or printed anew, means the same in any case.
    shares = np.where(weights["given"] < 0, 1.0, _WITHOUT_CAPITALS)
    shares[[place for place, own in phrases.owners.items() if own.as_written]] = 1.0
    lessened = weights.copy()
    lessened["given"] *= shares
    lessened["suited"] *= shares
    small = orthography.write(orthography.lower(written))
    without_capitals = dict.fromkeys([small, *in_other_cases(small, orthography)], lessened)
    with_capitals = dict.fromkeys(in_other_cases(written, orthography), weights) | forms
    return [*(form for form in without_capitals.items() if form[0] not in with_capitals), *with_capitals.items()]


def _spans_of(speller: Speller, forms: list[tuple[str, np.ndarray]]) -> Spans:
    written = "".join(text for text, _ in forms)
    weights = np.concatenate([own for _, own in forms]) if len(forms) > 1 else forms[0][1]
    keys = _as_array(speller.hotword_keys(written))
    found = Spans(
        text=np.empty(len(keys) + 2 * len(weights), np.uint8),  # each phrase gains two spaces
        spans=np.empty(len(weights) + 2 * written.count(" "), Span.dtype),
    )
    find_spans(found, keys, weights)
    return found


def _printed_by_spelling(phrases: Phrases) -> dict[str, str]:
    printed: dict[str, str] = {}
    for place, own in phrases.owners.items():
        if own.as_written:
            spelling = phrases.texts[place]
            printed |= {form: particle + own.text for particle, form in with_particles(spelling).items()}
            printed[spelling] = own.text
    return printed


def _spellable(phrases: Phrases, orthography: Orthography) -> str:
    """Return the phrases as the labels write them, each ended by a zero character.

    One that they cannot write is left empty.
    """
    joined = "\0".join([*phrases.texts, ""])
    if joined.count("\0") > len(phrases.texts):
        raise ValueError("A hotword cannot hold a zero character")
    written = orthography.write(joined.replace("\n", " "))
    if not (missing := orthography.missing(written)):
        return written
    texts = [text if missing.isdisjoint(text) else "" for text in written.split("\0")]
    _report_unspellable(phrases, texts)
    return "\0".join(texts)


def _report_unspellable(phrases: Phrases, written: list[str]) -> None:
    """Report the phrases that the labels cannot write. A `Hotword` is served by any of its spellings."""
    owners = [phrases.owners.get(place, text) for place, text in enumerate(phrases.texts)]
    served = {owner for owner, text in zip(owners, written, strict=False) if text.strip()}
    names = [own if isinstance(own, str) else own.text for own in dict.fromkeys(owners) if own not in served]
    lost = [name for name in names if name.strip()]
    if lost:
        warnings.warn(
            f"The labels cannot spell the hotword {some_of(lost, _NAMES_SHOWN)}, which is left out. "
            "Say how it is spoken with Hotword(text, sounds_like=[...])",
            stacklevel=2,
        )
