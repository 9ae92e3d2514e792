"""The model of honest driving: how likely each speed is, given the place and the steps before.

It works on the square root of speed, whose spread is about the same in town and out of it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from retrace.trips.detectors.forgery.kernels import recent_mean
from retrace.trips.detectors.forgery.places import Totals, shrunk
from retrace.trips.detectors.forgery.steps import Steps, bins_of, compass_points

TOP_M_S, SPEED_BINS = 45.0, 44
# Speed bins are even up to about this speed, and grow in proportion above it.
EVEN_M_S = 3.0
BIN_WIDTH = float(np.log1p(TOP_M_S / EVEN_M_S)) / SPEED_BINS
BIN_EDGES_M_S = EVEN_M_S * np.expm1(BIN_WIDTH * np.arange(SPEED_BINS + 1))
DISTRICT_M, STREET_M, SPOT_M = 500.0, 150.0, 40.0
PRIOR_STEPS = 4
FORECAST_BINS, SPREAD_BINS, PREVIOUS_BINS = 24, 4, 15


def speed_bins(speeds_m_s: np.ndarray) -> np.ndarray:
    return bins_of(np.log1p(speeds_m_s / EVEN_M_S) / BIN_WIDTH, SPEED_BINS)


class Local(NamedTuple):
    """The root speed of other trips with each step's heading, each mean shrunk to a wider one."""

    district: np.ndarray
    street: np.ndarray
    middle: np.ndarray
    start: np.ndarray
    end: np.ndarray
    spread: np.ndarray
    support: np.ndarray
    """How many of their steps the street has."""


@dataclass(frozen=True)
class SpeedMap:
    mean: float
    variance: float
    tables: list[Totals]

    @classmethod
    def of(cls, steps: Steps) -> "SpeedMap":
        layers, roots = compass_points(steps.headings), _roots(steps)
        tables = [Totals.of(at, cell_m, layers, values) for at, cell_m, values in _views(steps)]
        return cls(float(roots.mean()), float(roots.var()) + 1e-3, tables)

    def at(self, steps: Steps) -> Local:
        layers = compass_points(steps.headings)
        wide, near, *spots = (
            table.of_others(steps, at, layers, values)
            for table, (at, _, values) in zip(self.tables, _views(steps), strict=True)
        )
        district = shrunk(wide[1], wide[0], self.mean, PRIOR_STEPS)
        street = shrunk(near[1], near[0], district, PRIOR_STEPS)
        middle, start, end = (shrunk(total, count, street, PRIOR_STEPS) for count, total in spots)
        squares = near[2] - 2 * street * near[1] + near[0] * street**2
        spread = shrunk(squares, near[0], 0.7 * self.variance, 2 * PRIOR_STEPS) / self.variance
        return Local(district, street, middle, start, end, spread, near[0])


def _roots(steps: Steps) -> np.ndarray:
    return np.sqrt(np.minimum(steps.speeds_m_s, TOP_M_S))


def _views(steps: Steps) -> list[tuple[np.ndarray, float, np.ndarray]]:
    """Places, a cell size and the values to sum. A standing car stays where it stopped."""
    ends = steps.ends[steps.latest_move]
    starts = np.where(steps.is_moving, steps.starts, ends)
    middles, roots = (starts + ends) / 2, _roots(steps)
    powers = np.array([np.ones_like(roots), roots, roots**2])
    spots = [(places, SPOT_M, powers[:2]) for places in (middles, starts, ends)]
    return [(middles, DISTRICT_M, powers[:2]), (middles, STREET_M, powers), *spots]


@dataclass(frozen=True)
class Forecast:
    """A linear forecast of the root speed, and a table of the speeds that follow each forecast."""

    weights: np.ndarray
    chances: np.ndarray

    @classmethod
    def fit(cls, steps: Steps, inputs: np.ndarray, spread: np.ndarray) -> "Forecast":
        # Not a matrix product, whose threads would add in another order each time.
        rows = np.vstack([inputs, _roots(steps)], dtype=float)
        products = np.einsum("ik,jk->ij", rows[:-1], rows)
        ridge = products[:, :-1] + np.eye(len(inputs))
        weights = np.linalg.solve(ridge, products[:, -1]).astype(np.float32)
        shape = (FORECAST_BINS, SPREAD_BINS, PREVIOUS_BINS, SPEED_BINS)
        counts = np.bincount(_cells(steps, weights, inputs, spread), minlength=np.prod(shape))
        counts = counts.reshape(shape).astype(float)
        # Standing still is a thing of its own, so the first bin is not blurred into the next.
        widths = np.array([0.6, 0.3, 0.5, 0.7]) * np.clip(200_000 / len(steps), 1, 50) ** 0.15
        counts[..., 0] = gaussian_filter(counts[..., 0], widths[:-1], mode="nearest")
        counts[..., 1:] = gaussian_filter(counts[..., 1:], widths, mode="nearest")
        chances = np.full(SPEED_BINS, 1 / SPEED_BINS)
        for pooled in ((0, 1, 2), (0, 1), ()):  # A rare case leans on the wider one.
            seen = counts.sum(pooled, keepdims=True) + 10 * chances
            chances = seen / seen.sum(-1, keepdims=True)
        return cls(weights, chances.ravel().astype(np.float32))

    def chances_of(self, steps: Steps, inputs: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """The probability of each step's speed bin."""
        return self.chances[_cells(steps, self.weights, inputs, spread)]


def _cells(steps: Steps, weights: np.ndarray, inputs: np.ndarray, spread: np.ndarray) -> np.ndarray:
    # Row by row, because a matrix product rounds differently with the size of the batch.
    forecast = np.zeros(len(steps), np.float32)
    for weight, row in zip(weights, inputs, strict=True):
        forecast += weight * row
    cells = bins_of(4 * forecast, FORECAST_BINS) * SPREAD_BINS + bins_of(4.5 * spread, SPREAD_BINS)
    bins = speed_bins(steps.speeds_m_s)
    return (cells * PREVIOUS_BINS + steps.before(bins) // 3) * SPEED_BINS + bins


def inputs_of(steps: Steps, local: Local, mean: float, gap_s: float) -> tuple[np.ndarray, int]:
    """A row for each input of the forecast, and how many of the first know nothing of places."""
    own, here = _roots(steps) - mean, local.middle - mean
    previous, longer = steps.before(own), np.log(steps.gaps_s / gap_s)
    bend = np.minimum(abs(steps.turns + steps.before(steps.turns)), 1.5)
    blind = [np.ones_like(own), previous, previous**2, recent_mean(own, steps.first, 0.8)]
    blind += [longer, longer**2, longer * previous, steps.first]
    placed = [level - mean for level in local[:5]]
    placed += [steps.before(here), recent_mean(own - here, steps.first, 0.8)]
    placed += [previous / (1 + local.support / PRIOR_STEPS), bend, bend * here]
    placed += [steps.last, steps.after(steps.last), steps.last * previous]
    placed += [steps.first * here, steps.last * here]
    return np.array(blind + placed, np.float32), len(blind)
