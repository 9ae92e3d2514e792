"""What a detector says about one subject, and how the signals on a subject are combined."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Party(NamedTuple):
    """A driver, or a driver and a rider together, as the subject of a signal."""

    driver_id: str
    rider_id: str | None = None


@dataclass(frozen=True)
class Signal:
    subject: int | Party
    """The row of the trip that it is about, or the people."""
    score: float
    """The probability of fraud, from 0 to 1."""
    kind: str
    reason: str
    """One or more sentences that an analyst can read."""
    related: tuple[int, ...] = ()
    """The rows of a few other trips that the evidence shows."""
    details: Mapping[str, float | list[float]] = field(default_factory=dict)
    """Numbers that the detector wants back when it explains the signal."""
    is_certain: bool = False
    """Whether it settles what the subject and its match are, whatever another signal says."""
    has_match: bool = True
    """Whether a trip's signal rests on its first related trip, as a copy does on its source."""
    flags: tuple[int, ...] = ()
    """The rows of a party's trips that get this score and reason, without a case of their own."""

    @property
    def match(self) -> int | None:
        has_one = self.related and self.has_match and not isinstance(self.subject, Party)
        return self.related[0] if has_one else None

    def replaces(self, other: "Signal") -> bool:
        """Whether this signal, and not an earlier one on the same subject, makes the case."""
        corrects = self.is_certain and self.match == other.match and self.kind != other.kind
        return corrects or self.score > other.score
