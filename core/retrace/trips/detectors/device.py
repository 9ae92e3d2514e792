"""The device detector: what a phone reports about its fixes shows that they are not from GPS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.evidence import Evidence, Table
from retrace.cases.signals import Signal
from retrace.engine.batches import Batches
from retrace.trips.detectors import common, shared_devices
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.common import numbers
from retrace.trips.measures import apart_m, fix_counts, places_along
from retrace.trips.rows import filtered
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.thresholds import WORTH_A_LOOK

Signs = dict[str, np.ndarray]
"""By the name of each sign, a number for each trip."""
FAKE_GPS = "Fake GPS"
FIELDS = ("mock_share", "accuracy_min", "altitude_missing", "speed_mean")
# No phone's receiver claims less than a metre. A fleet in which few do has other receivers.
BEST_ACCURACY_M, PHONE_ACCURACY_M = 0.9, 2.0
MIN_FIXES, MIN_SPAN_M = 8, 500.0
MIN_TRIPS, MIN_OWN_TRIPS, SAMPLE_TRIPS = 20, 3, 300_000
COLUMNS = [*FIELDS, "accuracy_max", "altitude_range", "device_id", "driver_id"]
COLUMNS += ["is_suspect", "set_aside", "lon", "lat", "t"]


@dataclass(frozen=True)
class Sign:
    label: str
    words: str
    points: float
    """A trip is flagged from 1."""
    is_habit_honest: bool = True
    """Whether a phone that usually shows it may just be built that way."""


SIGNS = {
    "mock": Sign("Mock-location flag", "the phone marked fixes as mock locations", 3.0, False),
    "accuracy": Sign("Accuracy under a metre", "it claims an accuracy no phone has", 1.2, False),
    "frozen_altitude": Sign("Frozen altitude", "its altitude never changes", 0.7),
    "missing_altitude": Sign("Missing altitude", "most of its fixes have no altitude", 0.7),
    "frozen_accuracy": Sign("Frozen accuracy", "its accuracy never changes", 0.4),
    "no_speed": Sign("No speed while moving", "it reports no speed while it moves", 0.5),
}
COUNTS = [f"{name}_{count}" for name in SIGNS for count in ("shown", "known")]
MEANINGS = {
    "This phone": "The share of the other trips of this device, or else driver, that show it.",
    "The fleet": "The share of the fleet's trips that show it.",
}


@dataclass(frozen=True)
class Habits:
    """How many trips show each sign, and of how many that is known."""

    fleet: dict[str, int]
    by_phone: pd.DataFrame
    """With the columns `COUNTS`."""

    def share(self, name: str) -> float:
        return self.fleet[f"{name}_shown"] / max(1, self.fleet[f"{name}_known"])

    def own_shares(self, trips: pa.Table, signs: Signs) -> Signs:
        """Among the other trips of each trip's phone. NaN if it has too few, or shows no sign."""
        counts = np.full((len(COUNTS), len(trips)), np.nan)
        if (shows := np.any([shown == 1 for shown in signs.values()], axis=0)).any():
            phones = _phones(trips).filter(shows).to_numpy()
            counts[:, shows] = self.by_phone.reindex(phones).to_numpy(float).T
        return {
            name: (shown - (signs[name] == 1)) / np.where(others >= MIN_OWN_TRIPS, others, np.nan)
            for name, shown, known in zip(SIGNS, counts[::2], counts[1::2], strict=True)
            for others in [known - ~np.isnan(signs[name])]
        }

    def points(self, signs: Signs, own_shares: Signs) -> np.ndarray:
        """A row for each sign. NaN where the field is missing, or the fleet is too small."""
        points = []
        for name, sign in SIGNS.items():
            weight: float | np.ndarray = sign.points
            if name != "mock" and self.fleet[f"{name}_known"] < MIN_TRIPS:
                weight = np.nan
            elif name == "accuracy" and self.fleet["coarse"] < 0.1 * self.fleet["accuracy_known"]:
                weight = 0.0
            elif sign.is_habit_honest:
                # It counts in full if the phone hardly ever shows it, and by half for a new phone.
                own = np.where(np.isnan(own_shares[name]), 0.5, 1 - 3 * own_shares[name]).clip(0)
                weight = sign.points * own * (1 - self.share(name))
            points.append(signs[name] * weight)
        return np.array(points)


