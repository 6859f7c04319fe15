"""ctcdecode's three classes and its four tensors."""

from __future__ import annotations

import functools
import operator
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctcfusion.ctcdecode.scorer import Scorer
from ctcfusion.hypothesis import Hypothesis
from ctcfusion.options import MAX_BEAM_WIDTH
from ctcfusion.runtime.batches import Batch, Lengths, listed_utterances
from ctcfusion.runtime.engine import Job
from ctcfusion.runtime.logits import as_matrix, holds_tensors, to_numpy
from ctcfusion.streaming.stream import Stream
from ctcfusion.support import checks
from ctcfusion.support.pools import cores, map_all

Results = tuple[Any, Any, Any, Any]
"""Labels, scores, timesteps and lengths."""

_LEADER = np.dtype([("label", np.int32), ("value", np.float32)])


class _Beams(NamedTuple):
    """The beams of one utterance, end to end."""

    labels: np.ndarray
    timesteps: np.ndarray
    lengths: np.ndarray
    scores: list[float]


class _Decoder:
    def __init__(
        self,
        labels: Iterable[str],
        model_path: str | os.PathLike[str] | None = None,
        alpha: float = 0,
        beta: float = 0,
        cutoff_top_n: int = 40,
        cutoff_prob: float = 1.0,
        beam_width: int = 100,
        num_processes: int = 4,
        blank_id: int = 0,
        log_probs_input: bool = False,
    ) -> None:
        self._labels = list(map(str, labels))
        self._blank_id = operator.index(blank_id)
        if not 0 <= self._blank_id < len(self._labels):
            raise ValueError(f"blank_id={blank_id} is not a column of {len(self._labels)} labels")
        checks.number("cutoff_prob", cutoff_prob, 0, 1)
        self.cutoff_top_n = checks.count("cutoff_top_n", cutoff_top_n)
        self._beam_width = checks.count("beam_width", beam_width, MAX_BEAM_WIDTH)
        self._num_processes = checks.count("num_processes", num_processes)
        self._scorer = Scorer(self._labels, self._blank_id, model_path, self._beam_width, self.cutoff_top_n)
        self._scorer.set_weights(alpha, beta)

    def character_based(self) -> bool | None:
        """Say whether all the model's words are single characters. Without a model, return None."""
        return self._scorer.is_character_based

    def max_order(self) -> int | None:
        """Return the length of the model's longest n-grams, or None without a model."""
        return self._scorer.model.order if self._scorer.model else None

    def dict_size(self) -> int | None:
        """Return how many of the model's words the labels spell.

        That is 0 for a model of characters, and None without a model.
        """
        return self._scorer.dictionary_size

    def reset_params(self, alpha: float, beta: float) -> None:
        """Change `alpha` and `beta` for the utterances that start from now on."""
        self._scorer.set_weights(alpha, beta)

    def _matrices(self, probs: Batch, seq_lens: Lengths | None) -> tuple[list[np.ndarray], int]:
        """Return the matrices, and the frames that they have with their padding.

        A length past that means all of them.
        """
        padded = [as_matrix(logits, self._scorer.engine.columns) for logits in listed_utterances(probs)]
        frames = max(map(len, padded), default=0)
        lengths = None if seq_lens is None else np.minimum(to_numpy(seq_lens).astype(int), frames)
        return listed_utterances(padded, lengths), frames

    def _pool(self) -> int | None:
        return None if self._num_processes >= cores() else self._num_processes

    def _beams(self, job: Job, found: Sequence[Hypothesis], leaders: np.ndarray) -> _Beams:
        timed = [hypothesis._labels.joined() for hypothesis in found]
        owners = np.repeat(np.arange(len(timed)), [len(own) for own in timed])
        labels, starts, stops = (np.concatenate([own[name] for own in timed]) for name in ("label", "start", "stop"))
        is_kept = labels < len(self._labels)
        lengths = np.bincount(owners[is_kept], minlength=len(found))
        timesteps = _peaks(labels[is_kept], starts[is_kept], stops[is_kept], leaders)
        return _Beams(labels[is_kept], timesteps, lengths, self._scorer.reported_scores(job, found, lengths.tolist()))

    def _results(self, batch: Sequence[_Beams | None], shape: tuple[int, int], as_tensors: bool) -> Results:
        """Make the four tensors. A beam that is not filled has no labels, and an infinite score."""
        labels, timesteps = np.zeros((2, len(batch), *shape), np.int32)
        scores = np.full((len(batch), self._beam_width), np.inf, np.float32)
        lengths = np.zeros((len(batch), self._beam_width), np.int32)
        for place, beams in enumerate(batch):
            if beams:
                count = len(beams.lengths)
                longest = beams.lengths.max()
                is_label = np.arange(longest) < beams.lengths[:, None]
                labels[place, :count, :longest][is_label] = beams.labels
                timesteps[place, :count, :longest][is_label] = beams.timesteps
                scores[place, :count] = beams.scores
                lengths[place, :count] = beams.lengths
        wrap = sys.modules["torch"].from_numpy if as_tensors else np.asarray
        return wrap(labels), wrap(scores), wrap(timesteps), wrap(lengths)


def _leaders(matrix: np.ndarray) -> np.ndarray:
    leaders = np.empty(len(matrix), _LEADER)
    leaders["label"] = matrix.argmax(axis=1)
    leaders["value"] = matrix[np.arange(len(matrix)), leaders["label"]]
    return leaders


