"""The demo's week: the simulated city with its replays, and a few cases of every other fraud."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.settings.trips import DemoSettings
from retrace.trips.clean import lengths_m
from retrace.trips.geometry import traces_of
from retrace.trips.simulator import forgeries
from retrace.trips.simulator.city import build_city
from retrace.trips.simulator.disguises import Trace
from retrace.trips.simulator.fleet import (
    fare_for,
    from_degrees,
    in_degrees,
    record,
    simulate_fleet,
)

Trip = dict[str, Any]
# A smaller city has too few trips for the detectors to learn from, and so gets replays only.
MIN_TRIPS = 500
FARM_TRIPS, SHARING_ACCOUNTS, DETOUR_SHARE = 12, 4, 0.4


def simulate_demo(settings: DemoSettings) -> pa.Table:
    """`planted` tells the kind of each fraud. With no replays asked for, the city is honest."""
    trips = simulate_fleet(settings)
    rider = trips["rider_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    # A rider whose number came up two or three times would be in two cars now and then.
    own_ids = pc.binary_join_element_wise(trips["rider_id"], trips["driver_id"], "-")
    is_casual = np.isin(np.bincount(rider)[rider], [2, 3])
    columns = dict(zip(trips.column_names, trips.columns, strict=True)) | {
        "rider_id": pc.if_else(is_casual, own_ids, trips["rider_id"]),
        "billed_km": (lengths_m(traces_of(trips)) / 1000).round(2),
        "device_id": pc.replace_substring(trips["driver_id"], "D", "P"),
        "is_mock": np.zeros(len(trips), bool),
        "planted": pc.if_else(trips["source_trip_id"].is_valid(), "replay", None),
    }
    trips = pa.table(columns)
    if len(trips) < MIN_TRIPS or not settings.replay_share:
        return trips
    changed = _Planter(trips, settings).plant()
    kept = trips.filter(~np.isin(np.arange(len(trips)), list(changed)))
    trips = pa.concat_tables([kept, pa.Table.from_pylist(list(changed.values()), trips.schema)])
    return trips.sort_by([("start_time", "ascending"), ("trip_id", "ascending")])


class _Planter:
    """Turns honest trips into frauds. It leaves replays and their sources as they are."""

    def __init__(self, trips: pa.Table, settings: DemoSettings) -> None:
        self.trips, self.fix_every_s = trips, settings.fix_every_s
        self.city = build_city(np.random.default_rng(settings.seed))
        self.junctions = self.city.points @ [1, 1j]
        self.streets = np.flatnonzero(self.city.speed_limits.max(axis=1) < 20)
        self.rng = np.random.default_rng([settings.seed, 1])
        is_source = pc.is_in(trips["trip_id"], trips["source_trip_id"].drop_null().unique())
        is_free = pc.and_(trips["planted"].is_null(), pc.invert(is_source))
        self.free = self.rng.permutation(np.flatnonzero(is_free))
        self.taken: dict[int, Trip] = {}

    def plant(self) -> dict[int, Trip]:
        """The changed trips, by row."""
        self._detours()
        self._farm()
        self._schedules()
        for _ in range(2):
            for kind, forge in (("invented", forgeries.invent), ("padded", forgeries.pad)):
                trip = self._take(kind)
                _drive(trip, forge(_trace(trip), self.rng))
            self._take("overcharged fare")["fare"] *= 2
            trip = self._take("overstated distance")
            trip["billed_km"] = round(1.6 * trip["billed_km"], 2)
            trip["fare"] = float(fare_for(1000 * trip["billed_km"]))
            self._take("fake GPS")["is_mock"] = True
        for number in range(SHARING_ACCOUNTS):
            self._take("shared device").update(driver_id=f"N{number + 1}", device_id="P000")
        return self.taken

    def _candidates(self, rows: np.ndarray) -> Iterator[tuple[int, Trip]]:
        for row in rows.tolist():
            if row not in self.taken:
                yield row, self.trips.slice(row, 1).to_pylist()[0]

    def _take(self, kind: str | None, far_from: Trip | None = None) -> Trip:
        """A trip of 3-8 km, which begins 4 km or more from both ends of the other, if one does."""
        ends = _trace(far_from).places[[0, -1]] if far_from else np.full(1, np.inf)
        suitable = (
            (row, trip)
            for row, trip in self._candidates(self.free)
            if 3 < trip["billed_km"] < 8 and abs(_trace(trip).places[0] - ends).min() > 4_000
        )
        row, trip = next(suitable, None) or next(self._candidates(self.free))
        self.taken[row] = trip | {"planted": kind, "rider_id": f"V{row}"}
        return self.taken[row]

    def _ride(self, *junctions: int) -> Trace:
        rides = np.column_stack([junctions[:-1], junctions[1:]])
        places, seconds = record(self.city, rides, self.fix_every_s, self.rng)
        gaps_s = np.diff(seconds.values)
        gaps_s[gaps_s <= 0] = max(15, self.fix_every_s)
        return Trace(places.values, seconds.values).with_gaps(gaps_s)

    def _detours(self) -> None:
        """The last driver goes by way of a junction that makes the trip about 1.8 times as long."""
        drivers = self.trips["driver_id"]
        theirs = pc.equal(drivers, pc.max(drivers)).to_numpy()
        rows = self.free[theirs[self.free]][: round(DETOUR_SHARE * theirs.sum())]
        places = self.junctions[self.streets]
        for row, trip in self._candidates(rows):
            ends = self.rng.choice(len(places), (50, 2))
            first, last = ends[abs(abs(np.diff(places[ends])) - 2_500).argmin()]
            via_m = abs(places - places[first]) + abs(places - places[last])
            via = abs(via_m / abs(places[last] - places[first]) - 1.8).argmin()
            self.taken[row] = trip | {"planted": "detour", "rider_id": f"V{row}"}
            _drive(self.taken[row], self._ride(*self.streets[[first, via, last]]))

    def _farm(self) -> None:
        """A new driver and a new rider go back and forth between two corners for an afternoon."""
        here = self.rng.choice(self.streets)
        there = self.streets[
            abs(abs(self.junctions[self.streets] - self.junctions[here]) - 500).argmin()
        ]
        trips = [self._take("farm") for _ in range(FARM_TRIPS)]
        start = min(trip["start_time"] for trip in trips)
        for trip in trips:
            trip.update(driver_id="F1", device_id="PF1", rider_id="R00000", start_time=start)
            _drive(trip, self._ride(here, there))
            here, there, start = there, here, _after(trip, trip["t"][-1] + 240)

    def _schedules(self) -> None:
        """Each is a second trip that a new driver, or a rider, cannot have made beside a first."""
        for driver, kind in (("J1", "impossible jump"), ("J2", "two places at once")):
            first = self._take(None)
            second = self._take(kind, far_from=first)
            second["start_time"] = _after(first, first["t"][-1] + 15 if driver == "J1" else 30)
            for trip in (first, second):
                trip.update(driver_id=driver, device_id=f"P{driver}")
        first = self._take(None)
        second = self._take("rider in two cars", far_from=first)
        second["rider_id"] = first["rider_id"]
        second.update(driver_id="J3", device_id="PJ3", start_time=_after(first, 30))


def _after(trip: Trip, seconds: float) -> datetime:
    return trip["start_time"] + timedelta(seconds=round(seconds))


def _trace(trip: Trip) -> Trace:
    return Trace(from_degrees(np.array(trip["lon"]), np.array(trip["lat"])), np.array(trip["t"]))


def _drive(trip: Trip, trace: Trace) -> None:
    """Gives a trip another trace, and the bill for it."""
    lon, lat = in_degrees(trace.places)
    length_m = abs(np.diff(trace.places)).sum()
    trip.update(lon=lon, lat=lat, t=trace.seconds)
    trip.update(billed_km=round(length_m / 1000, 2), fare=float(fare_for(length_m)))
