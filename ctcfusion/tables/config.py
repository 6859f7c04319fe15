"""Weights and options, in the form in which the search reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctcfusion.lm.kenlm.lookup import UNKNOWN_WORD, Context
from ctcfusion.lm.source import TYPICAL_LOG10, Source, fallback_model
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import SearchOptions
from ctcfusion.search.inputs import Hotwords, ModelScales, Pattern, SearchConfig
from ctcfusion.search.objective import Objective
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.hotwords import NO_HOTWORDS
from ctcfusion.tables.patterns import NO_PATTERN
from ctcfusion.tables.pruning import set_pruning

_OUR_OBJECTIVE = Objective()


def build_config(
    assembly: Assembly,
    weights: Sequence[FusionWeights],
    options: SearchOptions,
    hotwords: Hotwords = NO_HOTWORDS,
    pattern: Pattern = NO_PATTERN,
) -> SearchConfig:
    """From options that have been checked."""
    config = SearchConfig(hotwords=hotwords, pattern=pattern, objective=_OUR_OBJECTIVE)
    config.is_constrained = assembly.tables.closed or pattern is not NO_PATTERN
    config.word_bonus = sum(own.share * own.beta for own in weights)
    set_pruning(config, assembly, sum(own.share * own.alpha for own in weights), options)

    sources = assembly.sources
    _set_models(config, sources, weights, _start_states(sources, weights, options.lm_start_state))
    if assembly.tables.interpolates:
        config.fallback_model = fallback_model(sources, [own.share for own in weights])
        sources = [sources[config.fallback_model]] * len(sources)  # it scores the unknown words for all
    if assembly.tables.scores_words:
        _set_look_ahead(config, sources, weights)
    return config


def _start_states(sources: Sequence[Source], weights: Sequence[FusionWeights], given: object) -> Sequence[Any]:
    if given is None or not sources:
        return [source.model.start(own.score_boundary) for source, own in zip(sources, weights, strict=True)]
    if len(sources) == 1:
        return [given]
    if not isinstance(given, tuple | list) or len(given) != len(sources):
        raise TypeError(f"lm_start_state must hold a state for each of the {len(sources)} language models")
    return given


def _set_models(
    config: SearchConfig, sources: Sequence[Source], weights: Sequence[FusionWeights], states: Sequence[Any]
) -> None:
    """Set each model's scales and start state."""
    scales = []
    histories = []
    python_states = []
    for source, own, state in zip(sources, weights, states, strict=True):
        length = 0
        if source.ngrams:
            length = len(source.ngrams.history(state))
            histories.append(state.ljust(source.ngrams.history_size * Context.dtype.itemsize, b"\0"))
        else:
            python_states.append(state)
        scores_end = own.score_boundary and (not source.ngrams or source.ngrams.sentence_end != UNKNOWN_WORD)
        scales.append((own.scale, own.scale * own.unk_score_offset, own.scale * scores_end, own.share, length))
    config.scales = np.array(scales, ModelScales.dtype)
    config.start = np.frombuffer(b"".join(histories), Context.dtype)
    config.python_start = tuple(python_states)


def _set_look_ahead(config: SearchConfig, sources: Sequence[Source], weights: Sequence[FusionWeights]) -> None:
    for source, own in zip(sources, weights, strict=True):
        config.ahead_scale += own.scale
        if source.words is None:  # every word is outside the trie, and an ordinary word for all that
            config.ahead_unknown_length += own.scale * TYPICAL_LOG10
        else:
            config.ahead_unknown += own.scale * (source.ngrams.unknown_score if source.ngrams else TYPICAL_LOG10)
            config.ahead_unknown_length += own.scale * own.unk_score_offset