def _peaks(labels: np.ndarray, starts: np.ndarray, stops: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """Return, of each label's frames, the one in which it is likeliest; or the first, if it leads none."""
    peaks = starts.copy()
    highest = np.full(len(labels), -np.inf, np.float32)
    going_on = np.flatnonzero(stops - starts > 1)
    offset = 0
    while len(going_on):
        frames = starts[going_on] + offset
        is_higher = (leaders["label"][frames] == labels[going_on]) & (leaders["value"][frames] > highest[going_on])
        peaks[going_on[is_higher]] = frames[is_higher]
        highest[going_on[is_higher]] = leaders["value"][frames[is_higher]]
        going_on = going_on[frames + 1 < stops[going_on]]
        offset += 1
    return peaks


class CTCBeamDecoder(_Decoder):
    """ctcdecode's decoder of whole utterances.

    Args:
        labels: a symbol for each column, the blank's too. Only " " has a meaning: it ends a word.
        model_path: a KenLM file.
        alpha: the weight of its scores, in natural logarithms.
        beta: the bonus for each word, or for each label under a model of characters.
        cutoff_top_n: the most labels that are tried in a frame.
        cutoff_prob: has no effect, since unlikely labels are left out anyway.
        beam_width: the most beams that are kept, and returned.
        num_processes: the most threads for a batch.
        blank_id: the blank's column.
        log_probs_input: has no effect, since probabilities and their logarithms are told apart by their values.

    Example:
        >>> from ctcfusion.ctcdecode import CTCBeamDecoder
        >>> beams, scores, timesteps, lengths = CTCBeamDecoder(labels).decode(logits[None, :30])
        >>> "".join(labels[label] for label in beams[0, 0, : lengths[0, 0]])
        'THE|OLD|'
    """

    def decode(self, probs: Batch, seq_lens: Lengths | None = None) -> Results:
        """Decode a batch.

        Args:
            probs: of shape (batch, frames, labels).
            seq_lens: the number of frames of each utterance, if the rest is padding.

        Returns:
            Four tensors, or arrays for an array. The labels and their timesteps have the shape (batch, beam_width,
            frames), and count up to the lengths. The scores and the lengths have the shape (batch, beam_width). A
            score is a negative log-probability, so lower is likelier.
        """
        matrices, frames = self._matrices(probs, seq_lens)
        batch = map_all(functools.partial(self._search, self._scorer.job()), matrices, self._pool())
        return self._results(batch, (self._beam_width, frames), holds_tensors(probs))

    def _search(self, job: Job, matrices: Sequence[np.ndarray], stop: threading.Event | None) -> Iterator[_Beams]:
        for matrix in matrices:
            yield self._beams(job, job.engine.best_hypotheses(matrix, job.config, None, stop=stop), _leaders(matrix))


class OnlineCTCBeamDecoder(_Decoder):
    """ctcdecode's decoder of utterances that come in chunks. It has the arguments of `CTCBeamDecoder`.

    Example:
        >>> from ctcfusion.ctcdecode import DecoderState, OnlineCTCBeamDecoder
        >>> online = OnlineCTCBeamDecoder(labels)
        >>> state = DecoderState(online)
        >>> _ = online.decode(logits[None, :10], [state], [False])
        >>> beams, scores, timesteps, lengths = online.decode(logits[None, 10:30], [state], [True])
        >>> "".join(labels[label] for label in beams[0, 0, : lengths[0, 0]])
        'THE|OLD|'
    """

    def decode(
        self, probs: Batch, states: Sequence[DecoderState], is_eos_s: Sequence[bool], seq_lens: Lengths | None = None
    ) -> Results:
        """Decode the next chunk of each utterance.

        Args:
            probs, seq_lens: as for `CTCBeamDecoder.decode`.
            states: one for each utterance.
            is_eos_s: for each, whether this is its last chunk. Only then does it have beams.

        Returns:
            As `CTCBeamDecoder.decode` does. The labels and timesteps are only as large as the beams need.
        """
        matrices, _ = self._matrices(probs, seq_lens)
        if min(len(states), len(is_eos_s)) < len(matrices):
            raise ValueError(f"states and is_eos_s must each have an item for all {len(matrices)} utterances")
        batch = [self._advance(*own) for own in zip(states, matrices, is_eos_s, strict=False)]
        lengths = [beams.lengths for beams in batch if beams]
        shape = max(map(len, lengths), default=0), max(map(max, lengths), default=0)
        return self._results(batch, shape, holds_tensors(probs))

    def _advance(self, state: DecoderState, matrix: np.ndarray, is_last: bool) -> _Beams | None:
        if state._stream is None:
            raise ValueError("This DecoderState has had its last chunk; make a new one for each utterance")
        state._stream.feed(matrix)
        state._leaders.append(_leaders(matrix))
        if not is_last:
            return None
        found = state._stream.finish()
        state._stream = None
        return self._beams(state._job, found, np.concatenate(state._leaders))

    @staticmethod
    def reset_state(state: DecoderState) -> None:
        """Free the memory of `state`, which dropping it does too."""
        state._stream = None


class DecoderState:
    """One utterance of an `OnlineCTCBeamDecoder`.

    Args:
        decoder: the one that will be given its chunks.

    Example:
        >>> from ctcfusion.ctcdecode import DecoderState, OnlineCTCBeamDecoder
        >>> state = DecoderState(OnlineCTCBeamDecoder(labels))
    """

    def __init__(self, decoder: OnlineCTCBeamDecoder) -> None:
        self._job = decoder._scorer.job()
        self._stream: Stream | None = Stream(self._job)
        self._leaders: list[np.ndarray] = []
