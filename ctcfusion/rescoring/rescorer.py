"""`Rescorer`: which texts a neural model is asked about, and how its answers enter the score."""

from __future__ import annotations

import copy
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeAlias

from ctcfusion.hypothesis import Hypothesis, changed
from ctcfusion.rescoring.first_pass import FirstPass, Parts, whole_texts, widened
from ctcfusion.rescoring.neural_model import NeuralModel
from ctcfusion.rescoring.prose import as_prose
from ctcfusion.rescoring.weights import RescoringWeights, suited_reach, suited_weights
from ctcfusion.runtime.engine import Job
from ctcfusion.support import checks
from ctcfusion.text.orthography import Orthography

TextScorer: TypeAlias = Callable[[list[str]], Iterable[float]]
"""From texts to their log-probabilities, in nats."""


class Rescorer:
    """A neural language model that chooses among the best texts of the search. Pass it as `rescorer=`.

    Args:
        model: a Hugging Face causal model, by name or loaded, or a function from a list of texts to their
            log-probabilities. The first two need the extra `models`.
        weight: of the neural log-probability. If it is left out, the frames decide: an utterance that they are
            sure of is not rescored.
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
        margin: float = 6.0,
        memory: int | None = 4,
        device: str | None = None,
    ) -> None:
        if not callable(model) and not isinstance(model, str | os.PathLike):
            raise TypeError(f"model must be a name, a Hugging Face model or a function, not {type(model).__name__}")
        if not isinstance(prompt, str):
            raise TypeError(f"prompt must be a string, not {type(prompt).__name__}")
        self._model = NeuralModel(model if callable(model) else _lasting_name(model), tokenizer, device, prompt)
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

    def _first_pass(self, job: Job, prune_history: bool = False) -> FirstPass:
        return FirstPass(job, widened(job), self.nbest, prune_history, skips_sure_frames="weight" not in self._given)

    def _candidates(self, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        """Return the hypotheses to judge. There are none where the list is to stay as it is."""
        best = hypotheses[0]
        reach = 1.0 if "weight" in self._given else suited_reach(best)
        return [each for each in hypotheses if reach and each.lm_score >= best.lm_score - reach * self.margin]

    def _neural_scores(
        self, lists: Sequence[Sequence[Hypothesis]], orthography: Orthography, previous: str = ""
    ) -> list[list[float]]:
        """Score the texts. The scores are zero where they can change nothing, so that the model is not spent there."""
        if self._given.get("weight") == 0:
            return [[0.0] * len(candidates) for candidates in lists]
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

    def _rescore_inputs(
        self, inputs: Sequence[Parts], orthography: Orthography, nbest: int | None, previous: str
    ) -> list[list[Any]]:
        """Give the best texts of each input. `previous` is the text before the first."""
        rescored = iter(self._rescore(list(itertools.chain(*inputs)), orthography, previous))
        return [whole_texts(list(itertools.islice(rescored, len(parts))), nbest) for parts in inputs]

    def _rescore(
        self, lists: Sequence[Sequence[Hypothesis]], orthography: Orthography, previous: str = ""
    ) -> list[list[Any]]:
        """Return the candidates of each list, in their new order."""
        judged = [self._candidates(hypotheses) for hypotheses in lists]
        asked = [own or hypotheses[:1] for own, hypotheses in zip(judged, lists, strict=True)]
        neural_scores = self._neural_scores(asked, orthography, previous)
        return [
            self._reordered(candidates, scores) if candidates else list(hypotheses)
            for hypotheses, candidates, scores in zip(lists, judged, neural_scores, strict=True)
        ]

    def _reordered(self, candidates: list[Hypothesis], neural_scores: list[float]) -> list[Hypothesis]:
        weights = suited_weights(candidates[0])._replace(**self._given)
        rescored = map(functools.partial(_rescored, weights), candidates, neural_scores)
        return sorted(rescored, key=lambda each: -each.lm_score)

    def _settings(self) -> dict[str, Any]:
        """The arguments that make this rescorer again."""
        if not self._model.is_named:
            raise ValueError(
                "Only a rescorer that was given just the name or folder of its model can be saved, since a model or "
                "tokenizer in memory may differ from its files. Save those and name their folder, or pass the rescorer "
                "to each call"
            )
        kept = ("prompt", "follows_on", "nbest", "margin", "memory")
        return {"model": self._model.name, **self._given, **{name: getattr(self, name) for name in kept}}


def _lasting_name(model: str | os.PathLike[str]) -> str:
    """Name a folder so that it is found from any working directory."""
    folder = os.path.expanduser(model)
    return os.path.abspath(folder) if os.path.isdir(folder) else os.fspath(model)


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
