"""Benchmark data: a folder with MODEL-SET.npz, MODEL-labels.json and transcripts.tsv."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctcfusion import Alphabet, LanguageModel, build_decoder, error_counts
from ctcfusion.formats.emissions import EmissionFiles
from ctcfusion.formats.references import read_references
from ctcfusion.metrics import normalise
from ctcfusion.runtime.logits import as_matrix

NEGLIGIBLE = -12  # a log-probability that no default search reaches


@dataclass(frozen=True)
class DataSet:
    path: Path
    lm: Path

    @property
    def name(self):
        return self.path.stem

    @functools.cached_property
    def labels(self):
        return json.loads(self.path.with_name(f"{self.name.partition('-')[0]}-labels.json").read_text())

    @functools.cached_property
    def alphabet(self):
        return Alphabet.build_alphabet(self.labels)

    @property
    def domain(self):
        return self.name.partition("-")[2]

    @property
    def is_lines(self):
        """Of text, and not speech."""
        return self.name.startswith("ppocr")

    @property
    def weights(self):
        """The best alpha and beta of Flashlight on LibriSpeech. Its defaults are for no model in particular."""
        return (0.2 if self.alphabet.is_bpe else 0.5), 0.0

    @functools.cached_property
    def emissions(self):
        """As they are stored: whole rows, or their top k."""
        return list(EmissionFiles(self.path).values())

    @functools.cached_property
    def matrices(self):
        """Single-precision log-probabilities in row order, which every decoder takes without a copy."""
        return [self._whole_rows(logits) for logits in self.emissions]

    def _whole_rows(self, logits):
        rows = np.ascontiguousarray(as_matrix(logits, self.alphabet._columns), np.float32)
        return rows - np.logaddexp.reduce(rows, axis=1, keepdims=True)

    @functools.cached_property
    def narrowed(self):
        """The labels with those first that the set has any use for, and matrices of only those columns."""
        if not self.is_lines:
            return self.labels, self.matrices
        is_used = np.array([label.isascii() for label in self.labels])
        for values, indices in self.emissions:
            is_used[indices[values > NEGLIGIBLE]] = True
        order = np.argsort(~is_used, kind="stable")
        whole = (as_matrix(logits, self.alphabet._columns) for logits in self.emissions)
        return [self.labels[at] for at in order], [np.ascontiguousarray(rows[:, is_used]) for rows in whole]

    @property
    def frame_duration(self):
        return 0.08 if self.alphabet.is_bpe else 0.02

    @functools.cached_property
    def names(self):
        return list(EmissionFiles(self.path))

    @functools.cached_property
    def references(self):
        texts = read_references(self.path.with_name("transcripts.tsv"), self.names).texts
        return [texts[name] for name in self.names]

    @functools.cached_property
    def words(self):
        """Those of the language model, likeliest first."""
        source = LanguageModel(self.lm)._sources[0]
        order = np.argsort(-source.ngrams.unigram_scores()[source.real_words], kind="stable")
        return np.array(source.known_words(), object)[order].tolist()

    @property
    def labels_in_lm_case(self):
        convert = str.upper if self.words[0].isupper() else str.lower
        return [label if label.startswith("<") else convert(label) for label in self.labels]

    def near_misses(self):
        """10,000 of the model's rare words that are not spoken. Many are misspellings of common ones."""
        spoken = set(" ".join(self.references).split())
        rare = self.words[5000:]
        others = [word for word in rare if word not in spoken and word.isalpha() and word.isascii()]
        return np.random.default_rng(0).permutation(others)[:10_000].tolist()

    def decoder(self, lm=None, **options):
        return build_decoder(self.labels, lm or self.lm, **options)

    def wer(self, texts):
        return 100 * error_counts(texts, self.references).wer

    def comparable(self, text):
        """As it is compared with a reference."""
        return _as_printed(text) if self.is_lines else normalise(text)

    def error_rate(self, texts):
        """WER for speech. For lines, CER with case, punctuation and spaces."""
        if not self.is_lines:
            return self.wer(texts)
        return 100 * error_counts(texts, self.references, _as_printed).cer

    def quality(self, texts):
        return f"WER {self.wer(texts):.2f}"

    def __reduce__(self):
        return DataSet, (self.path, self.lm)


def _as_printed(text):
    """The French references mark underlined words with underscores."""
    return " ".join(text.replace("’", "'").replace("_", "").split())
