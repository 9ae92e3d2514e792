"""The usual length of a trip: that of the fleet's trips with the nearest two ends."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from retrace.arrays.ragged import Ragged
from retrace.trips.clean import lengths_m
from retrace.trips.clocks import has_only_ends
from retrace.trips.detectors import common
from retrace.trips.geometry import traces_of
from retrace.trips.measures import apart_m, in_metres, places_along

NEIGHBOURS = 15
# The median of the neighbours is worked out for every third trip, and the nearest of those answers.
ANCHOR_EVERY, SEARCH_SLACK = 3, 0.5
NEAR_M = 2_000.0
# Even the shortest trip goes round a block.
BLOCK_M = 300.0
# Beyond the highest ratio, a trip is a round trip or has several stops, which riders ask for.
LOWEST_RATIO, HIGHEST_RATIO, LEAST_EXCESS_M = 1.4, 2.5, 1_000.0
# So is one on which the car waits this long in one place.
WAIT_S, WAIT_M = 180.0, 100.0


def has_length(trips: pa.Table) -> np.ndarray:
    is_metered = common.numbers(trips, "billed_m") > 0
    return common.is_usable(trips) & (is_metered | ~has_only_ends(trips))


class Routes(NamedTuple):
    first: np.ndarray
    last: np.ndarray
    length_m: np.ndarray
    """Along the trace or, with none, by the meter. NaN for a trip that has neither."""

    @classmethod
    def of(cls, trips: pa.Table) -> "Routes":
        traced_m, billed_m = lengths_m(traces_of(trips)), common.numbers(trips, "billed_m")
        length_m = np.where(has_only_ends(trips), billed_m, traced_m)
        first, last = places_along(trips, 0, 1)
        return cls(first, last, np.where(has_length(trips), length_m, np.nan))

    @property
    def points(self) -> np.ndarray:
        return np.hstack([in_metres(self.first), in_metres(self.last)])

    @property
    def direct_m(self) -> np.ndarray:
        return apart_m(self.first, self.last) + BLOCK_M

    def some(self, chosen: np.ndarray | slice) -> "Routes":
        return Routes(*(column[chosen] for column in self))


@dataclass(frozen=True)
class UsualLengths:
    anchors: KDTree
    circuities: np.ndarray
    """For each anchor, the usual length over the direct one."""
    examples: np.ndarray
    """And the row of a trip that has it."""

    @classmethod
    def learn(cls, routes: Routes, rows: np.ndarray) -> "UsualLengths":
        points, circuity = routes.points, routes.length_m / routes.direct_m
        anchors = points[::ANCHOR_EVERY]
        near = KDTree(points).query(anchors, NEIGHBOURS, eps=SEARCH_SLACK)[1]
        order = np.argsort(circuity[near], axis=1, kind="stable")
        median = near[np.arange(len(near)), order[:, NEIGHBOURS // 2]]
        return cls(KDTree(anchors), circuity[median], rows[median])

    def of(self, routes: Routes) -> tuple[np.ndarray, np.ndarray]:
        """Each trip's usual length, or NaN if no trip has ends near its own, and an example."""
        known = ~np.isnan(routes.length_m)
        usual_m, examples = np.full(len(known), np.nan), np.zeros(len(known), np.int64)
        routes = routes.some(known)
        away_m, anchor = self.anchors.query(routes.points, eps=SEARCH_SLACK)
        direct_m, examples[known] = routes.direct_m, self.examples[anchor]
        is_near = away_m <= np.maximum(NEAR_M, direct_m / 2)
        usual_m[known] = np.where(is_near, (direct_m * self.circuities[anchor]).clip(1), np.nan)
        return usual_m, examples


def is_detour(length_m: np.ndarray, usual_m: np.ndarray) -> np.ndarray:
    is_long = (length_m >= LOWEST_RATIO * usual_m) & (length_m >= usual_m + LEAST_EXCESS_M)
    return is_long & (length_m <= HIGHEST_RATIO * usual_m)


def has_wait(trips: pa.Table) -> np.ndarray:
    offsets, lon, lat, seconds = traces_of(trips)
    owners, places = Ragged(offsets, lon).owners, lon + 1j * lat
    # Complex numbers sort by their real part first: by trip, and then by time.
    moments = owners + 1j * np.nan_to_num(seconds)
    later = moments.searchsorted(moments + 1j * WAIT_S).clip(None, len(owners) - 1)
    waits = (owners[later] == owners) & (seconds[later] >= seconds + WAIT_S)
    waits &= apart_m(places, places[later]) < WAIT_M
    return np.bincount(owners[waits], minlength=len(trips)) > 0


def strengths(length_m: np.ndarray, usual_m: np.ndarray) -> np.ndarray:
    """From 0 at the usual length to 1 at the highest ratio, and back down for round trips."""
    least_m = LEAST_EXCESS_M / (LOWEST_RATIO - 1)
    excess = (length_m - usual_m) / np.maximum(usual_m, least_m)
    excess = np.where(length_m > HIGHEST_RATIO * usual_m, np.minimum(excess, 0.2), excess)
    return excess / (HIGHEST_RATIO - 1)
