"""torchaudio's interface for language models in Python."""

import functools
from abc import ABC, abstractmethod
from typing import Any

from ctcfusion.torchaudio.dictionary import Dictionary


class CTCDecoderLMState:
    """A state of a `CTCDecoderLM`. Two states are the same if they are one object."""

    @functools.cached_property
    def children(self) -> dict[int, "CTCDecoderLMState"]:
        return {}

    def child(self, usr_index: int) -> "CTCDecoderLMState":
        """The state after a word or token; it is made on first use."""
        return self.children.get(usr_index) or self.children.setdefault(usr_index, CTCDecoderLMState())

    def compare(self, state: "CTCDecoderLMState") -> int:
        return (id(self) > id(state)) - (id(self) < id(state))


class CTCDecoderLM(ABC):
    """Base of custom models. They are given indices into `lm_dict` or the lexicon, or else token indices."""

    @abstractmethod
    def start(self, start_with_nothing: bool) -> CTCDecoderLMState: ...

    @abstractmethod
    def score(self, state: CTCDecoderLMState, usr_token_idx: int) -> tuple[CTCDecoderLMState, float]: ...

    @abstractmethod
    def finish(self, state: CTCDecoderLMState) -> tuple[CTCDecoderLMState, float]: ...


class IndexScorer:
    """A `CTCDecoderLM` as a `WordScorer`."""

    def __init__(self, model: Any, dictionary: Dictionary) -> None:
        self._model, self._dictionary = model, dictionary

    def start(self, sentence_start: bool) -> CTCDecoderLMState:
        return self._model.start(not sentence_start)

    def score(self, state: CTCDecoderLMState, word: str) -> tuple[float, CTCDecoderLMState]:
        state, score = self._model.score(state, self._dictionary.get_index(word))
        return score, state

    def finish(self, state: CTCDecoderLMState) -> float:
        return self._model.finish(state)[1]

    @functools.cached_property
    def _first(self) -> CTCDecoderLMState:
        return self.start(True)

    def estimate(self, word: str) -> float:
        return self.score(self._first, word)[0]
