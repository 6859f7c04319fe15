"""The words of a known text, where labels print their letters."""

import numpy as np

from ctcfusion.alignment.corridor import Heard, hear
from ctcfusion.alignment.graph import Graph, build_graph, text_positions
from ctcfusion.runtime.engine import Engine
from ctcfusion.text.word_list import to_bytes
from ctcfusion.text.written import pieces_of


class SpelledWords:
    """A text that the labels spell.

    `words` are as the labels write them. In `graph`, the space after the last may be left out.
    """

    def __init__(self, engine: Engine, text: str) -> None:
        self._engine = engine
        self.words = engine.orthography.write_words(text)
        if not engine.orthography.has_spaces:  # anchors are placed by words, so these must be short
            self.words = [piece.text for word in self.words for piece in pieces_of(word)]

        orthography = engine.alphabet._orthography
        for word in dict.fromkeys(self.words):
            if not orthography.can_spell(word):
                raise ValueError(f"The labels cannot spell {word!r}; align_transcript takes text of any kind")
        space = b" " if orthography.has_spaces else b""
        spelled = [to_bytes(word) + space for word in self.words]
        arcs, first_arcs = build_graph(engine.assembly, text_positions(b"".join(spelled)), ())
        final_positions = 2 if space and spelled else 1
        self.graph = Graph(arcs, first_arcs, first_arcs[-1 - final_positions], np.cumsum([0, *map(len, spelled)]))

    def hear(self, matrix: np.ndarray) -> Heard:
        return hear(self._engine, matrix)
