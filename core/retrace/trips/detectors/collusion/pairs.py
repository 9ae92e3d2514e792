"""Sums up the trips of each driver and rider who have met more than once."""

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.trips.clock_changes import DAY_S
from retrace.trips.clocks import has_only_ends
from retrace.trips.detectors import common
from retrace.trips.keys import hash_text
from retrace.trips.measures import (
    ROAD_TO_STRAIGHT_LINE,
    apart_m,
    durations_s,
    places_along,
    route_numbers,
    starts_s,
)
from retrace.trips.rows import filtered

SOON_S = 1_800.0
SHARES = 0, 0.5, 1
COLUMNS = ["row", "is_suspect", "driver_id", "rider_id", "start", "misdated", "clock"]
COLUMNS += ["lon", "lat", "t", "billed_m", "bonus"]


def has_pair(trips: pa.Table) -> np.ndarray:
    both = trips["rider_id"].is_valid().to_numpy() & trips["driver_id"].is_valid().to_numpy()
    return both & common.is_usable(trips)


def hashes(names: pa.ChunkedArray) -> np.ndarray:
    return hash_text(names, np.zeros(len(names), np.uint64)).view(np.int64)


def pair_hashes(trips: pa.Table) -> np.ndarray:
    return _paired(hashes(trips["rider_id"]), hashes(trips["driver_id"]))


def _paired(riders: np.ndarray, drivers: np.ndarray) -> np.ndarray:
    return 31 * riders + drivers


def sizes_m(trips: pa.Table, places: np.ndarray | None = None) -> np.ndarray:
    """About how far each trip went, from three fixes: a parked phone's jitter adds little."""
    first, middle, last = places_along(trips, *SHARES) if places is None else places
    size_m = ROAD_TO_STRAIGHT_LINE * (apart_m(first, middle) + apart_m(middle, last))
    # Two ends cannot show a round trip, but the meter does.
    return np.where(
        has_only_ends(trips), np.fmax(size_m, common.numbers(trips, "billed_m")), size_m
    )


def meetings(tiny_m: float, trips: pa.Table) -> pa.Table:
    """A few numbers for each trip that has a driver and a rider. `key` stands for the rider."""
    riders, drivers = hashes(trips["rider_id"]), hashes(trips["driver_id"])
    places, start_s = places_along(trips, *SHARES), starts_s(trips)
    columns = {
        "key": riders,
        "driver": drivers,
        "pair": _paired(riders, drivers),
        "route": route_numbers(places[0], places[-1]),
        "start_s": start_s,
        "end_s": start_s + np.nan_to_num(durations_s(trips)),
        "is_tiny": sizes_m(trips, places) < tiny_m,
        "bonus": np.nan_to_num(common.numbers(trips, "bonus")),
        "is_suspect": trips["is_suspect"],
    }
    return filtered(pa.table(columns), has_pair(trips))


def summed_up(meetings: pa.Table) -> pa.Table:
    """A row for each pair with several trips, from all the trips of some riders."""
    trips = meetings.to_pandas().rename(columns={"key": "rider"})
    rider = pd.factorize(trips.rider)[0]
    trips["rider_trips"] = np.bincount(rider)[rider]
    trips["rider_tiny"] = np.bincount(rider, trips.is_tiny)[rider]
    trips = trips[trips.pair.duplicated(keep=False)]
    trips = trips.iloc[np.lexsort([trips.end_s, trips.start_s, trips.pair])]
    is_first, day = trips.pair != trips.pair.shift(fill_value=0), np.floor(trips.start_s / DAY_S)
    trips = trips.assign(
        is_soon=~is_first & (trips.start_s - trips.end_s.shift() <= SOON_S),
        is_new_day=day.notna() & (is_first | (day != day.shift())),
    )
    pairs = trips.groupby("pair").agg(
        **{name: (name, "first") for name in ("driver", "rider", "rider_trips", "rider_tiny")},
        trips=("rider", "size"),
        dated=("start_s", "count"),
        tiny=("is_tiny", "sum"),
        soon=("is_soon", "sum"),
        days=("is_new_day", "sum"),
        routes=("route", "nunique"),
        bonus=("bonus", "sum"),
        suspects=("is_suspect", "sum"),
    )
    return pa.table({name: column.to_numpy() for name, column in pairs.reset_index().items()})
