"""The period in which a fleet's trips ran, and the order of trips whose date is far outside it.

A receiver with a faulty clock reports a date 1,024 weeks early, the first day of its calendar, or
a date in the future. Such a date says nothing about which of two trips came first.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches

MINUTE_MS, DAY_MS = 60_000, 86_400_000
YEAR_MS = 365 * DAY_MS
ROLLOVER_MS = 1024 * 7 * DAY_MS  # GPS counts weeks in ten bits.
# Clocks that lost their time start in 1970, 1980 or 2000. No fleet's traces are that old.
EARLIEST_MS = 31 * YEAR_MS
UNDATED_MS = 2**62
# Trips that are over a year from the others are believed if there are this many of them for each
# trip of the busiest stretch, or if the gap is within this multiple of the period's length.
BELIEVED_SHARE, BELIEVED_GAPS = 0.25, 3


class Period(NamedTuple):
    """When the first and the last trip began, in milliseconds since 1970."""

    first_ms: int
    last_ms: int

    @classmethod
    def parse(cls, dates: list[str]) -> "Period | None":
        """Reads a period as a stored run holds it."""
        moments = [round(1000 * datetime.fromisoformat(date).timestamp()) for date in dates]
        return cls(*moments) if moments else None

    @classmethod
    def undated(cls) -> "Period":
        """The order of the trips of a delivery that has no date at all."""
        return cls(UNDATED_MS, UNDATED_MS)

    @property
    def days(self) -> range:
        """The days that it touches, counted from 1970."""
        return range(self.first_ms // DAY_MS, self.last_ms // DAY_MS + 1)

    def widened(self, before_ms: int, after_ms: int) -> "Period":
        return Period(self.first_ms - before_ms, self.last_ms + after_ms)

    def moved(self, by_ms: int) -> "Period":
        return self.widened(-by_ms, by_ms)

    def gap_ms(self, other: "Period") -> int:
        """The time between two periods, or 0 if they overlap."""
        return max(0, other.first_ms - self.last_ms, self.first_ms - other.last_ms)

    def holds(self, moments_ms: np.ndarray) -> np.ndarray:
        return (moments_ms >= self.first_ms) & (moments_ms <= self.last_ms)


def iso_dates(period: Period | None) -> list[str]:
    """The form in which a stored run holds a period."""
    return [datetime.fromtimestamp(moment / 1000, UTC).isoformat() for moment in period or ()]


@dataclass(frozen=True)
class Extent:
    """How many usable trips there are, and when they began."""

    count: int
    stretches: dict[Period, int]
    """The number of trips in each stretch of time that is over a year from the next."""
    has_several_files: bool

    @classmethod
    def of(cls, trips: Batches) -> "Extent":
        days = trips.map(_count_by_day).collect()
        dated = days.filter(days["start_min"].is_valid()).sort_by("start_min")
        first, last, counts = (
            dated[name].to_numpy() for name in ("start_min", "start_max", "count_all")
        )
        groups = np.split(np.arange(len(first)), np.flatnonzero(np.diff(first) > YEAR_MS) + 1)
        stretches = {
            Period(int(first[group].min()), int(last[group].max())): int(counts[group].sum())
            for group in groups
            if len(group)
        }
        several = pc.min(days["file_min"]) != pc.max(days["file_max"])
        return cls(pc.sum(days["count_all"]).as_py() or 0, stretches, several)

    @property
    def span(self) -> Period | None:
        """The period from the first date to the last, including dates that are doubted."""
        return _spanning(list(self.stretches)) if self.stretches else None

    def period(self, known: Period | None = None) -> Period | None:
        """The period without the dates that a faulty clock gave. None if no trip has a date.

        `known` is a period of the same fleet's other trips. It counts if all these dates are wrong.
        """
        if not self.stretches:
            return None
        busiest = max(self.stretches, key=self.stretches.__getitem__)
        if known and _is_possible(known):
            if _is_rolled_over(busiest, known) and len(self.stretches) == 1:
                return busiest.moved(ROLLOVER_MS)
            if not any(map(_is_possible, self.stretches)):
                return Period(known.last_ms, known.last_ms)
        possible = {when: count for when, count in self.stretches.items() if _is_possible(when)}
        plausible = {
            when: count
            for when, count in possible.items()
            if not any(
                _is_rolled_over(when, later) and others >= BELIEVED_SHARE * count
                for later, others in possible.items()
            )
        }
        return _main_period(plausible or self.stretches)


def put_in_order(period: Period | None, trips: pa.Table) -> pa.Table:
    """Adds `order_ms`, which says who can have copied whom, and `misdated`.

    A trip's order is its start, with any week rollover undone. A trip with no date, or with one
    that is not believed, comes after the period and so is never the source of a trip within it.
    """
    dated = trips["start"].is_valid().to_numpy()
    start_ms = order_ms = trips["start"].cast(pa.int64()).fill_null(UNDATED_MS).to_numpy()
    believed = period.holds(start_ms) if period else dated
    if period and not believed.all():
        rollovers = np.round((period.last_ms - start_ms) / ROLLOVER_MS).astype(np.int64) * dated
        # The minute puts a copy that kept its source's time of week after that source.
        undone_ms = start_ms + rollovers * ROLLOVER_MS + MINUTE_MS
        rolled_over = (rollovers != 0) & period.widened(30 * DAY_MS, 30 * DAY_MS).holds(undone_ms)
        after_ms = period.last_ms + 1 + np.minimum(start_ms // MINUTE_MS, DAY_MS)
        order_ms = np.select([believed, rolled_over], [start_ms, undone_ms], after_ms)
    trips = trips.append_column("order_ms", pa.array(order_ms))
    return trips.append_column("misdated", pa.array(dated & ~believed))


def _count_by_day(trips: pa.Table) -> pa.Table:
    usable = trips.select(["start", "file"]).filter(trips["set_aside"].is_null())
    start = usable["start"].cast(pa.int64())
    days = pa.table({"day": pc.divide(start, DAY_MS), "start": start, "file": usable["file"]})
    edges = [(name, edge) for name in ("start", "file") for edge in ("min", "max")]
    return days.group_by("day", use_threads=False).aggregate([*edges, ([], "count_all")])


def _is_possible(period: Period) -> bool:
    return period.last_ms >= EARLIEST_MS and period.first_ms <= 1000 * time.time() + YEAR_MS


def _is_rolled_over(early: Period, late: Period) -> bool:
    return early.gap_ms(late) > YEAR_MS and early.moved(ROLLOVER_MS).gap_ms(late) < YEAR_MS


def _main_period(stretches: dict[Period, int]) -> Period:
    """The busiest stretch, extended over the others that are large enough or near enough."""
    period = max(stretches, key=stretches.__getitem__)
    enough = BELIEVED_SHARE * stretches[period]
    while True:
        reach_ms = BELIEVED_GAPS * (period.last_ms - period.first_ms)
        believed = [
            when
            for when, count in stretches.items()
            if count >= enough or when.gap_ms(period) <= reach_ms
        ]
        if (wider := _spanning(believed)) == period:
            return period
        period = wider


def _spanning(stretches: list[Period]) -> Period:
    return Period(min(stretches).first_ms, max(stretches).last_ms)
