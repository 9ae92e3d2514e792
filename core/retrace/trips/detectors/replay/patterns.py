"""Patterns: three successive strides of a trip. They stay the same when its trace is moved.

Strides from fix to fix survive any edit of the clock. Strides of a fixed time survive any choice
of fixes.
"""

import math
from typing import NamedTuple

import numpy as np

from retrace.arrays.jit import compiled, inner
from retrace.trips.tracks import (
    SECONDS,
    WAYPOINT_SPACING_M,
    Tracks,
    X,
    Y,
    apart_m,
    mean_gap_s,
    place_at,
)

STRIDE_M = 180.0  # Shorter strides look alike everywhere.
IN_PLACE_STRIDE_M = WAYPOINT_SPACING_M
MAX_SHIFT_M = 1_050.0
# A pattern's row: three strides east and north, and where it starts.
EAST, NORTH, WIDTH = 6, 7, 8
MAX_PROBES = 64
STARTS_PER_STRIDE = 40  # Patterns that begin closer together in time are nearly the same.


class Strides(NamedTuple):
    """One kind of pattern."""

    seconds: float
    """How long a stride lasts, or 0 if it goes from fix to fix."""
    misfit_m: float
    """How far a copy's pattern may be from its source's, over all strides."""
    probes: int
    """How many of a suspect's patterns are looked up, each way."""
    in_place: bool = False
    """Whether the place counts towards the fit, and only the first stride is hashed."""
    shift_m: float = MAX_SHIFT_M
    """How far the copy may have been moved."""
    district_m: float = 4 * MAX_SHIFT_M
    """The size of the squares by which the start is hashed."""


# The misfit is that of 15 m of noise, or that of the corners that a sparse trace cuts.
BY_FIX, BY_SECONDS, BY_MINUTES = (
    Strides(0.0, 70.0, 10),
    Strides(40.0, 70.0, 8),
    Strides(160.0, 230.0, MAX_PROBES),
)
# Three of the source's own fixes, with a few metres of noise. Few trips share even those, so they
# find a copy that is short, lacks fixes, or keeps to a very busy road. The third stride stands in
# for the second: it begins where that does, and passes over a fix.
IN_PLACE = Strides(0.0, 32.0, 8, in_place=True, shift_m=24.0, district_m=32.0)


@compiled
def source_patterns(
    tracks: Tracks, sources: np.ndarray, strides: Strides
) -> tuple[np.ndarray, np.ndarray]:
    """The trip and the pattern that begins at each fix."""
    offsets, fixes = tracks
    most, count = 1, 0
    for source in sources:
        most += offsets[source + 1] - offsets[source]
    trips, patterns = np.empty(most, np.int32), np.empty((most, WIDTH), np.int32)
    for source in sources:
        track, last = fixes[offsets[source] : offsets[source + 1]], -1
        for fix in range(len(track)):
            if last < 0 or (
                apart_m(track, last, fix) >= 15
                and track[fix, SECONDS] - track[last, SECONDS]
                >= strides.seconds / STARTS_PER_STRIDE
            ):
                trips[count], last = source, fix
                if strides.seconds:
                    count += _by_time(
                        track, float(track[fix, SECONDS]), strides.seconds, patterns[count]
                    )
                else:
                    count += _by_fix(track, fix, 1, strides.in_place, patterns[count])
    return trips[:count], patterns[:count]


@inner
def probe_patterns(track: np.ndarray, strides: Strides, wanted: int, patterns: np.ndarray) -> int:
    """Write a few patterns spread over the track, forwards and backwards. Returns how many."""
    count, starts = 0, len(track) - 3 + strides.in_place
    for way in (1, -1):
        first = 0 if way > 0 else len(track) - 1
        room_s = track[-1, SECONDS] - track[0, SECONDS] - 3 * strides.seconds
        probes = min(wanted, int(room_s / 8) if strides.seconds else starts)
        last = -1
        for probe in range(probes):
            if strides.seconds:
                # Golden-ratio steps never fall into step with the source's own fixes.
                start_s = track[first, SECONDS] + way * room_s * (probe * 0.618034 % 1)
                count += _by_time(track, start_s, way * strides.seconds, patterns[count])
                continue
            fix = first + way * (probe * starts // probes)
            if last < 0 or apart_m(track, last, fix) >= STRIDE_M / 4:
                count += _by_fix(track, fix, way, strides.in_place, patterns[count])
                last = fix
    return count


@inner
def _by_fix(track: np.ndarray, fix: int, way: int, in_place: bool, pattern: np.ndarray) -> bool:
    pattern[EAST], pattern[NORTH] = track[fix, X], track[fix, Y]
    least_m, before = IN_PLACE_STRIDE_M if in_place else STRIDE_M, fix
    for stride in range(3):
        landing = fix + way
        while 0 <= landing < len(track) and apart_m(track, fix, landing) < least_m:
            landing += way
        if in_place and stride == 2:
            fix, landing = before, landing if 0 <= landing < len(track) else fix
        if not 0 <= landing < len(track):
            return False
        for axis in (X, Y):
            pattern[2 * stride + axis] = track[landing, axis] - track[fix, axis]
        before, fix = fix, landing
    return True


@inner
def _by_time(track: np.ndarray, start_s: float, stride_s: float, pattern: np.ndarray) -> bool:
    if start_s + 3 * stride_s > track[-1, SECONDS]:
        return False
    share = (start_s - track[0, SECONDS]) / (track[-1, SECONDS] - track[0, SECONDS])
    x, y, step = place_at(track, int(share * (len(track) - 2)), start_s)
    pattern[EAST], pattern[NORTH] = x, y
    travelled_m, steps = 0.0, int(stride_s / mean_gap_s(track))
    for stride in range(3):
        guess = min(len(track) - 2, max(0, step + steps))
        next_x, next_y, step = place_at(track, guess, start_s + (stride + 1) * stride_s)
        pattern[2 * stride], pattern[2 * stride + 1] = next_x - x, next_y - y
        travelled_m += math.sqrt((next_x - x) ** 2 + (next_y - y) ** 2)
        x, y = next_x, next_y
    return travelled_m > min(5, abs(stride_s) / 16) * STRIDE_M
