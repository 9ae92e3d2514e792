"""What the fleet does at each place, in hash tables over a grid. No trip vouches for itself."""

from dataclasses import dataclass

import numpy as np

from retrace.trips.detectors.forgery import kernels
from retrace.trips.detectors.forgery.steps import Steps


def _table_size(entries: float) -> int:
    return 1 << max(10, int(entries).bit_length())


def _slots(places: np.ndarray, cell_m: float, layers: np.ndarray | None, size: int) -> np.ndarray:
    layers = np.zeros(len(places), np.int8) if layers is None else layers
    return kernels.slots_of(places, float(cell_m), layers, size)


@dataclass(frozen=True)
class Visits:
    """How many trips have been in each cell. Layers, such as headings, are counted apart."""

    cell_m: float
    counts: np.ndarray

    @classmethod
    def of(
        cls, steps: Steps, places: np.ndarray, cell_m: float, layers: np.ndarray | None = None
    ) -> "Visits":
        size = _table_size(len(places) * min(2, 60 / cell_m))
        slots = _slots(places, cell_m, layers, size)
        return cls(cell_m, kernels.count_trips(slots, steps.owners, size))

    def slots(self, places: np.ndarray, layers: np.ndarray | None = None) -> np.ndarray:
        return _slots(places, self.cell_m, layers, len(self.counts))

    def by_others(self, steps: Steps, slots: np.ndarray, own_slots: np.ndarray) -> np.ndarray:
        """The count at a slot for each step, given the slot at which the step itself counts."""
        counts = self.counts[slots]
        return counts - (steps.is_sampled & (slots == own_slots) & (counts > 0))


@dataclass(frozen=True)
class Totals:
    """Sums of a few values over the steps in each cell and layer."""

    cell_m: float
    sums: np.ndarray

    @classmethod
    def of(
        cls, places: np.ndarray, cell_m: float, layers: np.ndarray, values: np.ndarray
    ) -> "Totals":
        """`values` has a row for each value, and a column for each step."""
        size = _table_size(len(places) * min(1, 60 / cell_m))
        sums = np.zeros((size, len(values)), np.float32)
        kernels.add_rows(sums, _slots(places, cell_m, layers, size), values)
        return cls(cell_m, sums)

    def of_others(
        self, steps: Steps, places: np.ndarray, layers: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        slots = _slots(places, self.cell_m, layers, len(self.sums))
        return kernels.totals_of_others(self.sums, slots, values, steps.first, steps.is_sampled)


def shrunk(
    total: np.ndarray, count: np.ndarray, prior: np.ndarray | float, weight: int
) -> np.ndarray:
    """A mean that leans on the prior as if that were `weight` more observations."""
    return (total + weight * prior) / (count + weight)
