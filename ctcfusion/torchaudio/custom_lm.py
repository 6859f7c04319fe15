"""torchaudio's interface for language models in Python."""

from abc import ABC, abstractmethod
from typing import Any

from ctcfusion.lm.source import WordScorer
from ctcfusion.support.locks import cached_property
from ctcfusion.torchaudio.dictionary import Dictionary


class CTCDecoderLMState:
    """A state of a `CTCDecoderLM`. Two states are the same if they are one object."""

    @cached_property
    def children(self) -> dict[int, "CTCDecoderLMState"]:
        return {}

    def child(self, usr_index: int) -> "CTCDecoderLMState":
        """Return the state after the word or token `usr_index`. It is made on first use."""
        return self.children.get(usr_index) or self.children.setdefault(usr_index, CTCDecoderLMState())

    def compare(self, state: "CTCDecoderLMState") -> int:
        """Return 0 if `state` is this one, and else -1 or 1, in an order that stays the same."""
        return (id(self) > id(state)) - (id(self) < id(state))


class CTCDecoderLM(ABC):
    """Base of custom models. They are given indices into `lm_dict` or the lexicon, or else token indices.

    Example:
        >>> from ctcfusion.torchaudio import ctc_decoder
        >>> class Uniform(CTCDecoderLM):
        ...     def start(self, start_with_nothing):
        ...         return CTCDecoderLMState()
        ...
        ...     def score(self, state, usr_token_idx):
        ...         return state.child(usr_token_idx), -1.5
        ...
        ...     def finish(self, state):
        ...         return state, 0.0
        >>> peer = ctc_decoder(None, labels, Uniform(), blank_token="<pad>")
    """

    @abstractmethod
    def start(self, start_with_nothing: bool) -> CTCDecoderLMState:
        """Return the state before the first word. With `start_with_nothing`, it does not start a sentence."""

    @abstractmethod
    def score(self, state: CTCDecoderLMState, usr_token_idx: int) -> tuple[CTCDecoderLMState, float]:
        """Return the state after the word or token `usr_token_idx`, and its log10 probability after `state`."""

    @abstractmethod
    def finish(self, state: CTCDecoderLMState) -> tuple[CTCDecoderLMState, float]:
        """Return the last state, and the log10 probability that the sentence ends after `state`."""


class IndexScorer:
    """A `CTCDecoderLM` as a `WordScorer`."""

    def __init__(self, model: Any, dictionary: Dictionary) -> None:
        self._model = model
        self._dictionary = dictionary

    def start(self, sentence_start: bool) -> CTCDecoderLMState:
        return self._model.start(not sentence_start)

    def score(self, state: CTCDecoderLMState, word: str) -> tuple[float, CTCDecoderLMState]:
        state, score = self._model.score(state, self._dictionary.get_index(word))
        return float(score), state

    def finish(self, state: CTCDecoderLMState) -> float:
        return self._model.finish(state)[1]

    @cached_property
    def _first(self) -> CTCDecoderLMState:
        return self.start(True)

    def estimate(self, word: str) -> float:
        return self.score(self._first, word)[0]


class ZeroLM(CTCDecoderLM):
    """What a decoder without a language model shows as its `lm`."""

    def start(self, start_with_nothing: bool) -> CTCDecoderLMState:
        return CTCDecoderLMState()

    def score(self, state: CTCDecoderLMState, usr_token_idx: int) -> tuple[CTCDecoderLMState, float]:
        return state.child(usr_token_idx), 0.0

    def finish(self, state: CTCDecoderLMState) -> tuple[CTCDecoderLMState, float]:
        return state, 0.0


class _HeldState(CTCDecoderLMState):
    def __init__(self, inner: object) -> None:
        self.inner = inner


class ScorerLM(CTCDecoderLM):
    """A `WordScorer` as a `CTCDecoderLM`: what a decoder with a KenLM file shows as its `lm`."""

    def __init__(self, scorer: WordScorer, dictionary: Dictionary) -> None:
        self._scorer = scorer
        self._dictionary = dictionary

    def start(self, start_with_nothing: bool) -> CTCDecoderLMState:
        return _HeldState(self._scorer.start(not start_with_nothing))

    def score(self, state: Any, usr_token_idx: int) -> tuple[CTCDecoderLMState, float]:
        log10, inner = self._scorer.score(state.inner, self._dictionary.get_entry(usr_token_idx))
        return state.children.setdefault(usr_token_idx, _HeldState(inner)), log10

    def finish(self, state: Any) -> tuple[CTCDecoderLMState, float]:
        return state, self._scorer.finish(state.inner)
