"""The detectors, in the order in which a scan runs them."""

from retrace.trips.detectors.base import Detector
from retrace.trips.detectors.collusion.detector import CollusionDetector
from retrace.trips.detectors.detour.detector import DetourDetector
from retrace.trips.detectors.device import DeviceDetector
from retrace.trips.detectors.fare.detector import FareDetector
from retrace.trips.detectors.invented.detector import InventedDetector
from retrace.trips.detectors.overlap import OverlapDetector
from retrace.trips.detectors.padded.detector import PaddedDetector
from retrace.trips.detectors.replay.detector import ReplayDetector

DETECTORS: list[Detector] = [
    ReplayDetector(),
    OverlapDetector(),
    PaddedDetector(),
    InventedDetector(),
    FareDetector(),
    DeviceDetector(),
    CollusionDetector(),
    DetourDetector(),
]