class DeviceDetector:
    name = "device"
    columns: tuple[str, ...] = ()  # Any one of the device's fields will do.

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        count, suspects = common.count_trips(fleet, partial(common.has_any, [*FIELDS, "device_id"]))
        habits = fleet.learnt(self.name, partial(_learn, fleet.trips, count))
        if not suspects:
            return common.not_judged()
        totals, signals, notes = habits.fleet, [], []
        if not fleet.is_live or _shows_a_sign(fleet.delivered.collect()):
            if fleet.is_live:
                habits = replace(_learn(fleet.sharing("device_id", "driver_id"), 1), fleet=totals)
            found = common.map_suspects(fleet, partial(_showing_signs, habits)).sort_by("row")
            signals = [_signal(habits, trip) for trip in found.to_pylist()]
        if totals["mock_known"] >= MIN_TRIPS and habits.share("mock") > 0.9:
            signals = []
            notes.append(
                "Nearly every trip has the mock-location flag, so the device's fields flag none. "
                "Check what that column means."
            )
        elif totals["suspects"] and max(totals[f"{name}_known"] for name in SIGNS) < MIN_TRIPS:
            notes.append(
                f"Accuracy, altitude and speed are judged once {MIN_TRIPS} trips have them."
            )
        signals += shared_devices.find(fleet)
        usual = partial(_usual_scores, habits)
        return Detection(common.yielding_to(earlier, signals), usual, notes=tuple(notes))

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        if case["kind"] == shared_devices.SHARED_DEVICE:
            return shared_devices.explain(case, trips)
        trip = trips[:1].to_pylist()[0]
        values = {
            "mock": "{mock_share:.0%} of fixes",
            "accuracy": "at best {accuracy_min:.3g} m",
            "frozen_altitude": "changes by {altitude_range:.3g}",
            "missing_altitude": "{altitude_missing:.0%} of fixes",
            "frozen_accuracy": "{accuracy_min:.3g} to {accuracy_max:.3g} m",
            "no_speed": "mean speed {speed_mean:.3g}",
        }
        rows = [
            [sign.label, "Yes" if case[f"{name}_shown"] else "No", values[name].format(**trip)]
            + [_percent(case.get(f"{name}_{whose}")) for whose in ("phone", "fleet")]
            for name, sign in SIGNS.items()
            if pd.notna(case.get(f"{name}_shown"))
        ]
        table = pd.DataFrame(rows, columns=["Sign", "This trip", "Reported", *MEANINGS])
        return [Table(table, MEANINGS), *common.routes_map(trips[:1], ["This trip"])]


def _percent(share: float | None) -> str:
    return "" if pd.isna(share) else f"{share:.1%}"


def _has_fields(trips: pa.Table) -> np.ndarray:
    return common.has_any(FIELDS, trips) & common.is_usable(trips)


def _learn(trips: Batches, count: int) -> Habits:
    """`count` of the trips have a device's fields."""
    if not count:
        return Habits(
            dict.fromkeys([*COUNTS, "coarse", "suspects"], 0), pd.DataFrame(columns=COUNTS)
        )
    counts = trips.map(partial(_count_signs, SAMPLE_TRIPS / count)).collect().to_pandas()
    return Habits(
        counts.drop(columns="phone").sum().to_dict(), counts.groupby("phone")[COUNTS].sum()
    )


def _phones(trips: pa.Table) -> pa.ChunkedArray:
    return pc.coalesce(trips["device_id"], trips["driver_id"])


def _shows_a_sign(trips: pa.Table) -> bool:
    return any((shown == 1).any() for shown in _signs(trips).values())


