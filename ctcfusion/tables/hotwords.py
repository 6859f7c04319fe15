"""Hotwords, compiled into an Aho-Corasick automaton over the keys of the text.

A phrase is matched with a space on either side, which stands for any word boundary. Each word of a longer phrase
is in the automaton too, without a bonus, since it is excused the unknown-word offset wherever it stands.
"""

import math
import warnings

import numpy as np

from ctcfusion.jit import Array, ReadOnly, Record, Struct, compiled, f4, f8, float32, i4, inline, kernel, struct, u1
from ctcfusion.options import SearchOptions
from ctcfusion.search.beam.hotwords import next_hot_state
from ctcfusion.search.inputs import FIRST_ENTRY, SPACE, HotState, Hotwords
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie, child
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.hotword_weights import RARE_LOG10, suited_bonus
from ctcfusion.tables.symbols import SCRIPT_BREAK
from ctcfusion.tables.trie_builder import build_trie_of_spans
from ctcfusion.text.hotwords import Phrases, list_phrases
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.respelling import Respeller
from ctcfusion.text.word_list import to_bytes

NO_HOTWORDS = Hotwords(respeller=None)

_BREAK = ord(SCRIPT_BREAK)
_NAMES_SHOWN = 10


class _Span(Record):
    """A phrase, or a word of one, in `_Spans.text`."""

    start: i4
    end: i4
    slope: f4  # the bonus for each letter
    bonus: f8  # NaN for a word of a longer phrase
    is_wanted: i4  # its weight is not negative


@struct
class _Spans(Struct):
    text: Array[u1]  # keys, with single spaces
    size: int
    spans: Array[_Span]
    count: int
    # For default weights
    has_pieces: int
    vocabulary: Trie
    scores: Array[f4]  # by word; none where the language model's words are not known


def compile_hotwords(assembly: Assembly, options: SearchOptions) -> Hotwords:
    """From options that have been checked."""
    if not options.hotwords:
        return NO_HOTWORDS
    speller = assembly.vocabulary.speller
    phrases = list_phrases(options.hotwords, options.hotword_weight)  # type: ignore[arg-type]
    written = _spellable(phrases, speller.orthography)
    keys = np.frombuffer(to_bytes(speller.hotword_keys(written)), np.uint8)
    found = _Spans(text=np.empty(len(keys) + 2 * len(phrases.texts), np.uint8), vocabulary=assembly.tables.trie)
    found.spans = np.empty(len(phrases.texts) + 2 * written.count(" "), _Span.dtype)
    found.scores = assembly.vocabulary.scores[: None if _has_unigrams(assembly) else 0]
    found.has_pieces = assembly.alphabet.is_bpe
    _find_spans(found, keys, phrases.weights, phrases.word_counts)
    if not found.count:
        return NO_HOTWORDS
    spans = found.spans[: found.count]
    trie, ends = build_trie_of_spans(found.text[: found.size], spans["start"], spans["end"], spans["slope"])
    hotwords = Hotwords(trie=trie, states=np.zeros(len(trie.nodes), HotState.dtype), respeller=None)
    hotwords.labels, hotwords.alike = assembly.hotword_label_trie
    _link_states(hotwords, found, ends, np.empty(2 * len(trie.nodes), np.int32))
    if printed := {phrases.texts[at]: own.text for at, own in phrases.owners.items() if own.as_written}:
        hotwords.respeller = Respeller(printed, speller.orthography)
    return hotwords


def _has_unigrams(assembly: Assembly) -> bool:
    tables = assembly.tables
    return bool(tables.knows_words and not tables.has_pronunciations and not tables.asks_python)


def _spellable(phrases: Phrases, orthography: Orthography) -> str:
    """The phrases as the labels write them, each ended by a zero character. One that they cannot is left empty."""
    joined = "\0".join([*phrases.texts, ""])
    if joined.count("\0") > len(phrases.texts):
        raise ValueError("A hotword cannot hold a zero character")
    written = orthography.write(joined.replace("\n", " "))
    if not (missing := orthography.missing(written)):
        return written
    texts = [text if missing.isdisjoint(text) else "" for text in written.split("\0")]
    # A Hotword is served by any of its spellings.
    served = {phrases.owners.get(at, phrases.texts[at]) for at, text in enumerate(texts) if text.strip()}
    given = (phrases.owners.get(at, text) for at, text in enumerate(phrases.texts) if text.strip())
    lost = [repr(getattr(hotword, "text", hotword)) for hotword in dict.fromkeys(given) if hotword not in served]
    names = ", ".join(lost[:_NAMES_SHOWN]) + (f" and {len(lost) - _NAMES_SHOWN} more" * (len(lost) > _NAMES_SHOWN))
    fault = f"The labels cannot spell the hotword {names}. Say how it is spoken with Hotword(text, sounds_like=[...])"
    if not served:
        raise ValueError(fault)
    if lost:
        warnings.warn(f"{fault}. The other hotwords are used.", stacklevel=2)
    return "\0".join(texts)


