"""torchaudio's tokens, weights and limits, as an engine and a config."""

from dataclasses import dataclass, field
from typing import Any

from ctcfusion.lm.source import Source
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions
from ctcfusion.runtime.engine import ConfigCache, Engine
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.limits import lower_floor
from ctcfusion.search.objective import Objective
from ctcfusion.text.alphabet import Symbols
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.torchaudio.dictionary import UNNAMED


@dataclass
class Setup:
    tokens: list[str]
    blank: int
    silence: int
    lexicon: Lexicon | None
    sources: list[Source]
    weights: tuple[FusionWeights, ...]
    options: SearchOptions
    floor_off_blank: float
    most_threshold: float
    margin: float  # It is added to the threshold with which the search starts, and taken off the floor.
    word_score: float
    objective: dict[str, Any]  # the fields of `Objective`
    _engines: dict[int, Engine] = field(default_factory=dict)
    _configs: dict[Engine, ConfigCache] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.engine()  # a fault in the lexicon or the model shows at once

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_configs": {}}

    def engine(self, columns: int = 0) -> Engine:
        """Return the engine for so many columns.

        Flashlight searches every column, also those past the list of tokens.
        """
        columns = max(columns, len(self.tokens))
        if columns not in self._engines:
            names = [*self.tokens, *(f"{UNNAMED}{at}" for at in range(len(self.tokens), columns))]
            alphabet = Symbols.from_names(names, self.blank, self.silence if self.lexicon else None)
            self._engines[columns] = Engine(alphabet, self.sources, self.lexicon, "word" if self.lexicon else "token")
        return self._engines[columns]

    def config(self, engine: Engine) -> SearchConfig:
        if engine not in self._configs:
            self._configs[engine] = ConfigCache(engine.assembly, self._adjust)
        return self._configs[engine].get_own(self.weights, self.options)

    def _adjust(self, config: SearchConfig) -> None:
        pruning = config.pruning
        pruning.threshold = min(pruning.threshold + self.margin, self.most_threshold)
        pruning.most_threshold = self.most_threshold
        pruning.floor_off_blank = self.floor_off_blank
        pruning.is_floor_given = False
        lower_floor(pruning, pruning.log_floor - self.margin)
        config.word_bonus = self.word_score
        config.objective = Objective(**self.objective)
