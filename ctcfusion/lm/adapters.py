"""Other libraries' model objects, as `WordScorer`s."""

from dataclasses import dataclass, field
from typing import Any, Protocol


class KenlmLike(Protocol):
    """What is used of a `kenlm.Model`."""

    def BaseScore(self, in_state: Any, word: str, out_state: Any, /) -> float: ...


class KenlmScorer:
    """For a kenlm.Model whose file is gone."""

    def __init__(self, model: Any) -> None:
        self._model, self.order = model, model.order

    def __contains__(self, word: str) -> bool:
        return word in self._model

    def start(self, sentence_start: bool) -> Any:
        import kenlm

        state = kenlm.State()
        (self._model.BeginSentenceWrite if sentence_start else self._model.NullContextWrite)(state)
        return state

    def score(self, state: Any, word: str) -> tuple[float, Any]:
        following = type(state)()
        return self._model.BaseScore(state, word, following), following

    def finish(self, state: Any) -> float:
        return self.score(state, "</s>")[0]


@dataclass(frozen=True)
class _FusedState:
    inner: Any
    last_call: tuple = field(default=(), compare=False)


class FusedScorer:
    """For an object with `get_start_state()` and `score(state, word, is_last_word)`."""

    def __init__(self, model: Any) -> None:
        self._model, self.order = model, getattr(model, "order", 1)

    def start(self, sentence_start: bool) -> Any:
        return self._model.get_start_state()

    def score(self, state: Any, word: str) -> tuple[float, Any]:
        before = state.inner if isinstance(state, _FusedState) else state
        score, after = self._model.score(before, word, is_last_word=False)
        return score, _FusedState(after, (before, word, score))

    def finish(self, state: Any) -> float:
        """What the last word would have scored more as the last word."""
        if not isinstance(state, _FusedState):
            return 0.0
        before, word, score = state.last_call
        return self._model.score(before, word, is_last_word=True)[0] - score
