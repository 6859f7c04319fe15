"""`ctc_decoder`."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Sequence

from ctcfusion.lm.source import Source
from ctcfusion.lm.weights import FusionWeights
from ctcfusion.options import MAX_BEAM_WIDTH, SearchOptions
from ctcfusion.support import checks
from ctcfusion.torchaudio.custom_lm import CTCDecoderLM, IndexScorer, ScorerLM, ZeroLM
from ctcfusion.torchaudio.decoder import CTCDecoder
from ctcfusion.torchaudio.dictionary import Dictionary, read_lexicon
from ctcfusion.torchaudio.setup import Setup

FilePath = str | os.PathLike[str]

# torchaudio's
_DEFAULT_BEAM = 50
_DEFAULT_THRESHOLD = 50

_MARGIN_PER_NAT = 2.0  # A user who widens the beam asks for a search that is wider in its other limits too.
_LARGE_LEXICON = 1000  # words; a smaller one leaves the beam small at any threshold
_FEW_TOKENS = 8  # a user who allows only so many has limited the work already, and gets them all
_LARGEST_SILENCE_SCORE = 100  # it becomes a factor, which must not overflow
_USEFUL_DEPTH = 12.0  # tokens less likely than this only fill a wide beam with what cannot win


def ctc_decoder(
    lexicon: FilePath | None,
    tokens: FilePath | Sequence[str],
    lm: FilePath | CTCDecoderLM | None = None,
    lm_dict: FilePath | None = None,
    nbest: int = 1,
    beam_size: int = _DEFAULT_BEAM,
    beam_size_token: int | None = None,
    beam_threshold: float = _DEFAULT_THRESHOLD,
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
        nbest: the most hypotheses for an utterance.
        beam_size: the most hypotheses kept after a frame.
        beam_size_token: the most tokens tried in a frame.
        beam_threshold: how far below the best a hypothesis may score.
        lm_weight: the weight of the model's log10 scores.
        word_score: the bonus for each word.
        unk_score: for ending a spelling early, which writes `unk_word`.
        sil_score: the bonus for each frame of silence.
        log_add: whether a text scores as the sum of its paths, and not as the best.
        blank_token, sil_token: the names of the blank and of the silence between words. They may be the same.
        unk_word: the word for a spelling that the lexicon lacks.

    Returns:
        The decoder.

    Example:
        >>> best = ctc_decoder(None, labels, blank_token="<pad>")(logits[None, :30])[0][0]
        >>> "".join(labels[token] for token in best.tokens)
        '|THE|OLD|'
    """
    tokens_dict = Dictionary(tokens)
    blank = tokens_dict.get_index(blank_token)
    silence = tokens_dict.get_index(sil_token)
    spelled, words = read_lexicon(lexicon, tokens_dict, blank) if lexicon else (None, [])
    word_dict = Dictionary(lm_dict or dict.fromkeys([*words, unk_word]), unk_word) if lm_dict or spelled else None
    sources, shown_lm = _language_model(lm, word_dict if spelled and word_dict else tokens_dict)

    word_score = checks.number("word_score", word_score) if spelled else 0.0
    unlisted_bonus = 0.0
    if checks.number("unk_score", unk_score, -math.inf) > -math.inf and spelled:
        spelled = dataclasses.replace(spelled, unlisted=unk_word)
        unlisted_bonus = unk_score - word_score
    objective = {
        "best_path": not log_add,
        "unnormalised": True,
        "most_labels": checks.count("beam_size_token", beam_size_token) if beam_size_token else 0,
        "silence": silence,
        "opens_with_silence": silence != blank,
        "silence_bonus": checks.number("sil_score", sil_score, -_LARGEST_SILENCE_SCORE, _LARGEST_SILENCE_SCORE),
        "unlisted_bonus": unlisted_bonus,
    }

    nbest = checks.count("nbest", nbest)
    beam_size = checks.count("beam_size", beam_size, MAX_BEAM_WIDTH)
    threshold = checks.number("beam_threshold", beam_threshold, 0, math.inf)
    floor = -math.inf if beam_size_token and beam_size_token <= _FEW_TOKENS else -max(_USEFUL_DEPTH, threshold / 4)
    # A list needs the texts that are far behind. The best text alone is found sooner by widening only where that is
    # needed, within the user's limits.
    widens = nbest == 1 and len(words) >= _LARGE_LEXICON
    if widens:
        options = SearchOptions(beam_size)
    else:
        options = SearchOptions(beam_size, beam_prune_logp=-threshold, token_min_logp=max(floor, -threshold))

    alpha = checks.number("lm_weight", lm_weight) / math.log(10)
    setup = Setup(
        tokens=tokens_dict.entries,
        blank=blank,
        silence=silence,
        lexicon=spelled,
        sources=sources,
        weights=(FusionWeights(alpha, beta=0, unk_score_offset=0),) * len(sources),
        options=options,
        floor_off_blank=math.exp(floor),
        most_threshold=threshold,
        margin=_MARGIN_PER_NAT * max(math.log(beam_size / _DEFAULT_BEAM), 0.0) * widens,
        word_score=word_score,
        objective=objective,
    )
    return CTCDecoder(setup, nbest, tokens_dict, word_dict, shown_lm)


def _language_model(lm: FilePath | CTCDecoderLM | None, dictionary: Dictionary) -> tuple[list[Source], CTCDecoderLM]:
    """Return what the search asks, and what the decoder shows as its `lm`."""
    if lm is None:
        return [], ZeroLM()
    if isinstance(lm, str | os.PathLike):
        source = Source.from_arguments(lm, None)
        return [source], ScorerLM(source.model, dictionary)
    return [Source.from_arguments(IndexScorer(lm, dictionary), None)], lm
