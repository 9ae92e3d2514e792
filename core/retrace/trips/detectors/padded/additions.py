"""The stretches of a trace that no car seems to have driven, and the length that they add."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retrace.trips.detectors.forgery.kernels import two_states
from retrace.trips.detectors.forgery.steps import Steps

# The chances that a moved fix follows a true one, and a moved one: for single fixes here and
# there, for stretches, and for most of a trip.
PATTERNS = [(0.06, 0.1), (0.04, 0.8), (0.3, 0.97)]
LONG_STRETCH, KEPT_EVERY = 10, 6
CLOSED = 0.4  # A stretch is a loop if its ends are within this share of its length.


@dataclass(frozen=True)
class Additions:
    """Stretches are runs of moved fixes. A fix is known by the step that ends at it."""

    steps: Steps
    nats: np.ndarray
    """For each fix, the evidence that it was moved."""

    @cached_property
    def is_moved(self) -> np.ndarray:
        """By the pattern that suits each trip best."""
        steps, ratios = self.steps, np.exp(self.nats)
        fits, moved = zip(
            *(two_states(ratios, steps.offsets, *each) for each in PATTERNS), strict=True
        )
        best = np.argmax(fits, axis=0).repeat(steps.counts)
        return (np.choose(best, moved) > 0.5) & ~steps.last

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Each stretch's first moved fix, and the true fix after it."""
        edges = np.flatnonzero(np.diff(self.is_moved, prepend=False))
        return edges[::2], edges[1::2]

    @cached_property
    def is_kept(self) -> np.ndarray:
        """The fixes of the likely true route. A long stretch keeps a few, to follow its course."""
        begins, ends = self.bounds
        kept, sizes = ~self.is_moved, ends - begins
        within = np.flatnonzero(self.is_moved) - begins.repeat(sizes)
        steps = self.steps
        way_m, whole_m = self.over_stretches(steps.lengths_m), steps.total(steps.lengths_m)
        is_loop = abs(steps.ends[ends] - steps.starts[begins]) < CLOSED * way_m
        is_long = (sizes > LONG_STRETCH) & ~(is_loop & (way_m < whole_m[self.owners] / 2))
        kept[self.is_moved] = is_long.repeat(sizes) & (within % KEPT_EVERY == KEPT_EVERY - 1)
        return kept

    @cached_property
    def added_m(self) -> np.ndarray:
        """For each stretch, how much longer it is than the likely true route."""
        steps, kept = self.steps, np.flatnonzero(self.is_kept)
        since = np.append(0, kept[:-1] + 1)[: len(kept)]  # A trip's last fix is always kept.
        extra_m = steps.lengths_m.astype(float)
        extra_m[kept] -= abs(steps.ends[kept] - steps.starts[since])
        return np.maximum(0, self.over_stretches(extra_m) + extra_m[self.bounds[1]])

    @cached_property
    def owners(self) -> np.ndarray:
        return self.steps.owners[self.bounds[0]]

    def over_stretches(self, values: np.ndarray) -> np.ndarray:
        """The sum over the moved fixes of each stretch."""
        return np.add.reduceat(values, np.column_stack(self.bounds).ravel())[::2]

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over the stretches of each trip."""
        return np.bincount(self.owners, values, len(self.steps.counts))
