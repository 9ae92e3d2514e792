"""Who drives where and when in the simulated city, and which of them cheat."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from scipy.signal import lfilter

from retrace.arrays.ragged import Ragged, offsets_of
from retrace.io.raw import RawTable
from retrace.settings.trips import DemoSettings
from retrace.trips.columns import Reading
from retrace.trips.dataset import Dataset, load_trips
from retrace.trips.geometry import DEGREE_M, Traces
from retrace.trips.simulator.city import City, build_city
from retrace.trips.simulator.disguises import DISGUISES, Trace, disguise, noise
from retrace.trips.simulator.driving import drive

CENTRE_LON, CENTRE_LAT = -40.0, 35.0  # Mid-Atlantic: nobody's real street.
FIRST_DAY = datetime(2026, 3, 2, tzinfo=UTC)
HOURS = 7 * 24
TRIPS_PER_DRIVER = 50
RING_SIZE = 3
GPS_ERROR_M = 4.0
SMOOTHING_S = 4  # A receiver filters its positions over a few seconds.
BATCH_TRIPS = 20_000


def demo_dataset(settings: DemoSettings) -> Dataset:
    from retrace.trips.simulator.frauds import simulate_demo  # It builds on this module.

    dataset = load_trips([(RawTable.of("Simulated city", simulate_demo(settings)), Reading())])
    return Dataset(dataset.name, dataset.trips, dataset.rejected, simulated=True)


def simulate_fleet(settings: DemoSettings) -> pa.Table:
    """A week of trips by start time. `source_trip_id` and `disguise` tell the planted replays."""
    rng = np.random.default_rng(settings.seed)
    city, count = build_city(rng), settings.trips
    # A driver has at most one trip in any hour, so nobody is in two places by accident.
    drivers = max(2 * RING_SIZE, count // TRIPS_PER_DRIVER)
    hour, driver = np.divmod(rng.choice(HOURS * drivers, count, replace=False), drivers)
    start_s = hour * 3600 + rng.integers(600, size=count)
    driver, start_s = driver[np.argsort(start_s, kind="stable")], np.sort(start_s)
    rides, rider = _demand(city, driver, rng)
    places, seconds = record(city, rides, settings.fix_every_s, rng)

    sources = _choose_sources(driver, places, round(count * settings.replay_share), rng)
    disguises = {row: str(rng.choice(list(DISGUISES))) for row in sources}
    replays = {
        row: disguise(
            Trace(places.row(source), seconds.row(source)), DISGUISES[disguises[row]], rng
        )
        for row, source in sources.items()
    }
    places = _replace_rows(places, {row: trace.places for row, trace in replays.items()})
    seconds = _replace_rows(seconds, {row: trace.seconds for row, trace in replays.items()})
    travelled_m = np.append(0, np.cumsum(abs(np.diff(places.values))))
    length_m = travelled_m[places.offsets[1:] - 1] - travelled_m[places.offsets[:-1]]
    lon, lat = in_degrees(places.values)
    ids = [f"T{row + 1:06d}" for row in range(count)]
    return pa.table(
        {
            "trip_id": ids,
            "driver_id": [f"D{number + 1:03d}" for number in driver],
            "rider_id": [f"R{number + 1:05d}" for number in rider],
            "start_time": pa.array(int(FIRST_DAY.timestamp()) + start_s, pa.timestamp("s", "UTC")),
            "fare": fare_for(length_m),
            **Traces(places.offsets, lon, lat, seconds.values).columns(),
            "source_trip_id": [
                ids[sources[row]] if row in sources else None for row in range(count)
            ],
            "disguise": [disguises.get(row) for row in range(count)],
        }
    )


def in_degrees(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lon = CENTRE_LON + places.real / DEGREE_M / np.cos(np.radians(CENTRE_LAT))
    return lon.round(6), (CENTRE_LAT + places.imag / DEGREE_M).round(6)


def from_degrees(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return DEGREE_M * (
        (lon - CENTRE_LON) * np.cos(np.radians(CENTRE_LAT)) + 1j * (lat - CENTRE_LAT)
    )


def fare_for(length_m: np.ndarray) -> np.ndarray:
    return np.round(3 + 1.6 * length_m / 1000, 2)


def _demand(city: City, driver: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rides and their riders: airport runs, regular commuters, and everybody else."""
    count, airport = len(driver), len(city.points) - 1
    in_town = np.exp(-np.linalg.norm(city.points, axis=1) / 2_500) * (city.speed_limits.max(1) < 20)
    ends = rng.choice(len(in_town), (count, 2), p=in_town / in_town.sum())
    hotels, regulars = ends[:12, 0].copy(), ends[: driver.max() + 1].copy()
    kind = rng.random(count)
    flying, commuting = kind < 0.2, kind > 0.85
    ends[flying, 0], ends[flying, 1] = rng.choice(hotels, flying.sum()), airport
    ends[commuting] = regulars[driver[commuting]]
    ends[ends[:, 0] == ends[:, 1], 1] = airport
    ends = rng.permuted(ends, axis=1)
    rider = np.where(commuting, driver, len(regulars) + rng.integers(10 * count, size=count))
    return ends, rider


def record(
    city: City, rides: np.ndarray, fix_every_s: int, rng: Generator
) -> tuple[Ragged, Ragged]:
    """Positions and times as phones report them: a little late or early, and a few metres off."""
    gaps_s = (fix_every_s + np.array([-1, 0, 0, 0, 0, 1]) * max(1, fix_every_s // 20)).clip(1)
    size = min(BATCH_TRIPS, BATCH_TRIPS * fix_every_s // 15)
    batches = [
        drive(city, rides[first : first + size], gaps_s, int(rng.integers(2**62)))
        for first in range(0, len(rides), size)
    ]
    offsets = offsets_of(np.concatenate([np.diff(bounds) for bounds, _ in batches]))
    east, north, seconds = np.vstack([fixes for _, fixes in batches]).T
    memory = np.exp(-fix_every_s / 30)
    error = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise(rng, len(east), GPS_ERROR_M))
    if fix_every_s < SMOOTHING_S:
        kept = 1 - fix_every_s / SMOOTHING_S
        error = lfilter([1 - kept], [1, -kept], error)
    return Ragged(offsets, east + 1j * north + error), Ragged(offsets, seconds)


def _choose_sources(
    driver: np.ndarray, places: Ragged, count: int, rng: Generator
) -> dict[int, int]:
    """Each replay's source. Cheats work in small rings that pass their own recordings round."""
    rings = max(1, min(count // 15, (driver.max() + 1) // RING_SIZE))
    span_m = abs(places.values[places.offsets[1:] - 1] - places.values[places.offsets[:-1]])
    worth_copying = (span_m > 2_000) & (places.sizes >= 8)
    sources: dict[int, int] = {}
    for ring, quota in enumerate(np.array_split(np.arange(count), rings)):
        theirs = np.flatnonzero(driver // RING_SIZE == ring)
        early, late = np.array_split(theirs, 2)
        if len(recordings := early[worth_copying[early]]):
            for row in rng.permutation(late)[: len(quota)]:
                sources[int(row)] = int(rng.choice(recordings))
    return sources


def _replace_rows(rows: Ragged, new: dict[int, np.ndarray]) -> Ragged:
    pieces = np.split(rows.values, rows.offsets[1:-1])
    pieces = [new.get(row, piece) for row, piece in enumerate(pieces)]
    return Ragged(offsets_of(np.array([len(piece) for piece in pieces])), np.concatenate(pieces))
