"""The search that lists texts for a rescorer."""

import threading
from typing import NamedTuple

import numpy as np

from ctcfusion.hypothesis import Hypothesis
from ctcfusion.options import SearchOptions, with_defaults
from ctcfusion.rescoring.weights import suited_reach
from ctcfusion.runtime.jobs import Job

# The default search prunes what cannot win by its own score, and a second pass can make a winner of that.
_WIDE = SearchOptions(beam_width=128, beam_prune_logp=-14.0, token_min_logp=-14.0)


class FirstPass(NamedTuple):
    """It can be sent to a worker, which a rescorer with its model cannot."""

    usual: Job
    wide: Job
    nbest: int
    prune_history: bool
    skips_sure_frames: bool

    def is_final(self, best: Hypothesis) -> bool:
        """Whether the second pass leaves this text's list as it is."""
        return self.skips_sure_frames and not suited_reach(best)

    def search(
        self, matrix: np.ndarray, stop: threading.Event | None, lm_state: object = None, ends_text: bool = True
    ) -> list[Hypothesis]:
        """The usual search tells whether the wide one is needed."""

        def listed(job: Job) -> list[Hypothesis]:
            config = job.config_after(lm_state)
            return job.engine.best_hypotheses(matrix, config, self.nbest, self.prune_history, stop, ends_text)

        if self.skips_sure_frames:
            found = listed(self.usual)
            if self.wide is self.usual or self.is_final(found[0]):
                return found
        return listed(self.wide)


def widened(job: Job) -> Job:
    """With a lexicon or a pattern, the search must stay free to widen by itself."""
    if job.engine.lexicon or job.options.pattern is not None:
        return job
    return Job(job.engine, job.weights, with_defaults(job.options, _WIDE))
