"""Which column of a file plays which role."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from core.errors import RetraceError
from core.files import values
from core.files.headers import guess_roles, listing
from core.files.values import Spelling
from core.trips.roles import ROLES

ALIASES = {name: role.aliases for name, role in ROLES.items()}


@dataclass(frozen=True)
class Reading:
    """What the user has said about a file. Whatever is left out is guessed."""

    roles: Mapping[str, str] = field(default_factory=dict)
    lat_first: bool | None = None
    spelling: Spelling = field(default_factory=Spelling)
    fix_every_s: float | None = None

    def __post_init__(self) -> None:
        if self.fix_every_s is not None and not 0 < self.fix_every_s <= 3600:
            raise RetraceError("The time between fixes must be above 0 and at most 3,600 seconds.")


def guess_columns(table: pa.Table, chosen: Mapping[str, str]) -> dict[str, str]:
    roles = guess_roles(table.column_names, ALIASES, chosen)
    has_coordinates = "lon" in roles and "lat" in roles
    if "route" not in chosen:
        # A route is known by its values: a column called "route" may hold a bus line's name.
        named = [roles.pop("route")] if "route" in roles else []
        routes = [name for name in named + table.column_names if _holds_points(table[name])]
        if routes and not (has_coordinates and {"lon", "lat"} & set(chosen)):
            roles["route"] = routes[0]
    if "route" in roles:
        roles = {role: name for role, name in roles.items() if role not in ("lon", "lat")}
    if "time" in roles and "fix-times" not in roles and values.holds_lists(table[roles["time"]]):
        roles["fix-times"] = roles.pop("time")
    if "fix-times" in roles and not values.holds_lists(table[roles["fix-times"]]):
        # One number a row: a fix's time, or its seconds since the start.
        if "time" not in roles:
            roles["time"] = roles.pop("fix-times")
        elif "lon" not in roles or values.holds_lists(table[roles["lon"]]):
            del roles["fix-times"]
    return roles


def is_row_per_fix(table: pa.Table, roles: Mapping[str, str]) -> bool:
    """Raises if the roles do not add up to trips."""
    if "route" in roles:
        return False
    if "lon" not in roles or "lat" not in roles:
        raise RetraceError(
            f"No GPS positions were found among the columns {listing(table.column_names)}. "
            "Choose a route such as [[lon, lat], ...] (--route), "
            "or a longitude and a latitude (--lon, --lat)."
        )
    if values.holds_lists(table[roles["lon"]]):
        return False
    if "id" not in roles:
        raise RetraceError(
            "Each row is one GPS fix, but no column says which trip it belongs to. "
            f"Choose the trip id (--id) from {listing(table.column_names)}."
        )
    return True


def _holds_points(column: pa.ChunkedArray) -> bool:
    if values.is_list(column):
        return values.is_list(pc.list_flatten(column.slice(0, 0)))
    return values.any_starts_with(column, r"\s*\[\s*[\[(]")


def describe_reading(table: pa.Table, reading: Reading) -> str:
    roles = guess_columns(table, reading.roles)
    return ", ".join(f"--{role} {roles[role]}" for role in ROLES if role in roles)
