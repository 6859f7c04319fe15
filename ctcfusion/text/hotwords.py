"""Hotwords as users give them, and as they are printed in place of the spelling that was heard."""

import bisect
import copy
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ctcfusion.support import checks
from ctcfusion.text.letters import CharacterMap
from ctcfusion.text.orthography import Orthography
from ctcfusion.text.scripts import APOSTROPHES, PARTICLES, SYLLABLES, UNSPACED, is_mark
from ctcfusion.text.word_list import has_word_starting_with

MAX_HOTWORDS = 1_000_000
OVERWRITING_WEIGHT = 20.0
"""From here on, a word is written over frames that are sure of another."""

# In phrases that are each ended by a zero character
_FIRST_LETTER = re.compile(r"(?<![^\0])\w")
_WORD_START = re.compile(r"(?<![^\0 -])\w")


@dataclass(frozen=True)
class Hotword:
    """A phrase to favour, which is printed as you write it, however it was heard.

    Args:
        text: the phrase, such as "NVIDIA" or "RTX 4090". The labels need not be able to spell it.
        sounds_like: other spellings that the model may give it. Each earns the same bonus, and is printed as `text`.
        weight: the bonus for each word of `text`. By default, the call's `hotword_weight`.
        as_written: False leaves the words as the labels write them, as for a hotword that is a plain string.

    Example:
        >>> decoder.decode(logits[:50], hotwords=[Hotword("Old-Ferry Ltd", sounds_like=["old ferry"])])
        'THE Old-Ferry Ltd'
    """

    text: str
    sounds_like: Sequence[str] = ()
    weight: float | None = None
    _: KW_ONLY
    as_written: bool = True

    def __post_init__(self) -> None:
        spellings = (self.sounds_like,) if isinstance(self.sounds_like, str) else tuple(self.sounds_like or ())
        for phrase in (self.text, *spellings):
            if not isinstance(phrase, str):
                raise TypeError(f"A Hotword's text and sounds_like must be strings, not {phrase!r}")
            if not phrase.strip():
                raise ValueError("A Hotword's text and sounds_like cannot be empty")
        object.__setattr__(self, "sounds_like", spellings)
        if self.weight is not None:
            object.__setattr__(self, "weight", checks.number(f"The weight of hotword {self.text!r}", self.weight))


HotwordList: TypeAlias = str | Hotword | Iterable[str | Hotword] | Mapping[str, float]


class Phrases(NamedTuple):
    """Every spelling of every hotword."""

    texts: list[str]
    weights: np.ndarray  # NaN where it is left to us
    word_counts: np.ndarray  # by which a weight is multiplied; 0 for the spelling's own number of words
    owners: dict[int, Hotword]  # by place, for the spellings that come from a `Hotword`


def list_phrases(hotwords: list[str | Hotword] | dict[str, float], default_weight: float | None) -> Phrases:
    """List the spellings.

    A list of plain strings, which is the usual kind and may be long, takes no Python for each of them.
    """
    if len(hotwords) > MAX_HOTWORDS:
        raise ValueError(f"There are {len(hotwords):,} hotwords, and the limit is {MAX_HOTWORDS:,}")
    default = math.nan if default_weight is None else default_weight
    texts: list = list(hotwords)
    owners: dict[int, Hotword] = {}
    if set(map(type, texts)) - {str}:
        texts, owners = _with_spellings(texts)
    weights = np.full(len(texts), default)
    word_counts = np.zeros(len(texts), np.int32)
    if isinstance(hotwords, dict):
        if owners:
            raise TypeError("A Hotword has a weight of its own, so it goes in a list and not in a dict")
        weights[:] = _checked_weights(hotwords)
    for place, hotword in owners.items():
        weights[place] = default if hotword.weight is None else hotword.weight
        if hotword.sounds_like:  # all its spellings earn the same
            word_counts[place] = len(hotword.text.split())
    if (weights >= OVERWRITING_WEIGHT).any():
        heaviest = int(np.nanargmax(weights))
        message = f"The weight {weights[heaviest]:g} can write the hotword {texts[heaviest]!r} over certain speech"
        warnings.warn(
            f"{message}. Weights are in nats, and one that is left out suits itself to the frames", stacklevel=2
        )
    return Phrases(texts, weights, word_counts, owners)


def _with_spellings(hotwords: list) -> tuple[list[str], dict[int, Hotword]]:
    texts: list[str] = []
    owners: dict[int, Hotword] = {}
    for hotword in hotwords:
        if isinstance(hotword, Hotword):
            spellings = hotword.text, *hotword.sounds_like
            owners |= dict.fromkeys(range(len(texts), len(texts) + len(spellings)), hotword)
            texts += spellings
        elif isinstance(hotword, str):
            texts.append(hotword)
        else:
            raise TypeError(f"hotwords must be strings or Hotwords, not {hotword!r}")
    return texts, owners


def _checked_weights(hotwords: dict[str, float]) -> Sequence[float] | np.ndarray:
    if set(map(type, hotwords.values())) <= {int, float}:
        weights = np.fromiter(hotwords.values(), float, len(hotwords))
        if (np.abs(weights) <= checks.LARGEST_WEIGHT).all():
            return weights
    return [checks.number(f"The weight of hotword {phrase!r}", weight) for phrase, weight in hotwords.items()]


