"""Mends the clock of a trip whose fixes carry local times from both sides of a change of clocks."""

import numpy as np
import pyarrow as pa

from retrace.trips.clock_changes import DAY_S, ClockChange, changes_near
from retrace.trips.geometry import Traces, traces_of, unwrapped

# A change of clocks leaves a gap of at least this length between two fixes, once they are sorted.
SHORTEST_GAP_S = 300.0
# The scan holds seconds in single precision, which is exact enough for some days only.
LATEST_FIRST_FIX_S = 1e6


def mend_clocks(trips: pa.Table, zone: str | None) -> pa.Table:
    """The same trips with their true `t` and `start`, and with their `zone`."""
    traces = traces_of(trips)
    offsets, seconds = traces.offsets, traces.seconds
    start_s = trips["start"].cast(pa.int64()).to_numpy() / 1000
    trips = trips.append_column("zone", pa.repeat(pa.scalar(zone, pa.string()), len(trips)))
    mended: dict[int, np.ndarray] = {}
    # Fixes dated before 1973 have no start, and count their seconds from 1970.
    first_s = np.append(seconds, np.nan)[offsets[:-1]]
    for trip in np.flatnonzero((abs(first_s) > LATEST_FIRST_FIX_S) & np.isnan(start_s)).tolist():
        mended[trip] = seconds[offsets[trip] : offsets[trip + 1]] - first_s[trip]
    if zone is not None:
        for trip in _near_changes(_with_gaps(traces, start_s), start_s, zone):
            fixes = slice(offsets[trip], offsets[trip + 1])
            moments_s = start_s[trip] + seconds[fixes]
            for change in changes_near(start_s[trip], zone):
                places = _places(traces.lon[fixes], traces.lat[fixes])
                if (true_s := _true_times(moments_s, places, change, bool(zone))) is not None:
                    start_s[trip] = np.nanmin(true_s)
                    mended[trip] = (true_s - start_s[trip]).round(3)
                    break
    if not mended:
        return trips
    seconds = seconds.copy()
    for trip, true_s in mended.items():
        seconds[offsets[trip] : offsets[trip + 1]] = true_s
    start_ms = pa.array((start_s * 1000).round(), from_pandas=True).cast(pa.int64())
    trips = trips.drop_columns(["start", "t"]).append_column(
        "start", start_ms.cast(trips["start"].type)
    )
    return trips.append_column("t", traces._replace(seconds=seconds).columns()["t"])


def _with_gaps(traces: Traces, start_s: np.ndarray) -> np.ndarray:
    """The dated trips in which the time jumps, either way, from one fix to the next."""
    after = np.flatnonzero(abs(np.diff(traces.seconds)) >= SHORTEST_GAP_S) + 1
    trips = np.searchsorted(traces.offsets, after, "right") - 1
    return np.unique(trips[(traces.offsets[trips] != after) & ~np.isnan(start_s[trips])])


def _near_changes(trips: np.ndarray, start_s: np.ndarray, zone: str) -> np.ndarray:
    """Those of these trips that began within a day or so of a change."""
    days, day = np.unique(start_s[trips] // DAY_S, return_inverse=True)
    return trips[np.array([bool(changes_near(each * DAY_S, zone)) for each in days], bool)[day]]


def _places(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """In degrees of latitude, as complex numbers."""
    return unwrapped(lon, lon[0]) * np.cos(np.radians(lat[0])) + 1j * lat


def _true_times(
    moments_s: np.ndarray, places: np.ndarray, change: ClockChange, is_zone_known: bool
) -> np.ndarray | None:
    """None if this change does not explain the trip's longest gap."""
    order = np.argsort(moments_s, kind="stable")[: np.count_nonzero(~np.isnan(moments_s))]
    gap = int(np.diff(moments_s[order]).argmax())
    first, before, after, last = order[[0, gap, gap + 1, -1]]
    gap_s, is_early = moments_s[after] - moments_s[before], moments_s <= moments_s[before]
    if not change.is_repeated:
        skips = moments_s[before] < change.begin_s and moments_s[after] >= change.end_s
        return moments_s - change.length_s * ~is_early if skips and not is_zone_known else None
    if not change.holds(moments_s[first]):
        return None
    if change.holds(moments_s[last]):
        # The clock went back in mid-trip if the fixes with the early times continue the others.
        wrapped_s = moments_s[first] + change.length_s - moments_s[last]
        joins = abs(places[first] - places[last]) < abs(places[after] - places[before])
        is_second_pass = wrapped_s < gap_s and joins
    else:
        # A trip that ran on from the second pass seems to have paused for the whole of it.
        is_second_pass = is_zone_known and moments_s[after] >= change.end_s + change.length_s
        is_second_pass &= change.holds(moments_s[before])
    return moments_s + change.length_s * is_early if is_second_pass else None
