"""The detour detector. Riders make stops and roads close, so it accuses drivers, not trips."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.evidence import Evidence, Table, Text
from retrace.cases.signals import Party, Signal
from retrace.trips.detectors import common
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.detour import usual
from retrace.trips.detectors.detour.habits import Peers
from retrace.trips.detectors.detour.usual import Routes, UsualLengths, has_length
from retrace.trips.detectors.wording import distance, duration
from retrace.trips.measures import ROUTE_CELL_DEG, route_numbers
from retrace.trips.rows import filtered
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.thresholds import WORTH_A_LOOK

DETOURS = "Habitual detours"
MIN_TRIPS, SAMPLE_TRIPS = 200, 30_000
COUNTED_TRIPS = 500_000
"""Of more stored trips than this, a sample counts towards their drivers' shares."""
MIN_DRIVERS, MIN_OWN_TRIPS, MIN_DETOURS, HIGHEST = 5, 20, 5, 0.9
# A regular's way may be long for a reason that the fleet's other trips do not show.
MOST_ON_ONE_ROUTE = 2
SHOWN = 3
COLUMNS = ["row", "key", "is_suspect", "driver_id", "set_aside", "clock", "billed_m"]
COLUMNS += ["rider_id", "lon", "lat", "t"]


class DetourDetector:
    name = "detour"
    judges_people = True
    columns: tuple[str, ...] = ()

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        count, suspects = common.count_trips(fleet, has_length)
        lengths = fleet.learnt(self.name, partial(_learn, fleet, count))
        if not suspects:
            return common.not_judged()
        if not lengths:
            return common.not_judged(
                f"Detours are judged once the fleet has {MIN_TRIPS} trips to learn routes from."
            )
        scores = partial(_usual_scores, lengths)
        if fleet.is_live and not _has_detour(lengths, fleet.delivered.collect()):
            return Detection([], scores)

        # An invented or padded trace is no evidence of where its driver went.
        false = np.array(list(common.flagged_rows(earlier)), np.int64)
        kernel = partial(_measure, lengths, false, COUNTED_TRIPS / count)
        measured = fleet.sharing("driver_id").split(kernel, 2)
        counts, found = (each.collect().to_pandas() for each in measured)
        found = found.assign(excess_m=found.length_m - found.usual_m)
        found = found.sort_values(["excess_m", "key"], ascending=False)
        drivers = _by_driver(counts, found)
        if not (known := fleet.learnt("peers' detours", partial(_peers, drivers))):
            note = f"A driver's detours are judged once the fleet has {MIN_DRIVERS} drivers."
            return Detection([], scores, notes=(note,) * bool(len(drivers)))
        peers, usual_share = known
        chances = HIGHEST * peers.habit_probabilities(*drivers[["counted", "trips"]].to_numpy().T)
        is_enough = (drivers.counted >= MIN_DETOURS) & (drivers.trips >= MIN_OWN_TRIPS)
        drivers["score"] = np.where(is_enough, chances, chances * WORTH_A_LOOK)
        drivers = drivers[drivers.suspects > 0]
        accused = found[found.driver_id.isin(drivers.index[drivers.score >= WORTH_A_LOOK])]
        signals = [
            _signal(name, drivers.loc[name], theirs, usual_share)
            for name, theirs in accused.groupby("driver_id")
        ]
        return Detection(signals, scores, drivers.score)

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        lengths_m, usual_m = case["detour_lengths_m"], case["detour_usual_m"]
        own = trips[: len(lengths_m)].select(["trip_id", "start"]).to_pandas()
        table = {
            "Trip": own.trip_id,
            "Start (UTC)": own.start.dt.strftime("%d %b %H:%M").fillna(""),
            "Length": list(map(distance, lengths_m)),
            "Usual for its ends": list(map(distance, usual_m)),
        }
        count, judged = case["detour_count"], case["detour_trips"]
        shares = [
            [
                f"{count:.0f} of {judged:,.0f}",
                f"{count / judged:.1%}",
                f"{case['detour_peers']:.1%}",
            ]
        ]
        names = [f"Detour {name}" for name in own.trip_id]
        names += ["A trip of usual length"] * (len(trips) - len(own))
        meaning = (
            f"Trips of {usual.LOWEST_RATIO:g} to {usual.HIGHEST_RATIO:g} times the usual length "
            f"for their two ends, and at least {distance(usual.LEAST_EXCESS_M)} longer, "
            f"with no wait of {duration(usual.WAIT_S)}."
        )
        return [
            Table(
                pd.DataFrame(shares, columns=["Detours", "This driver", "All drivers"]),
                {"Detours": meaning},
            ),
            Text("The longest detours, beside trips of usual length with nearly the same ends:"),
            *common.routes_map(trips, names),
            Table(pd.DataFrame(table)),
        ]


