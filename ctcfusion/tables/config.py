"""Weights and options, in the form in which the search reads them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ctcfusion.lm.kenlm.lookup import UNKNOWN_WORD, Context
from ctcfusion.lm.source import TYPICAL_LOG10, Source, fallback_model
from ctcfusion.lm.unknown_words import novelty
from ctcfusion.lm.weights import USUAL_UNK_SCORE_OFFSET, Coefficients, FixedWeights, FusionWeights
from ctcfusion.options import SearchOptions
from ctcfusion.search.inputs import Hotwords, ModelScales, Pattern, SearchConfig
from ctcfusion.search.limits import RIVAL, WIDEST, Heuristics, Situation, fewest_left_out, lower_floor, plan_pruning
from ctcfusion.search.objective import Objective
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.hotword_automaton import NO_HOTWORDS
from ctcfusion.tables.letter_model import NO_LETTER_MODEL
from ctcfusion.tables.patterns import NO_PATTERN

# Where beta sets itself, no log10 score is lower than these. The input is seldom like the model's own text, so any
# word that it knows may come up anywhere, and a clip or a line may end anywhere.
_LEAST_WORD = -6.0
_LEAST_SENTENCE_END = -1.0

_CLOSED_NOVELTY = -3.0  # A model that expects fewer than one new word in a thousand is one of a closed domain.

HEURISTICS = Heuristics()
_FITTED = Coefficients()
_OUR_OBJECTIVE = Objective()


def build_config(
    assembly: Assembly,
    weights: Sequence[FusionWeights],
    options: SearchOptions,
    hotwords: Hotwords = NO_HOTWORDS,
    pattern: Pattern = NO_PATTERN,
    coefficients: Coefficients = _FITTED,
) -> SearchConfig:
    """Compile weights and options. The options must have been checked."""
    config = SearchConfig(hotwords=hotwords, pattern=pattern, objective=_OUR_OBJECTIVE)
    config.is_constrained = assembly.tables.closed or pattern is not NO_PATTERN
    fixed = _set_weights(config, weights, coefficients)

    sources = assembly.sources
    states = _start_states(sources, weights, options.lm_start_state)
    config.scales = np.zeros(len(sources), ModelScales.dtype)
    _set_models(config, sources, fixed, states)
    if assembly.tables.interpolates:
        config.fallback_model = fallback_model(sources, [own.share for own in weights])
        sources = [sources[config.fallback_model]] * len(sources)  # it scores the unknown words for all
    _set_unknown_words(config, assembly, sources, weights)
    if assembly.tables.scores_words:
        _set_look_ahead(config, sources)
    config.pruning = plan_pruning(options, _situation(config, assembly), HEURISTICS)
    if assembly.tables.has_pronunciations:  # Which labels go on with a hotword is not known before its word ends.
        lower_floor(config.pruning, -hotwords.largest_bonus)
    config.fewest_left_out = fewest_left_out(config.pruning)
    config.scan_floor = RIVAL if config.sets_alpha or hotwords.follows_frames else 1.0
    return config


def _situation(config: SearchConfig, assembly: Assembly) -> Situation:
    tables = assembly.tables
    novelties = [novelty(source.ngrams) if source.ngrams else 0.0 for source in assembly.sources]
    offsets = config.scales["offset"]
    return Situation(
        sets_alpha=bool(config.sets_alpha),
        has_forms=bool(tables.scores_words and assembly.vocabulary.speller.reads_case),
        has_heavy_offset=bool((offsets < USUAL_UNK_SCORE_OFFSET).any()),
        has_closed_model=bool(tables.scores_words) and (max(novelties) < _CLOSED_NOVELTY or offsets.max() < -WIDEST),
        lexicon_size=max(assembly.vocabulary.size, 1) * tables.closed,
        has_pattern=config.pattern is not NO_PATTERN,
        word_bonus=config.word_bonus,
    )


def _set_weights(
    config: SearchConfig, weights: Sequence[FusionWeights], coefficients: Coefficients
) -> list[FixedWeights]:
    """Set alpha and beta.

    A mixture has one of each that can set itself, and it does so only if all the models leave it out.

    Returns the weights as the scales take them. An alpha that sets itself counts as 1 there.
    """
    config.sets_alpha = bool(weights) and all(own.alpha is None for own in weights)
    fixed = [own.fixed._replace(alpha=1.0) if config.sets_alpha else own.fixed for own in weights]
    config.alpha = sum(own.share * own.alpha for own in fixed)
    config.alpha_per_doubt = coefficients.alpha_per_doubt
    config.prior_doubt = coefficients.prior_doubt
    config.prior_characters = coefficients.prior_characters
    if weights and all(own.beta is None for own in weights):
        config.character_bonus = coefficients.per_character
        config.character_score = coefficients.per_weighted_character * config.alpha
        config.word_score = coefficients.per_word * config.alpha
        config.least_word = _LEAST_WORD
        config.least_sentence_end = _LEAST_SENTENCE_END
    else:
        config.word_bonus = sum(own.share * own.beta for own in fixed)
        config.least_word = -math.inf
        config.least_sentence_end = -math.inf
    return fixed


def _start_states(sources: Sequence[Source], weights: Sequence[FusionWeights], given: object) -> Sequence[Any]:
    if given is None or not sources:
        return [source.model.start(own.score_boundary) for source, own in zip(sources, weights, strict=True)]
    if len(sources) == 1:
        return [given]
    if not isinstance(given, tuple | list) or len(given) != len(sources):
        raise TypeError(f"lm_start_state must hold a state for each of the {len(sources)} language models")
    return given


def _set_models(
    config: SearchConfig, sources: Sequence[Source], weights: Sequence[FixedWeights], states: Sequence[Any]
) -> None:
    """Set each model's scales and start state."""
    histories = []
    python_states = []
    for scales, source, own, state in zip(config.scales[:], sources, weights, states, strict=True):
        if source.ngrams:
            scales["start_length"] = len(source.ngrams.history(state))
            histories.append(state.ljust(source.ngrams.history_size * Context.dtype.itemsize, b"\0"))
        else:
            python_states.append(state)
        scores_end = own.score_boundary and (not source.ngrams or source.ngrams.sentence_end != UNKNOWN_WORD)
        scales["word"] = own.scale
        scales["sentence_end"] = own.scale * scores_end
        scales["offset"] = own.unk_score_offset
        scales["share"] = own.share
    config.start = np.frombuffer(b"".join(histories), Context.dtype)
    config.python_start = tuple(python_states)


