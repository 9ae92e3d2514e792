"""Which column of a file plays which role, and whatever else it takes to read trips from it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from retrace.errors import InputError, RetraceError, UnclearError
from retrace.io import values
from retrace.io.headers import is_unnamed, listing, named_like
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.trips.reading import units
from retrace.trips.reading.details import can_be_read, is_written_as_time
from retrace.trips.reading.guessing import DETAIL_ROLES, guess_columns, is_row_per_fix, rivals
from retrace.trips.reading.normalise import normalise
from retrace.trips.reading.order import is_lat_first
from retrace.trips.reading.routes import notation_of, read_routes
from retrace.trips.roles import ENDS, ROLES

UNITS = ["distance_unit", "duration_unit"]
OPTIONS = [*ROLES, "order", "coordinates", "fix_every", *UNITS, *ParseOptions().options()]
UNIT_SAMPLE_BYTES = 2**21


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
    parse_options, lat_first = (
        _settle_parse_options(table, roles, reading.parse_options),
        reading.lat_first,
    )
    if "route" in roles:
        if lat_first is None:
            lat_first = _route_has_lat_first(table, roles["route"], parse_options)
    elif is_unnamed(roles.get("lon", "")) and not {"lon", "lat"} & set(reading.roles):
        if lat_first is None:
            pair = (values.sample(table[roles[role]]) for role in ("lon", "lat"))
            lat_first = is_lat_first(*(values.to_numbers(c, values.EITHER_MARK) for c in pair))
        if lat_first:
            roles["lon"], roles["lat"] = roles["lat"], roles["lon"]
    roles = dict.fromkeys(ROLES, "") | roles
    reading = replace(
        reading, roles=roles, lat_first=lat_first, parse_options=parse_options, settled=True
    )
    return _with_units(raw, reading)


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
            f"The column {roles['route']} holds no lists such as [[lon, lat], ...], WKT lines or "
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
    day_first = said.day_first
    for column in dates:
        day_first = values.is_day_first(column, day_first)
    marks = said.decimal or ("fare" in roles and values.decimal_marks(table[roles["fare"]]))
    return ParseOptions(marks or None, day_first, said.timezone)


def _route_has_lat_first(table: pa.Table, name: str, parse_options: ParseOptions) -> bool:
    notation = notation_of(table[name])
    if notation and notation.lat_first is not None:
        return notation.lat_first
    if named_like([name], "latlon latlng latlons latlngs lonlat lnglat"):
        return name.lower().startswith("lat")
    routes = read_routes(values.sample(table[name], rows=20), parse_options)
    return is_lat_first(routes.first, routes.second)
