"""Evidence that a suspect's fixes are the source's own fixes, whatever their times."""

import math

import numpy as np

from retrace.arrays.jit import compiled, inner
from retrace.trips.detectors.replay.likelihood import (
    CUT,
    HONEST_ACROSS_M,
    LONGEST_GAP_S,
    MISFIT,
    NOISES_M,
    QUEUE_M,
    STRAY,
    add_up,
    allowance_for_habit,
    closeness,
    could_be,
    honest_across_m2,
    honest_along_m,
)
from retrace.trips.detectors.replay.pair import Pair
from retrace.trips.tracks import SECONDS, WAYPOINT_SPACING_M, X, Y, apart_m, is_thinned

REACH_M = 250.0
RUN = 32  # So many fixes of the source are passed over at once, if all are out of reach.
SKIP = math.log(0.3)  # The forger left a fix out.
# The offset may be none, fixed or wandering. For each: the doubt at the start, the variance
# that it gains at each fix as a share of the noise's, and the price of supposing so.
OFFSETS = ((0.0, 0.0, 0.0), (math.inf, 0.0, -2.0), (math.inf, 1.0, -3.0))
FILTER_PRICE = -7.0  # Three more numbers are fitted.
# A phone reports at a steady beat. One odd wait in five would match another phone's by chance.
ODD_WAIT = math.log(5)
# Any fix is near one of the source's, unless those are this many times the noise apart.
DISTINCT = 5.0
# What is known of each waypoint.
PARTNER, EAST, NORTH, HEAD_X, HEAD_Y, HONEST_M, PRICE, ACROSS_M2, STEP_M = range(9)


