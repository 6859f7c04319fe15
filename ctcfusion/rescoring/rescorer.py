"""`Rescorer`: which texts a neural model is asked about, and how its answers enter the score."""

from __future__ import annotations

import copy
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from ctcfusion.hypothesis import Hypothesis, changed
from ctcfusion.lm.weights import USUAL_ALPHA
from ctcfusion.options import SearchOptions, with_defaults
from ctcfusion.rescoring.neural_model import NeuralModel
from ctcfusion.rescoring.prose import as_prose
from ctcfusion.support import checks
from ctcfusion.text.orthography import Orthography

TextScorer: TypeAlias = Callable[[list[str]], Iterable[float]]
"""From texts to their log-probabilities, in nats."""

# The best weights on read, accented and out-of-domain speech lie near these; see benchmarks/rescoring.py.
_USUAL_WEIGHT = 0.8
_USUAL_NGRAM_SHARE = 0.4

# The default search prunes what cannot win by its own score, and a second pass can make a winner of that.
_FIRST_PASS = SearchOptions(beam_width=128, beam_prune_logp=-14.0, token_min_logp=-14.0)


class RescoringWeights(NamedTuple):
    """A text scores `logit_score + ngram_share * lm_part + weight * neural + word_bonus * words`, and its bonuses."""

    weight: float
    ngram_share: float
    word_bonus: float

    @classmethod
    def suited_to(cls, alpha: float | None) -> RescoringWeights:
        """An acoustic model that needs little help from the n-gram model needs as little from the neural one."""
        trust = (USUAL_ALPHA if alpha is None else max(alpha, 0)) / USUAL_ALPHA
        return cls(_USUAL_WEIGHT * min(trust**2, trust**0.5), _USUAL_NGRAM_SHARE, 0.0)


