"""Finds the pairs of trips that one driver has at the same time, or too soon after each other."""

from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.trips.clock_changes import DAY_S
from retrace.trips.clocks import RECORDED, has_only_ends
from retrace.trips.keys import hash_text
from retrace.trips.measures import apart_m, at_fixes, fix_counts, places_along, starts_s
from retrace.trips.rows import filtered

MIN_OVERLAP_S = 60.0  # Meters are often stopped a little after the next ride has begun.
# An id such as "unknown" is on many cars at once, nearly all the time.
PLACEHOLDER_TRIPS, PLACEHOLDER_SHARE = 20, 0.8
# Between trips, a driver goes no faster than this in a straight line: 150 km/h, or 300 km/h once
# there is time to catch a train. After longer still, they may have flown.
CAR_M_S, TRAIN_M_S, TRAIN_FROM_S, FLIGHT_FROM_S = 42.0, 84.0, 1_800.0, 7_200.0
GPS_SLACK_M, CLOCK_SLACK_S, ROUNDED_CLOCK_SLACK_S = 1_000.0, 30.0, 60.0
# The ends of a trace with so many wild fixes may be wild themselves.
WILD_FIXES, SILENCE_S = 3, 150.0
CARRIED = ("row", "start", "arrival", "is_suspect")


def has_real_times(trips: pa.Table) -> pa.ChunkedArray:
    """Which usable trips have a driver, and a date and a clock that can be believed."""
    known = [trips["driver_id"].is_valid(), trips["start"].is_valid(), trips["set_aside"].is_null()]
    # A clock that starts again gives every trip the same wrong time.
    timed = pc.equal(trips["clock"], RECORDED).to_numpy()
    if (ends := has_only_ends(trips)).any():
        timed[ends] = np.isfinite(pc.list_element(trips["t"].filter(ends), 1).to_numpy())
    believed = [pa.array(timed), pc.invert(trips["misdated"])]
    return reduce(pc.and_, known + believed)


def periods(trips: pa.Table) -> pa.Table:
    """When and where each trip with a driver and a real clock ran. `key` stands for the driver."""
    counts, start_s = fix_counts(trips), starts_s(trips)
    fixes = np.array([[0], [1], [-2], [-1]]) + np.array([[0], [0], [1], [1]]) * counts
    begin, second, last_but_one, end = start_s + at_fixes(trips["t"], fixes)
    # After a long silence, a receiver may send its old position once more.
    is_traced = ~has_only_ends(trips)
    is_stale = is_traced & (np.array([second - begin, end - last_but_one]) > SILENCE_S)
    slack_s = np.where(is_traced, CLOCK_SLACK_S, ROUNDED_CLOCK_SLACK_S) / 2
    is_wild = trips["fixes_wild"].to_numpy() >= WILD_FIXES
    first, last = places_along(trips, 0, 1)
    columns = {
        "key": hash_text(trips["driver_id"], np.zeros(len(trips), np.uint64)).view(np.int64),
        "begin": begin,
        "end": end,
        "reached": np.where(is_wild, np.inf, np.where(is_stale[0], second, begin) + slack_s),
        "left": np.where(is_wild, -np.inf, np.where(is_stale[1], last_but_one, end) - slack_s),
        "first_lon": first.real,
        "first_lat": first.imag,
        "last_lon": last.real,
        "last_lat": last.imag,
    }
    table = pa.table(columns | {name: trips[name] for name in CARRIED})
    return filtered(table, has_real_times(trips))


def overlapping(periods: pa.Table) -> pa.Table:
    """The rows of each two trips that no driver could both make, unless neither is a suspect.

    They overlap in time, or the second begins too far from the end of the first.
    """
    periods = _near_suspects(periods).sort_by([("start", "ascending"), ("arrival", "ascending")])
    ranks = np.vstack([overlapping_ranks(periods), _too_far_apart(periods)])
    drivers, driver = _numbered(periods)
    faults = np.bincount(driver[np.unique(ranks[:, 1])], minlength=drivers)
    trips = np.bincount(driver, minlength=drivers)
    is_placeholder = (trips >= PLACEHOLDER_TRIPS) & (faults >= PLACEHOLDER_SHARE * trips)
    ranks = ranks[~is_placeholder[driver[ranks[:, 1]]]]
    ranks = ranks[periods["is_suspect"].to_numpy()[ranks].any(axis=1)]
    return pa.table(list(periods["row"].to_numpy()[ranks].T), ["earlier", "later"])


def overlapping_ranks(periods: pa.Table) -> np.ndarray:
    """Of periods in order of time, the positions of each two that have one `key` and overlap."""
    order, follows = _by_owner(periods)
    begin, end = (periods[name].to_numpy()[order] for name in ("begin", "end"))
    # A trip can overlap the one before it, and the earlier one that ends last.
    ends_last = np.empty(len(order), np.int64)
    ends_last[np.lexsort([end, np.cumsum(~follows)])] = np.arange(len(order))
    is_record = ends_last == np.maximum.accumulate(ends_last)
    last_ending = np.maximum.accumulate(np.arange(len(order)) * is_record)
    later = np.flatnonzero(follows)
    earlier, later = np.append(later - 1, last_ending[later - 1]), np.tile(later, 2)
    overlap = np.minimum(end[earlier], end[later]) - begin[later] >= MIN_OVERLAP_S
    pairs = order[np.column_stack([earlier, later])[overlap]]
    return np.unique(pairs, axis=0) if len(pairs) else pairs


def _by_owner(periods: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The positions in order of `key` and time, and whether each follows one of its own key."""
    order = np.argsort(keys := periods["key"].to_numpy(), kind="stable")
    return order, np.append(False, keys[order[1:]] == keys[order[:-1]])[: len(order)]


def _near_suspects(periods: pa.Table) -> pa.Table:
    """Each driver's trips from a day before their first suspect to a day after their last."""
    (drivers, driver), begin_s = _numbered(periods), periods["begin"].to_numpy()
    suspects = periods["is_suspect"].to_numpy()
    first_s, last_s = np.full(drivers, np.inf), np.full(drivers, -np.inf)
    np.minimum.at(first_s, driver[suspects], begin_s[suspects] - DAY_S)
    np.maximum.at(last_s, driver[suspects], begin_s[suspects] + DAY_S)
    return filtered(periods, (begin_s >= first_s[driver]) & (begin_s <= last_s[driver]))


def _numbered(periods: pa.Table) -> tuple[int, np.ndarray]:
    numbers, keys = pd.factorize(periods["key"].to_numpy())
    return len(keys), numbers


def _too_far_apart(periods: pa.Table) -> np.ndarray:
    """The positions of each trip and its driver's next, if that follows it but is out of reach."""
    order, follows = _by_owner(periods)
    earlier, later = order[:-1][follows[1:]], order[follows]

    def of(ranks: np.ndarray, name: str) -> np.ndarray:
        return periods[name].to_numpy()[ranks]

    gap_s = (of(later, "reached") - of(earlier, "left")).clip(CLOCK_SLACK_S)
    last, first = (
        of(earlier, "last_lon") + 1j * of(earlier, "last_lat"),
        of(later, "first_lon") + 1j * of(later, "first_lat"),
    )
    reach_m = GPS_SLACK_M + CAR_M_S * gap_s + (TRAIN_M_S - CAR_M_S) * (gap_s - TRAIN_FROM_S).clip(0)
    follows = of(earlier, "end") - of(later, "begin") < MIN_OVERLAP_S
    chosen = follows & (gap_s < FLIGHT_FROM_S) & (apart_m(last, first) > reach_m)
    return np.column_stack([earlier[chosen], later[chosen]])
