"""Whether a trace keeps to the places where the fleet's earlier fixes usually fell.

Real fixes lie on roads. Added noise, shifts, and points read off a line that cuts corners do not.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from retrace.arrays.jit import compiled, inner
from retrace.trips.tracks import Tracks, X, Y, waypoints

LANE_M = 12.0
SIDE = 4096  # The grid wraps round every 49 km.
BLOCK = 8
# Fixes that a cell is credited with beforehand, so that a thinly driven area says nothing.
BENEFIT = 0.5
# An honest phone can have a bad day, which bounds what a whole trace can count for or against.
MAX_EVIDENCE = 3.0
# The share of a forged trace's fixes that land anywhere nearby: usually, and if it was resampled
# from frequent fixes, which leaves the road only at corners.
STRAYING, STRAYING_AT_CORNERS = 0.5, 0.1
LONG_WAYPOINTS = 20


class OffRoad(NamedTuple):
    """For each track."""

    evidence: np.ndarray
    doubt: np.ndarray
    """How much work it deserves. It is the evidence, except that no long trace is cleared."""


@dataclass(frozen=True)
class Roads:
    """How many fixes have fallen in each cell, and in each block of cells."""

    fine: np.ndarray = field(default_factory=lambda: np.zeros((SIDE, SIDE), np.int32))
    coarse: np.ndarray = field(default_factory=lambda: np.zeros((SIDE // BLOCK,) * 2, np.int32))

    def judge(self, tracks: Tracks, wanted: np.ndarray, counts: bool = True) -> OffRoad:
        """Each wanted track is judged by those that were counted before it. The others get 0."""
        judged = [
            _judge_and_count(
                waypoints(tracks.take(chunk)), wanted[chunk], counts, self.fine, self.coarse
            )
            for chunk in tracks.chunks(np.arange(len(wanted)))
        ]
        return OffRoad(*np.hstack(judged).clip(-MAX_EVIDENCE, MAX_EVIDENCE))


@compiled
def _judge_and_count(
    points: Tracks, wanted: np.ndarray, counts: bool, fine: np.ndarray, coarse: np.ndarray
) -> np.ndarray:
    offsets, fixes = points
    judged = np.zeros((2, len(wanted)))
    for trip in range(len(wanted)):
        first, end = offsets[trip], offsets[trip + 1]
        if wanted[trip]:
            odds = at_corners = 1.0
            for fix in range(first, end):
                row, column = _cell(fixes, fix)
                nearby = coarse[row // BLOCK, column // BLOCK] / BLOCK**2
                rarity = (nearby + BENEFIT) / (fine[row, column] + BENEFIT)
                odds *= 1 + STRAYING * (rarity - 1)
                at_corners *= 1 + STRAYING_AT_CORNERS * (rarity - 1)
            judged[0, trip] = judged[1, trip] = math.log(odds)
            if end - first >= LONG_WAYPOINTS:
                judged[1, trip] = math.log(max(1.0, odds, at_corners))
        for fix in range(first, end if counts else first):
            row, column = _cell(fixes, fix)
            fine[row, column] += 1
            coarse[row // BLOCK, column // BLOCK] += 1
    return judged


@inner
def _cell(fixes: np.ndarray, fix: int) -> tuple[int, int]:
    return math.floor(fixes[fix, Y] / LANE_M) % SIDE, math.floor(fixes[fix, X] / LANE_M) % SIDE
