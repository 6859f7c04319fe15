"""The decoder, and how torchaudio's arguments become settings of the one search."""

import math
import os
import sys
import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctcfusion import checks
from ctcfusion.hypothesis import Hypothesis
from ctcfusion.lm.source import Source
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.locks import cached_property
from ctcfusion.options import MAX_BEAM_WIDTH, SearchOptions
from ctcfusion.runtime.emissions import split_batch, to_numpy
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.pools import map_all
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.search.objective import Objective
from ctcfusion.stream import Stream
from ctcfusion.tables.config import build_config
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon
from ctcfusion.torchaudio.custom_lm import CTCDecoderLM, IndexScorer
from ctcfusion.torchaudio.dictionary import Dictionary

Path = str | os.PathLike[str]

_PRIVATE_USE = 0xF0000
_FEW_TOKENS = 8
_USEFUL_DEPTH = 12.0  # tokens less likely than this only fill a wide beam with what cannot win


class CTCHypothesis(NamedTuple):
    tokens: Any
    """Token indices, with a silence at each end."""
    words: list[str]
    """Empty without a lexicon."""
    score: float
    timesteps: Any
    """For each token, its first frame plus one."""


class _Tokens(Alphabet):
    """Here a token means nothing by its name, so each prints a character of its own."""

    _names_are_tokens = True

    @classmethod
    def from_names(cls, names: Sequence[str], blank: int, separator: int | None) -> "_Tokens":
        special = {separator: " ", blank: ""}
        return cls([special.get(index, chr(_PRIVATE_USE + index)) for index in range(len(names))], False, names)


class _Scoring(NamedTuple):
    """torchaudio's weights and limits, in our terms."""

    weights: list[FusionWeights]
    options: SearchOptions
    floor_off_blank: float
    word_score: float
    objective: dict[str, Any]

    def config(self, engine: Engine) -> SearchConfig:
        config = build_config(engine.assembly, self.weights, self.options)
        config.floor_off_blank = self.floor_off_blank
        config.word_bonus = self.word_score
        config.objective = Objective(**self.objective)
        return config


