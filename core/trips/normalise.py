"""From any supported layout to one row per trip, with the fixes still as they were recorded."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core import ragged
from core.errors import RetraceError
from core.files import values
from core.files.tables import RawTable, rejections
from core.files.values import EARLIEST_EPOCH_S, NUMBER, Spelling
from core.ragged import Ragged
from core.trips.columns import Reading, guess_columns, is_row_per_fix
from core.trips.geometry import Traces

# Fixes of one id that lie further apart than this are two trips: the id was used again.
MAX_PAUSE_S = 3 * 3600
LATEST_EPOCH_S = 1e10
_COORDINATE = f'"?(?:{NUMBER}|null|NaN|nan|None)"?'
_POINT = rf"\[{_COORDINATE},{_COORDINATE}\]"


def normalise(raw: RawTable, reading: Reading) -> tuple[pa.Table, pa.Table]:
    """The trips, and the rows that belong to none."""
    roles = guess_columns(raw.table, reading.roles)
    cells = {role: raw.table[name] for role, name in roles.items()}
    time = _times(cells, "time", len(raw.table), reading.spelling)
    rejected = raw.rejected
    if is_row_per_fix(raw.table, roles):
        rows, fixes, orphans = _group_fixes(cells, time)
        lon, lat = (
            values.to_numbers(cells[role], reading.spelling.decimal) for role in ("lon", "lat")
        )
        clock = (
            _times(cells, "fix-times", len(time), reading.spelling)
            if "fix-times" in cells
            else time
        )
        traces = Traces(fixes.offsets, *(column[fixes.values] for column in (lon, lat, clock)))
        start = _extreme(np.fmin, fixes.offsets, time[fixes.values])
        orphaned = rejections(raw.name, raw.lines[orphans], "Fixes with no trip id")
        rejected = pa.concat_tables([rejected, orphaned])
        unreadable = np.zeros(len(rows), bool)
    else:
        rows, start = np.arange(len(raw.table)), time
        traces, unreadable = _read_traces(cells, reading)
    traces, start = _start_clocks(traces, start)
    end = _times(cells, "end-time", len(raw.table), reading.spelling)[rows]
    _check_coordinates(traces)

    def text(role: str) -> values.Column:
        return (
            values.to_text(cells[role].take(rows)) if role in cells else pa.nulls(len(rows), "str")
        )

    fare = cells["fare"].take(rows) if "fare" in cells else pa.nulls(len(rows))
    trips = {
        "trip_id": text("id"),
        "driver_id": text("driver"),
        "rider_id": text("rider"),
        "fare": pa.array(values.to_numbers(fare, reading.spelling.decimal), from_pandas=True),
        "start": _timestamps(start),
        "duration_s": pa.array(end - start, from_pandas=True),
        "file": pa.repeat(raw.name, len(rows)),
        "line": raw.lines[rows],
        "unreadable": unreadable,
    }
    return pa.table(trips | traces.columns()), rejected


def _times(
    cells: Mapping[str, pa.ChunkedArray], role: str, rows: int, spelling: Spelling
) -> np.ndarray:
    if role not in cells:
        return np.full(rows, np.nan)
    seconds = values.to_seconds(cells[role], spelling)
    if np.isnan(seconds).all() and len(written := values.to_text(cells[role]).drop_null()):
        raise RetraceError(
            f"{written[0]} is not a date with a time. Choose another column or none (--{role})."
        )
    return seconds


def _group_fixes(
    cells: Mapping[str, pa.ChunkedArray], time: np.ndarray
) -> tuple[np.ndarray, Ragged, np.ndarray]:
    """Each trip's first row, all its rows in order, and the rows with no trip id."""
    group = np.zeros(len(time), np.int64)
    for role in {"id", "driver", "rider"} & set(cells):
        codes = values.to_text(cells[role]).combine_chunks().dictionary_encode().indices
        if role == "id":
            orphans = codes.is_null().to_numpy(zero_copy_only=False)
        combined = pa.array(group * (len(time) + 1) + codes.fill_null(len(time)).to_numpy())
        group = combined.dictionary_encode().indices.to_numpy().astype(np.int64)
    by_time = np.lexsort((time, group))
    by_time = by_time[~orphans[by_time]]
    begins = np.diff(group[by_time], prepend=-1) != 0
    begins[1:] |= np.diff(time[by_time]) > MAX_PAUSE_S
    trip = np.cumsum(begins) - 1
    first_rows = np.minimum.reduceat(by_time, np.flatnonzero(begins)) if len(trip) else by_time
    order = np.sort(first_rows[trip] << 32 | by_time) & 0xFFFFFFFF
    sizes = np.bincount(trip)[np.argsort(first_rows)]
    return np.sort(first_rows), Ragged(ragged.offsets_of(sizes), order), orphans