class Rescorer:
    """A neural language model that chooses among the best texts of the search. Pass it as `rescorer=`.

    Args:
        model: a Hugging Face causal model, by name or loaded, or a function from a list of texts to their
            log-probabilities. The first two need the extra `models`.
        weight: of the neural log-probability. By default it follows the decoder's alpha.
        ngram_share: how much of the n-gram model's score is kept; 0.4 by default.
        word_bonus: for each word, on top of the decoder's beta; 0 by default.
        tokenizer: that of a loaded model, if it cannot be found by the model's name.
        prompt: text that the model reads before each utterance, such as the subject of a talk.
        follows_on: whether each utterance of a batch is read after the one before it.
        nbest: the most texts of an utterance to judge.
        margin: texts that the search puts further than this behind its best are not judged.
        memory: two texts are taken to have met again after so many equal tokens. None scores each text exactly.
        device: for the model. One given by name runs on a GPU if there is one.

    Example:
        >>> rescorer = Rescorer(lambda texts: [-0.1 * len(text) for text in texts])
        >>> decoder.decode(logits[:30], rescorer=rescorer)
        'THE OLD'
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | TextScorer,
        weight: float | None = None,
        ngram_share: float | None = None,
        word_bonus: float | None = None,
        *,
        tokenizer: object = None,
        prompt: str = "",
        follows_on: bool = False,
        nbest: int = 32,
        margin: float = 10.0,
        memory: int | None = 4,
        device: str | None = None,
    ) -> None:
        if not callable(model) and not isinstance(model, str | os.PathLike):
            raise TypeError(f"model must be a name, a Hugging Face model or a function, not {type(model).__name__}")
        if not isinstance(prompt, str):
            raise TypeError(f"prompt must be a string, not {type(prompt).__name__}")
        self._model = NeuralModel(model if callable(model) else os.fspath(model), tokenizer, device)
        self._given = _checked_weights(weight, ngram_share, word_bonus)
        self.prompt = prompt.strip()
        self.follows_on = bool(follows_on)
        self.nbest = checks.count("nbest", nbest)
        self.margin = checks.number("margin", margin, least=0)
        self.memory = None if memory is None else checks.count("memory", memory)

    def __repr__(self) -> str:
        weights = "".join(f", {name}={value:g}" for name, value in self._given.items())
        return f"Rescorer({self._model.name or self._model.source!r}{weights})"

    def with_weights(
        self, weight: float | None = None, ngram_share: float | None = None, word_bonus: float | None = None
    ) -> Self:
        """Make a rescorer with other weights. It shares this one's model.

        Args:
            weight, ngram_share, word_bonus: as for the class. One that is None stays as it is.

        Returns:
            The new rescorer.

        Example:
            >>> Rescorer("HuggingFaceTB/SmolLM2-135M").with_weights(0.5)
            Rescorer('HuggingFaceTB/SmolLM2-135M', weight=0.5)
        """
        other = copy.copy(self)
        other._given = self._given | _checked_weights(weight, ngram_share, word_bonus)
        return other

    def score(self, texts: Sequence[str]) -> list[float]:
        """Ask the model about texts just as they are written, after the prompt.

        Args:
            texts: what they start with in common is scored once.

        Returns:
            The model's own log-probability of each.

        Example:
            >>> Rescorer(lambda texts: [-len(text) for text in texts]).score(["Hello"])
            [-5.0]
        """
        return self._model.score([(self.prompt, list(texts))], None, None)[0] if texts else []

    def _weights(self, alpha: float | None) -> RescoringWeights:
        return RescoringWeights.suited_to(alpha)._replace(**self._given)

    def _first_pass(self, options: SearchOptions, is_constrained: bool) -> SearchOptions:
        """With a lexicon or a pattern, the search must stay free to widen by itself."""
        return options if is_constrained else with_defaults(options, _FIRST_PASS)

    def _candidates(self, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        least = hypotheses[0].lm_score - self.margin
        return [hypothesis for hypothesis in hypotheses if hypothesis.lm_score >= least]

    def _neural_scores(
        self, lists: Sequence[Sequence[Hypothesis]], orthography: Orthography, previous: str = ""
    ) -> list[list[float]]:
        """Zero for an utterance with one candidate, on which the model is not spent."""
        written = functools.partial(as_prose, orthography=orthography)
        before = [previous, *(candidates[0].text for candidates in lists)]
        groups = [
            (self._prompt_after(written(earlier)), [written(each.text) for each in candidates])
            for earlier, candidates in zip(before, lists, strict=False)
            if len(candidates) > 1
        ]
        scores = iter(self._model.score(groups, orthography.characters, self.memory) if groups else ())
        return [next(scores) if len(candidates) > 1 else [0.0] for candidates in lists]

    def _prompt_after(self, earlier: str) -> str:
        if not (self.follows_on and earlier):
            return self.prompt
        full_stop = "." if earlier[-1].isalnum() else ""
        return f"{self.prompt} {earlier}{full_stop}".strip()

    def _rescore(
        self, lists: Sequence[Sequence[Hypothesis]], orthography: Orthography, alpha: float | None, previous: str = ""
    ) -> list[list[Any]]:
        """The candidates of each list, in their new order."""
        weights = self._weights(alpha)
        lists = [self._candidates(hypotheses) for hypotheses in lists]
        return [
            sorted(map(functools.partial(_rescored, weights), candidates, scores), key=lambda each: -each.lm_score)
            for candidates, scores in zip(lists, self._neural_scores(lists, orthography, previous), strict=True)
        ]

    def _settings(self) -> dict[str, Any]:
        """The arguments that make this rescorer again."""
        if not self._model.name:
            raise ValueError("Only a rescorer whose model has a name can be saved; pass this one to each call instead")
        kept = ("prompt", "follows_on", "nbest", "margin", "memory")
        return {"model": self._model.name, **self._given, **{name: getattr(self, name) for name in kept}}


def _checked_weights(*weights: float | None) -> dict[str, float]:
    pairs = zip(RescoringWeights._fields, weights, strict=True)
    return {name: checks.number(name, value) for name, value in pairs if value is not None}


def _rescored(weights: RescoringWeights, hypothesis: Hypothesis, neural: float) -> Hypothesis:
    parts = {
        "lm_part": weights.ngram_share * hypothesis.lm_part,
        "word_bonus": hypothesis.word_bonus + weights.word_bonus * len(hypothesis._spans),
        "neural_part": weights.weight * neural,
    }
    total = hypothesis.logit_score + hypothesis.hotword_bonus + sum(parts.values())
    return changed(hypothesis, lm_score=total, **parts)
