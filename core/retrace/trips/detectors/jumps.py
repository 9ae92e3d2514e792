"""A driver who reaches the next pick-up faster than any car could."""

import numpy as np

from retrace.cases.signals import Signal
from retrace.trips.clock_changes import changes_near
from retrace.trips.detectors.wording import distance, duration
from retrace.trips.measures import apart_m, places_along, times_s
from retrace.trips.scan.simultaneous import FLIGHT_FROM_S
from retrace.trips.scan.timeline import Timeline

JUMP = "Impossible jump"
PROBABILITY = 0.7  # Either trip may be the false one, or two people may share the account.


def signals(timeline: Timeline, pairs: np.ndarray) -> list[Signal]:
    """For pairs of ranks, a signal on the later trip, or on the earlier if only that is a suspect.

    A trip out of reach of both its neighbours is the false one, and clears the trip after it.
    """
    (begin_s, end_s), (first, last) = times_s(timeline.trips), places_along(timeline.trips, 0, 1)
    is_suspect = timeline.trips["is_suspect"].to_numpy()
    found: dict[int, Signal] = {}
    for earlier, later in pairs.tolist():
        zones = {timeline.trips["zone"][rank].as_py() for rank in (earlier, later)}
        if earlier in found or any(_is_near_change(begin_s[later], zone) for zone in zones):
            continue
        apart = distance(float(apart_m(last[earlier], first[later])))
        wait = duration(max(0, begin_s[later] - end_s[earlier]))
        own, other = (later, earlier) if is_suspect[later] else (earlier, later)
        name = timeline.record(other)["trip_id"]
        reason = f"this trip begins {apart} from where the driver ended trip {name} {wait} before"
        if own == earlier:
            reason = f"this trip ends {apart} from where the driver began trip {name} {wait} later"
        found[own] = timeline.signal(own, PROBABILITY, JUMP, f"{JUMP}: {reason}.", other)
    return list(found.values())


def _is_near_change(moment_s: float, zone: str | None) -> bool:
    """Local times say little about a gap on the night that the clocks change."""
    return any(
        change.begin_s - change.length_s <= moment_s <= change.end_s + FLIGHT_FROM_S
        for change in changes_near(moment_s, zone)
    )
