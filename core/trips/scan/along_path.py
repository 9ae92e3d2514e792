"""Evidence that a suspect's fixes were read off the source's path, at instants of their own."""

import math

import numpy as np

from core.jit import compiled, inner
from core.trips.scan.odds import (
    HONEST_ACROSS_M,
    MISFIT,
    NOISES_M,
    QUEUE_M,
    add_up,
    closeness,
    could_be,
    honest_across_m2,
    honest_along_m,
)
from core.trips.scan.tracks import SECONDS, WAYPOINT_SPACING_M, X, Y, apart_m, place_at, project

REACH_M = 100.0
RATE_DOUBT = 0.25
ROUNDING_S = 0.3
# The clock may be invented, steady, or wandering by 10% in a minute. For each: the variance that
# its rate gains in a second, and the price of supposing so.
CLOCKS = ((math.inf, -2.0), (0.0, 0.0), (0.1**2 / 60, -2.0))
SHIFT_PRICE = -5.0  # Two more numbers are fitted.
# What is known of each waypoint, beginning with its time and its place once shifted back.
STEP, SOURCE_S, ACROSS_M2, SPEED, NORMAL_X, NORMAL_Y, HONEST_ACROSS_M2, HONEST_M = range(3, 11)


@compiled
def weigh_path(
    source: np.ndarray, points: np.ndarray, east_m: float, north_m: float, source_s: np.ndarray
) -> tuple[float, float, float]:
    """The evidence and the shift, from a guess at it. Writes each waypoint's time in the source."""
    feet = np.empty((len(points), 11))
    best, best_east, best_north = -math.inf, east_m, north_m
    for attempt in range(4):
        for point in range(len(points)):
            feet[point, X], feet[point, Y] = points[point, X] - east_m, points[point, Y] - north_m
            feet[point, SECONDS] = points[point, SECONDS]
        way = _align(source, feet)
        more_east, more_north, gain = _fit_shift(source, feet)
        improves = gain > 0.5 and abs(more_east) + abs(more_north) > 1 and attempt < 3
        if attempt == 0 or not improves:
            price = SHIFT_PRICE if east_m or north_m else 0.0
            evidence = price + _best_evidence(source, feet, way)
            if evidence > best:
                best, best_east, best_north = evidence, east_m, north_m
                for point in range(len(points)):
                    near = feet[point, ACROSS_M2] < REACH_M**2
                    source_s[point] = feet[point, SOURCE_S] if near else math.nan
        if not improves:
            break
        east_m, north_m = east_m + more_east, north_m + more_north
    return best, best_east, best_north


@compiled
def _align(source: np.ndarray, feet: np.ndarray) -> int:
    """Drop the waypoints onto the path, in order. Returns 1, or -1 if they run backwards."""
    steps = len(source) - 1
    # The least summed misfit of the waypoints so far, by way and by the step that the last is on.
    costs = np.empty((2, len(feet), steps), np.float32)
    for point in range(len(feet)):
        x, y = feet[point, X], feet[point, Y]
        for step in range(steps):
            misfit = min(REACH_M**2, _foot_on(source, step, x, y)[1])
            costs[0, point, step] = costs[1, point, steps - 1 - step] = misfit
        for backwards in range(2 if point else 0):
            cheapest = np.float32(math.inf)
            for step in range(steps):
                cheapest = min(cheapest, costs[backwards, point - 1, step])
                costs[backwards, point, step] += cheapest
    there, back = costs[0, -1], costs[1, -1]
    backwards, limit = int(back[_cheapest(back, steps)] < there[_cheapest(there, steps)]), steps
    for point in range(len(feet) - 1, -1, -1):
        limit = _cheapest(costs[backwards, point], limit) + 1
        step = steps - limit if backwards else limit - 1
        _describe_foot(source, step, feet[point])
        gap_s = feet[point, SECONDS] - feet[max(0, point - 1), SECONDS]
        honest_m = honest_along_m(source, step + 1, min(gap_s, 120.0))
        feet[point, HONEST_M] = min(honest_m, QUEUE_M) if feet[point, SPEED] < 0.7 else honest_m
    return -1 if backwards else 1


@inner
def _foot_on(source: np.ndarray, step: int, x: float, y: float) -> tuple[float, float]:
    east, north = source[step + 1, X] - source[step, X], source[step + 1, Y] - source[step, Y]
    inverse_m2 = 1 / (east * east + north * north + 1e-3)
    return project(x - source[step, X], y - source[step, Y], east, north, inverse_m2)


@inner
def _cheapest(costs: np.ndarray, limit: int) -> int:
    best = 0
    for step in range(limit):
        if costs[step] < costs[best]:
            best = step
    return best


@inner
def _describe_foot(source: np.ndarray, step: int, foot: np.ndarray) -> None:
    along, foot[ACROSS_M2] = _foot_on(source, step, foot[X], foot[Y])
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


