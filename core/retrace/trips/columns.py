"""Which column of a file plays which role, and whatever else it takes to read trips from it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import InputError, RetraceError, UnclearError
from retrace.io import values
from retrace.io.crs import crs_of
from retrace.io.headers import is_unnamed, listing, named_like
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.trips.reading import units
from retrace.trips.reading.details import can_be_read, is_written_as_time
from retrace.trips.reading.guessing import DETAIL_ROLES, guess_columns, is_row_per_fix, rivals
from retrace.trips.reading.normalise import normalise
from retrace.trips.reading.order import is_lat_first
from retrace.trips.reading.positions import Frame, read_axis, unit_of_integers, unit_of_polylines
from retrace.trips.reading.routes import (
    ENCODED,
    OBJECTS,
    Notation,
    Routes,
    notation_of,
    point_notation_of,
)
from retrace.trips.reading.time_columns import is_clock
from retrace.trips.roles import ENDS, ROLES

UNITS = ["distance_unit", "duration_unit", "position_unit"]
OPTIONS = [*ROLES, "order", "coordinates", "crs", "fix_every", *UNITS, *ParseOptions().options()]
UNIT_SAMPLE_BYTES = 2**21
SAMPLE_FIXES = 20_000


@dataclass(frozen=True)
class Reading:
    """What the user has said about a file. Whatever is left out is guessed."""

    roles: Mapping[str, str] = field(default_factory=dict)
    lat_first: bool | None = None
    parse_options: ParseOptions = field(default_factory=ParseOptions)
    fix_every_s: float | None = None
    gcj02: bool = False
    settled: bool = False
    distance_unit: str | None = None
    duration_unit: str | None = None
    frame: Frame = field(default_factory=Frame)
    points_count_seconds: bool = False
    """Whether the last number of each point of a route is a time even if it is no epoch."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Reading":
        """From the fields of `TripColumns` and `ReadOptions`, or a page's choices."""
        named = {name.replace("_", "-"): choice for name, choice in options.items()}
        return cls(
            {role: named[role] for role in ROLES if named.get(role) is not None},
            options["order"] == "lat-lon" if options.get("order") else None,
            ParseOptions.of(options),
            options.get("fix_every"),
            options.get("coordinates") == "gcj02",
            distance_unit=options.get("distance_unit"),
            duration_unit=options.get("duration_unit"),
            frame=Frame(options.get("position_unit"), options.get("crs") or None),
        )

    @property
    def columns(self) -> dict[str, str]:
        """The roles that have a column."""
        return {role: name for role, name in self.roles.items() if name}

    @property
    def has_only_ends(self) -> bool:
        """Whether the table gives each trip's pick-up and drop-off, and no trace."""
        return all(map(self.roles.get, ENDS))


def settle(raw: RawTable, reading: Reading) -> Reading:
    """A reading with every guess made, so that all batches are read in the same way."""
    if reading.settled:
        return reading
    table, roles = raw.table, guess_columns(raw, reading.roles)
    for role, names in rivals(raw, roles).items():
        if role not in reading.roles:
            doubt = f"The columns {listing(names)} could each be the {ROLES[role].label.lower()}."
            raise UnclearError(doubt, role, {name: name for name in names})
    _check(table, roles)
    parse_options = _settle_parse_options(table, roles, reading.parse_options)
    lat_first = reading.lat_first
    is_unnamed_pair = is_unnamed(roles.get("lon", "")) and roles["lon"] != roles["lat"]
    if is_unnamed_pair and not {"lon", "lat"} & set(reading.roles):
        if lat_first is None:
            pair = (values.sample(table[roles[role]]) for role in ("lon", "lat"))
            lat_first = is_lat_first(*map(read_axis, pair))
        if lat_first:
            roles["lon"], roles["lat"] = roles["lat"], roles["lon"]
    roles = dict.fromkeys(ROLES, "") | roles
    reading = replace(
        reading, roles=roles, lat_first=lat_first, parse_options=parse_options, settled=True
    )
    return _with_units(raw, _with_frame(table, reading))