def _set_unknown_words(
    config: SearchConfig, assembly: Assembly, sources: Sequence[Source], weights: Sequence[FusionWeights]
) -> None:
    """Set what unknown words cost. A model in Python says nothing of its novelty, so it gets the offset's stand-in."""
    for scales, source, own in zip(config.scales[:], sources, weights, strict=True):
        if source.ngrams and own.unk_score_offset is None:
            scales["spells"] = True
            scales["new_word"] = novelty(source.ngrams) - source.ngrams.unknown_score
            scales["listed_word"] = scales["new_word"] - math.log10(source.size)
            config.spells = assembly.tables.scores_words and not assembly.tables.has_pronunciations
    config.letter_model = assembly.letter_model if config.spells else NO_LETTER_MODEL


def _set_look_ahead(config: SearchConfig, sources: Sequence[Source]) -> None:
    for scales, source in zip(config.scales[:], sources, strict=True):
        config.ahead_scale += scales["word"]
        if source.ngrams:
            config.ahead_unknown += scales["word"] * source.ngrams.unknown_score
        elif source.words is not None:
            config.ahead_unknown += scales["word"] * TYPICAL_LOG10
        offset = scales["offset"]
        expected = max(offset, min(HEURISTICS.heavy_offset_ahead * offset, USUAL_UNK_SCORE_OFFSET))
        scales["ahead_offset"] = TYPICAL_LOG10 if source.words is None else expected
