"""Real trips as frames, and a scan that keeps each detector's own results and cost."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import real_trips
from retrace import ScanSettings, Workspace
from retrace.cases.signals import Party, Signal
from retrace.io.inputs import Data
from retrace.trips.detectors.base import Detection, Detector
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.measures import apart_m
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.thresholds import FLAGGED

NAMES = ["overlap", "fare", "device", "collusion", "detour"]


class Scan:
    """A scan's scores, with each detector's own results and the seconds of CPU that it took."""

    def __init__(self, trips: Data, history: Data = None) -> None:
        self.detections: dict[str, Detection] = {}
        self.cpu_s: dict[str, float] = {}
        with tempfile.TemporaryDirectory() as folder, ExitStack() as patches:
            for detector in DETECTORS:
                patches.enter_context(patch.object(detector, "detect", self._watched(detector)))
            run = Workspace(folder).fleet().scan(trips, ScanSettings(), history=history)
            self.scores = run.scores.to_pandas()

    def _watched(self, detector: Detector) -> Callable[[FleetTrips, Sequence[Signal]], Detection]:
        detect = detector.detect

        def watched(fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
            started = time.process_time()
            found = self.detections[detector.name] = detect(fleet, earlier)
            if detector.name in NAMES:
                for trips in fleet.delivered:
                    found.usual_scores(trips)
            self.cpu_s[detector.name] = time.process_time() - started
            return found

        return watched

    def flagged(self, *names: str) -> np.ndarray:
        return (self.scores[[f"score_{name}" for name in names]] >= FLAGGED).any(axis=1).to_numpy()

    def parties(self, name: str) -> set[Party]:
        signals = self.detections[name].signals
        return {
            it.subject for it in signals if isinstance(it.subject, Party) and it.score >= FLAGGED
        }


def places(trips: pd.DataFrame) -> list[np.ndarray]:
    return [
        np.array(lon) + 1j * np.array(lat) for lon, lat in zip(trips.lon, trips.lat, strict=True)
    ]


def lengths_m(trips: pd.DataFrame) -> np.ndarray:
    return np.array([apart_m(each[:-1], each[1:]).sum() for each in places(trips)])


def city(name: str, most: int | None = None) -> pd.DataFrame:
    """Its trips that have two fixes, or the earliest of them."""
    trips = pd.read_parquet(real_trips(name))
    trips = trips[trips.t.map(len) > 1].drop_duplicates("trip_id")
    if "start_time" in trips:
        trips = trips.sort_values("start_time", kind="stable")
    return trips[:most].reset_index(drop=True)


def caught_and_wrong(flagged: np.ndarray, planted: np.ndarray) -> tuple[str, str]:
    return (
        f"{flagged[planted].mean():.3f} of {planted.sum()}",
        f"{flagged[~planted].sum()} of {(~planted).sum():,}",
    )
