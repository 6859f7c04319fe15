"""A call to decode, with everything fixed beforehand so that it can be sent to a worker."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ctcfusion.hypothesis import BatchHypothesis
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions, checked
from ctcfusion.runtime.configs import have_same_hotwords
from ctcfusion.runtime.emissions import Logits
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.inputs import Hotwords, SearchConfig
from ctcfusion.support.locks import cached_property
from ctcfusion.tables.config import build_config


class Job:
    """Its methods `texts` and `beams` are tasks for `pools`."""

    def __init__(
        self,
        engine: Engine,
        weights: tuple[FusionWeights, ...],
        options: SearchOptions,
        config: SearchConfig | None = None,
    ) -> None:
        self.engine = engine
        self.weights = weights
        self.options = checked(options)
        vars(self)["config"] = config or self.config  # a bad pattern is the call's fault, and no utterance's

    @cached_property
    def config(self) -> SearchConfig:
        return self.engine.configs.get(self.weights, self.options)

    def config_after(self, lm_state: object) -> SearchConfig:
        """For a text that continues another; with None, `config`."""
        if lm_state is None:
            return self.config
        return self._config_with(self.options._replace(lm_start_state=lm_state), self.config.hotwords)

    def with_options(self, options: SearchOptions) -> "Job":
        """The pattern stays, whatever the options say. Hotwords are compiled only if they differ."""
        options = checked(options._replace(pattern=self.options.pattern))
        hotwords = self.config.hotwords
        if not have_same_hotwords(options, self.options):
            hotwords = self.engine.configs.hotwords(options)
        return Job(self.engine, self.weights, options, self._config_with(options, hotwords))

    def _config_with(self, options: SearchOptions, hotwords: Hotwords) -> SearchConfig:
        """It is for one use, and so does not take the place of another in the cache."""
        return build_config(self.engine.assembly, self.weights, options, hotwords, self.config.pattern)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "config"}

    def texts(self, batch: Sequence[Logits], stop: threading.Event | None) -> Iterable[str]:
        return self.engine.best_texts(batch, self.config, stop)

    def beams(
        self, nbest: int | None, prune_history: bool, batch: Sequence[Logits], stop: threading.Event | None
    ) -> Iterator[list[BatchHypothesis]]:
        for logits in batch:
            hypotheses = self.engine.best_hypotheses(logits, self.config, nbest, prune_history, stop)
            yield [hypothesis.get_mp_safe_beam() for hypothesis in hypotheses]