@inner
def _fit_shift(source: np.ndarray, feet: np.ndarray) -> tuple[float, float, float]:
    """The least-squares move onto the path, and the share of the misfit that it removes."""
    xx = yy = 0.05
    xy = x_pull = y_pull = 0.0
    misfit = 1e-6
    for point in range(len(feet)):
        step, normal_x, normal_y = (
            int(feet[point, STEP]),
            feet[point, NORMAL_X],
            feet[point, NORMAL_Y],
        )
        if feet[point, ACROSS_M2] < REACH_M**2 and feet[point, SPEED] > 1:
            off = (feet[point, X] - source[step, X]) * normal_x
            off += (feet[point, Y] - source[step, Y]) * normal_y
            xx, xy, yy = xx + normal_x**2, xy + normal_x * normal_y, yy + normal_y**2
            x_pull, y_pull, misfit = (
                x_pull + off * normal_x,
                y_pull + off * normal_y,
                misfit + off**2,
            )
    determinant = xx * yy - xy * xy
    east, north = (
        (yy * x_pull - xy * y_pull) / determinant,
        (xx * y_pull - xy * x_pull) / determinant,
    )
    return east, north, (east * x_pull + north * y_pull) / misfit


@compiled
def _best_evidence(source: np.ndarray, feet: np.ndarray, way: int) -> float:
    on_road, in_lane, on_time = np.empty(len(feet)), np.empty(len(feet)), np.empty(len(feet))
    seen_m2 = honest_across_m2(feet[:, ACROSS_M2])
    best = -math.inf
    for noise_m in NOISES_M:
        if not could_be(noise_m, seen_m2):
            continue
        fitting = 0
        for point in range(len(feet)):
            square_m2, least_m2 = feet[point, ACROSS_M2], feet[point, HONEST_ACROSS_M2]
            on_road[point] = closeness(square_m2, noise_m**2, max(noise_m**2, least_m2))
            in_lane[point] = closeness(
                square_m2, noise_m**2, max(min(noise_m**2, seen_m2), least_m2)
            )
            fitting += on_road[point] > MISFIT
            on_time[point] = 0.0
        if fitting < max(3, len(feet) / 3):
            continue
        for wander, price in CLOCKS:
            if wander < math.inf:
                _follow_clock(source, feet, way, noise_m**2, wander, on_road, on_time)
            evidence = min(_total(on_road, on_time), _total(in_lane, on_time))
            best = max(best, price + evidence)
    return best


@inner
def _total(on_road: np.ndarray, on_time: np.ndarray) -> float:
    running, best = 0.0, -math.inf
    for point in range(len(on_road)):
        running, best = add_up(running, best, max(MISFIT, on_road[point] + on_time[point]))
    return max(best, running)


@inner
def _follow_clock(
    source: np.ndarray,
    feet: np.ndarray,
    way: int,
    noise_m2: float,
    wander: float,
    on_road: np.ndarray,
    on_time: np.ndarray,
) -> None:
    """A Kalman filter on the source's time and its rate forecasts where each waypoint will be."""
    time_s, rate = 0.0, float(way)
    time_var, shared_var, rate_var = 1e8, 0.0, RATE_DOUBT**2
    for point in range(len(feet)):
        before = max(0, point - 1)
        gap_s = feet[point, SECONDS] - feet[before, SECONDS]
        time_s += rate * gap_s
        rate_var += wander * gap_s
        time_var += gap_s * (2 * shared_var + gap_s * rate_var)
        shared_var += gap_s * rate_var
        on_time[point] = 0.0
        if on_road[point] <= MISFIT:
            continue
        late_s, speed = feet[point, SOURCE_S] - time_s, feet[point, SPEED]
        if time_var < 1e7:
            x, y, _ = place_at(source, int(feet[point, STEP]), time_s)
            off_m2 = (feet[point, X] - x) ** 2 + (feet[point, Y] - y) ** 2
            along_m2 = max(0.0, off_m2 - feet[point, ACROSS_M2])
            if abs(late_s) > 3:  # Across a stop, many seconds are few metres.
                speed = math.sqrt(along_m2) / abs(late_s)
            forged_m2 = noise_m2 + speed**2 * (time_var + ROUNDING_S**2)
            honest_m = feet[point, HONEST_M]
            on_time[point] = closeness(along_m2, forged_m2, forged_m2 + honest_m**2)
            if on_time[point] <= MISFIT:  # The clock jumped: pick it up again from here.
                time_var, shared_var, rate_var = 1e8, 0.0, rate_var + RATE_DOUBT**2 / 4
        total_var = (
            time_var + noise_m2 / (min(speed, feet[point, SPEED]) ** 2 + 0.01) + ROUNDING_S**2
        )
        time_s += time_var / total_var * late_s
        rate += shared_var / total_var * late_s
        rate_var -= shared_var**2 / total_var
        shared_var *= 1 - time_var / total_var
        time_var *= 1 - time_var / total_var
