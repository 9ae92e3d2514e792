"""What each trip was billed, beside what its positions and its clock measure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.trips.clean import SET_ASIDE, lengths_m
from retrace.trips.clocks import ASSUMED, NONE, has_only_ends
from retrace.trips.detectors.common import has_any, numbers
from retrace.trips.geometry import Traces, traces_of
from retrace.trips.measures import (
    ROAD_TO_STRAIGHT_LINE,
    apart_m,
    durations_s,
    fix_counts,
    places_along,
    starts_s,
)

BILLED = ("fare", "billed_m", "billed_s")
# In a gap a car may go twice the straight line. In a long one, it may go somewhere and come back.
GAP_S, LONG_GAP_S, GAP_SPEED_M_S = 150.0, 600.0, 8.0
SHORTEST_M = 100.0


def has_bill(trips: pa.Table) -> np.ndarray:
    """A fare can be held against the meter even if the trip's positions were lost."""
    judged = pa.array([None, SET_ASIDE["empty"], SET_ASIDE["single"]])
    return has_any(BILLED, trips) & pc.is_in(trips["set_aside"], judged).to_numpy()


@dataclass(frozen=True)
class Bills:
    """Each array has an entry for each trip."""

    row: np.ndarray
    tariff: np.ndarray
    driver: pa.ChunkedArray
    place: np.ndarray
    start_s: np.ndarray
    fare: np.ndarray
    surge: np.ndarray
    billed_m: np.ndarray
    billed_s: np.ndarray
    traced_m: np.ndarray
    """This and `clock_s` are NaN where nothing was measured."""
    clock_s: np.ndarray
    unseen_m: np.ndarray
    has_wild_fix: np.ndarray
    charged_m: np.ndarray
    charged_s: np.ndarray
    is_guessed: np.ndarray
    """Two ends, or a planner's route with no clock, do not show the way that was driven."""

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: np.ndarray) -> "Bills":
        at = np.arange(len(self))[chosen]
        return Bills(*(column.take(at) for column in vars(self).values()))


def bills_of(trips: pa.Table) -> Bills:
    traces, has_route = traces_of(trips), fix_counts(trips) > 1
    is_traced = has_route & ~has_only_ends(trips)
    length_m = np.where(has_route, lengths_m(traces), np.nan)
    is_timed = has_route & pc.not_equal(trips["clock"], ASSUMED).to_numpy()
    clock_s = np.where(is_timed, durations_s(trips), np.nan)
    billed_m, billed_s = numbers(trips, "billed_m"), numbers(trips, "billed_s")
    # A meter that shows less than the positions do is at fault, and the fare may still be right.
    driven_m = length_m * np.where(is_traced, 1, ROAD_TO_STRAIGHT_LINE)
    is_metered = (billed_m > 0) & ~(billed_m < 0.8 * length_m)
    charged_m = np.where(is_metered, billed_m, driven_m)
    fares = numbers(trips, "fare")
    return Bills(
        row=trips["row"].to_numpy(),
        tariff=trips["tariff"].fill_null("").to_numpy(),
        driver=trips["driver_id"],
        place=places_along(trips, 0)[0],
        start_s=starts_s(trips),
        fare=np.where(np.isfinite(fares), fares, np.nan),
        surge=np.fmax(1, numbers(trips, "surge")),
        billed_m=billed_m,
        billed_s=billed_s,
        traced_m=np.where(is_traced, length_m, np.nan),
        clock_s=clock_s,
        unseen_m=_unseen_m(traces) if np.isfinite(billed_m).any() else np.zeros(len(trips)),
        has_wild_fix=trips["fixes_wild"].to_numpy() > 0,
        charged_m=np.where(charged_m >= SHORTEST_M, charged_m, np.nan),
        charged_s=np.where(billed_s > 0, billed_s, clock_s),
        is_guessed=~is_metered & pc.equal(trips["clock"], NONE).to_numpy(),
    )


def _unseen_m(traces: Traces) -> np.ndarray:
    """How much further than the straight line each car may have gone while it sent no fixes."""
    gaps_s = np.diff(traces.seconds)
    steps = np.flatnonzero(gaps_s > GAP_S)
    owners = np.searchsorted(traces.offsets, steps, "right") - 1
    steps, owners = (each[traces.offsets[owners + 1] > steps + 1] for each in (steps, owners))
    before, after = (traces.lon[fix] + 1j * traces.lat[fix] for fix in (steps, steps + 1))
    straight_m = apart_m(before, after)
    further_m = np.maximum(straight_m, GAP_SPEED_M_S * (gaps_s[steps] - LONG_GAP_S))
    return np.bincount(owners, further_m, len(traces.offsets) - 1)


class Excess(NamedTuple):
    """For each trip, a billed amount beside the usual one and the highest that is still honest."""

    billed: np.ndarray
    expected: np.ndarray
    limit: np.ndarray

    @property
    def strength(self) -> np.ndarray:
        """0 at the expected amount and 1 at the limit. NaN where either is unknown."""
        return (self.billed - self.expected) / (self.limit - self.expected)
