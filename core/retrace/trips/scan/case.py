"""One suspected trip, driver or pair, with everything that the desk shows about it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape

import pandas as pd

from retrace.cases.evidence import Evidence, Text
from retrace.cases.standing import DRIVER, PAIR, SIMULATED, TRIP, FiledCase, FiledSignal
from retrace.errors import RetraceError
from retrace.store.fleets import FleetFolder
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.detectors.side_by_side import SideBySide
from retrace.trips.geometry import Traces, traces_of
from retrace.trips.scan.history import trips_near
from retrace.trips.scan.versions import trips_of

TITLES = {TRIP: "Trip", DRIVER: "Driver", PAIR: "Driver and rider"}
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
        if signal.is_whole or signal.has_match:
            detector = next(each for each in DETECTORS if each.name == signal.detector)
            said = {"kind": signal.kind, "probability": signal.score, "reasons": signal.reason}
            people = {name: getattr(self.filed, name) for name in ("driver_id", "rider_id")}
            return detector.explain(said | people | dict(signal.details), trips)
        is_shown = self.filed.subject == TRIP and len(trips)
        alone = SideBySide(trips[:1], ["This trip"]).evidence() if is_shown else []
        return [Text(PARTLY_ERASED), *alone]

    def to_html(self, verdicts: pd.DataFrame | None = None) -> str:
        """One page that opens anywhere, with no network. `verdicts` is the case's history."""
        from retrace.trips.scan.report import case_report  # Only it needs the charting library.

        title = self.title + " (simulated)" * self.id.startswith(SIMULATED)
        return case_report(title, self.filed.signals[0], self.evidence, self.streets(), verdicts)

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.to_html())}" width="100%" height="1100"></iframe>'


def _streets(fleet: FleetFolder, time_ms: int | None) -> Traces:
    return traces_of(trips_near(fleet, time_ms))
