"""Turns a scan's signals into standing cases, and ends the signals that no longer hold."""

import sqlite3
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.signals import Party, Signal
from retrace.cases.standing import (
    DRIVER,
    PAIR,
    SIMULATED,
    TRIP,
    FiledCase,
    FiledSignal,
    Snapshot,
    file_cases,
    people_case_id,
    retire_signals,
)
from retrace.store.fleets import FleetFolder
from retrace.trips.scan.fleet import Changes
from retrace.trips.scan.period import DAY_MS, Period
from retrace.trips.scan.scores import Scoreboard
from retrace.trips.scan.thresholds import FLAGGED, WORTH_A_LOOK
from retrace.trips.scan.versions import snapshots_of, trip_case

CORRECTED = "The trip was corrected.", "The trip that it matched was corrected."
WITHDRAWN = "Its delivery was withdrawn.", "The delivery of the trip that it matched was withdrawn."
JUDGED_AGAIN = "It was judged again, beside other trips."


def cases_of(
    board: Scoreboard, fleet_name: str, simulated: bool
) -> tuple[list[FiledCase], pa.Table]:
    """The cases that are worth a look, the most probable first, and the trips that they show."""
    likely = {
        subject: {name: signal for name, signal in signals.items() if signal.score >= WORTH_A_LOOK}
        for subject, signals in board.signals.items()
    }
    every = [signal for signals in likely.values() for signal in signals.values()]
    rows = [row for signal in every for row in (*_shown(signal), *signal.flags)]
    trips = board.fleet.take(np.array(rows, np.int64))
    snapshots = dict(zip(trips["row"].to_pylist(), snapshots_of(trips), strict=True))
    # A detector may look at an earlier trip only to understand a suspect.
    judged = set(trips["row"].filter(pc.or_(trips["is_suspect"], trips["follows_new"])).to_pylist())
    cases = [
        _case(subject, signals, snapshots, fleet_name, simulated)
        for subject, signals in likely.items()
        if signals and (isinstance(subject, Party) or subject in judged)
    ]
    cases.sort(key=lambda case: (-case.signals[0].score, case.time_ms or 0, case.case_id))
    return cases, trips


@dataclass(frozen=True)
class Filing:
    """The fleet's current signals near a delivery, and the trips that the delivery changes."""

    signals: pd.DataFrame
    changed: np.ndarray
    """The lasting keys of the stored versions that are corrected or withdrawn."""
    changed_drivers: set[str]
    causes: tuple[str, str]
    window: Period | None

    @classmethod
    def of(
        cls,
        fleet: FleetFolder,
        period: Period | None,
        days: int,
        changed: pd.DataFrame | None,
        causes: tuple[str, str],
    ) -> "Filing":
        window = period and period.widened(days * DAY_MS, days * DAY_MS)
        signals = fleet.cases.current_signals()
        changed = signals[:0] if changed is None else changed
        drivers = set(changed.driver_id.dropna())
        return cls(
            signals,
            changed.lasting_key.to_numpy(np.int64),
            drivers,
            causes,
            window if days else None,
        )

    def changes(self, first_ms: int | None) -> Changes:
        """`first_ms` is the order of the earliest version that came or went, if any did."""
        signals, first_ms = self.signals, first_ms if self.window else None
        doubted = signals.other.isin(self.changed)
        if first_ms and self.window:
            doubted |= signals.time_ms.between(first_ms, self.window.last_ms)
        people = signals.driver_id[signals.subject.isin([DRIVER, PAIR])]
        return Changes(
            first_ms,
            signals.lasting_key[doubted & (signals.subject == TRIP)].to_numpy(np.int64),
            sorted(self.changed_drivers.intersection(people)),
        )

    def ended(self, board: Scoreboard | None) -> pd.DataFrame:
        """The signals that rest on a changed trip, or that a scan was able to judge again."""
        signals = self.signals
        is_own_changed = signals.lasting_key.isin(self.changed)
        is_own_changed |= self._are_on_people() & signals.driver_id.isin(self.changed_drivers)
        is_judged = self._are_judged(board) if board and len(signals) else is_own_changed
        conditions = [is_own_changed, signals.other.isin(self.changed), is_judged]
        causes = np.select(
            [it.to_numpy(bool) for it in conditions], [*self.causes, JUDGED_AGAIN], ""
        )
        return signals.assign(cause=causes)[causes != ""]

    def _are_on_people(self) -> pd.Series:
        """Only a signal whose trips lie within the scan's days counts."""
        is_within = self.signals.time_ms.between(*self.window or (1, 0))
        return self.signals.subject.isin([DRIVER, PAIR]) & is_within

    def _are_judged(self, board: Scoreboard) -> pd.Series:
        signals, names = self.signals, ["lasting_key", "is_suspect"]
        keys = pa.array(
            pd.concat([signals.lasting_key, signals.other]).dropna().unique(), pa.int64()
        )
        seen = board.fleet.trips.map(
            lambda trips: trips.select(names).filter(pc.is_in(trips["lasting_key"], keys))
        )
        seen = seen.collect().to_pandas()
        # Without its match, or without any history, a scan cannot tell that a signal is wrong.
        has_grounds = signals.other.isin(seen.lasting_key) | signals.other.isna() & bool(
            self.window
        )
        is_judged = signals.lasting_key.isin(seen.lasting_key[seen.is_suspect]) & has_grounds
        for name, (_, detection) in board.detections.items():
            if (scores := detection.driver_scores) is not None:
                theirs = signals.driver_id.isin(scores.dropna().index)
                is_judged |= self._are_on_people() & (signals.detector == name) & theirs
        return is_judged


def file(database: sqlite3.Connection, ended: pd.DataFrame, cases: list[FiledCase]) -> None:
    """A signal that is raised again stays current, with its new score and evidence."""
    retire_signals(database, ended)
    file_cases(database, cases)


def _shown(signal: Signal) -> tuple[int, ...]:
    subject = signal.subject
    return signal.related if isinstance(subject, Party) else (subject, *signal.related)


def _case(
    subject: int | Party,
    signals: dict[str, Signal],
    snapshots: dict[int, Snapshot],
    fleet_name: str,
    simulated: bool,
) -> FiledCase:
    filed: dict[int, FiledSignal] = {}
    for name, it in signals.items():  # One that corrected another stands under both detectors.
        shown = [snapshots[row] for row in _shown(it)]
        signal = FiledSignal(
            name, it.kind, it.score, it.reason, shown, it.match is not None, it.details
        )
        filed.setdefault(id(it), signal)
    if not isinstance(subject, Party):
        return trip_case(list(filed.values()), simulated)
    driver, rider = subject
    trips = [snapshots[row] for it in signals.values() for row in it.flags or it.related]
    fares = {trip["row"]: trip["fare"] for trip in trips if trip.get("fare") is not None}
    kind = DRIVER if rider is None else PAIR
    return FiledCase(
        SIMULATED * simulated + people_case_id(kind, fleet_name, *filter(None, subject)),
        kind,
        driver if rider is None else f"{driver} and {rider}",
        FLAGGED,
        list(filed.values()),
        driver_id=driver,
        rider_id=rider,
        amount=sum(fares.values()) if fares else None,
        time_ms=min((trip["start"] for trip in trips if trip.get("start")), default=None),
    )
