"""Telling the search's errors from the models'."""

from ctcfusion.alignment.known_text import align_text
from ctcfusion.runtime.emissions import Logits
from ctcfusion.runtime.jobs import Job

_ROUNDING = 1e-3  # of scores
_THRESHOLD = 50.0  # a reference whose best alignment falls this far behind on the way does not win in the end


def is_search_error(job: Job, logits: Logits, reference: str) -> bool:
    """Whether the reference scores better than the text that the search found.

    If it does not, or cannot be written at all, no search would have given it: the models are to blame.
    """
    try:
        wanted = align_text(job, logits, reference, _THRESHOLD)
        found = align_text(job, logits, job.engine.best_text(logits, job.config), _THRESHOLD)
        return wanted.lm_score > found.lm_score + _ROUNDING
    except ValueError:
        return False
