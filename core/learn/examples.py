"""Encoded rows with their labels, and how many rows each stands for."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Examples:
    matrix: np.ndarray
    labels: np.ndarray
    """Booleans. Training needs both values."""
    weights: np.ndarray
    """1 for a row that was sure to be kept, and 10 for one kept with a chance of a tenth."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.matrix[rows], self.labels[rows], self.weights[rows])

    @property
    def totals(self) -> np.ndarray:
        """How many negative and positive rows these stand for."""
        return np.bincount(self.labels, self.weights, 2)

    def thinned(self, most_per_class: int) -> "Examples":
        """A seeded sample that stands for as many rows of each class."""
        random = np.random.default_rng(0)
        classes = [np.flatnonzero(self.labels == label) for label in (False, True)]
        kept = [random.permutation(rows)[:most_per_class] for rows in classes]
        sample = self[np.sort(np.concatenate(kept))]
        return sample.reweighted(self.totals)

    def reweighted(self, totals: np.ndarray) -> "Examples":
        scale = totals / self.totals
        return replace(self, weights=self.weights * scale[self.labels.astype(int)])
