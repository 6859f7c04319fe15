"""Hotwords, compiled into an Aho-Corasick automaton over the text. A space stands for a word boundary."""

from collections.abc import Mapping

import numpy as np

from ctcfusion import checks
from ctcfusion.jit import Array, f8, i4, kernel, u1
from ctcfusion.options import HotwordList, SearchOptions
from ctcfusion.search.beam.hotwords import next_hot_state
from ctcfusion.search.inputs import SPACE, HotState, Hotwords
from ctcfusion.search.trie import ROOT, child
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.trie_builder import build_trie
from ctcfusion.text.alphabet import is_unspaced_script
from ctcfusion.text.word_list import WordList

MAX_HOTWORDS = 1_000_000


def weighted_phrases(hotwords: HotwordList, weight: float) -> dict[str, float]:
    given = [hotwords] if isinstance(hotwords, str) else list(hotwords)
    if len(given) > MAX_HOTWORDS:
        raise ValueError(f"There are {len(given):,} hotwords, and the limit is {MAX_HOTWORDS:,}")
    for phrase in given:
        if not isinstance(phrase, str):
            raise TypeError(f"hotwords must be strings, not {phrase!r}")
    if not isinstance(hotwords, Mapping):
        return dict.fromkeys(given, weight)
    return {phrase: checks.number(f"The weight of hotword {phrase!r}", hotwords[phrase]) for phrase in given}


def compile_hotwords(assembly: Assembly, options: SearchOptions) -> Hotwords:
    alphabet, speller, spelled = assembly.alphabet, assembly.speller, assembly.tables.has_pronunciations
    phrases = weighted_phrases(
        options.hotwords or [], 5.0 if options.hotword_weight is None else options.hotword_weight
    )
    pronounced = set(map(str.lower, assembly.lexicon.words if assembly.lexicon and spelled and phrases else ()))

    def can_write(word: str) -> bool:
        return alphabet.can_spell(word) or word.lower() in pronounced

    bonuses: dict[bytes, float] = {}
    listed: set[bytes] = set()
    for phrase, weight in phrases.items():
        words = (phrase if spelled else alphabet.in_own_case(phrase)).split()
        if not all(map(can_write, words)):
            raise ValueError(f"The labels cannot spell the hotword {phrase!r}")
        if words:
            # Scripts without spaces have no boundaries to match at.
            before, after = ("" if is_unspaced_script(edge) else " " for edge in (words[0][0], words[-1][-1]))
            between = "" if alphabet.is_unspaced and not spelled else " "
            bonuses[speller.hotword_bytes(before + between.join(words) + after)] = weight * len(words)
            listed.update(speller.hotword_bytes(f" {word} ") for word in words if weight >= 0)
    if not bonuses:
        return Hotwords()
    patterns = WordList.from_bytes([*bonuses, *listed])
    trie, ends = build_trie(patterns, np.zeros(len(patterns)))
    states, values = HotState.zeros(len(trie.nodes)), np.array(list(bonuses.values()))
    states["bonus"][ends[: len(bonuses)]] = values
    states["ends_listed_word"][ends[len(bonuses) :]] = True
    hotwords = Hotwords(trie=trie, states=states, largest_bonus=max(values.max(), 0))
    hotwords.start = _link(hotwords, patterns.text, patterns.bounds, values, np.zeros(len(states), np.int32))
    hotwords.largest_step = states["next_credit"].max()
    return hotwords


@kernel
def _link(hotwords: Hotwords, text: Array[u1], bounds: Array[i4], bonuses: Array[f8], queue: Array[i4]) -> int:
    """Fill in credits and fallbacks. Returns the state at the start of a word."""
    trie, states = hotwords.trie, hotwords.states
    for phrase in range(len(bonuses)):
        first, end, state = bounds[phrase], bounds[phrase + 1] - 1, ROOT
        leading, trailing = text[first] == SPACE, text[end - 1] == SPACE
        for at in range(first, end - 1):  # credit grows with the letters, and at the end becomes the bonus
            state = child(trie, state, text[at])
            share = (at + 1 - first - leading) / (end - first - leading - trailing)
            states[state].credit = max(states[state].credit, bonuses[phrase] * share)
    taken, queued = 0, 1
    while taken < queued:  # breadth first, so that a state's suffixes are done before it
        parent, taken = queue[taken], taken + 1
        node, above = trie.nodes[parent], states[parent]
        for index in range(node.first_child, node.first_child + node.children):
            own = states[index]
            own.fallback = ROOT if parent == ROOT else next_hot_state(hotwords, above.fallback, trie.bytes[index])
            suffix = states[own.fallback]
            own.bonus += suffix.bonus
            own.credit = max(own.credit, suffix.credit)
            own.ends_listed_word |= suffix.ends_listed_word
            above.next_credit = max(above.next_credit, own.credit + own.bonus - above.credit)
            queue[queued], queued = index, queued + 1
        suffix = states[above.fallback]
        above.next_credit = max(above.next_credit, suffix.next_credit + suffix.credit - above.credit)
    return next_hot_state(hotwords, ROOT, SPACE)
