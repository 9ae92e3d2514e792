"""The fare detector: a bill beyond what the trace measures, or a fare far above the tariff."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.evidence import Evidence, Table
from retrace.cases.signals import Signal
from retrace.engine.batches import partitions_for
from retrace.trips.detectors import common
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.fare import meters, tariffs
from retrace.trips.detectors.fare.bills import Bills, Excess, bills_of, has_bill
from retrace.trips.detectors.fare.meters import Meter
from retrace.trips.detectors.fare.surges import NEAR_S, surges
from retrace.trips.detectors.fare.tariffs import Tariffs
from retrace.trips.detectors.wording import distance, duration
from retrace.trips.measures import starts_s
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.period import Period

DISTANCE, TIME, FARE = "Overstated distance", "Overstated time", "Overcharged fare"
CHECKS = {"distance": DISTANCE, "time": TIME, "fare": FARE}
WORDS = {"distance": distance, "time": duration, "fare": "{:,.2f}".format}
SAMPLE_TRIPS = 20_000
AT_LIMIT, HIGHEST = 0.55, 0.9
MEANINGS = {
    "Expected": "What the fleet usually bills for such a trace, or by its tariff for such a trip.",
    "Highest honest": "The limit, from how much the fleet's bills vary.",
}
COLUMNS = ["row", "key", "driver_id", "start", "misdated", "clock", "lon", "lat", "t", "fixes_wild"]
COLUMNS += ["fare", "billed_m", "billed_s", "surge", "tariff"]


@dataclass(frozen=True)
class Billing:
    """What is usual in a fleet. A part that it has too few trips for is missing."""

    odometer: Meter | None
    timer: Meter | None
    tariffs: Tariffs

    @classmethod
    def learn(cls, bills: Bills) -> "Billing":
        odometer = Meter.learn(bills.billed_m, bills.traced_m)
        return cls(odometer, Meter.learn(bills.billed_s, bills.clock_s), Tariffs.learn(bills))

    def check(self, bills: Bills) -> dict[str, Excess]:
        checks = {"distance": self.odometer.distances(bills)} if self.odometer else {}
        checks |= {"time": self.timer.durations(bills)} if self.timer else {}
        return checks | ({"fare": self.tariffs.fares(bills)} if self.tariffs.tariffs else {})


class FareDetector:
    name = "fare"
    columns: tuple[str, ...] = ()  # Any one of the billed amounts will do.

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        count, suspects = common.count_trips(fleet, has_bill)
        billing, notes = fleet.learnt(self.name, partial(_learn, fleet, count))
        if not (suspects and billing):
            return common.not_judged(*notes * bool(suspects))
        usual = partial(_usual_scores, billing)
        if not (beyond := common.map_suspects(fleet, partial(_beyond_limits, billing))):
            return Detection([], usual, notes=notes)
        found = _without_surges(fleet, billing, beyond.sort_by("row").to_pandas())
        for check in CHECKS:
            many = (found[f"{check}_strength"] > 1).sum()
            if fleet.learnt(f"{check} is off", partial(common.is_widespread, many, suspects)):
                found[f"{check}_strength"] = np.nan
                notes += (
                    f"The billed {check} of {many:,} trips is far above what is usual in this "
                    "fleet. None is flagged for it: check the column's unit.",
                )
        signals = [signal for bill in found.to_dict("records") if (signal := _signal(bill))]
        return Detection(common.yielding_to(earlier, signals), usual, notes=notes)

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        rows = [
            [check.capitalize(), *(words(case[f"{check}_{part}"]) for part in Excess._fields)]
            for check, words in WORDS.items()
            if pd.notna(case.get(f"{check}_limit"))
        ]
        table = pd.DataFrame(rows, columns=["", "Billed", *MEANINGS])
        return [Table(table, MEANINGS), *common.routes_map(trips[:1], ["This trip"])]


def _learn(fleet: FleetTrips, count: int) -> tuple[Billing | None, tuple[str, ...]]:
    """From the fleet's `count` trips with a bill. The notes say what could not be learnt."""
    few = f"Meters are judged once {meters.MIN_TRIPS} trips have one, and a trace or clock."
    if not count:
        return None, (few,)
    sample = fleet.trips.map(partial(_sample, SAMPLE_TRIPS / count)).collect()
    billing = Billing.learn(bills_of(sample.sort_by("key")))
    lacks_tariff = sample["fare"].null_count < len(sample) and not billing.tariffs.tariffs
    notes = (f"Fares are judged once a tariff has {tariffs.MIN_TRIPS} fares.",) * lacks_tariff
    if billing.odometer or billing.timer or billing.tariffs.tariffs:
        return billing, notes
    return None, notes or (few,)


def _sample(share: float, trips: pa.Table) -> pa.Table:
    return trips.select(COLUMNS).filter(has_bill(trips) & common.in_sample(trips, share))


def _bills(trips: pa.Table, chosen: np.ndarray) -> Bills:
    return bills_of(trips if chosen.all() else trips.select(COLUMNS).filter(chosen))


