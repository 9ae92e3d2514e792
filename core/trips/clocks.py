"""Gives routes with no times an even clock, where they look as if a GPS device recorded them."""

import numpy as np
import pyarrow as pa

from core.ragged import Ragged
from core.trips.geometry import DEGREE_M, traces_of

RECORDED, ASSUMED, NONE = "recorded", "assumed", "none"
STANDING_M = 10.0
MIN_STANDING_SHARE = 0.005
USUAL_GAPS_S = np.array([1, 5, 15, 30, 60, 120])
TOWN_SPEED_M_S = 8.0


def assume_clocks(trips: pa.Table, fix_every_s: float | None) -> pa.Table:
    """One file's trips, with `t` filled in where it can be, and a `clock` column that says so."""
    offsets, lon, lat, seconds = traces_of(trips)
    sizes = np.diff(offsets)
    untimed = np.isnan(np.append(seconds, np.nan)[offsets[:-1]])
    clock = pa.array([RECORDED, NONE])
    if (untimed & (sizes > 1)).any():
        owners = Ragged(offsets, lon).owners
        steps = DEGREE_M * (np.diff(lon) * np.cos(np.radians(lat[1:])) + 1j * np.diff(lat))
        steps[(np.diff(owners) != 0) | ~untimed[owners[1:]]] = np.nan
        if fix_every_s or _stands_still_at_times(steps):
            known_s = trips["duration_s"].to_numpy() / np.maximum(1, sizes - 1)
            gap_s = np.where(known_s > 0, known_s, fix_every_s or _likely_gap_s(steps))
            even = (np.arange(len(owners)) - offsets[owners]) * gap_s[owners]
            filled = Ragged(offsets, np.where(untimed[owners], even, seconds)).to_arrow()
            trips = trips.drop_columns("t").append_column("t", filled)
            clock = pa.array([RECORDED, ASSUMED])
    trips = trips.drop_columns("duration_s").append_column("clock", clock.take(untimed * 1))
    return trips.select(sorted(trips.column_names))


def _stands_still_at_times(steps: np.ndarray) -> bool:
    """A waiting car's fixes stay put or wobble back and forth. A planner's line only goes on."""
    first, second = steps[:-1], steps[1:]
    waiting = (abs(first) < STANDING_M) & (abs(second) < STANDING_M)
    going_on = (first * second.conjugate()).real > -0.5 * abs(first * second)
    repeated = (first == 0) != (second == 0)  # Planners repeat a point where two legs join.
    standing = np.count_nonzero(waiting & ~going_on & ~repeated)
    return bool(standing > MIN_STANDING_SHARE * np.count_nonzero(~np.isnan(steps)))


def _likely_gap_s(steps: np.ndarray) -> float:
    moving_m = np.append(abs(steps[abs(steps) > 1]), STANDING_M)
    return float(
        USUAL_GAPS_S[abs(np.log(USUAL_GAPS_S * TOWN_SPEED_M_S / np.median(moving_m))).argmin()]
    )
