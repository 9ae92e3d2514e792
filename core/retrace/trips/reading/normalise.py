"""From any supported layout to one row per trip, with the fixes still as they were recorded."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import Ragged
from retrace.io import values
from retrace.io.raw import REJECTED, RawTable
from retrace.io.threads import on_all_cores
from retrace.io.values import EARLIEST_EPOCH_S
from retrace.trips.clock_changes import DAY_S, UNKNOWN_ZONE
from retrace.trips.geometry import Traces
from retrace.trips.reading.cutting import Fixes
from retrace.trips.reading.details import DETAILS, per_trip, read_details
from retrace.trips.reading.fixes import PEOPLE, gather
from retrace.trips.reading.guessing import is_row_per_fix
from retrace.trips.reading.traces import (
    Cells,
    check_coordinates,
    read_positions,
    read_times,
    read_traces,
)
from retrace.trips.reading.units import METRES, SECONDS

if TYPE_CHECKING:
    from retrace.trips.columns import Reading

LATEST_EPOCH_S = 1e10


def normalise(raw: RawTable, reading: "Reading") -> tuple[pa.Table, pa.Table]:
    """The trips in the order of their first rows, and the rows that belong to none.

    The reading must be settled.
    """
    roles, parse_options = reading.columns, reading.parse_options
    cells = {role: raw.table[name] for role, name in roles.items()}
    per_fix = is_row_per_fix(raw.table, roles)
    trips, rejected = _from_fixes(raw, cells, reading) if per_fix else _from_rows(cells, reading)
    rows = trips["row"].to_numpy()
    absent = np.full(len(rows), np.nan)
    start = trips["start"].to_numpy()
    duration_s = (
        read_times(cells, "end-time", parse_options)[rows] - start
        if "end-time" in cells
        else absent
    )
    if "end-time" in cells and values.holds_times_of_day(cells["end-time"]):
        duration_s %= DAY_S
    named = {"trip_id": "id", "driver_id": "driver", "rider_id": "rider"}
    columns = {
        name: trips[role] if role in trips.column_names else pa.nulls(len(rows), pa.string())
        for name, role in named.items()
    }
    columns |= {name: trips[name] for name in ("lon", "lat", "t", "unreadable", "reordered")}
    columns |= {
        "fare": pa.array(trips["fare"].to_numpy() if "fare" in cells else absent, from_pandas=True),
        "start": _timestamps(start),
        "duration_s": pa.array(duration_s, from_pandas=True),
        "file": raw.file_of(rows),
        "line": raw.lines[rows],
        "row_id": raw.row_ids(rows),
    }
    columns |= {name: trips[name] for name in DETAILS.names if name in trips.column_names}
    sizes = {
        "billed_m": METRES.get(reading.distance_unit or ""),
        "billed_s": SECONDS.get(reading.duration_unit or ""),
    }
    for name, size in sizes.items():
        if size and name in columns:
            columns[name] = pc.multiply(columns[name], pa.scalar(size, pa.float32()))
    if reading.has_only_ends:
        billed_s = columns["billed_s"].to_numpy() if "billed_s" in columns else absent
        columns["t"] = _clock_of_ends(duration_s, billed_s if sizes["billed_s"] else absent)
    table = pa.table(columns)
    if (np.diff(rows) < 0).any():
        table = table.take(np.argsort(rows))
    return table, pa.concat_tables([REJECTED.empty_table(), *rejected])


def zone_of(raw: RawTable, reading: "Reading") -> str | None:
    """The zone that the table's local times are read in, or None if its times name instants."""
    cells = {role: values.sample(raw.table[name], rows=2) for role, name in reading.columns.items()}
    per_fix = is_row_per_fix(raw.table, reading.columns)

    def times_in(zone: str) -> np.ndarray:
        parse_options = replace(reading.parse_options, timezone=zone, day_numbers=not per_fix)
        parse_options = replace(parse_options, day_first=bool(parse_options.day_first))
        found = [np.empty(0)]
        if "time" in cells:
            found.append(read_times(cells, "time", parse_options))
        if per_fix:
            found += [read_times(cells, "fix-times", parse_options)] if "fix-times" in cells else []
        else:
            found.append(
                read_traces(cells, replace(reading, parse_options=parse_options))[0].seconds
            )
        return np.concatenate(found)

    is_local = (times_in("UTC") > times_in("Etc/GMT-1")).any()
    return (reading.parse_options.timezone or UNKNOWN_ZONE) if is_local else None