def in_other_cases(written: str, orthography: Orthography) -> list[str]:
    """Return the phrases with further capitals: as they start a sentence, in a title, and in a heading."""

    def capital(match: re.Match[str]) -> str:
        return orthography.upper(match[0])

    forms = _FIRST_LETTER.sub(capital, written), _WORD_START.sub(capital, written), orthography.upper(written)
    return [orthography.write(form) for form in forms]


def with_particles(written: str) -> dict[str, str]:
    """Return, for each particle, the phrases with it in front of those that are in its script."""
    forms: dict[str, str] = {}
    for script, particles in PARTICLES.items():
        start = re.compile(f"(?<![^\0])(?=[{script}])")
        if not written.isascii() and start.search(written):
            forms |= {particle: start.sub(particle, written) for particle in particles}
    return forms


# --- A `Hotword` is printed as its user wrote it.

_UNIT = re.compile(rf"[{UNSPACED}]|\S[^\s{UNSPACED}{SYLLABLES}]*")
_WITHOUT_JOINTS = CharacterMap(lambda character: " " if is_mark(character) or character in APOSTROPHES else character)


class _Unit(NamedTuple):
    """The text between two places where a name may begin or end, without punctuation."""

    key: str
    start: int
    end: int


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


class _Spellings(NamedTuple):
    """One list of hotwords. It holds for the phrases that begin at `start` in the text or later."""

    start: int
    printed: dict[str, str]  # by the key of a spelling
    keys: list[str]  # sorted


class Respeller:
    """Prints hotwords as the user wrote them.

    Where spellings overlap, the first in the text is replaced, and of those that start there the longest.

    A method may be given only the end of a text. Then `offset` is the number of characters before that.
    """

    def __init__(self, printed_by_spelling: Mapping[str, str], orthography: Orthography) -> None:
        self._lower = orthography.lower
        printed = {
            _joined(self._units(orthography.write(spelling))): " ".join(text.split())
            for spelling, text in printed_by_spelling.items()
        }
        self._lists = [_Spellings(0, printed, sorted(printed))]

    def _units(self, text: str) -> list[_Unit]:
        matches = _UNIT.finditer(text.translate(_WITHOUT_JOINTS))
        return [_Unit(self._lower(match[0]), *match.span()) for match in matches]

    def _longest_match(self, units: list[_Unit], first: int, offset: int) -> tuple[int | None, str, bool]:
        """Return where the longest spelling from this unit ends, what it prints, and if a longer one may follow."""
        place = bisect.bisect(self._lists, offset + units[first].start, key=lambda spellings: spellings.start)
        spellings = self._lists[place - 1]
        found = None
        printed = ""
        for end in range(first + 1, len(units) + 1):
            key = _joined(units[first:end])
            if not has_word_starting_with(spellings.keys, key):
                return found, printed, False
            if key in spellings.printed:
                found = end
                printed = spellings.printed[key]
        return found, printed, True

    def replacements(self, text: str, may_go_on: bool = False, offset: int = 0) -> Iterator[Replacement]:
        """Find what to replace. If the text may go on, what could still become a spelling is replaced by nothing."""
        units = self._units(text)
        first = 0
        while first < len(units):
            end, printed, is_open = self._longest_match(units, first, offset)
            if may_go_on and is_open:
                yield Replacement(units[first].start, len(text), "")
                return
            if end:
                yield Replacement(units[first].start, units[end - 1].end, printed)
            first = end or first + 1

    def respell(self, text: str, may_go_on: bool = False, offset: int = 0) -> str:
        return replaced(text, self.replacements(text, may_go_on, offset)).rstrip(" ")

    def settled_length(self, text: str, offset: int, in_whole_words: bool) -> int:
        """Return the length of a start of the text that is respelled the same by itself, whatever follows."""
        cuts = [unit.start for unit in self._units(text) if text[unit.start - 1] == " " or not in_whole_words]
        for start, end, printed in self.replacements(text, True, offset):
            cuts = [cut for cut in cuts if cut <= start or (cut >= end and printed)]
        return max(cuts, default=0)


def continued(earlier: Respeller | None, text: str, later: Respeller | None) -> Respeller | None:
    """Return a respeller that treats the text so far as `earlier` does, and what follows it as `later` does."""
    both = copy.copy(earlier or later)
    if both:
        nothing = [_Spellings(0, {}, [])]
        before = [own for own in (earlier._lists if earlier else nothing) if own.start < len(text)]
        both._lists = [*before, (later._lists if later else nothing)[-1]._replace(start=len(text))]
    return both


def replaced(text: str, replacements: Iterable[Replacement]) -> str:
    parts = []
    done = 0
    for start, end, printed in replacements:
        parts += [text[done:start], printed]
        done = end
    return "".join([*parts, text[done:]])


def _joined(units: list[_Unit]) -> str:
    return " ".join(unit.key for unit in units)
