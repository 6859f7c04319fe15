"""Weights and options, in the form in which the search reads them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ctcfusion.lm.kenlm.lookup import UNKNOWN_WORD, Context
from ctcfusion.lm.language_model import Fusion
from ctcfusion.lm.source import TYPICAL_LOG10, Source
from ctcfusion.options import Options
from ctcfusion.search.inputs import Hotwords, Settings, Tables, Weights

_THRESHOLD, _THRESHOLD_PER_ALPHA, _LIST_THRESHOLD = 6.0, 4.0, 10.0
_BLIND_MARGIN = 3.0  # for a model in Python, of whose words the look-ahead knows little
_LEXICON_FLOOR = -20.0  # a lexicon may forbid every label above the usual floor


def build_settings(
    tables: Tables, sources: Sequence[Source], fusions: Sequence[Fusion], options: Options, hotwords: Hotwords
) -> Settings:
    options = options.checked()
    s = Settings(beam_width=options.beam_width, hotwords=hotwords)
    if options.beam_prune_logp is None:
        # The look-ahead's error grows with the weight of the language model.
        s.threshold = max(_THRESHOLD, _THRESHOLD_PER_ALPHA * (1 + sum(f.share * f.alpha for f in fusions)))
        s.threshold += _BLIND_MARGIN * (tables.asks_python and tables.scores_words)
        s.list_threshold = max(s.threshold, _LIST_THRESHOLD)
    else:
        s.threshold = s.list_threshold = -options.beam_prune_logp
    floor = options.token_min_logp
    s.floor = math.exp(min(floor, _LEXICON_FLOOR) if tables.closed else floor)
    s.scan_floor = math.exp(min(floor, -hotwords.largest_bonus))
    s.scan_floor_off_blank = min(s.scan_floor, s.floor)
    s.word_bonus = sum(fusion.share * fusion.beta for fusion in fusions)
    _set_weights_and_start(s, sources, fusions, _start_states(sources, fusions, options.lm_start_state))
    if tables.scores_words:
        _set_look_ahead(s, sources, fusions)
    return s


def _start_states(sources: Sequence[Source], fusions: Sequence[Fusion], given: Any) -> Sequence[Any]:
    if given is None or not sources:
        return [source.model.start(fusion.score_boundary) for source, fusion in zip(sources, fusions, strict=True)]
    if len(sources) > 1 and not (isinstance(given, tuple | list) and len(given) == len(sources)):
        raise TypeError(f"lm_start_state must hold a state for each of the {len(sources)} language models")
    return given if len(sources) > 1 else [given]


def _set_weights_and_start(
    s: Settings, sources: Sequence[Source], fusions: Sequence[Fusion], states: Sequence[Any]
) -> None:
    weights, start, python_start = [], b"", []
    for source, fusion, state in zip(sources, fusions, states, strict=True):
        length, ngrams = 0, source.ngrams
        if ngrams:
            length = len(ngrams.history(state))
            start += state.ljust(ngrams.history_size * Context.dtype.itemsize, b"\0")
        else:
            python_start.append(state)
        scores_end = fusion.score_boundary and (not ngrams or ngrams.sentence_end != UNKNOWN_WORD)
        weights.append((fusion.scale, fusion.scale * fusion.unk_score_offset, fusion.scale * scores_end, length))
    s.weights, s.start = np.array(weights, Weights.dtype), np.frombuffer(start, Context.dtype)
    s.python_start = tuple(python_start)


def _set_look_ahead(s: Settings, sources: Sequence[Source], fusions: Sequence[Fusion]) -> None:
    for source, fusion in zip(sources, fusions, strict=True):
        s.ahead_scale += fusion.scale
        if source.words is None:  # every word is outside the trie, and an ordinary word for all that
            s.ahead_unknown_length += fusion.scale * TYPICAL_LOG10
        else:
            s.ahead_unknown += fusion.scale * (source.ngrams.unknown_score if source.ngrams else TYPICAL_LOG10)
            s.ahead_unknown_length += fusion.scale * fusion.unk_score_offset
