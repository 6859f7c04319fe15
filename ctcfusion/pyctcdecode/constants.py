"""pyctcdecode's constants, with its values.

Programs such as Hugging Face's processor pass the defaults of the search on, to say that their user chose nothing.
Those constants are marked, and a decoder that is given one of them uses its own default.
"""

import math


class Unchosen:
    """Marks a number as one of the defaults below."""


class _UnchosenInt(int, Unchosen):
    pass


class _UnchosenFloat(float, Unchosen):
    pass


DEFAULT_BEAM_WIDTH: int = _UnchosenInt(100)
DEFAULT_PRUNE_LOGP: float = _UnchosenFloat(-10)
DEFAULT_MIN_TOKEN_LOGP: float = _UnchosenFloat(-5)
DEFAULT_HOTWORD_WEIGHT: float = _UnchosenFloat(10)
DEFAULT_PRUNE_BEAMS = False

DEFAULT_ALPHA = 0.5
DEFAULT_BETA = 1.5
DEFAULT_UNK_LOGP_OFFSET = -10.0
DEFAULT_SCORE_LM_BOUNDARY = True

AVG_TOKEN_LEN = 6
MIN_TOKEN_CLIP_P = 1e-15
LOG_BASE_CHANGE_FACTOR = math.log(10)
