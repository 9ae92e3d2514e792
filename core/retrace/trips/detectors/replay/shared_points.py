"""Points that honest trips share: cell towers, and the roads of a map that traces were snapped to.

Lying exactly on an earlier trip is evidence only if unrelated trips do not. Where a trip agrees
with several others that it plainly did not copy, a match counts only if it reaches a higher level
of agreement than those, and only for its timing.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from retrace.arrays.hashing import scramble
from retrace.arrays.jit import compiled, inner
from retrace.trips.detectors.replay.agreement import NOTHING, POINTS
from retrace.trips.detectors.replay.roads import LANE_M
from retrace.trips.tracks import MAX_WAYPOINTS, Tracks, X, Y, apart_m, waypoints

# A trace that is spliced together from two others has two witnesses, and is still a copy.
WITNESSES = 3
# What holds for this many trips is taken for a habit of the fleet's software.
FLEET_TRIPS, FLEET_SHARE = 20, 0.25
TOWERS_APART_M = 100.0
SAMPLE_POINTS = 500_000


class Landmarks(NamedTuple):
    """Where a fleet's points crowd, as its first trips show."""

    counts: np.ndarray
    is_habit: bool

    @classmethod
    def of(cls, tracks: Tracks) -> "Landmarks":
        at_most = np.cumsum(np.diff(tracks.offsets[:SAMPLE_POINTS]).clip(max=MAX_WAYPOINTS))
        sample = waypoints(tracks.take(np.flatnonzero(at_most <= SAMPLE_POINTS)))
        counts = _count_points(sample.fixes)
        snapped = _mostly_on_crowded_points(sample, counts)
        return cls(counts, snapped.sum() >= max(FLEET_TRIPS, FLEET_SHARE * len(snapped)))

    def are_reported_by(self, tracks: Tracks) -> np.ndarray:
        """Whether each reports cell towers or a map's vertices, rather than where it is."""
        is_snapped = self.is_habit & _mostly_on_crowded_points(waypoints(tracks), self.counts)
        return is_snapped | _hold_and_leap(tracks)


@compiled
def _count_points(fixes: np.ndarray) -> np.ndarray:
    """Two hash tables: of the fixes on each point, and of those around it."""
    counts = np.zeros((2, 8 * len(fixes) + 1), np.int32)
    for fix in fixes:
        counts[0, _slot(fix, 0.1, counts.shape[1])] += 1
        counts[1, _slot(fix, LANE_M, counts.shape[1])] += 1
    return counts


@compiled
def _mostly_on_crowded_points(points: Tracks, counts: np.ndarray) -> np.ndarray:
    """A point is crowded if several waypoints fall on it, and they are most of those around it."""
    (offsets, fixes), (on_point, around) = points, counts
    mostly = np.zeros(len(offsets) - 1, np.bool_)
    for trip in range(len(mostly)):
        crowded = 0
        for fix in fixes[offsets[trip] : offsets[trip + 1]]:
            count = on_point[_slot(fix, 0.1, len(on_point))]
            crowded += count >= 2 and 2 * count > around[_slot(fix, LANE_M, len(around))]
        mostly[trip] = 2 * crowded >= offsets[trip + 1] - offsets[trip]
    return mostly


@inner
def _slot(fix: np.ndarray, cell_m: float, slots: int) -> np.int64:
    return np.int64(
        scramble(round(fix[X] / cell_m) * 2**31 + round(fix[Y] / cell_m)) % np.uint64(slots)
    )


@compiled
def _hold_and_leap(tracks: Tracks) -> np.ndarray:
    """Whether each one's position mostly stays exactly the same, and otherwise mostly leaps."""
    offsets, fixes = tracks
    found = np.empty(len(offsets) - 1, np.bool_)
    for trip in range(len(found)):
        size, held, leaps = offsets[trip + 1] - offsets[trip], 0, 0
        for fix in range(offsets[trip] + 1, offsets[trip + 1]):
            step_m = apart_m(fixes, fix - 1, fix)
            held, leaps = held + (step_m == 0), leaps + (step_m > TOWERS_APART_M)
        found[trip] = 2 * held >= size and 2 * leaps >= size - held
    return found


def discount_shared_points(matches: pd.DataFrame) -> pd.Series:
    """Each match's evidence, less what rests on points that unrelated trips share too.

    A witness is a trip that the suspect lies exactly on, but leaves or keeps no time with. A trip's
    usual level of agreement is the highest that enough of its witnesses reach.
    """
    exact = matches[matches.exact].drop_duplicates(["suspect", "source"])
    witnesses = exact[exact.forks | (exact["level"] == POINTS)].sort_values(
        "level", ascending=False
    )
    usual = witnesses.groupby("suspect").nth(WITNESSES - 1).set_index("suspect")["level"]
    of_fleet = usual.median() if len(usual) >= FLEET_TRIPS else NOTHING
    of_sources = witnesses.suspect.map(usual).groupby(witnesses.source).max().dropna()
    usual = pd.concat([usual, of_sources]).groupby(level=0).max()
    to_beat = np.maximum.reduce(
        [
            matches.suspect.map(usual).fillna(NOTHING),
            matches.source.map(usual).fillna(NOTHING),
            matches.groupby("suspect").exact.transform("any") * of_fleet,
            matches.landmarks * POINTS,
        ]
    )
    stands_out = (matches["level"] > to_beat) & ~matches.forks
    by_timing = np.minimum(matches.evidence, matches.timing).where(stands_out, -np.inf)
    return matches.evidence.where(to_beat == NOTHING, by_timing)
