"""The detectors, in the order in which a scan runs them."""

from retrace.trips.detectors.base import Detector
from retrace.trips.detectors.collusion.detector import CollusionDetector
from retrace.trips.detectors.detour.detector import DetourDetector
from retrace.trips.detectors.device import DeviceDetector
from retrace.trips.detectors.fare.detector import FareDetector
from retrace.trips.detectors.overlap import OverlapDetector
from retrace.trips.detectors.replay.detector import ReplayDetector

DETECTORS: list[Detector] = [
    ReplayDetector(),
    OverlapDetector(),
    FareDetector(),
    DeviceDetector(),
    CollusionDetector(),
    DetourDetector(),
]
