"""ctcdecode's use of a language model, as an engine and a config of our search.

A model whose words are all single characters scores each label as a word. Any other closes the vocabulary to those of
its words that the labels spell letter by letter. Neither scores the end of the sentence.
"""

import math
import os
from collections.abc import Sequence

from ctcfusion.hypothesis import Hypothesis
from ctcfusion.lm.kenlm.model import NgramModel
from ctcfusion.lm.source import Source
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions
from ctcfusion.runtime.engine import ConfigCache, Engine, Job
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.objective import Objective
from ctcfusion.text.alphabet import Symbols
from ctcfusion.text.lexicon import Lexicon

_UNKNOWN = -1000 / math.log(10)  # the log10 probability that ctcdecode gives a label which the model lacks
# ctcdecode has no limits but its beam. These leave out only what is far too unlikely to be read.
_THRESHOLD = -20.0
_FLOOR = -12.0


class Scorer:
    def __init__(
        self, labels: Sequence[str], blank: int, model_path: str | os.PathLike[str] | None, beam: int, most_labels: int
    ) -> None:
        self.model = NgramModel(model_path) if model_path else None
        self.is_character_based: bool | None = None
        self.dictionary_size: int | None = None
        self._weights: tuple[FusionWeights, ...] = ()
        self._most_labels = most_labels if most_labels < len(labels) else 0
        self._options = SearchOptions(beam, _THRESHOLD, _FLOOR)
        self.engine = self._engine_with(self.model, labels, blank) if self.model else Engine(_symbols(labels, blank))
        self._configs = ConfigCache(self.engine.assembly, self._adjust)

    def _engine_with(self, model: NgramModel, labels: Sequence[str], blank: int) -> Engine:
        source = Source(model)
        if not (words := source.known_words()):
            raise ValueError(f"{model.path} does not list its words, and ctcdecode's rules need them")
        self.is_character_based = max(map(len, words)) == 1
        self.dictionary_size = 0
        if self.is_character_based:
            return Engine(_symbols(labels, blank), [source], lm_unit="token")

        space = labels.index(" ") if " " in labels and labels.index(" ") != blank else None
        alphabet = Symbols.from_names([*map(str, range(len(labels)))], blank, space)
        columns = {name: f"{column} " for column, name in enumerate(labels) if len(name) == 1 and column != blank}
        words = list(filter(set(columns).issuperset, words))
        if not words:
            raise ValueError(f"The labels spell no word of {model.path}. Is it in another case, or in another script?")
        self.dictionary_size = len(words)
        spelling = str.maketrans(columns)
        ending = "" if space is None else str(space)
        return Engine(alphabet, [source], Lexicon(words, [word.translate(spelling) + ending for word in words]), "word")

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_configs": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._configs = ConfigCache(self.engine.assembly, self._adjust)

    def set_weights(self, alpha: float, beta: float) -> None:
        if self.model:
            offset = min(_UNKNOWN - self.model.unknown_score, 0.0) if self.is_character_based else 0.0
            self._weights = (FusionWeights().updated(alpha, beta, offset),)

    def _adjust(self, config: SearchConfig) -> None:
        config.objective = Objective(unnormalised=True, most_labels=self._most_labels, counts_separators=True)
        config.scales["sentence_end"] = 0.0

    def job(self) -> Job:
        """Return a job with the weights as they are now."""
        return Job(self.engine, self._weights, self._options, self._configs.get_own(self._weights, self._options))

    def reported_scores(self, job: Job, found: Sequence[Hypothesis], lengths: Sequence[int]) -> list[float]:
        """ctcdecode means to give -log P(labels), by taking the model's part and the bonuses from the total.

        But it takes a bonus for each label and not for each word, and the score of an end that it never added.
        """
        if not self.model:
            return [-hypothesis.logit_score for hypothesis in found]
        weights = job.weights[0].fixed
        endings = {state: self.model.finish(state) for state in {hypothesis.last_lm_state for hypothesis in found}}  # type: ignore[arg-type]
        return [
            weights.beta * length + weights.scale * endings[own.last_lm_state] - own.logit_score - own.word_bonus
            for own, length in zip(found, lengths, strict=True)
        ]


def _symbols(labels: Sequence[str], blank: int) -> Symbols:
    return Symbols.from_names(labels, blank, None)
