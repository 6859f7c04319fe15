"""Telling the search's errors from the models'."""

from ctcfusion.alignment.known_text import total_score
from ctcfusion.runtime.emissions import Logits, as_matrix
from ctcfusion.runtime.jobs import Job

_ROUNDING = 1e-3  # of scores
_THRESHOLD = 50.0  # a reference whose best alignment falls this far behind on the way does not win in the end


def is_search_error(job: Job, logits: Logits, reference: str) -> bool:
    """Whether the reference scores better than the text that the search found.

    If it does not, or cannot be written at all, no search would have given it: the models are to blame.
    """
    matrix = as_matrix(logits, job.engine.columns)
    try:
        wanted = total_score(job, matrix, reference, _THRESHOLD) - _ROUNDING
        found = job.engine.best_hypotheses(matrix, job.config, 1)[0]
        # The search's own score lacks the paths that it pruned, so it can only be lower than the exact one.
        return wanted > found.lm_score and wanted > total_score(job, matrix, found.text, _THRESHOLD)
    except ValueError:
        return False
