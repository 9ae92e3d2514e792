"""The units of billed distances and durations: from the header, or else from the trips."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from retrace.arrays.ragged import Ragged, to_numpy
from retrace.trips.clean import lengths_m
from retrace.trips.clocks import TOWN_SPEED_M_S
from retrace.trips.geometry import traces_of
from retrace.trips.measures import ROAD_TO_STRAIGHT_LINE
from retrace.trips.reading.details import per_trip

METRES = {"km": 1000.0, "mi": 1609.344, "m": 1.0}
SECONDS = {"s": 1.0, "min": 60.0, "h": 3600.0, "ms": 0.001}
SPELLINGS = {
    "km": "km kms kilometers kilometres 公里 千米",
    "mi": "mi mile miles",
    "m": "m meters metres 米",
    "s": "s sec secs seconds 秒",
    "min": "min mins minutes 分钟",
    "h": "h hours",
    "ms": "ms millis",
}


def unit_in(header: str, units: Mapping[str, float]) -> str | None:
    words = re.findall(r"[a-z]+|[^\W\d_a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower())
    return next((unit for unit in units if set(SPELLINGS[unit].split()) & set(words[-1:])), None)


def distance_unit(trips: pa.Table) -> str:
    """The unit in which the billed distances are nearest to those that the positions show."""
    traces = traces_of(trips)
    roads = np.where(np.diff(traces.offsets) == 2, ROAD_TO_STRAIGHT_LINE, 1)
    return _nearest(METRES, lengths_m(traces) * roads, to_numpy(trips["billed_m"]))


def duration_unit(trips: pa.Table) -> str:
    """Likewise. With no clock, a trip is taken to have run at the speed of town traffic."""
    traces = traces_of(trips)
    clock = Ragged(traces.offsets, traces.seconds)
    seconds = per_trip(np.fmax, clock) - per_trip(np.fmin, clock)
    seconds = np.where(np.isnan(seconds), to_numpy(trips["duration_s"]), seconds)
    if not (seconds > 0).any():
        seconds = lengths_m(traces) / TOWN_SPEED_M_S
    return _nearest(SECONDS, seconds, to_numpy(trips["billed_s"]))


def _nearest(units: Mapping[str, float], measured: np.ndarray, written: np.ndarray) -> str:
    known = (measured > 0) & (written > 0)
    if not known.any():
        return next(iter(units))
    size = np.median(measured[known] / written[known])
    return min(units, key=lambda unit: abs(np.log(size / units[unit])))
