"""Runs each search in turn, so that only one index is in memory at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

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
from retrace.trips.tracks import Shortlist, Tracks, are_dense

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
class Search:
    """The trips of one region, in order of time. A trip's position is its rank."""

    tracks: Tracks
    off_road: OffRoad
    threads: int

    def each_chunk(
        self, ranks: np.ndarray, work: Callable[[Suspects, np.ndarray], Result]
    ) -> list[Result]:
        """Does `work` on a few suspects at a time. It also gets their positions in `ranks`."""

        def run(chunk: np.ndarray) -> Result:
            suspects = Suspects.among(self.tracks, chunk, self.off_road)
            return work(suspects, np.searchsorted(ranks, chunk))

        chunks = self.tracks.chunks(ranks, 4 * self.threads) if len(ranks) else []
        return in_threads(run, chunks, self.threads)

    def shortlists(self, suspects: np.ndarray, sources: np.ndarray) -> list[Shortlist]:
        """Each has a row for every suspect. Both are ranks that ascend, and neither is empty."""
        doubt = self.off_road.doubt[suspects]
        dense, everyone = are_dense(self.tracks), np.ones(len(suspects), bool)
        hints = self._by_strides(IN_PLACE, suspects, everyone, sources)
        return [
            self._by_corridors(suspects, sources, hints),
            self._by_strides(BY_FIX, suspects, everyone, sources),
            self._by_strides(BY_MINUTES, suspects, doubt > OFF_ROAD, sources),
            self._by_strides(BY_SECONDS, suspects, dense[suspects], sources[dense[sources]]),
        ]

    def _by_corridors(
        self, suspects: np.ndarray, sources: np.ndarray, hints: Shortlist
    ) -> Shortlist:
        index = cells.index_cells(self.tracks, sources, self.threads)
        best = Shortlist.empty(len(suspects), corridors.PLACES)
        self.each_chunk(
            suspects,
            lambda some, at: best.put(
                at, corridors.search_corridors(index, some, hints.sources[at])
            ),
        )
        return best._replace(rivals=best.rivals + hints.rivals)

    def _by_strides(
        self, kind: Strides, suspects: np.ndarray, wanted: np.ndarray, sources: np.ndarray
    ) -> Shortlist:
        best, places = Shortlist.empty(len(suspects), strides.PLACES), np.flatnonzero(wanted)
        if len(places) and len(sources):
            index, budget = (
                strides.index_strides(self.tracks, sources, kind, self.threads),
                BUDGETS[kind],
            )
            self.each_chunk(
                suspects[places],
                lambda some, at: best.put(places[at], strides.search_strides(index, some, budget)),
            )
        return best
