"""The words of a known text, where the lexicon lists the labels of each."""

import numpy as np

from ctcfusion.alignment.corridor import Heard, heard_in
from ctcfusion.alignment.graph import ExtraArc, Graph, Position, build_graph
from ctcfusion.options import NO_OPTIONS
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.inputs import FIRST_ENTRY
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.pronunciations import read_spellings, separator_label
from ctcfusion.text.lexicon import Lexicon


class PronouncedWords:
    """A text whose words a lexicon spells. It has the same attributes as `SpelledWords`."""

    def __init__(self, engine: Engine, text: str) -> None:
        """A word that the lexicon has as it stands is left so, since it may differ from another only in case."""
        assert engine.lexicon
        self._engine = engine
        self.words: list[str] = []
        for word in text.split():
            self.words += [word] if word in engine.lexicon.word_set else engine.orthography.write_words(word)
        self.graph = _graph_of_pronunciations(engine.assembly, engine.lexicon, self.words)

    def hear(self, matrix: np.ndarray) -> Heard:
        """Decode quickly. Labels alone give no words, so this takes a search of the lexicon."""
        engine = self._engine
        words = engine.best_hypotheses(matrix, engine.configs.get(engine.neutral_weights, NO_OPTIONS), 1)[0].words
        return heard_in([f"{word.text} " for word in words], [(word.start, word.end) for word in words])


def _graph_of_pronunciations(assembly: Assembly, lexicon: Lexicon, words: list[str]) -> Graph:
    """Make a chain of each spelling of each word. The last word's may stop before its separator."""
    separator = separator_label(assembly.alphabet)
    spellings = _spellings(assembly, lexicon, words)
    extras = []
    starts = [0]  # of the words. The positions inside a word's chains lie between its start and the next.
    for number, word in enumerate(words, 1):
        entry, ways = spellings[word]
        if number == len(words):
            ways = {way[:-1] if way[-1] == separator else way for way in ways}
        free = starts[-1] + 1
        end = free + sum(len(way) - 1 for way in ways)
        for way in sorted(ways):
            source = starts[-1]
            for label in way[:-1]:
                extras.append(ExtraArc(source, free, label))
                source = free
                free += 1
            extras.append(ExtraArc(source, end, way[-1], entry))
        starts.append(end)
    if separator is not None:
        extras += [ExtraArc(start, start, separator) for start in starts]
    arcs, first_arcs = build_graph(assembly, np.zeros(starts[-1] + 1, Position.dtype), extras)
    return Graph(arcs, first_arcs, first_arcs[-2], np.array(starts))


def _spellings(assembly: Assembly, lexicon: Lexicon, words: list[str]) -> dict[str, tuple[int, set[tuple[int, ...]]]]:
    """Give the entry and the spellings of each word. It is the lexicon's word as it stands, or else in another case."""
    listed = assembly.vocabulary.words
    key = assembly.vocabulary.speller.caseless_keys
    entries = {word: entry for entry, word in enumerate(listed.strings(), FIRST_ENTRY)}
    own_form = {word: word for word in words if word in entries}
    if missing := set(words) - own_form.keys():
        by_key = dict(zip(listed.converted(key).strings(), listed.strings(), strict=True))
        if unlisted := [word for word in missing if key(word) not in by_key]:
            raise ValueError(f"{min(unlisted)!r} is not in the lexicon")
        own_form |= {word: by_key[key(word)] for word in missing}
    ways: dict[str, set[tuple[int, ...]]] = {form: set() for form in own_form.values()}
    if pairs := [pair for pair in zip(lexicon.words, lexicon.spellings or (), strict=True) if pair[0] in ways]:
        used = Lexicon([word for word, _ in pairs], [spelling for _, spelling in pairs])
        for word, labels in zip(used.words, read_spellings(assembly.alphabet, used), strict=True):
            ways[word].add(labels)
    return {word: (entries[form], ways[form]) for word, form in own_form.items()}
