"""The part of the `kenlm` package that pyctcdecode's users call, for where that package is not installed."""

import os
from dataclasses import dataclass

from ctcfusion.lm.kenlm.model import NgramModel, NgramState


@dataclass(unsafe_hash=True)
class State:
    history: NgramState = NgramState()  # noqa: RUF009  # it cannot be changed


class Model:
    def __init__(self, path: str | bytes | os.PathLike[str], config: object = None) -> None:
        self.ngrams = NgramModel(os.fsdecode(path))
        self.path = os.fsencode(os.path.abspath(path))
        self.order = self.ngrams.order

    def __contains__(self, word: str) -> bool:
        return word in self.ngrams

    def BeginSentenceWrite(self, state: State) -> None:
        state.history = self.ngrams.start(True)

    def NullContextWrite(self, state: State) -> None:
        state.history = self.ngrams.start(False)

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        log10, out_state.history = self.ngrams.score(in_state.history, word)
        return log10

    def score(self, sentence: str, bos: bool = True, eos: bool = True) -> float:
        state = State(self.ngrams.start(bos))
        words = [*sentence.split(), "</s>"] if eos else sentence.split()
        return sum(self.BaseScore(state, word, state) for word in words)


LanguageModel = Model
