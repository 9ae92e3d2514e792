"""The columns by which a fleet's history tells a trip's versions apart, and their snapshots."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.arrays import ragged
from retrace.arrays.tables import replaced
from retrace.cases.standing import SIMULATED, TRIP, FiledCase, FiledSignal, Snapshot
from retrace.io.raw import RawTable
from retrace.store.reading import conformed
from retrace.trips.columns import Reading
from retrace.trips.dataset import REPAIRS, load_trips
from retrace.trips.keys import hash_text
from retrace.trips.scan.period import Period, put_in_order
from retrace.trips.scan.thresholds import FLAGGED

ADDED = pa.schema(
    {
        "order_ms": "int64",
        "misdated": "bool",
        "lasting_key": "int64",  # The `key` of the trip's first version.
        "version": "int64",  # A hash of all that is known of this version.
        "delivery": "int64",
        "arrival": "int64",
        "retimed_from": "int64",
        "retimed_by_ms": "int64",
    }
)
ARRIVAL_BITS = 44
# These say where a row stood and how it was cleaned. A trip's own id is part of its `key`.
NOT_CONTENT = {"file", "line", "row", "trip_id", "set_aside", "reordered", *REPAIRS, *ADDED.names}


@cache
def trip_schema() -> pa.Schema:
    """The columns of a dataset, as reading a trip gives them, and the history's own."""
    trip = pa.table({"lon": [[1.0, 1.001]], "lat": [[1.0, 1.0]], "t": [[0.0, 60.0]]})
    dataset = load_trips([(RawTable.of("trip", trip), Reading())])
    return pa.unify_schemas([dataset.trips.schema, ADDED])


def stamped(schema: pa.Schema, delivery: int, period: Period | None, trips: pa.Table) -> pa.Table:
    """A dataset's trips as those of a delivery, each taken for a trip that is new to the fleet.

    One that was scored live has its `lasting_key` already.
    """
    none = np.zeros(len(trips), np.int64)
    columns = {
        "lasting_key": trips["lasting_key" if "lasting_key" in trips.column_names else "key"],
        "version": versions_of(trips),
        "delivery": none + delivery,
        "arrival": trips["row"].to_numpy() + (delivery << ARRIVAL_BITS),
    }
    trips = put_in_order(period, trips.drop_columns({*ADDED.names} & {*trips.column_names}))
    columns |= {"retimed_from": none, "retimed_by_ms": none}
    trips = pa.table([*trips.columns, *columns.values()], [*trips.column_names, *columns])
    return conformed(schema, trips)


def versions_of(trips: pa.Table) -> np.ndarray:
    """A blank cell adds nothing, so a new column changes no stored trip's version."""
    versions = np.zeros(len(trips), np.uint64)
    for name in set(trips.column_names) - NOT_CONTENT:
        if (column := trips[name]).null_count < len(column):
            hashes = pd.util.hash_array(_bits(column) + _seed(name))
            versions += hashes * column.is_valid().to_numpy() if column.null_count else hashes
    return versions.view(np.int64)


def origins_of(trips: pa.Table) -> np.ndarray:
    """A number for each file of each delivery."""
    deliveries = ragged.to_numpy(trips["delivery"]).view(np.uint64)
    return hash_text(trips["file"], deliveries).view(np.int64)


def case_id_of(lasting_key: int, simulated: bool) -> str:
    """Verdicts are filed under it, so this must never change."""
    return f"{SIMULATED * simulated}trip-{lasting_key % 2**64:016x}"


def snapshots_of(trips: pa.Table) -> list[Snapshot]:
    names = [name for name in trip_schema().names if name in trips.column_names]
    trips = trips.select([name for name in names if trips[name].null_count < len(trips)])
    for each in trips.schema:
        if pa.types.is_timestamp(each.type):
            trips = replaced(trips, **{each.name: trips[each.name].cast(pa.int64())})
    return trips.to_pylist()


def trips_of(snapshots: Sequence[Snapshot]) -> pa.Table:
    return pa.Table.from_pylist(list(snapshots), trip_schema())


@cache
def _seed(name: str) -> np.ndarray:
    return pd.util.hash_array(np.array([name], object))


def _bits(column: pa.ChunkedArray) -> np.ndarray:
    """64 bits for each cell. Those of a list are its numbers' sum."""
    if pa.types.is_string(column.type):
        return hash_text(column, np.zeros(len(column), np.uint64))
    if pa.types.is_list(column.type):
        offsets, numbers = ragged.from_arrow(column)
        sums = np.zeros(len(numbers) + 1, np.uint64)
        np.cumsum(numbers.astype(float, copy=False).view(np.uint64), out=sums[1:])
        return np.diff(sums[offsets])
    if pa.types.is_floating(column.type):
        return column.to_numpy().astype(float).view(np.uint64)
    return column.cast(pa.int64()).fill_null(0).to_numpy().view(np.uint64)


def trip_case(signals: list[FiledSignal], simulated: bool) -> FiledCase:
    """The case on the trip that these signals show first."""
    trip = signals[0].snapshots[0]
    return FiledCase(
        case_id_of(trip["lasting_key"], simulated),
        TRIP,
        trip["trip_id"],
        FLAGGED,
        signals,
        *map(trip.get, ("lasting_key", "driver_id", "rider_id", "fare", "start", "device_id")),
    )
