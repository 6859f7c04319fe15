"""The bonus of a hotword for which the user gives no weight, before the frames have their say; see `doubt`.

Every phrase is a chance of a false match, so the bonus is lower in a long list, for a short word, and for one that
the language model finds likely anyway. A phrase gets the mean of its words' bonuses and not their sum, since all of
it could be spent on overwriting one of them.
"""

from ctcfusion.jit import Array, ReadOnly, f4, f8, inline, kernel, u1
from ctcfusion.search.beam.hotwords import letters_in
from ctcfusion.search.inputs import FIRST_ENTRY, SPACE
from ctcfusion.search.trie import OUTSIDE, ROOT, Trie, child

_FULL_BONUS = 21.0  # of a long, rare word in a short list
_HALVING_LENGTH = 3000  # phrases in a list that gets half of that
_LEAST_LIST_FACTOR = 0.05  # so that even a huge list still does something
_PIECES_FACTOR = 0.7  # a word is few pieces, so forcing a wrong one costs the frames less

_LONG = 7  # letters, from which a word is seldom heard by mistake
_LENGTH_POWER = 0.7  # below that, the bonus falls a little more slowly than the length

_RARE_LOG10 = -4.5  # from which the language model gives a word no head start

_FACTOR_PER_LOG10 = 0.3  # that a likelier word loses
_LEAST_LIKELIHOOD_FACTOR = 0.15  # for the commonest words


def largest_bonus(phrases: int, has_pieces: bool) -> float:
    """That of a long, rare word in a list of this length."""
    list_factor = max(1 / (1 + phrases / _HALVING_LENGTH), _LEAST_LIST_FACTOR)
    return _FULL_BONUS * list_factor * (_PIECES_FACTOR if has_pieces else 1.0)


@inline
def _word_share(letters: int, log10: float) -> float:
    share = 1.0
    if letters < _LONG:
        share *= (letters / _LONG) ** _LENGTH_POWER
    if log10 > _RARE_LOG10:
        share *= max(1 - _FACTOR_PER_LOG10 * (log10 - _RARE_LOG10), _LEAST_LIKELIHOOD_FACTOR)
    return share


@inline
def _unigram_score(vocabulary: Trie, scores: Array[f4], keys: ReadOnly[u1], start: int, end: int) -> float:
    """Of one word; or a bound on it, once that is low enough for the word to be rare."""
    node = ROOT
    for at in range(start, end):
        node = child(vocabulary, node, keys[at])
        if node == OUTSIDE or vocabulary.nodes[node].best_below <= _RARE_LOG10:
            return _RARE_LOG10
    entry = vocabulary.nodes[node].entry
    return scores[entry - FIRST_ENTRY] if entry else _RARE_LOG10


@kernel
def find_shares(vocabulary: Trie, scores: Array[f4], keys: ReadOnly[u1], shares: Array[f8]) -> None:
    """Each phrase's share of the largest bonus. A zero byte ends its key. The words' `scores` may be empty."""
    phrase = 0
    words = 0
    total = 0.0
    word_start = 0
    letters = 0
    for at in range(len(keys)):
        if keys[at] != SPACE and keys[at] != 0:
            letters += letters_in(keys[at])
            continue
        if letters:
            log10 = _unigram_score(vocabulary, scores, keys, word_start, at) if len(scores) else _RARE_LOG10
            total += _word_share(letters, log10)
            words += 1
        word_start = at + 1
        letters = 0
        if keys[at] == 0:
            shares[phrase] = total / max(words, 1)
            phrase += 1
            words = 0
            total = 0.0
