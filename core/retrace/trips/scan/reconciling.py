"""Works out which delivered trips the fleet has already, and what becomes of their versions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.tables import replaced
from retrace.engine.batches import Batches, among, partitions_for
from retrace.trips.rows import filtered
from retrace.trips.scan.corrections import find_corrections
from retrace.trips.scan.period import Period
from retrace.trips.scan.pieces import joined, same_rides
from retrace.trips.scan.retiming import MARKS, Retiming, marked
from retrace.trips.scan.same_traces import components

REPLACED, JOINED = "Delivered again in a later file", "Joined to its first part in another file"
LASTING, AS_STORED = ["lasting_key", "arrival"], ["order_ms", "misdated", *MARKS]
KNOWN = ["row", "delivery", "version", "driver_id", *LASTING, *AS_STORED]


@dataclass(frozen=True)
class Reconciliation:
    superseded: pd.Series
    """By row, why each version that no longer counts is set aside."""
    successors: pd.DataFrame
    """By row, what each delivered trip takes over from its stored version, if it has one."""
    outdated: pd.DataFrame
    """The stored versions that the fleet no longer keeps, with the columns `KNOWN`."""
    joined: pa.Table | None
    retimings: list[Retiming]

    def apply(self, trips: pa.Table) -> pa.Table:
        """A kernel. It adds `is_new`: whether the fleet lacks this version of a delivered trip."""
        if self.joined and pc.any(is_piece := among(trips, self.joined["row"].to_numpy())).as_py():
            whole = self.joined.filter(among(self.joined, trips["row"].to_numpy()))
            trips = pa.concat_tables([trips.filter(pc.invert(is_piece)), whole]).sort_by("row")
        rows = trips["row"].to_numpy()
        if (at := self.superseded.index.get_indexer(rows)).max(initial=-1) >= 0:
            causes = pa.array(self.superseded.to_numpy()[at], pa.string(), mask=at < 0)
            trips = replaced(trips, set_aside=pc.coalesce(trips["set_aside"], causes))
        trips, is_repeated = marked(self.retimings, trips), np.zeros(len(trips), bool)
        if (at := self.successors.index.get_indexer(rows)).max(initial=-1) >= 0:
            stored = self.successors.iloc[at]
            is_repeated = (at >= 0) & stored.is_repeated.to_numpy()
            for names, chosen in ((LASTING, at >= 0), (AS_STORED, is_repeated)):
                kept = {name: np.where(chosen, stored[name], trips[name]) for name in names}
                trips = replaced(trips, **kept)
        is_new = (rows >= 0) & trips["set_aside"].is_null().to_numpy() & ~is_repeated
        return trips.append_column("is_new", pa.array(is_new))


def reconcile(
    trips: Batches | None, period: Period | None, count: int, own_keys: np.ndarray | None = None
) -> Reconciliation:
    """Looks among about `count` stored, named and delivered trips. The latest version counts.

    `trips` is None if they are all from one file. `period` holds the delivered ones. A trip whose
    key is among `own_keys` keeps that as its lasting key.
    """
    if trips is None:
        nothing = pd.DataFrame(columns=[*KNOWN, "is_repeated"], dtype=np.int64)
        return Reconciliation(pd.Series([], dtype=object), nothing, nothing, None, [])
    rides = same_rides(trips, period, count) if period else _no_rides()
    pieces, whole = _join_pieces(trips, rides[rides.are_pieces])
    corrections, retimings = find_corrections(trips, count)
    links = _agreeing(pieces, _same_keys(trips, count), corrections, rides[~rides.are_pieces])
    successor = _followed_to_the_end(links)
    causes = np.where(successor.index.isin(pieces.old), JOINED, REPLACED)
    retimings = [
        retiming for retiming in retimings if not np.isin(retiming.left, successor.index).all()
    ]

    linked = np.append(successor.index, successor)
    known = trips.map(lambda some: some.select(KNOWN)).take(linked).to_pandas().set_index("row")
    if whole:
        known.loc[whole["row"].to_numpy(), "version"] = whole["version"].to_numpy()
    stored = known.loc[successor.index].assign(new=successor)
    stored = stored[(stored.index < 0) & (stored.delivery > 0)].sort_values("arrival")
    is_same = stored.version.to_numpy() == known.version[stored.new].to_numpy()
    stored["is_repeated"] = is_same & ~stored.new.duplicated()
    successors = stored.drop_duplicates("new").set_index("new")
    if own_keys is not None:
        keeps_own = known.lasting_key[successors.index].isin(own_keys).to_numpy()
        successors = successors[successors.is_repeated | ~keeps_own]
    superseded = pd.Series(causes, successor.index, object)
    return Reconciliation(superseded, successors, stored[~stored.is_repeated], whole, retimings)


def _no_rides() -> pd.DataFrame:
    return pd.DataFrame({"old": [], "new": []}, dtype=np.int64).assign(are_pieces=False)


def _join_pieces(trips: Batches, links: pd.DataFrame) -> tuple[pd.DataFrame, pa.Table | None]:
    """Links from each piece to the row that the whole ride takes, and those whole rides."""
    if links.empty:
        return links, None
    rows, ends = np.unique([links.old, links.new], return_inverse=True)
    ride = components(len(rows), *ends.reshape(2, -1))
    whole = joined(trips.take(rows), ride)
    taken = pd.Series(whole["row"].to_numpy(), pd.unique(ride))[ride].to_numpy()
    return pd.DataFrame({"old": rows, "new": taken})[rows != taken], whole


def _same_keys(trips: Batches, count: int) -> pd.DataFrame:
    """Links from each trip to the latest with its key. A first version's key counts too."""

    def keyed(some: pa.Table) -> pa.Table:
        usable = some["set_aside"].is_null()
        some = filtered(some.select(["key", "row", "delivery", "lasting_key"]), usable)
        corrected = some.filter(pc.field("key") != pc.field("lasting_key"))
        both = [some, replaced(corrected, key=corrected["lasting_key"])]
        return pa.concat_tables(both).drop_columns("lasting_key")

    def link(some: pa.Table) -> pa.Table:
        found = some.to_pandas()
        found = found[found.key.duplicated(keep=False)].sort_values(["delivery", "row"])
        latest = found.groupby("key").row.transform("last")
        can_go = (found.row != latest) & ((latest >= 0) | (found.delivery < 0))
        return pa.table({"old": found.row[can_go], "new": latest[can_go]})

    return trips.map(keyed).by_key(partitions_for(count), link).collect().to_pandas()


def _agreeing(*kinds: pd.DataFrame) -> pd.Series:
    """Each old row's new row. The surest kind of link comes first, and overrules the later ones."""
    old = new = np.empty(0, np.int64)
    for links in kinds:
        # A trip that has found its stored version replaces no second one.
        is_taken = links.new.isin(new[old < 0]) & (links.old < 0)
        links = links[~links.old.isin(old) & ~is_taken & ~links.new.isin(kinds[0].old)]
        links = links.drop_duplicates("old")
        old, new = np.append(old, links.old), np.append(new, links.new)
    return pd.Series(new, old)


def _followed_to_the_end(successor: pd.Series) -> pd.Series:
    while (again := successor.isin(successor.index)).any():
        successor[again] = successor[successor[again]].to_numpy()
    return successor
