"""Drops a suspect's waypoints onto the source's path. A waypoint's foot is where it lands."""

import math

import numpy as np

from retrace.arrays.jit import compiled, inner
from retrace.trips.detectors.replay.likelihood import HONEST_ACROSS_M, QUEUE_M, honest_drift_m
from retrace.trips.tracks import (
    SECONDS,
    WAYPOINT_SPACING_M,
    X,
    Y,
    apart_m,
    foot_on_step,
    nearest_step,
)

REACH_M = 100.0
STANDING_M_S = 0.7
MAX_STEPS = 400  # A longer source is first searched in strides of several steps.
# What is known of each waypoint, beginning with its time and its place once shifted back.
STEP, SOURCE_S, ACROSS_M2, SPEED, NORMAL_X, NORMAL_Y, HONEST_ACROSS_M2, HONEST_M = range(3, 11)


@compiled
def find_feet(
    source: np.ndarray, points: np.ndarray, east_m: float, north_m: float
) -> tuple[np.ndarray, int]:
    """A row for each waypoint, in the path's order. And 1, or -1 if they run backwards."""
    feet, stride = np.empty((len(points), 11)), (len(source) - 2) // MAX_STEPS + 1
    for point in range(len(points)):
        feet[point, X], feet[point, Y] = points[point, X] - east_m, points[point, Y] - north_m
        feet[point, SECONDS] = points[point, SECONDS]
    costs = _summed_misfits(source, stride, feet)
    steps = costs.shape[2]
    there, back = costs[0, -1], costs[1, -1]
    backwards, limit = int(back[_cheapest(back, steps)] < there[_cheapest(there, steps)]), steps
    for point in range(len(feet) - 1, -1, -1):
        limit = _cheapest(costs[backwards, point], limit) + 1
        step = steps - limit if backwards else limit - 1
        if stride > 1:
            x, y = feet[point, X], feet[point, Y]
            step = nearest_step(source, (step - 1) * stride, (step + 2) * stride, x, y)
        _describe_foot(source, step, feet[point])
        honest_m = honest_drift_m(source, step + 1, points, point)
        standing = feet[point, SPEED] < STANDING_M_S
        feet[point, HONEST_M] = min(honest_m, QUEUE_M) if standing else honest_m
    return feet, -1 if backwards else 1


@inner
def write_passing_times(feet: np.ndarray, source_s: np.ndarray) -> None:
    """When the source passed each waypoint, or NaN if it did not."""
    for point in range(len(feet)):
        source_s[point] = feet[point, SOURCE_S] if feet[point, ACROSS_M2] < REACH_M**2 else math.nan


@inner
def offset_m(source: np.ndarray, foot: np.ndarray) -> float:
    """How far a waypoint is to the right of the line through its step."""
    step = int(foot[STEP])
    return (foot[X] - source[step, X]) * foot[NORMAL_X] + (foot[Y] - source[step, Y]) * foot[
        NORMAL_Y
    ]


@compiled
def _summed_misfits(source: np.ndarray, stride: int, feet: np.ndarray) -> np.ndarray:
    """The least summed misfit of the waypoints so far, by way and by the last one's stride."""
    steps = (len(source) - 2) // stride + 1
    # A row for each number and no float64, so that the processor takes many steps at once.
    rows, misfits = np.empty((5, steps), np.float32), np.empty(steps, np.float32)
    for step in range(steps):
        fix, end = step * stride, min(len(source) - 1, (step + 1) * stride)
        east, north = source[end, X] - source[fix, X], source[end, Y] - source[fix, Y]
        rows[0, step], rows[1, step] = source[fix, X], source[fix, Y]
        rows[2, step], rows[3, step] = east, north
        rows[4, step] = 1 / (east * east + north * north + 1e-3)
    zero, one, most = np.float32(0), np.float32(1), np.float32(REACH_M**2)
    costs = np.empty((2, len(feet), steps), np.float32)
    for point in range(len(feet)):
        x, y = np.float32(feet[point, X]), np.float32(feet[point, Y])
        for step in range(steps):
            to_x, to_y, east, north = (
                x - rows[0, step],
                y - rows[1, step],
                rows[2, step],
                rows[3, step],
            )
            along = min(one, max(zero, (to_x * east + to_y * north) * rows[4, step]))
            to_x, to_y = to_x - along * east, to_y - along * north
            misfits[step] = min(most, to_x * to_x + to_y * to_y)
        there = back = np.float32(math.inf if point else 0)
        for step in range(steps):
            if point:
                there, back = (
                    min(there, costs[0, point - 1, step]),
                    min(back, costs[1, point - 1, step]),
                )
            costs[0, point, step] = there + misfits[step]
            costs[1, point, step] = back + misfits[steps - 1 - step]
    return costs


@inner
def _cheapest(costs: np.ndarray, limit: int) -> int:
    best = 0
    for step in range(limit):
        if costs[step] < costs[best]:
            best = step
    return best


@inner
def _describe_foot(source: np.ndarray, step: int, foot: np.ndarray) -> None:
    along, foot[ACROSS_M2] = foot_on_step(source, step, foot[X], foot[Y])
    length_m = apart_m(source, step, step + 1) + 1e-6
    gap_s = source[step + 1, SECONDS] - source[step, SECONDS]
    foot[STEP], foot[SOURCE_S] = step, source[step, SECONDS] + along * gap_s
    foot[NORMAL_X] = (source[step + 1, Y] - source[step, Y]) / length_m
    foot[NORMAL_Y] = (source[step, X] - source[step + 1, X]) / length_m
    foot[SPEED], bend_m = length_m / max(gap_s, 1.0), 0.0
    for near, corner, share in ((step - 1, step, along), (step + 2, step + 1, 1 - along)):
        if 0 <= near < len(source):
            east, north = source[near, X] - source[corner, X], source[near, Y] - source[corner, Y]
            bend_m = max(bend_m, abs(east * foot[NORMAL_X] + north * foot[NORMAL_Y]))
            if share * length_m < WAYPOINT_SPACING_M / 2:
                near_s = max(1.0, abs(source[near, SECONDS] - source[corner, SECONDS]))
                foot[SPEED] = min(foot[SPEED], apart_m(source, near, corner) / near_s)
    # Where the road bends between two fixes, honest cars are not on the straight line.
    sag_m = min(bend_m, length_m) * along * (1 - along) / 4
    foot[HONEST_ACROSS_M2] = HONEST_ACROSS_M**2 + sag_m**2