def _with_frame(table: pa.Table, reading: Reading) -> Reading:
    """Settles the order, unit and coordinate system of the positions, from a sample of them."""
    roles, said = reading.columns, reading.frame
    east, north = ENDS[:2] if reading.has_only_ends else ("lon", "lat")
    name = roles.get("route") or roles[east]
    cells, crs = values.sample(table[name], rows=20), said.crs or crs_of(table.field(name))
    if "route" not in roles and name != roles[north]:
        pair = [cells, values.sample(table[roles[north]], rows=20)]
        if values.holds_lists(cells):
            pair = [pc.list_flatten(values.to_lists(each))[:SAMPLE_FIXES] for each in pair]
        x, y = (read_axis(each[: min(map(len, pair))]) for each in pair)
        return replace(
            reading, frame=Frame(None if crs else unit_of_integers(x, y, name, said.unit), crs)
        )
    if not (notation := notation_of(table[name]) or point_notation_of(table[name])):
        raise InputError(
            f"The column {name} holds no whole positions. Choose others (`lon`, `lat`)."
        )
    routes, lat_first = notation.read(cells, reading.parse_options), reading.lat_first
    lat_first = _has_lat_first(name, notation, routes, crs) if lat_first is None else lat_first
    x, y = (routes.second, routes.first) if lat_first else (routes.first, routes.second)
    if notation is ENCODED:
        frame = Frame(unit_of_polylines(routes.offsets, x, y, name, said.unit), crs)
    else:
        frame = Frame(None if crs else unit_of_integers(x, y, name, said.unit), crs)
    begin_at_zero = not routes.last[routes.offsets[:-1][routes.sizes > 0]].any()
    is_timed = notation is OBJECTS or (
        begin_at_zero and is_clock(routes.sizes, *frame.degrees(x, y), routes.last)
    )
    return replace(reading, lat_first=lat_first, frame=frame, points_count_seconds=is_timed)


def _with_units(raw: RawTable, reading: Reading) -> Reading:
    """A unit that was not given is the header's, or else the one that fits the first trips."""
    metered, timed = reading.roles["distance"], reading.roles["duration"]
    distance = reading.distance_unit or units.unit_in(metered, units.METRES)
    duration = reading.duration_unit or units.unit_in(timed, units.SECONDS)
    if timed and (
        is_written_as_time(raw.table[timed]) or pa.types.is_duration(raw.table[timed].type)
    ):
        duration = "s"
    if (metered and not distance) or (timed and not duration):
        with suppress(RetraceError):  # It comes up again, once all the rows are read.
            as_written = replace(reading, distance_unit=None, duration_unit=None)
            trips = normalise(raw.slices(UNIT_SAMPLE_BYTES)[0], as_written)[0]
            distance = distance or (units.distance_unit(trips) if metered else None)
            duration = duration or (units.duration_unit(trips) if timed else None)
    return replace(reading, distance_unit=distance, duration_unit=duration)


def _check(table: pa.Table, roles: Mapping[str, str]) -> None:
    has_ends = set(ENDS) <= roles.keys()
    if "route" not in roles and not {"lon", "lat"} <= roles.keys() and not has_ends:
        raise InputError(
            f"No GPS positions were found among the columns {listing(table.column_names)}. "
            "Choose a route such as [[lon, lat], ...] (`route`), "
            "a longitude and a latitude (`lon`, `lat`), or each trip's two ends "
            "(`pickup_lon`, `pickup_lat`, `dropoff_lon`, `dropoff_lat`)."
        )
    for role in DETAIL_ROLES:
        if role in roles and not can_be_read(role, table[roles[role]]):
            raise InputError(
                f"The column {roles[role]} cannot be read as the {ROLES[role].label.lower()}. "
                f"Choose another column or none (`{role}`)."
            )
    if "route" in roles and not notation_of(table[roles["route"]]):
        raise InputError(
            f"The column {roles['route']} holds no lists such as [[lon, lat], ...], WKT, WKB or "
            "encoded polylines. Choose another (`route`)."
        )
    for role in {"time", "end-time"} & roles.keys():
        column = values.sample(table[roles[role]])
        if not values.holds_times_of_day(column):
            seconds = values.to_seconds(column, ParseOptions(".", True, "UTC"))
            if np.isfinite(seconds).any() or not len(values.to_text(column).drop_null()):
                continue
        elif "day" in roles or role == "end-time" or has_ends or is_row_per_fix(table, roles):
            continue
        raise InputError(
            f"{values.to_text(column).drop_null()[0]} is not a date with a time. "
            f"Choose another column or none (`{role.replace('-', '_')}`), "
            "or add the date's (`day`)."
        )


def _settle_parse_options(
    table: pa.Table, roles: Mapping[str, str], said: ParseOptions
) -> ParseOptions:
    dates = [table[roles[role]] for role in ("time", "day", "end-time") if role in roles]
    for column in dates:
        said = values.settle_dates(column, said)
    marks = said.decimal or ("fare" in roles and values.decimal_marks(table[roles["fare"]]))
    return replace(said, decimal=marks or None)


def _has_lat_first(name: str, notation: Notation, routes: Routes, crs: str | None) -> bool:
    if notation.lat_first is not None:
        return notation.lat_first
    if named_like([name], "latlon latlng latlons latlngs lonlat lnglat"):
        return name.lower().startswith("lat")
    if crs or name.endswith(".coordinates"):  # The latter is GeoJSON within a record.
        return False
    return is_lat_first(routes.first, routes.second)
