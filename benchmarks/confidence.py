"""How well confidence tells right from wrong, and the fit of its coefficients."""

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.orders import Orders
from benchmarks.timing import table
from ctcfusion import build_decoder
from ctcfusion.metrics import normalise
from ctcfusion.runtime.word_runs import read_words
from ctcfusion.search.results.confidence import word_features

MOST_FORCED = 150  # utterances of a set that the vocabulary does not fit, so that they do not outweigh the rest


class Judged:
    """The best texts of a set, with the evidence for each word and text, and whether it is right."""

    def __init__(self, data, decoder, count=None):
        found = [each[0] for each in decoder.decode_beams_batch(None, data.matrices[:count], nbest=1)]
        records = np.concatenate([read_words(decoder._engine.tables, np.concatenate(h._labels.runs))[1] for h in found])
        self.word_features = np.array([word_features(record) for record in records.view(np.recarray)])
        self.word_confidences = records["confidence"]
        self.text_features = np.array([h._text_features for h in found])
        self.text_confidences = np.array([h.confidence for h in found])
        if isinstance(data, Orders):
            self.right_texts = data.are_right([h.text for h in found])
            self.right_words = np.repeat(self.right_texts, [len(h.words) for h in found])
            self.is_word_judged = self.right_words  # which words of a wrong order are wrong is not known
        else:
            pairs = [(h.text.lower(), normalise(said)) for h, said in zip(found, data.references, strict=False)]
            self.right_texts = np.array([text == said for text, said in pairs])
            self.right_words = np.concatenate([_right_words(text.split(), said.split()) for text, said in pairs])
            self.is_word_judged = np.ones_like(self.right_words)


def _right_words(written, said):
    right = np.zeros(len(written), bool)
    for block in Levenshtein.opcodes(written, said):
        right[block.src_start : block.src_end] = block.tag == "equal"
    return right


def _auc(scores, is_right):
    wrong = np.sort(scores[~is_right])
    right = scores[is_right]
    if min(len(wrong), len(right)) < 5:
        return ""
    below = (np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")) / 2
    return f"{below.mean() / len(wrong):.3f}"


def fit(features, is_right):
    """Logistic regression by Newton's method, with a unit prior."""
    features = np.concatenate(features)
    is_right = np.concatenate(is_right)
    weights = np.zeros(features.shape[1])
    prior = np.eye(features.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(np.minimum(-features @ weights, 50)))
        weights += np.linalg.solve((features.T * p * (1 - p)) @ features + prior, features.T @ (is_right - p) - weights)
    return ", ".join(f"{weight:.2f}" for weight in weights)


def confidence(data_sets, orders, small_lm):
    first = data_sets[0]
    judged = {data.name: Judged(data, data.decoder()) for data in data_sets}
    judged[f"{first.name}, 5,000 words"] = Judged(
        first, first.decoder(small_lm, lexicon=first.words[:5000]), MOST_FORCED
    )
    closed = {
        "coffee lexicon": build_decoder(orders.labels, lexicon=orders.vocabulary),
        "coffee pattern": build_decoder(orders.labels).with_options(pattern=orders.pattern),
    }
    for name, decoder in closed.items():
        judged[f"{first.name}, {name}"] = Judged(first, decoder, MOST_FORCED)
        judged[f"{orders.name}, {name}"] = Judged(orders, decoder)
    rows = [
        [
            name,
            _auc(own.word_confidences, own.right_words),
            *(
                f"{100 * np.mean(own.word_confidences[chosen] > 0.5):.0f}"
                for chosen in (own.right_words, ~own.right_words)
            ),
            _auc(own.text_confidences, own.right_texts),
        ]
        for name, own in judged.items()
    ]
    words = fit(
        [own.word_features[own.is_word_judged] for own in judged.values()],
        [own.right_words[own.is_word_judged] for own in judged.values()],
    )
    texts = fit([own.text_features for own in judged.values()], [own.right_texts for own in judged.values()])
    header = ["Set", "AUC of words", "Right words above 0.5, %", "Wrong words above 0.5, %", "AUC of texts"]
    return (
        f"{table(header, rows)}\n\nA fit on these rows gives the coefficients {words} for words, and {texts} for texts."
    )
