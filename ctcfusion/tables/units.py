"""What a language model's words are (words, characters or pieces), and whether the labels can write them."""

from collections.abc import Callable, Sequence
from typing import Literal

from ctcfusion.lm.source import Source
from ctcfusion.text.alphabet import SPACE_NAMES, WORD_START, Alphabet

LMUnit = Literal["auto", "word", "token"]

_NEMO_OFFSET = 100  # NeMo stores token id n as chr(n + 100)
_SPACE_TOKENS = (*SPACE_NAMES, "_")
_TOY_VOCABULARY = 10  # fewer one-letter words than this may be meant as words
_TOY_ALPHABET = 20  # fewer characters than this cannot be expected to spell much of a language


def is_token_level(alphabet: Alphabet, source: Source) -> bool:
    words = source.likeliest_words
    if not words:
        return False
    if _is_nemo(alphabet, words) or _has_pieces(alphabet, words):
        return True
    if not _has_only_characters(words):
        return False
    has_spaces = any(" " in piece for piece in alphabet.pieces)
    return not has_spaces or len(words) >= _TOY_VOCABULARY or any(name in words for name in _SPACE_TOKENS)


def tokens_of_labels(alphabet: Alphabet, source: Source) -> list[list[str]]:
    """For each label, the model's tokens that it stands for."""
    if alphabet.names_are_tokens:
        return [[name] for name in alphabet.names]
    words = source.likeliest_words
    if words and _is_nemo(alphabet, words):
        return [[chr(column + _NEMO_OFFSET)] for column in range(len(alphabet))]
    if words and _has_only_characters(words):
        space = [name for name in _SPACE_TOKENS if name in words][:1]
        return [[token for c in piece for token in (space if c == " " else [c])] for piece in alphabet.pieces]
    pairs = zip(alphabet.names, alphabet.labels, strict=True)
    return [[label if source.knows(label) and not source.knows(name) else name] for name, label in pairs]


def _has_only_characters(words: dict[str, float]) -> bool:
    """Apart from names such as <space> or [noise], and a few stray words."""
    return sum(len(word) > 1 and word[0] + word[-1] not in ("<>", "[]") for word in words) <= 0.05 * len(words)


def _has_pieces(alphabet: Alphabet, words: dict[str, float]) -> bool:
    """Whether its words are the labels themselves, in a way that no word model's would be."""
    if not alphabet.is_bpe:
        return len(words) >= _TOY_VOCABULARY and words.keys() <= {*alphabet.names, *_SPACE_TOKENS}
    pairs = zip(alphabet.names, alphabet.pieces, strict=True)
    marked = {name.lower() for name, piece in pairs if piece and name != piece.strip()}
    return any(word.lower() in marked or (word.startswith(WORD_START) and len(word) > 1) for word in words)


def _is_nemo(alphabet: Alphabet, words: dict[str, float]) -> bool:
    if not all(len(word) == 1 and 0 <= ord(word) - _NEMO_OFFSET < len(alphabet) for word in words):
        return False
    covers_the_ids = alphabet.is_bpe and len(words) >= min(len(alphabet), 1000) / 2
    return covers_the_ids or sum(map(alphabet.can_spell, words)) < 0.9 * len(words)


def check_fit(alphabet: Alphabet, words: dict[str, float], can_write: Callable[[str], bool], what: str) -> None:
    """Refuse words, given with their probabilities, that are mostly out of the labels' reach."""
    missed = [word for word in words if not can_write(word)]
    share = 1 - sum(words[word] for word in missed) / (sum(words.values()) or 1)
    if missed and (len(missed) == len(words) or (share < 0.5 and len(alphabet.characters) >= _TOY_ALPHABET)):
        letters = [name for name, piece in zip(alphabet.names, alphabet.pieces, strict=True) if piece.strip()]
        raise ValueError(
            f"The labels can hardly spell {what}: they write {max(share, 0):.0%} of it. It has words such as "
            f"{_some(missed)}, and the labels are {_some(letters)}. "
            "Is it for another language, or is lm_unit wrong?"
        )


def _some(words: Sequence[str]) -> str:
    return ", ".join(map(repr, words[:6])) + (", ..." if len(words) > 6 else "")