def _read_traces(
    cells: Mapping[str, pa.ChunkedArray], reading: Reading
) -> tuple[Traces, np.ndarray]:
    """Also says which rows were unreadable. Those are left with no fixes."""
    if "route" in cells:
        lon, lat, unreadable = _split_points(cells["route"])
        lat_first = reading.lat_first
        if lat_first or (lat_first is None and _is_lat_first(lon.values, lat.values)):
            lon, lat = lat, lon
    else:
        lon, lat = values.to_number_lists(cells["lon"]), values.to_number_lists(cells["lat"])
        unreadable = lon.sizes != lat.sizes
    clock = Ragged(np.zeros_like(lon.offsets), np.empty(0))
    if "fix-times" in cells:
        lists = values.to_lists(cells["fix-times"])
        sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
        seconds = values.to_seconds(pc.list_flatten(lists), reading.spelling)
        clock = Ragged(ragged.offsets_of(sizes), seconds)
        unreadable = unreadable | ((sizes != lon.sizes) & (sizes > 0))

    def readable(rows: Ragged) -> np.ndarray:
        return rows.values[np.repeat(~unreadable, rows.sizes)]

    sizes = np.where(unreadable, 0, lon.sizes)
    seconds = np.full(sizes.sum(), np.nan)
    seconds[np.repeat(clock.sizes > 0, sizes)] = readable(clock)
    return Traces(ragged.offsets_of(sizes), readable(lon), readable(lat), seconds), unreadable


def _split_points(routes: pa.ChunkedArray) -> tuple[Ragged, Ragged, np.ndarray]:
    if values.is_list(routes):
        points = values.to_number_lists(pc.list_flatten(routes))
        offsets = ragged.offsets_of(pc.list_value_length(routes).fill_null(0).to_numpy())
        padded = np.append(points.values, [np.nan, np.nan])
        first = np.where(points.sizes >= 2, points.offsets[:-1], len(points.values))
        unreadable = np.zeros(len(routes), bool)
        return Ragged(offsets, padded[first]), Ragged(offsets, padded[first + 1]), unreadable
    text = values.to_text(routes).fill_null("[]")
    for written, meant in {" ": "", "\n": "", "\r": "", "(": "[", ")": "]"}.items():
        text = pc.replace_substring(text, written, meant)
    readable = pc.match_substring_regex(text, rf"^\[(?:{_POINT}(?:,{_POINT})*)?\]$")
    flat = pc.replace_substring(pc.if_else(readable, text, None), "],[", ",")
    offsets, numbers = values.to_number_lists(flat)
    return (
        Ragged(offsets // 2, numbers[::2]),
        Ragged(offsets // 2, numbers[1::2]),
        ~readable.to_numpy(),
    )


def _is_lat_first(first: np.ndarray, second: np.ndarray) -> bool:
    """Longitude comes first, as in GeoJSON, unless the second number cannot be a latitude."""
    return bool(np.count_nonzero(abs(second) > 90) > np.count_nonzero(abs(first) > 90))


def _check_coordinates(traces: Traces) -> None:
    if np.count_nonzero(abs(traces.lat) > 90) * 2 > len(traces.lat):
        advice = "Positions must be in degrees."
        if _is_lat_first(traces.lon, traces.lat):
            advice = "Longitude and latitude seem to be swapped (--lon, --lat, --order)."
        example = traces.lat[abs(traces.lat) > 90][0]
        raise RetraceError(f"Latitudes such as {example:g} lie beyond the poles. {advice}")


def _start_clocks(traces: Traces, start: np.ndarray) -> tuple[Traces, np.ndarray]:
    """Where fixes carry dates, the earliest is the start and the others count from it."""
    earliest, latest = (
        _extreme(edge, traces.offsets, traces.seconds) for edge in (np.fmin, np.fmax)
    )
    dated = earliest > EARLIEST_EPOCH_S
    # A time that never moves on is the trip's start or its date, and no clock.
    zero = np.where(earliest == latest, np.nan, np.where(dated, earliest, 0))
    seconds = traces.seconds - np.repeat(zero, np.diff(traces.offsets))
    return traces._replace(seconds=seconds.round(3)), np.where(dated, earliest, start)


def _extreme(edge: np.ufunc, offsets: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    filled = np.diff(offsets) > 0
    extremes = np.full(len(filled), np.nan)
    extremes[filled] = edge.reduceat(seconds, offsets[:-1][filled])
    return extremes


def _timestamps(seconds: np.ndarray) -> pa.Array:
    known = (seconds > EARLIEST_EPOCH_S) & (seconds < LATEST_EPOCH_S)
    milliseconds = np.where(known, seconds * 1000, 0).round().astype(np.int64)
    return pa.array(milliseconds, pa.timestamp("ms", "UTC"), mask=~known)
