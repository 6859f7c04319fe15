"""Hotwords, compiled into an Aho-Corasick automaton over the keys of the text."""

import warnings

import numpy as np

from ctcfusion.options import SearchOptions
from ctcfusion.search.inputs import HotState, Hotwords
from ctcfusion.support.messages import some_of
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.hotword_links import link_states
from ctcfusion.tables.hotword_spans import Span, Spans, Weight, find_spans
from ctcfusion.tables.hotword_weights import find_shares, largest_bonus
from ctcfusion.tables.symbols import Speller
from ctcfusion.tables.trie_builder import build_trie_of_spans
from ctcfusion.text.hotwords import Phrases, in_other_cases, list_phrases, with_particles
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.respelling import Respeller
from ctcfusion.text.word_list import to_bytes

NO_HOTWORDS = Hotwords(respeller=None)

_NAMES_SHOWN = 10
_WITHOUT_CAPITALS = 0.25  # the share of its bonus that a phrase earns where the text lacks its capitals


def compile_hotwords(assembly: Assembly, options: SearchOptions) -> Hotwords:
    """From options that have been checked."""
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
    find_shares(assembly.tables.trie, assembly.hotword_scores, keys, shares)
    weights = np.empty(len(shares), Weight.dtype)
    weights["given"] = phrases.weights
    weights["suited"] = shares * largest_bonus(len(shares), assembly.alphabet.is_bpe)
    weights["words"] = phrases.word_counts
    return weights


def _forms_of(speller: Speller, phrases: Phrases, written: str, weights: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """The whole list in each form in which a text may have it, with the weights. The user's own form comes last."""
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
    """The phrases as the labels write them, each ended by a zero character. One that they cannot is left empty."""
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
    """A `Hotword` is served by any of its spellings."""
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
