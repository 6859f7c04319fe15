"""Other libraries' model objects, as `WordScorer`s."""

import importlib.util
import os
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, Protocol

from ctcfusion.lm.kenlm import stand_in
from ctcfusion.lm.kenlm.model import NgramModel

_KENLM_METHODS = {"BaseScore", "BeginSentenceWrite", "NullContextWrite", "__contains__"}


class KenlmLike(Protocol):
    """What is used of a `kenlm.Model`."""

    def BaseScore(self, in_state: Any, word: str, out_state: Any, /) -> float: ...


class KenlmScorer:
    """Calls a `kenlm.Model`, or an object that looks like one."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.order = getattr(model, "order", 1)

    def __contains__(self, word: str) -> bool:
        return not isinstance(self._model, Container) or word in self._model

    def start(self, sentence_start: bool) -> Any:
        kenlm = importlib.import_module("kenlm") if importlib.util.find_spec("kenlm") else stand_in
        state = kenlm.State()
        if sentence_start:
            self._model.BeginSentenceWrite(state)
        else:
            self._model.NullContextWrite(state)
        return state

    def score(self, state: Any, word: str) -> tuple[float, Any]:
        following = type(state)()
        return self._model.BaseScore(state, word, following), following

    def finish(self, state: Any) -> float:
        return self.score(state, "</s>")[0]


def adapt_kenlm_model(model: Any) -> NgramModel | KenlmScorer:
    """Adapt a `kenlm.Model`.

    Reading its file is faster than calling it, and gives the same unless its user has changed a method.
    """
    own_classes = [kind for kind in type(model).__mro__ if kind.__module__ not in ("kenlm", stand_in.__name__)]
    is_changed = any(_KENLM_METHODS & getattr(owner, "__dict__", {}).keys() for owner in (model, *own_classes))
    only_looks_like_one = len(own_classes) == len(type(model).__mro__)
    if is_changed or only_looks_like_one:
        return KenlmScorer(model)
    if isinstance(model, stand_in.Model):
        return model.ngrams
    return NgramModel(os.fsdecode(model.path)) if os.path.exists(model.path) else KenlmScorer(model)


@dataclass(frozen=True)
class _FusedState:
    inner: Any
    last_call: tuple = field(default=(), compare=False)


class FusedScorer:
    """Calls an object that has `get_start_state()` and `score(state, word, is_last_word)`."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.order = getattr(model, "order", 1)

    def start(self, sentence_start: bool) -> Any:
        return self._model.get_start_state()

    def score(self, state: Any, word: str) -> tuple[float, Any]:
        before = state.inner if isinstance(state, _FusedState) else state
        score, after = self._model.score(before, word, is_last_word=False)
        return score, _FusedState(after, (before, word, score))

    def finish(self, state: Any) -> float:
        """Return how much more the last word would have scored as the last word."""
        if not isinstance(state, _FusedState):
            return 0.0
        before, word, score = state.last_call
        return self._model.score(before, word, is_last_word=True)[0] - score
