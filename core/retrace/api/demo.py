"""The demo: a month of a simulated fleet, with a backlog, verdicts, a rule and a list."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.api.workspace import Workspace
from retrace.arrays.tables import replaced
from retrace.cases.queue import subjects_of
from retrace.cases.standing import TRIP
from retrace.cases.verdicts import FRAUD, LEGITIMATE
from retrace.io.raw import RawTable
from retrace.settings.cases import ALLOW, ESCALATED, LIVE, OPEN, WAITING, Condition, ListEntry, Rule
from retrace.settings.trips import DemoSettings, ScanSettings
from retrace.store.fleets import SIMULATED
from retrace.trips.columns import Reading
from retrace.trips.dataset import load_trips
from retrace.trips.scan.run import ScanRun
from retrace.trips.simulator.frauds import simulate_demo

HOUR_S, DAY_S, WEEKS = 3_600, 86_400, 4
BACKLOG_DAYS = 9
REVIEWERS = ["Simulated reviewer A", "Simulated reviewer B"]
RULE = Rule("Runs of short trips", [Condition("length_m", "<", 1_000)], "driver_id", more_than=1)


def open_demo(workspace: Workspace) -> ScanRun:
    """Scans the month up to yesterday. The first time, simulated reviewers work on its cases."""
    trips, folder = _month(simulate_demo(DemoSettings())), workspace.store.fleets[SIMULATED]
    dataset = replace(
        load_trips([(RawTable.of("Simulated city", trips), Reading())]), simulated=True
    )
    with folder.in_turn():
        is_new = folder.rules.current().empty
        if is_new:
            with folder.committing():
                pass
            folder.rules.save(RULE, LIVE, REVIEWERS[0])
    run = workspace.fleet(SIMULATED).scan(dataset, ScanSettings(history_days=0))
    if is_new:
        _review(workspace, trips.select(["trip_id", "planted"]).drop_null()["trip_id"].to_pylist())
    return run


def _month(week: pa.Table) -> pa.Table:
    """Each hour is followed by three more, so trips keep their order, and their gaps within it."""
    start_s = week["start_time"].cast(pa.int64()).to_numpy()
    hours, within_s = np.divmod(start_s - start_s.min() // DAY_S * DAY_S, HOUR_S)
    first_s = (int(pd.Timestamp.now("UTC").timestamp()) // DAY_S - 7 * WEEKS) * DAY_S
    start_s = first_s + WEEKS * hours * HOUR_S + within_s
    return replaced(week, start_time=pa.array(start_s, week["start_time"].type))


def _review(workspace: Workspace, planted: list[str]) -> None:
    """As if each day had been scanned at its end, and most older cases decided the day after."""
    fleet, desk, store = workspace.fleet(SIMULATED), workspace.desk, workspace.store
    with store.fleets[SIMULATED].committing() as database:
        day_after = "strftime('%Y-%m-%dT00:00:00Z', time_ms / 1000, 'unixepoch', '+1 day')"
        database.execute(
            f"UPDATE cases SET opened = {day_after} WHERE opened NOT NULL AND subject != 'payment'"
        )
    cases = fleet.queue().cases()
    cases = cases[(cases.status == OPEN) & (cases.subject == TRIP)].sort_values("time")
    old = cases[cases.opened < pd.Timestamp.now("UTC") - pd.Timedelta(days=BACKLOG_DAYS)]
    for number, subject in enumerate(subjects_of(old)):
        if number % 7:
            at = old.opened.iloc[number] + pd.Timedelta(hours=9, seconds=70 * number)
            verdict = FRAUD if subject.label in planted else LEGITIMATE
            store.verdicts.record(
                [subject], verdict, "", REVIEWERS[number // 3 % 2], at.isoformat()
            )
    for case_id, state in zip(old.index[::7], (WAITING, ESCALATED), strict=False):
        desk.take(case_id, by=REVIEWERS[0])
        desk.set_state(case_id, state, by=REVIEWERS[0])
    shuttle = ListEntry(
        ALLOW, "driver_id", cases.driver_id.value_counts().index[-1], "A test driver"
    )
    fleet.lists.add(shuttle, by=REVIEWERS[1])
