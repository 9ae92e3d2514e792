"""The collusion detector: a driver and a rider, or a small group, farm trips for bonuses."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.evidence import Chart, Evidence, Table
from retrace.cases.signals import Party, Signal
from retrace.engine.batches import partitions_for
from retrace.trips.detectors import common
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.collusion import farms, pairs
from retrace.trips.detectors.collusion.pairs import has_pair, hashes, pair_hashes, sizes_m
from retrace.trips.detectors.wording import distance, duration
from retrace.trips.measures import durations_s
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.thresholds import FLAGGED

FARM = "Farmed trips"
MIN_TRIPS, SAMPLE_TRIPS, SHOWN = 100, 20_000, 20
# A tiny trip is no longer than this share of the fleet's median one, nor than this.
TINY_SHARE, TINY_M = 0.35, 2_000.0
PEOPLE = ["driver_id", "rider_id", "set_aside", "is_suspect"]
FIGURES = ["trips", "expected", "rider_trips", "tiny", "soon", "days", "bonus", "regular_share"]


class CollusionDetector:
    name = "collusion"
    judges_people = True
    columns: tuple[str, ...] = ("driver_id", "rider_id")

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        count, suspects = common.count_trips(fleet, has_pair)
        usual = fleet.learnt(self.name, partial(_learn, fleet, count))
        if not suspects:
            return common.not_judged()
        if not usual:
            return common.not_judged(
                f"Collusion is judged once the fleet has {MIN_TRIPS} trips with a rider."
            )
        drivers = fleet.learnt("drivers with riders", partial(_drivers, fleet))
        if fleet.is_live and not _may_be_farmed(fleet, usual["tiny_m"]):
            return Detection([], partial(_usual_scores, {}))
        meetings = fleet.sharing("rider_id").map(partial(pairs.meetings, usual["tiny_m"]))
        met = meetings.by_key(partitions_for(count), pairs.summed_up).collect().to_pandas()
        # Other riders matter only if their tiny trips may join them to the suspects' group.
        if (others := fleet.lessons.get("tiny pairs")) is not None:
            met = pd.concat([met, others[~others.rider.isin(met.rider)]], ignore_index=True)
        bonded = farms.judge(met, drivers.trips, usual["usual_bonus"], fleet.learnt)
        tiny = met[met.pair.isin(bonded.pair[bonded.is_tiny_group])]
        fleet.lessons["tiny pairs"] = tiny.assign(suspects=0)
        accused = bonded[(bonded.score > 0) & (bonded.suspects > 0)]
        signals = _signals(fleet, accused, usual)

        # Short of a signal, a pair ranks by its trips, of which tiny and rapid ones count double.
        strength = (bonded.trips + bonded.tiny + bonded.soon) / (4 * farms.MIN_TRIPS)
        scores = pd.Series(common.ranking_scores(strength.to_numpy().clip(0, 1)), bonded.pair)
        highest = (
            bonded.score.where(bonded.score > 0, scores.to_numpy()).groupby(bonded.driver).max()
        )
        judged = drivers[drivers.suspects > 0].reset_index().set_index("driver_id")
        return Detection(
            common.yielding_to(earlier, signals),
            partial(_usual_scores, scores.to_dict()),
            judged.driver.map(highest).fillna(_lowest()),
        )

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        count = case["farm_trips"]
        rows = [
            ("Trips together", f"{count:.0f}", f"{case['farm_expected']:.2g} by chance"),
            (
                "Share of the riders' trips",
                f"{count / case['farm_rider_trips']:.0%}",
                f"{case['farm_regular_share']:.0%} of drivers have a regular with a third as many",
            ),
            (
                f"Trips under {distance(case['tiny_m'])}",
                f"{case['farm_tiny'] / count:.0%}",
                f"{case['usual_tiny']:.0%}",
            ),
        ]
        if case["farm_days"]:
            rows.append(("Trips a day", f"{count / case['farm_days']:.1f}", "2 for a commuter"))
            rows.append(
                (f"Within {duration(pairs.SOON_S)} of the last", f"{case['farm_soon']:.0f}", "")
            )
        if case["usual_bonus"]:
            own, usual = case["farm_bonus"] / count, case["usual_bonus"]
            rows.append(("Bonus for each trip", f"{own:,.2f}", f"{usual:,.2f}"))
        listed = trips.select(["trip_id", "start"]).to_pandas()
        table = {
            "Trip": listed.trip_id,
            "Start (UTC)": listed.start.dt.strftime("%d %b %H:%M").fillna(""),
            "About": [distance(each) for each in sizes_m(trips)],
            "Lasted": ["" if np.isnan(each) else duration(each) for each in durations_s(trips)],
        }
        return [
            Table(pd.DataFrame(rows, columns=["", "These people", "The fleet"])),
            *common.routes_map(trips, listed.trip_id.tolist()),
            *_timeline(np.array(case["farm_hours"], float), case["farm_expected"]),
            Table(pd.DataFrame(table)),
        ]


def _timeline(hours: np.ndarray, expected: float) -> list[Chart]:
    if len(hours) < 2:
        return []
    lines = {
        "This pair": np.arange(1.0, len(hours) + 1),
        "By chance": expected * hours / max(hours[-1], 1e-9),
    }
    return [Chart("Hours since their first trip", "Trips so far", hours, lines)]


def _learn(fleet: FleetTrips, count: int) -> dict[str, float] | None:
    """From the fleet's `count` trips with a driver and a rider."""
    if count < MIN_TRIPS:
        return None
    sample = fleet.trips.map(partial(_sample, SAMPLE_TRIPS / count)).collect().to_pandas()
    tiny_m = min(TINY_M, TINY_SHARE * sample.size_m.median())
    return {
        "tiny_m": tiny_m,
        "usual_tiny": (sample.size_m < tiny_m).mean(),
        "usual_bonus": sample.bonus.fillna(0).sort_values().mean(),
    }


