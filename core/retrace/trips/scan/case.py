"""One suspected trip, driver or pair, with everything that the desk shows about it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.evidence import Evidence, Map, Table, Text
from retrace.cases.standing import DRIVER, PAIR, SIMULATED, TRIP, FiledCase, FiledSignal
from retrace.errors import RetraceError
from retrace.store.fleets import FleetFolder
from retrace.trips.clean import lengths_m
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.detectors.side_by_side import SideBySide
from retrace.trips.geometry import Traces, traces_of
from retrace.trips.scan.history import trips_near
from retrace.trips.scan.versions import trips_of

TITLES = {
    TRIP: "Trip",
    DRIVER: "Driver",
    PAIR: "Driver and rider",
    "rider": "Rider",
    "device": "Device",
}
PARTLY_ERASED = "A trip that this evidence showed has been erased."


@dataclass(frozen=True, repr=False)
class Case:
    filed: FiledCase
    streets: Callable[[], Traces]
    """Gives the traces from which a map's background is drawn."""

    @classmethod
    def of_fleet(cls, fleet: FleetFolder, filed: FiledCase) -> "Case":
        if filed.subject not in TITLES:
            raise RetraceError(
                f"{filed.case_id} is on a {filed.subject}. Only the desk draws those."
            )
        return cls(filed, partial(_streets, fleet, filed.time_ms))

    @property
    def id(self) -> str:
        """What its verdicts are filed under."""
        return self.filed.case_id

    @property
    def title(self) -> str:
        return f"{TITLES[self.filed.subject]} {self.filed.label}"

    @cached_property
    def evidence(self) -> list[Evidence]:
        """That of its strongest signal, and then that of the others, each after its reason."""
        first, *others = self.filed.signals
        more = (piece for it in others for piece in (Text(it.reason), *self.evidence_of(it)))
        return [*self.evidence_of(first), *more]

    def evidence_of(self, signal: FiledSignal) -> list[Evidence]:
        trips = trips_of(signal.snapshots)
        detector = next((each for each in DETECTORS if each.name == signal.detector), None)
        if not detector and len(trips):
            return _plainly(trips)
        if detector and (signal.is_whole or signal.has_match):
            said = {"kind": signal.kind, "probability": signal.score, "reasons": signal.reason}
            people = {name: getattr(self.filed, name) for name in ("driver_id", "rider_id")}
            return detector.explain(said | people | dict(signal.details), trips)
        is_shown = self.filed.subject == TRIP and len(trips)
        alone = SideBySide(trips[:1], ["This trip"]).evidence() if is_shown else []
        return [Text(PARTLY_ERASED), *alone]

    def to_html(self, trail: pd.DataFrame | None = None) -> str:
        """One page for colleagues that opens anywhere, with no network. It names other people."""
        from retrace.cases.report import page, parts_of  # Only these need the charting library.
        from retrace.trips.scan.figures import map_figure

        strongest = self.filed.signals[0]
        said = Text(f"Fraud probability {min(0.999, strongest.score):.1%}. {strongest.reason}")
        sections: dict[str, list[Evidence]] = {"": [said, *self.evidence]}
        sections |= {} if trail is None else {"Trail": [Table(trail)]}
        title = self.title + " (simulated)" * self.id.startswith(SIMULATED)
        return page(title, parts_of(sections, partial(map_figure, streets=self.streets())))

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.to_html())}" width="100%" height="1100"></iframe>'


def _plainly(trips: pa.Table) -> list[Evidence]:
    """The evidence of a rule, a list or a sample: the trips themselves."""
    rows = trips.select(["trip_id", "driver_id", "rider_id", "start", "fare"]).to_pandas()
    rows["start"] = rows.start.dt.strftime("%d %b %H:%M")
    rows["length"] = lengths_m(traces_of(trips)).round()
    rows.columns = ["Trip", "Driver", "Rider", "Start (UTC)", "Fare", "Length (m)"]
    names = ["This trip"] if len(trips) == 1 else ["The first trip", "The others"]
    return [Map(trips, names, np.empty(0), np.empty(0)), Table(rows.dropna(axis=1, how="all"))]


def _streets(fleet: FleetFolder, time_ms: int | None) -> Traces:
    return traces_of(trips_near(fleet, time_ms))
