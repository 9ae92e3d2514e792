"""Trips in two files that are one ride by their id, driver and time, whatever their traces.

If one goes on where the other ends, an export cut the ride, and the pieces are joined. If they
run at the same time, the later file corrects the earlier.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.arrays.tables import replaced
from retrace.engine.batches import Batches, partitions_for
from retrace.trips.clean import GPS_SLACK_M
from retrace.trips.geometry import DEGREE_M
from retrace.trips.keys import hash_text
from retrace.trips.rows import filtered
from retrace.trips.scan.corrections import MADE_ID, ROUNDED_ID, id_is_line
from retrace.trips.scan.period import Period
from retrace.trips.scan.versions import origins_of, snapshots_of, versions_of

# How many of its usual steps between fixes may lie between two pieces. The reader names a ride
# that has no id, and one fix without a passenger ends such a ride.
GAP_STEPS, MADE_GAP_STEPS, SHORTEST_GAP_S = 4.0, 1.9, 60.0
FAST_M_S = 40.0
EXPORT_S = 900  # Exports are cut at midnight, which is a whole quarter of an hour in every zone.
TRACE = ("lon", "lat", "t")


def same_rides(trips: Batches, period: Period, count: int) -> pd.DataFrame:
    """Pairs of rows in this period, `old` and `new`, and whether they `are_pieces`."""
    spans = trips.map(partial(_spans, period))
    return spans.by_key(partitions_for(count), _link_neighbours).collect().to_pandas()


def joined(pieces: pa.Table, ride: np.ndarray) -> pa.Table:
    """One trip for each `ride`, in the place of its first delivered piece."""
    rides: dict[int, list[dict[str, Any]]] = {}
    for number, piece in zip(ride.tolist(), snapshots_of(pieces), strict=True):
        rides.setdefault(number, []).append(piece)
    trips = pa.Table.from_pylist(list(map(_spliced, rides.values())), pieces.schema)
    return replaced(trips, version=versions_of(trips))


def _spans(period: Period, trips: pa.Table) -> pa.Table:
    """When and where each trip begins and ends. `key` stands for its driver and any lasting id."""
    start_ms = trips["start"].cast(pa.int64()).fill_null(0).to_numpy()
    wanted = period.holds(trips["order_ms"].to_numpy()) & (start_ms > 0)
    wanted &= trips["set_aside"].is_null().to_numpy()
    trips, start_s = filtered(trips, wanted), start_ms[wanted] / 1000
    is_made, is_rounded = (
        pc.match_substring_regex(trips["trip_id"], pattern).to_numpy()
        for pattern in (MADE_ID, ROUNDED_ID)
    )
    has_id = ~(is_made | is_rounded | id_is_line(trips).to_numpy())
    keys = hash_text(pc.if_else(has_id, trips["trip_id"], None), np.zeros(len(trips), np.uint64))
    columns = {"key": hash_text(trips["driver_id"], keys).view(np.int64)}
    for axis in TRACE:
        offsets, values = ragged.from_arrow(trips[axis])
        columns[f"first_{axis}"], columns[f"last_{axis}"] = values[[offsets[:-1], offsets[1:] - 1],]
    begin, end = (start_s + np.nan_to_num(columns.pop(f"{it}_t")) for it in ("first", "last"))
    has_driver = trips["driver_id"].is_valid().to_numpy()
    columns |= {"begin": begin, "end": end, "step": (end - begin) / (np.diff(offsets) - 1)}
    columns |= {"has_id": has_id, "is_made": is_made, "has_driver": has_driver}
    columns |= {"origin": origins_of(trips)} | {name: trips[name] for name in ("row", "delivery")}
    return pa.table(columns).filter(has_id | has_driver)


def _link_neighbours(spans: pa.Table) -> pa.Table:
    """Compares each trip with the next one of its key, if that is in another file."""
    trips = spans.to_pandas()
    trips = trips[trips.key.duplicated(keep=False)].sort_values(["key", "begin", "delivery", "row"])
    one, other = trips[:-1].reset_index(drop=True), trips[1:].reset_index(drop=True)
    is_delivered = (one.row >= 0) | (other.row >= 0)
    apart = (one.key == other.key) & (one.origin != other.origin) & is_delivered
    one, other = one[apart], other[apart]
    is_older = (one.delivery < other.delivery) | (one.delivery == other.delivery) & (
        one.row < other.row
    )
    old, new = one.where(is_older, other, axis=0), other.where(is_older, one, axis=0)
    are_pieces = _goes_on(one, other) | _is_cut_from(new, old)
    links = pa.table({"old": old.row, "new": new.row, "are_pieces": are_pieces})
    return links.filter((are_pieces | _is_same_ride(one, other)).to_numpy(bool))


def _goes_on(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    gap_s, step_s = other.begin - one.end, np.maximum(one.step, other.step)
    longest_s = np.where(
        one.has_id, np.maximum(SHORTEST_GAP_S, GAP_STEPS * step_s), MADE_GAP_STEPS * step_s
    )
    is_named = (one.has_id | one.is_made & other.is_made) & (one.step > 0) & (other.step > 0)
    in_reach = _apart_m(one, "last", other, "first") <= FAST_M_S * gap_s + GPS_SLACK_M
    return is_named & gap_s.between(0, longest_s) & in_reach


def _is_cut_from(piece: pd.DataFrame, whole: pd.DataFrame) -> pd.Series:
    """Whether it shares one end with a longer trip, and has the other where exports are cut."""
    slack_s = MADE_GAP_STEPS * whole.step
    is_head = (piece.begin == whole.begin) & (piece.end < whole.end)
    is_head &= (-piece.end % EXPORT_S <= slack_s) & (_apart_m(piece, "first", whole, "first") < 1)
    is_tail = ((piece.end - whole.end).abs() < 0.01) & (piece.begin > whole.begin)
    is_tail &= (piece.begin % EXPORT_S <= slack_s) & (_apart_m(piece, "last", whole, "last") < 1)
    return (is_head | is_tail) & (piece.step > 0)


def _is_same_ride(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """Without both an id and a driver, the two must also begin at one moment and place."""
    shared_s = np.minimum(one.end, other.end) - other.begin
    shorter_s = np.minimum(one.end - one.begin, other.end - other.begin)
    together = (one.begin == other.begin) | (shared_s > shorter_s / 2)
    from_one_place = _apart_m(one, "first", other, "first") <= GPS_SLACK_M
    # A whole quarter of an hour may be a bare date, or a timetable's.
    same_moment = (one.begin == other.begin) & (one.has_id | (one.begin % EXPORT_S > 0))
    return (one.has_id & one.has_driver & together) | (same_moment & from_one_place)


def _apart_m(one: pd.DataFrame, end: str, other: pd.DataFrame, other_end: str) -> pd.Series:
    north = one[f"{end}_lat"] - other[f"{other_end}_lat"]
    east = (one[f"{end}_lon"] - other[f"{other_end}_lon"] + 180) % 360 - 180
    return DEGREE_M * np.hypot(east * np.cos(np.radians(one[f"{end}_lat"])), north)


def _spliced(pieces: list[dict[str, Any]]) -> dict[str, Any]:
    """A newer piece's fixes replace any older ones of its time. The rest is the first piece's."""
    first = min(pieces, key=lambda piece: (piece["start"], -len(piece["t"])))
    fixes = np.empty((3, 0))
    for piece in sorted(pieces, key=lambda piece: (piece["delivery"], piece["row"])):
        own = np.array([piece[axis] for axis in TRACE])
        own[2] = (own[2] + (piece["start"] - first["start"]) / 1000).round(3)
        fixes = np.hstack([fixes[:, fixes[2] < own[2, 0]], own, fixes[:, fixes[2] > own[2, -1]]])
    delivered = min((it for it in pieces if it["row"] >= 0), key=lambda piece: piece["start"])
    trip = first | dict(zip(TRACE, fixes.tolist(), strict=True))
    trip |= {name: delivered[name] for name in ("row", "file", "line", "delivery")}
    if fares := [piece["fare"] for piece in pieces if piece.get("fare") is not None]:
        trip["fare"] = max(fares)  # As among the fixes of one file.
    if len(trip["t"]) > len(first["t"]):
        trip["key"] = int(np.array([piece["key"] for piece in pieces]).sum())
    return trip
