"""What a stored scan and a stored pair list share."""

from dataclasses import dataclass
from functools import cached_property

from core.files.findings import Finding
from core.trips.dataset import Dataset
from core.trips.in_place import findings_from
from core.workspace.store import Stored


@dataclass(frozen=True)
class TripRun:
    stored: Stored
    dataset: Dataset
    """All the trips. If Spark read them in place, only those that the pages show."""

    @property
    def name(self) -> str:
        return self.stored.facts["name"]

    @property
    def is_in_place(self) -> bool:
        return "in_place" in self.stored.facts

    @cached_property
    def findings(self) -> list[Finding]:
        if self.is_in_place:
            return findings_from(self.stored.table("findings"))
        return self.dataset.findings
