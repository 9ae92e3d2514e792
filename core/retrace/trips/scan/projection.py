"""The flat maps on which trips are compared: one for each region of the world that has any."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse.csgraph import connected_components

from retrace.arrays.jit import compiled
from retrace.trips.clocks import NONE
from retrace.trips.geometry import DEGREE_M, Traces, degrees_east, traces_of, unwrapped
from retrace.trips.rows import filtered
from retrace.trips.tracks import SECONDS, Tracks, X, Y


def comparable(trips: pa.Table) -> pa.Table:
    return filtered(trips, is_comparable(trips))


def is_comparable(trips: pa.Table) -> np.ndarray:
    return pc.and_(trips["set_aside"].is_null(), pc.not_equal(trips["clock"], NONE)).to_numpy()


def time_order(trips: pa.Table) -> np.ndarray:
    """Trips that start together, or at no known time, keep the order in which they came."""
    return np.lexsort([trips["arrival"].to_numpy(), trips["order_ms"].to_numpy()])


def first_in_each_square(trips: pa.Table) -> pa.Table:
    """The first trip to start in each whole-degree square. They alone decide the projection."""
    trips = comparable(trips)
    order = time_order(trips)
    _, firsts = np.unique(_squares(_origins(trips))[order], return_index=True)
    return trips.take(order[firsts])


@dataclass(frozen=True)
class Projection:
    """Trips that start in touching whole-degree squares share a region. Places are lon + lat j."""

    squares: np.ndarray
    regions: np.ndarray
    """For each square."""
    centres: np.ndarray
    """For each region, a round place, so that tomorrow's upload gets the same map."""

    @classmethod
    def of(cls, trips: pa.Table) -> "Projection":
        origins = _origins(trips)[time_order(trips)]
        squares, square = np.unique(_squares(origins), return_inverse=True)
        regions = connected_components(_touch(squares[:, None] - squares))[1].astype(np.int64)
        _, firsts = np.unique(regions[square], return_index=True)
        return cls(squares, regions, origins[firsts].round())

    def including(self, trips: pa.Table) -> "Projection":
        """One that also knows where these trips start. No known square changes its region."""
        squares, regions, centres = self.squares, self.regions, self.centres
        origins = _origins(comparable(trips))
        for origin in origins[~np.isin(_squares(origins), squares)]:
            if (square := _squares(origin)) not in squares:
                region = np.append(regions[_touch(squares - square)], len(centres))[0]
                centres = np.append(centres, [origin.round()] * int(region == len(centres)))
                at = squares.searchsorted(square)
                squares, regions = np.insert(squares, at, square), np.insert(regions, at, region)
        return Projection(squares, regions, centres)

    def region_of(self, trips: pa.Table) -> np.ndarray:
        return self.regions[np.searchsorted(self.squares, _squares(_origins(trips)))]

    def tracks_of(self, trips: pa.Table) -> Tracks:
        return flatten(traces_of(trips), self.centres[self.region_of(trips)])


def flatten(traces: Traces, centres: np.ndarray) -> Tracks:
    """Metres from each trip's centre."""
    east_m = DEGREE_M * np.cos(np.radians(centres.imag.clip(-89, 89)))
    fixes = np.empty((len(traces.lon), 3), np.float32)
    _flatten(traces, centres.astype(complex), east_m, fixes)
    return Tracks(traces.offsets, fixes)


@compiled
def _flatten(traces: Traces, centres: np.ndarray, east_m: np.ndarray, fixes: np.ndarray) -> None:
    offsets, lon, lat, seconds = traces
    for trip, centre in enumerate(centres):
        for fix in range(offsets[trip], offsets[trip + 1]):
            fixes[fix, X] = degrees_east(centre.real, lon[fix]) * east_m[trip]
            fixes[fix, Y] = (lat[fix] - centre.imag) * DEGREE_M
            fixes[fix, SECONDS] = seconds[fix]


def _origins(trips: pa.Table) -> np.ndarray:
    lon, lat = (pc.list_element(trips[axis], 0).to_numpy() for axis in ("lon", "lat"))
    return lon + 1j * lat


def _touch(apart: np.ndarray) -> np.ndarray:
    return (abs(unwrapped(apart.real, 0)) <= 1) & (abs(apart.imag) <= 1)


def _squares(places: np.ndarray) -> np.ndarray:
    return np.floor(places.real) + 1j * np.floor(places.imag)
