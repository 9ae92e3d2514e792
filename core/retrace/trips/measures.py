"""A few numbers for each trip, read off its trace without copying it. Places are lon + lat j."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import offsets_of
from retrace.trips.geometry import DEGREE_M, unwrapped

ROAD_TO_STRAIGHT_LINE = 1.3
"""How much longer than the straight line a drive through a town usually is."""
ROUTE_CELL_DEG = 0.004


def fix_counts(trips: pa.Table) -> np.ndarray:
    return pc.list_value_length(trips["t"]).to_numpy()


def at_fixes(column: pa.ChunkedArray, fixes: np.ndarray) -> np.ndarray:
    """The values of a list column at these fixes of each trip. NaN for a trip that has no fixes.

    The last axis of `fixes` runs over the trips. A number out of range means the nearest end.
    """
    found, done = np.full(fixes.shape, np.nan), 0
    for chunk in column.chunks:
        offsets, values = offsets_of(chunk.value_lengths().to_numpy()), chunk.flatten()
        if len(values):
            first, last, here = offsets[:-1], offsets[1:] - 1, slice(done, done + len(chunk))
            chosen = values.to_numpy(False)[
                np.minimum(first + np.maximum(fixes[..., here], 0), last)
            ]
            found[..., here] = np.where(last >= first, chosen, np.nan)
        done += len(chunk)
    return found


def places_along(trips: pa.Table, *shares: float) -> np.ndarray:
    """For each share, where each trip was after that share of its fixes: 0 and 1 are its ends."""
    fixes = (np.array(shares)[:, None] * (fix_counts(trips) - 1)).astype(np.int64)
    return at_fixes(trips["lon"], fixes) + 1j * at_fixes(trips["lat"], fixes)


def durations_s(trips: pa.Table) -> np.ndarray:
    first, last = at_fixes(trips["t"], np.array([[0], [1]]) * fix_counts(trips))
    return last - first


def starts_s(trips: pa.Table) -> np.ndarray:
    """Seconds since 1970, or NaN if the date is unknown or not believed."""
    start_s = trips["start"].cast(pa.int64()).to_numpy() / 1000
    return np.where(trips["misdated"].to_numpy(), np.nan, start_s)


def times_s(trips: pa.Table) -> np.ndarray:
    """When each trip's first and last fix were recorded, likewise."""
    return starts_s(trips) + at_fixes(trips["t"], np.array([[0], [1]]) * fix_counts(trips))


def route_numbers(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Equal for trips between the same two cells of about 400 m, whichever way they go."""
    ends = np.nan_to_num(np.array([first, last]) / ROUTE_CELL_DEG).round()
    cells = np.sort(ends.real * 2**17 + ends.imag, axis=0).astype(np.int64)
    return cells[0] * 1_000_003 + cells[1]


def apart_m(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    east = unwrapped(one.real - other.real, 0) * np.cos(np.radians(one.imag))
    return DEGREE_M * np.sqrt(east**2 + (one.imag - other.imag) ** 2)


def in_metres(places: np.ndarray) -> np.ndarray:
    """Three coordinates for each place, in which short distances are right all over the globe."""
    lon, lat = np.radians(places.real), np.radians(places.imag)
    ring = np.cos(lat)
    return np.degrees(DEGREE_M) * np.stack(
        [ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)], -1
    )
