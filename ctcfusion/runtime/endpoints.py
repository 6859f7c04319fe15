"""Finding where a speaker has paused."""

import numpy as np

from ctcfusion.text.alphabet import Alphabet


class Endpointer:
    """A frame is silent if its likeliest label prints nothing, or only a space."""

    def __init__(self, alphabet: Alphabet, silence: int) -> None:
        self._is_speech = np.array([bool(piece.strip()) for piece in alphabet.pieces])
        self._silence = silence
        self._due: int | None = None  # frames from the start of the next chunk until the pause is long enough

    def find(self, matrix: np.ndarray) -> list[int]:
        """The places in the next chunk at which a silence after speech has reached its length."""
        is_padding = matrix.max(axis=1) == matrix.min(axis=1)
        speech = np.flatnonzero(self._is_speech[matrix.argmax(axis=1)] & ~is_padding).tolist()
        ends = []
        for frame in speech:
            if self._due is not None and self._due <= frame:
                ends.append(self._due)
            self._due = frame + 1 + self._silence
        if self._due is not None:
            self._due -= len(matrix)
            if self._due <= 0:
                ends.append(len(matrix) + self._due)
                self._due = None
        return ends
