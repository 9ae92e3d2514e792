"""The detector of invented traces: those that a GPS simulator or a route planner made."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.evidence import Chart, Evidence, Table, Text
from retrace.cases.signals import Signal
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.forgery.drawing import map_of
from retrace.trips.detectors.forgery.judging import Bar, judge, unjudged
from retrace.trips.detectors.forgery.sample import sample_of
from retrace.trips.detectors.invented.accounts import INVENTED
from retrace.trips.detectors.invented.model import HonestDriving
from retrace.trips.scan.fleet import FleetTrips

BAR = Bar(lowest=5.0, ordinary=-3.0)
FLEET_SPEED = "The fleet at the same places"


class InventedDetector:
    name = "invented"
    columns: tuple[str, ...] = ("t",)

    def detect(self, fleet: FleetTrips, earlier: Sequence[Signal]) -> Detection:
        if isinstance(sample := sample_of(fleet), str):
            return unjudged("invention", sample)
        model = fleet.learnt(self.name, lambda: HonestDriving.learn(sample.trips, sample.fitted))
        if isinstance(model, str):
            return unjudged("invention", model)
        return judge(fleet, sample, model, BAR, INVENTED, earlier)

    def explain(self, case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
        speeds = {"This trip": case["own_m_s"], FLEET_SPEED: case["fleet_m_s"]}
        lines = {name: 3.6 * np.array(line, float) for name, line in speeds.items()}
        through = f"{case['driven_through']:.0f} of {case['slow_places']:.0f}"
        rows = [
            (
                "Steps at the speed of the last one",
                f"{case['steady']:.0%}",
                f"{case['usual_steady']:.0%}",
            ),
            ("Time standing still", f"{case['standing']:.0%}", f"{case['usual_standing']:.0%}"),
            ("Places where others crawl or wait, passed at speed", through, ""),
        ]
        meaning = "Each step runs from one fix to the next. Speeds within 10% count as the same."
        evidence: list[Evidence] = [
            map_of(trips[:1], {"This trip": np.arange(len(trips["t"][0]))}),
            Chart("Minutes into this trip", "Speed (km/h)", np.array(case["chart_s"]) / 60, lines),
            Table(
                pd.DataFrame(rows, columns=["", "This trip", "The fleet"]), {"This trip": meaning}
            ),
        ]
        if case["known"] < 0.5:
            evidence.append(
                Text(
                    "The fleet has seldom driven most of this route, "
                    "so the trip was compared with how the fleet drives anywhere."
                )
            )
        return evidence
