"""Finds the trips that were delivered again with the same trace, but other times, ids or digits.

Versions are compared file by file within a delivery, and then delivery by delivery.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.engine.batches import Batches
from retrace.trips.clean import SET_ASIDE
from retrace.trips.clocks import RECORDED
from retrace.trips.keys import hash_text
from retrace.trips.rows import filtered
from retrace.trips.scan.retiming import Retiming
from retrace.trips.scan.same_traces import components, same_traces
from retrace.trips.scan.same_trips import MOST, SAME_TIME_MS, same_trips
from retrace.trips.scan.versions import origins_of

# Ids that a spreadsheet has rounded, and names that the reader made from a driver and a time.
ROUNDED_ID, MADE_ID = r"^\d(\.\d+)?[eE]\+?\d+$|^\d{12,}0000$", r"-\d{8}-\d{6}$"
WIDEST_ZONE_SHIFT_MS = 26 * 3_600_000
# A version is compared with the latest one, and with this many of those that follow it.
LATER_VERSIONS = 3
NO_LINKS = pd.DataFrame({"old": [], "new": []}, dtype=np.int64)


def find_corrections(trips: Batches, count: int) -> tuple[pd.DataFrame, list[Retiming]]:
    """The rows `old` of replaced versions with the rows `new` of the latest, and any retimings."""
    trips = trips.map(_comparable)
    rows, traces = same_traces(trips, count)
    if not len(rows):
        return NO_LINKS, []
    deliveries = np.unique(
        trips.map(lambda it: it.select(["row", "delivery"])).take(rows)["delivery"]
    )
    known = trips.map(partial(describe, deliveries)).collect().to_pandas()
    known = known.set_index("row").sort_index()
    known["trace"] = pd.Series(traces, rows).reindex(known.index, fill_value=-1)
    known = known[~known.duplicated(["origin", "key"])] if known.is_copy.any() else known
    known["file"] = pd.factorize(known.origin)[0]

    # Stored trips were reconciled with each other when they came.
    by_file = [
        _latest(files, "file", "origin") for _, files in known[~known.is_stored].groupby("delivery")
    ]
    links = pd.concat([NO_LINKS, *(links for links, _ in by_file)])
    by_delivery = _latest(known[~known.is_copy].drop(links.old), "delivery", "delivery")
    retimings = [retiming for _, found in (*by_file, by_delivery) for retiming in found]
    return pd.concat([links, by_delivery[0]], ignore_index=True), retimings


def describe(deliveries: np.ndarray, trips: pa.Table) -> pa.Table:
    """A few numbers for each trip of these deliveries. An unknown `id` or `driver` is 0."""
    trips = filtered(trips, np.isin(trips["delivery"], deliveries))
    ids = trips["trip_id"]
    is_unreliable = pc.match_substring_regex(ids, f"{ROUNDED_ID}|{MADE_ID}")
    offsets, seconds = ragged.from_arrow(trips["t"])
    duration_s = seconds[offsets[1:] - 1] - seconds[offsets[:-1]]
    columns = {
        "id": _hashed(pc.if_else(is_unreliable, None, ids)),
        "id_is_line": id_is_line(trips),
        "driver": _hashed(trips["driver_id"]),
        "start_ms": trips["start"].cast(pa.int64()).cast(pa.float64()),
        "duration_s": np.where(pc.equal(trips["clock"], RECORDED), duration_s, np.nan),
        "is_copy": trips["set_aside"].is_valid(),
        "is_stored": _is_stored(trips),
        "origin": origins_of(trips),
    }
    return pa.table(columns | {name: trips[name] for name in ("row", "key", "delivery")})


def id_is_line(trips: pa.Table) -> pa.ChunkedArray:
    """Whether each trip is named by its line, as one with no id is."""
    ids, line = trips["trip_id"], trips["line"].cast(pa.string())
    in_file = pc.binary_join_element_wise(trips["file"], line, ":")
    return pc.or_(pc.equal(ids, line), pc.equal(ids, in_file)).fill_null(False)


def _comparable(trips: pa.Table) -> pa.Table:
    """The usable trips and their exact duplicates. `side` tells files apart, but no stored ones."""
    names = ["row", "key", "trip_id", "driver_id", "start", "clock", "file", "line", "set_aside"]
    kept = pc.equal(trips["set_aside"], SET_ASIDE["copy"]).fill_null(True)
    kept = pc.and_(kept, pc.greater(pc.list_value_length(trips["t"]), 1))
    trips = filtered(trips.select([*names, "delivery", "lon", "lat", "t"]), kept)
    return trips.append_column("side", [np.where(_is_stored(trips), 0, origins_of(trips))])


def _is_stored(trips: pa.Table) -> np.ndarray:
    """A history that the user names has negative rows too, but also a negative delivery."""
    return (trips["row"].to_numpy() < 0) & (trips["delivery"].to_numpy() > 0)


def _hashed(text: pa.ChunkedArray) -> np.ndarray:
    hashes = hash_text(text, np.zeros(len(text), np.uint64)).view(np.int64)
    return np.where(text.is_valid(), hashes, 0)


def _latest(trips: pd.DataFrame, level: str, source: str) -> tuple[pd.DataFrame, list[Retiming]]:
    """Links to the latest versions. `level` numbers the deliveries by age; `source` names them."""
    deliveries = trips.groupby(level)
    found: list[pd.DataFrame] = []
    retimings: list[Retiming] = []
    frames: dict[int, pd.DataFrame] = {}
    for numbers in _sharing_traces(trips, level):
        frames |= {
            n: _without_repeated_ids(deliveries.get_group(n)) for n in {*numbers} - {*frames}
        }
        old, new = map(frames.__getitem__, numbers)
        if len(pairs := same_trips(old, new)):
            found.append(pairs)
            retimings += _retiming(old, new, pairs, int(old[source].iloc[0]))
    if not found:
        return NO_LINKS, []
    rows, ends = np.unique(pd.concat(found)[["old", "new"]].to_numpy().T, return_inverse=True)
    versions = trips.loc[rows].assign(trip=components(len(rows), *ends.reshape(2, -1)), old=rows)
    versions = versions[~versions.is_copy].sort_values(level, kind="stable")
    latest = versions.groupby("trip")[[level, "old"]].transform("last")
    links = pd.DataFrame({"old": versions.old, "new": latest.old})
    return links[versions[level] < latest[level]], retimings


def _without_repeated_ids(trips: pd.DataFrame) -> pd.DataFrame:
    return trips.assign(id=trips.id.mask(trips.duplicated(["origin", "id"], keep=False), 0))


def _sharing_traces(trips: pd.DataFrame, level: str) -> list[tuple[int, int]]:
    """The pairs of an older and a newer delivery that have a trace in common."""
    holders = trips.loc[trips.trace >= 0, ["trace", level, "is_stored"]].drop_duplicates()
    holders = holders.sort_values(level)
    of_trace, stored = holders.groupby("trace")[level], holders[level][holders.is_stored]
    later = [of_trace.shift(-step) for step in range(1, LATER_VERSIONS + 1)]
    pairs = pd.concat(
        pd.DataFrame({"old": holders[level], "new": new})
        for new in (*later, of_trace.transform("last"))
    ).dropna()
    pairs = pairs[(pairs.old < pairs.new) & ~(pairs.old.isin(stored) & pairs.new.isin(stored))]
    return sorted(pairs.drop_duplicates().astype(int).itertuples(index=False, name=None))


def _retiming(
    old: pd.DataFrame, new: pd.DataFrame, pairs: pd.DataFrame, source: int
) -> Iterator[Retiming]:
    moved = pairs[pairs.shift_ms.abs() > SAME_TIME_MS]
    if len(moved):
        left, shift_ms = old.index.difference(pairs.old).to_numpy(), int(moved.shift_ms.median())
        together = (moved.shift_ms - shift_ms).abs() <= SAME_TIME_MS
        if together.sum() > MOST * len(new) and abs(shift_ms) <= WIDEST_ZONE_SHIFT_MS:
            yield Retiming(new.index.to_numpy(), left, source, shift_ms)
        else:
            yield Retiming(moved.new.to_numpy(), left, source, 0)
