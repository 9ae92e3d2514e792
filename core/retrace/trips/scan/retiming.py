"""Keeps trips in order while only a part of a file has had its times corrected.

A moved trip says which delivery or file it left (`retimed_from`), and how far that whole delivery
moved (`retimed_by_ms`). That matters for as long as the fleet has a trip that was left behind.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from retrace.arrays.tables import replaced
from retrace.engine.batches import Batches, among
from retrace.trips.scan.versions import origins_of

MARKS = ["retimed_from", "retimed_by_ms"]


class Retiming(NamedTuple):
    """A correction that moved some trips in time, and left others of the old delivery behind."""

    moved: np.ndarray
    left: np.ndarray
    source: int
    """The old delivery's number, or the old file's origin."""
    shift_ms: int
    """How far the whole new delivery moved, if a change of time zone can explain it. Else 0."""


def marked(retimings: Sequence[Retiming], trips: pa.Table) -> pa.Table:
    for moved, _, source, shift_ms in retimings:
        chosen = among(trips, moved).to_numpy()
        marks = zip(MARKS, (source, shift_ms), strict=True)
        trips = replaced(trips, **{name: np.where(chosen, to, trips[name]) for name, to in marks})
    return trips


def unfinished_retimings(trips: Batches) -> dict[int, int]:
    """The shift of each delivery or file of which these trips are partly moved and partly not."""
    marks = trips.map(lambda some: some.group_by(MARKS, use_threads=False).aggregate([])).collect()
    shifts = dict(sorted(zip(*marks.to_pydict().values(), strict=True)))
    shifts.pop(0, None)
    if not shifts:
        return {}
    left = trips.map(partial(_sources_with_trips_left, list(shifts))).collect()
    return {source: shifts[source] for source in sorted(set(left["source"].to_pylist()))}


def on_one_clock(shifts: dict[int, int], trips: pa.Table) -> pa.Table:
    """Undoes the shifts in `order_ms`, so that no source comes after its replay.

    It adds `clock_side`. It is 1 for a moved trip, and -1 for one whose time may be wrong.
    """
    order_ms, sides = trips["order_ms"].to_numpy(), np.zeros(len(trips), np.int8)
    for source, shift_ms in shifts.items():
        moved, left = trips["retimed_from"].to_numpy() == source, _is_left(source, trips)
        sides = np.select([moved, left], [1, -1], sides).astype(np.int8)
        # The later side moves back, so that the next day's trips still follow both.
        order_ms = order_ms - abs(shift_ms) * (moved if shift_ms > 0 else left)
    return replaced(trips, order_ms=order_ms).append_column("clock_side", [sides])


def _is_left(source: int, trips: pa.Table) -> np.ndarray:
    came_with = (trips["delivery"].to_numpy() == source) | (origins_of(trips) == source)
    return came_with & trips["set_aside"].is_null().to_numpy()


def _sources_with_trips_left(sources: list[int], trips: pa.Table) -> pa.Table:
    found = [source for source in sources if _is_left(source, trips).any()]
    return pa.table({"source": pa.array(found, pa.int64())})
