"""Gives routes with no times an even clock, where they look as if a GPS device recorded them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import Ragged, from_arrow
from retrace.trips.geometry import DEGREE_M, traces_of

RECORDED, ASSUMED, NONE = "recorded", "assumed", "none"
STANDING_M = 10.0
MIN_STANDING_SHARE = 0.005
USUAL_GAPS_S = np.array([1, 5, 15, 30, 60, 120])
TOWN_SPEED_M_S = 8.0
JUDGED = 8  # Batches, of about 300,000 fixes each.


def assume_clocks(slices: Sequence[pa.Table], fix_every_s: float | None) -> pa.Table:
    """One table's trips, with `t` filled in where it can be, and a `clock` column that says so."""
    untimed = [_untimed(trips) for trips in slices]
    gap_s = fix_every_s
    if not gap_s and any(map(np.any, untimed)):
        chosen = [trips.filter(mask) for trips, mask in zip(slices, untimed, strict=True)]
        chosen = [trips for trips in chosen if len(trips)]
        steps = np.concatenate([_steps(trips) for trips in chosen[:: len(chosen) // JUDGED + 1]])
        gap_s = _likely_gap_s(steps) if _stands_still_at_times(steps) else None
    clock = pa.array([RECORDED, ASSUMED if gap_s else NONE])

    def with_clock(trips: pa.Table, untimed: np.ndarray) -> pa.Table:
        if gap_s and untimed.any():
            trips = trips.drop_columns("t").append_column("t", _even_clocks(trips, untimed, gap_s))
        return _labelled(trips, clock.take(untimed * 1))

    return pa.concat_tables(map(with_clock, slices, untimed))


def has_only_ends(trips: pa.Table) -> np.ndarray:
    """Which trips are a pick-up and a drop-off with no trace. `t` may still hold their duration."""
    has_two_fixes = pc.equal(pc.list_value_length(trips["t"]), 2)
    return pc.and_(has_two_fixes, pc.equal(trips["clock"], NONE)).to_numpy()


def without_clocks(slices: Sequence[pa.Table]) -> pa.Table:
    """As `assume_clocks`, for trips that have only two ends. The detectors of traces skip them."""
    trips = pa.concat_tables(slices)
    return _labelled(trips, pa.repeat(NONE, len(trips)))


def _labelled(trips: pa.Table, clocks: pa.Array) -> pa.Table:
    trips = trips.drop_columns("duration_s").append_column("clock", clocks)
    return trips.select(sorted(trips.column_names))


def _untimed(trips: pa.Table) -> np.ndarray:
    offsets, seconds = from_arrow(pc.list_slice(trips["t"], 0, 1))
    return np.isnan(np.append(seconds, np.nan)[offsets[:-1]]) | (np.diff(offsets) == 0)


def _steps(trips: pa.Table) -> np.ndarray:
    """Metres east and north, as complex numbers. NaN from one trip to the next."""
    offsets, lon, lat, _ = traces_of(trips)
    steps = DEGREE_M * (np.diff(lon) * np.cos(np.radians(lat[1:])) + 1j * np.diff(lat))
    steps[np.diff(Ragged(offsets, lon).owners) != 0] = np.nan
    return steps


def _even_clocks(trips: pa.Table, untimed: np.ndarray, usual_gap_s: float) -> pa.Array:
    clocks = from_arrow(trips["t"])
    known_s = trips["duration_s"].to_numpy() / np.maximum(1, clocks.sizes - 1)
    gap_s, owners = np.where(known_s > 0, known_s, usual_gap_s), clocks.owners
    even = (np.arange(len(owners)) - clocks.offsets[owners]) * gap_s[owners]
    return Ragged(clocks.offsets, np.where(untimed[owners], even, clocks.values)).to_arrow()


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
