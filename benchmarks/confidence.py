"""How well word confidence tells right words from wrong ones, and the fit of its four coefficients."""

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.timing import table
from ctcfusion.metrics import normalise
from ctcfusion.options import Options
from ctcfusion.runtime.nbest_reader import read_words
from ctcfusion.runtime.workspace import FINISH

BINS = 10


def _words(data):
    """The search's record of each word of each best text, and whether the word is right."""
    decoder, records, is_right = data.decoder(), [], []
    session, settings = decoder._engine.take_session(), decoder._engine.settings(decoder._weights, Options())
    for matrix, reference in zip(data.matrices, data.references, strict=True):
        session.begin(settings, detailed=True)
        session.feed(matrix, FINISH)
        passage = session.reader.list_best(session.search, 1, False)[0][0]
        words = read_words(decoder._engine.tables, np.concatenate(passage.labels))[1]
        right = np.zeros(len(words), bool)
        for block in Levenshtein.opcodes(passage.text.lower().split(), normalise(reference).split()):
            right[block.src_start : block.src_end] = block.tag == "equal"
        records.append(words)
        is_right.append(right)
    return np.concatenate(records), np.concatenate(is_right)


def _auc(scores, is_right):
    wrong = np.sort(scores[~is_right])
    below = (np.searchsorted(wrong, scores[is_right], "left") + np.searchsorted(wrong, scores[is_right], "right")) / 2
    return below.mean() / len(wrong)


def _calibration_error(scores, is_right):
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, scores - is_right)).sum() / len(scores)


def fit(words, is_right):
    """Logistic regression by Newton's method: the intercept and the weights of margin, sureness and unknown."""
    features = np.column_stack([np.ones(len(words)), words["margin"], words["sureness"], words["is_unknown"]])
    weights = np.zeros(4)
    for _ in range(25):
        p = 1 / (1 + np.exp(-features @ weights))
        weights += np.linalg.solve(
            (features.T * p * (1 - p)) @ features + np.eye(4), features.T @ (is_right - p) - weights
        )
    return weights


def confidence(data_sets):
    rows, judged = [], [_words(data) for data in data_sets]
    for data, (words, is_right) in zip(data_sets, judged, strict=True):
        scores = words["confidence"]
        rows.append(
            [data.name, len(words), f"{_auc(scores, is_right):.3f}", f"{_calibration_error(scores, is_right):.3f}"]
        )
    fitted = f"Coefficients fitted on {data_sets[0].name}: {', '.join(f'{weight:.2f}' for weight in fit(*judged[0]))}."
    return f"{table(['Set', 'Words', 'AUC', 'Calibration error'], rows)}\n\n{fitted}"