def _learn(fleet: FleetTrips, count: int) -> UsualLengths | None:
    """From the fleet's `count` trips that have a length."""
    if count < MIN_TRIPS:
        return None
    sample = fleet.trips.map(partial(_sample, SAMPLE_TRIPS / count)).collect().sort_by("key")
    first, last = (
        sample[f"{end}_lon"].to_numpy() + 1j * sample[f"{end}_lat"].to_numpy() for end in "ab"
    )
    routes = Routes(first, last, sample["length_m"].to_numpy())
    return UsualLengths.learn(routes, sample["row"].to_numpy())


def _has_detour(lengths: UsualLengths, trips: pa.Table) -> bool:
    routes = Routes.of(trips)
    return bool(usual.is_detour(routes.length_m, lengths.of(routes)[0]).any())


def _by_driver(counts: pd.DataFrame, detours: pd.DataFrame) -> pd.DataFrame:
    """Each driver's `trips`, `suspects` and `detours`, and how many of those are `counted`."""
    drivers, counted = counts.groupby("driver_id").sum(), detours
    for same in ("route", "shifted_route", "rider_id"):
        counted = counted[~(counted.groupby(["driver_id", same]).cumcount() >= MOST_ON_ONE_ROUTE)]
    for name, theirs in (("detours", detours), ("counted", counted)):
        drivers[name] = theirs.driver_id.value_counts().reindex(drivers.index, fill_value=0)
    return drivers


def _peers(drivers: pd.DataFrame) -> tuple[Peers, float] | None:
    """With the share of all their trips that are detours. None if there are too few drivers."""
    if len(drivers) < MIN_DRIVERS:
        return None
    counts = drivers[["counted", "trips"]].to_numpy().T
    return Peers.of(*counts), drivers.detours.sum() / drivers.trips.sum()


def _sample(share: float, trips: pa.Table) -> pa.Table:
    trips = filtered(trips.select(COLUMNS), has_length(trips) & common.in_sample(trips, share))
    first, last, length_m = Routes.of(trips)
    ends = {"a_lon": first.real, "a_lat": first.imag, "b_lon": last.real, "b_lat": last.imag}
    return pa.table(ends | {"length_m": length_m, "row": trips["row"], "key": trips["key"]})


def _measure(
    lengths: UsualLengths, false: np.ndarray, share: float, trips: pa.Table
) -> list[pa.Table]:
    """Each driver's number of judged trips, and the detours among them."""
    chosen = common.is_suspect(trips) | common.in_sample(trips, share)
    trips = filtered(trips.select(COLUMNS), chosen)
    routes = Routes.of(trips)
    usual_m, examples = lengths.of(routes)
    judged = ~np.isnan(usual_m) & trips["driver_id"].is_valid().to_numpy()
    judged &= ~np.isin(trips["row"].to_numpy(), false)
    found = {name: trips[name] for name in ("row", "key", "driver_id", "rider_id")}
    found |= {"length_m": routes.length_m, "usual_m": usual_m, "example": examples}
    found["route"] = route_numbers(routes.first, routes.last)
    half = ROUTE_CELL_DEG * (0.5 + 0.5j)  # A door may lie on the edge of a cell.
    found["shifted_route"] = route_numbers(routes.first + half, routes.last + half)
    is_long = judged & usual.is_detour(routes.length_m, usual_m)
    detours = pa.table(found).filter(is_long).filter(~usual.has_wait(trips.filter(is_long)))
    return [common.count_by_driver(trips, judged), detours]


def _signal(name: str, driver: pd.Series, detours: pd.DataFrame, peers: float) -> Signal:
    count, shown = len(detours), detours.drop_duplicates("route")[:SHOWN]
    reason = (
        f"{DETOURS}: {count:,} of driver {name}'s {driver.trips:,.0f} trips "
        f"({count / driver.trips:.0%}) are far longer than is usual for their ends, against "
        f"{peers:.0%} in the fleet. Together they add {distance(detours.excess_m.sum())}."
    )
    details = {
        "detour_count": count,
        "detour_trips": float(driver.trips),
        "detour_peers": peers,
        "detour_lengths_m": shown.length_m.tolist(),
        "detour_usual_m": shown.usual_m.tolist(),
    }
    related = tuple(dict.fromkeys([*shown.row.tolist(), *shown.example.tolist()]))
    return Signal(
        Party(name), float(driver.score), DETOURS, reason, related, details, has_match=False
    )


def _usual_scores(lengths: UsualLengths, trips: pa.Table) -> np.ndarray:
    routes = Routes.of(trips)
    return common.ranking_scores(usual.strengths(routes.length_m, lengths.of(routes)[0]))
