"""What a language model's words are (words, characters or pieces), and whether the labels can write them.

Each question is put to the model's likeliest words, and is decided by most of them and never by one.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, get_args

from ctcfusion.lm.source import SAMPLE_SIZE, Source
from ctcfusion.support.messages import some_of
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.label_styles import SPACE_NAMES, SPACE_TOKENS, are_mostly_characters, space_token
from ctcfusion.text.scripts import is_unspaced

LMUnit = Literal["auto", "word", "token"]

_NEMO_OFFSET = 100  # NeMo stores token id n as chr(n + 100)
_MOST = 0.9  # the share of words that decides a question
_LEAST_FIT = 0.5  # the share of a model's probability that the labels must be able to write
_TOY_VOCABULARY = 10  # fewer one-letter words than this may be meant as words
_TOY_ALPHABET = 20  # fewer characters than this cannot be expected to spell much of a language


class LabelTokens(NamedTuple):
    tokens: list[list[str]]
    """For each label, the model's tokens that it stands for."""
    are_text: bool
    """Otherwise they are codes, in which case and punctuation mean nothing."""


def scores_tokens(alphabet: Alphabet, sources: Sequence[Source], lm_unit: str) -> bool:
    if lm_unit not in get_args(LMUnit):
        raise ValueError(f"lm_unit must be one of {', '.join(get_args(LMUnit))}, not {lm_unit!r}")
    if lm_unit != "auto":
        return lm_unit == "token" and bool(sources)
    kinds = {_is_token_level(alphabet, _real_words(source)) for source in sources if source.words}
    if len(kinds) > 1:
        raise ValueError("The language models must all be of words, or all of tokens; set lm_unit if they are")
    return kinds == {True}


def _real_words(source: Source) -> list[str]:
    """Leave out names such as [noise] or [unk], which models of any unit have."""
    words = source.likeliest_words
    return [word for word in words if word in SPACE_NAMES or len(word) < 3 or word[0] + word[-1] not in ("<>", "[]")]


def _is_token_level(alphabet: Alphabet, words: list[str]) -> bool:
    if not words:
        return False
    if _is_nemo(alphabet, words) or _has_pieces(alphabet, words):
        return True
    if not are_mostly_characters(words):
        return False
    if any(len(word) > 1 and word not in SPACE_NAMES for word in words) and any(is_unspaced(w[0]) for w in words):
        return False  # as a model of words, it scores each Chinese character and each of its English words
    return not alphabet._orthography.has_spaces or len(words) >= _TOY_VOCABULARY or bool(space_token(words))


def label_tokens(alphabet: Alphabet, source: Source) -> LabelTokens:
    if alphabet._names_are_tokens:
        return LabelTokens([[name] for name in alphabet.names], are_text=True)
    words = _real_words(source)
    if words and _is_nemo(alphabet, words):
        return LabelTokens([[chr(column + _NEMO_OFFSET)] for column in range(len(alphabet))], are_text=False)
    if words and are_mostly_characters(words) and not _has_pieces(alphabet, words):
        space = space_token(words)
        return LabelTokens([_characters_of(piece, space) for piece in alphabet.pieces], are_text=True)
    pairs = zip(alphabet.names, alphabet.labels, strict=True)
    tokens = [[label if source.knows(label) and not source.knows(name) else name] for name, label in pairs]
    return LabelTokens(tokens, not any(name.startswith("Ġ") for name in alphabet.names))  # bytes are codes too


def _characters_of(piece: str, space: list[str]) -> list[str]:
    tokens = []
    for character in piece:
        tokens += space if character == " " else [character]
    return tokens


def _has_pieces(alphabet: Alphabet, words: list[str]) -> bool:
    """Say whether a model's words are the labels themselves, in a way that no word model's would be."""
    if not alphabet.is_bpe:
        has_longer = any(len(word) > 1 and word not in SPACE_NAMES for word in words)
        return has_longer and len(words) >= _TOY_VOCABULARY and {*words} <= {*alphabet.names, *SPACE_TOKENS}
    named = [
        (name, piece)
        for names in (alphabet.names, alphabet.labels)
        for name, piece in zip(names, alphabet.pieces, strict=True)
    ]
    labels = {name.lower() for name, _ in named}
    # A lone character proves nothing: byte-level labels write each byte as one.
    marked = {name.lower() for name, piece in named if piece and name != piece.strip() and len(name) > 1}
    lower = [word.lower() for word in words]
    return sum(word in labels for word in lower) >= _MOST * len(words) and not marked.isdisjoint(lower)


def _is_nemo(alphabet: Alphabet, words: list[str]) -> bool:
    if not all(len(word) == 1 and 0 <= ord(word) - _NEMO_OFFSET < len(alphabet) for word in words):
        return False
    covers_the_ids = alphabet.is_bpe and len(words) >= min(len(alphabet), SAMPLE_SIZE) / 2
    letters = {character.lower() for character in alphabet._orthography.characters}
    return covers_the_ids or sum(word.lower() in letters for word in words) < _MOST * len(words)


def check_fit(alphabet: Alphabet, words: dict[str, float], can_write: Callable[[str], bool], what: str) -> None:
    """Refuse words, given with their probabilities, that are mostly out of the labels' reach."""
    missed = [word for word in words if not can_write(word)]
    share = 1 - sum(words[word] for word in missed) / (sum(words.values()) or 1)
    is_toy = len(alphabet._orthography.characters) < _TOY_ALPHABET
    if missed and (len(missed) == len(words) or (share < _LEAST_FIT and not is_toy)):
        letters = [name for name, piece in zip(alphabet.names, alphabet.pieces, strict=True) if piece.strip()]
        alphabet._report_misfit(
            f"The labels can hardly spell {what}: they write {max(share, 0):.0%} of it. It has words such as "
            f"{some_of(missed)}, and the labels are {some_of(letters)}. "
            "Is it for another language, or is lm_unit wrong?"
        )
