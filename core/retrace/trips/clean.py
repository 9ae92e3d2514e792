"""Puts fixes in order, drops those that cannot be right, and sets aside trips left unusable."""

import numpy as np
import pyarrow as pa

from retrace.arrays import ragged
from retrace.arrays.jit import compiled, inner
from retrace.arrays.ragged import Ragged
from retrace.trips.geometry import Traces, distance_m, traces_of

TOP_SPEED_M_S = 70.0  # 250 km/h
GPS_SLACK_M = 100.0
# A run of fixes beyond a leap is real, not a glitch, if it is longer than this and near enough.
GLITCH_FIXES = 3
MAX_LEAP_M = 20_000.0
SPIKE_M = 1_000.0
MAX_LENGTH_M = 2_000_000.0
MAX_FIXES = 100_000

SET_ASIDE = {
    "unreadable": "Unreadable route",
    "empty": "No usable GPS fix",
    "single": "Only one usable GPS fix",
    "endless": "Longer than 2,000 km",
    "huge": "More than 100,000 fixes",
    "copy": "Same row exported twice",
}


def clean(trips: pa.Table, has_only_ends: bool = False) -> pa.Table:
    """Every trip stays in the table, with counts of what was dropped and any `set_aside` cause.

    Of a trip's two ends, neither can show that the other is wild.
    """
    traces = traces_of(trips)
    owners = Ragged(traces.offsets, traces.lon).owners

    def per_trip(fixes: np.ndarray) -> np.ndarray:
        return np.bincount(owners[fixes], minlength=len(trips)).astype(np.int32)

    def keep(fixes: np.ndarray) -> np.ndarray:
        """Drop the other fixes, and count them."""
        nonlocal traces, owners
        dropped = per_trip(~fixes)
        if dropped.any():
            offsets = ragged.offsets_of(np.diff(traces.offsets) - dropped)
            traces, owners = Traces(offsets, *(row[fixes] for row in traces[1:])), owners[fixes]
        return dropped

    def follows(condition: np.ndarray) -> np.ndarray:
        """A condition on steps as one on the fixes where they end."""
        return np.append(False, condition & (np.diff(owners) == 0))[: len(owners)]

    _, lon, lat, seconds = traces
    timed = np.isfinite(seconds)
    has_clock = (per_trip(timed) * 2 > np.diff(traces.offsets))[owners]
    traces = traces._replace(seconds=np.where(has_clock, seconds, np.nan))
    on_earth = (abs(lon) <= 180) & (abs(lat) < 90) & ((lon != 0) | (lat != 0))
    invalid = keep(on_earth & (timed | ~has_clock))

    reordered = per_trip(follows(np.diff(traces.seconds) < 0)) > 0
    disordered = np.flatnonzero(reordered[owners])
    order = np.arange(len(owners))
    order[disordered] = disordered[np.lexsort((traces.seconds[disordered], owners[disordered]))]
    if len(disordered):
        traces = Traces(traces.offsets, *(row[order] for row in traces[1:]))

    unchanged = np.logical_and.reduce([np.diff(row) == 0 for row in traces[1:]])
    repeated = keep(~follows(unchanged))
    wild = keep(_believable(traces) | has_only_ends)

    sizes = np.diff(traces.offsets)
    causes = {
        "unreadable": trips["unreadable"].to_numpy(),
        "empty": sizes == 0,
        "single": sizes == 1,
        "endless": lengths_m(traces) > MAX_LENGTH_M,
        "huge": sizes > MAX_FIXES,
    }
    cause = np.select(list(causes.values()), range(len(causes)), -1)
    labels = pa.array([SET_ASIDE[name] for name in causes])
    columns = dict(zip(trips.column_names, trips.columns, strict=True)) | traces.columns()
    del columns["unreadable"]
    reordered |= columns.pop("reordered").to_numpy()
    return pa.table(
        columns
        | {"fixes_invalid": invalid, "fixes_repeated": repeated, "fixes_wild": wild}
        | {"reordered": reordered, "set_aside": labels.take(pa.array(cause, mask=cause < 0))}
    )


@compiled
def lengths_m(traces: Traces) -> np.ndarray:
    lengths = np.zeros(len(traces.offsets) - 1)
    for trip in range(len(lengths)):
        for fix in range(traces.offsets[trip] + 1, traces.offsets[trip + 1]):
            lengths[trip] += distance_m(traces.lon, traces.lat, fix - 1, fix)
    return lengths


@compiled
def _believable(traces: Traces) -> np.ndarray:
    """Leaps cut a trace into runs. The longest is believed, and so is each that it can reach."""
    _, lon, lat, seconds = traces
    believed = np.zeros(len(lon), np.bool_)
    begins = np.empty(len(lon) + 1, np.int64)
    for trip in range(len(traces.offsets) - 1):
        first, end = traces.offsets[trip], traces.offsets[trip + 1]
        runs = longest = 0
        for fix in range(first, end):
            if fix == first or _is_leap(lon, lat, seconds, fix - 1, fix):
                begins[runs] = fix
                runs += 1
        begins[runs] = end
        for run in range(runs):
            if begins[run + 1] - begins[run] > begins[longest + 1] - begins[longest]:
                longest = run
        for way in (1, -1):
            anchor = -1
            for run in range(longest, runs if way > 0 else -1, way):
                head, tail = begins[run], begins[run + 1] - 1
                near, far = (head, tail) if way > 0 else (tail, head)
                if runs and (
                    anchor < 0
                    or not _is_leap(lon, lat, seconds, anchor, near)
                    or (
                        tail - head >= GLITCH_FIXES
                        and distance_m(lon, lat, anchor, near) < MAX_LEAP_M
                    )
                ):
                    believed[head : tail + 1] = True
                    anchor = far
        for fix in range(first + 1, end - 1):
            believed[fix] &= seconds[fix] == seconds[fix] or not _is_spike(lon, lat, fix)
    return believed


@inner
def _is_leap(lon: np.ndarray, lat: np.ndarray, seconds: np.ndarray, one: int, other: int) -> bool:
    gap_s = abs(seconds[other] - seconds[one])
    reach_m = TOP_SPEED_M_S * gap_s + GPS_SLACK_M if gap_s > 0 else MAX_LEAP_M
    return distance_m(lon, lat, one, other) > reach_m


@inner
def _is_spike(lon: np.ndarray, lat: np.ndarray, fix: int) -> bool:
    """With no clock, a wild fix shows only as a long way out and straight back."""
    away_m = min(distance_m(lon, lat, fix - 1, fix), distance_m(lon, lat, fix, fix + 1))
    return away_m > max(SPIKE_M, 4 * distance_m(lon, lat, fix - 1, fix + 1))
