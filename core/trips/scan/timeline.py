"""The uploaded trips and the earlier ones, in order of time and in flat metres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse.csgraph import connected_components

from core.ragged import Ragged
from core.trips.clocks import NONE
from core.trips.geometry import DEGREE_M, Traces, traces_of, unwrapped
from core.trips.scan.strides import MAX_SHIFT_M
from core.trips.scan.tracks import MIN_WAYPOINTS, Tracks, Y, waypoints

EARLIER = -1
"""The `row` of a trip that is not in the upload."""


@dataclass(frozen=True)
class Timeline:
    """A trip's position here is its rank: only a lower rank can be its source."""

    trips: pa.Table
    tracks: Tracks
    region: np.ndarray

    @classmethod
    def of(cls, uploaded: pa.Table, earlier: pa.Table) -> "Timeline":
        earlier = earlier.drop_columns("row").append_column("row", pa.repeat(EARLIER, len(earlier)))
        trips = pa.concat_tables([earlier, uploaded])
        start_ms = trips["start"].cast(pa.int64()).fill_null(2**62).to_numpy()
        order = np.argsort(start_ms, kind="stable")
        trips = trips.take(order[trips["clock"].to_pandas().to_numpy()[order] != NONE])
        traces = traces_of(trips)
        region = _regions(traces)
        return cls(trips, flatten(traces, region), region)

    @cached_property
    def rows(self) -> np.ndarray:
        return self.trips["row"].to_numpy()

    @cached_property
    def start_s(self) -> np.ndarray:
        return self.trips["start"].cast(pa.int64()).to_numpy() / 1000

    @cached_property
    def points(self) -> Tracks:
        return waypoints(self.tracks)

    @cached_property
    def moves_enough(self) -> np.ndarray:
        return np.diff(self.points.offsets) >= MIN_WAYPOINTS

    def for_spark(self, suspects: np.ndarray) -> pa.Table:
        offsets, fixes = self.tracks
        reach = {"low": (np.minimum, -MAX_SHIFT_M / 2), "high": (np.maximum, MAX_SHIFT_M / 2)}
        spans = {
            name: (self.region << 32)
            + (edge.reduceat(fixes[:, Y], offsets[:-1]) + margin).astype(int)
            for name, (edge, margin) in reach.items()
        }
        columns = {
            "rank": np.arange(len(self.trips)),
            "region": self.region,
            "judged": suspects & self.moves_enough,
            "fixes": Ragged(3 * offsets, fixes.ravel()).to_arrow(),
        }
        return pa.table(columns | spans)


def _regions(traces: Traces) -> np.ndarray:
    """Trips that start in touching whole-degree squares share a region, and one flat map."""
    first = traces.offsets[:-1]
    corners = np.floor(traces.lon[first]) + 1j * np.floor(traces.lat[first])
    squares, square = np.unique(corners, return_inverse=True)
    apart = squares[:, None] - squares
    touching = (abs(unwrapped(apart.real, 0)) <= 1) & (abs(apart.imag) <= 1)
    return connected_components(touching)[1].astype(np.int64)[square]


def flatten(traces: Traces, region: np.ndarray) -> Tracks:
    """Metres from a round place in each region, so that tomorrow's upload gets the same map."""
    offsets, lon, lat, seconds = traces
    _, first_trips = np.unique(region, return_index=True)
    centre_lon, centre_lat = (axis[offsets[first_trips]].round() for axis in (lon, lat))
    of_fix = np.repeat(region, np.diff(offsets)) if len(first_trips) > 1 else slice(1)
    fixes = np.empty((len(lon), 3), np.float32)
    east_m = DEGREE_M * np.cos(np.radians(centre_lat.clip(-89, 89)))
    fixes[:, 0] = unwrapped(lon - centre_lon[of_fix], 0) * east_m[of_fix]
    fixes[:, 1] = (lat - centre_lat[of_fix]) * DEGREE_M
    fixes[:, 2] = seconds
    return Tracks(offsets, fixes)
