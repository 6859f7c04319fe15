"""A rescorer's model in either of its forms: a Hugging Face model, or the user's function."""

import math
import threading
from typing import Any

from ctcfusion.support import checks


class NeuralModel:
    """A causal model or its name.

    A named model is loaded when it is first needed, so that opening a saved decoder downloads nothing.
    """

    def __init__(self, source: Any, tokenizer: object, device: str | None, prompt: str) -> None:
        self.source = source
        self.name: str = source if isinstance(source, str) else getattr(source, "name_or_path", "")
        self.is_named = isinstance(source, str) and tokenizer is None  # its name says all about it
        self._arguments = source, tokenizer, device, prompt
        self._causal: Any = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return NeuralModel, self._arguments

    def score(
        self, groups: list[tuple[str, list[str]]], written: frozenset[str] | None, memory: int | None
    ) -> list[list[float]]:
        with self._lock:
            if not isinstance(self.source, str) and not hasattr(self.source, "config"):
                return self._call(groups)
            if self._causal is None:
                from ctcfusion.rescoring.causal_model import CausalModel, open_model

                source, tokenizer, device, prompt = self._arguments
                causal = CausalModel(*open_model(source, tokenizer, device))
                causal.check_prompt(prompt)
                self._causal = causal
            return self._causal.score(groups, written, memory)

    def _call(self, groups: list[tuple[str, list[str]]]) -> list[list[float]]:
        texts = [f"{prompt} {text}".strip() for prompt, own in groups for text in own]
        scores = [float(score) for score in self.source(texts)]
        if len(scores) != len(texts) or not all(score < math.inf for score in scores):
            raise ValueError(f"The rescorer's function must give a log-probability for each of its {len(texts)} texts")
        remaining = (max(score, -checks.LARGEST_WEIGHT) for score in scores)
        return [[next(remaining) for _ in own] for _, own in groups]
