"""Random trips, ways to write them, and what reading them back gives."""

from datetime import UTC, datetime

import numpy as np

from retrace.io.sources import Source
from retrace.io.tables import read_groups
from retrace.settings.reading import ReadOptions
from retrace.trips.columns import Reading
from retrace.trips.dataset import load_trips
from retrace.trips.reading.joining import holding_trips
from tests.builders import NOON
from tests.io.writers import as_csv

# Each number of a point is tried as the longitude and as the latitude.
CITIES = [(114.05, 22.55), (-8.61, 41.15), (-73.97, 40.77), (2.35, 48.85)]


def random_trips(seed, count=8):
    """One car's, an hour apart, with five decimals as an encoded polyline has."""
    rng, trips = np.random.default_rng(seed), []
    for number in range(count):
        fixes = rng.integers(3, 30)
        lon, lat = (CITIES[seed % 4] + rng.uniform(0.001, 0.002, (fixes, 2)).cumsum(0)).round(5).T
        epochs = NOON + 3600 * number + rng.integers(10, 40, fixes).cumsum()
        trips.append(
            (f"00{number}", list(zip(lon.tolist(), lat.tolist(), epochs.tolist(), strict=True)))
        )
    return trips


def moment(epoch, style="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(epoch, UTC).strftime(style)


def routes(write):
    return lambda trips: as_csv([["id", "shape"], *([name, write(fixes)] for name, fixes in trips)])


def fix_rows(header, write, **dialect):
    def rows(trips):
        cells = [write(name, *fix) for name, fixes in trips for fix in fixes]
        return as_csv([header.split()] * bool(header) + cells, **dialect)

    return rows


def pairs(fixes):
    return [fix[:2] for fix in fixes]


def objects(fixes):
    return [{"lng": x, "lat": y, "time": moment(t)} for x, y, t in fixes]


def load(files, **options):
    sources = (Source(name, c.encode() if isinstance(c, str) else c) for name, c in files.items())
    tables = holding_trips(read_groups(sources, ReadOptions()))
    return load_trips([(raw, Reading.of(options)) for raw in tables])


def read_back(dataset):
    def fixes(row):
        start = row["start"].timestamp() if row["start"] else np.nan
        return np.column_stack([row["lon"], row["lat"], start + np.array(row["t"])])

    return [(row["trip_id"], fixes(row)) for row in dataset.trips.to_pylist()]


def assert_read_back(dataset, trips, timed=True, degrees=1e-9):
    found, axes = read_back(dataset), 3 if timed else 2
    assert [name for name, _ in found] == [name for name, _ in trips]
    for (_, read), (_, written) in zip(found, trips, strict=True):
        np.testing.assert_allclose(read[:, :axes], np.array(written)[:, :axes], 0, degrees)
