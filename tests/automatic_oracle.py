"""The score where the weights set themselves, as the manual gives it. It shares no code with the package."""

import functools
import math
from collections import Counter

import numpy as np
from oracle import LN10, log_softmax


def suited_alpha(logits, labels):
    has_pieces = any("▁" in label for label in labels)
    doubtful, characters, since_label, before = 0, 0, 0, ""
    for row in log_softmax(logits):
        label = labels[row.argmax()]
        if label not in ("", before):
            characters += len(label) if has_pieces else 1
            since_label = 0
        before = label
        if row.max() - np.sort(row)[-2] < 5:
            since_label += 1
            doubtful += since_label <= 8
    return min(0.64 * (doubtful + 12) / (characters + 20), 1.5)


def information(text, labels):
    """Of its characters, and of a space after each word."""

    def of(character):
        uses = sum(label.count(character) for label in labels)
        return math.log(len(labels)) * uses / sum(label.count(character) * len(label) for label in labels)

    space = "▁" if any("▁" in label for label in labels) else " "
    return sum(of(character) for word in text.split() for character in word + space)


class Spelling:
    """Of words in small ASCII letters."""

    def __init__(self, words):
        self.words, self.part = set(words), -math.log10(max(len(words), 1000))
        spaced = [f" {word} " for word in words]
        self.counts = Counter(
            word[start:end]
            for word in spaced
            for start in range(len(word) - 1)
            for end in range(start + 1, min(start + 5, len(word)) + 1)
        )

    def letter(self, context, letter):
        shorter = self.letter(context[1:], letter) if context else 10**-2.408
        followers = [count for ngram, count in self.counts.items() if ngram[:-1] == context]
        escape = 2 * len(followers) + 10 + 0.1 * sum(followers) * (not context)
        return (self.counts[context + letter] + escape * shorter) / (sum(followers) + escape)

    def log10(self, word):
        spaced = f" {word} "

        @functools.cache
        def best_from(at):
            if at == len(spaced):
                return 0.0
            ways = [math.log10(self.letter(spaced[max(at - 4, 0) : at], spaced[at])) + best_from(at + 1)]
            for end in range(at + 1, len(spaced)):
                if spaced[at:end] in self.words:
                    seams = spaced[at - 1].isalpha() + spaced[end].isalpha()
                    ways.append(self.part - 2 * seams + best_from(end))
            return max(ways)

        return max(best_from(1), self.part * len(word))


class Automatic:
    """What an oracle's `Backoff` model adds to the acoustic score."""

    def __init__(self, model):
        self.model = model
        self.size = sum(len(ngram) == 1 for ngram in model.ngrams)
        words = [ngram[0] for ngram in model.ngrams if len(ngram) == 1 and not ngram[0].startswith("<")]
        self.spelling = functools.cache(Spelling(words).log10)

    def unknown(self, word, is_listed):
        unk = self.model.ngrams["<unk>",][0]
        novelty = min(max(unk + math.log10(self.size), -6), -0.3)
        return novelty - unk + (-math.log10(self.size) if is_listed else self.spelling(word))

    def log10(self, words, listed=(), floors=(-6, -1)):
        history, total = ["<s>"], 0.0
        for word in words:
            own = self.model.log10(history, word)
            total += max(own, floors[0]) if (word,) in self.model.ngrams else own + self.unknown(word, word in listed)
            history.append(word)
        return total + max(self.model.log10(history, "</s>"), floors[1])


def fused(log10, text, labels, alpha):
    nats = information(text, labels)
    return alpha * (LN10 * log10 + 0.2 * nats - 2.5 * len(text.split())) + 0.1 * nats
