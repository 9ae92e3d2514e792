"""The search for replays with its indexes kept, so that one trip needs no pass over all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from retrace.arrays.ragged import Ragged
from retrace.engine.batches import THREADS, Batches
from retrace.trips.detectors.replay.roads import Roads
from retrace.trips.detectors.replay.search import MATCHES, tracks_at, weigh_shortlists
from retrace.trips.detectors.replay.shared_points import Landmarks
from retrace.trips.detectors.replay.shortlists import Search, Sources
from retrace.trips.scan.projection import Projection, comparable, time_order
from retrace.trips.tracks import Tracks, moves_enough

COLUMNS = ["row", "order_ms", "arrival", "set_aside", "clock", "lon", "lat", "t"]
TRIPS_FOR_THREADS = 20_000
NONE = MATCHES.empty_table()


class Indexed(NamedTuple):
    """Some trips of one region, in order of time."""

    region: int
    rows: np.ndarray
    order_ms: np.ndarray
    sources: Sources


def index_trips(projection: Projection, trips: pa.Table) -> list[Indexed]:
    """One for each region that has any of the trips."""

    def flattened(some: pa.Table) -> pa.Table:
        offsets, fixes = projection.tracks_of(some := comparable(some))
        columns = {name: some[name] for name in COLUMNS[:3]} | {
            "region": projection.region_of(some)
        }
        return pa.table(columns | {"fixes": Ragged(3 * offsets, fixes.ravel()).to_arrow()})

    flat = Batches.of(trips.select(COLUMNS)).map(flattened).collect()
    order, threads = time_order(flat), THREADS if len(flat) > TRIPS_FOR_THREADS else 1
    regions, rows, order_ms = (flat[name].to_numpy() for name in ("region", "row", "order_ms"))
    found = []
    for region in np.unique(regions).tolist():
        here = order[regions[order] == region]
        sources = Sources(tracks_at(flat["fixes"], here), np.arange(len(here)), threads)
        found.append(Indexed(region, rows[here], order_ms[here], sources.with_indexes()))
    return found


@dataclass(frozen=True)
class StandingSearch:
    """What the search knows of each region apart from its indexes."""

    roads: dict[int, Roads] = field(default_factory=dict)
    landmarks: dict[int, Landmarks] = field(default_factory=dict)

    def learn(self, projection: Projection, trips: pa.Table) -> None:
        """Counts each trip's fixes. Give every trip once."""
        for some in Batches.of(trips.select(COLUMNS)).map(comparable):
            regions, tracks = projection.region_of(some), projection.tracks_of(some)
            for region in np.unique(regions).tolist():
                theirs = tracks.take(here := np.flatnonzero(regions == region))
                if region not in self.roads:
                    self.roads[region], self.landmarks[region] = Roads(), Landmarks.of(theirs)
                self.roads[region].judge(theirs, np.zeros(len(here), bool))

    def matches(
        self,
        projection: Projection,
        suspects: pa.Table,
        indexes: Sequence[Indexed],
        is_source: Callable[[int], bool],
        reach_ms: int,
    ) -> pa.Table:
        """As the scan's search gives them. No source is over `reach_ms` earlier."""
        suspects, found = comparable(suspects), [NONE]
        regions, tracks = projection.region_of(suspects), projection.tracks_of(suspects)
        moves = moves_enough(tracks)
        for region in np.unique(regions[moves]).tolist():
            here = np.flatnonzero(moves & (regions == region))
            theirs = [each for each in indexes if each.region == region]
            known = suspects.select(["row", "order_ms", "is_new"]).take(here)
            found += self._in_region(region, tracks.take(here), known, theirs, is_source, reach_ms)
        return pa.concat_tables(found)

    def _in_region(
        self,
        region: int,
        tracks: Tracks,
        suspects: pa.Table,
        indexes: Sequence[Indexed],
        is_source: Callable[[int], bool],
        reach_ms: int,
    ) -> list[pa.Table]:
        rows, order_ms, is_new = (column.to_numpy() for column in suspects.columns)
        everyone, roads = np.arange(len(rows)), self.roads.get(region) or Roads()
        off_road = roads.judge(tracks, np.ones(len(rows), bool), counts=False)
        rivals, found = np.zeros(len(rows), np.int64), []
        for each in indexes:
            # Of trips that start together, a new one came last, unless it is in this index itself.
            ranks = each.order_ms.searchsorted(order_ms + is_new)
            if each.rows[0] >= 0:
                ranks = np.where(rows >= 0, _positions(each.rows, rows), ranks)
            search = Search(tracks, off_road, ranks, 1)
            shortlists = search.shortlists(everyone, each.sources)
            rivals += sum(best.rivals for best in shortlists)
            if weighed := weigh_shortlists(search, everyone, each.sources, shortlists):
                suspect, source = (column.to_numpy() for column in weighed.columns[:2])
                is_current = [is_source(row) for row in each.rows[source].tolist()]
                kept = is_current & (order_ms[suspect] - each.order_ms[source] <= reach_ms)
                found.append(weighed.set_column(1, "source", [each.rows[source]]).filter(kept))
        if not found:
            return []
        weighed = pa.concat_tables(found).sort_by("suspect")
        suspect, landmarks = weighed["suspect"].to_numpy(), self.landmarks.get(region)
        reports = (landmarks or Landmarks.of(tracks)).are_reported_by(tracks)[suspect]
        once = rivals[suspect] * (np.diff(suspect, prepend=-1) > 0)
        return [pa.table([rows[suspect], *weighed.columns[1:-1], once, reports], schema=MATCHES)]


def _positions(distinct: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    order = distinct.argsort()
    return order[distinct.searchsorted(wanted, sorter=order).clip(max=len(order) - 1)]
