"""Which columns hold routes, whole positions and lists of times, judged by their values."""

from collections.abc import Mapping

import pyarrow as pa

from retrace.arrays.ragged import Ragged
from retrace.io import values
from retrace.io.crs import crs_of
from retrace.io.headers import named_like
from retrace.settings.trips import DROPOFF, PICKUP
from retrace.trips.reading.positions import Frame
from retrace.trips.reading.routes import ENCODED, notation_of, point_notation_of
from retrace.trips.reading.time_columns import ANY_ORDER, TIME_WORDS, is_list_of_times
from retrace.trips.roles import ALIASES

POINTS = "geometry geom wkbgeometry wkt point position location coordinates latlon latlng lonlat"
ENDS_OF_TRIPS = {
    end: " ".join(word + kind for word in words.split() for kind in ["", *POINTS.split()])
    for end, words in {"pickup": PICKUP, "dropoff": DROPOFF}.items()
}
HEAD_TRIPS = 200


def route_columns(table: pa.Table) -> list[str]:
    """A route is known by its values: a column called "route" may hold a bus line's name."""
    written = (name for name in table.column_names if notation_of(table[name]))
    routes = [name for name in written if not point_notation_of(table[name])]
    return list(dict.fromkeys(named_like(routes, ALIASES["route"]) + routes))


def point_column(table: pa.Table, roles: Mapping[str, str]) -> dict[str, str]:
    """A column of whole positions. Named coordinates go first, unless it knows their system."""
    free = [name for name in table.column_names if name not in roles.values()]
    if {"lon", "lat"} <= roles.keys():
        free = [name for name in free if crs_of(table.field(name))]
    one_end = named_like(free, " ".join(ENDS_OF_TRIPS.values()))
    points = [name for name in free if name not in one_end and point_notation_of(table[name])]
    points = named_like(points, POINTS) or points * (len(points) == 1)
    return dict.fromkeys(("lon", "lat"), points[0]) if points else {}


def end_point_columns(table: pa.Table) -> dict[str, str]:
    """The roles of a pick-up and a drop-off that each stand in one column."""
    roles: dict[str, str] = {}
    for end, names in ENDS_OF_TRIPS.items():
        points = (n for n in named_like(table.column_names, names) if point_notation_of(table[n]))
        if name := next(points, None):
            roles |= {f"{end}-lon": name, f"{end}-lat": name}
    return roles


def list_of_times(table: pa.Table, roles: Mapping[str, str]) -> dict[str, str]:
    """The role of a free column of lists that could be the clocks of the traces."""
    head = table[:HEAD_TRIPS]
    free = [name for name in head.column_names if name not in roles.values()]
    lists = [n for n in free if values.holds_lists(head[n]) and not notation_of(head[n])]
    if lists and "route" in roles and (notation := notation_of(head[roles["route"]])):
        routes = notation.read(head[roles["route"]], ANY_ORDER)
        axes = Frame("e5" if notation is ENCODED else None).degrees(routes.first, routes.second)
        lon, lat = (
            Ragged(routes.offsets, axis) for axis in axes[:: -1 if notation.lat_first else 1]
        )
    elif lists and {"lon", "lat"} <= roles.keys():
        lon, lat = (values.to_number_lists(head[roles[role]]) for role in ("lon", "lat"))
    else:
        return {}
    lists.sort(key=lambda name: not TIME_WORDS.search(name))
    clocks = (name for name in lists if is_list_of_times(head[name], lon, lat))
    return {"fix-times": name} if (name := next(clocks, None)) else {}
