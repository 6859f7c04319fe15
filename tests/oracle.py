"""Slow and plain versions of what the package computes. They share no code with it."""

import itertools
import math
from collections import defaultdict

import numpy as np

LN10 = math.log(10)
GIVEN = {"alpha": 0.5, "beta": 1.5, "unk_score_offset": -4.0}
NO_PRUNING = {"beam_width": 100_000, "beam_prune_logp": -math.inf, "token_min_logp": -math.inf}


def log_softmax(logits):
    logits = np.asarray(logits, np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def paths(logits):
    """Every path with its log probability."""
    logp = log_softmax(logits).tolist()
    for path in itertools.product(range(len(logp[0])), repeat=len(logp)):
        score = sum(row[label] for row, label in zip(logp, path, strict=True))
        if score > -math.inf:
            yield path, score


def collapse(path, blank):
    return tuple(label for label, _ in itertools.groupby(path) if label != blank)


def label_scores(logits, blank=0):
    scores = defaultdict(lambda: -math.inf)
    for path, score in paths(logits):
        labels = collapse(path, blank)
        scores[labels] = np.logaddexp(scores[labels], score)
    return scores


def text_of(labels, pieces):
    return " ".join("".join(pieces[label] for label in labels).replace("▁", " ").split())


def text_scores(logits, pieces):
    scores = defaultdict(lambda: -math.inf)
    for labels, score in label_scores(logits, pieces.index("")).items():
        text = text_of(labels, pieces)
        scores[text] = np.logaddexp(scores[text], score)
    return dict(scores)


def hotword_bonus(words, hotwords):
    return sum(
        weight * len(phrase.split())
        for phrase, weight in hotwords.items()
        for start in range(len(words))
        if words[start : start + len(phrase.split())] == phrase.split()
    )


class Backoff:
    """A back-off model as a dict from n-gram to (log10 probability, back-off)."""

    def __init__(self, ngrams):
        self.ngrams, self.order = ngrams, max(map(len, ngrams))

    @classmethod
    def random(cls, words, order=3, seed=0, density=0.4):
        rng = np.random.default_rng(seed)

        def weights():
            return round(-rng.uniform(0.1, 2), 4), round(-rng.uniform(0, 1), 4) * (rng.random() < 0.7)

        ngrams = {(word,): weights() for word in ["<unk>", "<s>", "</s>", *words]}
        for size in range(2, order + 1):
            shorter = [ngram for ngram in ngrams if len(ngram) == size - 1 and ngram[-1] not in ("</s>", "<unk>")]
            longer = [(*start, word) for start in shorter for word in [*words, "</s>"] if (*start[1:], word) in ngrams]
            kept = [ngram for ngram in longer if rng.random() < density][:400] or longer[:1]
            ngrams |= {ngram: weights() for ngram in kept}
        return cls(ngrams)

    def log10(self, history, word):
        known = [w if (w,) in self.ngrams else "<unk>" for w in (*history, word)]
        return self._backed_off(tuple(known[-self.order :]))

    def _backed_off(self, ngram):
        if ngram in self.ngrams or len(ngram) == 1:
            return self.ngrams.get(ngram, (-100, 0))[0]
        return self.ngrams.get(ngram[:-1], (0, 0))[1] + self._backed_off(ngram[1:])

    def fused(self, words, alpha=0.5, beta=1.5, offset=-4.0, boundary=True, waived=()):
        history, total = ["<s>"] * boundary, 0.0
        for word in words:
            is_known = (word,) in self.ngrams or word in waived
            total += self.log10(history, word) + (0 if is_known else offset * max(1, 1 + (len(word) - 6) / 4))
            history.append(word)
        return alpha * LN10 * (total + boundary * self.log10(history, "</s>")) + beta * len(words)

    def arpa(self):
        orders = [[ngram for ngram in self.ngrams if len(ngram) == n] for n in range(1, self.order + 1)]
        lines = ["\\data\\", *(f"ngram {n}={len(ngrams)}" for n, ngrams in enumerate(orders, 1))]
        for n, ngrams in enumerate(orders, 1):
            lines += ["", f"\\{n}-grams:"]
            for ngram in ngrams:
                log10, backoff = self.ngrams[ngram]
                lines.append(f"{log10}\t{' '.join(ngram)}" + (f"\t{backoff + 0}" if n < self.order else ""))
        return "\n".join([*lines, "", "\\end\\", ""])

    def write(self, path):
        path.write_text(self.arpa(), encoding="utf-8")
        return path


def knowing(*words, bigrams=None):
    """A bigram model in which the words are equally likely."""
    ngrams = {("<unk>",): (-2.0, 0), ("<s>",): (-99, -0.1), ("</s>",): (-1.0, 0)}
    ngrams |= {(word,): (-1.0, -0.1) for word in words}
    return Backoff(ngrams | {tuple(pair.split()): (p, 0) for pair, p in (bigrams or {"<s> </s>": -2.0}).items()})


def frames(labels, *columns):
    """Log probabilities from frames given as a certain label or as {label: probability}. "-" is the blank."""
    rows = np.zeros((len(columns), len(labels)))
    for row, column in zip(rows, columns, strict=True):
        for label, p in ({column: 1} if isinstance(column, str) else column).items():
            row[labels.index("" if label == "-" else label)] = p
    with np.errstate(divide="ignore"):
        return np.log(rows)


def random_logits(seed, length, labels, spread=2.0):
    return np.random.default_rng(seed).normal(0, spread, (length, len(labels))).astype(np.float32)


def read_arpa(path):
    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines() if "\t" in line]
    return Backoff({tuple(row[1].split()): (float(row[0]), float([*row, 0][2])) for row in rows})


LETTERS = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]


def said(text, labels=LETTERS):
    """Each character or frame of the text, with a blank after it."""
    return frames(labels, *(column for character in text for column in (character, "-")))


def doubtful(text, place, other, labels=LETTERS):
    """`said`, but at one place another label has .6 against the text's .4."""
    return said([*text[:place], {text[place]: 0.4, other: 0.6}, *text[place + 1 :]], labels)