@compiled
def weigh_fixes(
    pair: Pair, east_m: float, north_m: float, source_s: np.ndarray
) -> tuple[float, float, float]:
    """The evidence and the shift, from a guess at it. Writes each waypoint's time in the source."""
    source, points, thinned = pair.source, pair.points, is_thinned(pair.suspect)
    pairs, radii_m = np.zeros((len(points), 9)), np.zeros((len(source) - 1) // RUN + 1)
    for fix in range(len(source)):
        radii_m[fix // RUN] = max(radii_m[fix // RUN], apart_m(source, fix // RUN * RUN, fix))
    for _ in range(2):
        east_m, north_m, paired = _pair_fixes(source, radii_m, points, east_m, north_m, pairs)
        if paired < 3:
            return -math.inf, east_m, north_m
    _describe_steps(pair, east_m, north_m, pairs)
    for point in range(len(points)):
        partner = int(pairs[point, PARTNER])
        source_s[point] = source[partner, SECONDS] if partner >= 0 else math.nan
    best = -math.inf
    for price in (0.0, FILTER_PRICE):
        if price and not _undo_filter(source, pairs):
            break
        seen_m2 = max(pair.rounding_m**2, _sideways_scatter(pairs))
        for noise_m in NOISES_M:
            if noise_m < pair.rounding_m or not could_be(noise_m, seen_m2):
                continue
            for doubt_m2, wander, offset_price in OFFSETS:
                offset_price += (thinned or doubt_m2 > 0) * allowance_for_habit(paired)
                evidence = _evidence(pairs, noise_m**2, doubt_m2, wander, math.inf)
                if price + offset_price + evidence > best:
                    evidence = min(
                        evidence, _evidence(pairs, noise_m**2, doubt_m2, wander, seen_m2)
                    )
                    best = max(best, price + offset_price + evidence)
    return best + _same_waits(points, source_s), east_m, north_m


@inner
def _pair_fixes(
    source: np.ndarray,
    radii_m: np.ndarray,
    points: np.ndarray,
    east_m: float,
    north_m: float,
    pairs: np.ndarray,
) -> tuple[float, float, int]:
    """Give each waypoint its nearest fix. Returns a better shift, and how many were in reach."""
    paired, total, east_sum, north_sum = 0, 1e-9, 0.0, 0.0
    for point in range(len(points)):
        x, y = points[point, X] - east_m, points[point, Y] - north_m
        partner, nearest_m2 = -1, REACH_M**2
        for run, radius_m in enumerate(radii_m):
            first = run * RUN
            if (x - source[first, X]) ** 2 + (y - source[first, Y]) ** 2 > (
                REACH_M + radius_m
            ) ** 2:
                continue
            for fix in range(first, min(len(source), first + RUN)):
                square_m2 = (x - source[fix, X]) ** 2 + (y - source[fix, Y]) ** 2
                if square_m2 < nearest_m2:
                    partner, nearest_m2 = fix, square_m2
        pairs[point, PARTNER] = partner
        if partner >= 0:
            pairs[point, EAST] = points[point, X] - source[partner, X]
            pairs[point, NORTH] = points[point, Y] - source[partner, Y]
            weight = 1 / (nearest_m2 + 30**2)
            east_sum += weight * pairs[point, EAST]
            north_sum += weight * pairs[point, NORTH]
            paired, total = paired + 1, total + weight
    return east_sum / total, north_sum / total, paired


@inner
def _describe_steps(pair: Pair, east_m: float, north_m: float, pairs: np.ndarray) -> None:
    """Each waypoint's heading, an honest car's likely misfit, and the price of skipped fixes."""
    source, points, thinned = pair.source, pair.points, is_thinned(pair.suspect)
    forwards = 0
    for point in range(1, len(points)):
        forwards += int(pairs[point, PARTNER] > pairs[point - 1, PARTNER])
        forwards -= int(pairs[point, PARTNER] < pairs[point - 1, PARTNER])
    way, last = 1 if forwards >= 0 else -1, -1
    for point in range(len(points)):
        partner = int(pairs[point, PARTNER])
        if partner < 0:
            continue
        before = point - 1 if point else 1
        step_m = apart_m(points, before, point)
        pairs[point, HEAD_X] = (points[point, X] - points[before, X]) / step_m
        pairs[point, HEAD_Y] = (points[point, Y] - points[before, Y]) / step_m
        shortest_m, longest_m, gap_s = math.inf, 0.0, 0.0
        for near in (partner - 1, partner + 1):
            if 0 <= near < len(source):
                shortest_m = min(shortest_m, apart_m(source, partner, near))
                longest_m = max(longest_m, apart_m(source, partner, near))
                gap_s = max(gap_s, abs(source[near, SECONDS] - source[partner, SECONDS]))
        if thinned and last >= 0:
            gap_s = max(gap_s, abs(source[partner, SECONDS] - source[last, SECONDS]))
        pairs[point, STEP_M] = longest_m
        # An honest fix is never further than half a step from some fix of the source.
        room_m = max(min(QUEUE_M, longest_m / 2), min(step_m, shortest_m) / 2)
        # Some devices report by distance, and their fixes stay in step for as long as they cruise.
        room_m = min(room_m, QUEUE_M + _unevenness_m(source, partner))
        pairs[point, HONEST_M] = min(
            room_m, honest_along_m(source, partner, min(gap_s, LONGEST_GAP_S))
        )
        price = MISFIT if last >= 0 and (partner - last) * way <= 0 else 0.0
        for fix in range(last + way if last >= 0 and not thinned else partner, partner, way):
            if min(apart_m(source, last, fix), apart_m(source, partner, fix)) > WAYPOINT_SPACING_M:
                price = SKIP
        pairs[point, PRICE] = price
        if abs(pairs[point, EAST] - east_m) + abs(pairs[point, NORTH] - north_m) < max(
            50, step_m / 3
        ):
            last = partner


@inner
def _unevenness_m(source: np.ndarray, fix: int) -> float:
    shortest_m, longest_m = math.inf, 0.0
    for step in range(max(0, fix - 2), min(len(source) - 1, fix + 2)):
        length_m = apart_m(source, step, step + 1)
        shortest_m, longest_m = min(shortest_m, length_m), max(longest_m, length_m)
    return (longest_m - shortest_m) / 2


@inner
def _same_waits(points: np.ndarray, source_s: np.ndarray) -> float:
    """Evidence that the clock was kept, or only scaled: the same irregular waits between fixes."""
    best = 0.0
    for seed in range(1, min(4, len(points))):
        seed_s = points[seed, SECONDS] - points[seed - 1, SECONDS]
        rate = abs(source_s[seed] - source_s[seed - 1]) / seed_s
        evidence, beat_s = -ODD_WAIT, points[1, SECONDS] - points[0, SECONDS]
        for point in range(2, len(points)):
            wait_s = points[point, SECONDS] - points[point - 1, SECONDS]
            expected_s = abs(source_s[point] - source_s[point - 1]) / rate
            slack_s = 0.5 if rate == 1 else 1.5
            if not abs(wait_s - expected_s) <= slack_s:
                evidence -= ODD_WAIT
            elif abs(wait_s - beat_s) > slack_s:
                evidence += ODD_WAIT if abs(wait_s - beat_s) > 3 else ODD_WAIT / 2
            beat_s = wait_s
        best = max(best, evidence)
    return best


@inner
def _undo_filter(source: np.ndarray, pairs: np.ndarray) -> bool:
    """Take out of the offsets what turning, scaling and smoothing explain. True if that is much."""
    before = _offset_changes(pairs)
    for _sweep in range(2):
        for term in range(3):
            fit, size, last = 0.0, 1e-9, -1
            for point in range(len(pairs)):
                if pairs[point, PARTNER] < 0:
                    continue
                if last >= 0:
                    x, y = _term(source, int(pairs[point, PARTNER]), term)
                    last_x, last_y = _term(source, int(pairs[last, PARTNER]), term)
                    east, north = (
                        pairs[point, EAST] - pairs[last, EAST],
                        pairs[point, NORTH] - pairs[last, NORTH],
                    )
                    weight = 1.0 if pairs[point, PRICE] == 0 and last == point - 1 else 0.01
                    fit += weight * (east * (x - last_x) + north * (y - last_y))
                    size += weight * ((x - last_x) ** 2 + (y - last_y) ** 2)
                last = point
            for point in range(len(pairs)):
                x, y = _term(source, max(0, int(pairs[point, PARTNER])), term)
                pairs[point, EAST] -= fit / size * x
                pairs[point, NORTH] -= fit / size * y
    return _offset_changes(pairs) < before - len(pairs) / 2


@inner
def _term(source: np.ndarray, fix: int, term: int) -> tuple[float, float]:
    """How a fix moves under smoothing (0), scaling (1) and turning (2)."""
    x, y = source[fix, X], source[fix, Y]
    if term:
        return (x, y) if term == 1 else (-y, x)
    before, after = (fix - 1, fix + 1) if 0 < fix < len(source) - 1 else (fix, fix)
    return source[before, X] - x + source[after, X] - x, source[before, Y] - y + source[
        after, Y
    ] - y


@inner
def _offset_changes(pairs: np.ndarray) -> float:
    total = 0.0
    for point in range(1, len(pairs)):
        if min(pairs[point, PARTNER], pairs[point - 1, PARTNER]) >= 0:
            east, north = (
                pairs[point, EAST] - pairs[point - 1, EAST],
                pairs[point, NORTH] - pairs[point - 1, NORTH],
            )
            total += math.log(1 + east * east + north * north)
    return total


@inner
def _sideways_scatter(pairs: np.ndarray) -> float:
    """Taken from fix to fix, so that no shift enters it."""
    pairs[0, ACROSS_M2] = math.inf
    for point in range(1, len(pairs)):
        east, north = (
            pairs[point, EAST] - pairs[point - 1, EAST],
            pairs[point, NORTH] - pairs[point - 1, NORTH],
        )
        across = east * pairs[point, HEAD_Y] - north * pairs[point, HEAD_X]
        paired = min(pairs[point, PARTNER], pairs[point - 1, PARTNER]) >= 0
        pairs[point, ACROSS_M2] = across**2 * 0.7 if paired else math.inf
    return honest_across_m2(pairs[:, ACROSS_M2])


@inner
def _evidence(
    pairs: np.ndarray, noise_m2: float, doubt_m2: float, wander: float, seen_m2: float
) -> float:
    """Forecast each offset from the earlier ones, by a Kalman filter, and weigh the miss."""
    east = north = running = 0.0
    best, lost = -math.inf, 0
    for point in range(len(pairs)):
        evidence = STRAY
        if pairs[point, PARTNER] >= 0:
            off_x, off_y = pairs[point, EAST] - east, pairs[point, NORTH] - north
            along = off_x * pairs[point, HEAD_X] + off_y * pairs[point, HEAD_Y]
            across = off_x * pairs[point, HEAD_Y] - off_y * pairs[point, HEAD_X]
            doubt_m2 += wander * noise_m2
            forged_m2 = doubt_m2 + noise_m2
            if doubt_m2 < math.inf and along**2 + across**2 < 14 * forged_m2:
                sideways_m2 = max(min(forged_m2, seen_m2), HONEST_ACROSS_M**2)
                evidence = closeness(across**2, forged_m2, sideways_m2) + pairs[point, PRICE]
                evidence += closeness(
                    along**2, forged_m2, max(forged_m2, sideways_m2) + pairs[point, HONEST_M] ** 2
                )
                if pairs[point, STEP_M] ** 2 < DISTINCT**2 * forged_m2:
                    evidence = min(0.0, evidence)
                trust, lost = doubt_m2 / forged_m2, 0
                east, north, doubt_m2 = (
                    east + trust * off_x,
                    north + trust * off_y,
                    trust * noise_m2,
                )
            elif doubt_m2 >= noise_m2 or (doubt_m2 and lost >= 2):
                # Nothing confirms the offset, so start again from this one.
                evidence = 0.0 if doubt_m2 == math.inf else MISFIT
                east, north, doubt_m2, lost = pairs[point, EAST], pairs[point, NORTH], noise_m2, 0
            else:
                evidence, lost = STRAY if abs(across) > WAYPOINT_SPACING_M else MISFIT, lost + 1
        running, best = add_up(running, best, max(MISFIT, evidence), CUT)
    return max(best, running)
