"""The detector of padded traces: real ones that were made to measure longer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.evidence import Evidence, Table, Text
from retrace.cases.signals import Signal
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.forgery.drawing import map_of
from retrace.trips.detectors.forgery.judging import Bar, judge, unjudged
from retrace.trips.detectors.forgery.sample import sample_of
from retrace.trips.detectors.padded.model import PADDED, HonestPaths
from retrace.trips.detectors.wording import distance
from retrace.trips.scan.fleet import FleetTrips

BAR = Bar(lowest=12.5, ordinary=0.0)
LINES = ("The recorded trace", "The trace without the added parts")


class PaddedDetector:
    name = "padded"
    columns: tuple[str, ...] = ("t",)

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        if isinstance(sample := sample_of(fleet), str):
            return unjudged("padding", sample)
        model = fleet.learnt(self.name, lambda: HonestPaths.learn(sample.trips, sample.fitted))
        return judge(fleet, sample, model, BAR, PADDED, earlier)

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        fixes = [np.arange(len(trips["t"][0])), np.array(case["kept_fixes"], int)]
        gain = case["added_m"] / case["length_m"]
        shares = np.array([1, 1 - gain, gain])
        table = pd.DataFrame({"": [*LINES, "Gained"]})
        table["Distance"] = [distance(metres) for metres in shares * case["length_m"]]
        meanings = {}
        if (fare := trips["fare"][0].as_py() or 0) > 0:
            table["Fare"] = [f"{amount:,.2f}" for amount in shares * fare]
            meanings["Fare"] = "Shared out by distance. A fixed charge makes the gain smaller."
        return [
            Text("The added parts are where the recorded line leaves the other one."),
            map_of(trips[:1], dict(zip(LINES, fixes, strict=True))),
            Table(table, meanings),
        ]
