"""A fleet's earlier trips: those of its stored scans, and any that the user names."""

from datetime import datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.trips.dataset import Dataset
from core.workspace.store import Workspace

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
        for dataset_id in _scanned(workspace, fleet, (since, until)):
            found.append(Dataset.load(workspace, dataset_id).usable.filter(within))
    trips = pa.concat_tables(found)
    keys = pd.Series(pa.chunked_array(dataset.trips["key"].chunks + trips["key"].chunks).to_numpy())
    return trips.filter(~keys.duplicated().to_numpy()[len(dataset.trips) :])


def _scanned(workspace: Workspace, fleet: str, wanted: Period) -> list[str]:
    ids = []
    for run in reversed(workspace.runs.newest_first()):
        if (
            run.facts["kind"] == "scan"
            and run.facts["settings"]["fleet"] == fleet
            and run.facts["period"]
        ):
            first, last = map(datetime.fromisoformat, run.facts["period"])
            if first <= wanted[1] and last >= wanted[0]:
                ids.append(run.facts["dataset"])
    return list(dict.fromkeys(ids))
