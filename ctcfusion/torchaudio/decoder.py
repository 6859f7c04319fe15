"""torchaudio's decoder, on our search."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctcfusion.hypothesis import Hypothesis
from ctcfusion.options import NO_OPTIONS
from ctcfusion.runtime.batches import Batch, Lengths, listed_utterances
from ctcfusion.runtime.engine import Engine, Job
from ctcfusion.runtime.logits import Logits, as_matrix, holds_tensors, shape_of, to_numpy
from ctcfusion.runtime.top_k import is_top_k
from ctcfusion.streaming.stream import Stream
from ctcfusion.support.pools import map_all
from ctcfusion.torchaudio.custom_lm import CTCDecoderLM
from ctcfusion.torchaudio.dictionary import Dictionary
from ctcfusion.torchaudio.setup import Setup


class CTCHypothesis(NamedTuple):
    """One result. Its fields are tensors if the emissions were, and else arrays.

    Attributes:
        tokens: token indices, with a silence at each end unless that is the blank.
        words: empty without a lexicon.
        score: the total.
        timesteps: for each token, its first frame plus one.
    """

    tokens: Any
    words: list[str]
    score: float
    timesteps: Any


class CTCDecoder:
    """The decoder that `ctc_decoder` makes.

    Call it with a batch, or use `decode_begin`, `decode_step` and `decode_end`.

    Attributes:
        nbest: the most hypotheses for an utterance.
        tokens_dict, word_dict: the tokens and the words, by index.
        lm: the language model, as a `CTCDecoderLM`.
        blank: the blank's index.

    Example:
        >>> from ctcfusion.torchaudio import ctc_decoder
        >>> peer = ctc_decoder(None, labels, blank_token="<pad>")
        >>> peer.decode_begin()
        >>> peer.decode_step(logits[:30])
        >>> peer.decode_end()
        >>> "".join(peer.idxs_to_tokens(peer.get_final_hypothesis()[0].tokens))
        '|THE|OLD|'
    """

    def __init__(
        self, setup: Setup, nbest: int, tokens_dict: Dictionary, word_dict: Dictionary | None, lm: CTCDecoderLM
    ) -> None:
        self.nbest = nbest
        self.tokens_dict = tokens_dict
        self.word_dict = word_dict
        self.lm = lm
        self.blank = setup.blank
        self._setup = setup
        self._has_begun = False
        self._stream: Stream | None = None
        self._result: list[Hypothesis] = []
        self._frames = 0
        self._as_tensors = False

    def __call__(self, emissions: Batch, lengths: Lengths | None = None) -> list[list[CTCHypothesis]]:
        """Decode a batch.

        Args:
            emissions: of shape (batch, frames, tokens).
            lengths: the number of frames of each utterance, if the rest is padding.

        Returns:
            The best hypotheses for each utterance.
        """
        utterances = listed_utterances(emissions, lengths)
        task = functools.partial(self._search, holds_tensors(emissions))
        return map_all(task, utterances, self._setup.engine().default_pool(None))

    def _search(
        self, as_tensors: bool, batch: Sequence[Logits], stop: threading.Event | None
    ) -> Iterable[list[CTCHypothesis]]:
        for logits in batch:
            engine = self._engine_for(logits)
            matrix = as_matrix(logits, engine.columns)
            found = engine.best_hypotheses(matrix, self._setup.config(engine), self.nbest, stop=stop)
            yield [self._convert(each, len(matrix), as_tensors) for each in found]

    def _engine_for(self, logits: Logits) -> Engine:
        """Return the engine for emissions of this width. A top k does not say how many columns there were."""
        return self._setup.engine() if is_top_k(logits) else self._setup.engine(shape_of(logits)[-1])

    def decode_begin(self) -> None:
        """Start an utterance that is decoded step by step."""
        self._has_begun = True
        self._stream = None
        self._result = []
        self._frames = 0

    def _open_stream(self, engine: Engine) -> Stream:
        if not self._has_begun:
            raise ValueError("Call decode_begin() first")
        if self._stream is None:
            self._stream = Stream(Job(engine, (), NO_OPTIONS, self._setup.config(engine)))
        return self._stream

    def decode_step(self, emissions: Logits) -> None:
        """Decode the next frames; `emissions` has the shape (frames, tokens)."""
        stream = self._open_stream(self._engine_for(emissions))
        stream.feed(emissions)
        self._frames = stream._frames
        self._as_tensors = holds_tensors(emissions)

    def decode_end(self) -> None:
        """End the utterance."""
        self._result = self._open_stream(self._setup.engine()).finish(self.nbest)
        self._stream = None
        self._has_begun = False

    def get_final_hypothesis(self) -> list[CTCHypothesis]:
        """Return the best hypotheses. Before `decode_end`, they are the best so far."""
        found = self._stream.hypotheses(self.nbest) if self._stream else self._result
        return [self._convert(each, None if self._stream else self._frames, self._as_tensors) for each in found]

    def idxs_to_tokens(self, idxs: Lengths) -> list[str]:
        """Return the names of the token indices `idxs`."""
        return [self.tokens_dict.get_entry(index) for index in to_numpy(idxs).tolist()]

    def _convert(self, hypothesis: Hypothesis, frames: int | None, as_tensors: bool) -> CTCHypothesis:
        """Convert a hypothesis.

        The opening silence was searched as frame 0, and the closing one joins a silence that reaches the end.
        """
        silence = self._setup.silence
        labels, starts, stops = hypothesis._labels.read("label", "start", "stop")
        tokens = labels.astype(np.int64)
        if silence == self.blank:
            starts += 1
        elif frames is not None and (tokens[-1], stops[-1]) != (silence, frames + 1):
            tokens = np.append(tokens, silence)
            starts = np.append(starts, np.int32(frames + 1))
        wrap = sys.modules["torch"].from_numpy if as_tensors else np.asarray
        words = hypothesis.text.split(" ") if self._setup.lexicon and hypothesis.text else []
        return CTCHypothesis(wrap(tokens), words, hypothesis.lm_score, wrap(starts))