def _drivers(fleet: FleetTrips) -> pd.DataFrame:
    """By the hash of each `driver_id`, their `trips` with a rider and the `suspects` among them."""
    counts = fleet.trips.map(lambda some: common.count_by_driver(some, has_pair(some))).collect()
    counts = counts.append_column("driver", [hashes(counts["driver_id"])]).to_pandas()
    return counts.groupby("driver").agg({"driver_id": "first", "trips": "sum", "suspects": "sum"})


def _may_be_farmed(fleet: FleetTrips, tiny_m: float) -> bool:
    """A quick test that nearly all honest trips fail, and no farmed one."""
    new, trips = fleet.delivered.collect(), fleet.sharing("rider_id", columns=PEOPLE).collect()
    riders, every_pair = hashes(trips["rider_id"]), pair_hashes(trips)
    own = hashes(new["rider_id"]), pair_hashes(new), sizes_m(new) < tiny_m, has_pair(new)
    return any(
        farms.may_be_accused(every_pair[riders == rider], pair, is_tiny)
        for rider, pair, is_tiny, is_judged in zip(*own, strict=True)
        if is_judged
    )


def _sample(share: float, trips: pa.Table) -> pa.Table:
    trips = trips.select(pairs.COLUMNS).filter(has_pair(trips) & common.in_sample(trips, share))
    return pa.table({"size_m": sizes_m(trips), "bonus": common.numbers(trips, "bonus")})


def _trips_of(wanted: np.ndarray, trips: pa.Table) -> pa.Table:
    names = ["row", "key", "order_ms", "start", "is_suspect", "driver_id", "rider_id"]
    pair = pair_hashes(trips)
    return (
        trips.select(names)
        .append_column("pair", [pair])
        .filter(has_pair(trips) & np.isin(pair, wanted))
    )


def _signals(fleet: FleetTrips, accused: pd.DataFrame, usual: dict[str, float]) -> list[Signal]:
    if not len(accused):
        return []
    trips = fleet.sharing("rider_id").map(partial(_trips_of, accused.pair.to_numpy())).collect()
    theirs = (
        trips.sort_by([("order_ms", "ascending"), ("key", "ascending")]).to_pandas().groupby("pair")
    )
    signals = []
    for farm in accused.to_dict("records"):
        own = theirs.get_group(farm["pair"])
        hours = (own.start - own.start.min()).dropna().dt.total_seconds() / 3600
        details = {f"farm_{name}": float(farm[name]) for name in FIGURES} | usual
        party = Party(own.driver_id.iloc[0], own.rider_id.iloc[0])
        signals.append(
            Signal(
                party,
                farm["score"],
                FARM,
                _reason(party, farm, usual["tiny_m"]),
                tuple(own.row[-SHOWN:].tolist()),
                details | {"farm_hours": sorted(hours)},
                has_match=False,
                flags=tuple(own.row[own.is_suspect].tolist()) if farm["score"] >= FLAGGED else (),
            )
        )
    return signals


def _reason(party: Party, farm: Mapping[Any, Any], tiny_m: float) -> str:
    who = f"driver {party.driver_id} and rider {party.rider_id}"
    if (people := farm["drivers"] + farm["riders"]) > 2:
        who += f" are in a group of {people} who"
    chance = "less than one" if farm["expected"] < 1 else f"{farm['expected']:.0f}"
    sentences = [
        f"{FARM}: {who} made {farm['trips']:,} trips together, where chance gives {chance}."
    ]
    if farm["is_tiny"]:
        sentences.append(f"{farm['tiny']:,} of them are under {distance(tiny_m)}.")
    else:
        sentences.append(f"The rider has {farm['rider_trips'] - farm['trips']:,} other trips.")
    if farm["is_rapid"]:
        sentences.append(f"They made {farm['dated'] / farm['days']:.0f} a day.")
    if farm["is_paid"]:
        sentences.append(f"They earned {farm['bonus']:,.2f} in bonuses.")
    return " ".join(sentences)


def _lowest() -> float:
    return float(common.ranking_scores(np.zeros(1))[0])


def _usual_scores(by_pair: Mapping[int, float], trips: pa.Table) -> np.ndarray:
    scores = common.looked_up(by_pair, pair_hashes(trips), _lowest())
    return np.where(has_pair(trips), scores, np.nan)
