"""The trips that are being judged, and how much work each of them may cost."""

from typing import NamedTuple

import numpy as np

from retrace.trips.detectors.replay.roads import MAX_EVIDENCE, OffRoad
from retrace.trips.tracks import Tracks


class Suspects(NamedTuple):
    tracks: Tracks
    points: Tracks
    """Their waypoints."""
    ranks: np.ndarray
    """Only a trip with a lower number can be the source."""
    off_road: OffRoad


class Budget(NamedTuple):
    """How many entries or trips a search may look at for one suspect, however busy its road is.

    Few honest traces leave the roads, and most copies that are hard to find do. So the budget
    grows with the odds of that, and a large one is seldom spent.
    """

    on_road: int
    undecided: int
    off_road: int

    def of(self, suspects: Suspects) -> np.ndarray:
        marks = [-MAX_EVIDENCE, 0, MAX_EVIDENCE]
        return (
            np.exp(np.interp(suspects.off_road.doubt, marks, np.log(self))).round().astype(np.int64)
        )
