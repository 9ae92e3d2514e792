"""Reads a fleet's stored trips: all of some days, or the few that a page shows."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from retrace.engine.session import Engine
from retrace.errors import DamagedError
from retrace.settings.cases import TRIPS
from retrace.store.fleets import FleetFolder
from retrace.store.history import Part
from retrace.store.reading import Stored, read_stored
from retrace.trips.scan.period import DAY_MS, Period
from retrace.trips.scan.versions import trip_schema

STREET_TRIPS, STREET_FILES = 30_000, 30


def parts_of(fleet: FleetFolder, period: Period) -> list[Part]:
    return fleet.history(TRIPS).parts(period.first_ms // DAY_MS, period.last_ms // DAY_MS)


def latest_period(fleet: FleetFolder) -> Period | None:
    """That of the latest delivery with dates."""
    dated = fleet.deliveries().dropna(subset="first_ms")
    dated = dated[dated.history == TRIPS]
    return Period(int(dated.first_ms.iloc[0]), int(dated.last_ms.iloc[0])) if len(dated) else None


def stored_trips(fleet: FleetFolder, parts: Sequence[Part], engine: Engine) -> Stored:
    return read_stored(fleet.history(TRIPS), parts, trip_schema(), engine)


def with_day(trips: pa.Table) -> pa.Table:
    """Adds the day under which the history keeps each trip."""
    return trips.append_column("day", [trips["order_ms"].to_numpy() // DAY_MS])


def trips_near(fleet: FleetFolder, time_ms: int | None) -> pa.Table:
    """Some of the trips nearest to a time, from which a map draws its streets."""
    history, day = fleet.history(TRIPS), (time_ms or 2**62) // DAY_MS
    parts = history.parts()
    found = [trip_schema().empty_table().select(["lon", "lat", "t"])]
    for reader in sorted(history.readers(parts), key=lambda each: abs(each.part.day - day))[
        :STREET_FILES
    ]:
        if sum(map(len, found)) < STREET_TRIPS:
            with suppress(DamagedError):
                found.append(reader.read(found[0].column_names).select(found[0].column_names))
    return pa.concat_tables(found)[: 2 * STREET_TRIPS]
