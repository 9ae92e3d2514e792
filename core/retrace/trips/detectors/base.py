"""The contract that every detector of trip fraud keeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.evidence import Evidence
from retrace.cases.signals import Signal
from retrace.trips.scan.fleet import FleetTrips

Scores = Callable[[pa.Table], np.ndarray]


@dataclass(frozen=True)
class Detection:
    signals: list[Signal]
    usual_scores: Scores
    """The scores of trips that have no signal, and NaN for those that it could not judge.

    Spark sends this function to its workers, so it must hold no batches.
    """
    driver_scores: pd.Series | None = None
    """By `driver_id`, from a detector that sets `judges_people`. It may leave drivers out."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as why it could not judge this fleet."""


class Detector(Protocol):
    name: str
    """The output has its scores as `score_NAME`."""
    columns: tuple[str, ...]
    """It does not judge a trip for which one of these is blank."""

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        """Learns from the fleet's trips and judges them, given the earlier detectors' signals."""

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        """The evidence for a signal, from its `kind` and details, and its own and related trips."""
