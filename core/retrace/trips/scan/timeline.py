"""The few trips that a detector looks at closely, in order of time and in flat metres."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.signals import Signal
from retrace.trips.geometry import traces_of
from retrace.trips.rows import filtered
from retrace.trips.scan.projection import Projection, flatten, is_comparable, time_order
from retrace.trips.tracks import SECONDS, Tracks


@dataclass(frozen=True)
class Timeline:
    """A trip's position here is its rank: only a lower rank can be its source."""

    trips: pa.Table
    projection: Projection

    @classmethod
    def of(cls, trips: pa.Table, projection: Projection) -> "Timeline":
        return cls(trips.take(time_order(trips)), projection)

    @cached_property
    def tracks(self) -> Tracks:
        """The projection knows only comparable trips. Any other is measured from its first fix."""
        traces, known = traces_of(self.trips), is_comparable(self.trips)
        centres = np.append(traces.lon + 1j * traces.lat, 0)[traces.offsets[:-1]]
        regions = self.projection.region_of(filtered(self.trips, known))
        centres[known] = self.projection.centres[regions]
        return flatten(traces, centres)

    @cached_property
    def rows(self) -> np.ndarray:
        """Negative for the fleet's earlier trips."""
        return self.trips["row"].to_numpy()

    @cached_property
    def start_s(self) -> np.ndarray:
        return self.trips["start"].cast(pa.int64()).to_numpy() / 1000

    def ends_s(self, rank: int) -> np.ndarray:
        """When a trip's first and last fix were recorded, in seconds since 1970."""
        return self.start_s[rank] + self.tracks.track(rank)[[0, -1], SECONDS].astype(float)

    def record(self, rank: int) -> dict[str, Any]:
        """What is known of a trip, apart from its trace."""
        names = ("trip_id", "driver_id", "rider_id", "start", "clock", "misdated", "order_ms")
        return {name: self.trips[name][rank].as_py() for name in names}

    def signal(self, rank: int, score: float, kind: str, reason: str, *related: int) -> Signal:
        """A signal on trips that are given by their ranks."""
        return Signal(
            int(self.rows[rank]), score, kind, reason, tuple(self.rows[list(related)].tolist())
        )

    def ranks_of(self, rows: np.ndarray) -> np.ndarray:
        return pc.index_in(pa.array(rows), pa.array(self.rows)).to_numpy().astype(np.int64)
