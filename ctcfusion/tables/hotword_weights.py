"""The bonus of a hotword for which the user gives no weight.

Every phrase is a chance of a false match, so the bonus is lower in a long list, for a short phrase, and for one
that the language model finds likely anyway. The constants are from the biasing protocol of benchmarks/hotwords.py:
they gain the most on listed words while other words suffer no more than 0.1 WER, with characters and with pieces.
"""

from ctcfusion.jit import inline

_FULL_BONUS = 19.0  # of a long, rare word in a short list
_HALVING_LENGTH = 2700  # phrases in a list that gets half of that
_LEAST_LIST_FACTOR = 0.05  # so that even a huge list still does something

_LONG = 7  # letters, from which a phrase is seldom heard by mistake
_LENGTH_POWER = 0.7  # below that, the bonus falls a little more slowly than the length

RARE_LOG10 = -4.5  # from which the language model gives a phrase no head start

_FACTOR_PER_LOG10 = 0.3  # that a likelier phrase loses
_LEAST_LIKELIHOOD_FACTOR = 0.15  # for the commonest words

_PIECES_FACTOR = 0.7  # a word is few pieces, so forcing a wrong one costs the frames less

_PER_FURTHER_WORD = 0.3  # a phrase's later words are likely, once its first has been heard


@inline
def suited_bonus(phrases: int, words: int, letters: int, log10: float, has_pieces: bool) -> float:
    """For the whole phrase. `log10` is the sum of its words' unigram scores."""
    bonus = _FULL_BONUS * max(1 / (1 + phrases / _HALVING_LENGTH), _LEAST_LIST_FACTOR)
    if has_pieces:
        bonus *= _PIECES_FACTOR
    if letters < _LONG:
        bonus *= (letters / _LONG) ** _LENGTH_POWER
    if log10 > RARE_LOG10:
        bonus *= max(1 - _FACTOR_PER_LOG10 * (log10 - RARE_LOG10), _LEAST_LIKELIHOOD_FACTOR)
    return bonus * (1 + _PER_FURTHER_WORD * (words - 1))
