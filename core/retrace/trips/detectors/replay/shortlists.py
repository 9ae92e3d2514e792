"""Runs each search in turn, so that only one index is in memory at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from retrace.engine.batches import in_threads
from retrace.trips.detectors.replay import cells, corridors, strides
from retrace.trips.detectors.replay.patterns import (
    BY_FIX,
    BY_MINUTES,
    BY_SECONDS,
    IN_PLACE,
    Strides,
)
from retrace.trips.detectors.replay.roads import OffRoad
from retrace.trips.detectors.replay.suspects import Budget, Suspects
from retrace.trips.tracks import Shortlist, Tracks, are_dense, waypoints

Result = TypeVar("Result")
# The costliest search is kept for traces that have left the roads, and for long ones.
OFF_ROAD = -0.5
BUDGETS = {
    IN_PLACE: Budget(1_500, 1_500, 1_500),
    BY_FIX: Budget(1_000, 3_000, 30_000),
    BY_MINUTES: Budget(1_000, 3_000, 100_000),
    BY_SECONDS: Budget(1_000, 3_000, 30_000),
}


@dataclass(frozen=True)
class Sources:
    """The trips of one region, in order of time. A trip's position is its rank."""

    tracks: Tracks
    searched: np.ndarray
    """The ranks that may be sources. They ascend, and there is at least one."""
    threads: int
    kept: Mapping[Strides | None, Any] = field(default_factory=dict)
    """The indexes that are not built again for each search."""

    def with_indexes(self) -> "Sources":
        kept: dict[Strides | None, Any] = {kind: self.stride_index(kind) for kind in BUDGETS}
        return replace(self, kept=kept | {None: self.cell_index()})

    def cell_index(self) -> cells.CellIndex:
        return self.kept.get(None) or cells.index_cells(self.tracks, self.searched, self.threads)

    def stride_index(self, kind: Strides) -> strides.StrideIndex | None:
        if kind in self.kept:
            return self.kept[kind]
        ranks = self.searched
        ranks = ranks[are_dense(self.tracks)[ranks]] if kind == BY_SECONDS else ranks
        return strides.index_strides(self.tracks, ranks, kind, self.threads) if len(ranks) else None


@dataclass(frozen=True)
class Search:
    """Trips for which sources may be sought. A suspect is given by its position among them."""

    tracks: Tracks
    off_road: OffRoad
    ranks: np.ndarray
    """For each trip, how many of the sources' tracks are earlier."""
    threads: int

    def each_chunk(
        self, suspects: np.ndarray, work: Callable[[Suspects, np.ndarray], Result]
    ) -> list[Result]:
        """Does `work` on a few suspects at a time. It also gets their positions in `suspects`."""

        def run(chunk: np.ndarray) -> Result:
            mine, off_road = self.tracks.take(chunk), (each[chunk] for each in self.off_road)
            some = Suspects(mine, waypoints(mine), self.ranks[chunk], OffRoad(*off_road))
            return work(some, np.searchsorted(suspects, chunk))

        pieces = 4 * self.threads if self.threads > 1 else 1
        return in_threads(run, self.tracks.chunks(suspects, pieces), self.threads)

    def shortlists(self, suspects: np.ndarray, sources: Sources) -> list[Shortlist]:
        """Each has a row for every suspect. They ascend, and there is at least one."""
        doubt, everyone = self.off_road.doubt[suspects], np.ones(len(suspects), bool)
        hints = self._by_strides(IN_PLACE, suspects, everyone, sources)
        return [
            self._by_corridors(suspects, sources, hints),
            self._by_strides(BY_FIX, suspects, everyone, sources),
            self._by_strides(BY_MINUTES, suspects, doubt > OFF_ROAD, sources),
            self._by_strides(BY_SECONDS, suspects, are_dense(self.tracks)[suspects], sources),
        ]

    def _by_corridors(self, suspects: np.ndarray, sources: Sources, hints: Shortlist) -> Shortlist:
        index, best = sources.cell_index(), Shortlist.empty(len(suspects), corridors.PLACES)
        self.each_chunk(
            suspects,
            lambda some, at: best.put(
                at, corridors.search_corridors(index, some, hints.sources[at])
            ),
        )
        return best._replace(rivals=best.rivals + hints.rivals)

    def _by_strides(
        self, kind: Strides, suspects: np.ndarray, wanted: np.ndarray, sources: Sources
    ) -> Shortlist:
        best, places = Shortlist.empty(len(suspects), strides.PLACES), np.flatnonzero(wanted)
        if len(places) and (index := sources.stride_index(kind)):
            self.each_chunk(
                suspects[places],
                lambda some, at: best.put(
                    places[at], strides.search_strides(index, some, BUDGETS[kind])
                ),
            )
        return best
