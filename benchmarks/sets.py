"""Benchmark data: a folder with MODEL-SET.npz, MODEL-labels.json and transcripts.tsv."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctcfusion import Alphabet, LanguageModel, build_decoder, error_counts
from ctcfusion.formats.references import read_references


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
    def weights(self):
        """The peers' best alpha and beta on LibriSpeech. Every decoder gets the same."""
        return (0.2 if self.alphabet.is_bpe else 0.5), 0.0

    @functools.cached_property
    def matrices(self):
        """Single-precision log-probabilities in row order, which every decoder takes without a copy."""
        with np.load(self.path) as archive:
            logits = [np.ascontiguousarray(archive[name], np.float32) for name in archive.files]
        return [rows - np.logaddexp.reduce(rows, axis=1, keepdims=True) for rows in logits]

    @property
    def frame_duration(self):
        return 0.08 if self.alphabet.is_bpe else 0.02

    @functools.cached_property
    def names(self):
        with np.load(self.path) as archive:
            return archive.files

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
        return build_decoder(self.labels, lm or self.lm, *self.weights, **options)

    def wer(self, texts):
        return 100 * error_counts(texts, self.references).wer

    def quality(self, texts):
        return f"WER {self.wer(texts):.2f}"

    def __reduce__(self):
        return DataSet, (self.path, self.lm)