@inline
def _add_span(found: _Spans, start: int, end: int, bonus: float, is_wanted: bool) -> None:
    span = found.spans[found.count]
    span.start = start
    span.end = end
    span.bonus = bonus
    span.slope = bonus / (end - start - 2) if bonus > 0 else 0.0
    span.is_wanted = is_wanted
    found.count += 1


@inline
def _append(found: _Spans, byte: int) -> None:
    found.text[found.size] = byte
    found.size += 1


@inline
def _end_word(found: _Spans) -> None:
    if found.text[found.size - 1] != SPACE:
        _append(found, SPACE)


@inline
def _copy_word(found: _Spans, keys: Array[u1], at: int) -> int:
    """Copy up to the next space or zero byte, and return its place."""
    text = found.text
    size = found.size
    while keys[at] != SPACE and keys[at] != 0:
        text[size] = SPACE if keys[at] == _BREAK else keys[at]
        size += (keys[at] != _BREAK) | (text[size - 1] != SPACE)
        at += 1
    found.size = size
    _end_word(found)
    return at


@inline
def _unigram_score(found: _Spans, start: int) -> float:
    """Of the word that has just been copied; or a bound on it, once that is low enough for the word to be rare."""
    node = ROOT
    for at in range(start + 1, found.size - 1):
        node = child(found.vocabulary, node, found.text[at])
        if node == OUTSIDE or found.vocabulary.nodes[node].best_below <= RARE_LOG10:
            return RARE_LOG10
    entry = found.vocabulary.nodes[node].entry
    return found.scores[entry - FIRST_ENTRY] if entry else RARE_LOG10


@kernel
def _find_spans(found: _Spans, keys: ReadOnly[u1], weights: Array[f8], word_counts: Array[i4]) -> None:
    """Copy each phrase of `keys`, and note its span and those of its words."""
    at = 0
    for phrase in range(len(weights)):
        start = found.size
        first_span = found.count
        is_wanted = not weights[phrase] < 0
        log10 = 0.0
        _append(found, SPACE)
        while keys[at] != 0:
            word_start = found.size - 1
            at = _copy_word(found, keys, at)
            if found.size - 1 > word_start:
                log10 += _unigram_score(found, word_start) if len(found.scores) else RARE_LOG10
                _add_span(found, word_start, found.size, np.nan, is_wanted)
            at += keys[at] == SPACE
        at += 1
        words = found.count - first_span
        if words:
            found.count -= words == 1  # the word is the phrase
            letters = found.size - start - words - 1
            bonus = weights[phrase] * (word_counts[phrase] or words)
            if math.isnan(bonus):
                bonus = suited_bonus(len(weights), words, letters, log10, found.has_pieces != 0)
            _add_span(found, start, found.size, bonus, is_wanted)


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
    own.bonus += suffix.bonus
    own.ends_listed_word |= suffix.ends_listed_word
    above.next_credit = max(above.next_credit, own.credit + own.bonus - above.credit)


@kernel
def _link_states(hotwords: Hotwords, found: _Spans, ends: Array[i4], queue: Array[i4]) -> None:
    """Breadth first, so that a state's suffixes are done before it. `queue` holds pairs of a state and its depth."""
    states = hotwords.states
    for at in range(found.count):
        span = found.spans[at]
        states[ends[at]].ends_listed_word |= span.is_wanted
        if not math.isnan(span.bonus):
            states[ends[at]].bonus = span.bonus
            hotwords.largest_bonus = max(hotwords.largest_bonus, span.bonus)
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
        suffix = states[states[parent].fallback]
        own.next_credit = max(own.next_credit, suffix.next_credit + suffix.credit - own.credit)
        hotwords.largest_step = max(hotwords.largest_step, own.next_credit)
    hotwords.start = next_hot_state(hotwords, ROOT, SPACE)
