"""A map of one trip, with a second line drawn from some of its own fixes."""

import numpy as np
import pyarrow as pa

from retrace.arrays.ragged import offsets_of
from retrace.cases.evidence import Map
from retrace.trips.detectors.side_by_side import MAX_MOMENTS
from retrace.trips.geometry import Traces, traces_of, unwrapped


def map_of(trip: pa.Table, lines: dict[str, np.ndarray]) -> Map:
    """`lines` has each line's name, and the positions of the fixes that it runs through."""
    _, lon, lat, seconds = traces_of(trip)
    fixes, offsets = (
        np.concatenate(list(lines.values())),
        offsets_of(np.array([*map(len, lines.values())])),
    )
    rows = trip.take([0] * len(lines))
    for name, column in Traces(offsets, lon[fixes], lat[fixes], seconds[fixes]).columns().items():
        rows = rows.set_column(rows.column_names.index(name), name, column)
    moments_s = np.unique(seconds[:: len(seconds) // MAX_MOMENTS + 1])
    places = unwrapped(lon, lon[0]) + 1j * lat
    positions = [np.interp(moments_s, seconds[line], places[line]) for line in lines.values()]
    return Map(rows, list(lines), moments_s, np.array(positions))
