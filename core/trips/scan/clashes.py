"""Trips of one driver that run at the same time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.trips.clocks import RECORDED
from core.trips.geometry import DEGREE_M, traces_of, unwrapped
from core.trips.scan.timeline import Timeline
from core.trips.scan.tracks import SECONDS

MIN_OVERLAP_S = 60.0  # Meters are often stopped a little after the next ride has begun.
TOGETHER_M, APART_M = 150.0, 1_000.0
UNSEEN_SPEED_M_S = 15.0  # How far a car may stray from the straight line between two fixes.
# An id such as "unknown" is on many cars at once, nearly all the time.
PLACEHOLDER_TRIPS, PLACEHOLDER_SHARE = 20, 0.8


class Clash(NamedTuple):
    earlier: int
    later: int
    overlap_s: float
    distance_m: float
    together: bool


def find_clashes(timeline: Timeline) -> list[Clash]:
    """Each overlap in which the two cars are clearly together, or clearly apart."""
    clashes = (_examine(timeline, *pair) for pair in _overlapping(timeline))
    return [clash for clash in clashes if clash]


def _overlapping(timeline: Timeline) -> Iterator[tuple[int, int]]:
    offsets, fixes = timeline.tracks
    trips = pd.DataFrame(
        {
            "driver": pd.factorize(timeline.trips["driver_id"].to_pandas())[0],
            "begin": timeline.start_s + fixes[offsets[:-1], SECONDS],
            "end": timeline.start_s + fixes[offsets[1:] - 1, SECONDS],
            "rank": np.arange(len(timeline.trips)),
        }
    )
    timed = timeline.trips["clock"].to_pandas() == RECORDED
    trips = trips[timed & (trips.driver >= 0) & trips.begin.notna()]
    # A trip can clash with the one before it, and with the earlier one that ends last.
    last_ending = trips["rank"].where(trips.end == trips.groupby("driver").end.cummax())
    partners = [
        trips.groupby("driver")["rank"].shift(),
        last_ending.groupby(trips.driver).ffill().groupby(trips.driver).shift(),
    ]
    overlaps = [
        np.minimum(trips.end.reindex(partner).to_numpy(), trips.end) - trips.begin >= MIN_OVERLAP_S
        for partner in partners
    ]
    by_driver = overlaps[1].groupby(trips.driver)
    is_placeholder = (by_driver.transform("size") >= PLACEHOLDER_TRIPS) & (
        by_driver.transform("mean") >= PLACEHOLDER_SHARE
    )
    chosen = [
        partner[overlap & ~is_placeholder]
        for partner, overlap in zip(partners, overlaps, strict=True)
    ]
    pairs = {(int(earlier), later) for partner in chosen for later, earlier in partner.items()}
    yield from sorted(pair for pair in pairs if timeline.rows[list(pair)].max() >= 0)


def _examine(timeline: Timeline, earlier: int, later: int) -> Clash | None:
    """In degrees, because the two may be in different regions."""
    first, second = (traces_of(timeline.trips.slice(rank, 1)) for rank in (earlier, later))
    seconds = second.seconds + timeline.start_s[later] - timeline.start_s[earlier]
    during = (seconds >= first.seconds[0]) & (seconds <= first.seconds[-1])
    if not during.any():
        return None
    seconds, lon, lat = seconds[during], second.lon[during], second.lat[during]
    other = np.interp(seconds, first.seconds, unwrapped(first.lon, first.lon[0]) + 1j * first.lat)
    east = unwrapped(lon - other.real, 0) * np.cos(np.radians(lat))
    distance_m = DEGREE_M * np.hypot(east, lat - other.imag)
    after = np.searchsorted(first.seconds, seconds).clip(1)
    unseen_s = np.minimum(seconds - first.seconds[after - 1], first.seconds[after] - seconds)
    together = bool(np.median(distance_m) <= TOGETHER_M)
    if not together and np.median(distance_m - UNSEEN_SPEED_M_S * unseen_s) < APART_M:
        return None
    overlap_s = min(first.seconds[-1], seconds[0] + np.ptp(second.seconds)) - seconds[0]
    return Clash(earlier, later, float(overlap_s), float(np.median(distance_m)), together)
