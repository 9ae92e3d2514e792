"""An honest table of orders, and ways to run the detectors on one."""

import tempfile
from contextlib import suppress
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd

from retrace import DemoSettings, Workspace
from retrace.trips.clean import lengths_m
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.geometry import DEGREE_M, traces_of
from retrace.trips.simulator.fleet import simulate_fleet


def orders(count, seed=0, metres=None):
    """Two ends on the equator, a meter and a fare. Each of 40 drivers has one order an hour."""
    rng, number = np.random.default_rng(seed), np.arange(count)
    first = rng.uniform(0, 6_000, (count, 2)) @ [1, 1j]
    way = (metres or rng.uniform(1_500, 7_000, count)) * np.exp(2j * np.pi * rng.random(count))
    km = abs(way) / 1000 * rng.uniform(1.2, 1.4, count)
    seconds = (km * rng.uniform(100, 180, count)).round()
    places = {"pickup": first / DEGREE_M + 30, "dropoff": (first + way) / DEGREE_M + 30}
    start = pd.Timestamp("2024-05-06", tz="UTC") + pd.to_timedelta(90 * number, "s")
    return pd.DataFrame(
        {
            "trip_id": [f"T{each}" for each in number],
            "driver_id": [f"D{each % 40}" for each in number],
            "rider_id": [f"R{each}" for each in number],
            "start_time": start,
            **{f"{end}_lon": place.real for end, place in places.items()},
            **{f"{end}_lat": place.imag for end, place in places.items()},
            "distance_km": km,
            "duration_s": seconds,
            "fare": (2.5 + 1.2 * km + seconds / 240).round(1),
        }
    )


def scan(trips, folder):
    return Workspace(folder).fleet().scan(trips)


def flagged(run):
    scores = run.scores.to_pandas().set_index("trip_id")
    return scores.kind[scores.fraud_probability >= 0.5].to_dict()


class _Done(BaseException):
    """Ends a scan early."""


def signals_of(name, trips, history=None, earlier=()):
    """What one detector alone finds in the fleet that a scan gathers."""
    detect, found = next(each.detect for each in DETECTORS if each.name == name), []

    def instead(fleet, _):
        found.append(detect(fleet, earlier))
        raise _Done

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(DETECTORS[0], "detect", instead),
        suppress(_Done),
    ):
        Workspace(folder).fleet().scan(trips, history=history)
    return found[0]


@cache
def _city():
    trips = simulate_fleet(DemoSettings(600, seed=3, replay_share=0))
    return trips.append_column("length_m", [lengths_m(traces_of(trips))])


def honest_city():
    """A week of traces, with the length of each."""
    return _city().to_pandas()
