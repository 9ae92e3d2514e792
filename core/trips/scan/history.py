"""A fleet's earlier trips: those of its stored scans, and any that the user names."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.defaults import memory_bytes
from core.engine.session import Engine
from core.engine.slices import Pieces, Slices, together
from core.errors import RetraceError
from core.ragged import to_numpy
from core.trips.dataset import Dataset
from core.trips.keys import hash_text
from core.trips.pieces import among, recorded_keys, repeats
from core.workspace.store import Stored, Workspace

Period = tuple[datetime, datetime]
# Earlier trips have negative rows. Each file or scan of them gets this many.
ROWS_EACH = 2**40
# A scan takes about five times the room of its trips.
MEMORY_SHARE = 1 / 8


@dataclass(frozen=True)
class Extent:
    """How many usable trips there are, and when the first and the last began."""

    count: int
    period: Period | None

    @classmethod
    def of(cls, trips: Pieces) -> "Extent":
        def measure(piece: pa.Table) -> pa.Table:
            start = piece["start"].filter(piece["set_aside"].is_null())
            edges = pa.array(list(pc.min_max(start).as_py().values()), start.type)
            return pa.table({"count": [len(start), 0], "start": edges})

        measures = trips.map(measure).collect()
        first, last = pc.min_max(measures["start"]).as_py().values()
        return cls(pc.sum(measures["count"]).as_py(), first and (first, last))

    @property
    def dates(self) -> list[str]:
        return [moment.isoformat() for moment in self.period or ()]


def stored_trips(
    workspace: Workspace, fleet: str, days: int, period: Period | None, leave_out: str | None
) -> Iterator[Slices]:
    """The trips of each of the fleet's scans, from `days` before the period to its end."""
    if days and period:
        since, until = period[0] - timedelta(days), period[1]
        within = (pc.field("start") >= since) & (pc.field("start") <= until)
        room_bytes = MEMORY_SHARE * memory_bytes()
        for scan in _scans(workspace, fleet, (since, until)):
            if scan.facts["dataset"] != leave_out:
                trips = Dataset.load(workspace, scan.facts["dataset"]).trips.filter(within)
                if (room_bytes := room_bytes - trips.nbytes) < 0:
                    raise RetraceError(
                        f"The fleet's trips of {days} days do not fit this machine's memory. Check "
                        "fewer (--history-days), or have Spark read them (--history URL)."
                    )
                yield Slices.of(trips)


def earlier_trips(engine: Engine, uploaded: Pieces, count: int, found: list[Pieces]) -> Pieces:
    """Each trip that was found once, and none that is among the `count` uploaded ones."""

    def renumber(first: int, trips: pa.Table) -> pa.Table:
        trips = trips.filter(trips["set_aside"].is_null())
        return trips.set_column(trips.column_names.index("row"), "row", pc.add(trips["row"], first))

    numbered = [
        trips.map(partial(renumber, (number - len(found)) * ROWS_EACH))
        for number, trips in enumerate(found)
    ]
    earlier = reduce(partial(together, engine), numbered)
    both, count = together(engine, earlier, uploaded), count + Extent.of(earlier).count
    again = np.concatenate([repeats(both, count, key) for key in (recorded_keys, _identities)])
    return earlier.map(lambda trips: trips.filter(pc.invert(among(trips, again))))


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
    keys = hash_text(trips["trip_id"], to_numpy(start).view(np.uint64))
    return hash_text(trips["driver_id"], keys).view(np.int64)


def _scans(workspace: Workspace, fleet: str, wanted: Period) -> list[Stored]:
    """The latest scan of each dataset that reaches into the period, the newest first."""
    latest: dict[str, Stored] = {}
    for run in workspace.runs.newest_first("scan"):
        facts = run.facts
        if facts["settings"]["fleet"] == fleet and facts["period"] and "in_place" not in facts:
            first, last = map(datetime.fromisoformat, facts["period"])
            if first <= wanted[1] and last >= wanted[0]:
                latest.setdefault(facts["dataset"], run)
    return list(latest.values())
