"""How a tuning set's matrices are kept."""

from dataclasses import dataclass

import numpy as np

from ctcfusion.runtime.jobs import Job


@dataclass(frozen=True)
class StoredMatrix:
    values: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: np.ndarray, widest: Job) -> "StoredMatrix":
        return cls(np.array(matrix, np.float32, order="C"))

    def restored(self) -> np.ndarray:
        return self.values
