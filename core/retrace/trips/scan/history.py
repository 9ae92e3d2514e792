"""Reads a fleet's stored trips: all of some days, or the few that a page shows."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.session import Engine
from retrace.errors import DamagedError
from retrace.store.fleets import FleetFolder
from retrace.store.history import Part
from retrace.store.reading import Stored, read_stored
from retrace.trips.scan.period import DAY_MS, Period
from retrace.trips.scan.versions import case_id_of, trip_schema

TRIPS = "trips"
STREET_TRIPS, STREET_DAYS = 30_000, 7
PROFILE_DAYS = 30


def parts_of(fleet: FleetFolder, period: Period) -> list[Part]:
    return fleet.history(TRIPS).parts(period.first_ms // DAY_MS, period.last_ms // DAY_MS)


def latest_period(fleet: FleetFolder) -> Period | None:
    """That of the latest delivery with dates."""
    dated = fleet.deliveries().query("history == @TRIPS").dropna(subset="first_ms")
    return Period(int(dated.first_ms.iloc[0]), int(dated.last_ms.iloc[0])) if len(dated) else None


def stored_trips(fleet: FleetFolder, parts: Sequence[Part], engine: Engine) -> Stored:
    return read_stored(fleet.history(TRIPS), parts, trip_schema(), engine)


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
    return trips.assign(
        probability=np.fmax(*(scores.reindex(each, fill_value=0).to_numpy() for each in ids))
    )
