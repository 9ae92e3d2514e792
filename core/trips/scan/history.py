"""A fleet's earlier trips: those of its stored scans, and any that the user names."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.ragged import to_numpy
from core.trips.dataset import Dataset
from core.trips.keys import hash_text
from core.workspace.store import Stored, Workspace

Period = tuple[datetime, datetime]


def period_of(trips: pa.Table) -> Period | None:
    edges = pc.min_max(trips["start"]).as_py()
    return edges["min"] and (edges["min"], edges["max"])


def earlier_trips(
    dataset: Dataset, workspace: Workspace, fleet: str, days: int, named: Dataset | None
) -> pa.Table:
    """Each trip once, and none that is in the upload itself."""
    found = [dataset.usable.slice(0, 0), *([named.usable] if named else [])]
    if days and (period := period_of(dataset.usable)):
        since, until = period[0] - timedelta(days), period[1]
        within = (pc.field("start") >= since) & (pc.field("start") <= until)
        for scan in _scans(workspace, fleet, (since, until)):
            if scan.facts["dataset"] != dataset.id:
                found.append(Dataset.load(workspace, scan.facts["dataset"]).usable.filter(within))
    trips = pa.concat_tables(found)
    if not len(trips):
        return trips
    both = pa.concat_tables([dataset.trips, trips])
    repeats = pd.Series(_identities(both)).duplicated() | both["key"].to_pandas().duplicated()
    return trips.filter(~repeats.to_numpy()[len(dataset.trips) :])


def driver_history(workspace: Workspace, scan: Stored, driver: str) -> pd.DataFrame:
    """A driver's trips and their scores, in one scan and in the fleet's earlier scans."""
    settings, scans = scan.facts["settings"], [scan]
    if scan.facts["period"] and settings["history_days"]:
        first, last = map(datetime.fromisoformat, scan.facts["period"])
        scans += _scans(
            workspace, settings["fleet"], (first - timedelta(settings["history_days"]), last)
        )
    found = []
    for run in scans:
        trips = workspace.datasets.get(run.facts["dataset"]).table(
            "trips", ["key", "trip_id", "driver_id", "start"]
        )
        trips = trips.append_column("probability", run.table("scores", ["fraud_probability"])[0])
        found.append(trips.filter(pc.field("driver_id") == driver))
    return pa.concat_tables(found).to_pandas().drop_duplicates("key")


def _identities(trips: pa.Table) -> np.ndarray:
    """Id, driver and start: another export of a trip may round its fixes differently."""
    start = pc.coalesce(trips["start"].cast(pa.int64()), trips["key"])
    return hash_text(
        trips["driver_id"], hash_text(trips["trip_id"], to_numpy(start).view(np.uint64))
    )


def _scans(workspace: Workspace, fleet: str, wanted: Period) -> list[Stored]:
    """The latest scan of each dataset that reaches into the period, the newest first."""
    latest: dict[str, Stored] = {}
    for run in workspace.runs.newest_first("scan"):
        facts = run.facts
        if facts["settings"]["fleet"] == fleet and facts["period"]:
            first, last = map(datetime.fromisoformat, facts["period"])
            if first <= wanted[1] and last >= wanted[0]:
                latest.setdefault(facts["dataset"], run)
    return list(latest.values())
