"""An approximate score, cheap enough for hundreds of the trips that share a suspect's road."""

import math

import numpy as np

from retrace.arrays.jit import inner
from retrace.trips.tracks import SECONDS, X, Y, foot_on_step, nearest_step

OUTLINE_POINTS, GLANCE_POINTS = 16, 4
# An outline holds one run of numbers after another, so that the processor takes many points at
# once. After the points' own come each one's squared distance from a source, and its step there.
XS, YS, TIMES, SQUARES, STEPS, COUNT = range(0, 6 * OUTLINE_POINTS, OUTLINE_POINTS)
OUTLINE_SIZE = COUNT + 1
MAX_STEPS = 96  # A longer source is first searched in strides of several steps.
CORRIDOR_M = 70.0  # GPS noise and a small shift.
# Typical misfits of an honest trip on the same road.
ACROSS_M, ALONG_M = 15.0, 120.0
CLOSE_M = 2.0  # One point that is closer than this says no more.
LATE_S = 10.0  # Nor does one that is later than this: the clock may have been edited.
CERTAIN_PER_POINT = 5.0


@inner
def write_outline(points: np.ndarray, wanted: int, outline: np.ndarray) -> None:
    """Up to so many evenly spread waypoints."""
    outline[COUNT] = count = min(len(points), wanted)
    for place in range(wanted):
        point = points[min(place, count - 1) * (len(points) - 1) // max(1, count - 1)]
        outline[XS + place], outline[YS + place] = point[X], point[Y]
        outline[TIMES + place] = point[SECONDS]


@inner
def glance(outline: np.ndarray, source: np.ndarray) -> float:
    """The product of four points' squared distances from the path, and of their misfit in time.

    Infinite if one of them is far off.
    """
    _find_steps(outline, source)
    misfit, furthest_m2 = 1.0, 0.0
    for point in range(GLANCE_POINTS):
        misfit *= outline[SQUARES + point] + CLOSE_M**2
        furthest_m2 = max(furthest_m2, outline[SQUARES + point])
    if furthest_m2 > CORRIDOR_M**2:
        return math.inf
    first_s, last_s = _passed_s(outline, 0, source), _passed_s(outline, GLANCE_POINTS - 1, source)
    rate = (last_s - first_s) / (outline[TIMES + GLANCE_POINTS - 1] - outline[TIMES] + 1e-3)
    for point in range(1, GLANCE_POINTS - 1):
        on_time_s = first_s + rate * (outline[TIMES + point] - outline[TIMES])
        misfit *= 1 + min(LATE_S, abs(_passed_s(outline, point, source) - on_time_s)) ** 2
    return misfit


@inner
def _passed_s(outline: np.ndarray, point: int, source: np.ndarray) -> float:
    step = int(outline[STEPS + point])
    along = foot_on_step(source, step, outline[XS + point], outline[YS + point])[0]
    return source[step, SECONDS] + along * (source[step + 1, SECONDS] - source[step, SECONDS])


@inner
def prefilter_score(outline: np.ndarray, source: np.ndarray) -> float:
    """How much closer than usual an outline keeps to the source's path, and to its pace.

    Infinite if it could hardly be closer.
    """
    steps, count = len(source) - 1, int(outline[COUNT])
    _find_steps(outline, source)
    inside = 0
    across = total = mine = theirs = mine2 = theirs2 = both = 0.0
    for point in range(count):
        x, y, my_s = outline[XS + point], outline[YS + point], float(outline[TIMES + point])
        step = int(outline[STEPS + point])
        along, square_m2 = foot_on_step(source, step, x, y)
        if square_m2 > CORRIDOR_M**2:
            continue
        length_m2, gap_s = _measure(source, step)
        their_s = source[step, SECONDS] + along * gap_s
        # Squared speed turns an error in seconds into one in metres. Next to a stop, it is moot.
        weight = length_m2 / max(1.0, gap_s) ** 2
        if min(along, 1 - along) ** 2 * length_m2 < 20**2:
            neighbour = min(steps - 1, max(0, step + 2 * int(along > 0.5) - 1))
            length_m2, gap_s = _measure(source, neighbour)
            weight = min(weight, length_m2 / max(1.0, gap_s) ** 2)
        weight += 0.01
        inside, across, total = inside + 1, across + square_m2, total + weight
        mine, theirs = mine + weight * my_s, theirs + weight * their_s
        mine2, theirs2 = mine2 + weight * my_s * my_s, theirs2 + weight * their_s * their_s
        both += weight * my_s * their_s
    if inside < 3:
        return 0.0
    spread, together = mine2 - mine * mine / total, both - mine * theirs / total
    unexplained = abs(theirs2 - theirs * theirs / total - together * together / (spread + 1e-6))
    across_m2 = across / inside + 0.01
    on_pace = math.log(ALONG_M**2 / (unexplained / (inside - 2) + across_m2))
    on_path = max(-1.0, math.log(ACROSS_M**2 / across_m2))
    score = (inside * on_path + (inside - 2) * max(0.0, on_pace)) / 2 - (count - inside)
    return math.inf if score > CERTAIN_PER_POINT * count else score


@inner
def _measure(track: np.ndarray, step: int) -> tuple[float, float]:
    """A step's squared length, and its seconds."""
    here, there = track[np.uint64(step)], track[np.uint64(step + 1)]
    east, north = there[X] - here[X], there[Y] - here[Y]
    return east * east + north * north, there[SECONDS] - here[SECONDS]


@inner
def _find_steps(outline: np.ndarray, source: np.ndarray) -> None:
    """Write each point's nearest step, and its squared distance from that."""
    stride, count = (len(source) - 2) // MAX_STEPS + 1, int(outline[COUNT])
    _find_strides(outline, count, source, stride)
    for point in range(count if stride > 1 else 0):
        if outline[SQUARES + point] < (3 * CORRIDOR_M) ** 2:
            x, y, step = outline[XS + point], outline[YS + point], int(outline[STEPS + point])
            step = nearest_step(source, step - stride // 2, step + stride + stride // 2, x, y)
            outline[STEPS + point] = step
            outline[SQUARES + point] = foot_on_step(source, step, x, y)[1]


@inner
def _find_strides(outline: np.ndarray, count: int, source: np.ndarray, stride: int) -> None:
    """It is all in float32 and in fours, for speed."""
    zero, one, padded = np.float32(0), np.float32(1), (count + 3) // 4 * 4
    for point in range(OUTLINE_POINTS):
        outline[SQUARES + point], outline[STEPS + point] = np.inf, 0
    for step in range(0, len(source) - 1, stride):
        here, there = source[np.uint64(step)], source[min(step + stride, len(source) - 1)]
        x, y, east, north = here[X], here[Y], there[X] - here[X], there[Y] - here[Y]
        inverse_m2, number = (
            one / (east * east + north * north + np.float32(1e-3)),
            np.float32(step),
        )
        for point in range(min(padded, OUTLINE_POINTS)):
            to_x, to_y = outline[XS + point] - x, outline[YS + point] - y
            along = min(one, max(zero, (to_x * east + to_y * north) * inverse_m2))
            to_x, to_y = to_x - along * east, to_y - along * north
            square_m2, least_m2 = to_x * to_x + to_y * to_y, outline[SQUARES + point]
            is_nearer = np.float32(square_m2 < least_m2)
            outline[STEPS + point] = max(outline[STEPS + point], is_nearer * number)
            outline[SQUARES + point] = min(square_m2, least_m2)
