"""The tokens of an utterance's rival texts as a tree, so that what they share is scored once."""

from collections.abc import Sequence
from typing import NamedTuple


class Edge(NamedTuple):
    """A token to be scored after a node."""

    node: int
    token: int


class TokenTree:
    """The tokens of several texts, with common starts shared.

    Node 0 is the first token of the prompt, which all texts start with.

    With a `memory`, a text that has met another again for so many tokens goes on in that one's nodes. Its earlier
    difference then no longer counts, and the work grows with the sum of the differences and not with their product.
    """

    def __init__(self, prompt: Sequence[int], texts: Sequence[Sequence[int]], memory: int | None) -> None:
        self.tokens = list(prompt)
        self.parents = list(range(-1, len(prompt) - 1))
        self.depths = list(range(len(prompt)))
        self._memory = memory
        self._children: dict[Edge, int] = {}
        self._by_ending: dict[tuple[int, ...], list[int]] = {}
        self.paths: list[list[Edge]] = []
        """For each text, its edges."""
        self.ends: list[int] = []
        """For each text, the node after its last token."""
        for text in texts:
            self._add(text, len(prompt) - 1)

    def _add(self, text: Sequence[int], node: int) -> None:
        path = []
        for length, token in enumerate(text, 1):
            edge = Edge(node, token)
            path.append(edge)
            if edge not in self._children:
                self._children[edge] = self._next_node(edge, text[:length])
            node = self._children[edge]
        self.paths.append(path)
        self.ends.append(node)

    def _next_node(self, edge: Edge, tokens: Sequence[int]) -> int:
        depth = self.depths[edge.node] + 1
        if self._memory and len(tokens) >= self._memory:
            alike = self._by_ending.setdefault(tuple(tokens[-self._memory :]), [])
            for node in alike:
                if abs(self.depths[node] - depth) < self._memory:  # the same place, and not a repeat of the phrase
                    return node
            alike.append(len(self.tokens))
        self.tokens.append(edge.token)
        self.parents.append(edge.node)
        self.depths.append(depth)
        return len(self.tokens) - 1

    def __len__(self) -> int:
        return len(self.tokens)
