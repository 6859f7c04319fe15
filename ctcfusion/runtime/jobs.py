"""A call to decode, with everything fixed beforehand so that it can be sent to a worker."""

import functools
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ctcfusion.hypothesis import BatchHypothesis
from ctcfusion.lm.language_model import Fusion
from ctcfusion.options import Options
from ctcfusion.runtime.engine import Engine
from ctcfusion.search.inputs import Settings


@dataclass
class Request:
    engine: Engine
    fusions: tuple[Fusion, ...]
    options: Options

    def __post_init__(self) -> None:
        if isinstance(self.options.hotwords, Iterator):  # it is read again in each process
            self.options = self.options._replace(hotwords=list(self.options.hotwords))
        self.settings  # noqa: B018  # a bad option is the call's fault, and no utterance's

    @functools.cached_property
    def settings(self) -> Settings:
        return self.engine.settings(self.fusions, self.options)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "settings"}

    def texts(self, batch: Sequence[Any], stop: threading.Event | None) -> Iterable[str]:
        return self.engine.best_texts(batch, self.settings, stop)

    def beams(
        self, nbest: int, prune_history: bool, batch: Sequence[Any], stop: threading.Event | None
    ) -> Iterator[list[BatchHypothesis]]:
        for logits in batch:
            hypotheses = self.engine.best_hypotheses(logits, self.settings, nbest, prune_history, stop)
            yield [hypothesis.get_mp_safe_beam() for hypothesis in hypotheses]
