"""Finding where a stream's segments end: at a pause, or failing that at their greatest length."""

import numpy as np

from ctcfusion.hypothesis import Hypothesis
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.scripts import is_unspaced

LONGEST_SEGMENT = 3000
"""Frames, unless the user says otherwise: a minute at 50 a second."""

_LONGEST_SILENCE = 256  # frames, after which a segment without speech starts again
_LAST_STRETCH = 0.1  # the share of the greatest length in which a segment ends as soon as a word does
_HEARD_COST = 5.0  # up to which a label counts as heard


class Endpointer:
    """Finds where segments end. A frame is silent if its likeliest label prints nothing, or only a space."""

    def __init__(self, alphabet: Alphabet, silence: int | None, longest: int) -> None:
        pieces = alphabet.pieces
        self._is_speech = [bool(piece.strip()) for piece in pieces]
        starts_word = [piece.startswith(" ") or is_unspaced(piece[:1]) for piece in pieces]
        self._starts_word = starts_word if any(starts_word) else self._is_speech
        self._blank = alphabet.blank
        self._silence = silence or longest
        self._longest = longest
        self._label = alphabet.blank  # that led the last frame
        self._length = 0  # of the present segment
        self._silent: int | None = None  # frames since its last speech, if it has any

    def find(self, matrix: np.ndarray) -> list[int]:
        """Return the places in the next chunk at which a segment ends."""
        is_padding = matrix.max(axis=1) == matrix.min(axis=1)
        ends = []
        for frame, label in enumerate(np.where(is_padding, self._blank, matrix.argmax(axis=1)).tolist()):
            is_late = self._length > (1 - _LAST_STRETCH) * self._longest
            if is_late and label != self._label and self._starts_word[label]:
                ends.append(self._end_at(frame))
            self._label = label
            self._length += 1
            if self._is_speech[label]:
                self._silent = 0
            elif self._silent is not None:
                self._silent += 1
            is_idle = self._silent is None and self._length == _LONGEST_SILENCE
            if is_idle or self._silent == self._silence or self._length == self._longest:
                ends.append(self._end_at(frame + 1))
        return ends

    def _end_at(self, frame: int) -> int:
        self._length = 0
        self._silent = None
        return frame


def was_spoken(match: Hypothesis, alphabet: Alphabet) -> bool:
    """Say whether most of a match's labels were heard. A pattern forces its match on a cough or on silence too."""
    labels, costs = match._labels.read("label", "cost")
    is_letter = np.array([alphabet.pieces[label] != " " for label in labels.tolist()], bool)
    return bool(2 * np.sum(costs[is_letter] <= _HEARD_COST) > is_letter.sum())
