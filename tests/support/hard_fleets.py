"""Simulated fleets that are hard on the search: one busy route, and very long traces."""

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from scipy.signal import lfilter

from retrace.arrays.ragged import offsets_of
from retrace.trips.geometry import DEGREE_M, Traces
from retrace.trips.simulator.city import City, build_city
from retrace.trips.simulator.disguises import DISGUISES, Trace, disguise, noise
from retrace.trips.simulator.driving import drive
from retrace.trips.simulator.fleet import CENTRE_LAT, CENTRE_LON, FIRST_DAY, GPS_ERROR_M

DRIVERS = 200
TRIP_EVERY_S = 60


def shuttle(trips: int, fix_every_s: int = 15, replays_each: int = 4) -> pa.Table:
    """Every trip goes from the middle of the town to the airport."""
    rng = np.random.default_rng(0)
    city = build_city(rng)
    ride = [np.linalg.norm(city.points, axis=1).argmin(), len(city.points) - 1]
    return _with_replays(
        _recorded(city, np.tile(ride, (trips, 1)), fix_every_s, rng), replays_each, rng
    )


def long_rounds(trips: int, fixes: int, replays_each: int = 4) -> pa.Table:
    """Each trip goes from stop to stop across the town, with a fix every second."""
    rng = np.random.default_rng(0)
    city, traces = build_city(rng), []
    for _ in range(trips):
        stops = rng.choice(len(city.points), fixes // 150, replace=False)
        legs = _recorded(city, np.column_stack([stops[:-1], stops[1:]]), 1, rng)
        places = np.concatenate([leg.places for leg in legs])[:fixes]
        traces.append(Trace(places, np.arange(len(places), dtype=float)))
    return _with_replays(traces, replays_each, rng)


def _recorded(city: City, rides: np.ndarray, fix_every_s: int, rng: Generator) -> list[Trace]:
    offsets, fixes = drive(city, rides, np.array([fix_every_s]), int(rng.integers(2**62)))
    memory = np.exp(-fix_every_s / 30)
    error = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise(rng, len(fixes), GPS_ERROR_M))
    columns = fixes[:, 0] + 1j * fixes[:, 1] + error, fixes[:, 2]
    return list(map(Trace, *(np.split(column, offsets[1:-1]) for column in columns)))


def _with_replays(traces: list[Trace], each: int, rng: Generator) -> pa.Table:
    """The last few trips are replaced by replays of others, so many in each disguise."""
    names = [*DISGUISES] * each
    honest = len(traces) - len(names)
    sources = rng.choice(honest, len(names), replace=False)
    traces[honest:] = [
        disguise(traces[source], DISGUISES[name], rng)
        for source, name in zip(sources, names, strict=True)
    ]
    places, seconds = map(np.concatenate, zip(*traces, strict=True))
    lon = CENTRE_LON + places.real / DEGREE_M / np.cos(np.radians(CENTRE_LAT))
    lat = CENTRE_LAT + places.imag / DEGREE_M
    offsets = offsets_of(np.array([len(trace.places) for trace in traces]))
    number = np.arange(len(traces))
    start_s = int(FIRST_DAY.timestamp()) + TRIP_EVERY_S * number
    return pa.table(
        {
            "trip_id": [f"T{trip}" for trip in number],
            "driver_id": [f"D{trip % DRIVERS}" for trip in number],
            "start_time": pa.array(start_s, pa.timestamp("s", "UTC")),
            **Traces(offsets, lon.round(6), lat.round(6), seconds).columns(),
            "source_trip_id": [None] * honest + [f"T{source}" for source in sources],
            "disguise": [None] * honest + names,
        }
    )
