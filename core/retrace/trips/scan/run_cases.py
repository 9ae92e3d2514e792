"""A scan's cases as its run keeps them: a row for each signal, and the trips that they show."""

import json
from collections.abc import Sequence
from dataclasses import fields

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.standing import FiledCase, FiledSignal
from retrace.trips.scan.versions import snapshots_of

MAX_CASES = 20_000
OWN = [each.name for each in fields(FiledCase) if each.name != "signals"]
SAID = ["detector", "kind", "score", "reason", "has_match"]
SIGNALS = pa.schema(
    dict.fromkeys(["case_id", "subject", "label", "driver_id", "rider_id"], "string")
    | dict.fromkeys(["device_id", "card"], "string")
    | dict.fromkeys(["detector", "kind", "reason", "details", "other_driver_id"], "string")
    | dict.fromkeys(["threshold", "amount", "score"], "float64")
    | {"lasting_key": "int64", "time_ms": "int64", "has_match": "bool"}
    | {"shown": pa.list_(pa.int64())}
)


def run_tables(cases: Sequence[FiledCase], trips: pa.Table) -> dict[str, pa.Table]:
    """`shown` lists a signal's trips by their `version`, and is the name of their table too."""
    rows = [
        {name: getattr(case, name) for name in OWN}
        | {name: getattr(signal, name) for name in SAID}
        | {
            "details": json.dumps(dict(signal.details)),
            "shown": [trip["version"] for trip in signal.snapshots],
            "other_driver_id": signal.snapshots[1].get("driver_id") if signal.has_match else None,
        }
        for case in cases[:MAX_CASES]
        for signal in case.signals
    ]
    signals = pa.Table.from_pylist(rows, SIGNALS)
    shown = pc.list_flatten(signals["shown"]).combine_chunks()
    return {"signals": signals, "shown": trips.filter(pc.is_in(trips["version"], shown))}


def case_frame(signals: pa.Table) -> pd.DataFrame:
    """A row for each case by its id, the most probable first, as its strongest signal has it."""
    cases = signals.drop_columns(["details", "shown", "lasting_key"]).to_pandas()
    cases = cases.drop_duplicates("case_id").set_index("case_id")
    time = pd.to_datetime(cases.pop("time_ms"), unit="ms", utc=True)
    return cases.rename(columns={"score": "probability", "reason": "reasons"}).assign(time=time)


def filed_case(signals: pa.Table, trips: pa.Table, case_id: str) -> FiledCase:
    rows, filed = signals.filter(pc.field("case_id") == case_id).to_pylist(), []
    for row in rows:
        at = pc.index_in(pa.array(row["shown"], pa.int64()), trips["version"].combine_chunks())
        said = {name: row[name] for name in SAID} | {"details": json.loads(row["details"])}
        snapshots = snapshots_of(trips.take(at.drop_null())) if at[:1].null_count == 0 else []
        said["has_match"] &= at[:2].null_count == 0
        filed.append(FiledSignal(**said, snapshots=snapshots, is_whole=not at.null_count))
    return FiledCase(**{name: rows[0][name] for name in OWN}, signals=filed)
