"""Guesses the roles of columns, from their names and, where those say too little, their values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import RetraceError
from retrace.io import values
from retrace.io.headers import find_header, guess_roles, is_unnamed, named_like
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.trips.reading.cutting import occupancy
from retrace.trips.reading.details import BILLED, MEASURED, NAMED, can_be_read
from retrace.trips.reading.routes import point_notation_of
from retrace.trips.reading.time_columns import (
    rival_times,
    sort_out_times,
)
from retrace.trips.reading.trace_columns import (
    end_point_columns,
    list_of_times,
    point_column,
    route_columns,
)
from retrace.trips.roles import ALIASES, ENDS

BARE_ID = "id 编号"
DEVICE_OWNERS = "userid user uid"
DETAIL_ROLES = [*BILLED, *NAMED, *MEASURED]
# Further headers that tables of orders have, and tables of fixes use for something else.
ORDER_ALIASES = {
    "driver": "courierid courier hacklicense",
    "rider": "userid user clientid",
    "time": "tpeppickupdatetime lpeppickupdatetime tripstarttimestamp starttimestamp pickupat",
    "end-time": "tpepdropoffdatetime lpepdropoffdatetime tripendtimestamp endtimestamp dropoffat "
    "arrivalatdestinationtime arrivaltime completedat",
}
# Among fixes, a plain "distance" or "duration" is that of one step, or an odometer's.
BILLED_WORDS = ("billed", "meter", "trip", "计费")
# If most ids last longer than this, they are vehicles' rather than trips'.
LONGEST_TRIP_S = 2 * 3600
HEAD_ROWS = 20_000
PER_TRIP = {b"per": b"trip"}
"""Marks a column that a table of fixes has from a table of trips."""
TRIP_ID = {b"joins": b"trips"}
"""Marks the column that the two were joined on."""
DEGREES = r"^-?(1[0-8]\d|\d\d?)[.,]\d{%d,}([eE]\+?0?[0-2])?$"
EPOCH_OR_SPREADSHEET_DAY = r"^1\d{9}(\d{3})?(\.\d+)?$|^[345]\d{4}[.,]\d{4}"


def guess_columns(raw: RawTable, chosen: Mapping[str, str]) -> dict[str, str]:
    """Guesses each role's column. Unnamed coordinates are `lon` and `lat` in their order."""
    table, headers, chosen = raw.table, raw.table.column_names, dict(chosen)
    if chosen.get("route") and point_notation_of(table[find_header(headers, chosen["route"])]):
        chosen |= {"lon": chosen["route"], "lat": chosen["route"], "route": ""}
    if joined_on := [field.name for field in table.schema if field.metadata == TRIP_ID]:
        chosen.setdefault("id", joined_on[0])
    if "route" not in chosen:
        by_points = chosen.get("lon") or chosen.get("lat") or all(map(chosen.get, ENDS))
        chosen["route"] = "" if by_points else next(iter(route_columns(table)), "")
    aliases = {role: ALIASES[role] for role in ALIASES if role not in [*DETAIL_ROLES, *ENDS]}
    if all(chosen.get(role) for role in ENDS):
        chosen = {"lon": "", "lat": ""} | chosen
    roles = guess_roles(table.column_names, aliases, chosen)
    if all(map(is_unnamed, table.column_names)):
        roles = _by_values(table, roles, chosen)
    if "route" in roles:
        roles = {role: name for role, name in roles.items() if role not in ("lon", "lat")}
    elif not {"lon", "lat"} <= roles.keys():
        roles = _with_ends(table, roles, chosen)
    if not {"lon", "lat"} & chosen.keys() and not {"route", *ENDS} & roles.keys():
        roles |= point_column(table, roles)
    if "route" in roles or {"lon", "lat"} <= roles.keys():
        roles = {role: name for role, name in roles.items() if role not in ENDS}
    sort_out_times(table, roles, chosen, is_row_per_fix(table, roles))
    if is_row_per_fix(table, roles):
        _sort_out_ids(raw, roles, chosen)
    if "id" in roles or not is_row_per_fix(table, roles):
        roles.pop("occupied", None)
    roles |= _details(table, roles, chosen)
    if "fix-times" not in {*roles, *chosen} and not is_row_per_fix(table, roles):
        roles |= list_of_times(table, roles)
    return roles


def is_row_per_fix(table: pa.Table, roles: Mapping[str, str]) -> bool:
    if "lon" not in roles or "lat" not in roles:
        return False
    return roles["lon"] == roles["lat"] or not values.holds_lists(table[roles["lon"]])


def rivals(raw: RawTable, roles: Mapping[str, str]) -> dict[str, list[str]]:
    """The roles that two columns could play, with different results."""
    table = raw.table
    routes = route_columns(table) if "route" in roles else []
    ids = named_like(table.column_names, ALIASES["id"])
    ids = [name for name in ids if name not in named_like(ids, BARE_ID) and name not in routes]
    if is_row_per_fix(table, roles):
        head = table.select(ids)[:HEAD_ROWS]
        groupings = {values.to_codes(head[name])[0].tobytes() for name in ids}
    else:
        groupings = set() if named_like(ids, "tripid") else set(map(str.encode, ids))
    unsure = {
        "id": ids if len(groupings) > 1 else [],
        "route": [] if len(named_like(routes, ALIASES["route"])) == 1 else routes,
    }
    unsure["time"] = rival_times(table, roles, is_row_per_fix(table, roles))
    return {role: names for role, names in unsure.items() if len(names) > 1}


