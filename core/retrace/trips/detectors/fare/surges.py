"""Surges that a file does not state: other drivers charged as much, nearby and at that time."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from retrace.trips.measures import in_metres

NEAR_S, NEAR_M = 1_800.0, 10_000.0
NEIGHBOURS, MIN_NEIGHBOURS = 12, 2
# At the edge of a surge, only some of the neighbours are in it.
SHARE_IN_SURGE = 0.3


def surges(high: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """For each of the `high` fares, by what factor the nearest `others` exceed the tariff.

    Both have a `place`, a `start_s`, a `driver`, a `row` and a `ratio` of fare to tariff.
    """
    factors, known = np.ones(len(high)), (high.place.notna() & high.start_s.notna()).to_numpy()
    high, others = high[known], others.dropna(subset=["place", "start_s", "ratio"])
    if not len(high) or not len(others):
        return factors
    _, found = KDTree(_points(others)).query(_points(high), NEIGHBOURS + 1, distance_upper_bound=1)
    near = others.reset_index(drop=True).reindex(found.ravel())
    own = high.iloc[np.arange(len(high)).repeat(NEIGHBOURS + 1)].set_axis(near.index)
    is_own = (near.row == own.row) | (near.driver == own.driver).fillna(False)
    ratios = -np.sort(-near.ratio.mask(is_own).to_numpy().reshape(found.shape), axis=1)
    needed = np.maximum(MIN_NEIGHBOURS, np.ceil(SHARE_IN_SURGE * np.isfinite(ratios).sum(axis=1)))
    factors[known] = np.fmax(1, ratios[np.arange(len(high)), needed.astype(int) - 1])
    return factors


def _points(bills: pd.DataFrame) -> np.ndarray:
    return np.column_stack([in_metres(bills.place.to_numpy()) / NEAR_M, bills.start_s / NEAR_S])