class CTCDecoder:
    """Made by `ctc_decoder`."""

    def __init__(
        self, engine: Engine, scoring: _Scoring, nbest: int, tokens_dict: Dictionary, word_dict: Dictionary | None
    ) -> None:
        self.nbest, self.tokens_dict, self.word_dict = nbest, tokens_dict, word_dict
        self.blank, self._engine, self._scoring = engine.alphabet.blank, engine, scoring
        self._stream: Stream | None = None
        self._result: list[Hypothesis] = []
        self._frames, self._as_tensors = 0, False

    def _config(self) -> SearchConfig:
        """Made anew for a custom model, whose `start` may give a new state each time."""
        return self._scoring.config(self._engine) if self._engine.tables.asks_python else self._fixed_config

    @cached_property
    def _fixed_config(self) -> SearchConfig:
        return self._scoring.config(self._engine)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fixed_config"}

    def __call__(self, emissions: Any, lengths: Any = None) -> list[list[CTCHypothesis]]:
        """The best hypotheses for each utterance of `emissions`, of shape (batch, frames, tokens)."""
        utterances = split_batch(emissions, lengths)
        found = map_all(self._search, utterances, self._engine.default_pool(None))
        as_tensors = _is_tensor(emissions) or (isinstance(emissions, list | tuple) and any(map(_is_tensor, emissions)))
        pairs = zip(found, utterances, strict=True)
        return [[self._convert(each, len(frames), as_tensors) for each in best] for best, frames in pairs]

    def _search(self, batch: Sequence[Any], stop: threading.Event | None) -> Iterable[list[Hypothesis]]:
        return (self._engine.best_hypotheses(frames, self._config(), self.nbest, False, stop) for frames in batch)

    def decode_begin(self) -> None:
        self._stream, self._result, self._frames = Stream(self._engine, self._config()), [], 0

    def _begun(self) -> Stream:
        if self._stream is None:
            raise ValueError("Call decode_begin() first")
        return self._stream

    def decode_step(self, emissions: Any) -> None:
        """Decode the next frames, of shape (frames, tokens)."""
        frames = to_numpy(emissions)
        self._begun().feed(frames)
        self._frames, self._as_tensors = (self._frames + frames.size // frames.shape[-1], _is_tensor(emissions))

    def decode_end(self) -> None:
        self._result, self._stream = self._begun().finish(self.nbest), None

    def get_final_hypothesis(self) -> list[CTCHypothesis]:
        """Before `decode_end`, the best hypotheses so far."""
        found = self._stream.hypotheses(self.nbest) if self._stream else self._result
        return [self._convert(each, None if self._stream else self._frames, self._as_tensors) for each in found]

    def idxs_to_tokens(self, idxs: Any) -> list[str]:
        return [self.tokens_dict.get_entry(index) for index in to_numpy(idxs).tolist()]

    def _convert(self, hypothesis: Hypothesis, frames: int | None, as_tensors: bool) -> CTCHypothesis:
        """The opening silence was searched as frame 0. The closing one joins a silence that reaches the end."""
        tokens, spans, silence = hypothesis.tokens, hypothesis.token_frames, self._scoring.objective["silence"]
        starts = [start for start, _ in spans]
        if frames is not None and (tokens[-1], spans[-1][1]) != (silence, frames + 1):
            tokens, starts = [*tokens, silence], [*starts, frames + 1]
        wrap = sys.modules["torch"].from_numpy if as_tensors else np.asarray
        words = hypothesis.text.split() if self._engine.lexicon else []
        return CTCHypothesis(
            wrap(np.array(tokens, np.int64)), words, hypothesis.lm_score, wrap(np.array(starts, np.int32))
        )


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def ctc_decoder(
    lexicon: Path | None,
    tokens: Path | Sequence[str],
    lm: Path | CTCDecoderLM | None = None,
    lm_dict: Path | None = None,
    nbest: int = 1,
    beam_size: int = 50,
    beam_size_token: int | None = None,
    beam_threshold: float = 50,
    lm_weight: float = 2,
    word_score: float = 0,
    unk_score: float = -math.inf,
    sil_score: float = 0,
    log_add: bool = False,
    blank_token: str = "-",
    sil_token: str = "|",
    unk_word: str = "<unk>",
) -> CTCDecoder:
    """Build a decoder as torchaudio does.

    Args:
        lexicon: a file with a word and one of its spellings on each line. Without it the model scores tokens.
        tokens: the labels, or a file with those of one index on each line.
        lm: a KenLM file or a `CTCDecoderLM`.
        lm_dict: a file of words, one a line, which gives a custom model its indices.
        beam_size_token: the most tokens tried in a frame.
        beam_threshold: how far below the best a hypothesis may score.
        unk_score: for ending a spelling early, which writes `unk_word`.
        log_add: whether a text scores as the sum of its paths, and not as the best.
    """
    tokens_dict, threshold = Dictionary(tokens), checks.number("beam_threshold", beam_threshold, 0, math.inf)
    silence, unk_score = tokens_dict.get_index(sil_token), checks.number("unk_score", unk_score, -math.inf)
    spelled = _read_lexicon(lexicon, tokens_dict) if lexicon else None
    allows_unknown = spelled is not None and unk_score > -math.inf
    word_dict = None
    if lm_dict or spelled:
        word_dict = Dictionary(lm_dict or dict.fromkeys([*(spelled.words if spelled else ()), unk_word]), unk_word)
    sources = []
    if lm is not None:
        is_file, indices = isinstance(lm, str | os.PathLike), word_dict if spelled and word_dict else tokens_dict
        sources.append(Source.from_arguments(lm if is_file else IndexScorer(lm, indices), None))
    alphabet = _Tokens.from_names(tokens_dict.entries, tokens_dict.get_index(blank_token), silence if spelled else None)
    if spelled and allows_unknown:
        spelled = Lexicon(spelled.words, spelled.spellings, origin=spelled.origin, unlisted=unk_word)
    engine = Engine(alphabet, sources, spelled, "word" if spelled else "token")
    word_score = checks.number("word_score", word_score) if spelled else 0.0
    floor = -math.inf if beam_size_token and beam_size_token <= _FEW_TOKENS else -max(_USEFUL_DEPTH, threshold / 4)
    weights = [FusionWeights(checks.number("lm_weight", lm_weight) / math.log(10), 0, 0)] * len(sources)
    options = SearchOptions(checks.count("beam_size", beam_size, MAX_BEAM_WIDTH), -threshold, max(floor, -threshold))
    objective = {
        "best_path": not log_add,
        "unnormalised": True,
        "most_labels": checks.count("beam_size_token", beam_size_token) if beam_size_token else 0,
        "silence": silence,
        "opens_with_silence": True,
        "silence_bonus": checks.number("sil_score", sil_score, -100, 100),
        "unlisted_bonus": unk_score - word_score if allows_unknown else 0.0,
    }
    scoring = _Scoring(weights, options, math.exp(floor), word_score, objective)
    return CTCDecoder(engine, scoring, checks.count("nbest", nbest), tokens_dict, word_dict)


def _read_lexicon(path: Path, tokens: Dictionary) -> Lexicon:
    """With each token under the first name of its index."""
    lexicon = Lexicon.from_file(path)
    if lexicon.spellings is None:
        raise ValueError(f"{lexicon.origin} has no spellings: each line must be a word and its tokens")
    if not tokens.has_aliases:
        return lexicon
    spellings = [
        " ".join(tokens.get_entry(tokens.get_index(name)) for name in way.split()) for way in lexicon.spellings
    ]
    return Lexicon(lexicon.words, spellings, origin=lexicon.origin)
