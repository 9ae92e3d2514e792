"""The trips from which honest driving is learnt: a bounded share of the fleet's, chosen by key."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import from_arrow, to_numpy
from retrace.trips.clocks import ASSUMED, RECORDED
from retrace.trips.detectors.forgery.steps import Recordings
from retrace.trips.rows import filtered
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.projection import Projection

SAMPLE_FIXES = 1_000_000
FITTED_FIXES, FITTED_TRIPS = 200_000, 1_000
MIN_TRIPS = 200
MIN_FIXES, MIN_DURATION_S = 5, 45.0
# Coordinates with four decimals are 11 m apart, and with three too coarse to show any driving.
ROUNDINGS_M, COARSE_M = {4: 11.0, 3: 111.0}, 100.0
COLUMNS = ["row", "key", "lon", "lat", "t", "fixes_wild"]


def can_be_judged(trips: pa.Table) -> np.ndarray:
    """Whether each trip has a recorded clock, a few fixes, and precise enough coordinates."""
    judged = _has_trace(trips, RECORDED)
    chosen, (offsets, seconds) = np.flatnonzero(judged), from_arrow(trips["t"])
    lasting_s = seconds[offsets[chosen + 1] - 1] - seconds[offsets[chosen]]
    judged[chosen] = (lasting_s >= MIN_DURATION_S) & (_rounding_m(trips, chosen) < COARSE_M)
    return judged


def _has_trace(trips: pa.Table, clock: str) -> np.ndarray:
    usable = pc.and_(trips["set_aside"].is_null(), pc.equal(trips["clock"], clock))
    has_fixes = pc.greater_equal(pc.list_value_length(trips["t"]), MIN_FIXES)
    return to_numpy(pc.and_(usable, has_fixes).fill_null(False))


def _rounding_m(trips: pa.Table, chosen: np.ndarray) -> np.ndarray:
    """For the trips at these positions. The first, the middle and the last fix tell."""
    (offsets, lon), (_, lat) = from_arrow(trips["lon"]), from_arrow(trips["lat"])
    first, last = offsets[chosen], offsets[chosen + 1] - 1
    fixes = np.array([first, (first + last) // 2, last])
    degrees, rounding_m = np.vstack([lon[fixes], lat[fixes]]), np.zeros(len(chosen))
    for decimals, apart_m in ROUNDINGS_M.items():
        scaled = degrees * 10**decimals
        rounding_m[(abs(scaled - np.rint(scaled)) < 1e-3).all(axis=0)] = apart_m
    return rounding_m


@dataclass(frozen=True)
class Sampling:
    """It is small enough to send to Spark's workers."""

    projection: Projection
    share: float

    def recordings(self, trips: pa.Table) -> Recordings:
        """Of trips that can be judged."""
        return Recordings(
            self.projection.tracks_of(trips),
            self.projection.region_of(trips),
            _draws(trips) < self.share,
            _rounding_m(trips, np.arange(len(trips))),
            to_numpy(trips["fixes_wild"].fill_null(0)),
        )


@dataclass(frozen=True)
class Sample:
    sampling: Sampling
    trips: Recordings
    """In the order of their draws, so that any first part is a fair sample too."""

    @classmethod
    def of(cls, fleet: FleetTrips) -> "Sample | str":
        """The sample, or why the fleet has none."""
        counts = fleet.trips.map(_counts).collect()
        recorded, assumed, fixes = (int(column.to_numpy().sum()) for column in counts.columns)
        if assumed > recorded and recorded < MIN_TRIPS:
            return "the times of their fixes were not recorded"
        if recorded >= MIN_TRIPS:
            share = max(SAMPLE_FIXES / fixes, 2 * MIN_TRIPS / recorded)
            trips = fleet.trips.map(partial(_drawn, share)).collect()
            if len(trips) >= MIN_TRIPS:
                sampling = Sampling(fleet.projection, share)
                return cls(sampling, sampling.recordings(trips.take(np.argsort(_draws(trips)))))
            return "too many are very brief, or have coordinates with fewer than four decimals"
        return (
            f"it takes {MIN_TRIPS} trips with timed traces to learn how the fleet drives, "
            f"and it has {recorded}"
        )

    @property
    def fitted(self) -> Recordings:
        """Maps take the whole sample. Everything else needs only this part of it."""
        offsets = self.trips.tracks.offsets
        return self.trips.head(max(FITTED_FIXES, offsets[:FITTED_TRIPS][-1] // 2))


def sample_of(fleet: FleetTrips) -> Sample | str:
    return fleet.learnt("sample of traces", partial(Sample.of, fleet))


def _counts(trips: pa.Table) -> pa.Table:
    recorded = _has_trace(trips, RECORDED)
    fixes = to_numpy(pc.list_value_length(trips["t"]).fill_null(0))[recorded]
    sums = [recorded.sum(), _has_trace(trips, ASSUMED).sum(), fixes.sum(dtype=np.int64)]
    return pa.table([[int(each)] for each in sums], ["recorded", "assumed", "fixes"])


def _draws(trips: pa.Table) -> np.ndarray:
    """From 0 to 1. A key is already a hash."""
    return trips["key"].to_numpy().view(np.uint64) / 2.0**64


def _drawn(share: float, trips: pa.Table) -> pa.Table:
    return filtered(trips.select(COLUMNS), (_draws(trips) < share) & can_be_judged(trips))
