"""The positions and times that a table's cells hold, under a settled reading."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.arrays.ragged import Ragged
from retrace.errors import InputError
from retrace.io import values
from retrace.io.threads import on_all_cores
from retrace.io.values import EARLIEST_EPOCH_S, ParseOptions
from retrace.trips.geometry import Traces
from retrace.trips.reading.positions import read_axis
from retrace.trips.reading.routes import read_points, read_routes
from retrace.trips.roles import ENDS

if TYPE_CHECKING:
    from retrace.trips.columns import Reading

Cells = Mapping[str, pa.ChunkedArray]


def read_times(cells: Cells, role: str, parse_options: ParseOptions) -> np.ndarray:
    """A time of day with no date counts from midnight, so it gives a clock but no start."""
    column = cells[role]
    if "day" in cells and role != "fix-times":
        column = values.as_times_of_day(column)
    if values.holds_times_of_day(column):
        if "day" not in cells:
            return values.to_seconds_of_day(column)
        column = values.with_day(cells["day"], column)
    return values.to_seconds(column, parse_options)


def read_positions(
    cells: Cells, reading: "Reading", east: str, north: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's longitude, latitude and any time beside them. One column may have both roles."""
    if reading.roles[east] != reading.roles[north]:
        lon, lat = on_all_cores(read_axis, [cells[east], cells[north]])
        return *reading.frame.degrees(lon, lat), np.broadcast_to(np.nan, len(lon))
    *axes, last = read_points(cells[east], reading.parse_options)
    return *reading.frame.degrees(*axes[:: -1 if reading.lat_first else 1]), _epochs(last)


def _epochs(numbers: np.ndarray) -> np.ndarray:
    """A point's last number is its time if it can be no height."""
    epochs = pa.array(np.where(numbers > EARLIEST_EPOCH_S, numbers, np.nan))
    return values.to_seconds(epochs, ParseOptions())


def read_traces(cells: Cells, reading: "Reading") -> tuple[Traces, np.ndarray]:
    """Also says which rows were unreadable. Those are left with no fixes."""
    if reading.has_only_ends:
        ends = [read_positions(cells, reading, *roles) for roles in (ENDS[:2], ENDS[2:])]
        east, north, _ = (np.column_stack(pair).ravel() for pair in zip(*ends, strict=True))
        offsets, untimed = np.arange(0, len(east) + 1, 2), np.full(len(east), np.nan)
        return Traces(offsets, east, north, untimed), np.zeros(len(east) // 2, bool)
    if "route" in cells:
        offsets, *axes, last, unreadable = read_routes(cells["route"], reading.parse_options)
        lon, lat = (Ragged(offsets, axis) for axis in axes[:: -1 if reading.lat_first else 1])
        clock = Ragged(offsets, last if reading.points_count_seconds else _epochs(last))
    else:
        lon, lat = (values.to_number_lists(cells[role]) for role in ("lon", "lat"))
        unreadable = lon.sizes != lat.sizes
        clock = Ragged(np.zeros_like(lon.offsets), np.empty(0))
    if "fix-times" in cells:
        lists = values.to_lists(cells["fix-times"])
        sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
        options = replace(reading.parse_options, day_numbers=False)
        seconds = read_times({"fix-times": pc.list_flatten(lists)}, "fix-times", options)
        clock = Ragged(ragged.offsets_of(sizes), seconds)
        unreadable = unreadable | ((sizes != lon.sizes) & (sizes > 0))

    def readable(rows: Ragged) -> np.ndarray:
        return rows.values[np.repeat(~unreadable, rows.sizes)] if unreadable.any() else rows.values

    sizes, seconds = np.where(unreadable, 0, lon.sizes), readable(clock)
    if len(seconds) < sizes.sum():
        seconds = np.full(sizes.sum(), np.nan)
        seconds[np.repeat(clock.sizes > 0, sizes)] = readable(clock)
    degrees = reading.frame.degrees(readable(lon), readable(lat))
    return Traces(ragged.offsets_of(sizes), *degrees, seconds), unreadable


def check_coordinates(lon: np.ndarray, lat: np.ndarray) -> None:
    every = max(1, len(lat) // 10_000)
    beyond = lat[::every][abs(lat[::every]) > 90]
    if 2 * len(beyond) > len(lat[::every]):
        advice = (
            "Name the coordinate system (`crs`) or the unit (`position_unit`) of the positions."
        )
        if np.median(abs(beyond)) <= 180 and (abs(lon[::every]) <= 90).mean() > 0.5:
            advice = "Longitude and latitude seem to be swapped (`lon`, `lat`, `order`)."
        raise InputError(f"Latitudes such as {beyond[0]:g} lie beyond the poles. {advice}")
