"""Passes a request's trips through the reader of files, so that both give the same trip."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.live.scorer import LIVE
from retrace.store.journal import Row
from retrace.trips.columns import Reading
from retrace.trips.dataset import prepare
from retrace.trips.roles import ENDS, ROLES

TEXT, NUMBER = pa.string(), pa.float64()
# For each field of a request, its role and its type.
FIELDS = {
    "trip_id": ("id", TEXT),
    "driver_id": ("driver", TEXT),
    "rider_id": ("rider", TEXT),
    "start_time": ("time", NUMBER),
    "end_time": ("end-time", NUMBER),
    "t": ("fix-times", pa.list_(NUMBER)),
    "billed_m": ("distance", NUMBER),
    "billed_s": ("duration", NUMBER),
    "device_id": ("device", TEXT),
    "tariff": ("tariff", TEXT),
    "mock": ("mock", pa.list_(pa.bool_())),
    **{name: (name, NUMBER) for name in ("fare", "bonus", "surge", *ENDS)},
    **{name: (name, pa.list_(NUMBER)) for name in ("lon", "lat", "accuracy", "altitude", "speed")},
}


def read_trips(items: Sequence[Row]) -> pa.Table:
    """As a dataset has them. Trips with the same fields are read together."""
    alike: dict[tuple[str, ...], list[int]] = {}
    records = list(map(_record, items))
    for row, record in enumerate(records):
        alike.setdefault(tuple(record), []).append(row)
    tables = [
        _read(names, [records[row] for row in rows]).append_column("row", [np.array(rows)])
        for names, rows in alike.items()
    ]
    return tables[0] if len(tables) == 1 else pa.concat_tables(tables).sort_by("row")


def _record(item: Row) -> Row:
    record = {name: cell for name, cell in item.items() if name in FIELDS}
    record["start_time"] = item["start_time"].timestamp()
    if isinstance(record.get("mock"), bool):
        record["mock"] = [record["mock"]]
    if not item["has_trace"]:
        lon, lat, (first_s, last_s) = (record.pop(name) for name in ("lon", "lat", "t"))
        record |= zip(ENDS, (lon[0], lat[0], lon[1], lat[1]), strict=True)
        record["end_time"] = record["start_time"] + last_s - first_s
    return record


def _read(names: Sequence[str], records: list[Row]) -> pa.Table:
    table = pa.Table.from_pylist(records, pa.schema({name: FIELDS[name][1] for name in names}))
    roles = dict.fromkeys(ROLES, "") | {FIELDS[name][0]: name for name in names}
    reading = Reading(
        roles, parse_options=ParseOptions("."), settled=True, distance_unit="m", duration_unit="s"
    )
    return prepare(RawTable.of(LIVE, table), reading)[0]