def _from_fixes(raw: RawTable, cells: Cells, reading: "Reading") -> tuple[pa.Table, list[pa.Table]]:
    options = replace(reading.parse_options, day_numbers=False)  # A fix's 45322 counts seconds.
    lon, lat, time = read_positions(cells, reading, "lon", "lat")
    if "time" in cells:
        time = read_times(cells, "time", options)
    check_coordinates(lon, lat)
    clock = when = time
    if "fix-times" in cells:
        clock = read_times(cells, "fix-times", options)
        when = np.where(clock > EARLIEST_EPOCH_S, clock, np.nan_to_num(time) + clock)
    found = gather(raw, reading.columns, Fixes(lon, lat, when))
    offsets, rows = found.offsets, found.rows
    traces = Traces(offsets, *on_all_cores(lambda axis: axis[rows], [lon, lat, clock]))
    start = per_trip(np.fmin, Ragged(offsets, traces.seconds if clock is time else time[rows]))
    if clock is time:
        start[start < EARLIEST_EPOCH_S] = np.nan
    traces, start = _start_clocks(traces, start)
    trips = found.names | traces.columns()
    trips |= {
        "start": start,
        "reordered": found.reordered,
        "unreadable": np.zeros(len(start), bool),
    }
    trips["row"] = per_trip(np.fmin, Ragged(offsets, rows)).astype(np.int64)
    if "fare" in cells:  # It may stand on one fix only, or run up as a meter does.
        fares = values.to_numbers(cells["fare"], reading.parse_options.decimal)
        trips["fare"] = per_trip(np.fmax, Ragged(offsets, fares[rows]))
    trips |= read_details(cells, Ragged(offsets, rows), reading.parse_options.decimal)
    return pa.table(trips), found.rejected


def _from_rows(cells: Cells, reading: "Reading") -> tuple[pa.Table, list[pa.Table]]:
    traces, unreadable = read_traces(cells, reading)
    check_coordinates(traces.lon, traces.lat)
    start = np.full(len(unreadable), np.nan)
    if "time" in cells:
        start = read_times(cells, "time", reading.parse_options)
    traces, start = _start_clocks(traces, start)
    trips = {role: values.to_names(cells[role]) for role in PEOPLE if role in cells}
    trips |= {"start": start, "reordered": np.zeros(len(start), bool), "unreadable": unreadable}
    trips["row"] = np.arange(len(start))
    if "fare" in cells:
        trips["fare"] = values.to_numbers(cells["fare"], reading.parse_options.decimal)
    own_rows = Ragged.of_matrix(np.arange(len(start))[:, None])
    trips |= read_details(cells, own_rows, reading.parse_options.decimal)
    return pa.table(trips | traces.columns()), []


def _clock_of_ends(duration_s: np.ndarray, billed_s: np.ndarray) -> pa.Array:
    """0 and the duration, which is the billed one if there is no end time. NaN if not positive."""
    seconds = np.where(np.isnan(duration_s), billed_s, duration_s).round(3)
    return Ragged.of_matrix(np.where(seconds > 0, seconds, np.nan)[:, None] * [0, 1]).to_arrow()


def _start_clocks(traces: Traces, start: np.ndarray) -> tuple[Traces, np.ndarray]:
    """Where fixes carry dates, the earliest is the start and the others count from it."""
    earliest, latest = (
        per_trip(edge, Ragged(traces.offsets, traces.seconds)) for edge in (np.fmin, np.fmax)
    )
    dated = earliest > EARLIEST_EPOCH_S
    # A time that never moves on is the trip's start or its date, and no clock.
    zero = np.where(earliest == latest, np.nan, np.where(dated, earliest, 0))
    seconds = np.repeat(zero, np.diff(traces.offsets))
    np.subtract(traces.seconds, seconds, out=seconds).round(3, out=seconds)
    return traces._replace(seconds=seconds), np.where(dated, earliest, start)


def _timestamps(seconds: np.ndarray) -> pa.Array:
    known = (seconds > EARLIEST_EPOCH_S) & (seconds < LATEST_EPOCH_S)
    milliseconds = np.where(known, seconds * 1000, 0).round().astype(np.int64)
    return pa.array(milliseconds, pa.timestamp("ms", "UTC"), mask=~known)
