"""Which columns hold the times, judged by their values where the headers say too little."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import Ragged
from retrace.errors import RetraceError
from retrace.io import values
from retrace.io.headers import is_unnamed, named_like
from retrace.io.values import EARLIEST_EPOCH_S, Column, ParseOptions
from retrace.trips.reading.positions import steps_in_metres
from retrace.trips.roles import ALIASES

MIDNIGHT = r"[ T]0?0:00(:00[.0]*)?(Z|[-+]\d\d(:?\d\d)?)?$"
TIMESTAMP = r"\d[-/.年 ]\w+[-/.月 ]\d.{0,8}\d[:时]\d\d|\d{4},? \d\d?:\d\d|:\d\d.* \d{4}$|\dT\d{4}"
EPOCH = r"^1\d{9}(\d{3}){0,3}(\.\d+)?$"
TIME_WORDS = re.compile(r"(?i)time|date|when|epoch|unix|utc|clock|(\b|_)(at|ts)\b|时")
ID_WORDS = re.compile(r"(?i)(id|no|number|seq|ref|key|phone|号)$")
HEAD_ROWS = 2_000
# The usual trip of a fleet goes faster than a stroll, and slower than on an open motorway.
SLOWEST_M_S, FASTEST_M_S = 1.2, 45
ANY_ORDER = ParseOptions(".", True, "UTC", day_numbers=False)


def sort_out_times(
    table: pa.Table, roles: dict[str, str], chosen: Mapping[str, str], per_fix: bool
) -> None:
    """Corrects the roles that the headers gave, and fills in those that they left open."""
    if "time" in roles and "fix-times" not in roles and values.holds_lists(table[roles["time"]]):
        roles["fix-times"] = roles.pop("time")
    if "fix-times" in roles and not per_fix and not values.holds_lists(table[roles["fix-times"]]):
        single = roles.pop("fix-times")  # It is the start, unless it is a duration.
        if not holds_seconds(table[single]):
            roles.setdefault("time", single)
    if "time" not in chosen:
        _find_time(table, roles, per_fix, "fix-times" not in {*roles, *chosen})
    if "fix-times" in roles and per_fix and "time" not in roles:
        roles["time"] = roles.pop("fix-times")
    if "day" in roles and "time" not in roles and not chosen.get("time"):
        roles["time"] = roles.pop("day")


def _find_time(table: pa.Table, roles: dict[str, str], per_fix: bool, lacks_clock: bool) -> None:
    named = roles.get("time")
    if not named:
        found = [] if _is_dated(table, roles, per_fix) else timestamp_columns(table, roles, per_fix)
        if found:
            roles["time"] = found[0]
    elif not (per_fix and lacks_clock):
        return
    elif holds_seconds(table[named]):  # Since the start, which another column may give.
        free = [name for name in table.column_names if name not in roles.values()]
        starts = named_like(free, ALIASES["time"])
        if starts and not varies_within_trips(table, roles, starts[0]):
            roles["fix-times"], roles["time"] = named, starts[0]
    elif not varies_within_trips(table, roles, named):  # It is the start, then, and no clock.
        roles["time"] = next(iter(timestamp_columns(table, roles, per_fix)), named)
        if roles["time"] != named and values.holds_times_of_day(table[roles["time"]]):
            roles.setdefault("day", named)


def _is_dated(table: pa.Table, roles: Mapping[str, str], per_fix: bool) -> bool:
    """Whether the date or the times of the fixes say already when a trip was driven."""
    if "fix-times" in roles:
        clock = values.sample(table[roles["fix-times"]], rows=2)
        return per_fix or not holds_seconds(pc.list_flatten(values.to_lists(clock)))
    if "day" not in roles:
        return False
    days = table[roles["day"]]
    return values.share_matching(days, TIMESTAMP) > 0.5 > values.share_matching(days, MIDNIGHT)


def rival_times(table: pa.Table, roles: Mapping[str, str], per_fix: bool) -> list[str]:
    """The columns that could be the time, if no header says which is."""
    name = roles.get("time", "")
    aliases = " ".join(ALIASES[role] for role in ("time", "fix-times", "day"))
    if not name or is_unnamed(name) or named_like([name, name.rpartition(".")[2]], aliases):
        return []
    others = {role: column for role, column in roles.items() if role != "time"}
    found = timestamp_columns(table, others, per_fix)
    return found if name in found else []


def timestamp_columns(table: pa.Table, roles: Mapping[str, str], per_fix: bool) -> list[str]:
    """The free columns that could say when a row happened. A time of export could not."""
    head, found = table[:HEAD_ROWS], []
    for name in table.column_names:
        column = head[name]
        if name in roles.values() or pa.types.is_nested(column.type) or values.is_binary(column):
            continue
        pattern = TIMESTAMP
        if TIME_WORDS.search(name) or (per_fix and not ID_WORDS.search(name)):
            pattern += f"|{EPOCH}"
        is_time_of_day = (per_fix or "day" in roles) and values.holds_times_of_day(column)
        pattern = rf"^[\w ,:]{{0,20}}({pattern}).{{0,30}}$"
        if is_time_of_day or values.share_matching(column, pattern) > 0.5:
            is_day = values.share_matching(column, MIDNIGHT) > 0.9
            if not is_day and (len(head) == 1 or len(column.unique()) > 1):
                found.append(name)
    return [name for name in found if not per_fix or varies_within_trips(table, roles, name)]


def varies_within_trips(table: pa.Table, roles: Mapping[str, str], name: str) -> bool:
    """Whether a column of a table of fixes is the fix's own, and not its trip's."""
    head = table[:HEAD_ROWS]
    if "id" not in roles:
        return True
    trips, cells = (values.to_codes(head[each])[0].astype(np.int64) for each in (roles["id"], name))
    count = len(np.unique(trips))
    return count == len(head) or len(np.unique(trips << 32 | cells + 1)) > count


def holds_seconds(column: Column) -> bool:
    """Since some start, that is, and not since 1970."""
    some = values.sample(column)
    if values.holds_dates(some) or values.holds_times_of_day(some):
        return False
    try:
        return bool((values.to_seconds(some, ANY_ORDER) < EARLIEST_EPOCH_S).any())
    except RetraceError:
        return False


def is_list_of_times(column: Column, lon: Ragged, lat: Ragged) -> bool:
    """Whether these lists, one for each of these traces, could be the times of their fixes."""
    lists = values.to_lists(column)
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    fitting = (sizes == lon.sizes) & (sizes == lat.sizes)
    if 2 * np.count_nonzero(fitting & (sizes > 1)) <= np.count_nonzero(sizes > 1):
        return False
    try:
        seconds = values.to_seconds(pc.list_flatten(lists.filter(fitting)), ANY_ORDER)
    except RetraceError:
        return False
    east, north = (axis.values[np.repeat(fitting, axis.sizes)] for axis in (lon, lat))
    return is_clock(sizes[fitting], east, north, seconds)


def is_clock(sizes: np.ndarray, lon: np.ndarray, lat: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether the numbers rise as the seconds of these trips would.

    A distance so far rises too, but would mean a speed of 1 m/s if in metres, and 1,000 if in km.
    """
    trip = np.repeat(np.arange(len(sizes)), sizes)
    steps_m, gaps = steps_in_metres(lon, lat), np.diff(numbers)
    within = (np.diff(trip) == 0) & np.isfinite(steps_m + gaps)
    trip, steps_m, gaps = trip[1:][within], steps_m[within], gaps[within]
    if not (gaps > 0).any() or np.mean(gaps < 0) > 0.05:
        return False
    if np.nanmedian(numbers) > EARLIEST_EPOCH_S:
        return True
    spans, lengths_m = np.bincount(trip, gaps), np.bincount(trip, steps_m)
    if not (spans > 0).any():
        return False
    speed_m_s = np.median(lengths_m[spans > 0] / spans[spans > 0])
    return bool(SLOWEST_M_S < speed_m_s < FASTEST_M_S)
