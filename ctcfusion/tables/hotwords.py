"""Hotwords, compiled into an Aho-Corasick automaton over the keys of the text."""

import warnings

import numpy as np

from ctcfusion.options import SearchOptions
from ctcfusion.search.inputs import HotState, Hotwords
from ctcfusion.support.messages import some_of
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.hotword_links import link_states
from ctcfusion.tables.hotword_spans import Span, Spans, find_spans
from ctcfusion.tables.trie_builder import build_trie_of_spans
from ctcfusion.text.hotwords import Phrases, list_phrases
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.respelling import Respeller
from ctcfusion.text.word_list import to_bytes

NO_HOTWORDS = Hotwords(respeller=None)

_NAMES_SHOWN = 10


def compile_hotwords(assembly: Assembly, options: SearchOptions) -> Hotwords:
    """From options that have been checked."""
    if not options.hotwords:
        return NO_HOTWORDS
    orthography = assembly.vocabulary.speller.orthography
    phrases = list_phrases(options.hotwords, options.hotword_weight)  # type: ignore[arg-type]
    found = _spans_of(assembly, phrases, _spellable(phrases, orthography))
    if not found.count:
        return NO_HOTWORDS

    spans = found.spans[: found.count]
    trie, ends = build_trie_of_spans(found.text[: found.size], spans["start"], spans["end"], spans["slope"])
    hotwords = Hotwords(trie=trie, states=np.zeros(len(trie.nodes), HotState.dtype), respeller=None)
    hotwords.labels, hotwords.alike = assembly.hotword_label_trie
    link_states(hotwords, found, ends, np.empty(2 * len(trie.nodes), np.int32))
    if printed := {phrases.texts[at]: own.text for at, own in phrases.owners.items() if own.as_written}:
        hotwords.respeller = Respeller(printed, orthography)
    return hotwords


def _spans_of(assembly: Assembly, phrases: Phrases, written: str) -> Spans:
    keys = np.frombuffer(to_bytes(assembly.vocabulary.speller.hotword_keys(written)), np.uint8)
    found = Spans(
        text=np.empty(len(keys) + 2 * len(phrases.texts), np.uint8),  # each phrase gains two spaces
        spans=np.empty(len(phrases.texts) + 2 * written.count(" "), Span.dtype),
        has_pieces=assembly.alphabet.is_bpe,
        vocabulary=assembly.tables.trie,
        scores=assembly.hotword_scores,
    )
    find_spans(found, keys, phrases.weights, phrases.word_counts)
    return found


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
    fault = (
        f"The labels cannot spell the hotword {some_of(lost, _NAMES_SHOWN)}. "
        "Say how it is spoken with Hotword(text, sounds_like=[...])"
    )
    if not served:
        raise ValueError(fault)
    if lost:
        warnings.warn(f"{fault}. The other hotwords are used.", stacklevel=2)