def _beyond_limits(billing: Billing, trips: pa.Table) -> pa.Table:
    """The suspects that fail a check, with the amounts of all checks."""
    bills = _bills(trips, has_bill(trips) & common.is_suspect(trips))
    checks, unknown = billing.check(bills), Excess(*np.full((3, len(bills)), np.nan))
    columns = {name: getattr(bills, name) for name in ("row", "start_s", "traced_m", "clock_s")}
    for check in CHECKS:
        excess = checks.get(check, unknown)
        amounts = excess._asdict() | {"strength": excess.strength}
        columns |= {f"{check}_{part}": values for part, values in amounts.items()}
    return pa.table(columns).filter(np.any([each.strength > 1 for each in checks.values()], axis=0))


def _without_surges(fleet: FleetTrips, billing: Billing, found: pd.DataFrame) -> pd.DataFrame:
    """Raises the expected fares to what the other drivers charged there and then."""
    high = found[(found.fare_strength > 1) & found.start_s.notna()]
    if not len(high):
        return found
    slots = np.unique(np.floor(high.start_s.to_numpy() / NEAR_S) + np.array([[-1], [0], [1]]))
    kernel = partial(_around, billing.tariffs, slots, high.row.to_numpy())
    period = Period(int(1000 * NEAR_S * slots[0]), int(1000 * NEAR_S * (slots[-1] + 1)))
    around = fleet.during(period).flat_map(
        lambda number, trips: [(number, kernel(trips))] if _in_slots(slots, trips).any() else []
    )
    factors = around.by_key(partitions_for(fleet.count), _surges).collect().to_pandas()
    factor = found.row.map(factors.set_index("row").factor).fillna(1)
    fares = Excess(found.fare_billed, found.fare_expected * factor, found.fare_limit * factor)
    return found.assign(
        fare_expected=fares.expected, fare_limit=fares.limit, fare_strength=fares.strength
    )


def _in_slots(slots: np.ndarray, trips: pa.Table) -> np.ndarray:
    return pc.is_in(pa.array(np.floor(starts_s(trips) / NEAR_S)), pa.array(slots)).to_numpy(False)


def _around(known: Tariffs, slots: np.ndarray, high: np.ndarray, trips: pa.Table) -> pa.Table:
    """The trips of these half-hours, under their day as `key`. Those near midnight are in both."""
    bills = _bills(trips, has_bill(trips) & _in_slots(slots, trips))
    place, start_s = bills.place, bills.start_s
    columns = {"row": bills.row, "start_s": start_s, "lon": place.real, "lat": place.imag}
    columns |= {"driver": bills.driver}
    table = pa.table(columns | {"ratio": bills.fare / known.fares(bills).expected})
    before, day, after = (
        np.floor((start_s + shift_s) / 86_400).astype(np.int64) for shift_s in (-NEAR_S, 0, NEAR_S)
    )
    own = table.append_column("key", [day]).append_column("is_high", [np.isin(bills.row, high)])
    guest = table.append_column("key", [before + after - day])
    guest = guest.append_column("is_high", [np.zeros(len(day), bool)]).filter(before != after)
    return pa.concat_tables([own, guest])


def _surges(around: pa.Table) -> pa.Table:
    bills = around.sort_by([("start_s", "ascending"), ("ratio", "ascending")]).to_pandas()
    bills["place"] = bills.lon + 1j * bills.lat
    high = bills[bills.is_high]
    return pa.table({"row": high.row, "factor": surges(high, bills.drop_duplicates("row"))})


def _signal(bill: Mapping[Any, float]) -> Signal | None:
    failed = [check for check in CHECKS if bill[f"{check}_strength"] > 1]
    if not failed:
        return None
    sentences = []
    for check in failed:
        billed, expected = (
            WORDS[check](bill[f"{check}_{part}"]) for part in ("billed", "expected")
        )
        if check == "fare":
            basis = f"the fleet's tariff gives {expected}"
        elif check == "time":
            basis = f"the trip lasted {duration(bill['clock_s'])}"
        else:
            basis = f"the trace measures {distance(bill['traced_m'])}"
        sentences.append(f"{CHECKS[check]}: {billed} was billed, and {basis}.")
    strength = max(bill[f"{check}_strength"] for check in failed)
    score = HIGHEST - (HIGHEST - AT_LIMIT) / strength
    made = [check for check in CHECKS if np.isfinite(bill[f"{check}_strength"])]
    names = [f"{check}_{part}" for check in made for part in Excess._fields]
    details = {name: bill[name] for name in names}
    return Signal(int(bill["row"]), score, CHECKS[failed[0]], " ".join(sentences), details=details)


def _usual_scores(billing: Billing, trips: pa.Table) -> np.ndarray:
    strength, chosen = np.full(len(trips), np.nan), has_bill(trips)
    checks = billing.check(_bills(trips, chosen)).values()
    # A fare beyond the limit has no signal only if it is part of a surge or of a faulty file.
    strength[chosen] = np.fmax.reduce([each.strength for each in checks]).clip(None, 1)
    return common.ranking_scores(strength)
