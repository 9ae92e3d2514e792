"""What each category's apps are like, and the apps that are more like another's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse, special

from retrace.arrays.dense import best, unit_rows
from retrace.text.documents import Documents
from retrace.text.space import Space

FEWEST_APPS = 4
TELLING_WORDS = 5
BATCH = 8192
SHARPNESS = 10
"""What a cosine to a category's centre is worth in log-likelihood."""


@dataclass(frozen=True)
class Categories:
    names: list[str]
    members: sparse.csr_array
    """A row for each document, with a 1 for each category that it is judged by."""
    vectors: np.ndarray

    @classmethod
    def of(cls, lists: pa.ListArray, vectors: np.ndarray) -> "Categories":
        names = lists.flatten().dictionary_encode()
        cells = (lists.value_parent_indices().to_numpy(), names.indices.to_numpy())
        shape = (len(lists), len(names.dictionary))
        members = sparse.csr_array((np.ones(len(names), np.float32), cells), shape)
        members = _without_parents(members)
        kept = np.flatnonzero(members.sum(axis=0) >= FEWEST_APPS)
        return cls(names.dictionary.take(kept).to_pylist(), members[:, kept], vectors)

    @cached_property
    def _sums(self) -> np.ndarray:
        return self.members.T @ self.vectors

    @cached_property
    def _centres(self) -> np.ndarray:
        return unit_rows(self._sums)

    def main(self) -> np.ndarray:
        """One category for each document, or an empty name."""
        first = np.append(self.members.indices, -1)[self.members.indptr[:-1]]
        return np.array([*self.names, ""])[np.where(np.diff(self.members.indptr), first, -1)]

    def suggest(self, vector: np.ndarray, top: int) -> dict[str, float]:
        fit = self._centres @ vector
        return {self.names[n]: float(fit[n]) for n in best(fit, top) if fit[n] > 0}

    def misfits(self, documents: Documents, space: Space) -> pa.Table:
        """The apps that fit another category better than any of their own, the worst first."""
        if len(self.names) < 2:
            return pa.table({"position": np.empty(0, int)})
        judged, own, other, gap, score = self.judge()
        worst = np.flatnonzero(gap > 0)
        worst = worst[np.argsort(-score[worst], kind="stable")]
        positions, own, other = judged[worst], own[worst], other[worst]
        words = space.telling_words(
            documents.tokens.take(positions),
            self._centres[other] - self._centres[own],
            TELLING_WORDS,
        )
        return pa.table(
            {
                "position": positions,
                "reads_like": pa.array(self.names).take(other),
                "misfit": score[worst],
                "words": pa.array(words, pa.list_(pa.string())),
            }
        )

    def judge(self) -> list[np.ndarray]:
        """The apps that have a category, and what `_judge` says of each."""
        judged = np.flatnonzero(np.diff(self.members.indptr))
        batches = np.array_split(judged, -(-len(judged) // BATCH))
        return [judged, *map(np.concatenate, zip(*map(self._judge, batches), strict=True))]

    def _judge(self, positions: np.ndarray) -> list[np.ndarray]:
        """Each one's best own category, its best other one, how much better that fits, and a score.

        The score is the log of how much likelier the text is in the whole store than in its own
        category. So an app that is merely closer to a sister category scores low.
        """
        is_own, vectors = self.members[positions].toarray() > 0, self.vectors[positions]
        dots = vectors @ self._sums.T
        # An app is left out of its own category's centre, or it would vouch for itself.
        itself = is_own * (vectors**2).sum(axis=1, keepdims=True)
        squares = (self._sums**2).sum(axis=1) - 2 * dots * is_own + itself
        fit = (dots - itself) / np.sqrt(np.maximum(squares, 1e-9))
        own, other = np.where(is_own, fit, -np.inf), np.where(is_own, -np.inf, fit)
        own_fit, shares = own.max(axis=1), self.members.sum(axis=0) / self.members.sum()
        score = special.logsumexp(SHARPNESS * fit, axis=1, b=shares) - SHARPNESS * own_fit
        return [own.argmax(axis=1), other.argmax(axis=1), other.max(axis=1) - own_fit, score]


def _without_parents(members: sparse.csr_array) -> sparse.csr_array:
    """Where every loan app is also under Finance, a loan app is judged as a loan app only."""
    sizes, shared = members.sum(axis=0), (members.T @ members).tocoo()
    child, parent = sizes[shared.row], sizes[shared.col]
    inside = (shared.data == child) & (child < parent) & (child >= FEWEST_APPS)
    parents = sparse.csr_array((inside.astype(np.float32), shared.coords), shared.shape)
    return ((members - members @ parents) > 0).astype(np.float32)
