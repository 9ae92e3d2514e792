"""A stored scan, as the pages and the command line read it."""

from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import RetraceError
from retrace.store.reading import damage_report
from retrace.trips.runs import TripRun
from retrace.trips.scan.run_cases import case_frame, filed_case
from retrace.trips.scan.thresholds import FLAGGED

if TYPE_CHECKING:
    from retrace.trips.scan.case import Case

JUDGED, NO_TRACE = "Judged", "No trace"
IDENTITY = ["trip_id", "driver_id", "file", "line"]


def with_identity(trips: pa.Table, results: pa.Table) -> pa.Table:
    """The results as users see them. The detectors' own scores come last."""
    own = [name for name in results.column_names if name.startswith("score_")]
    columns = {name: trips[name] for name in IDENTITY[:2]}
    columns |= {
        name: results[name] for name in results.column_names if name not in [*own, "strength"]
    }
    columns |= {name: trips[name] for name in IDENTITY[2:]}
    return pa.table(columns | {name: results[name] for name in own})


class ScanRun(TripRun):
    """The results of a scan."""

    @cached_property
    def scores(self) -> pa.Table:
        """A row for each trip, in the order of the input. `to_pandas()` makes it a DataFrame."""
        return with_identity(self.dataset.trips, self.stored.table("scores"))

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.scores["fraud_probability"].to_numpy()

    @property
    def fleet(self) -> str:
        return self.stored.metadata["settings"]["fleet"]

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The most probable first, by `case_id`. Some may be on people, or on stored trips."""
        return case_frame(self.stored.table("signals"))

    @cached_property
    def drivers(self) -> pa.Table:
        """A row for each driver: their trips, the flagged ones, and their scores and reasons."""
        drivers = self.stored.table("drivers")
        return drivers.filter(drivers["driver_id"].is_valid()).sort_by("driver_id")

    @property
    def statuses(self) -> dict[str, int]:
        return self.stored.metadata["statuses"]

    @property
    def scanned(self) -> int:
        return sum(self.statuses.values())

    @property
    def share_judged(self) -> float:
        return self.statuses.get(JUDGED, 0) / self.scanned

    def count_flagged(self, cut_off: float = FLAGGED) -> int:
        return int(np.count_nonzero(self.probabilities >= cut_off))

    def case(self, label: str) -> "Case":
        """The case on the trip or driver with this id. A notebook shows its map and charts."""
        from retrace.trips.scan.case import Case

        cases = self.cases
        ids = cases.index[(cases.label == label) | (cases.index == label)]
        if not len(ids):  # A trip may be flagged by a case on its driver.
            trips = self.scores.filter(pc.field("trip_id") == label).select(
                ["driver_id", "reasons"]
            )
            said = pd.MultiIndex.from_frame(cases[trips.column_names])
            ids = cases.index[said.isin(list(zip(*trips.to_pydict().values(), strict=True)))]
        if not len(ids):
            raise RetraceError(f"This scan has no case on {label}.")
        filed = filed_case(self.stored.table("signals"), self.stored.table("shown"), ids[0])
        return Case(filed, lambda: self.dataset.traces)

    def headline(self) -> str:
        """How many trips were judged and flagged, and why the others were not judged."""
        judged, flagged = self.statuses.get(JUDGED, 0), self.count_flagged()
        trips = f"{self.scanned:,} trip{'s' * (self.scanned != 1)}"
        if judged:
            text = f"Judged {judged:,} of {trips} and flagged {flagged:,}."
        else:
            text = f"Judged 0 of {trips}, so this scan cannot tell whether any trace was copied."
            if flagged or NO_TRACE in self.statuses:
                text += f" Flagged {flagged:,} for their fares, times or people."
        causes = sorted(self.statuses.items(), key=lambda item: (-item[1], item[0]))
        unjudged = [f"{why} ({count:,})" for why, count in causes if why != JUDGED]
        return f"{text} Not judged: {'; '.join(unjudged)}." if unjudged else text

    def coverage(self) -> str:
        """The days that the scan covered, and the earlier trips that it had to compare with."""
        metadata = self.stored.metadata
        earlier = "no earlier trips"
        if metadata["earlier_trips"]:
            earlier = (
                f"{metadata['earlier_trips']:,} earlier trips{_days(metadata['earlier_period'])}"
            )
        text = f"The scan covered the trips{_days(metadata['period'])}, with {earlier} as history."
        delivery = metadata.get("delivery", {})
        counts = {
            "Trips that the fleet had already": delivery.get("repeated"),
            "Trips delivered again, of which the latest version counts": delivery.get("corrected"),
            "Cases opened on trips of other deliveries": delivery.get("opened"),
        }
        if (again := delivery.get("again")) and delivery["corrected"]:
            text += f" This is delivery {again} again. Its trips' later corrections still count."
        else:
            text += "".join(f" {what}: {count:,}." for what, count in counts.items() if count)
        return text + " This was a dry run, so nothing was stored." * self.is_dry

    def damage(self) -> str:
        """Which part of the history the scan lacked and the way out, or nothing."""
        return damage_report(self.stored.metadata.get("damage", []))

    @property
    def notes(self) -> list[str]:
        """Why a detector could not judge this fleet."""
        return self.stored.metadata.get("notes", [])


def _days(period: list[str]) -> str:
    days = dict.fromkeys(
        f"{datetime.fromisoformat(moment):%d %b %Y}".lstrip("0") for moment in period
    )
    return f" of {' to '.join(days)}" if days else ""
