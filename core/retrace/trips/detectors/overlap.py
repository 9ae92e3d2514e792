"""The overlap detector: two trips that one driver, or one rider, cannot both have made."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from retrace.cases.evidence import Evidence
from retrace.cases.signals import Signal
from retrace.trips.clock_changes import ClockChange, changes_near
from retrace.trips.clocks import has_only_ends
from retrace.trips.detectors import common, jumps, two_cars
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.same_ride import BILLED_TWICE, same_ride
from retrace.trips.detectors.side_by_side import SideBySide, one_after_another
from retrace.trips.detectors.wording import distance, duration
from retrace.trips.geometry import DEGREE_M, traces_of, unwrapped
from retrace.trips.measures import apart_m, places_along, times_s
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.simultaneous import MIN_OVERLAP_S, has_real_times
from retrace.trips.scan.timeline import Timeline

TWO_PLACES, TWO_CARS = "Two places at once", "Rider in two cars"
# An overlap is a fact rather than an estimate. The doubt left is that the export may be at fault.
PROBABILITY = 0.9
TWO_CARS_PROBABILITY = 0.6  # The rider may have booked one for a friend.
TOGETHER_M, APART_M = 150.0, 1_000.0
UNSEEN_SPEED_M_S = 15.0  # How far a car may stray from the straight line between two fixes.
# If this many drivers overlap in a distant zone's repeated hour, the file keeps that zone's time.
DRIVERS_SHOWING_ZONE = 3
# Where a greater share of the trips with two ends overlap, couriers carry several orders at once.
STACKED_SHARE = 0.05


class Overlap(NamedTuple):
    earlier: int
    later: int
    overlap_s: float
    distance_m: float
    together: bool


class OverlapDetector:
    name = "overlap"
    columns: tuple[str, ...] = ("driver_id", "start")

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        by_driver = np.column_stack([rows.to_numpy() for rows in fleet.simultaneous.columns])
        by_rider = two_cars.find(fleet)
        if not (len(by_driver) or len(by_rider)):
            return Detection([], _usual_scores)
        timeline = fleet.timeline(np.append(by_driver, by_rider))
        drivers, riders = (
            np.unique(timeline.ranks_of(rows.ravel()).reshape(-1, 2), axis=0)
            for rows in (by_driver, by_rider)
        )
        suspects = common.count_trips(fleet, common.is_usable)[1] if len(drivers) else 0
        begin_s, end_s = times_s(timeline.trips)
        follows = end_s[drivers[:, 0]] - begin_s[drivers[:, 1]] < MIN_OVERLAP_S
        # A forgery's times are invented, so the honest trip that it overlaps is not accused.
        forgeries = [each for each in earlier if each.kind != BILLED_TWICE]
        at_once = _unflagged(timeline, drivers[~follows], forgeries)
        signals = [
            replace(_signal(timeline, overlap), is_certain=True)
            for overlap in _overlaps(timeline, _unstacked(fleet, timeline, at_once, suspects))
        ]
        riders = _unflagged(timeline, riders, [*earlier, *signals])
        jumped = _unflagged(timeline, drivers[follows], [*earlier, *signals])
        apart = [
            each for each in _overlaps(timeline, riders, may_be_pooled=False) if not each.together
        ]
        signals += [_in_two_cars(timeline, overlap) for overlap in apart]
        if fleet.learnt("jumps are usual", lambda: common.is_widespread(len(jumped), suspects)):
            note = (
                f"{len(jumped):,} trips begin too far from their driver's last one. "
                "None is flagged for it: check that a driver's id stands for one car."
            )
            return Detection(signals, _usual_scores, notes=(note,))
        return Detection(signals + jumps.signals(timeline, jumped), _usual_scores)

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        names = ["This trip", "The other trip"]
        if case["kind"] == jumps.JUMP or has_only_ends(trips[:2]).any():
            return one_after_another(trips[:2], names)
        return SideBySide(trips[:2], names).evidence()


def _usual_scores(trips: pa.Table) -> np.ndarray:
    return np.where(has_real_times(trips), 0.0, np.nan)


def _unflagged(timeline: Timeline, pairs: np.ndarray, signals: Sequence[Signal]) -> np.ndarray:
    is_flagged = np.isin(timeline.rows, list(common.flagged_rows(signals)))
    return pairs[~is_flagged[pairs].any(axis=1)]


def _unstacked(
    fleet: FleetTrips, timeline: Timeline, pairs: np.ndarray, suspects: int
) -> np.ndarray:
    has_no_trace = has_only_ends(timeline.trips)[pairs].any(axis=1)
    is_usual = has_no_trace.sum() > max(common.WIDESPREAD_TRIPS, STACKED_SHARE * suspects)
    return pairs[~has_no_trace] if fleet.learnt("orders are stacked", lambda: is_usual) else pairs


def _overlaps(timeline: Timeline, pairs: np.ndarray, may_be_pooled: bool = True) -> list[Overlap]:
    """Those that are clearly together or apart, and that no change of the clocks explains."""
    has_no_trace = has_only_ends(timeline.trips)
    examined = (
        _examine_ends(timeline, earlier, later, may_be_pooled)
        if has_no_trace[[earlier, later]].any()
        else _examine(timeline, earlier, later)
        for earlier, later in pairs.tolist()
    )
    overlaps = [overlap for overlap in examined if overlap]
    excused = _due_to_clock_changes(timeline, [each for each in overlaps if not each.together])
    return [overlap for overlap in overlaps if overlap not in excused]


def _in_two_cars(timeline: Timeline, overlap: Overlap) -> Signal:
    other = timeline.record(overlap.earlier)
    reason = (
        f"{TWO_CARS}: for {duration(overlap.overlap_s)} rider {other['rider_id']} was also on "
        f"trip {other['trip_id']} with driver {other['driver_id']}, "
        f"{distance(overlap.distance_m)} away."
    )
    return timeline.signal(overlap.later, TWO_CARS_PROBABILITY, TWO_CARS, reason, overlap.earlier)


def _signal(timeline: Timeline, overlap: Overlap) -> Signal:
    if overlap.together:
        return same_ride(timeline, overlap.earlier, overlap.later, PROBABILITY)
    other = timeline.record(overlap.earlier)["trip_id"]
    where = f"on trip {other}, {distance(overlap.distance_m)} away"
    reason = f"{TWO_PLACES}: for {duration(overlap.overlap_s)} this driver was also {where}."
    return timeline.signal(overlap.later, PROBABILITY, TWO_PLACES, reason, overlap.earlier)


def _examine(timeline: Timeline, earlier: int, later: int) -> Overlap | None:
    """In degrees, because the two may be in different regions."""
    first, second = (traces_of(timeline.trips.slice(rank, 1)) for rank in (earlier, later))
    seconds = second.seconds + timeline.start_s[later] - timeline.start_s[earlier]
    during = (seconds >= first.seconds[0]) & (seconds <= first.seconds[-1])
    if not during.any():
        return None
    seconds, lon, lat = seconds[during], second.lon[during], second.lat[during]
    other = np.interp(seconds, first.seconds, unwrapped(first.lon, first.lon[0]) + 1j * first.lat)
    east = unwrapped(lon - other.real, 0) * np.cos(np.radians(lat))
    distance_m = DEGREE_M * np.hypot(east, lat - other.imag)
    after = np.searchsorted(first.seconds, seconds).clip(1)
    unseen_s = np.minimum(seconds - first.seconds[after - 1], first.seconds[after] - seconds)
    together = bool(np.median(distance_m) <= TOGETHER_M)
    if not together and np.median(distance_m - UNSEEN_SPEED_M_S * unseen_s) < APART_M:
        return None
    overlap_s = min(first.seconds[-1], seconds[0] + np.ptp(second.seconds)) - seconds[0]
    return Overlap(earlier, later, float(overlap_s), float(np.median(distance_m)), together)


def _examine_ends(
    timeline: Timeline, earlier: int, later: int, may_be_pooled: bool
) -> Overlap | None:
    """With no trace, two trips are apart if no car would or could call at all four ends."""
    trips = pa.concat_tables(timeline.trips.slice(rank, 1) for rank in (earlier, later))
    places, seconds = places_along(trips, 0, 1), times_s(trips)
    overlap_s, ends_apart_m = seconds[1].min() - seconds[0].max(), apart_m(*places.T)
    if ends_apart_m.max() <= TOGETHER_M:
        return Overlap(earlier, later, overlap_s, ends_apart_m.mean(), True)
    order = np.argsort(seconds.ravel(), kind="stable")
    stops = places.ravel()[order]
    legs_m, legs_s = apart_m(stops[:-1], stops[1:]), np.diff(seconds.ravel()[order])
    is_in_reach = (legs_m <= APART_M + 2 * UNSEEN_SPEED_M_S * (legs_s + MIN_OVERLAP_S)).all()
    saves_way = legs_m.sum() <= apart_m(*places).sum() + APART_M / 2
    if ends_apart_m.max() < APART_M or (may_be_pooled and is_in_reach and saves_way):
        return None
    return Overlap(earlier, later, overlap_s, ends_apart_m.mean(), False)


def _due_to_clock_changes(timeline: Timeline, overlaps: list[Overlap]) -> set[Overlap]:
    """The overlaps that vanish under another reading of a local time on the night of a change."""
    trips, excused = timeline.trips, set()
    elsewhere: dict[ClockChange, list[Overlap]] = defaultdict(list)
    for overlap in overlaps:
        first, second = (timeline.ends_s(rank) for rank in (overlap.earlier, overlap.later))
        lon = trips["lon"][overlap.later][0].as_py()
        for zone in {trips["zone"][rank].as_py() for rank in (overlap.earlier, overlap.later)}:
            for change in changes_near(second[0], zone):
                if _can_be_apart(first, second, change, bool(zone)):
                    if zone or change.is_kept_near(lon):
                        excused.add(overlap)
                    else:
                        elsewhere[change].append(overlap)
    for theirs in elsewhere.values():
        if len({trips["driver_id"][overlap.later] for overlap in theirs}) >= DRIVERS_SHOWING_ZONE:
            excused.update(theirs)
    return excused


def _can_be_apart(
    first: np.ndarray, second: np.ndarray, change: ClockChange, is_zone_known: bool
) -> bool:
    """Whether two trips, each a beginning and an end, may have run one after the other."""
    if not change.is_repeated:  # A time that does not exist says nothing about when a trip began.
        return is_zone_known and change.begin_s in (first[0], second[0])
    # Read as UTC, every time after the change is too early, compared with those before it.
    follows_change = not is_zone_known and first[0] < change.end_s <= second[0]
    may_be_later = [change.holds(first[0]), change.holds(second[0]) or follows_change]
    overlaps_s = np.array([second[1] - first[0], first[1] - second[0]]) - change.length_s
    return bool((overlaps_s[may_be_later] < MIN_OVERLAP_S).any())