def _signs(trips: pa.Table) -> Signs:
    """1 where a trip shows a sign, 0 where it does not, and NaN where that is unknown."""
    mock, best, missing, speed = (numbers(trips, name) for name in FIELDS)
    climb, worst = numbers(trips, "altitude_range"), numbers(trips, "accuracy_max")
    # A value may well stay the same while a car stands, or for a few fixes.
    fixes = fix_counts(trips)
    moves = (fixes >= MIN_FIXES) & (apart_m(*places_along(trips, 0, 1)) >= MIN_SPAN_M)
    signs = {
        "mock": (mock > 0, mock),
        "accuracy": (best < BEST_ACCURACY_M, best),
        "frozen_altitude": (moves & (climb == 0) & (missing < 0.5), climb),
        "missing_altitude": (missing >= 0.5, missing),
        "frozen_accuracy": (moves & (best == worst), best),
        "no_speed": (moves & (speed == 0), speed),
    }
    usable = common.is_usable(trips)
    return {
        name: np.where(usable & ~np.isnan(field), shown, np.nan)
        for name, (shown, field) in signs.items()
    }


def _count_signs(share: float, trips: pa.Table) -> pa.Table:
    """By phone, among the suspects and a sample of the other trips."""
    trips = filtered(
        trips.select(COLUMNS), common.is_suspect(trips) | common.in_sample(trips, share)
    )
    signs = _signs(trips)
    counts = {f"{name}_shown": signs[name] == 1 for name in SIGNS}
    counts |= {f"{name}_known": ~np.isnan(signs[name]) for name in SIGNS}
    counts["coarse"] = counts["accuracy_known"] & (
        numbers(trips, "accuracy_min") >= PHONE_ACCURACY_M
    )
    counts["suspects"] = _has_fields(trips) & common.is_suspect(trips)
    table = pa.table(counts | {"phone": _phones(trips)})
    sums = table.group_by("phone", use_threads=False).aggregate([(name, "sum") for name in counts])
    return sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])


def _showing_signs(habits: Habits, trips: pa.Table) -> pa.Table:
    """The suspects that are worth a look, with their signs and their phones' habits."""
    suspects = common.is_suspect(trips)
    own_shares = habits.own_shares(trips, signs := _signs(trips))
    points = habits.points(signs, own_shares)
    columns = {"row": trips["row"], "points": np.nansum(points, axis=0)}
    for name, its_points in zip(SIGNS, points, strict=True):
        parts = {"shown": signs[name], "points": its_points, "phone": own_shares[name]}
        columns |= {f"{name}_{part}": values for part, values in parts.items()}
    return pa.table(columns).filter(suspects & (_probability(columns["points"]) >= WORTH_A_LOOK))


def _probability(points: np.ndarray) -> np.ndarray:
    return np.interp(points, [0.5, 0.6, 1.0, 2.0, 3.0], [0.0, WORTH_A_LOOK, 0.5, 0.85, 0.95])


def _signal(habits: Habits, trip: Mapping[str, Any]) -> Signal:
    words = [sign.words for name, sign in SIGNS.items() if trip[f"{name}_points"] > 0]
    details = {
        f"{name}_{part}": value
        for name in SIGNS
        for part, value in [
            ("shown", trip[f"{name}_shown"]),
            ("phone", trip[f"{name}_phone"]),
            ("fleet", habits.share(name)),
        ]
        if not np.isnan(value)
    }
    score, reason = float(_probability(trip["points"])), f"{FAKE_GPS}: {'; '.join(words)}."
    return Signal(trip["row"], score, FAKE_GPS, reason, details=details)


def _usual_scores(habits: Habits, trips: pa.Table) -> np.ndarray:
    each = habits.points(signs := _signs(trips), habits.own_shares(trips, signs))
    points = np.where(np.isnan(each).all(axis=0), np.nan, np.nansum(each, axis=0))
    # Fewer missing altitudes than make a sign still rank a trip above one that lacks none.
    points = points + 0.2 * np.nan_to_num(numbers(trips, "altitude_missing"))
    has_device = trips["device_id"].is_valid().to_numpy() & common.is_usable(trips)
    return common.ranking_scores(np.where(has_device, np.nan_to_num(points), points).clip(None, 1))
