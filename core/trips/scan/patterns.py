"""Patterns: three successive strides of a trip. They stay the same when its trace is moved.

Strides from fix to fix survive any edit of the clock. Strides of a fixed time survive any choice
of fixes.
"""

import math

import numpy as np

from core.jit import compiled, inner
from core.trips.scan.tracks import SECONDS, Tracks, X, Y, apart_m, place_at

STRIDE_M = 180.0  # Shorter strides look alike everywhere.
STRIDE_S = 160.0
# A pattern's row: three strides east and north, where it starts, and its trip.
EAST, NORTH, TRIP = 6, 7, 8
PROBES_BY_FIX, PROBES_BY_TIME = 10, 64


@compiled
def source_patterns(tracks: Tracks, sources: np.ndarray, by_time: bool) -> np.ndarray:
    """The pattern that begins at each fix."""
    offsets, fixes = tracks
    patterns, count = np.empty((len(fixes) + 1, 9), np.int32), 0
    for source in sources:
        track, last = fixes[offsets[source] : offsets[source + 1]], -1
        for fix in range(len(track)):
            if last < 0 or apart_m(track, last, fix) >= 15:
                patterns[count, TRIP], last = source, fix
                if by_time:
                    count += _by_time(track, float(track[fix, SECONDS]), 1, patterns[count])
                else:
                    count += _by_fix(track, fix, 1, patterns[count])
    return patterns[:count]


@inner
def probe_patterns(track: np.ndarray, by_time: bool, patterns: np.ndarray) -> int:
    """Write a few patterns spread over the track, forwards and backwards. Returns how many."""
    count = 0
    for way in (1, -1):
        first = 0 if way > 0 else len(track) - 1
        room_s = track[-1, SECONDS] - track[0, SECONDS] - 3 * STRIDE_S
        probes = (
            min(PROBES_BY_TIME, int(room_s / 8)) if by_time else min(PROBES_BY_FIX, len(track) - 3)
        )
        last = -1
        for probe in range(probes):
            if by_time:
                # Golden-ratio steps never fall into step with the source's own fixes.
                start_s = track[first, SECONDS] + way * room_s * (probe * 0.618034 % 1)
                count += _by_time(track, start_s, way, patterns[count])
                continue
            fix = first + way * (probe * (len(track) - 3) // probes)
            if last < 0 or apart_m(track, last, fix) >= STRIDE_M / 4:
                count, last = count + _by_fix(track, fix, way, patterns[count]), fix
    return count


@inner
def _by_fix(track: np.ndarray, fix: int, way: int, pattern: np.ndarray) -> bool:
    pattern[EAST], pattern[NORTH] = track[fix, X], track[fix, Y]
    for stride in range(3):
        landing = fix + way
        while 0 <= landing < len(track) and apart_m(track, fix, landing) < STRIDE_M:
            landing += way
        if not 0 <= landing < len(track):
            return False
        for axis in (X, Y):
            pattern[2 * stride + axis] = track[landing, axis] - track[fix, axis]
        fix = landing
    return True


@inner
def _by_time(track: np.ndarray, start_s: float, way: int, pattern: np.ndarray) -> bool:
    if start_s + way * 3 * STRIDE_S > track[-1, SECONDS]:
        return False
    share = (start_s - track[0, SECONDS]) / (track[-1, SECONDS] - track[0, SECONDS])
    x, y, step = place_at(track, int(share * (len(track) - 2)), start_s)
    pattern[EAST], pattern[NORTH] = x, y
    travelled_m = 0.0
    for stride in range(3):
        next_x, next_y, step = place_at(track, step, start_s + way * (stride + 1) * STRIDE_S)
        pattern[2 * stride], pattern[2 * stride + 1] = next_x - x, next_y - y
        travelled_m += math.sqrt((next_x - x) ** 2 + (next_y - y) ** 2)
        x, y = next_x, next_y
    return travelled_m > 5 * STRIDE_M
