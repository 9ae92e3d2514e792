"""Evidence from how a trace's distance from the source's path changes as it goes.

A forger's noise is new at each fix, so it averages out over a few seconds. Two honest cars differ
by their lanes and by GPS errors that last for a minute, and that difference does not average out.
"""

import math

import numpy as np

from retrace.arrays.jit import compiled, inner
from retrace.trips.detectors.replay.feet import ACROSS_M2, HONEST_ACROSS_M2, STEP, offset_m
from retrace.trips.detectors.replay.likelihood import (
    HONEST_ACROSS_M,
    MISFIT,
    forged_log_density,
    honest_log_density,
)
from retrace.trips.detectors.replay.pair import Pair
from retrace.trips.tracks import SECONDS, X, Y, apart_m, nearest_step

# Slower than this, a step's heading is mostly GPS error.
MOVING_M_S = 2.0
# "Sideways" is well defined on a long step, and where the cosine of each turn is at least this.
LONG_STEP_M, STRAIGHT = 80.0, 0.9
MIN_FIXES = 20
MAX_FIXES = 1_500  # Of a longer trace, an even share is averaged.
# What rounding and resampling leave, however many fixes are averaged.
FLOOR_M = 0.4
HONEST_DRIFT_M, HONEST_DRIFT_S = 2.5, 40.0
# A stretch is the fixes around one waypoint: their number, mean offset and mean normal.
# A single fix has the same columns, with the number of its waypoint in the first.
COUNT, OFFSET_M, NORMAL_X, NORMAL_Y = range(4)


@compiled
def single_offsets(source: np.ndarray, feet: np.ndarray) -> np.ndarray:
    """Stretches that consist of their waypoint alone."""
    stretches = np.ones((len(feet), 4))
    for point, foot in enumerate(feet):
        stretches[point, OFFSET_M] = math.copysign(foot[ACROSS_M2] ** 0.5, offset_m(source, foot))
    return stretches


