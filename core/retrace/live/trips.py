"""Scores trips live: the scan's detectors run on the few stored trips that bear on each."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from retrace.arrays.tables import replaced
from retrace.cases.standing import FiledCase
from retrace.engine.batches import Batches
from retrace.live.held import NO_ROWS, Held, without
from retrace.live.held_reader import HeldReader
from retrace.live.scorer import Judged, LiveScorer
from retrace.live.trip_memory import (
    MOST_OF_ONE,
    LiveTrips,
    TripMemory,
    period_of,
    with_roles,
    within,
)
from retrace.live.trip_reading import read_trips
from retrace.settings.cases import TRIPS
from retrace.settings.trips import ScanSettings
from retrace.store.fleets import SIMULATED
from retrace.store.history import KEY
from retrace.store.journal import Row
from retrace.trips.rows import filtered
from retrace.trips.rule_source import StoredTrips
from retrace.trips.scan.delivery import with_measures
from retrace.trips.scan.filing import CORRECTED, Filing, cases_of
from retrace.trips.scan.fleet import LONGEST_TRIP_MS
from retrace.trips.scan.period import DAY_MS, Period
from retrace.trips.scan.reconciling import reconcile
from retrace.trips.scan.scores import Scoreboard
from retrace.trips.scan.versions import snapshots_of, stamped, trip_schema

PEOPLE = ("driver_id", "rider_id")
LOOKED_UP_BY = ("trip_id", *PEOPLE, "device_id", "order_ms")
# It is above every stored delivery's number, and leaves room for the bits of `arrival`.
NEXT_DELIVERY = 2**19 - 2


class TripScorer(LiveScorer[TripMemory]):
    about = history_name = TRIPS
    days = ScanSettings().history_days

    def empty_memory(self, generation: int) -> TripMemory:
        return TripMemory(Held(trip_schema(), LOOKED_UP_BY), generation)

    def name_of(self, item: Row) -> object:
        return item["trip_id"]

    def examples(self) -> list[Row]:
        """A trip and its copy."""
        seconds, now = 15.0 * np.arange(30), datetime.now(UTC)
        lon, lat = 1 + seconds / 1e4 + np.sin(seconds) / 3e3, 1 + np.cos(seconds / 99) / 1e2
        trace = {"lon": lon.tolist(), "lat": lat.tolist(), "t": seconds.tolist(), "has_trace": True}
        return [
            trace | {"trip_id": name, "driver_id": name, "start_time": now - timedelta(hours=ago)}
            for ago, name in enumerate(["A copy", "An example"])
        ]

    def judge(self, memory: TripMemory, items: Sequence[Row], is_dry: bool) -> Judged:
        held, trips = memory.held, read_trips(items)
        trips = stamped(trip_schema(), NEXT_DELIVERY + 1, None, trips)
        self.check_day(memory, period_of(trips).first_ms // DAY_MS, "start_time")
        trips = replaced(trips, arrival=trips["arrival"].to_numpy() + memory.last_entry)
        trips, earlier, filing = self._reconciled(held, trips)
        doubted = filing.changes(None).doubted if filing else NO_ROWS
        near, suspects = _neighbours(held, trips, earlier, doubted)
        delivered = with_roles(trips["row"].to_numpy(), trips)
        everyone = pa.concat_tables([with_roles(suspects, held.take(near)), delivered])
        lessons = dict(memory.lessons) if is_dry else memory.lessons
        board = Scoreboard(
            LiveTrips.of(memory, everyone.combine_chunks(), delivered, lessons, earlier)
        )
        replies = board.scorer(self.lists)(delivered).drop_columns(["row", "file", "line"])
        added = replaced(trips, delivery=np.full(len(trips), NEXT_DELIVERY))
        added = filtered(added, trips["is_new"]).drop_columns("is_new")
        rows = dict(zip(added["row"].to_pylist(), snapshots_of(added), strict=True))
        is_simulated = self.fleet.name == SIMULATED
        return Judged(
            replies.to_pylist(),
            list(map(rows.get, range(len(trips)))),
            added,
            cases_of(board, self.fleet.name, is_simulated)[0] if board.signals else [],
            trips[KEY].to_pylist(),
            filing and filing.ended(None),
        )

    def rule_cases(self, memory: TripMemory, added: pa.Table) -> list[FiledCase]:
        held, days = memory.held, period_of(added).days
        period = Period(days.start * DAY_MS, days.stop * DAY_MS - 1)
        theirs = [held.having(role, added[role], MOST_OF_ONE) for role in self.active.counted_roles]
        rows = np.setdiff1d(
            within(held, period, np.concatenate([NO_ROWS, *theirs])), held.having(KEY, added[KEY])
        )
        trips = with_measures(pa.concat_tables([held.take(rows), added]))
        readers = HeldReader.by_day(trips, trips["order_ms"].to_numpy() // DAY_MS)
        source = StoredTrips(self.fleet, self.fleet.name == SIMULATED)
        return self.active.cases_on(added, source, readers)

    def _reconciled(
        self, held: Held, trips: pa.Table
    ) -> tuple[pa.Table, frozenset[int], Filing | None]:
        """The trips with `is_new`, the rows of their stored versions, and what those supported."""
        if not len(rows := held.having("trip_id", trips["trip_id"], most=50)):
            return trips.append_column("is_new", trips["set_aside"].is_null()), frozenset(), None
        both = pa.concat_tables([held.take(rows), trips])
        found = reconcile(Batches.of(both), period_of(both), len(both))
        filing = None
        if len(found.outdated):  # Signals on people wait for a scan, which sees all their trips.
            filing = replace(
                Filing.of(self.fleet, None, 0, found.outdated, CORRECTED), changed_drivers=set()
            )
        return found.apply(trips), frozenset(found.superseded.index.tolist()), filing


def _neighbours(
    held: Held, trips: pa.Table, earlier: frozenset[int], doubted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the same people within a day, and those among them that are judged again.

    A trip is sent when it ends, so one that began during it may have come first.
    """
    near, again = [], [held.having(KEY, pa.chunked_array([doubted]))]
    for at, order_ms in enumerate(trips["order_ms"].to_pylist()):
        theirs = [held.having(role, trips[role][at : at + 1], MOST_OF_ONE) for role in PEOPLE]
        rows = within(held, Period(order_ms - DAY_MS, order_ms + DAY_MS), np.concatenate(theirs))
        near.append(rows)
        again.append(within(held, Period(order_ms + 1, order_ms + LONGEST_TRIP_MS), rows)[:2])
    suspects = without(np.unique(np.concatenate(again)), earlier)
    return without(np.concatenate([suspects, *near]), earlier), suspects
