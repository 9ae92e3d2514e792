"""Reads a fleet's stored trips, and writes what a delivery adds to them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches, Numbered
from retrace.engine.defaults import memory_bytes
from retrace.engine.session import Engine
from retrace.errors import DamagedError, RetraceError
from retrace.store.fleets import FleetFolder
from retrace.store.history import Part, Reader
from retrace.trips.scan.period import DAY_MS, Period
from retrace.trips.scan.versions import case_id_of, conformed, trip_schema

TRIPS = "trips"
# A scan takes about three times the room of its files. Any more of them stay on Spark.
MEMORY_SHARE = 1 / 5
ROWS_EACH = 2**32
"""The rows of each stored part are numbered from a negative multiple of this."""
STREET_TRIPS, STREET_DAYS = 30_000, 7
PROFILE_DAYS = 30


@dataclass(frozen=True)
class StoredTrips:
    trips: Batches
    damage: list[str]
    """A message for each file that could not be read. Its trips are missing."""


def parts_of(fleet: FleetFolder, period: Period) -> list[Part]:
    return fleet.history(TRIPS).parts(period.first_ms // DAY_MS, period.last_ms // DAY_MS)


def latest_period(fleet: FleetFolder) -> Period | None:
    """That of the latest delivery with dates."""
    dated = fleet.deliveries().query("history == @TRIPS").dropna(subset="first_ms")
    return Period(int(dated.first_ms.iloc[0]), int(dated.last_ms.iloc[0])) if len(dated) else None


def read_stored(fleet: FleetFolder, parts: Sequence[Part], engine: Engine) -> StoredTrips:
    """The current trips of these parts. If they do not fit here, Spark's workers read the files."""
    readers, schema = fleet.history(TRIPS).readers(parts), trip_schema()
    sizes = [reader.path.stat().st_size if reader.path.exists() else 0 for reader in readers]
    numbers = Batches.of(pa.table({"reader": np.arange(len(readers)), "bytes": np.array(sizes)}))
    is_local = sum(sizes) <= MEMORY_SHARE * memory_bytes()
    numbers = numbers.distribute(Engine(None)) if is_local else numbers.on_spark(engine)
    read = numbers.flat_map(partial(_read, readers, schema)).cache()
    trips, damage = (read.flat_map(partial(_numbered, number)) for number in range(2))
    messages = sorted(set(damage.collect()["damage"].to_pylist()))
    return StoredTrips(Batches.of(trips.collect()) if is_local else trips, messages)


def _read(
    readers: list[Reader], schema: pa.Schema, _: int, chosen: pa.Table
) -> Iterator[Numbered]:
    """A kernel. It gives trips under the number 0, and messages about damage under 1."""
    damage = []
    yield 0, schema.empty_table()
    for number, size in zip(*chosen.to_pydict().values(), strict=True):
        if size and not readers[number].folder.exists():
            raise RetraceError(
                f"The fleet's history does not fit this machine's memory, and Spark's workers "
                f"cannot read it in {readers[number].folder}. Put the `workspace` on a file "
                "system that they share, or check fewer days (`history_days`)."
            )
        try:
            trips = readers[number].read()
        except DamagedError as error:
            damage.append(str(error))
        else:
            rows = np.arange(len(trips)) + (number - len(readers)) * ROWS_EACH
            yield 0, conformed(schema, trips.append_column("row", [rows]))
    yield 1, pa.table({"damage": pa.array(damage, pa.string())})


def _numbered(wanted: int, number: int, table: pa.Table) -> list[Numbered]:
    return [(number, table)] * (number == wanted)


def with_day(trips: pa.Table) -> pa.Table:
    """Adds the day under which the history keeps each trip."""
    return trips.append_column("day", [trips["order_ms"].to_numpy() // DAY_MS])


def trips_near(fleet: FleetFolder, time_ms: int | None) -> pa.Table:
    """Some of the trips nearest to a time, from which a map draws its streets."""
    history, day = fleet.history(TRIPS), (time_ms or 2**62) // DAY_MS
    parts = history.parts(day - STREET_DAYS, day + STREET_DAYS) or history.parts()
    found = [trip_schema().empty_table().select(["lon", "lat", "t"])]
    for reader in sorted(history.readers(parts), key=lambda each: abs(each.part.day - day)):
        if sum(map(len, found)) < STREET_TRIPS:
            with suppress(DamagedError):
                found.append(reader.read(found[0].column_names).select(found[0].column_names))
    return pa.concat_tables(found)[: 2 * STREET_TRIPS]


def driver_history(fleet: FleetFolder, driver: str, time_ms: int | None) -> pd.DataFrame:
    """A driver's trips within a month of a time, each with the `probability` of its case, or 0."""
    history, day = fleet.history(TRIPS), (time_ms or 2**62) // DAY_MS
    names = ["lasting_key", "trip_id", "driver_id", "start"]
    found = [trip_schema().empty_table().select(names)]
    for reader in history.readers(history.parts(day - PROFILE_DAYS, day + PROFILE_DAYS)):
        with suppress(DamagedError):
            found.append(reader.read(names[1:]).select(names).filter(pc.field(names[2]) == driver))
    trips = pa.concat_tables(found).to_pandas().sort_values("start", ignore_index=True)
    ids = [[case_id_of(key, kind) for key in trips.lasting_key.tolist()] for kind in (False, True)]
    cases = fleet.cases.some([*ids[0], *ids[1]])
    scores = cases.probability[cases.is_current]
    return trips.assign(probability=np.fmax(*(scores.reindex(each, fill_value=0) .to_numpy() for each in ids)))
