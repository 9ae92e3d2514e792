"""A small fleet with known replays, and what a workspace then knows of it."""

from functools import cache

import pandas as pd

from retrace import DemoSettings
from retrace.trips.simulator.fleet import simulate_fleet

DAY = pd.Timedelta(days=1)


@cache
def week(trips=400, seed=21):
    """`source_trip_id` tells the replays."""
    return simulate_fleet(DemoSettings(trips, seed, replay_share=0.04)).to_pandas()


def replays(trips):
    return trips[trips.source_trip_id.notna()]


def open_cases(workspace):
    """Each open case's id with its kinds."""
    cases = workspace.cases().to_pandas()
    assert cases.case_id.is_unique
    return sorted(zip(cases.id, cases.kinds, strict=True))


def case_on(workspace, label):
    (case,) = workspace.cases("all").to_pandas().query("id == @label").itertuples()
    return case


def files_of(workspace, pattern="**/*"):
    return {path: path.read_bytes() for path in workspace.path.glob(pattern) if path.is_file()}