def _with_ends(table: pa.Table, roles: dict[str, str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The roles of a table of orders, if it has all four coordinates of their two ends."""
    headers = table.column_names
    found = roles | _more(headers, {role: ALIASES[role] for role in ENDS}, roles, chosen)
    for role, name in end_point_columns(table).items():
        if role not in {*found, *chosen}:
            found = {other: n for other, n in found.items() if n != name or other in ENDS}
            found[role] = name
    if not set(ENDS) <= found.keys():
        return roles
    found = {role: name for role, name in found.items() if role not in ("lon", "lat", "fix-times")}
    found |= _more(headers, ORDER_ALIASES, found, chosen)
    # Beside a customer and no driver, a "rider" is the courier who rides the bike.
    is_open = not {"driver", "rider"} & chosen.keys() and "driver" not in found
    if is_open and named_like([found.get("rider", "")], "riderid rider"):
        customers = {"customer": f"{ALIASES['rider']} {ORDER_ALIASES['rider']}"}
        if customer := _more(headers, customers, found, {}).get("customer"):
            found["driver"], found["rider"] = found["rider"], customer
    return found


def _details(table: pa.Table, roles: dict[str, str], chosen: Mapping[str, str]) -> dict[str, str]:
    """They get only the columns that no other role has, and that hold what their names say."""
    found = _more(table.column_names, {role: ALIASES[role] for role in DETAIL_ROLES}, roles, chosen)
    for role in ("distance", "duration") if is_row_per_fix(table, roles) else ():
        is_billed = found.get(role, "").lower().startswith(BILLED_WORDS)
        if role in found and not is_billed and table.field(found[role]).metadata != PER_TRIP:
            del found[role]
    return {role: name for role, name in found.items() if can_be_read(role, table[name])}


def _more(
    headers: list[str],
    aliases: Mapping[str, str],
    roles: Mapping[str, str],
    chosen: Mapping[str, str],
) -> dict[str, str]:
    """Free headers for those of these roles that are still open."""
    free = [header for header in headers if header not in roles.values()]
    still_open = {role: aliases[role] for role in aliases if role not in {*roles, *chosen}}
    return guess_roles(free, still_open, {})


def _by_values(table: pa.Table, roles: dict[str, str], chosen: Mapping[str, str]) -> dict[str, str]:
    def free() -> list[str]:
        return [name for name in table.column_names if name not in roles.values()]

    def give(role: str, names: list[str]) -> None:
        if names and role not in chosen and role not in roles:
            roles[role] = names[0]

    def matching(pattern: str) -> list[str]:
        return [name for name in free() if values.share_matching(table[name], pattern) > 0.5]

    give("time", [name for name in free() if values.holds_times_of_day(table[name])])
    dates = [name for name in matching(r"^\d|\d:\d") if values.holds_dates(table[name])]
    give("day" if "time" in roles else "time", dates or matching(EPOCH_OR_SPREADSHEET_DAY))
    head = table[:HEAD_ROWS]
    if "route" in roles:
        give("id", [n for n in free()[:1] if pc.count_distinct(head[n]).as_py() > 0.9 * len(head)])
        return roles
    for decimals in (4, 1):
        if len(degrees := matching(DEGREES % decimals)) >= 2:
            give("lon", degrees[:1])
            give("lat", degrees[1:])
    if "lon" not in roles or "lat" not in roles:
        return roles
    # Who and which trip come before the position, and the state of the vehicle after it.
    before = table.column_names[: table.column_names.index(roles["lon"])]
    labels = [name for name in before if name in free()]
    give("occupied", [n for n in free() if n not in labels and _holds_occupancy(table[n])])
    counts = {name: pc.count_distinct(head[name]).as_py() for name in labels}
    labels = sorted((name for name in labels if counts[name] < len(head)), key=counts.__getitem__)
    give("id", labels[-1:])
    give("driver", [name for name in labels if name in free()])
    return roles


def _sort_out_ids(raw: RawTable, roles: dict[str, str], chosen: Mapping[str, str]) -> None:
    """A column called just "id" may number the fixes, the trips or the vehicles."""
    table = raw.table
    guessed = "occupied" in roles and "occupied" not in chosen
    if guessed and not _holds_occupancy(table[roles["occupied"]]):
        del roles["occupied"]
    driver_is_open = "driver" not in roles and "driver" not in chosen
    name = roles.get("id", "")
    if "id" not in chosen and (is_unnamed(name) or named_like([name], BARE_ID)):
        if _numbers_rows(table[name][: raw.parts[0].rows]):
            del roles["id"]
        elif driver_is_open and ("occupied" in roles or _lasts_long(table, roles)):
            roles["driver"] = roles.pop("id")
    if "id" not in roles and "driver" not in roles and driver_is_open:
        roles |= guess_roles(table.column_names, {"driver": DEVICE_OWNERS}, {})


def _holds_occupancy(column: pa.ChunkedArray) -> bool:
    state = occupancy(values.sample(column, 100))
    return bool(np.isnan(state).mean() < 0.1 and (state == 1).any() and (state == 0).any())


def _numbers_rows(column: pa.ChunkedArray) -> bool:
    parts = (column[:HEAD_ROWS], column)  # The head is quick, and mostly enough to say no.
    return all(len(values.to_codes(part)[1]) > 0.9 * len(part) > 1 for part in parts)


def _lasts_long(table: pa.Table, roles: Mapping[str, str]) -> bool:
    if "time" not in roles:
        return False
    ids, times = (values.sample(table[roles[role]], 200) for role in ("id", "time"))
    try:
        if values.holds_times_of_day(times):
            seconds = values.to_seconds_of_day(times)
        else:
            seconds = values.to_seconds(times, ParseOptions(day_first=True, timezone="UTC"))
    except RetraceError:  # It comes up again, once the times are read in earnest.
        return False
    spans = pd.Series(seconds).groupby(values.to_codes(ids)[0]).agg(["min", "max"])
    return bool((spans["max"] - spans["min"]).median() > LONGEST_TRIP_S)
