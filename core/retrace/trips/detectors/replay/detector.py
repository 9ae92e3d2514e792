"""The replay detector: it searches for each trip's source, and shows both trips side by side."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from retrace.cases.evidence import Evidence, Text
from retrace.cases.signals import Signal
from retrace.engine.defaults import memory_bytes
from retrace.engine.jobs import wait_for_spark
from retrace.lsh.blocks import pair_up
from retrace.trips.detectors import common
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.replay.comparison import Comparison
from retrace.trips.detectors.replay.probability import probability
from retrace.trips.detectors.replay.reasons import REPLAY
from retrace.trips.detectors.replay.search import MATCHES, for_search, match_block
from retrace.trips.detectors.replay.signals import rank_matches, signals_from, worth_a_look
from retrace.trips.detectors.replay.warm_up import compile_search
from retrace.trips.detectors.side_by_side import SideBySide, tracks_of
from retrace.trips.rows import filtered
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.projection import Projection, is_comparable
from retrace.trips.scan.thresholds import LOWEST, WORTH_A_LOOK
from retrace.trips.tracks import moves_enough, places_at

# Cutting a city multiplies its search, so one is kept whole up to the size of this many blocks.
CITY_BLOCKS = 10
# The search needs about four times its traces' bytes. Beyond this, embedded Spark spills them.
MEMORY_SHARE = 12
# Each of embedded Spark's workers may hold its own copy of so many trips.
COPIED_TRIPS = 200_000
APART = (
    "The mean distance between the two cars, once the trips are lined up in time "
    "and a moved copy is moved back."
)


class ReplayDetector:
    name = "replay"
    columns: tuple[str, ...] = ("t",)

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        if not len(found := _search(fleet)):
            return Detection([], partial(_usual_scores, fleet.projection, {}))
        matches = rank_matches(found)
        fleet.progress(0.85, "Weighing the evidence")
        doubtful = worth_a_look(matches)
        best = matches.drop_duplicates("suspect").set_index("suspect").strength
        usual = partial(_usual_scores, fleet.projection, best.to_dict())
        if not len(doubtful):
            return Detection([], usual)
        timeline = fleet.timeline(np.append(doubtful.suspect, doubtful.source))
        return Detection(list(signals_from(timeline, doubtful)), usual)

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        if case["kind"] != REPLAY:
            return SideBySide(trips[:2], ["This trip", "The other trip"]).evidence()
        tracks, shifts = tracks_of(trips), [complex(case["east_m"], case["north_m"]), 0j]
        matches: list[Comparison] = []
        for other, shift in zip(range(1, len(trips)), shifts, strict=False):
            if not (match := Comparison.of(tracks.track(other), tracks.track(0), shift)):
                break
            matches.append(match)
        # Only the source can have had its clock edited. An honest trip gets the best steady one.
        clocks = [match.on_steady_clock for match in matches]
        clocks[:1] = [match.on_edited_clock for match in matches[:1]]
        apart = [""]
        for other, (match, clock) in enumerate(zip(matches, clocks, strict=True), 1):
            mine = places_at(tracks.track(0), match.own_s) - match.shift
            apart.append(
                f"{abs(mine - places_at(tracks.track(other), clock(match.own_s))).mean():.0f} m"
            )
        shown = trips[: max(2, len(apart))]
        names = ["This trip", "Its source", "An honest trip"][: len(shown)]
        evidence = SideBySide(shown, names, clocks).evidence({"Cars apart": (apart, APART)})
        no_twin = Text("The search found no earlier honest trip on this route.")
        return [*evidence, *[no_twin] * (len(matches) == 1)]


def _search(fleet: FleetTrips) -> pa.Table:
    if not len(fleet.projection.squares):
        return MATCHES.empty_table()
    if (found := fleet.matches_from_index()) is not None:
        return found
    # A stored trip that runs at the same time as a new one may itself be the replay.
    rows = fleet.trips.map(partial(for_search, fleet.projection, fleet.simultaneous_rows))
    if fleet.engine.has_local_workers:
        fleet.progress(0.25, "Preparing the search, which takes a while on the first run only")
        compile_search()
    wait_for_spark(fleet.engine, fleet.progress, 0.3)
    fleet.progress(0.4, f"Searching {fleet.count:,} trips for copied traces")
    rows = rows.distribute(fleet.engine, memory_bytes() // MEMORY_SHARE)
    pa.default_memory_pool().release_unused()  # The indexes are not in Arrow's memory.
    # On one machine the cores share each index. On a cluster, a task has one core.
    is_large_here = fleet.engine.has_local_workers and fleet.count > COPIED_TRIPS
    threads = rows.cores if rows.is_local or is_large_here else 1
    city_bytes = CITY_BLOCKS * fleet.block_bytes
    found = pair_up(rows, match_block, fleet.block_bytes, city_bytes=city_bytes, threads=threads)
    return found.collect()


def _usual_scores(
    projection: Projection, strengths: Mapping[int, float], trips: pa.Table
) -> np.ndarray:
    judged = is_comparable(trips).copy()
    judged[judged.copy()] = moves_enough(projection.tracks_of(filtered(trips, judged)))
    strength = common.looked_up(strengths, trips["row"].to_numpy(), -np.inf)
    return np.where(judged, probability(strength).clip(LOWEST, WORTH_A_LOOK), np.nan)