@compiled
def average_offsets(
    pair: Pair, feet: np.ndarray, east_m: float, north_m: float
) -> tuple[np.ndarray, float]:
    """The stretches, and the noise of one fix in metres, which is NaN if it cannot be measured."""
    source, suspect = pair.source, pair.suspect
    fixes, stretches = np.empty((len(suspect), 4)), np.zeros((len(feet), 4))
    point = count = moving = 0
    for fix in suspect[:: (len(suspect) + MAX_FIXES - 1) // MAX_FIXES]:
        seconds, x, y = fix[SECONDS], fix[X] - east_m, fix[Y] - north_m
        while (
            point + 1 < len(feet) and 2 * seconds > feet[point, SECONDS] + feet[point + 1, SECONDS]
        ):
            point += 1
        other = min(len(feet) - 1, max(0, point + (1 if seconds > feet[point, SECONDS] else -1)))
        here, there = int(feet[point, STEP]), int(feet[other, STEP])
        step = nearest_step(source, min(here, there) - 4, max(here, there) + 5, x, y)
        length_m = apart_m(source, step, step + 1)
        if length_m > MOVING_M_S * max(1.0, source[step + 1, SECONDS] - source[step, SECONDS]):
            moving += 1
            if length_m > LONG_STEP_M or _is_straight(source, step):
                normal_x = (source[step + 1, Y] - source[step, Y]) / length_m
                normal_y = (source[step, X] - source[step + 1, X]) / length_m
                right_m = (x - source[step, X]) * normal_x + (y - source[step, Y]) * normal_y
                fixes[count, COUNT], fixes[count, OFFSET_M] = point, right_m
                fixes[count, NORMAL_X], fixes[count, NORMAL_Y] = normal_x, normal_y
                count += 1
    # Every car is close to some step of a source that zigzags.
    if count < max(MIN_FIXES, moving / 2):
        return stretches, math.nan
    noise_m = _noise_m(fixes[:count, OFFSET_M])
    _average(fixes[:count], _spike_m(noise_m), stretches)
    return stretches, noise_m


@inner
def _is_straight(source: np.ndarray, step: int) -> bool:
    for corner in range(max(1, step), min(len(source) - 1, step + 2)):
        along = 0.0
        for axis in (X, Y):
            before = source[corner, axis] - source[corner - 1, axis]
            along += before * (source[corner + 1, axis] - source[corner, axis])
        lengths = apart_m(source, corner - 1, corner) * apart_m(source, corner, corner + 1)
        if along < STRAIGHT * lengths:
            return False
    return True


@inner
def _noise_m(offsets_m: np.ndarray) -> float:
    """From fix to fix, so that drift stays out of it, and by a median, so that spikes do."""
    low, high = 0.0, 100.0
    for _ in range(14):
        middle, below = (low + high) / 2, 0
        for fix in range(1, len(offsets_m)):
            below += abs(offsets_m[fix] - offsets_m[fix - 1]) < middle
        low, high = (middle, high) if 2 * below < len(offsets_m) - 1 else (low, middle)
    return high / (0.6745 * math.sqrt(2))  # The median difference of two standard normal values.


@inner
def _spike_m(noise_m: float) -> float:
    """A fix that is further off than this is a glitch, or on another road."""
    return 4 * noise_m + 10


@inner
def _average(fixes: np.ndarray, spike_m: float, stretches: np.ndarray) -> None:
    for fix in fixes:
        if abs(fix[OFFSET_M]) < spike_m:
            stretch = stretches[int(fix[COUNT])]
            stretch[COUNT] += 1
            for column in (OFFSET_M, NORMAL_X, NORMAL_Y):
                stretch[column] += (fix[column] - stretch[column]) / stretch[COUNT]


@inner
def solve_shift(
    xx: float, xy: float, yy: float, x_pull: float, y_pull: float
) -> tuple[float, float]:
    """Metres east and north, from the normal equations of offsets that are measured sideways."""
    determinant = xx * yy - xy * xy
    return (yy * x_pull - xy * y_pull) / determinant, (xx * y_pull - xy * x_pull) / determinant


@inner
def remove_shift(stretches: np.ndarray) -> None:
    """Take out of the offsets the one move that explains most of them."""
    xx = yy = 1.0
    xy = x_pull = y_pull = 0.0
    for stretch in stretches:
        count, x, y = stretch[COUNT], stretch[NORMAL_X], stretch[NORMAL_Y]
        xx, xy, yy = xx + count * x * x, xy + count * x * y, yy + count * y * y
        x_pull += count * stretch[OFFSET_M] * x
        y_pull += count * stretch[OFFSET_M] * y
    east_m, north_m = solve_shift(xx, xy, yy, x_pull, y_pull)
    for stretch in stretches:
        stretch[OFFSET_M] -= east_m * stretch[NORMAL_X] + north_m * stretch[NORMAL_Y]


@inner
def weigh_offsets(
    stretches: np.ndarray, feet: np.ndarray, noise_m: float, floor_m: float, evidence: np.ndarray
) -> None:
    """Write each stretch's evidence. A Kalman filter forecasts an honest car's drift."""
    drift_m = doubt_m2 = memory = 0.0
    for point, stretch in enumerate(stretches):
        foot = feet[point]
        if point:
            memory = math.exp((feet[point - 1, SECONDS] - foot[SECONDS]) / HONEST_DRIFT_S)
        # Where the road bends away from the source's step, an honest car drifts off it too.
        spread_m2 = HONEST_DRIFT_M**2 + foot[HONEST_ACROSS_M2] - HONEST_ACROSS_M**2
        drift_m, doubt_m2 = memory * drift_m, memory**2 * doubt_m2 + (1 - memory**2) * spread_m2
        evidence[point] = MISFIT if foot[ACROSS_M2] > _spike_m(noise_m) ** 2 else 0.0
        if stretch[COUNT]:
            forged_m2 = noise_m**2 / stretch[COUNT] + max(FLOOR_M, floor_m) ** 2
            miss_m = stretch[OFFSET_M] - drift_m
            forged = forged_log_density(stretch[OFFSET_M] ** 2, forged_m2)
            honest = honest_log_density(miss_m**2, forged_m2 + doubt_m2)
            evidence[point] = max(MISFIT, forged - honest)
            trust = doubt_m2 / (doubt_m2 + forged_m2)
            drift_m, doubt_m2 = drift_m + trust * miss_m, (1 - trust) * doubt_m2
